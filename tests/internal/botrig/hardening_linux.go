package botrig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// FullHardening is what a program reports when every measure has taken effect.
const FullHardening = `{"no_new_privs":true,"not_dumpable":true,"no_core_files":true,"seccomp":true}`

// WantHardened asks the kernel. It counts filters as well, since in a container
// every process may have one already.
func WantHardened(t *testing.T, pid int) {
	t.Helper()
	filters := regexp.MustCompile(`Seccomp_filters:\t\d+\n`)
	inherited := filters.FindString(machine.FileText(t, "/proc/self/status"))
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	if len(threads) < 2 {
		t.Fatalf("process %d has %d threads", pid, len(threads))
	}
	for _, thread := range threads {
		status := machine.FileText(t, thread)
		check.Text(t, status, "NoNewPrivs:\t1\n", "Seccomp:\t2\n")
		if inherited != "" && filters.FindString(status) == inherited {
			t.Errorf("%s shows no filter of the companion's own", thread)
		}
	}
	if limits := machine.FileText(t, fmt.Sprintf("/proc/%d/limits", pid)); !regexp.MustCompile(`Max core file size +0 +0 `).MatchString(limits) {
		t.Errorf("core files are allowed:\n%s", limits)
	}
}

// OrdinaryUser makes a home that holds the pairing, and prepares commands for
// its user: the test's own, or one without privileges if that is root.
func (b Background) OrdinaryUser() (home string, command func(pkg string, args ...string) *exec.Cmd) {
	t := b.T
	home, err := os.MkdirTemp("", "vm-") // only its owner can enter t.TempDir
	harness.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(home) })
	pairing := filepath.Join(home, harness.PairingFile)
	harness.Must(t, os.MkdirAll(filepath.Dir(pairing), 0o700))
	harness.Must(t, os.Rename(b.Path(harness.PairingFile), pairing))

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
		if _, err := os.Stat(binary); err != nil {
			harness.Must(t, exec.Command("cp", harness.Binary(t, pkg), binary).Run())
			harness.Must(t, os.Chmod(binary, 0o755))
		}
		cmd := exec.Command(binary, args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "SAND_DATA_ROOT=" + filepath.Join(home, "sand")}
		cmd.Env = append(cmd.Env, harness.Instruments()...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		return cmd
	}
}
