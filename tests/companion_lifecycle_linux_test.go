package tests

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestCompanionStartRestartStop(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	wantExit(t, b.command("status"), 0, `"running":false`)
	wantExit(t, b.command("stop"), 0, `{"stopped":false}`)
	first := b.report("restart")
	b.wantServing()
	wantExit(t, b.command("start"), 1, `"error":"companion_already_running"`)
	second := b.report("restart")
	if second.PID == first.PID || processLives(first.PID) {
		t.Errorf("restart went from %d to %d, and the first lives: %v", first.PID, second.PID, processLives(first.PID))
	}
	b.wantServing()
	wantExit(t, b.command("stop"), 0, `{"stopped":true}`)
	if processLives(second.PID) {
		t.Error("stop returned before the companion had ended")
	}
	wantExit(t, b.command("status"), 0, `"running":false`)
	b.fails("grok_list_bots", nil, "companion is offline")
}

func TestCompanionStartSaysWhyItIsNotConnected(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	b.StopRelay()
	wantExit(t, b.command("start"), 1, "will keep trying", "relay is unreachable")
	harness.Must(t, b.StartRelay())
	b.awaitStatus("a connection", func(s companionStatus) bool { return s.Relay == "connected" })
	b.wantServing()

	b.command("stop")
	b.command("unpair")
	wantExit(t, b.command("start"), 1, "not paired", "connect")
	wantExit(t, b.command("status"), 0, `"running":false`)
}

func TestCompanionStartsUnaidedAfterSIGKILL(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	for range 5 {
		b.crash(b.report("start").PID)
	}
	wantText(t, b.read(leaseFile), `"pid":`) // left behind
	wantExit(t, b.command("status"), 0, `"running":false`)
	b.report("start")
	b.wantServing()
}

func TestCompanionOfTwentyStartersExactlyOneRuns(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	for _, round := range []string{"on a clean home", "after a crash"} {
		var starters []*exec.Cmd
		for range 20 {
			// Each waits for its input to end, so that all set off together.
			start := b.inVM("start")
			cmd := exec.Command("/bin/sh", "-c", `read go; exec "$0" start`, start.Path)
			cmd.Env = start.Env
			starters = append(starters, cmd)
		}
		gate, open, err := os.Pipe()
		harness.Must(t, err)
		outputs := make([]strings.Builder, len(starters))
		for i, cmd := range starters {
			cmd.Stdin, cmd.Stdout, cmd.Stderr = gate, &outputs[i], &outputs[i]
			harness.Must(t, cmd.Start())
		}
		gate.Close()
		open.Close()
		var winners []string
		for i, cmd := range starters {
			if cmd.Wait() == nil {
				winners = append(winners, outputs[i].String())
			} else {
				wantText(t, outputs[i].String(), `"error":"companion_already_running"`)
			}
		}
		pid := b.report("status").PID
		if len(winners) != 1 || !strings.Contains(winners[0], fmt.Sprintf(`"pid":%d,`, pid)) {
			t.Fatalf("%s, %d runs and the winners are %q", round, pid, winners)
		}
		b.wantServing()
		b.crash(pid)
	}
	if runs := strings.Count(b.read(companionLogFile), "hardening"); runs != 2 {
		t.Errorf("%d companions ran in two rounds", runs)
	}
}

func TestCompanionOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	terminal, err := harness.OpenTerminal()
	harness.Must(t, err)
	start := b.inVM("start")
	shell := exec.Command("/bin/sh", "-c", `"$0" start; read more`, start.Path)
	shell.Env, shell.Stdin, shell.Stdout, shell.Stderr = start.Env, terminal.TTY, terminal.TTY, terminal.TTY
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	harness.Must(t, shell.Start())
	b.awaitScreen(terminal, `"relay":"connected"`)
	pid := b.report("status").PID

	// What closing the window does: the shell and its jobs get SIGHUP.
	harness.Must(t, syscall.Kill(-shell.Process.Pid, syscall.SIGHUP))
	shell.Wait()
	terminal.Close() // would wait for a companion that held it
	b.wantServing()
	const session, tty = 3, 4
	if stat := procStat(pid); len(stat) <= tty || stat[session] != fmt.Sprint(pid) || stat[tty] != "0" {
		t.Errorf("the companion has no session of its own, or has a terminal: %q", stat)
	}
}

func TestCompanionOutlivesARelayRestart(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	pid := b.report("start").PID
	b.wantServing()
	b.StopRelay()
	b.awaitStatus("the outage", func(s companionStatus) bool { return strings.HasPrefix(s.Relay, "[UNAVAILABLE]") })
	harness.Must(t, b.StartRelay())
	b.awaitStatus("the same process to reconnect", func(s companionStatus) bool { return s.Relay == "connected" && s.PID == pid })
	b.wantServing()
}

// TestIdleCompanionNeverCallsTheGateway, in process, covers an hour.
func TestCompanionCallsTheGatewayOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	b.report("start")
	harness.Must(t, b.StartRelay())
	harness.Eventually(t, "a second connection", func() bool { return strings.Count(b.read(companionLogFile), "relay: connected") == 2 })
	b.report("status")
	b.report("restart")
	b.wantServing()
	b.command("stop")
	if calls := b.Gateway.Requests(); len(calls) != 1 || calls[0].Route != gateway.List {
		t.Errorf("one listing cost these calls: %+v", calls)
	}
}

