package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// pairOnTerminal runs `pair` as a person does. Stdout is the whole screen.
func (b *bridged) pairOnTerminal(master string, args ...string) harness.Outcome {
	b.t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(b.t, err)
	cmd := b.home.Command(harness.Binary(b.t, harness.Server), append([]string{"pair"}, args...)...)
	cmd.Env = append(cmd.Env, "CODEX_GROK_RELAY_TOKEN="+master)
	cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY
	cmd.Run() // its status is in the outcome
	terminal.Close()
	return harness.Outcome{Stdout: terminal.Screen(), Code: cmd.ProcessState.ExitCode()}
}

// connect runs `connect` on a terminal and types keys at its prompt.
func (b *bridged) connect(keys string, args ...string) (*exec.Cmd, *harness.Terminal) {
	b.t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(b.t, err)
	cmd := b.inVM(append([]string{"connect"}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
	harness.Must(b.t, cmd.Start())
	b.t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait(); terminal.Close() })
	b.awaitScreen(terminal, "Pairing code")
	harness.Must(b.t, terminal.Type(keys))
	return cmd, terminal
}

func (b *bridged) awaitScreen(terminal *harness.Terminal, text string) {
	b.t.Helper()
	harness.Eventually(b.t, text, func() bool { return strings.Contains(terminal.Screen(), text) })
}

func TestPairThenConnect(t *testing.T) {
	t.Parallel()
	wrap := func(code, between string) string {
		var lines []string
		for line := range slices.Chunk([]byte(code), 76) {
			lines = append(lines, string(line))
		}
		return strings.Join(lines, between)
	}
	for name, paste := range map[string]func(string) string{
		"clean":             func(code string) string { return code + "\r" },
		"wrapped, indented": func(code string) string { return "  " + wrap(code, " \r  ") + "\r" },
		"wrapped with LF":   func(code string) string { return wrap(code, "\n") + "\n" },
		"wrapped with CRLF": func(code string) string { return wrap(code, "\r\n") + "\r\n" },
		"double-spaced":     func(code string) string { return wrap(code, "\r\r") + "\r" },
		"bracketed":         func(code string) string { return "\x1b[200~" + wrap(code, "\r") + "\x1b[201~\r" },
		"cut, then whole":   func(code string) string { return code[:100] + "\r" + wrap(code, "\r") + "\r" },
		"label, backspace":  func(code string) string { return "Pair code: " + code + "x\x7f\r" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := unpairedBridge(t)
			out := b.pairOnTerminal(b.Master, "--relay-url", b.Tap.URL())
			wantExit(t, out, 0, "codex-grok-bridge connect")
			wantAbsent(t, "the screen", out.Stdout, b.Master, "does not work", "earlier pair code")
			code := harness.PairCode(out.Stdout)

			cmd, terminal := b.connect(paste(code))
			harness.Eventually(t, "a result", func() bool { return strings.Contains(terminal.Screen(), `{"`) })
			if !strings.Contains(terminal.Screen(), `{"paired":true,"mode":"foreground"}`) {
				t.Fatalf("not paired:\n%s", terminal.Screen())
			}
			b.awaitScreen(terminal, "relay: connected")
			wantAbsent(t, "the VM's screen", terminal.Screen(), code[:12], code[100:112], code[len(code)-12:])
			wantExit(t, b.home.Run("bots", "list"), 0, "Ada")

			p := b.pairing()
			want := fmt.Sprintf(`{"version":2,"relayUrl":"ws%s/v1/connect","relayToken":%q,"channel":%q,"key":%q}`+"\n",
				strings.TrimPrefix(b.Tap.URL(), "http"), p.RelayToken, p.Channel, p.Key)
			for _, home := range []string{b.Workstation, b.VM} {
				path := filepath.Join(home, harness.PairingFile)
				got, err := os.ReadFile(path)
				harness.Must(t, err)
				if info, _ := os.Stat(path); string(got) != want || info.Mode() != 0o600 {
					t.Errorf("saved %q with mode %v, want %q", got, info.Mode(), want)
				}
			}
			cmd.Process.Signal(os.Interrupt)
			harness.Must(t, cmd.Wait())
		})
	}
}

