//go:build amd64 || arm64

package harden

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// freeCalls are allowed with any arguments.
//
// No call that seeks, or reads or writes at an offset, may be added. Without
// one, /proc/PID/mem can be opened but stays at address 0, where nothing is mapped.
var freeCalls = []uint32{
	// Memory, threads, time and signal handlers, for Go's runtime and for libc.
	unix.SYS_BRK, unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE,
	unix.SYS_FUTEX, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_RSEQ,
	unix.SYS_SET_ROBUST_LIST, unix.SYS_RESTART_SYSCALL, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
	unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK,
	unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_GETEUID, unix.SYS_UNAME, unix.SYS_GETRANDOM,
	// Descriptors.
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_WRITEV, unix.SYS_CLOSE, unix.SYS_DUP3, unix.SYS_FLOCK,
	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2,
	// Files.
	unix.SYS_OPENAT, unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_GETDENTS64, unix.SYS_READLINKAT,
	unix.SYS_MKDIRAT, unix.SYS_LINKAT, unix.SYS_RENAMEAT, unix.SYS_UNLINKAT, unix.SYS_GETCWD,
	unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_TRUNCATE, unix.SYS_FTRUNCATE, unix.SYS_FSYNC,
	// Outgoing connections.
	unix.SYS_CONNECT, unix.SYS_SHUTDOWN,
	unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT,
}

// A condition holds if an argument, less the ignored bits, has one of the values.
// It sees the low 32 bits, which is all that the kernel reads of these arguments.
type condition struct {
	argument, ignored uint32
	values            []uint32
}

func oneOf(argument uint32, values ...uint32) condition { return condition{argument, 0, values} }

// threadFlags make clone start a thread.
const threadFlags = unix.CLONE_THREAD | unix.CLONE_VM | unix.CLONE_SIGHAND

// threadOptions are the flags of clone on which Go, glibc and musl differ.
const threadOptions = unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SYSVSEM | unix.CLONE_SETTLS |
	unix.CLONE_PARENT_SETTID | unix.CLONE_CHILD_CLEARTID | unix.CLONE_DETACHED

// limitedCalls are allowed if all their conditions hold.
var limitedCalls = map[uint32][]condition{
	// Threads, but no process or namespace. clone3 hides its flags, so it is not listed.
	unix.SYS_CLONE: {{0, threadOptions, []uint32{threadFlags}}},
	// Signals to its own threads. Signal 0 only asks whether a lease's holder lives.
	unix.SYS_TGKILL: {oneOf(0, uint32(unix.Getpid()))},
	unix.SYS_KILL:   {oneOf(1, 0)},
	// Not F_SETOWN, which aims a signal at any process.
	unix.SYS_FCNTL: {oneOf(1, unix.F_GETFL, unix.F_SETFL, unix.F_GETFD, unix.F_SETFD)},
	// The terminal's echo, for the pair code. Not TIOCSTI, which types into it.
	unix.SYS_IOCTL: {oneOf(1, unix.TCGETS, unix.TCSETS)},
	// TCP, and UDP for DNS.
	unix.SYS_SOCKET: {
		oneOf(0, unix.AF_INET, unix.AF_INET6),
		{1, unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC, []uint32{unix.SOCK_STREAM, unix.SOCK_DGRAM}},
		oneOf(2, 0),
	},
	// No option of IP, with which a socket could pick its port or join a multicast group.
	unix.SYS_SETSOCKOPT: {oneOf(1, unix.SOL_SOCKET, unix.SOL_TCP)},
}

func installFilter() bool {
	arches := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}
	code := compile(arches[runtime.GOARCH], freeCalls, limitedCalls)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	// With TSYNC, a nonzero result is the id of a thread that was left out.
	missed, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	return errno == 0 && missed == 0
}

// compile returns a classic BPF program over struct seccomp_data (see seccomp(2)).
// A comparison skips Jt instructions if it holds, and otherwise Jf.
//
// An unlisted call gets ENOSYS, as from an old kernel, because that is the error
// on which Go and libc fall back to an older call. A failed condition gets EPERM.
func compile(arch uint32, free []uint32, limited map[uint32][]condition) []unix.SockFilter {
	const (
		numberOffset, archOffset, argumentsOffset = 0, 4, 16

		load    = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		and     = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		ifEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	)
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	absent := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
	refuse := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}
	code := []unix.SockFilter{
		// Other calling conventions number the same calls differently.
		{Code: load, K: archOffset}, {Code: ifEqual, K: arch, Jt: 1}, absent,
		{Code: load, K: numberOffset},
	}
	for _, call := range free {
		code = append(code, unix.SockFilter{Code: ifEqual, K: call, Jf: 1}, allow)
	}
	for call, conditions := range limited {
		var checks []unix.SockFilter
		for _, c := range conditions {
			checks = append(checks, unix.SockFilter{Code: load, K: argumentsOffset + 8*c.argument},
				unix.SockFilter{Code: and, K: ^c.ignored})
			for i, value := range c.values {
				pastRefusal := uint8(len(c.values) - i)
				checks = append(checks, unix.SockFilter{Code: ifEqual, K: value, Jt: pastRefusal})
			}
			checks = append(checks, refuse)
		}
		code = append(code, unix.SockFilter{Code: ifEqual, K: call, Jf: uint8(len(checks) + 1)})
		code = append(append(code, checks...), allow)
	}
	return append(code, absent)
}
