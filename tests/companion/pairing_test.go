package companion

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// pairOnTerminal runs `pair` as a person does. Stdout is the whole screen.
func pairOnTerminal(b *botrig.Bridge, master string, args ...string) harness.Outcome {
	b.T.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(b.T, err)
	cmd := b.Home.Command(harness.Binary(b.T, harness.Server), append([]string{"pair"}, args...)...)
	cmd.Env = append(cmd.Env, "CODEX_GROK_RELAY_TOKEN="+master)
	cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY
	cmd.Run() // its status is in the outcome
	terminal.Close()
	return harness.Outcome{Stdout: terminal.Screen(), Code: cmd.ProcessState.ExitCode()}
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
			b := botrig.UnpairedBridge(t)
			out := pairOnTerminal(b, b.Master, "--relay-url", b.Tap.URL())
			check.Exit(t, out, 0, "codex-grok-bridge connect")
			check.Absent(t, "the screen", out.Stdout, b.Master, "does not work", "earlier pair code")
			code := harness.PairCode(out.Stdout)

			cmd, terminal := b.Connect(paste(code))
			harness.Eventually(t, "a result", func() bool { return strings.Contains(terminal.Screen(), `{"`) })
			if !strings.Contains(terminal.Screen(), `{"paired":true,"mode":"foreground"}`) {
				t.Fatalf("not paired:\n%s", terminal.Screen())
			}
			b.AwaitScreen(terminal, "relay: connected")
			check.Absent(t, "the VM's screen", terminal.Screen(), code[:12], code[100:112], code[len(code)-12:])
			check.Exit(t, b.Home.Run("bots", "list"), 0, "Ada")

			p := b.Pairing()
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
	b := botrig.UnpairedBridge(t)
	url := b.Tap.URL()
	check.Exit(t, pairOnTerminal(b, b.Master), 2, "--relay-url")
	check.Exit(t, pairOnTerminal(b, "", "--relay-url", url), 1, "[relay_token_missing]")
	check.Exit(t, pairOnTerminal(b, "short", "--relay-url", url), 1, "[invalid_relay_token]")
	check.Exit(t, pairOnTerminal(b, b.Master, "--relay-url", url+"?a=b"), 1, "[invalid_relay_url]")
	b.Home.Setenv("CODEX_GROK_RELAY_TOKEN", b.Master)
	check.Exit(t, b.Home.Run("pair", "--relay-url", url), 1, "[pair_requires_tty]")
	check.Exit(t, b.Home.Run("unpair"), 0, "no pairing")

	check.Exit(t, pairOnTerminal(b, b.Master+"\n", "--relay-url="+url+"/"), 0, "CGM2_")
	first := b.Pairing()
	check.Exit(t, pairOnTerminal(b, b.Master, "--relay-url", url), 1, "[config_exists]", "--force")
	if b.Pairing() != first {
		t.Error("a refused pair changed the pairing")
	}
	check.Exit(t, pairOnTerminal(b, b.Master, "--force", "--relay-url", url), 0, "CGM2_", "still works")
	if second := b.Pairing(); second.Key == first.Key || second.Channel == first.Channel {
		t.Error("--force kept the old secrets")
	}
	check.Exit(t, pairOnTerminal(b, harness.NewKey(), "--relay-url", url, "--force"), 0, "CGM2_", "rejected the bearer")
	check.Exit(t, pairOnTerminal(b, b.Master, "--relay-url", url+"/elsewhere", "--force"), 0, "HTTP 404", "/v1/connect")
	b.StopRelay()
	check.Exit(t, pairOnTerminal(b, b.Master, "--relay-url", url, "--force"), 0, "CGM2_", "unreachable")
	check.Exit(t, b.Home.Run("unpair"), 0, "deleted", "still works")
	check.Exit(t, b.Home.Run("bots", "list"), 1, "not paired")
}

