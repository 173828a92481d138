//go:build amd64 || arm64

package harden

import (
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	allowed = unix.SECCOMP_RET_ALLOW
	absent  = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	refused = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
)

// callNumbers reads a processor's table from x/sys, which compiles only this one's.
func callNumbers(t *testing.T, goarch string) map[string]uint32 {
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "golang.org/x/sys/unix").Output()
	if err != nil {
		t.Fatal(err)
	}
	name := filepath.Join(strings.TrimSpace(string(dir)), "zsysnum_linux_"+goarch+".go")
	source, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	numbers := map[string]uint32{}
	for _, match := range regexp.MustCompile(`SYS_(\w+) += (\d+)`).FindAllSubmatch(source, -1) {
		number, _ := strconv.Atoi(string(match[2]))
		numbers[strings.ToLower(string(match[1]))] = uint32(number)
	}
	return numbers
}

// A target is the filter as a build for one processor compiles it.
type target struct {
	arch    uint32
	numbers map[string]uint32
	listed  []string
	code    []unix.SockFilter
}

func onBothProcessors(t *testing.T, test func(*testing.T, target)) {
	native := callNumbers(t, runtime.GOARCH)
	for goarch, arch := range map[string]uint32{
		"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
	} {
		t.Run(goarch, func(t *testing.T) {
			p := target{arch: arch, numbers: callNumbers(t, goarch)}
			var free []uint32
			limited := map[uint32][]condition{}
			for name, number := range native {
				if slices.Contains(freeCalls, number) {
					free, p.listed = append(free, p.number(t, name)), append(p.listed, name)
				} else if conditions, ok := limitedCalls[number]; ok {
					limited[p.number(t, name)], p.listed = conditions, append(p.listed, name)
				}
			}
			if len(p.listed) != len(freeCalls)+len(limitedCalls) {
				t.Fatal("a call is listed twice, or has no name")
			}
			p.code = compile(arch, free, limited)
			test(t, p)
		})
	}
}

func (p target) number(t *testing.T, name string) uint32 {
	number, ok := p.numbers[name]
	if !ok {
		t.Fatalf("this processor has no %s", name)
	}
	return number
}

// verdict interprets the program as the kernel would.
func (p target) verdict(t *testing.T, arch, number uint32, arguments ...uint64) uint32 {
	data := make([]byte, 64)
	binary.LittleEndian.PutUint32(data, number)
	binary.LittleEndian.PutUint32(data[4:], arch)
	for i, argument := range arguments {
		binary.LittleEndian.PutUint64(data[16+8*i:], argument)
	}
	var accumulator uint32
	for next := 0; next < len(p.code); next++ {
		switch step := p.code[next]; step.Code {
		case unix.BPF_LD | unix.BPF_W | unix.BPF_ABS:
			accumulator = binary.LittleEndian.Uint32(data[step.K:])
		case unix.BPF_ALU | unix.BPF_AND | unix.BPF_K:
			accumulator &= step.K
		case unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K:
			if accumulator == step.K {
				next += int(step.Jt)
			} else {
				next += int(step.Jf)
			}
		case unix.BPF_RET | unix.BPF_K:
			return step.K
		default:
			t.Fatalf("unknown instruction %+v", step)
		}
	}
	t.Fatal("the program ran past its end")
	return 0
}

func TestFilterAllowsOnlyListedCallsAndNeverKills(t *testing.T) {
	onBothProcessors(t, func(t *testing.T, p target) {
		listed := map[uint32]bool{}
		for _, name := range p.listed {
			listed[p.numbers[name]] = true
		}
		const x32 = 1 << 30
		for number := range uint32(2048) { // far past the newest call
			got := p.verdict(t, p.arch, number)
			isKnown := got == allowed || got == refused || got == absent
			if !isKnown || listed[number] == (got == absent) {
				t.Errorf("call %d gets %#x", number, got)
			}
			if p.verdict(t, p.arch, number|x32) != absent ||
				p.verdict(t, unix.AUDIT_ARCH_I386, number) != absent ||
				p.verdict(t, unix.AUDIT_ARCH_ARM, number) != absent {
				t.Errorf("call %d passes under another calling convention", number)
			}
		}
	})
}