func TestPairRefusalsAndWarnings(t *testing.T) {
	t.Parallel()
	b := unpairedBridge(t)
	url := b.Tap.URL()
	wantExit(t, b.pairOnTerminal(b.Master), 2, "--relay-url")
	wantExit(t, b.pairOnTerminal("", "--relay-url", url), 1, "[relay_token_missing]")
	wantExit(t, b.pairOnTerminal("short", "--relay-url", url), 1, "[invalid_relay_token]")
	wantExit(t, b.pairOnTerminal(b.Master, "--relay-url", url+"?a=b"), 1, "[invalid_relay_url]")
	b.home.Setenv("CODEX_GROK_RELAY_TOKEN", b.Master)
	wantExit(t, b.home.Run("pair", "--relay-url", url), 1, "[pair_requires_tty]")
	wantExit(t, b.home.Run("unpair"), 0, "no pairing")

	wantExit(t, b.pairOnTerminal(b.Master+"\n", "--relay-url="+url+"/"), 0, "CGM2_")
	first := b.pairing()
	wantExit(t, b.pairOnTerminal(b.Master, "--relay-url", url), 1, "[config_exists]", "--force")
	if b.pairing() != first {
		t.Error("a refused pair changed the pairing")
	}
	wantExit(t, b.pairOnTerminal(b.Master, "--force", "--relay-url", url), 0, "CGM2_", "still works")
	if second := b.pairing(); second.Key == first.Key || second.Channel == first.Channel {
		t.Error("--force kept the old secrets")
	}
	wantExit(t, b.pairOnTerminal(harness.NewKey(), "--relay-url", url, "--force"), 0, "CGM2_", "rejected the bearer")
	wantExit(t, b.pairOnTerminal(b.Master, "--relay-url", url+"/elsewhere", "--force"), 0, "HTTP 404", "/v1/connect")
	b.StopRelay()
	wantExit(t, b.pairOnTerminal(b.Master, "--relay-url", url, "--force"), 0, "CGM2_", "unreachable")
	wantExit(t, b.home.Run("unpair"), 0, "deleted", "still works")
	wantExit(t, b.home.Run("bots", "list"), 1, "not paired")
}

func TestCompanionCommands(t *testing.T) {
	t.Parallel()
	b := unpairedBridge(t)
	run := func(args ...string) harness.Outcome { return harness.Run(t, b.inVM(args...)) }
	// The fingerprint is the SHA-256 of ["ada","bob"].
	wantExit(t, run("probe"), 0, fmt.Sprintf(`{"gateway":{"port":%d,"pid":%d,"hasToken":true},"health":{"ok":true,"busy":`, b.Gateway.Port(), os.Getpid()),
		`"bot_count":2,"roster_fingerprint":"sha256:858eda840989ff1840b4ed07f9334fba3f88939485ef16a1cca1279142f6f07a"}`)
	wantExit(t, run("dance"), 2, `"error":"unsupported_command"`)
	wantExit(t, run("run"), 1, `"error":"run_failed"`, "not paired")
	wantExit(t, run("connect"), 1, `"error":"connect_failed"`, "terminal")

	code, err := b.Pair()
	harness.Must(t, err)
	out := run("connect", code)
	wantExit(t, out, 2, "unsupported_command")
	wantAbsent(t, "the refusal", out.Stderr, code)
	wantExit(t, run("status", "--json"), 2, "status takes no arguments")
	wantExit(t, run("connect"), 1, "--force", "codex-grok-bridge start")
	for keys, want := range map[string]string{"\x03": "nothing changed", "\x04": "nothing changed", code[:90] + "\r\r\r": "cut short", "hello\r\r\r": "starts with CGM2_"} {
		cmd, terminal := b.connect(keys, "--force")
		b.awaitScreen(terminal, want)
		if cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("after %q: %v", keys, cmd.ProcessState)
		}
	}

	replacement := harness.PairCode(b.pairOnTerminal(b.Master, "--force", "--relay-url", b.Tap.URL()).Stdout)
	cmd, terminal := b.connect(replacement+"\r", "--force")
	b.awaitScreen(terminal, "relay: connected")
	wantExit(t, b.home.Run("bots", "status"), 0, "Connected")
	cmd.Process.Kill() // a crash must not keep the lease
	cmd.Wait()

	harness.Must(t, b.StartCompanion())
	for _, name := range []string{"run", "connect", "unpair"} {
		wantExit(t, run(name), 1, `"error":"companion_already_running"`)
	}
	if status := b.Companion.Stop(); status != 0 {
		t.Errorf("SIGTERM gave exit %d", status)
	}
	wantExit(t, run("unpair"), 0, `{"unpaired":true}`)
	wantExit(t, run("unpair"), 0, `{"unpaired":false}`)
}

func TestPairingFileAsEditorsLeaveIt(t *testing.T) {
	t.Parallel()
	b := pairedBridge(t, ourRelay)
	b.home.UseGrok(harness.Binary(t, harness.StandInGrok))
	b.client = b.home.Serve(harness.Options{})
	clean := b.home.ReadFile(harness.PairingFile)
	indented, err := json.MarshalIndent(json.RawMessage(clean), "", "\t")
	harness.Must(t, err)
	b.home.WriteFile(harness.PairingFile, "\uFEFF"+strings.ReplaceAll(string(indented), "\n", "\r\n"))
	b.ok("grok_list_bots", nil, `{"bot_count":2}`)

	wantDisabled := func(reason string) {
		t.Helper()
		status := b.ok("grok_bridge_status", nil, `{"state":"not_paired"}`)
		wantText(t, status.Text(), "disabled", reason)
		wantText(t, fmt.Sprint(status.Structured["reason"]), reason)
		b.wantBotTools(false)
		b.ok("grok_ask", hello, `{}`)
		wantExit(t, b.home.Run("doctor"), 1, "Pairing: FAILED", reason)
	}
	b.home.WriteFile(harness.PairingFile, clean[:len(clean)/2])
	wantDisabled("damaged")
	harness.Must(t, os.Chmod(b.home.WriteFile(harness.PairingFile, clean), 0o644))
	wantDisabled("600")
}
