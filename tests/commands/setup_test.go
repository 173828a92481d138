package commands

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestSetupRefusals(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 1, "[CODEX_NOT_FOUND]"},
		{[]string{"--client", "claude"}, 1, "[CLAUDE_NOT_FOUND]"},
		{[]string{"--client", "emacs"}, 2, "codex or claude"},
		{[]string{"--approve", "grok_ask,ask"}, 2, `"ask"`},
		{[]string{"--approve", "\x1b[2J"}, 2, `"\x1b[2J"`},
		{[]string{"--approve", " , "}, 2, "grok_ask"},
		{[]string{"--approve", "grok_ask", "--client", "claude"}, 2, "--approve"},
		{[]string{"--remove", "--replace"}, 2, "--remove"},
		{[]string{"--remove", "--approve", "grok_ask"}, 2, "--remove"},
		{[]string{"--replace", "--approve", "grok_ask", "--stop-gate"}, 1, "[CODEX_NOT_FOUND]"},
		{[]string{"--client", "codex", "--stop-gate"}, 2, "for Claude Code"},
		{[]string{"--stop-gate", "--no-stop-gate"}, 2, "contradicts"},
		{[]string{"--remove", "--stop-gate"}, 2, "--remove"},
		{[]string{"--print", "--purge"}, 2, "--print"},
		{[]string{"claude"}, 2, "setup takes [--client codex|claude]"},
	} {
		home := harness.NewHome(t)
		home.Setenv("PATH", home.Path("bin"))
		if strings.Contains(tc.says, "CODEX") && codexAppInstalled() {
			continue
		}
		out := home.Run(append([]string{"setup"}, tc.args...)...)
		if out.Code != tc.code || out.Stdout != "" || !strings.Contains(out.Stderr, tc.says) {
			t.Errorf("setup %q gave %+v, want exit %d and %q on stderr", tc.args, out, tc.code, tc.says)
		}
		if _, err := os.Stat(home.Path(".local")); err == nil {
			t.Errorf("setup %q was refused, yet wrote files", tc.args)
		}
	}
}

// make install works without Codex, so uninstalling must too.
func TestSetupRemoveWithoutAClientListsWhatRemains(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.Setenv("PATH", home.Path("bin"))
	check.Exit(t, home.Run("config", "set", "model", "grok-4.5"), 0)
	for _, client := range []string{"codex", "claude"} {
		if client == "codex" && codexAppInstalled() {
			continue
		}
		out := home.Run("setup", "--remove", "--client", client)
		check.Exit(t, out, 0, "nothing was taken out of it", "--purge deletes", harness.Binary(t, harness.Server), home.Path(filepath.Dir(fixture.StoredSettings)))
	}
	check.Text(t, home.ReadFile(fixture.StoredSettings), "grok-4.5")
}

// codexAppInstalled reports whether this Mac has a Codex that PATH cannot hide.
func codexAppInstalled() bool {
	_, codex := os.Stat("/Applications/Codex.app")
	_, chatGPT := os.Stat("/Applications/ChatGPT.app")
	return codex == nil || chatGPT == nil
}

func TestSetupApprovesExactlyTheToolsNamed(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.WriteScript("bin/codex", grokrig.CopyingCodex)
	for _, tc := range []struct {
		args      []string
		approvals int
	}{
		{[]string{"--approve", "grok_ask"}, 1},
		{[]string{"--approve", "grok_ask, grok_bridge_status,"}, 2},
		{[]string{"--approve", "grok_ask grok_ask", "--approve=grok_bridge_status"}, 2},
		{nil, 2},
		{[]string{"--approve", "none"}, 0},
		{nil, 0},
	} {
		if out := home.Run(append([]string{"setup"}, tc.args...)...); out.Code != 0 {
			t.Fatalf("setup %q gave %+v", tc.args, out)
		}
		servers := home.ReadFile(".local/state/codex-grok-mcp/marketplace/plugins/grok/.mcp.json")
		if got := strings.Count(servers, `"approval_mode": "approve"`); got != tc.approvals {
			t.Errorf("setup %q approved %d tools, want %d:\n%s", tc.args, got, tc.approvals, servers)
		}
	}
}

