package patch

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// Between any two of these calls, at most one thing changes on disk.
var diskSteps = []uint64{unix.SYS_MKDIRAT, unix.SYS_FCHMOD, unix.SYS_FSYNC, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT}

// enteringDiskStep reports whether a stopped thread is about to make one of diskSteps.
func enteringDiskStep(thread int) bool {
	var info struct { // the start of struct ptrace_syscall_info
		op     uint8
		_      [23]byte
		number uint64
	}
	unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GET_SYSCALL_INFO, uintptr(thread), unsafe.Sizeof(info), uintptr(unsafe.Pointer(&info)), 0, 0)
	return info.op == unix.PTRACE_SYSCALL_INFO_ENTRY && slices.Contains(diskSteps, info.number)
}

// killAtStep traces a command's threads, and kills it just before its nth step on
// disk. It reports whether the command got that far.
func killAtStep(t *testing.T, cmd *exec.Cmd, n int) (killed bool) {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true, Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Skip("this machine does not allow tracing:", err)
	}
	defer cmd.Wait() // which only releases it, since the loop reaps it
	for pid := cmd.Process.Pid; ; {
		var status unix.WaitStatus
		thread, err := unix.Wait4(-pid, &status, unix.WALL, nil)
		if err == unix.EINTR {
			continue
		}
		harness.Must(t, err)
		switch signal := status.StopSignal(); {
		case !status.Stopped() && thread == pid:
			return status.Signaled()
		case !status.Stopped():
		case signal == unix.SIGTRAP|0x80:
			if enteringDiskStep(thread) {
				if n--; n == 0 {
					unix.Kill(pid, unix.SIGKILL)
				}
			}
			unix.PtraceSyscall(thread, 0)
		case signal == unix.SIGTRAP, signal == unix.SIGSTOP: // the start of the program, or of a thread
			unix.PtraceSetOptions(thread, unix.PTRACE_O_TRACESYSGOOD|unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_EXITKILL)
			unix.PtraceSyscall(thread, 0)
		default:
			unix.PtraceSyscall(thread, int(signal))
		}
	}
}

func TestApplySurvivesAKillAtEachStep(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	for _, flags := range []string{"", "--undo", "--verify false"} {
		t.Run(flags, func(t *testing.T) {
			t.Parallel()
			d := newPatchedDesk(t)
			original := tree(d)
			check.Exit(t, d.Home.Run("apply", "last"), 0)
			patched := tree(d)
			check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)

			states := map[string]bool{}
			for step, killed := 1, true; killed; step++ {
				when := fmt.Sprint("after a kill at step ", step)
				if flags == "--undo" {
					check.Exit(t, d.Home.Run("apply", "last"), 0)
				}
				killed = killAtStep(t, d.Home.Command(harness.Binary(t, harness.Server), strings.Fields("apply last "+flags)...), step)
				left, state := tree(d), ""
				for _, name := range []string{"till.go", "lib/tax.go", "new/deep/fee.go"} {
					if state += fmt.Sprint(left[name] == patched[name]); left[name] != original[name] && left[name] != patched[name] {
						t.Fatalf("%s, %s is %q", when, name, left[name])
					}
				}
				states[state] = true

				// Either the journal takes the run back, or the run was complete.
				if out := d.Home.Run("apply", "last"); out.Code != 0 {
					check.Exit(t, out, 1, "is applied already")
				}
				wantTree(d, patched, when)
				check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)
				wantTree(d, original, when+" and --undo")
			}
			if len(states) < 4 {
				t.Errorf("the kills did not fall between each two files: %v", states)
			}
		})
	}
}
