package commands

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestHelpAndExitCodes(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.Setenv("PATH", home.Path("bin"))
	for _, command := range []string{"ask", "setup", "doctor", "config", "serve", "version"} {
		check.Exit(t, home.Run("--help"), 0, "  "+command)
		check.Exit(t, home.Run(command, "--help"), 0, "Usage: codex-grok-mcp "+command)
		check.Exit(t, home.Run(command, "--nope"), 2, "[USAGE]", command+" --help")
	}
	for _, line := range []string{"nope", "version x", "serve --client-timeout 60", "config set model other-1", "config set XAI_API_KEY x"} {
		check.Exit(t, home.Run(strings.Fields(line)...), 2, "[USAGE]")
	}
	check.Exit(t, home.Run(), 0)
	check.Exit(t, home.Run("version"), 0, "codex-grok-mcp ")
	check.Exit(t, home.Run("ask", "x"), 1, "[CLI_NOT_FOUND]")
}

func TestAskCommand(t *testing.T) {
	t.Parallel()
	const answer = "a\x1b[2J\u009b\u202e\r\tb"
	home, model := grokrig.SignedIn(t, standin.Reply{Text: answer})
	pipe := func(stdin string) harness.Outcome {
		cmd := home.Command(harness.Binary(t, harness.Server), "ask")
		cmd.Stdin = strings.NewReader(stdin)
		return harness.Run(t, cmd)
	}
	if out := pipe("\uFEFFpiped"); out != (harness.Outcome{Stdout: "a[2J\n\tb\n"}) || !model.Saw("\npiped") {
		t.Errorf("got %#v after sending %+v", out, model.Prompts())
	}
	for stdin, says := range map[string]string{"": "blank", "\xff\xfex\x00": "UTF-8", strings.Repeat("é", 40000): "65536"} {
		check.Exit(t, pipe(stdin), 1, "[INVALID_INPUT]", says)
	}
	out := home.Run("ask", "x", "--json", "--model", "grok-4.5", "--effort", "low")
	var got struct{ Text, Model string }
	if err := json.Unmarshal([]byte(out.Stdout), &got); err != nil || got.Text != answer || got.Model != "grok-4.5" ||
		strings.ContainsAny(out.Stdout, "\x1b\u009b\u202e") || model.Prompts()[1].Effort != "low" {
		t.Errorf("--json gave %#v", out)
	}
	check.Exit(t, home.Run("ask", "--model", "grok-0", "x"), 1, "[MODEL_UNAVAILABLE]", "grok-4.5, grok-4.6")
}

func TestAskShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t, standin.Reply{Text: "so far", Ending: standin.Stalled})
	terminal, err := harness.OpenTerminal()
	if err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	cmd := home.Command(harness.Binary(t, harness.Server), "ask", "x")
	cmd.Stdout, cmd.Stderr = &stdout, terminal.TTY
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	harness.Eventually(t, "progress", func() bool { return strings.Contains(terminal.Screen(), "answering, ") })
	cmd.Process.Signal(os.Interrupt)
	cmd.Wait()
	terminal.Close()
	check.Text(t, terminal.Screen(), "\r\x1b[K[CANCELLED]", "so far")
	if stdout.Len() > 0 || cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("got %v and stdout %q", cmd.ProcessState, &stdout)
	}
}

func TestConfig(t *testing.T) {
	t.Parallel()
	const file = fixture.StoredSettings
	home, _ := grokrig.SignedIn(t)
	client := home.Serve(harness.Options{})
	next := func(want string) { t.Helper(); check.Text(t, grokrig.AskGrok(t, client, grokrig.Hello).Text(), want) }
	next("grok-4.6")
	check.Exit(t, home.Run("config", "set", "model", "grok-4.5"), 0)
	next("grok-4.5")
	if info, err := os.Stat(home.Path(file)); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	home.WriteFile(file, "\uFEFF"+strings.ReplaceAll(home.ReadFile(file), "\n", "\r\n"))
	next("grok-4.5")
	home.Setenv("GROK_MCP_MODEL", "grok-4.6")
	check.Exit(t, home.Run("ask", "--json", "x"), 0, "grok-4.6")
	check.Exit(t, home.Run("config", "list"), 0, "grok-4.6 (from the environment)")
	check.Exit(t, home.Run("config", "unset", "model"), 0, "wins over")
	next("grok-4.6")
	home.WriteFile(file, "{")
	next("[CONFIG_INVALID]")
	os.Chmod(home.Path(file), 0o666)
	next("chmod 600")
}

func TestAMistakeInTheSettingsFileIsNamed(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	for content, says := range map[string]string{
		"{\n\"version\": 1,\n\"settings\": {},}":                            "at line 3",
		`{"version":"1","settings":{}}`:                                     "version a plain 1",
		`{"version":1,"settings":[]}`:                                       "must have the form",
		`{"version":2,"settings":[]}`:                                       "newer version",
		`{"version":1,"settings":{},"GROK_MCP_SESSIONS_ONLY":"1"}`:          `GROK_MCP_SESSIONS_ONLY outside "settings"`,
		`{"version":1,"settings":{"model":"grok-4.5"},"settings":{}}`:       `"settings" twice`,
		`{"version":1,"settings":{"sessions-only":1,"sessions-only":0}}`:    "GROK_MCP_SESSIONS_ONLY twice",
		`{"version":1,"settings":{"model":"grok-4.5","GROK_MCP_MODEL":""}}`: "GROK_MCP_MODEL twice",
	} {
		home.WriteFile(fixture.StoredSettings, content)
		check.Exit(t, home.Run("config", "list"), 1, "[CONFIG_INVALID]", says)
	}
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t)
	home.Setenv("PATH", home.Path("bin"))
	out := home.Run("--doctor")
	check.Exit(t, out, 0, "grok 1.0.41", "Auth: available", "Model: grok-4.6")
	if len(model.Prompts()) > 0 || strings.Contains(out.Stdout+out.Stderr, model.RefreshToken()) {
		t.Errorf("doctor sent %d prompts and printed %+v", len(model.Prompts()), out)
	}
	home.Setenv("GROK_MCP_MODEL", "grok-0")
	check.Exit(t, home.Run("doctor"), 1, "[MODEL_UNAVAILABLE]", "config set model")
	os.Remove(home.Path(harness.AuthFile))
	check.Exit(t, home.Run("doctor"), 1, "[AUTH_REQUIRED]", "grok login")
	home.WriteScript("bin/grok", "echo 0.0.34")
	check.Exit(t, home.Run("doctor"), 1, "[CLI_NOT_FOUND]", "as xAI's CLI does")
}
