package commands

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

func TestNoSettingShowsThePasswordOfAURL(t *testing.T) {
	t.Parallel()
	password := rand.Text()[:8] // short, so that a message that cuts a value would still show it
	names := check.FirstGroups(`(?m)^(\S+) +not set`, harness.NewHome(t).Run("config").Stdout)
	if len(names) < 15 {
		t.Fatalf("config lists only %q", names)
	}
	for _, url := range []string{"http://u:" + password + "=@127.0.0.1:1", "u:" + password + "@127.0.0.1:1"} {
		hides := func(home *harness.Home, args ...string) {
			t.Helper()
			if out := home.Run(args...); strings.Contains(out.Stdout+out.Stderr, password) {
				t.Errorf("%q shows the password: %+v", args, out)
			}
		}
		typed, exported, edited := harness.NewHome(t), harness.NewHome(t), harness.NewHome(t)
		stored := map[string]string{url: "a URL in place of a name"}
		for _, name := range names {
			hides(typed, "config", "set", name, url)
			variable := "GROK_MCP_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
			exported.Setenv(variable, url)
			stored[variable] = url

			alone := harness.NewHome(t)
			alone.Setenv("PATH", alone.Path("bin"))
			alone.Setenv(variable, url)
			hides(alone, "doctor")
		}
		hides(typed, "config", "set", url)
		hides(typed, "config", "unset", url)

		stored["GROK_MCP_BIN"] = "/src/" + strings.Replace(url, "//", "/", 1) // made into a path
		file, err := json.Marshal(map[string]any{"version": 1, "settings": stored})
		harness.Must(t, err)
		edited.WriteFile(".config/codex-grok-mcp/settings.json", string(file))
		for _, home := range []*harness.Home{typed, exported, edited} {
			hides(home, "config", "list")
		}
		check.Exit(t, exported.Run("config", "list"), 0, "[masked]@127.0.0.1:1 (from the environment)")
		check.Exit(t, edited.Run("config", "list"), 0, "[masked]@127.0.0.1:1 (from the settings file)")
		check.Exit(t, typed.Run("config", "set", "ca-file", url), 2, "the path of a file, not a URL")
	}
}

func TestAPathWithAnAtSignIsNotTakenForAURL(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	path := home.Path("node@20/grok")
	check.Exit(t, home.Run("config", "set", "bin", path), 0, "bin = "+path)
	check.Exit(t, home.Run("config", "set", "ca-file", home.WriteFile("share:me@work/ca.pem", "")), 0)
}
