package plugin

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These tests script the clients to reach what is hard to provoke in the real
// ones. The ordinary paths run against the real ones in tests/interop.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
}

// scratch makes an empty home, which is also all of PATH, and a server in it.
func scratch(t *testing.T) (home string, s Server) {
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PATH", home)
	t.Setenv("CODEX_HOME", "")
	s = Server{
		Binary:     filepath.Join(home, `it's "a" server`),
		Version:    "1.2.3+dirty",
		ConfigHome: filepath.Join(home, "config"),
		StateHome:  filepath.Join(home, "state"),
		StateDir:   filepath.Join(home, "state", "product"),
		Forward:    []string{"HTTPS_PROXY", "XDG_STATE_HOME", "GROK_MCP_BIN", "HTTPS_PROXY"},
	}
	write(t, s.Binary, "first build")
	return home, s
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error %v, want one with %q", err, part)
		}
	}
}

func TestVersionFollowsBinaryAndDefinition(t *testing.T) {
	_, s := scratch(t)
	version := func(approve ...string) string {
		if err := s.writeCodexFiles(approve); err != nil {
			t.Fatal(err)
		}
		var manifest struct{ Version string }
		path := filepath.Join(s.codexDir(), "plugins/grok/.codex-plugin/plugin.json")
		data := must(os.ReadFile(path))
		if err := json.Unmarshal(data, &manifest); err != nil {
			t.Fatal(err)
		}
		return manifest.Version
	}

	first := version()
	if !strings.HasPrefix(first, "1.2.3+") || strings.Count(first, "+") != 1 {
		t.Errorf("version %q is not 1.2.3 with one build suffix", first)
	}
	if again := version(); again != first {
		t.Errorf("nothing changed, but the version went from %q to %q", first, again)
	}
	if version("grok_ask") == first {
		t.Error("an approval left the version unchanged")
	}
	write(t, s.Binary, "other build")
	if version() == first {
		t.Error("a new binary left the version unchanged")
	}
}

func TestVariablesAreForwardedOnceAndByName(t *testing.T) {
	_, s := scratch(t)
	t.Setenv("HTTPS_PROXY", "http://user:canary@127.0.0.1:1")
	d := s.serverConfig(nil)
	if want := []any{"GROK_MCP_BIN", "HTTPS_PROXY"}; !slices.Equal(d.EnvVars, want) {
		t.Errorf("forwarded %v, want %v", d.EnvVars, want)
	}
	text := string(indentedJSON(d))
	if strings.Contains(text, "canary") || strings.Contains(text, "approval_mode") {
		t.Errorf("the definition holds a forwarded value or an approval:\n%s", text)
	}
}

