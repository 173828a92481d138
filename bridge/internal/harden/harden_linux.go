package harden

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// deniedCalls fail with EPERM.
var deniedCalls = []uint32{
	unix.SYS_EXECVE, unix.SYS_EXECVEAT,
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	unix.SYS_LISTEN,
	unix.SYS_IO_URING_SETUP, // a ring's operations would bypass the filter
}

// Apply hardens every thread of the process, for good.
func Apply() Report {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// The first call is refused in a build with cgo. The second is then enough
	// to install the filter, which carries the flag to the other threads.
	_, _, everyThread := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0, 0)
	thisThread := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)

	r := Report{
		NotDumpable: unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) == nil,
		NoCoreFiles: unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) == nil,
		Seccomp:     installFilter(),
	}
	r.NoNewPrivs = everyThread == 0 || thisThread == nil && r.Seccomp
	return r
}

func installFilter() bool {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return false
	}
	code := filter(arch)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	// With TSYNC, a nonzero result is the id of a thread that was left out.
	missed, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	return errno == 0 && missed == 0
}

// filter is a classic BPF program over struct seccomp_data (see seccomp(2)).
// Each test either falls through to a denial or jumps over it.
func filter(arch uint32) []unix.SockFilter {
	const (
		numberOffset, archOffset = 0, 4
		x32Bit                   = 0x40000000

		load      = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		ifEqual   = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifAtLeast = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		verdict   = unix.BPF_RET | unix.BPF_K
	)
	deny := unix.SockFilter{Code: verdict, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	code := []unix.SockFilter{
		// Other calling conventions number the same calls differently.
		{Code: load, K: archOffset},
		{Code: ifEqual, K: arch, Jt: 1}, deny,
		{Code: load, K: numberOffset},
		{Code: ifAtLeast, K: x32Bit, Jf: 1}, deny,
	}
	for _, number := range deniedCalls {
		code = append(code, unix.SockFilter{Code: ifEqual, K: number, Jf: 1}, deny)
	}
	return append(code, unix.SockFilter{Code: verdict, K: unix.SECCOMP_RET_ALLOW})
}
