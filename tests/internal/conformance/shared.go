package conformance

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

func sharedCases(run func(name string, test func(*testing.T, room))) {
	run("shared: messages are wrapped", wrapped)
	run("shared: a waiting workstation becomes a peer", waitingBecomesPeer)
	run("shared: a full channel", fullChannel)
	run("shared: peers leave", peersLeave)
	run("shared: numbers are not reused", numbersAreNotReused)
	run("shared: the companion closes peers", companionClosesPeers)
	run("shared: a peer sends too much", peerSendsTooMuch)
	run("shared: the largest response", largestResponse)
	run("session: no companion", sessionWithoutCompanion)
	run("session: a classic companion", sessionWithClassicCompanion)
	run("subprotocols of the other role", wrongSubprotocols)
	for name, end := range map[string]func(*testing.T, room, *websocket.Conn){
		"closes":           func(_ *testing.T, _ room, c *websocket.Conn) { c.Close(1000, "") },
		"closes with 4400": func(_ *testing.T, _ room, c *websocket.Conn) { c.Close(4400, "") },
		"vanishes":         func(_ *testing.T, _ room, c *websocket.Conn) { c.Abort() },
		"is replaced by a shared one": func(t *testing.T, r room, older *websocket.Conn) {
			newer := r.companion(t)
			wantCode(t, older, 4000)
			introduce(t, r.session(t), newer).echo(t, newer, text("to the newer"))
		},
		"is replaced by a classic one": func(t *testing.T, r room, older *websocket.Conn) {
			newer := r.dial(t, channel.Bridge)
			wantCode(t, older, 4000)
			pass(t, r.offer(t, channel.Codex, channel.Session, ""), newer, text("unwrapped"))
		},
		"sends text":            refused(text("\x01\x00\x00\x00\x01hi"), 1008),
		"sends nothing":         refused(binary(nil), 1008),
		"sends a short header":  refused(binary([]byte("\x02\x00\x00\x00")), 1008),
		"sends kind 0":          refused(binary([]byte("\x00\x00\x00\x00\x01hi")), 1008),
		"sends kind 4":          refused(binary([]byte("\x04\x00\x00\x00\x01hi")), 1008),
		"sends a short close":   refused(binary([]byte("\x03\x00\x00\x00\x01\x11")), 1008),
		"sends a long close":    refused(binary([]byte("\x03\x00\x00\x00\x01\x11\x30\x00")), 1008),
		"sends invalid UTF-8":   refused(binary([]byte("\x01\x00\x00\x00\x01\xff")), 1008),
		"sends a byte too many": refused(binary(bytes.Repeat([]byte{2}, channel.MaxEnvelope+1)), 1009),
	} {
		run("shared: the companion "+name, func(t *testing.T, r room) {
			companion := r.companion(t)
			known, silent := introduce(t, r.session(t), companion), r.dial(t, channel.Codex)
			r.pause()
			end(t, r, companion)
			wantCode(t, known.Conn, 4404)
			wantCode(t, silent, 4404)
		})
	}
}

func refused(message websocket.Message, code int) func(*testing.T, room, *websocket.Conn) {
	return func(t *testing.T, _ room, companion *websocket.Conn) {
		write(t, companion, message)
		wantCode(t, companion, code)
	}
}

func wrapped(t *testing.T, r room) {
	companion := r.companion(t)
	session, plain := introduce(t, r.session(t), companion), r.dial(t, channel.Codex)
	r.pause()
	for _, p := range []peer{session, introduce(t, plain, companion)} {
		p.echo(t, companion, text("\uFEFFé stays as it is"))
		for _, size := range []int{0, 1, 65536, channel.MaxMessage} {
			p.echo(t, companion, text(strings.Repeat("x", size)))
			p.echo(t, companion, binary(bytes.Repeat([]byte{0xFF}, size)))
		}
	}
}

func waitingBecomesPeer(t *testing.T, r room) {
	waiting, classic := r.dial(t, channel.Codex), r.dial(t, channel.Bridge)
	r.pause()
	companion := r.companion(t)
	wantCode(t, classic, 4000)
	r.pause()
	later := introduce(t, r.dial(t, channel.Codex), companion)
	introduce(t, waiting, companion).echo(t, companion, text("first"))
	later.echo(t, companion, text("second"))
}

