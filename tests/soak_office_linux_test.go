package tests

import (
	"bytes"
	"encoding/binary"
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

var hasPrivateNetwork = flag.Bool("private-network", false,
	"set by a test that has run itself again in namespaces of its own")

// rerunInPrivateNetwork runs the test again as root of a network that has only
// loopback, and mounts of its own. There it can replace the resolver. The test is
// skipped where the kernel allows no such namespaces.
func rerunInPrivateNetwork(t *testing.T) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v",
		"-test.parallel=3", "-private-network", "-soak="+soakFor.String())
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

func raiseLoopback(t *testing.T) {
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

// serveDNS makes a stand-in the private network's resolver. It gives 127.0.0.1
// for every name, and counts those answers.
func serveDNS(t *testing.T) *atomic.Int64 {
	t.Helper()
	raiseLoopback(t)
	settings := harness.NewHome(t).WriteFile("resolv.conf", "nameserver 127.0.0.1\n")
	if err := unix.Mount(settings, "/etc/resolv.conf", "", unix.MS_BIND, ""); err != nil {
		t.Skip("the resolver cannot be replaced here:", err)
	}
	t.Cleanup(func() { unix.Unmount("/etc/resolv.conf", 0) })
	socket, err := net.ListenPacket("udp4", "127.0.0.1:53")
	harness.Must(t, err)
	t.Cleanup(func() { socket.Close() })

	lookups := new(atomic.Int64)
	go func() { // RFC 1035, section 4.1
		const headerSize, typeA = 12, 1
		for query := make([]byte, 1500); ; {
			_, from, err := socket.ReadFrom(query)
			if err != nil {
				return
			}
			nameEnd := headerSize + bytes.IndexByte(query[headerSize:], 0) + 1
			answer := bytes.Clone(query[:nameEnd+4])
			copy(answer[2:], []byte{0x81, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}) // a response, as yet empty
			if binary.BigEndian.Uint16(query[nameEnd:]) == typeA {
				answer[7] = 1
				answer = append(answer, 0xC0, headerSize, 0, typeA, 0, 1) // as in the question
				answer = append(answer, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)   // TTL, size, address
				lookups.Add(1)
			}
			socket.WriteTo(answer, from)
		}
	}()
	return lookups
}

// An office is a paired VM whose companion and inbox reach the relay only by TLS,
// through a proxy. In a private network they must look up the proxy's name too.
type office struct {
	rig     *harness.Rig
	env     []string // what the VM's programs need for that
	mail    mailRig  // a second workstation, so that the first lists no routine Bot
	letters int
}

func newOffice(b *bridged) *office {
	t := b.t
	t.Helper()
	_, err := b.Pair()
	harness.Must(t, err)
	saved := b.home.ReadFile(harness.PairingFile)
	proxy := b.home.NewOfficeProxy(map[string]string{"relay.invalid": b.Tap.URL()})
	if *hasPrivateNetwork {
		proxy.URL = strings.Replace(proxy.URL, "127.0.0.1", "proxy.test", 1)
	}
	byName := strings.Replace(saved, "ws://"+b.Tap.Address(), "wss://relay.invalid", 1)
	wantText(t, byName, "wss://relay.invalid")
	harness.Must(t, os.WriteFile(filepath.Join(b.VM, harness.PairingFile), []byte(byName), 0o600))

	m := mailRig{t: t, home: harness.NewHome(t), webhook: routine.Start()}
	t.Cleanup(m.webhook.Close)
	m.home.WriteFile(harness.PairingFile, saved)
	m.home.WriteFile("work/a.txt", ballast)
	m.Rig = &harness.Rig{Workstation: m.home.Dir, VM: b.VM, Gateway: b.Gateway}
	harness.Must(t, m.InstallInbox())
	harness.Must(t, m.AddRoutine(mailBot, m.webhook.URL, m.webhook.Key))
	env := []string{"HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + proxy.CAFile}
	return &office{rig: b.Rig, env: env, mail: m}
}

func (o *office) startCompanion() {
	harness.Must(o.mail.t, o.rig.StartCompanionWith(o.env, "--allow-control"))
	wantHardened(o.mail.t, o.rig.Companion.PID())
}

func (o *office) inbox(args ...string) harness.Outcome {
	cmd := o.mail.Inbox(args...)
	cmd.Env = append(cmd.Env, o.env...)
	return harness.Run(o.mail.t, cmd)
}

// exchangeMail has the inbox take a message with a file, and return the file.
func (o *office) exchangeMail() {
	m := o.mail
	o.letters++
	id := m.send("Return this.", "--file", "a.txt")
	wantExit(m.t, o.inbox("take", mailBot), 0, id, "Return this.")
	wantExit(m.t, o.inbox("reply", id, "Here.", "--file", m.inboxData("files/"+id+"/a.txt")), 0)
	if files := m.wantStatus(id, "replied", "Here.").Files; len(files) != 1 {
		m.t.Errorf("the reply has %d files", len(files))
	} else {
		m.wantFile(files[0].Path, ballast)
	}
	wantExit(m.t, o.inbox("status"), 0, fullHardening, "keeps mail")
}

func TestFilterLeavesTLSDNSAndAProxyWorking(t *testing.T) {
	t.Parallel()
	if !*hasPrivateNetwork {
		rerunInPrivateNetwork(t)
		return
	}
	lookups := serveDNS(t)
	b := unpairedBridge(t)
	o := newOffice(b)
	o.startCompanion()
	b.client = b.home.Serve(harness.Options{})
	b.ok(messageBot, toAda("Hello."), `{"accepted":true}`)
	b.wantDelivered("ada: Hello.")
	if lookups.Swap(0) == 0 {
		t.Error("the companion looked up no name")
	}
	if o.exchangeMail(); lookups.Load() == 0 {
		t.Error("the inbox looked up no name")
	}
}
