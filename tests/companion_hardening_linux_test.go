package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const fullHardening = `{"no_new_privs":true,"not_dumpable":true,"no_core_files":true,"seccomp":true}`

// wantHardened asks the kernel. It counts filters as well, since in a container
// every process may have one already.
func wantHardened(t *testing.T, pid int) {
	t.Helper()
	filters := regexp.MustCompile(`Seccomp_filters:\t\d+\n`)
	inherited := filters.FindString(fileText(t, "/proc/self/status"))
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	if len(threads) < 2 {
		t.Fatalf("process %d has %d threads", pid, len(threads))
	}
	for _, thread := range threads {
		status := fileText(t, thread)
		wantText(t, status, "NoNewPrivs:\t1\n", "Seccomp:\t2\n")
		if inherited != "" && filters.FindString(status) == inherited {
			t.Errorf("%s shows no filter of the companion's own", thread)
		}
	}
	if limits := fileText(t, fmt.Sprintf("/proc/%d/limits", pid)); !regexp.MustCompile(`Max core file size +0 +0 `).MatchString(limits) {
		t.Errorf("core files are allowed:\n%s", limits)
	}
}

func TestCompanionIsHardenedOnEveryThread(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	status := b.report("start")
	b.wantServing()
	wantHardened(t, status.PID)
	wantText(t, string(status.Hardening), fullHardening)
	wantText(t, b.read(companionLogFile), "hardening "+fullHardening)
}

func TestCompanionIsHardenedBeforeItReadsAPairCode(t *testing.T) {
	t.Parallel()
	waiting, _ := unpairedBridge(t).connect("")
	wantHardened(t, waiting.Process.Pid)
}

const probePackage = "codex-grok-mcp/bridge/internal/harden/testdata/probe"

// probeOutcomes gives what each attempt comes to without the filter, and under it.
type probeOutcomes map[string][2]string

var (
	givenUp = probeOutcomes{
		"run a program": {"done", "ENOSYS"},
		"execve":        {"ENOENT", "ENOSYS"},
		"execveat":      {"EFAULT", "ENOSYS"},
		"fork":          {"EINVAL", "EPERM"},

		"listen on TCP":      {"done", "ENOSYS"},
		"listen unbound":     {"ENOTSUP", "ENOSYS"},
		"accept":             {"EBADF", "ENOSYS"},
		"bind a UDP port":    {"done", "ENOSYS"},
		"open a Unix socket": {"done", "EPERM"},

		"trace":              {"ESRCH", "ENOSYS"},
		"process_vm_readv":   {"done", "ENOSYS"},
		"seek in memory":     {"done", "ENOSYS"},
		"pread memory":       {"done", "ENOSYS"},
		"read through to it": {"EIO", "EIO"},
		"signal":             {"done", "EPERM"},
		"signal a thread":    {"done", "EPERM"},
		"become dumpable":    {"done", "ENOSYS"},
	}
	kept = probeOutcomes{
		"start threads":       {"done", "done"},
		"dial":                {"done", "done"},
		"ask if a pid lives":  {"done", "done"},
		"read an environment": {"done", "done"},
		"write a script":      {"done", "done"},
		"receive a datagram":  {"done", "done"},
	}
)

func wantProbe(t *testing.T, binary string, wants ...probeOutcomes) {
	t.Helper()
	out := harness.Run(t, harness.NewHome(t).Command(binary))
	wantExit(t, out, 0, fullHardening)
	var probe struct{ Before, After map[string]string }
	harness.Must(t, json.Unmarshal([]byte(out.Stdout), &probe))
	for _, outcomes := range wants {
		for attempt, want := range outcomes {
			if got := [2]string{probe.Before[attempt], probe.After[attempt]}; got != want {
				t.Errorf("%s: without and under the filter, got %q, want %q", attempt, got, want)
			}
		}
	}
}

func TestCompanionFilterDeniesExecListenAndTracing(t *testing.T) {
	t.Parallel()
	wantProbe(t, harness.Binary(t, probePackage), givenUp)
}

// The threat model admits these. If one stops working, it can promise more.
func TestFilterLeavesFilesDiallingAndDatagrams(t *testing.T) {
	t.Parallel()
	wantProbe(t, harness.Binary(t, probePackage), kept)
}