func fullChannel(t *testing.T, r room) {
	companion := r.companion(t)
	var peers []peer
	for range channel.MaxPeers {
		peers = append(peers, introduce(t, r.session(t), companion))
	}
	r.pause()
	wantCode(t, r.session(t), 4429)
	wantCode(t, r.dial(t, channel.Codex), 4429)
	for i, p := range peers {
		write(t, companion, encoded(p.envelope(text(fmt.Sprint(i)))))
	}
	for i, p := range peers {
		wantMessage(t, p.Conn, text(fmt.Sprint(i)))
	}
	peers[0].Close(1000, "")
	wantLeft(t, companion, peers[0])
	introduce(t, r.session(t), companion).echo(t, companion, text("in its place"))
}

func peersLeave(t *testing.T, r room) {
	companion := r.companion(t)
	closes, vanishes, stays := introduce(t, r.session(t), companion), introduce(t, r.session(t), companion), introduce(t, r.session(t), companion)
	r.pause()
	write(t, closes.Conn, text("last words"))
	closes.Close(4400, "")
	wantMessage(t, companion, encoded(closes.envelope(text("last words"))))
	wantLeft(t, companion, closes)
	vanishes.Abort()
	wantLeft(t, companion, vanishes)
	for _, gone := range []peer{closes, vanishes, {number: stays.number + 1000}} {
		write(t, companion, encoded(gone.envelope(text("too late"))))
		write(t, companion, encoded(channel.Closing(gone.number, 4400)))
	}
	stays.echo(t, companion, text("unharmed"))
}

// The pause comes when no peer is left to remember the highest number by.
func numbersAreNotReused(t *testing.T, r room) {
	companion, used := r.companion(t), map[uint32]bool{}
	for i := range 4 {
		if i == 2 {
			r.pause()
		}
		p := introduce(t, r.session(t), companion)
		if used[p.number] {
			t.Fatalf("number %d was given twice", p.number)
		}
		used[p.number] = true
		p.Close(1000, "")
		wantLeft(t, companion, p)
	}
}

func companionClosesPeers(t *testing.T, r room) {
	want := map[int]int{4000: 4000, 4400: 4400, 4999: 4999, 0: 1000, 1006: 1000, 1008: 1000, 3999: 1000, 5000: 1000}
	companion, peers := r.companion(t), map[int]peer{}
	for code := range want {
		peers[code] = introduce(t, r.session(t), companion)
	}
	stays := introduce(t, r.session(t), companion)
	r.pause()
	for code, p := range peers {
		write(t, companion, encoded(p.envelope(text("before"))))
		write(t, companion, encoded(channel.Closing(p.number, code)))
		write(t, companion, encoded(p.envelope(text("after"))))
		wantMessage(t, p.Conn, text("before"))
		wantCode(t, p.Conn, want[code])
	}
	stays.echo(t, companion, text("no close envelope came first"))
}

func peerSendsTooMuch(t *testing.T, r room) {
	companion := r.companion(t)
	greedy, stays := introduce(t, r.session(t), companion), introduce(t, r.session(t), companion)
	r.pause()
	greedy.Write(text(strings.Repeat("é", channel.MaxMessage/2) + "x"))
	wantCode(t, greedy.Conn, 1009)
	wantLeft(t, companion, greedy)
	stays.echo(t, companion, text("unharmed"))
}

// A session's response of 4 MiB may be sent before its peer reads any of it.
func largestResponse(t *testing.T, r room) {
	const parts, partSize = 65, 65535
	part := func(i int) websocket.Message { return binary(bytes.Repeat([]byte{byte(i)}, partSize)) }
	companion := r.companion(t)
	busy, other := introduce(t, r.session(t), companion), introduce(t, r.session(t), companion)
	r.pause()
	for i := range parts {
		write(t, companion, encoded(busy.envelope(part(i))))
	}
	other.echo(t, companion, text("not held up"))
	for i := range parts {
		wantMessage(t, busy.Conn, part(i))
	}
}

func sessionWithoutCompanion(t *testing.T, r room) {
	waiting := r.dial(t, channel.Codex)
	r.pause()
	wantCode(t, r.session(t), 4404)
	pass(t, waiting, r.dial(t, channel.Bridge), text("not evicted"))
}

func sessionWithClassicCompanion(t *testing.T, r room) {
	bridge, older := r.dial(t, channel.Bridge), r.dial(t, channel.Codex)
	r.pause()
	newer := r.offer(t, channel.Codex, channel.Session, "")
	wantClose(t, older, 4000, "replaced")
	pass(t, newer, bridge, text("request"))
	pass(t, bridge, newer, text("response"))
}

func wrongSubprotocols(t *testing.T, r room) {
	codex, bridge := r.offer(t, channel.Codex, channel.Shared, ""), r.offer(t, channel.Bridge, channel.Session, "")
	r.pause()
	pass(t, codex, bridge, text("classic"))
}
