package companion

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestCompanionStartRestartStop(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	check.Exit(t, b.Command("status"), 0, `"running":false`)
	check.Exit(t, b.Command("stop"), 0, `{"stopped":false}`)
	first := b.Report("restart")
	b.WantServing()
	check.Exit(t, b.Command("start"), 1, `"error":"companion_already_running"`)
	second := b.Report("restart")
	if second.PID == first.PID || machine.ProcessLives(first.PID) {
		t.Errorf("restart went from %d to %d, and the first lives: %v", first.PID, second.PID, machine.ProcessLives(first.PID))
	}
	b.WantServing()
	check.Exit(t, b.Command("stop"), 0, `{"stopped":true}`)
	if machine.ProcessLives(second.PID) {
		t.Error("stop returned before the companion had ended")
	}
	check.Exit(t, b.Command("status"), 0, `"running":false`)
	b.Fails("grok_list_bots", nil, "companion is offline")
}

func TestCompanionStartSaysWhyItIsNotConnected(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	b.StopRelay()
	check.Exit(t, b.Command("start"), 1, "will keep trying", "relay is unreachable")
	harness.Must(t, b.StartRelay())
	b.AwaitStatus("a connection", func(s botrig.CompanionStatus) bool { return s.Relay == "connected" })
	b.WantServing()

	b.Command("stop")
	b.Command("unpair")
	check.Exit(t, b.Command("start"), 1, "not paired", "connect")
	check.Exit(t, b.Command("status"), 0, `"running":false`)
}

func TestCompanionStartsUnaidedAfterSIGKILL(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	for range 5 {
		b.Crash(b.Report("start").PID)
	}
	check.Text(t, b.Read(botrig.LeaseFile), `"pid":`) // left behind
	check.Exit(t, b.Command("status"), 0, `"running":false`)
	b.Report("start")
	b.WantServing()
}

func TestCompanionOfTwentyStartersExactlyOneRuns(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	for _, round := range []string{"on a clean home", "after a crash"} {
		var starters []*exec.Cmd
		for range 20 {
			// Each waits for its input to end, so that all set off together.
			start := b.CommandInVM("start")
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
				check.Text(t, outputs[i].String(), `"error":"companion_already_running"`)
			}
		}
		pid := b.Report("status").PID
		if len(winners) != 1 || !strings.Contains(winners[0], fmt.Sprintf(`"pid":%d,`, pid)) {
			t.Fatalf("%s, %d runs and the winners are %q", round, pid, winners)
		}
		b.WantServing()
		b.Crash(pid)
	}
	if runs := strings.Count(b.Read(botrig.CompanionLogFile), "hardening"); runs != 2 {
		t.Errorf("%d companions ran in two rounds", runs)
	}
}

func TestCompanionOutlivesItsTerminal(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	terminal, err := harness.OpenTerminal()
	harness.Must(t, err)
	start := b.CommandInVM("start")
	shell := exec.Command("/bin/sh", "-c", `"$0" start; read more`, start.Path)
	shell.Env, shell.Stdin, shell.Stdout, shell.Stderr = start.Env, terminal.TTY, terminal.TTY, terminal.TTY
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	// Under nohup the shell would inherit an ignored SIGHUP, and never end. A signal
	// that this process handles is reset to its default in a child.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	err = shell.Start()
	signal.Reset(syscall.SIGHUP)
	harness.Must(t, err)
	b.AwaitScreen(terminal, `"relay":"connected"`)
	pid := b.Report("status").PID

	// What closing the window does: the shell and its jobs get SIGHUP.
	harness.Must(t, syscall.Kill(-shell.Process.Pid, syscall.SIGHUP))
	shell.Wait()
	terminal.Close() // would wait for a companion that held it
	b.WantServing()
	const session, tty = 3, 4
	if stat := machine.ProcStat(pid); len(stat) <= tty || stat[session] != fmt.Sprint(pid) || stat[tty] != "0" {
		t.Errorf("the companion has no session of its own, or has a terminal: %q", stat)
	}
}

func TestCompanionOutlivesARelayRestart(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	pid := b.Report("start").PID
	b.WantServing()
	b.StopRelay()
	b.AwaitStatus("the outage", func(s botrig.CompanionStatus) bool { return strings.HasPrefix(s.Relay, "[UNAVAILABLE]") })
	harness.Must(t, b.StartRelay())
	b.AwaitStatus("the same process to reconnect", func(s botrig.CompanionStatus) bool { return s.Relay == "connected" && s.PID == pid })
	b.WantServing()
}

// TestIdleCompanionNeverCallsTheGateway, in process, covers an hour.
func TestCompanionCallsTheGatewayOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	b.Report("start")
	harness.Must(t, b.StartRelay())
	harness.Eventually(t, "a second connection", func() bool { return strings.Count(b.Read(botrig.CompanionLogFile), "relay: connected") == 2 })
	b.Report("status")
	b.Report("restart")
	b.WantServing()
	b.Command("stop")
	if calls := b.Gateway.Requests(); len(calls) != 1 || calls[0].Route != gateway.List {
		t.Errorf("one listing cost these calls: %+v", calls)
	}
}