func TestCompanionCommands(t *testing.T) {
	t.Parallel()
	b := botrig.UnpairedBridge(t)
	run := func(args ...string) harness.Outcome { return harness.Run(t, b.CommandInVM(args...)) }
	// The fingerprint is the SHA-256 of ["ada","bob"].
	check.Exit(t, run("probe"), 0, fmt.Sprintf(`{"gateway":{"port":%d,"pid":%d,"hasToken":true},"health":{"ok":true,"busy":`, b.Gateway.Port(), os.Getpid()),
		`"bot_count":2,"roster_fingerprint":"sha256:858eda840989ff1840b4ed07f9334fba3f88939485ef16a1cca1279142f6f07a"}`)
	check.Exit(t, run("dance"), 2, `"error":"unsupported_command"`)
	check.Exit(t, run("run"), 1, `"error":"run_failed"`, "not paired")
	check.Exit(t, run("connect"), 1, `"error":"connect_failed"`, "terminal")

	code, err := b.Pair()
	harness.Must(t, err)
	out := run("connect", code)
	check.Exit(t, out, 2, "unsupported_command")
	check.Absent(t, "the refusal", out.Stderr, code)
	check.Exit(t, run("status", "--json"), 2, "status takes no arguments")
	check.Exit(t, run("connect"), 1, "--force", "codex-grok-bridge start")
	for keys, want := range map[string]string{"\x03": "nothing changed", "\x04": "nothing changed", code[:90] + "\r\r\r": "cut short", "hello\r\r\r": "starts with CGM2_"} {
		cmd, terminal := b.Connect(keys, "--force")
		b.AwaitScreen(terminal, want)
		if cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Errorf("after %q: %v", keys, cmd.ProcessState)
		}
	}

	replacement := harness.PairCode(pairOnTerminal(b, b.Master, "--force", "--relay-url", b.Tap.URL()).Stdout)
	cmd, terminal := b.Connect(replacement+"\r", "--force")
	b.AwaitScreen(terminal, "relay: connected")
	check.Exit(t, b.Home.Run("bots", "status"), 0, "Connected")
	cmd.Process.Kill() // a crash must not keep the lease
	cmd.Wait()

	harness.Must(t, b.StartCompanion())
	for _, name := range []string{"run", "connect", "unpair"} {
		check.Exit(t, run(name), 1, `"error":"companion_already_running"`)
	}
	if status := b.Companion.Stop(); status != 0 {
		t.Errorf("SIGTERM gave exit %d", status)
	}
	check.Exit(t, run("unpair"), 0, `{"unpaired":true}`)
	check.Exit(t, run("unpair"), 0, `{"unpaired":false}`)
}

func TestPairingFileAsEditorsLeaveIt(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.OurRelay)
	b.Home.UseGrok(harness.Binary(t, harness.StandInGrok))
	b.Client = b.Home.Serve(harness.Options{})
	clean := b.Home.ReadFile(harness.PairingFile)
	indented, err := json.MarshalIndent(json.RawMessage(clean), "", "\t")
	harness.Must(t, err)
	b.Home.WriteFile(harness.PairingFile, "\uFEFF"+strings.ReplaceAll(string(indented), "\n", "\r\n"))
	b.OK("grok_list_bots", nil, `{"bot_count":2}`)

	wantDisabled := func(reason string) {
		t.Helper()
		status := b.OK("grok_bridge_status", nil, `{"state":"not_paired"}`)
		check.Text(t, status.Text(), "disabled", reason)
		check.Text(t, fmt.Sprint(status.Structured["reason"]), reason)
		b.WantBotTools(false)
		b.OK("grok_ask", grokrig.Hello, `{}`)
		check.Exit(t, b.Home.Run("doctor"), 1, "Pairing: FAILED", reason)
	}
	b.Home.WriteFile(harness.PairingFile, clean[:len(clean)/2])
	wantDisabled("damaged")
	harness.Must(t, os.Chmod(b.Home.WriteFile(harness.PairingFile, clean), 0o644))
	wantDisabled("600")
}
