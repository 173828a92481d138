package relay

import (
	"encoding/binary"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/relay/channel"
)

// The frames in which a companion hears of a peer.
func hiFrom(peer byte) string { return "\x82\x07\x01\x00\x00\x00" + string(peer) + "hi" }
func left(peer byte) string   { return "\x82\x07\x03\x00\x00\x00" + string(peer) + "\x03\xe8" }

// onHub runs a test with a shared companion and peers numbered from 1.
func onHub(t *testing.T, count int, test func(t *testing.T, relay *Relay, companion net.Conn, peers []net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		relay := New(master)
		companion := connect(t, relay, one, channel.Bridge, "other", channel.Shared)
		var peers []net.Conn
		for range count {
			peers = append(peers, connect(t, relay, one, channel.Codex))
		}
		test(t, relay, companion, peers)
		relay.Close()
		wantEmpty(t, relay)
		time.Sleep(time.Second) // for closes that are still under way
	})
}

// sendEnvelope writes a frame with a zero mask, for a short or a large payload.
func sendEnvelope(t *testing.T, companion net.Conn, kind channel.Kind, peer uint32, payload string) {
	t.Helper()
	data := channel.Envelope{Kind: kind, Peer: peer, Payload: []byte(payload)}.Bytes()
	header := []byte{0x82, 0x80 | byte(len(data))}
	if len(data) > math.MaxUint16 {
		header = binary.BigEndian.AppendUint64([]byte{0x82, 0xFF}, uint64(len(data)))
	}
	if _, err := companion.Write(append(append(header, 0, 0, 0, 0), data...)); err != nil {
		t.Fatal(err)
	}
}

func wantUnharmed(t *testing.T, companion, peer net.Conn, number byte) {
	t.Helper()
	io.WriteString(peer, sent)
	wantBytes(t, companion, hiFrom(number))
	sendEnvelope(t, companion, channel.Text, uint32(number), "hi")
	wantBytes(t, peer, forwarded)
}

func TestPeerMayFallEightMiBBehind(t *testing.T) {
	onHub(t, 2, func(t *testing.T, relay *Relay, companion net.Conn, peers []net.Conn) {
		const count = 8 << 20 / channel.MaxMessage
		start := time.Now()
		payload := func(i int) string { return strings.Repeat(string(rune(i)), channel.MaxMessage) }
		for range 2 { // the second round fits only if the first was given back
			for i := range count {
				sendEnvelope(t, companion, channel.Binary, 1, payload(i))
			}
			wantUnharmed(t, companion, peers[1], 2)
			for i := range count {
				wantBytes(t, peers[0], "\x82\x7f\x00\x00\x00\x00\x00\x02\x00\x00"+payload(i))
			}
		}
		if time.Since(start) != 0 {
			t.Errorf("the companion waited %v", time.Since(start))
		}
		synctest.Wait()
		if out := &relay.rooms[one].hub.find(1).out; out.draining || out.queue != nil {
			t.Error("an idle peer keeps a goroutine or a buffer")
		}
	})
}

func TestOverflowClosesOnlyThatPeer(t *testing.T) {
	for _, size := range []int{channel.MaxMessage, 0} {
		onHub(t, 2, func(t *testing.T, _ *Relay, companion net.Conn, peers []net.Conn) {
			start, payload := time.Now(), strings.Repeat("x", size)
			for range maxQueued/(size+messageCost) + 2 {
				sendEnvelope(t, companion, channel.Binary, 1, payload)
			}
			if wantUnharmed(t, companion, peers[1], 2); time.Since(start) != 0 {
				t.Errorf("the companion waited %v", time.Since(start))
			}
			got, _ := io.ReadAll(peers[0])
			if !strings.HasSuffix(string(got), "\x03\xf0reading too slowly") {
				t.Errorf("the slow peer read %d bytes and no close 1008", len(got))
			}
			wantBytes(t, companion, left(1))
			wantUnharmed(t, companion, peers[1], 2)
		})
	}
}

func TestPeerThatReadsNothingIsDropped(t *testing.T) {
	onHub(t, 2, func(t *testing.T, _ *Relay, companion net.Conn, peers []net.Conn) {
		start := time.Now()
		sendEnvelope(t, companion, channel.Text, 1, "hi")
		if wantBytes(t, companion, left(1)); time.Since(start) != 10*time.Second {
			t.Errorf("dropped after %v", time.Since(start))
		}
		wantUnharmed(t, companion, peers[1], 2)
	})
}

func TestSlowCompanionPausesSenders(t *testing.T) {
	onHub(t, 2, func(t *testing.T, _ *Relay, companion net.Conn, peers []net.Conn) {
		io.WriteString(peers[0], sent)
		peers[0].SetWriteDeadline(time.Now().Add(5 * time.Second))
		if n, _ := io.WriteString(peers[0], sent); n != 0 {
			t.Error("the relay read on while the companion took nothing")
		}
		peers[0].SetWriteDeadline(time.Time{})
		sendEnvelope(t, companion, channel.Text, 2, "hi")
		wantBytes(t, peers[1], forwarded)
		wantBytes(t, companion, hiFrom(1))
		wantUnharmed(t, companion, peers[0], 1)
	})
}

// The last in line waits for longer than a ping and its deadline take.
func TestPausedPeerIsNotTakenForDead(t *testing.T) {
	const count = 8
	onHub(t, count, func(t *testing.T, _ *Relay, companion net.Conn, peers []net.Conn) {
		for _, peer := range peers {
			io.WriteString(peer, sent)
			synctest.Wait()
			go io.Copy(io.Discard, peer)
		}
		for range count - 1 {
			time.Sleep(9 * time.Second)
			io.ReadFull(companion, make([]byte, len(hiFrom(1))))
			sendEnvelope(t, companion, channel.Text, 0, "a sign of life")
		}
		go io.Copy(io.Discard, companion)
		if _, err := io.WriteString(peers[count-1], sent); err != nil {
			t.Errorf("the paused peer was dropped: %v", err)
		}
	})
}

func TestMalformedFrameClosesOnlyThatPeer(t *testing.T) {
	onHub(t, 2, func(t *testing.T, _ *Relay, companion net.Conn, peers []net.Conn) {
		io.WriteString(peers[0], forwarded) // unmasked
		wantBytes(t, peers[0], "\x88\x0f\x03\xeawrong masking")
		wantBytes(t, companion, left(1))
		wantUnharmed(t, companion, peers[1], 2)
	})
}

func TestQueuedRepliesOutliveTheCompanion(t *testing.T) {
	onHub(t, 2, func(t *testing.T, relay *Relay, companion net.Conn, peers []net.Conn) {
		for _, number := range []uint32{1, 1, 2} {
			sendEnvelope(t, companion, channel.Text, number, "hi")
		}
		companion.Close()
		synctest.Wait()
		wantBytes(t, peers[0], forwarded+forwarded+"\x88\x12\x11\x34peer unavailable")
		start := time.Now()
		if relay.Close(); time.Since(start) > time.Second {
			t.Errorf("a peer with an unread reply held Close for %v", time.Since(start))
		}
	})
}

func TestPeerNumbersDoNotWrap(t *testing.T) {
	onHub(t, 0, func(t *testing.T, relay *Relay, companion net.Conn, _ []net.Conn) {
		relay.rooms[one].hub.last = math.MaxUint32
		wantBytes(t, connect(t, relay, one, channel.Codex), "\x88\x0e\x11\x4dchannel full")
		wantBytes(t, companion, "\x88\x15\x03\xe9out of peer numbers")
	})
}
