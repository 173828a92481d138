//go:build linux

// Probe tries what the companion gives up, before and after hardening itself in
// the same way, and prints each outcome. It touches no process but its own.
package main

import (
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/harden"
)

func main() {
	if len(os.Args) > 1 { // the copy that attempt runs
		return
	}
	// A thread that is older than the filter, and not the one that installs it.
	ask, answer := make(chan struct{}), make(chan map[string]string)
	go func() {
		runtime.LockOSThread()
		for range ask {
			answer <- attempt()
		}
	}()
	ask <- struct{}{}
	before := <-answer
	harden.Apply()
	ask <- struct{}{}
	json.NewEncoder(os.Stdout).Encode(map[string]any{"before": before, "after": <-answer})
}

func attempt() map[string]string {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err == nil {
		listener.Close()
	}
	outcomes := map[string]string{"listen": outcome(err), "exec": outcome(exec.Command("/proc/self/exe", "copy").Run())}
	for name, number := range map[string]uintptr{
		"execveat": unix.SYS_EXECVEAT, "ptrace": unix.SYS_PTRACE, "pidfd_getfd": unix.SYS_PIDFD_GETFD, "io_uring_setup": unix.SYS_IO_URING_SETUP,
		"process_vm_readv": unix.SYS_PROCESS_VM_READV, "process_vm_writev": unix.SYS_PROCESS_VM_WRITEV,
	} {
		// Without the filter these fail too, but for their arguments.
		const invalid = ^uintptr(0)
		_, _, errno := unix.Syscall6(number, invalid, invalid, invalid, invalid, invalid, invalid)
		outcomes[name] = outcome(errno)
	}
	return outcomes
}

func outcome(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return unix.ErrnoName(errno)
	} else if err != nil {
		return err.Error()
	}
	return "done"
}
