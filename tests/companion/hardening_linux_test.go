package companion

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

func TestCompanionIsHardenedOnEveryThread(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	status := b.Report("start")
	b.WantServing()
	botrig.WantHardened(t, status.PID)
	check.Text(t, string(status.Hardening), botrig.FullHardening)
	check.Text(t, b.Read(botrig.CompanionLogFile), "hardening "+botrig.FullHardening)
}

func TestCompanionIsHardenedBeforeItReadsAPairCode(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	waiting, _ := botrig.UnpairedBridge(t).Connect("")
	botrig.WantHardened(t, waiting.Process.Pid)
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
	check.Exit(t, out, 0, botrig.FullHardening)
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
	if !*machine.HasPrivateNetwork {
		machine.RerunInPrivateNetwork(t)
		return
	}
	machine.RaiseLoopback(t)
	const ports = "/proc/sys/net/ipv4/ip_local_port_range"
	if err := os.WriteFile(ports, []byte("40000 40000"), 0); err != nil {
		t.Skip("the private network's ports cannot be set here:", err)
	}
	check.Exit(t, harness.Run(t, exec.Command(harness.Binary(t, probePackage), "meet")), 0, "done")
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
		check.Exit(t, harness.Run(t, build), 0)
		wantProbe(t, binary, givenUp, kept)
	}
}

func TestCompanionChecksTheGatewayPIDWithoutRoot(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	home, asUser := b.OrdinaryUser()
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
	check.Exit(t, out, 0, `"gateway":"verified"`, botrig.FullHardening)
	var status botrig.CompanionStatus
	harness.Must(t, json.Unmarshal([]byte(out.Stdout), &status))
	botrig.WantHardened(t, status.PID)
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)

	// The kernel gives root the /proc files of a process that is not dumpable.
	for pid, wantRoot := range map[int]bool{status.PID: true, first: false} {
		info, err := os.Stat(fmt.Sprintf("/proc/%d/mem", pid))
		harness.Must(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; (owner == 0) != wantRoot {
			t.Errorf("the memory of %d (the companion is %d) is open to user %d", pid, status.PID, owner)
		}
	}

	second := startGateway()
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)

	// The first gateway lives and is the same user's, but does not hold this port.
	path := filepath.Join(home, "sand/gateway.json")
	descriptor := machine.FileText(t, path)
	harness.Must(t, os.WriteFile(path, []byte(strings.Replace(descriptor, fmt.Sprint(`"pid":`, second), fmt.Sprint(`"pid":`, first), 1)), 0o600))
	b.Fails("grok_list_bots", nil, "listen")
	harness.Must(t, os.WriteFile(path, []byte(descriptor), 0o600))
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)
}