func TestEnviron(t *testing.T) {
	status := Status{Pinned: map[string]string{"XDG_STATE_HOME": "/pinned"},
		Forwarded: []string{"GROK_MCP_BIN", "UNSET"}}
	got := status.Environ([]string{"HOME=/h",
		"XDG_STATE_HOME=/other", "GROK_MCP_BIN=a=b", "EDITOR=ed"})
	want := []string{"HOME=/h", "GROK_MCP_BIN=a=b", "XDG_STATE_HOME=/pinned"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCommandLinePastesIntoAShell(t *testing.T) {
	args := []string{"%s|", "plain", "a b", "it's", "$HOME", "a;b", "*", "~"}
	out := must(exec.Command("/bin/sh", "-c", client{path: "printf"}.commandLine(args)).Output())
	if want := strings.Join(args[1:], "|") + "|"; string(out) != want {
		t.Errorf("the shell saw %q, want %q", out, want)
	}
}

func TestCodexFailures(t *testing.T) {
	for _, tc := range []struct{ name, script, want string }{
		{"command fails", `echo 'token = "canary"' >&2; exit 1`, "[CLIENT_FAILED]"},
		{"output is not JSON", `echo canary`, "did not print the expected JSON"},
		{"server is missing afterwards",
			`[ "$1" = plugin ] || { echo "No MCP server named 'grok'" >&2; exit 1; }`,
			"[SETUP_FAILED]"},
		{"rival cannot be removed",
			`echo '{"enabled":true,"transport":{"command":"x","env":{"KEY":"canary"}}}'`,
			"managed config.toml"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			home, s := scratch(t)
			write(t, filepath.Join(home, "codex"), "#!/bin/sh\n"+tc.script)
			removed, err := InstallCodex(t.Context(), s, nil, true)
			wantError(t, err, tc.want)
			if len(removed) > 0 || strings.Contains(err.Error(), "canary") {
				t.Errorf("removed %q, error %q: want no removal and none of Codex's output",
					removed, err)
			}
		})
	}
}

func TestInspectWithholdsARivalsEnvironment(t *testing.T) {
	home, s := scratch(t)
	write(t, filepath.Join(home, "codex"), `#!/bin/sh
echo '{"enabled":true,"transport":{"command":"x","env":{"KEY":"secret"},"env_vars":[{"name":"A"}]}}'`)
	status := must(InspectCodex(t.Context(), s))
	if status.Ours || status.Pinned != nil || !slices.Equal(status.Rivals, []string{directEntry}) {
		t.Errorf("got %+v, want a direct rival and no variables", status)
	}
}

// scriptedClaude answers as Claude Code 2.1 does, keeping each scope's entry in
// a file of that name: one line of arguments for `get`, then those of `add`.
const scriptedClaude = `#!/bin/sh
cd "$HOME"
case $2 in
marketplace) echo "[]" ;;
get)
	for scope in local user; do
		[ -s $scope ] || continue
		read -r args <$scope
		printf 'grok:\n  Scope: %s config (details)\n  Args: %s\n' $scope "$args"
		exit
	done
	echo 'No MCP server named "grok".' >&2; exit 1 ;;
remove) [ -s $4 ] && : >$4 ;;
add) [ ! -s $4 ] && { all="$*"; printf '%s\n' "serve${all##* serve}" "$@" >$4; } ;;
esac`

func TestClaude(t *testing.T) {
	home, s := scratch(t)
	_, err := InstallClaude(t.Context(), s, false)
	wantError(t, err, "[CLAUDE_NOT_FOUND]")

	write(t, filepath.Join(home, "claude"), scriptedClaude)
	user, local := filepath.Join(home, "user"), filepath.Join(home, "local")
	write(t, user, "--theirs\n")
	if err := RemoveClaude(t.Context()); err != nil || len(must(os.ReadFile(user))) == 0 {
		t.Fatalf("removal must leave another program's entry: %v", err)
	}
	write(t, local, "--theirs\n")
	_, err = InstallClaude(t.Context(), s, false)
	wantError(t, err, "[SERVER_CONFLICT]", `"local" scope`, "--replace")

	if removed := must(InstallClaude(t.Context(), s, true)); len(removed) != 2 {
		t.Errorf("removed %q, want both entries", removed)
	}
	if removed := must(InstallClaude(t.Context(), s, false)); len(removed) != 0 {
		t.Errorf("repeating the installation removed %q", removed)
	}
	got := strings.Split(strings.TrimSpace(string(must(os.ReadFile(user)))), "\n")[1:]
	want := []string{"mcp", "add", "--scope", "user", "grok",
		"--env", "XDG_CONFIG_HOME=" + s.ConfigHome, "--env", "XDG_STATE_HOME=" + s.StateHome,
		"--", s.Binary, "serve", "--client-timeout", "820s"}
	if !slices.Equal(got, want) {
		t.Errorf("ran claude with %q, want %q", got, want)
	}

	for range 2 {
		if err := RemoveClaude(t.Context()); err != nil || len(must(os.ReadFile(user))) != 0 {
			t.Fatalf("our entry was not removed: %v", err)
		}
	}
}
