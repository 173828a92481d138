package soak

import (
	"bytes"
	"encoding/binary"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// serveDNS makes a stand-in the private network's resolver. It gives 127.0.0.1
// for every name, and counts those answers.
func serveDNS(t *testing.T) *atomic.Int64 {
	t.Helper()
	machine.RaiseLoopback(t)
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
	env     []string       // what the VM's programs need for that
	mail    botrig.MailRig // a second workstation, so that the first lists no routine Bot
	letters int
}

func newOffice(b *botrig.Bridge) *office {
	t := b.T
	t.Helper()
	_, err := b.Pair()
	harness.Must(t, err)
	saved := b.Home.ReadFile(harness.PairingFile)
	proxy := b.Home.NewOfficeProxy(map[string]string{"relay.invalid": b.Tap.URL()})
	if *machine.HasPrivateNetwork {
		proxy.URL = strings.Replace(proxy.URL, "127.0.0.1", "proxy.test", 1)
	}
	byName := strings.Replace(saved, "ws://"+b.Tap.Address(), "wss://relay.invalid", 1)
	check.Text(t, byName, "wss://relay.invalid")
	harness.Must(t, os.WriteFile(filepath.Join(b.VM, harness.PairingFile), []byte(byName), 0o600))

	m := botrig.MailRig{T: t, Home: harness.NewHome(t), Webhook: routine.Start()}
	t.Cleanup(m.Webhook.Close)
	m.Home.WriteFile(harness.PairingFile, saved)
	m.Home.WriteFile("work/a.txt", ballast)
	m.Rig = &harness.Rig{Workstation: m.Home.Dir, VM: b.VM, Gateway: b.Gateway, WithoutRace: b.WithoutRace}
	harness.Must(t, m.InstallInbox())
	harness.Must(t, m.AddRoutine(botrig.MailBot, m.Webhook.URL, m.Webhook.Key))
	env := []string{"HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + proxy.CAFile}
	return &office{rig: b.Rig, env: env, mail: m}
}

func (o *office) startCompanion() {
	harness.Must(o.mail.T, o.rig.StartCompanionWith(o.env, "--allow-control"))
	botrig.WantHardened(o.mail.T, o.rig.Companion.PID())
}

func (o *office) inbox(args ...string) harness.Outcome {
	cmd := o.mail.Inbox(args...)
	cmd.Env = append(cmd.Env, o.env...)
	return harness.Run(o.mail.T, cmd)
}

// exchangeMail has the inbox take a message with a file, and return the file.
func (o *office) exchangeMail() {
	m := o.mail
	o.letters++
	id := m.Send("Return this.", "--file", "a.txt")
	check.Exit(m.T, o.inbox("take", botrig.MailBot), 0, id, "Return this.")
	check.Exit(m.T, o.inbox("reply", id, "Here.", "--file", m.InboxData("files/"+id+"/a.txt")), 0)
	if files := m.WantStatus(id, "replied", "Here.").Files; len(files) != 1 {
		m.T.Errorf("the reply has %d files", len(files))
	} else {
		m.WantFile(files[0].Path, ballast)
	}
	check.Exit(m.T, o.inbox("status"), 0, botrig.FullHardening, "keeps mail")
}

func TestFilterLeavesTLSDNSAndAProxyWorking(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	if !*machine.HasPrivateNetwork {
		machine.RerunInPrivateNetwork(t)
		return
	}
	lookups := serveDNS(t)
	b := botrig.UnpairedBridge(t)
	o := newOffice(b)
	o.startCompanion()
	b.Client = b.Home.Serve(harness.Options{})
	b.OK(botrig.MessageBot, botrig.ToAda("Hello."), `{"accepted":true}`)
	b.WantDelivered("ada: Hello.")
	if lookups.Swap(0) == 0 {
		t.Error("the companion looked up no name")
	}
	if o.exchangeMail(); lookups.Load() == 0 {
		t.Error("the inbox looked up no name")
	}
}
