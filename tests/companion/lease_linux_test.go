package companion

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// startIDOf is a live process's process_start_id in upstream's lease, as JSON.
func startIDOf(t *testing.T, pid int) string {
	const startTime = 19
	return fmt.Sprintf(`"linux:%s:%s"`, strings.TrimSpace(machine.FileText(t, "/proc/sys/kernel/random/boot_id")), machine.ProcStat(pid)[startTime])
}

func upstreamLease(pid int, startID string) string {
	return fmt.Sprintf(`{"version":1,"pid":%d,"process_start_id":%s,"owner_token":%q}`+"\n", pid, startID, harness.NewKey())
}

// bystander starts a process for a lease to name.
func bystander(t *testing.T) *exec.Cmd {
	cmd := exec.Command("sleep", "600")
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	return cmd
}

func TestCompanionPublishesALeaseThatExcludesUpstream(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	pid := b.Report("start").PID
	want := fmt.Sprintf(`^\{"version":1,"pid":%d,"process_start_id":%s,"owner_token":"[\w-]{43}"\}\n$`, pid, startIDOf(t, pid))
	info, err := os.Lstat(b.Path(botrig.LeaseFile))
	harness.Must(t, err)
	if got := b.Read(botrig.LeaseFile); !regexp.MustCompile(want).MatchString(got) || info.Mode() != 0o600 {
		t.Errorf("the lease is %q with mode %v", got, info.Mode())
	}
	b.Command("stop")
	if _, err := os.Lstat(b.Path(botrig.LeaseFile)); !os.IsNotExist(err) {
		t.Errorf("upstream never reclaims a lease, and this one is left: %v", err)
	}
}

func TestCompanionYieldsToALiveOrUnreadableLease(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	pid := bystander(t).Process.Pid
	live := upstreamLease(pid, startIDOf(t, pid))
	for lease, want := range map[string]string{
		live:                       "companion_already_running",
		upstreamLease(pid, "null"): "companion_already_running",
		strings.Replace(live, `"version":1`, `"version":2,"mode":"managed"`, 1): "companion_already_running",
		"":                               "companion_lease_invalid",
		live[:30]:                        "companion_lease_invalid",
		upstreamLease(0, "null"):         "companion_lease_invalid",
		live + strings.Repeat(" ", 1024): "companion_lease_invalid",
	} {
		b.Write(botrig.LeaseFile, lease)
		for _, name := range []string{"start", "unpair"} {
			check.Exit(t, b.Command(name), 1, want)
		}
		if b.Read(botrig.LeaseFile) != lease {
			t.Errorf("the lease %q was changed", lease)
		}
	}
}

func TestCompanionReclaimsOnlyAProvablyDeadLease(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	other, unreaped, gone := bystander(t).Process.Pid, bystander(t).Process.Pid, bystander(t)
	leases := map[string]string{
		"gone":       upstreamLease(gone.Process.Pid, startIDOf(t, gone.Process.Pid)),
		"unreaped":   upstreamLease(unreaped, startIDOf(t, unreaped)),
		"pid reused": upstreamLease(other, strings.TrimSuffix(startIDOf(t, other), `"`)+`0"`),
		"rebooted":   upstreamLease(other, fmt.Sprintf(`"linux:00000000-0000-4000-8000-000000000000:%s"`, machine.ProcStat(other)[19])),
	}
	gone.Process.Kill()
	gone.Wait()
	b.Crash(unreaped)
	for name, lease := range leases {
		b.Write(botrig.LeaseFile, lease)
		check.Exit(t, b.Command("stop"), 0, `{"stopped":false}`)
		check.Text(t, b.Read(botrig.LeaseFile), lease)
		if pid := b.Report("start").PID; !strings.Contains(b.Read(botrig.LeaseFile), fmt.Sprintf(`"pid":%d,`, pid)) {
			t.Errorf("%s: the lease was not taken over", name)
		}
		b.Command("stop")
	}
	if !machine.ProcessLives(other) {
		t.Error("stop ended a process that only shared a pid with the lease")
	}
}

// A killed companion shows as dead a moment before its lock is free.
func TestCompanionWaitsForTheLockOfADyingOne(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	b.Crash(b.Report("start").PID)
	lock, err := os.Open(b.Path(".config/codex-grok-mcp/companion.lock"))
	harness.Must(t, err)
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	time.AfterFunc(300*time.Millisecond, func() { lock.Close() })
	b.Report("start")
	b.WantServing()
}

// Upstream taught its users to delete the lease file by hand.
func TestCompanionCanBeStoppedAfterItsLeaseFileIsDeleted(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	pid := b.Report("start").PID
	t.Cleanup(func() {
		if t.Failed() && machine.ProcessLives(pid) {
			b.Crash(pid)
		}
	})
	harness.Must(t, os.Remove(b.Path(botrig.LeaseFile)))
	check.Exit(t, b.Command("start"), 1, "companion_already_running")
	check.Exit(t, b.Command("status"), 0, fmt.Sprintf(`"running":true,"pid":%d,`, pid))
	check.Exit(t, b.Command("stop"), 0, `{"stopped":true}`)
	b.Fails("grok_list_bots", nil, "companion is offline")
}
