package conformance

import (
	"slices"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// probe is about the size of an ordinary request.
var probe = binary(make([]byte, 256))

// Latency returns the median time that a message takes from a peer to its
// companion and back, on a new shared channel with nothing else under way.
func Latency(t testing.TB, baseURL string, master []byte) time.Duration {
	const rounds = 500
	r := newRoom(baseURL, master)
	defer echoAll(r.companion(t))()
	conn := r.session(t)
	defer conn.Abort()
	samples := make([]time.Duration, rounds)
	for i := range samples {
		start := time.Now()
		write(t, conn, probe)
		wantMessage(t, conn, probe)
		samples[i] = time.Since(start)
	}
	slices.Sort(samples)
	return samples[rounds/2]
}

// MessagesPerSecond returns how many messages a relay forwards on a new shared
// channel whose peers each keep several under way. An echo counts as two.
func MessagesPerSecond(t testing.TB, baseURL string, master []byte) float64 {
	const peers, window, echoes = 8, 16, 1000
	r := newRoom(baseURL, master)
	defer echoAll(r.companion(t))()
	var conns []*websocket.Conn
	for range peers {
		conns = append(conns, r.session(t))
	}
	var running sync.WaitGroup
	start := time.Now()
	for _, conn := range conns {
		running.Go(func() {
			defer conn.Abort()
			for sent, received := 0, 0; received < echoes; received++ {
				for ; sent < min(received+window, echoes); sent++ {
					conn.Write(probe) // a failure shows in Read
				}
				if got, err := conn.Read(); err != nil || !slices.Equal(got.Data, probe.Data) {
					t.Errorf("echo %d: %d bytes, %v", received, len(got.Data), err)
					return
				}
			}
		})
	}
	running.Wait()
	return 2 * peers * echoes / time.Since(start).Seconds()
}

// echoAll has a companion return every message to its peer, until stopped.
func echoAll(companion *websocket.Conn) (stop func()) {
	go func() {
		for {
			message, err := companion.Read()
			if err != nil {
				return
			}
			if envelope, ok := channel.ParseEnvelope(message.Data); ok && envelope.Kind != channel.Close {
				companion.Write(message)
			}
		}
	}()
	return companion.Abort
}

// OpenChannel opens a shared channel with one peer, which stays open until the
// test ends. Use passes a message each way, and fails the test if it cannot.
// Nothing answers pings in between, so a relay may drop it within a minute.
func OpenChannel(t testing.TB, baseURL string, master []byte) (use func()) {
	r := newRoom(baseURL, master)
	companion := r.companion(t)
	p := introduce(t, r.session(t), companion)
	return func() { p.echo(t, companion, probe) }
}