func TestFilterLeavesASimultaneousOpen(t *testing.T) {
	t.Parallel()
	if !*hasPrivateNetwork {
		rerunInPrivateNetwork(t)
		return
	}
	raiseLoopback(t)
	const ports = "/proc/sys/net/ipv4/ip_local_port_range"
	if err := os.WriteFile(ports, []byte("40000 40000"), 0); err != nil {
		t.Skip("the private network's ports cannot be set here:", err)
	}
	wantExit(t, harness.Run(t, exec.Command(harness.Binary(t, probePackage), "meet")), 0, "done")
}

// A plain `go build` links libc, which starts threads with calls of its own.
func TestFilterHoldsWithCgoAndTheRaceDetector(t *testing.T) {
	t.Parallel()
	compiler := strings.TrimSpace(harness.Run(t, exec.Command("go", "env", "CC")).Stdout)
	if _, err := exec.LookPath(compiler); err != nil {
		t.Skip("there is no C compiler:", err)
	}
	for _, race := range []string{"-race=false", "-race=true"} {
		binary := filepath.Join(t.TempDir(), "probe")
		build := exec.Command("go", "build", "-buildvcs=false", race, "-o", binary, probePackage)
		build.Env = append(os.Environ(), "CGO_ENABLED=1")
		wantExit(t, harness.Run(t, build), 0)
		wantProbe(t, binary, givenUp, kept)
	}
}

// ordinaryUser makes a home that holds the pairing, and prepares commands for
// its user: the test's own, or one without privileges if that is root.
func ordinaryUser(b background) (home string, command func(pkg string, args ...string) *exec.Cmd) {
	t := b.t
	home, err := os.MkdirTemp("", "vm-") // only its owner can enter t.TempDir
	harness.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	pairing := filepath.Join(home, harness.PairingFile)
	harness.Must(t, os.MkdirAll(filepath.Dir(pairing), 0o700))
	harness.Must(t, os.Rename(b.path(harness.PairingFile), pairing))

	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := filepath.WalkDir(home, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, nobody, nobody) }); err != nil {
			t.Skip("there is no user but root here:", err)
		}
	}
	return home, func(pkg string, args ...string) *exec.Cmd {
		binary := filepath.Join(home, filepath.Base(pkg))
		if err := os.Link(harness.Binary(t, pkg), binary); !os.IsExist(err) {
			harness.Must(t, err)
			harness.Must(t, os.Chmod(binary, 0o755))
		}
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "SAND_DATA_ROOT=" + filepath.Join(home, "sand")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return cmd
	}
}

func TestCompanionChecksTheGatewayPIDWithoutRoot(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	home, asUser := ordinaryUser(b)
	startGateway := func() (pid int) {
		cmd := asUser("codex-grok-mcp/tests/internal/standin/gateway/serve")
		input, err := cmd.StdinPipe()
		harness.Must(t, err)
		output, err := cmd.StdoutPipe()
		harness.Must(t, err)
		harness.Must(t, cmd.Start())
		t.Cleanup(func() { input.Close(); cmd.Wait() })
		_, err = bufio.NewReader(output).ReadString('\n')
		harness.Must(t, err)
		return cmd.Process.Pid
	}
	first := startGateway()
	t.Cleanup(func() { harness.Run(t, asUser(harness.Companion, "stop")) })
	out := harness.Run(t, asUser(harness.Companion, "start"))
	wantExit(t, out, 0, `"gateway":"verified"`, fullHardening)
	var status companionStatus
	harness.Must(t, json.Unmarshal([]byte(out.Stdout), &status))
	wantHardened(t, status.PID)
	b.ok("grok_list_bots", nil, `{"bot_count":1}`)

	// The kernel gives root the /proc files of a process that is not dumpable.
	for pid, wantRoot := range map[int]bool{status.PID: true, first: false} {
		info, err := os.Stat(fmt.Sprintf("/proc/%d/mem", pid))
		harness.Must(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; (owner == 0) != wantRoot {
			t.Errorf("the memory of %d (the companion is %d) is open to user %d", pid, status.PID, owner)
		}
	}

	second := startGateway()
	b.ok("grok_list_bots", nil, `{"bot_count":1}`)

	// The first gateway lives and is the same user's, but does not hold this port.
	path := filepath.Join(home, "sand/gateway.json")
	descriptor := fileText(t, path)
	harness.Must(t, os.WriteFile(path, []byte(strings.Replace(descriptor, fmt.Sprint(`"pid":`, second), fmt.Sprint(`"pid":`, first), 1)), 0o600))
	b.fails("grok_list_bots", nil, "listen")
	harness.Must(t, os.WriteFile(path, []byte(descriptor), 0o600))
	b.ok("grok_list_bots", nil, `{"bot_count":1}`)
}
