package harness

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/standin/gateway"
)

// Import paths for Build and Binary.
const (
	Relay     = "codex-grok-mcp/relay/cmd/codex-grok-relay"
	Companion = "codex-grok-mcp/bridge/cmd/codex-grok-bridge"
)

// PairingFile is where either end keeps its pairing, inside the home.
const PairingFile = ".config/codex-grok-mcp/bridge.json"

// A Rig is the whole way from a workstation to Bots: the real relay behind a
// Tap, the real companion, and a stand-in gateway. One test owns it.
type Rig struct {
	Workstation, VM string // the two homes
	Master          string // the relay's master token, read at each start
	MailDir         string // where the relay keeps mail, likewise
	WithoutRace     bool   // its programs lack the race detector

	Tap              *Tap
	Gateway          *gateway.Server
	Relay, Companion Daemon
}

// OpenRig starts a gateway and a relay, and makes any home that is missing.
// Pair and StartCompanion complete it.
func OpenRig(workstation, vm string, bots ...gateway.Bot) (*Rig, error) {
	return openRig(workstation, vm, false, bots)
}

func openRig(workstation, vm string, withoutRace bool, bots []gateway.Bot) (*Rig, error) {
	if err := os.MkdirAll(workstation, 0o700); err != nil {
		return nil, err
	}
	g, err := gateway.Start(filepath.Join(vm, "sand"), bots...)
	if err != nil {
		return nil, err
	}
	r := &Rig{
		Workstation: workstation, VM: vm, Master: NewKey(), MailDir: filepath.Join(vm, "relay-mail"),
		WithoutRace: withoutRace, Tap: newTap(), Gateway: g,
	}
	if err := r.StartRelay(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// NewKey returns a random value in the form of a master token or pairing key.
func NewKey() string {
	key := make([]byte, 32)
	rand.Read(key)
	return base64.RawURLEncoding.EncodeToString(key)
}

// Close stops every part.
func (r *Rig) Close() {
	if coverageDir() != "" {
		// A program writes its counters as it exits, so a killed one counts nothing.
		r.Companion.stopSoon()
		r.Relay.stopSoon()
	}
	r.Companion.Kill()
	r.Relay.Kill()
	r.Tap.close()
	r.Gateway.Stop()
}

// StartRelay starts the relay, stopping any that runs, and waits until it listens.
func (r *Rig) StartRelay() error {
	cmd, err := r.command(Relay, []string{"RELAY_ACCESS_TOKEN=" + r.Master}, "--listen", "127.0.0.1:0", "--mail-dir", r.MailDir)
	if err != nil {
		return err
	}
	r.Tap.setRelay("")
	address, err := r.Relay.start(cmd, `(127\.0\.0\.1:\d+)\D`)
	r.Tap.setRelay(address)
	return err
}

// StopRelay kills the relay, and has the tap refuse connections in its place.
func (r *Rig) StopRelay() {
	r.Tap.setRelay("")
	r.Relay.Kill()
}

// StartCompanion starts `run`, stopping any that runs, and waits until it has
// reached the relay.
func (r *Rig) StartCompanion(flags ...string) error {
	cmd, err := r.InVM(append([]string{"run"}, flags...)...)
	if err == nil {
		_, err = r.Companion.start(cmd, `relay: (connected)`)
	}
	return err
}

// InVM prepares a codex-grok-bridge command in the VM.
func (r *Rig) InVM(args ...string) (*exec.Cmd, error) {
	return r.command(Companion, []string{"HOME=" + r.VM, "SAND_DATA_ROOT=" + r.Gateway.Root}, args...)
}

// Pair runs `pair` on the workstation, gives the VM a copy of the pairing file,
// and returns the pair code.
func (r *Rig) Pair() (code string, err error) {
	cmd, err := r.command(Server, []string{"HOME=" + r.Workstation, "CODEX_GROK_RELAY_TOKEN=" + r.Master}, "pair", "--force", "--relay-url", r.Tap.URL())
	if err != nil {
		return "", err
	}
	terminal, err := OpenTerminal()
	if err != nil {
		return "", err
	}
	cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY
	err = cmd.Run()
	terminal.Close()
	if err != nil {
		return "", fmt.Errorf("pair: %w\n%s", err, terminal.Screen())
	}
	pairing, err := os.ReadFile(filepath.Join(r.Workstation, PairingFile))
	if err != nil {
		return "", err
	}
	return PairCode(terminal.Screen()), writeFile(filepath.Join(r.VM, PairingFile), string(pairing), 0o600)
}

// PairCode returns the first pair code in a text, or "".
func PairCode(text string) string { return regexp.MustCompile(`CGM2_[\w-]+`).FindString(text) }

func (r *Rig) command(pkg string, env []string, args ...string) (*exec.Cmd, error) {
	binary, err := build(pkg, r.WithoutRace)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, args...)
	cmd.Env = append(env, Instruments()...)
	return cmd, nil
}

// A Daemon is a program that a Rig keeps running.
type Daemon struct {
	log    transcript
	cmd    *exec.Cmd
	exited chan struct{}
}

// Log returns the stdout and stderr of all its runs.
func (d *Daemon) Log() string { return d.log.String() }

// Stop sends SIGTERM and returns the exit status.
func (d *Daemon) Stop() int { return d.end(syscall.SIGTERM) }

// Kill ends it as a crash would.
func (d *Daemon) Kill() { d.end(syscall.SIGKILL) }

// stopSoon is Stop for a program that a test may have left stuck.
func (d *Daemon) stopSoon() {
	if cmd := d.cmd; cmd != nil {
		defer time.AfterFunc(5*time.Second, func() { cmd.Process.Kill() }).Stop()
		d.Stop()
	}
}

func (d *Daemon) end(signal os.Signal) int {
	if d.cmd == nil {
		return 0
	}
	d.cmd.Process.Signal(signal)
	<-d.exited
	return d.cmd.ProcessState.ExitCode()
}

// start waits for the new run to log a match of ready, and returns its group.
func (d *Daemon) start(cmd *exec.Cmd, ready string) (string, error) {
	d.Stop()
	earlier, pattern := d.Log(), regexp.MustCompile(ready)
	cmd.Stdout, cmd.Stderr = &d.log, &d.log
	if err := cmd.Start(); err != nil {
		return "", err
	}
	exited := make(chan struct{})
	d.cmd, d.exited = cmd, exited
	go func() { cmd.Wait(); close(exited) }()
	for limit := time.After(time.Minute); ; {
		if match := pattern.FindStringSubmatch(strings.TrimPrefix(d.Log(), earlier)); match != nil {
			return match[1], nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
			continue
		case <-exited:
		case <-limit:
		}
		return "", fmt.Errorf("%s never became ready:\n%s", filepath.Base(cmd.Path), d.Log())
	}
}

// NewRig is OpenRig for a test, with this home as the workstation. It skips the
// test where the companion does not run.
func (h *Home) NewRig(bots ...gateway.Bot) *Rig {
	h.t.Helper()
	if runtime.GOOS != "linux" {
		h.t.Skip("the companion runs only on Linux")
	}
	r, err := openRig(h.Dir, NewHome(h.t).Dir, isWithoutRace(h.t), bots)
	Must(h.t, err)
	h.t.Cleanup(func() {
		r.Close()
		if h.t.Failed() {
			h.t.Logf("relay's log:\n%s\ncompanion's log:\n%s", r.Relay.Log(), r.Companion.Log())
		}
	})
	return r
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