// filesBelow returns the content of each file below a directory, by path.
func filesBelow(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func TestSetupRemoveKeepsTheDataAndPurgeDeletesOnlyOurs(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.HalfAReview)
	home, grokAlive := d.Home, d.WatchGrok()
	config, state := home.Path(filepath.Dir(fixture.StoredSettings)), home.Path(filepath.Dir(grokrig.JobsDir))
	home.WriteScript("bin/codex", `echo "$*" >>"$HOME/codex.log"`+"\n"+grokrig.CopyingCodex)
	home.WriteFile(harness.PairingFile, fixture.Version1(t, "bridge.json"))
	home.WriteFile(".grok/config.toml", "# the user's own\n")
	check.Exit(t, home.Run("config", "set", "api-key-file", home.WriteFile("key", "made-up")), 0)
	check.Exit(t, home.Run("setup"), 0)
	d.Do("grok_review", grokrig.InBackground)
	id := d.AwaitHalfAReview()
	ours, groks := filesBelow(t, config), filesBelow(t, home.Path(".grok"))

	// uninstall returns the paths that are said to remain.
	uninstall := func(flags ...string) []string {
		t.Helper()
		home.WriteFile("codex.log", "")
		out := home.Run(append([]string{"setup", "--remove"}, flags...)...)
		check.Exit(t, out, 0, "no longer installed in Codex")
		check.Text(t, home.ReadFile("codex.log"), "plugin remove grok@", "plugin marketplace remove")
		check.Text(t, out.Stdout, harness.Binary(t, harness.Server)+"\n")
		return check.FirstGroups(`(?m)^  (.*)`, out.Stdout)
	}

	if remaining := uninstall(); !slices.Contains(remaining, config) || !slices.Contains(remaining, state) {
		t.Errorf("--remove lists %q, without both of our directories", remaining)
	}
	if _, err := os.Stat(filepath.Join(state, "marketplace")); err == nil {
		t.Error("--remove left the plugin's source")
	}
	d.Look(id).Want(t, "running", "")
	if !grokAlive() || !maps.Equal(filesBelow(t, config), ours) {
		t.Error("--remove stopped the job, or changed the settings or the pairing")
	}

	remaining := uninstall("--purge")
	if grokAlive() || len(grokrig.RunDirs(home)) > 0 {
		t.Errorf("--purge left the Grok CLI running, or its directory: %q", grokrig.RunDirs(home))
	}
	for _, dir := range []string{config, state} {
		if _, err := os.Stat(dir); err == nil || slices.Contains(remaining, dir) {
			t.Errorf("--purge left or lists %s", dir)
		}
	}
	if !maps.Equal(filesBelow(t, home.Path(".grok")), groks) || home.ReadFile("key") != "made-up" {
		t.Error("--purge changed ~/.grok or the key file")
	}
}

func TestSetupPrintsAnEntryThatStartsTheServer(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	out := home.Run("setup", "--print")
	var printed struct {
		MCPServers map[string]struct {
			Command string
			Args    []string
			Env     map[string]string
		}
	}
	harness.Must(t, json.Unmarshal([]byte(out.Stdout), &printed))
	entry := printed.MCPServers["grok"]
	if _, err := os.Stat(home.Path(".local")); err == nil || entry.Env["XDG_STATE_HOME"] != home.Path(".local/state") {
		t.Errorf("--print wrote files, or names another state directory: %+v", out)
	}
	client, err := harness.Start(home.Command(entry.Command, entry.Args...), harness.Options{})
	harness.Must(t, err)
	defer client.Close()
	_, err = client.Open(t.Context())
	harness.Must(t, err)
}

func TestBrokenClaudeCodeFailsOnlyACommandThatNeedsIt(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.WriteScript("bin/codex", grokrig.CopyingCodex)
	home.WriteScript("bin/claude", "exit 1")
	run := func(code int, args string, says ...string) {
		t.Helper()
		out := home.Run(strings.Fields(args)...)
		if out.Code != code {
			t.Errorf("%s gave %+v, want exit %d", args, out, code)
		}
		check.Text(t, out.Stdout+out.Stderr, says...)
	}
	run(0, "setup", "Codex now runs", "Warning: [CLIENT_FAILED]", "Claude Code is not set up")
	check.Text(t, home.Run("doctor").Stdout, "Claude Code: installed, but could not be checked")
	run(1, "setup --client claude", "[CLIENT_FAILED]")
	run(1, "setup --stop-gate", "[CLIENT_FAILED]")

	hooks := home.WriteFile(".local/state/codex-grok-mcp/claude-marketplace/grok/hooks/hooks.json", "{}")
	check.Text(t, home.Run("doctor").Stdout, "Claude Code: FAILED")
	run(1, "setup --no-stop-gate", "[CLIENT_FAILED]")
	if _, err := os.Stat(hooks); err == nil {
		t.Error("--no-stop-gate left the gate on")
	}

	home.WriteScript("bin/codex", `case "$*" in *"marketplace list"*) echo '{"marketplaces":[]}';; *--json*) echo '{}';; esac`)
	run(0, "setup --purge", "no longer installed in Codex", "Claude Code may still have the server", "are deleted")
	run(1, "setup --remove --client claude", "[CLIENT_FAILED]")
	home.WriteScript("bin/codex", "exit 1")
	run(1, "setup", "[CLIENT_FAILED]")
}
