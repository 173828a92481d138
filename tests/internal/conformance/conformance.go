// Package conformance checks a running relay against the protocol's tables of
// HTTP statuses and close codes, and against its rules for mail. It asks only
// what every relay must do: strict framing and slow readers are tested in the
// Go relay's own package.
package conformance

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// Run tests the relay at baseURL, such as "http://127.0.0.1:8787".
func Run(t *testing.T, baseURL string, master []byte) {
	eachCase(func(name string, test func(*testing.T, room)) {
		t.Run(name, func(t *testing.T) { test(t, newRoom(baseURL, master)) })
	})
}

// RunPaused is Run with a call to pause between opening a case's sockets and
// using them, in which a relay can hibernate. The cases run all at once, each on
// its own channel, so their pauses overlap. No case pauses more than twice.
func RunPaused(t *testing.T, baseURL string, master []byte, pause func()) {
	var cases sync.WaitGroup
	eachCase(func(name string, test func(*testing.T, room)) {
		r := newRoom(baseURL, master)
		r.pause = pause
		cases.Go(func() { t.Run(name, func(t *testing.T) { test(t, r) }) })
	})
	cases.Wait()
}

func eachCase(run func(name string, test func(*testing.T, room))) {
	sharedCases(run)
	run("statuses", statuses)
	run("separate channels", separateChannels)
	run("codex leaves", codexLeaves)
	run("bridge rejects a frame", bridgeLeaves(func(c *websocket.Conn) { c.Close(4400, "invalid frame") }, 4400, "peer rejected frame"))
	run("bridge closes", bridgeLeaves(func(c *websocket.Conn) { c.Close(1000, "") }, 4404, "peer unavailable"))
	run("bridge vanishes", bridgeLeaves((*websocket.Conn).Abort, 4404, "peer unavailable"))
	for role, other := range map[channel.Role]channel.Role{channel.Codex: channel.Bridge, channel.Bridge: channel.Codex} {
		run(string(role)+" is forwarded", func(t *testing.T, r room) {
			from, to := r.dial(t, role), r.dial(t, other)
			r.pause()
			for _, size := range []int{0, 1, 65536, channel.MaxMessage} {
				pass(t, from, to, websocket.Message{Data: bytes.Repeat([]byte("x"), size)})
				pass(t, from, to, websocket.Message{Binary: true, Data: bytes.Repeat([]byte{0xFF}, size)})
			}
		})
		run(string(role)+" is replaced", func(t *testing.T, r room) {
			older := r.dial(t, role)
			r.pause()
			newer := r.dial(t, role)
			wantClose(t, older, 4000, "replaced")
			peer := r.dial(t, other)
			pass(t, peer, newer, text("to the newer"))
			pass(t, newer, peer, text("from the newer"))
		})
		run(string(role)+" is alone", func(t *testing.T, r room) {
			for _, size := range []int{1, channel.MaxMessage + 1} {
				conn := newRoom(r.baseURL, r.master).dial(t, role)
				conn.Write(text(strings.Repeat("x", size)))
				wantClose(t, conn, 4404, "peer unavailable")
			}
		})
		run(string(role)+" sends too much", func(t *testing.T, r room) {
			conn := r.dial(t, role)
			r.dial(t, other)
			r.pause()
			conn.Write(text(strings.Repeat("é", channel.MaxMessage/2) + "x")) // the limit counts bytes
			wantClose(t, conn, 1009, "frame too large")
		})
	}
}

// statuses mends one fault at a time, so it also checks the order of the checks.
func statuses(t *testing.T, r room) {
	path, bearer := "/v1/connect/"+r.id, "Bearer "+channel.Bearer(r.master, r.id)
	for _, c := range []struct {
		method, target, authorization, origin string
		status                                int
	}{
		{"POST", "/", "", "null", 403},
		{"GET", path + "?role=codex", bearer, r.baseURL, 403},
		{"POST", "/", "", "", 404},
		{"GET", "/v1/connect", "", "", 404},
		{"GET", "/v1/connect/", "", "", 404},
		{"GET", path + "/more", "", "", 404},
		{"POST", "/v1/connect/short", "", "", 405},
		{"GET", "/v1/connect/short?role=codex", "", "", 400},
		{"GET", path + "AA?role=codex", "", "", 400},
		{"GET", path[:len(path)-1] + "B?role=codex", "", "", 400},
		{"GET", path, "", "", 400},
		{"GET", path + "?role=Codex", "", "", 400},
		{"GET", path + "?role=codex&role=codex", "", "", 400},
		{"GET", path + "?role=codex", "", "", 401},
		{"GET", path + "?role=codex", "b" + bearer[1:], "", 401},
		{"GET", path + "?role=codex", bearer + "A", "", 401},
		{"GET", path + "?role=codex", "Bearer " + base64.RawURLEncoding.EncodeToString(r.master), "", 401},
		{"GET", path + "?role=codex", "Bearer " + channel.Bearer(r.master, newRoom(r.baseURL, r.master).id), "", 401},
		{"GET", path + "?role=codex", bearer, "", 426},
		{"GET", path + "?other=1&role=bridge", bearer, "", 426},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, r.baseURL+c.target, nil)
		if err != nil {
			t.Fatal(err)
		}
		for name, value := range map[string]string{"Authorization": c.authorization, "Origin": c.origin} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		bodyBytes, _ := response.Body.Read(make([]byte, 1))
		response.Body.Close()
		if response.StatusCode != c.status || bodyBytes != 0 {
			t.Errorf("%+v: got %d, with a body: %t", c, response.StatusCode, bodyBytes != 0)
		}
		if got := response.Header.Get("WWW-Authenticate"); c.status == 401 && got != `Bearer realm="codex-grok-relay"` {
			t.Errorf("%+v: challenge %q", c, got)
		}
	}
}

func separateChannels(t *testing.T, r room) {
	codex, bridge := r.dial(t, channel.Codex), r.dial(t, channel.Bridge)
	stranger := newRoom(r.baseURL, r.master).dial(t, channel.Codex)
	stranger.Write(text("theirs"))
	wantClose(t, stranger, 4404, "peer unavailable")
	pass(t, codex, bridge, text("ours"))
}

func codexLeaves(t *testing.T, r room) {
	bridge := r.dial(t, channel.Bridge)
	r.pause()
	for _, leave := range []func(*websocket.Conn){
		func(c *websocket.Conn) { c.Close(4400, "") },
		(*websocket.Conn).Abort,
		(*websocket.Conn).Abort,
	} {
		codex := r.dial(t, channel.Codex)
		pass(t, codex, bridge, text("request"))
		pass(t, bridge, codex, text("response"))
		leave(codex)
	}
}

func bridgeLeaves(leave func(*websocket.Conn), code int, reason string) func(*testing.T, room) {
	return func(t *testing.T, r room) {
		codex, bridge := r.dial(t, channel.Codex), r.dial(t, channel.Bridge)
		r.pause()
		leave(bridge)
		wantClose(t, codex, code, reason)
	}
}

func text(body string) websocket.Message { return websocket.Message{Data: []byte(body)} }

func pass(t *testing.T, from, to *websocket.Conn, message websocket.Message) {
	t.Helper()
	write(t, from, message)
	wantMessage(t, to, message)
}

func wantClose(t *testing.T, conn *websocket.Conn, code int, reason string) {
	t.Helper()
	_, err := conn.Read()
	if got, ok := errors.AsType[*websocket.CloseError](err); !ok || got.Code != code || got.Reason != reason {
		t.Fatalf("got %#v, want close %d %q", err, code, reason)
	}
}
