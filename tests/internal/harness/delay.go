package harness

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A DelayProxy is a long wire on loopback: it holds all bytes for a fixed time
// each way, and does not limit how many are under way.
type DelayProxy struct {
	Address  string // HOST:PORT
	accepted atomic.Int64
}

// NewDelayProxy forwards to target, a HOST:PORT, until the test ends.
func NewDelayProxy(t testing.TB, target string, oneWay time.Duration) *DelayProxy {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &DelayProxy{Address: listener.Addr().String()}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			go func() {
				time.Sleep(2 * oneWay) // TCP's own handshake, which loopback made free
				far, err := net.Dial("tcp4", target)
				if err != nil {
					near.Close()
					return
				}
				go copyLate(near, far, oneWay)
				copyLate(far, near, oneWay)
			}()
		}
	}()
	return p
}

// Connections counts those made so far, open or not.
func (p *DelayProxy) Connections() int { return int(p.accepted.Load()) }

// copyLate times each chunk from its own arrival, so that delays do not add up.
func copyLate(to, from net.Conn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan chunk, 1024)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			underWay <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for c := range underWay {
		time.Sleep(time.Until(c.due))
		to.Write(c.data) // a failure ends the other direction, and so this one
	}
}

// DelayLeg puts a DelayProxy between the relay and one of the rig's homes, by
// changing the address in its pairing. Call it between Pair and StartCompanion.
func (r *Rig) DelayLeg(t testing.TB, home string, oneWay time.Duration) *DelayProxy {
	t.Helper()
	relay, path := strings.TrimPrefix(r.Tap.URL(), "http://"), filepath.Join(home, PairingFile)
	proxy := NewDelayProxy(t, relay, oneWay)
	pairing, err := os.ReadFile(path)
	Must(t, err)
	if !bytes.Contains(pairing, []byte(relay)) {
		t.Fatal("the pairing does not name the rig's relay")
	}
	Must(t, writeFile(path, strings.Replace(string(pairing), relay, proxy.Address, 1), 0o600))
	return proxy
}