// Each of these would break a promise of docs/SECURITY.md.
const neverListed = `execve execveat clone3 unshare setns
	bind listen accept accept4 socketpair sendto sendmsg sendmmsg
	ptrace process_vm_readv process_vm_writev pidfd_getfd perf_event_open bpf
	lseek pread64 pwrite64 preadv pwritev preadv2 pwritev2 sendfile splice copy_file_range
	io_setup io_submit io_uring_setup io_uring_enter
	tkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_send_signal
	prctl prlimit64 setrlimit setuid capset mount init_module finit_module`

func TestFilterListsNoCallThatBreaksAPromise(t *testing.T) {
	onBothProcessors(t, func(t *testing.T, p target) {
		for name := range strings.FieldsSeq(neverListed) {
			if got := p.verdict(t, p.arch, p.number(t, name)); got != absent {
				t.Errorf("%s gets %#x", name, got)
			}
		}
	})
}

func TestFilterChecksArguments(t *testing.T) {
	const (
		goThread = unix.CLONE_VM | unix.CLONE_FS | unix.CLONE_FILES | unix.CLONE_SIGHAND |
			unix.CLONE_SYSVSEM | unix.CLONE_THREAD
		glibcThread = goThread | unix.CLONE_SETTLS | unix.CLONE_PARENT_SETTID |
			unix.CLONE_CHILD_CLEARTID
		socketFlags = unix.SOCK_NONBLOCK | unix.SOCK_CLOEXEC
		term        = uint64(unix.SIGTERM)
	)
	self := uint64(os.Getpid())
	cases := map[string]struct{ allowed, refused [][]uint64 }{
		"clone": {
			[][]uint64{{goThread}, {glibcThread}, {glibcThread | unix.CLONE_DETACHED}},
			[][]uint64{
				{0}, {uint64(unix.SIGCHLD)}, {unix.CLONE_VM | unix.CLONE_VFORK},
				{goThread &^ unix.CLONE_THREAD}, {goThread | unix.CLONE_NEWNET}, {goThread << 32},
			},
		},
		"tgkill": {[][]uint64{{self, self + 1, term}}, [][]uint64{{self + 1, self, term}}},
		"kill":   {[][]uint64{{self + 1, 0}}, [][]uint64{{self + 1, term}, {0, term}}},
		"fcntl": {
			[][]uint64{{0, unix.F_GETFL}, {0, unix.F_SETFL}, {0, unix.F_SETFD}},
			[][]uint64{{0, unix.F_SETOWN}, {0, unix.F_SETOWN_EX}, {0, unix.F_SETLEASE}},
		},
		"ioctl": {
			[][]uint64{{0, unix.TCGETS}, {0, unix.TCSETS}},
			[][]uint64{{0, unix.TIOCSTI}, {0, 1<<32 | unix.TIOCSTI}, {0, unix.SIOCSPGRP}},
		},
		"socket": {
			[][]uint64{
				{unix.AF_INET, unix.SOCK_STREAM | socketFlags}, {unix.AF_INET6, unix.SOCK_STREAM},
				{unix.AF_INET, unix.SOCK_DGRAM}, {unix.AF_INET6, unix.SOCK_DGRAM | socketFlags},
			},
			[][]uint64{
				{unix.AF_UNIX, unix.SOCK_STREAM}, {unix.AF_NETLINK, unix.SOCK_DGRAM},
				{unix.AF_PACKET, unix.SOCK_DGRAM}, {unix.AF_VSOCK, unix.SOCK_STREAM},
				{unix.AF_INET, unix.SOCK_RAW}, {unix.AF_INET, unix.SOCK_SEQPACKET},
				{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP},
				{unix.AF_INET, unix.SOCK_DGRAM, unix.IPPROTO_ICMP},
			},
		},
		"setsockopt": {
			[][]uint64{{0, unix.SOL_SOCKET}, {0, unix.SOL_TCP}},
			[][]uint64{{0, unix.SOL_IP}, {0, unix.SOL_IPV6}},
		},
	}
	if len(cases) != len(limitedCalls) {
		t.Error("a limited call has no cases")
	}
	onBothProcessors(t, func(t *testing.T, p target) {
		for name, c := range cases {
			for want, calls := range map[uint32][][]uint64{allowed: c.allowed, refused: c.refused} {
				for _, arguments := range calls {
					if got := p.verdict(t, p.arch, p.number(t, name), arguments...); got != want {
						t.Errorf("%s%#x gets %#x, want %#x", name, arguments, got, want)
					}
				}
			}
		}
	})
}
