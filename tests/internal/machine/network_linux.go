package machine

import (
	"flag"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
)

// HasPrivateNetwork is true in the process that RerunInPrivateNetwork starts.
var HasPrivateNetwork = flag.Bool("private-network", false,
	"set by a test that has run itself again in namespaces of its own")

// RerunInPrivateNetwork runs the test again as root of a network that has only
// loopback, and mounts of its own. There it can replace the resolver. The test is
// skipped where the kernel allows no such namespaces.
func RerunInPrivateNetwork(t *testing.T, flags ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v",
		"-test.parallel=3", "-private-network")
	cmd.Args = append(cmd.Args, flags...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
	}
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Skip("a private network is not allowed here:", err)
	}
	err := cmd.Wait()
	t.Log(output.String())
	harness.Must(t, err)
	if !strings.Contains(output.String(), "\n--- PASS: "+t.Name()) {
		t.Skip("it did not run in the private network")
	}
}

func RaiseLoopback(t *testing.T) {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	harness.Must(t, err)
	defer unix.Close(fd)
	loopback, err := unix.NewIfreq("lo")
	harness.Must(t, err)
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback); err != nil {
		t.Skip("the private network cannot be set up here:", err)
	}
}
