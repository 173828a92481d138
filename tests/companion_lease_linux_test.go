package tests

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// startIDOf is a live process's process_start_id in upstream's lease, as JSON.
func startIDOf(t *testing.T, pid int) string {
	const startTime = 19
	return fmt.Sprintf(`"linux:%s:%s"`, strings.TrimSpace(fileText(t, "/proc/sys/kernel/random/boot_id")), procStat(pid)[startTime])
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
	b := pairedVM(t, ourRelay)
	pid := b.report("start").PID
	want := fmt.Sprintf(`^\{"version":1,"pid":%d,"process_start_id":%s,"owner_token":"[\w-]{43}"\}\n$`, pid, startIDOf(t, pid))
	info, err := os.Lstat(b.path(leaseFile))
	harness.Must(t, err)
	if got := b.read(leaseFile); !regexp.MustCompile(want).MatchString(got) || info.Mode() != 0o600 {
		t.Errorf("the lease is %q with mode %v", got, info.Mode())
	}
	b.command("stop")
	if _, err := os.Lstat(b.path(leaseFile)); !os.IsNotExist(err) {
		t.Errorf("upstream never reclaims a lease, and this one is left: %v", err)
	}
}

func TestCompanionYieldsToALiveOrUnreadableLease(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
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
		b.write(leaseFile, lease)
		for _, name := range []string{"start", "unpair"} {
			wantExit(t, b.command(name), 1, want)
		}
		if b.read(leaseFile) != lease {
			t.Errorf("the lease %q was changed", lease)
		}
	}
}

func TestCompanionReclaimsOnlyAProvablyDeadLease(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	other, unreaped, gone := bystander(t).Process.Pid, bystander(t).Process.Pid, bystander(t)
	leases := map[string]string{
		"gone":       upstreamLease(gone.Process.Pid, startIDOf(t, gone.Process.Pid)),
		"unreaped":   upstreamLease(unreaped, startIDOf(t, unreaped)),
		"pid reused": upstreamLease(other, strings.TrimSuffix(startIDOf(t, other), `"`)+`0"`),
		"rebooted":   upstreamLease(other, fmt.Sprintf(`"linux:00000000-0000-4000-8000-000000000000:%s"`, procStat(other)[19])),
	}
	gone.Process.Kill()
	gone.Wait()
	b.crash(unreaped)
	for name, lease := range leases {
		b.write(leaseFile, lease)
		wantExit(t, b.command("stop"), 0, `{"stopped":false}`)
		wantText(t, b.read(leaseFile), lease)
		if pid := b.report("start").PID; !strings.Contains(b.read(leaseFile), fmt.Sprintf(`"pid":%d,`, pid)) {
			t.Errorf("%s: the lease was not taken over", name)
		}
		b.command("stop")
	}
	if !processLives(other) {
		t.Error("stop ended a process that only shared a pid with the lease")
	}
}

// A killed companion shows as dead a moment before its lock is free.
func TestCompanionWaitsForTheLockOfADyingOne(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	b.crash(b.report("start").PID)
	lock, err := os.Open(b.path(".config/codex-grok-mcp/companion.lock"))
	harness.Must(t, err)
	harness.Must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	time.AfterFunc(300*time.Millisecond, func() { lock.Close() })
	b.report("start")
	b.wantServing()
}

// Upstream taught its users to delete the lease file by hand.
func TestCompanionCanBeStoppedAfterItsLeaseFileIsDeleted(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	pid := b.report("start").PID
	t.Cleanup(func() {
		if t.Failed() && processLives(pid) {
			b.crash(pid)
		}
	})
	harness.Must(t, os.Remove(b.path(leaseFile)))
	wantExit(t, b.command("start"), 1, "companion_already_running")
	wantExit(t, b.command("status"), 0, fmt.Sprintf(`"running":true,"pid":%d,`, pid))
	wantExit(t, b.command("stop"), 0, `{"stopped":true}`)
	b.fails("grok_list_bots", nil, "companion is offline")
}