func TestCompanionFinishesASendInFlightOnSIGTERM(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]botrig.RelayKind{"ours": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedVM(t, kind)
			pid := b.Report("start").PID
			arrived, release := b.Gateway.Hold(gateway.Send, false)
			defer release()
			answer := b.SendLater("last words")
			<-arrived
			harness.Must(t, syscall.Kill(pid, syscall.SIGTERM))
			// It keeps the lease meanwhile. Trying also gives the signal time to act.
			check.Exit(t, b.Command("start"), 1, "companion_already_running")
			release()
			check.Text(t, answer(), "accepted")
			b.WantDelivered("ada: last words")
			if status := b.AwaitStatus("the end", func(s botrig.CompanionStatus) bool { return !s.Running }); status.LastSend.IsZero() {
				t.Error("the send was not recorded")
			}
		})
	}
}

func TestCompanionStatusAndLogHoldNoSecret(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	began := time.Now().Truncate(time.Second)
	s := b.Report("start", "--bot", "ada")
	if !s.Running || s.Relay != "connected" || s.Gateway != "verified" || !s.LastSend.IsZero() || s.LastError != "" ||
		string(s.Restrictions) != `{"read_only":false,"bots":["ada"]}` {
		t.Errorf("at first: %+v", s)
	}
	check.Exit(t, b.Command("version"), 0, fmt.Sprintf(`{"version":%q}`, s.Version))
	b.OK("grok_send_bot_message", botrig.ToAda("private words"), `{}`)
	b.Gateway.SetFault(gateway.List, gateway.Fault{Status: 401, Body: b.Gateway.Token()})
	b.Fails("grok_list_bots", nil, "[AUTH_FAILED]")
	s = b.AwaitStatus("the error", func(s botrig.CompanionStatus) bool { return s.LastError == "AUTH_FAILED" })
	if s.LastSend.Before(began) || s.LastSend.After(time.Now()) || !strings.HasPrefix(s.Gateway, "[AUTH_FAILED]") {
		t.Errorf("after a send and an error: %+v", s)
	}
	b.StopRelay()
	b.AwaitStatus("a failed dial", func(s botrig.CompanionStatus) bool { return strings.Contains(s.Relay, "unreachable") })

	p := b.Pairing()
	secrets := []string{p.Key, p.RelayToken, p.Channel, b.Code, b.Master, b.Gateway.Token(), "127.0.0.1", "private words"}
	check.Absent(t, "the status", b.Command("status").Stdout, secrets...)
	check.Absent(t, "the log", b.Read(botrig.CompanionLogFile), secrets...)
}

func TestCompanionLogIsPrivateAndCapped(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	b := botrig.PairedVM(t, botrig.OurRelay)
	wantLog := func(name, part string) {
		t.Helper()
		info, err := os.Stat(b.Path(name))
		harness.Must(t, err)
		if info.Mode() != 0o600 || info.Size() > limit || !strings.Contains(b.Read(name), part) {
			t.Errorf("%s has mode %v and %d bytes, and should hold %q", name, info.Mode(), info.Size(), part)
		}
	}
	b.Report("start")
	wantLog(botrig.CompanionLogFile, "relay: connected")
	for _, filler := range []string{"a", "b"} {
		b.Write(botrig.CompanionLogFile, strings.Repeat(filler, limit-10))
		b.Report("restart")
		wantLog(botrig.CompanionLogFile, "relay: connected")
		wantLog(botrig.CompanionLogFile+".1", strings.Repeat(filler, 100))
	}

	// The cap holds even where the full log cannot be moved aside.
	harness.Must(t, os.Remove(b.Path(botrig.CompanionLogFile+".1")))
	harness.Must(t, os.Mkdir(b.Path(botrig.CompanionLogFile+".1"), 0o700))
	b.Write(botrig.CompanionLogFile, strings.Repeat("c", limit-10))
	b.Report("restart")
	wantLog(botrig.CompanionLogFile, "relay: connected")

	harness.Must(t, os.Chmod(b.Path(botrig.CompanionLogFile), 0o644))
	check.Exit(t, b.Command("restart"), 1, "companion.log", "0600")
	harness.Must(t, os.Remove(b.Path(botrig.CompanionLogFile)))
	b.Write("notes", "mine")
	harness.Must(t, os.Symlink(b.Path("notes"), b.Path(botrig.CompanionLogFile)))
	check.Exit(t, b.Command("start"), 1, "companion.log", "symlink")
	if b.Read("notes") != "mine" {
		t.Error("the log was written through a symlink")
	}
}

func TestLeakedPairCodeFailsAfterRotation(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	b.Report("start")
	old := b.Pairing() // all that the code holds
	holder := harness.NewHome(t)
	holder.WriteFile(harness.PairingFile, b.Home.ReadFile(harness.PairingFile))
	check.Exit(t, holder.Run("bots", "list"), 0, "Ada")

	check.Exit(t, b.Command("stop"), 0, `{"stopped":true}`)
	check.Exit(t, holder.Run("bots", "list"), 1, "companion is offline")
	b.Master = harness.NewKey()
	harness.Must(t, b.StartRelay())
	_, err := b.Pair()
	harness.Must(t, err)
	b.Report("start")
	calls := len(b.Gateway.Requests())
	check.Exit(t, holder.Run("bots", "list"), 1, "[AUTH_FAILED]")

	// Nor is the old key any use to someone who gets past the relay.
	holder.WriteFile(harness.PairingFile, strings.Replace(b.Home.ReadFile(harness.PairingFile), b.Pairing().Key, old.Key, 1))
	check.Exit(t, holder.Run("bots", "list"), 1, "key")
	if len(b.Gateway.Requests()) != calls {
		t.Error("the old code reached the gateway")
	}
	b.WantServing()

	// It cannot pose as the companion either.
	b.Command("stop")
	_, terminal := b.Connect(b.Code+"\r", "--force")
	b.AwaitScreen(terminal, "rejected the bearer")
}
