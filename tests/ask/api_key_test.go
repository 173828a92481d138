package ask

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestAPIKeyPrecedence(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	model.Override("/v1/responses", standin.Events(grokrig.FirstWords, `{"type":"response.completed"}`))
	check.Exit(t, home.Run("config", "set", "api-key-file", home.WriteFile("stored", "xai-stored\n")), 0)
	home.Setenv("GROK_MCP_API_KEY_FILE", home.WriteFile("named", "xai-named\n"))
	home.Setenv("GROK_API_KEY", "xai-second")
	home.Setenv("XAI_API_KEY", "xai-first")
	for i, step := range []struct{ emptied, key string }{
		{"UNRELATED", "xai-first"}, {"XAI_API_KEY", "xai-second"}, {"GROK_API_KEY", "xai-named"}, {"GROK_MCP_API_KEY_FILE", "xai-stored"},
	} {
		home.Setenv(step.emptied, "") // as a CI system gives a secret that is not set
		check.Exit(t, home.Run("ask", "Hello?"), 0, "First words")
		if got := model.Requests()[i].Header.Get("Authorization"); got != "Bearer "+step.key {
			t.Errorf("without %s, sent %q, want %s", step.emptied, got, step.key)
		}
	}
}

func TestAPIKeyFileAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	home.Unsetenv("XAI_API_KEY")
	home.Setenv("GROK_MCP_API_KEY_FILE", "~/key")
	const key = standin.APIKey
	accepted := []string{key, key + "\n", "\uFEFF" + key + "\r\n", "\n  " + key + "\u00A0\n\n", `"` + key + `"`}
	for _, content := range accepted {
		home.WriteFile("key", content)
		check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	}
	refused := func(says string) {
		t.Helper()
		out := home.Run("ask", "Hello?")
		check.Exit(t, out, 1, "[CONFIG_INVALID]", "GROK_MCP_API_KEY_FILE", says)
		check.Absent(t, "the error", out.Stderr, key)
	}
	for content, says := range map[string]string{
		"\n": "empty", "XAI_API_KEY=" + key: "key alone", "xai_api_key=" + key: "key alone", "Bearer " + key: "key alone", "# mine\n" + key: "key alone",
		"\xff\xfe" + strings.Join(strings.Split(key, ""), "\x00") + "\x00": "UTF-8",
		key + strings.Repeat("\n", 9000) + "xai-other":                     "4096 bytes",
	} {
		home.WriteFile("key", content)
		refused(says)
	}
	harness.Must(t, os.Chmod(home.WriteFile("key", key), 0o640))
	refused("chmod 600")
	harness.Must(t, os.Remove(home.Path("key")))
	refused("cannot be opened")
	harness.Must(t, syscall.Mkfifo(home.Path("key"), 0o600))
	refused("regular file")
	if got := len(model.Requests()); got != len(accepted) {
		t.Errorf("%d requests, want %d", got, len(accepted))
	}
}

func TestAPIKeyIsNeverWrittenOrShown(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t, standin.Reply{Text: "Fine."}, standin.Reply{Status: 400, Text: "Incorrect API key" + grokrig.AccountDetails})
	home.WriteScript("bin/codex", grokrig.CopyingCodex)
	longKey := standin.APIKey + strings.Repeat("A1", 32)
	var shown string
	for _, step := range []struct {
		exit int
		args []string
	}{
		{0, []string{"setup"}}, {0, []string{"config", "set", "backend", "api"}}, {0, []string{"config", "list"}}, {0, []string{"doctor"}},
		{0, []string{"consult", "Hello?"}}, {1, []string{"consult", "Again?"}}, {0, []string{"jobs", "--json"}},
		{2, []string{"config", "set", "api-key-file", longKey}}, {2, []string{"config", "set", "XAI_API_KEY", longKey}},
		{2, []string{"ask", "--api-key", longKey, "Hello?"}},
	} {
		out := home.Run(step.args...)
		check.Exit(t, out, step.exit)
		shown += out.Stdout + out.Stderr
	}
	client := home.Serve(harness.Options{})
	refusal := grokrig.AskGrok(t, client, harness.Object{"prompt": "Hello?", "api_key": longKey}).Text()
	check.Text(t, refusal, "[INVALID_INPUT]")
	status, err := client.Call(t.Context(), "grok_bridge_status", nil)
	harness.Must(t, err)
	client.Close()
	check.Absent(t, "the output", shown+refusal+status.Text()+client.Stderr(), standin.APIKey, standin.TeamID)

	var written string
	harness.Must(t, filepath.WalkDir(home.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			name, _ := filepath.Rel(home.Dir, path)
			check.Absent(t, name, home.ReadFile(name), standin.APIKey, standin.TeamID)
			written += name + "\n"
		}
		return err
	}))
	check.Text(t, written, ".mcp.json", "job.json", ".config/codex-grok-mcp/")
	if model.Saw(standin.APIKey) {
		t.Error("the key was in a request's body")
	}
}

// recordEnvironment has a program write down the environment of every run.
func recordEnvironment(home *harness.Home, program, script string) (read func() string) {
	home.WriteScript("bin/"+program, "env >>"+harness.ShellQuote(home.Path(program+".env"))+"\n"+script)
	return func() string { return home.ReadFile(program + ".env") }
}

func TestAPIKeyDoesNotReachTheGrokCLI(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	home.UseAPI()
	home.Setenv("GROK_MCP_BACKEND", "cli")
	home.Setenv("GROK_API_KEY", standin.APIKey)
	environment := recordEnvironment(home, "grok", home.ReadFile("bin/grok"))
	for _, command := range [][]string{{"ask", "Hello?"}, {"consult", "Hello?"}, {"models"}, {"doctor"}} {
		check.Exit(t, home.Run(command...), 0)
	}
	check.Absent(t, "the CLI's environment", environment(), standin.APIKey)
}

func TestAPIKeyDoesNotReachGit(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.WithAPIKey(t, grokrig.Requesting("list", ".", ""), grokrig.Judging("approve"))
	home.Setenv("GROK_API_KEY", standin.APIKey)
	home.NewRepo("work").Write("till.go", grokrig.TillAfter)
	environment := recordEnvironment(home, "git", `PATH=${PATH#*:} exec git "$@"`)
	check.Exit(t, home.Run("review"), 0)
	check.Absent(t, "git's environment", environment(), standin.APIKey)
}
