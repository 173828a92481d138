package ask

import (
	"os"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestBackendsPassTheTableOfBehaviours(t *testing.T) { grokrig.OnBothBackends(t, behaviours.Run) }

func TestBackendsStopAtTheCostLimit(t *testing.T) {
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		more, answer := grokrig.Requesting("list", ".", ""), grokrig.Answering("Enough seen.")
		more.CostTicks, answer.CostTicks = 25e8, 25e8
		for _, tc := range []struct {
			limit        string
			rounds, exit int
			says         []string
		}{
			{"0.01", 1, 1, []string{"[COST_LIMIT]", "$0.2500", "GROK_MCP_MAX_COST_USD is 0.01"}},
			{"$0.50", 2, 1, []string{"[COST_LIMIT]", "$0.5000"}},
			{"0.51", 3, 0, []string{"Enough seen.", "$0.7500"}}, // an answer past the limit is paid for, and kept
			{"0,50", 0, 1, []string{"[CONFIG_INVALID]", "such as 0.50"}},
			{"NaN", 0, 1, []string{"[CONFIG_INVALID]"}},
		} {
			home := harness.NewHome(t)
			model := backend.Use(home, more, more, answer)
			home.NewRepo("work").Commit()
			home.Setenv("GROK_MCP_MAX_COST_USD", tc.limit)
			check.Exit(t, home.Run("consult", "What is here?"), tc.exit, tc.says...)
			if got := len(model.Prompts()); got != tc.rounds {
				t.Errorf("a limit of %s allowed %d rounds, want %d", tc.limit, got, tc.rounds)
			}
		}
	})
}

func TestBackendsNeverFallBack(t *testing.T) {
	t.Parallel()
	spent := standin.Reply{Status: 402}
	for name, tc := range map[string]struct {
		backend string
		spoil   func(home *harness.Home, api, cli *standin.Server)
		says    []string
	}{
		"no key":       {"api", func(h *harness.Home, _, _ *standin.Server) { h.Unsetenv("XAI_API_KEY") }, []string{"[AUTH_REQUIRED]", "XAI_API_KEY"}},
		"no credit":    {"api", func(_ *harness.Home, api, _ *standin.Server) { api.Script(spent) }, []string{"[QUOTA_EXHAUSTED]"}},
		"no allowance": {"cli", func(_ *harness.Home, _, cli *standin.Server) { cli.Script(spent) }, []string{"[QUOTA_EXHAUSTED]"}},
		"no login":     {"", func(h *harness.Home, _, _ *standin.Server) { os.Remove(h.Path(harness.AuthFile)) }, []string{"[AUTH_REQUIRED]", "grok login"}},
		// The CLI itself would turn to a key in its environment.
		"empty login": {"", func(h *harness.Home, _, _ *standin.Server) { h.WriteFile(harness.AuthFile, "{}") }, []string{"[AUTH_REQUIRED]"}},
		"no CLI":      {"", func(h *harness.Home, _, _ *standin.Server) { os.Remove(h.Path("bin/grok")) }, []string{"[CLI_NOT_FOUND]", "GROK_MCP_BACKEND=api"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home, cli := grokrig.SignedIn(t)
			unused := home.UseAPI()
			tc.spoil(home, unused, cli)
			if home.Setenv("GROK_MCP_BACKEND", tc.backend); tc.backend == "api" {
				unused = cli
			}
			check.Exit(t, home.Run("ask", "Hello?"), 1, tc.says...)
			check.Exit(t, home.Run("consult", "Hello?"), 1, tc.says...)
			if got := unused.Requests(); len(got) > 0 {
				t.Errorf("the other backend got %d requests", len(got))
			}
		})
	}
}

func TestBackendsHintAtTheAPIOnlyWithAKey(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.WithAPIKey(t)
	home.Unsetenv("GROK_MCP_BACKEND")
	home.Setenv("PATH", home.Path("bin"))
	check.Exit(t, home.Run("doctor"), 1, "[CLI_NOT_FOUND]", "GROK_MCP_BACKEND=api")
	home.Unsetenv("XAI_API_KEY")
	out := home.Run("ask", "Hello?")
	check.Exit(t, out, 1, "[CLI_NOT_FOUND]")
	check.Absent(t, "the error", out.Stderr, "GROK_MCP_BACKEND")
	home.Setenv("GROK_MCP_API_KEY_FILE", home.WriteFile("key", standin.APIKey))
	check.Exit(t, home.Run("ask", "Hello?"), 1, "[CLI_NOT_FOUND]", "GROK_MCP_BACKEND=api")
}

func TestBackendsListTheirModels(t *testing.T) {
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		home := harness.NewHome(t)
		model := backend.Use(home)
		check.Exit(t, home.Run("models"), 0, "grok-4.5", "grok-4.6")
		check.Exit(t, home.Run("models", "--json"), 0, `"backend"`, `"grok-4.6"`)
		if len(model.Prompts()) > 0 {
			t.Error("listing models sent a prompt")
		}
	})
}