func TestCompanionFinishesASendInFlightOnSIGTERM(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]relayKind{"ours": ourRelay, "classic": classicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pairedVM(t, kind)
			pid := b.report("start").PID
			arrived, release := b.Gateway.Hold(gateway.Send, false)
			defer release()
			answer := b.sendLater("last words")
			<-arrived
			harness.Must(t, syscall.Kill(pid, syscall.SIGTERM))
			// It keeps the lease meanwhile. Trying also gives the signal time to act.
			wantExit(t, b.command("start"), 1, "companion_already_running")
			release()
			wantText(t, answer(), "accepted")
			b.wantDelivered("ada: last words")
			if status := b.awaitStatus("the end", func(s companionStatus) bool { return !s.Running }); status.LastSend.IsZero() {
				t.Error("the send was not recorded")
			}
		})
	}
}

func TestCompanionStatusAndLogHoldNoSecret(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	began := time.Now().Truncate(time.Second)
	s := b.report("start", "--bot", "ada")
	if !s.Running || s.Relay != "connected" || s.Gateway != "verified" || !s.LastSend.IsZero() || s.LastError != "" ||
		string(s.Restrictions) != `{"read_only":false,"bots":["ada"]}` {
		t.Errorf("at first: %+v", s)
	}
	wantExit(t, b.command("version"), 0, fmt.Sprintf(`{"version":%q}`, s.Version))
	b.ok("grok_send_bot_message", toAda("private words"), `{}`)
	b.Gateway.SetFault(gateway.List, gateway.Fault{Status: 401, Body: b.Gateway.Token()})
	b.fails("grok_list_bots", nil, "[AUTH_FAILED]")
	s = b.awaitStatus("the error", func(s companionStatus) bool { return s.LastError == "AUTH_FAILED" })
	if s.LastSend.Before(began) || s.LastSend.After(time.Now()) || !strings.HasPrefix(s.Gateway, "[AUTH_FAILED]") {
		t.Errorf("after a send and an error: %+v", s)
	}
	b.StopRelay()
	b.awaitStatus("a failed dial", func(s companionStatus) bool { return strings.Contains(s.Relay, "unreachable") })

	p := b.pairing()
	secrets := []string{p.Key, p.RelayToken, p.Channel, b.code, b.Master, b.Gateway.Token(), "127.0.0.1", "private words"}
	wantAbsent(t, "the status", b.command("status").Stdout, secrets...)
	wantAbsent(t, "the log", b.read(companionLogFile), secrets...)
}

func TestCompanionLogIsPrivateAndCapped(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	b := pairedVM(t, ourRelay)
	wantLog := func(name, part string) {
		t.Helper()
		info, err := os.Stat(b.path(name))
		harness.Must(t, err)
		if info.Mode() != 0o600 || info.Size() > limit || !strings.Contains(b.read(name), part) {
			t.Errorf("%s has mode %v and %d bytes, and should hold %q", name, info.Mode(), info.Size(), part)
		}
	}
	b.report("start")
	wantLog(companionLogFile, "relay: connected")
	for _, filler := range []string{"a", "b"} {
		b.write(companionLogFile, strings.Repeat(filler, limit-10))
		b.report("restart")
		wantLog(companionLogFile, "relay: connected")
		wantLog(companionLogFile+".1", strings.Repeat(filler, 100))
	}

	// The cap holds even where the full log cannot be moved aside.
	harness.Must(t, os.Remove(b.path(companionLogFile+".1")))
	harness.Must(t, os.Mkdir(b.path(companionLogFile+".1"), 0o700))
	b.write(companionLogFile, strings.Repeat("c", limit-10))
	b.report("restart")
	wantLog(companionLogFile, "relay: connected")

	harness.Must(t, os.Chmod(b.path(companionLogFile), 0o644))
	wantExit(t, b.command("restart"), 1, "companion.log", "0600")
	harness.Must(t, os.Remove(b.path(companionLogFile)))
	b.write("notes", "mine")
	harness.Must(t, os.Symlink(b.path("notes"), b.path(companionLogFile)))
	wantExit(t, b.command("start"), 1, "companion.log", "symlink")
	if b.read("notes") != "mine" {
		t.Error("the log was written through a symlink")
	}
}

func TestLeakedPairCodeFailsAfterRotation(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	b.report("start")
	old := b.pairing() // all that the code holds
	holder := harness.NewHome(t)
	holder.WriteFile(harness.PairingFile, b.home.ReadFile(harness.PairingFile))
	wantExit(t, holder.Run("bots", "list"), 0, "Ada")

	wantExit(t, b.command("stop"), 0, `{"stopped":true}`)
	wantExit(t, holder.Run("bots", "list"), 1, "companion is offline")
	b.Master = harness.NewKey()
	harness.Must(t, b.StartRelay())
	_, err := b.Pair()
	harness.Must(t, err)
	b.report("start")
	calls := len(b.Gateway.Requests())
	wantExit(t, holder.Run("bots", "list"), 1, "[AUTH_FAILED]")

	// Nor is the old key any use to someone who gets past the relay.
	holder.WriteFile(harness.PairingFile, strings.Replace(b.home.ReadFile(harness.PairingFile), b.pairing().Key, old.Key, 1))
	wantExit(t, holder.Run("bots", "list"), 1, "key")
	if len(b.Gateway.Requests()) != calls {
		t.Error("the old code reached the gateway")
	}
	b.wantServing()

	// It cannot pose as the companion either.
	b.command("stop")
	_, terminal := b.connect(b.code+"\r", "--force")
	b.awaitScreen(terminal, "rejected the bearer")
}
