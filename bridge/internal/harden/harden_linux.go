package harden

import (
	"net"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Apply hardens every thread of the process, for good.
func Apply() Report {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// A build with cgo might use libc's resolver, whose plug-ins need calls that
	// the filter refuses.
	net.DefaultResolver.PreferGo = true

	// The first call is refused in a build with cgo. The second is then enough
	// to install the filter, which carries the flag to the other threads.
	_, _, everyThread := syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0)
	thisThread := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

	r := Report{
		NotDumpable: unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) == nil,
		NoCoreFiles: unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) == nil,
		Seccomp:     installFilter(),
	}
	r.NoNewPrivs = everyThread == 0 || thisThread == nil && r.Seccomp
	return r
}
