package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	coder "github.com/coder/websocket"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// JSON escapes each byte of this longest legal message as six.
var widestMessage = strings.Repeat("\x01", 65535) + "x"

func pairedRig(t *testing.T) (home *harness.Home, rig *harness.Rig, p savedPairing) {
	t.Parallel()
	home = harness.NewHome(t)
	rig = home.NewRig(gateway.Bot{ID: "ada", Name: "Ada"})
	_, err := rig.Pair()
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal([]byte(home.ReadFile(harness.PairingFile)), &p))
	return home, rig, p
}

func realCompanion(t *testing.T) (*gateway.Server, savedPairing) {
	_, rig, p := pairedRig(t)
	harness.Must(t, rig.StartCompanion())
	return rig.Gateway, p
}

func (w *noiseWorkstation) sendToAda(message string) noiseRequest {
	return w.request("send_message", harness.Object{"bot_id": "ada", "message": message})
}

func (w *noiseWorkstation) ok(request noiseRequest) harness.Object {
	w.t.Helper()
	w.send(request)
	response := w.receive(request)
	if !response.OK {
		w.t.Fatalf("%s failed with %s", request.Op, response.Error.Code)
	}
	return response.Result
}

func (w *noiseWorkstation) refused(request noiseRequest, code string) {
	w.t.Helper()
	w.send(request)
	if got := w.receive(request); got.OK || got.Error.Code != code || got.Error.Delivered == nil || *got.Error.Delivered {
		w.t.Errorf("%s: got %+v, want %s and no delivery", request.Op, got, code)
	}
}

func (w *noiseWorkstation) wantClosed() {
	w.t.Helper()
	if _, _, err := w.conn.Read(w.ctx); coder.CloseStatus(err) != 4400 {
		w.t.Errorf("got %v, want close 4400", err)
	}
}

func wantDelivered(t *testing.T, g *gateway.Server, want ...string) {
	t.Helper()
	var got []string
	for _, delivery := range g.Deliveries() {
		got = append(got, delivery.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("delivered %.40q, want %.40q", got, want)
	}
}

func TestNoiseWorkstationAgainstTheCompanion(t *testing.T) {
	g, p := realCompanion(t)
	for i := range 499 {
		g.Add(gateway.Bot{ID: fmt.Sprint(i), Name: strings.Repeat("é", 100)})
	}
	g.Say("ada", "hello")
	w := newNoiseWorkstation(t, p)
	if status := w.ok(w.request("status", harness.Object{})); status["non_group_bot_count"] != 500.0 {
		t.Errorf("status is %v", status)
	}
	snapshot := w.ok(w.request("read_bot", harness.Object{"bot_id": "ada", "limit": 20}))
	if snapshot["bot_name"] != "Ada" || !bytes.Contains(marshal(t, snapshot["messages"]), []byte(`"speaker":"bot","text":"hello"`)) {
		t.Errorf("the snapshot is %v", snapshot)
	}
	w.parts = 0
	if bots, _ := w.ok(w.request("list_bots", harness.Object{}))["bots"].([]any); len(bots) != 500 || w.parts < 2 {
		t.Errorf("got %d Bots in %d parts, want 500 in several", len(bots), w.parts)
	}
	wide := w.sendToAda(widestMessage)
	if sent := w.ok(wide); sent["accepted"] != true || sent["request_id"] != wide.ID || sent["bot_name"] != "Ada" {
		t.Errorf("the send's result is %v", sent)
	}
	bytewise := w.sendToAda("é😀")
	w.write(w.seal(t, marshal(t, bytewise), 1)...)
	w.receive(bytewise)
	wantDelivered(t, g, widestMessage, "é😀")
}

func TestNoiseRequestsOvertakeAndCancel(t *testing.T) {
	g, p := realCompanion(t)
	arrived, release := g.Hold(gateway.Tail, false)
	defer release()
	w := newNoiseWorkstation(t, p)
	slow := w.request("read_bot", harness.Object{"bot_id": "ada", "limit": 1})
	w.send(slow)
	<-arrived
	w.ok(w.request("status", harness.Object{}))
	w.send(w.request("cancel", harness.Object{"id": slow.ID}))
	if got := w.receive(slow); got.OK || got.Error.Code != "CANCELLED" {
		t.Errorf("the cancelled read got %+v", got)
	}
	w.ok(w.request("status", harness.Object{}))
}

func TestNoiseSendMustBeFresh(t *testing.T) {
	g, p := realCompanion(t)
	// A stamp ages on its way, so the one from the future has room to spare.
	for _, offset := range []time.Duration{-61 * time.Second, 2 * time.Minute} {
		w := newNoiseWorkstation(t, p)
		stale := w.sendToAda("stale")
		stale.IssuedAtMS += offset.Milliseconds()
		w.refused(stale, "STALE_REQUEST")
		w.wantClosed()
	}
	w := newNoiseWorkstation(t, p)
	slow := w.sendToAda("slow")
	slow.IssuedAtMS -= 30_000
	w.ok(slow)
	wantDelivered(t, g, "slow")
}

func TestNoiseUnknownRequestsNeedAnUpgrade(t *testing.T) {
	g, p := realCompanion(t)
	w := newNoiseWorkstation(t, p)
	w.refused(w.request("teleport", harness.Object{}), "UPGRADE_REQUIRED")
	w.refused(w.request("status", harness.Object{"verbose": true}), "UPGRADE_REQUIRED")
	w.refused(w.request("send_message", harness.Object{"bot_id": "ada", "message": "no", "dry_run": true}), "UPGRADE_REQUIRED")
	w.ok(w.sendToAda("yes"))
	wantDelivered(t, g, "yes")
}

func TestNoiseBadPartsEndOnlyTheirSession(t *testing.T) {
	g, p := realCompanion(t)
	bystander := newNoiseWorkstation(t, p)
	padded := func(request noiseRequest, size int) []byte {
		text := marshal(t, request)
		return append(text, bytes.Repeat([]byte(" "), size-len(text))...)
	}
	for name, parts := range map[string]func(*noiseSession, noiseRequest) [][]byte{
		"a request over 512 KiB": func(s *noiseSession, r noiseRequest) [][]byte { return s.seal(t, padded(r, 512<<10+1), largestPart) },
		"a part over 65535 bytes": func(s *noiseSession, r noiseRequest) [][]byte {
			return s.seal(t, padded(r, largestPart+1), largestPart+1)
		},
		"an empty part":  func(s *noiseSession, _ noiseRequest) [][]byte { return [][]byte{s.sealPart(t, []byte{1})} },
		"a skipped part": func(s *noiseSession, r noiseRequest) [][]byte { return s.seal(t, marshal(t, r), 100)[1:] },
		"an unknown flag": func(s *noiseSession, r noiseRequest) [][]byte {
			return [][]byte{s.sealPart(t, append([]byte{2}, marshal(t, r)...))}
		},
	} {
		t.Log(name)
		w := newNoiseWorkstation(t, p)
		w.write(parts(&w.noiseSession, w.sendToAda(name))...)
		w.wantClosed()
	}
	largest := bystander.sendToAda("exactly 512 KiB")
	bystander.write(bystander.seal(t, padded(largest, 512<<10), largestPart)...)
	bystander.receive(largest)
	wantDelivered(t, g, "exactly 512 KiB")
}

// serveCall has the real server make a tool call, and answers the one request
// that it must cost.
func (c *noiseCompanion) serveCall(server *harness.Client, tool string, arguments harness.Object, result func(noiseRequest) harness.Object) harness.Object {
	c.t.Helper()
	var got harness.Result
	done, began := make(chan error, 1), c.now()
	go func() {
		var err error
		got, err = server.Call(c.ctx, tool, arguments)
		done <- err
	}()
	peer, request := c.next()
	// A stamp lags by the handshake's way back, and is never ahead.
	if stamp := time.UnixMilli(request.IssuedAtMS); request.V != 5 || stamp.After(c.now()) || stamp.Before(began.Add(-30*time.Second)) {
		c.t.Errorf("%s has v %d and is stamped %v from the companion's clock", request.Op, request.V, stamp.Sub(c.now()))
	}
	c.answer(peer, request, result(request))
	if err := <-done; err != nil || got.IsError {
		c.t.Fatalf("%s: %v %s", tool, err, got.Text())
	}
	return got.Structured
}

func TestNoiseCompanionAgainstTheServer(t *testing.T) {
	var roster []harness.Object
	for i := range 500 {
		roster = append(roster, harness.Object{"id": fmt.Sprint(i), "name": strings.Repeat("é", 100), "is_running": false})
	}
	for _, skew := range []time.Duration{0, -10 * time.Minute, 10 * time.Minute} {
		t.Run(fmt.Sprint("clock off by ", skew), func(t *testing.T) {
			home, _, p := pairedRig(t)
			c, server := newNoiseCompanion(t, p, skew), home.Serve(harness.Options{})

			listed := c.serveCall(server, "grok_list_bots", nil, func(noiseRequest) harness.Object { return harness.Object{"bots": roster} })
			if listed["bot_count"] != 500.0 {
				t.Errorf("listed %v Bots", listed["bot_count"])
			}
			sent := c.serveCall(server, "grok_send_bot_message", harness.Object{"bot_id": "7", "message": widestMessage}, func(r noiseRequest) harness.Object {
				if r.Op != "send_message" || r.Args["bot_id"] != "7" || r.Args["message"] != widestMessage {
					t.Errorf("the request is %s %.40q", r.Op, r.Args)
				}
				return harness.Object{"accepted": true, "request_id": r.ID, "bot_name": "Seven"}
			})
			if sent["accepted"] != true || sent["bot_name"] != "Seven" {
				t.Errorf("the send's result is %v", sent)
			}
			read := c.serveCall(server, "grok_read_bot", harness.Object{"bot_id": "7"}, func(noiseRequest) harness.Object {
				return harness.Object{
					"bot_id": "7", "bot_name": "Seven", "is_running": true, "is_composing": nil, "awaiting_user": nil,
					"async_task_count": nil, "running_subagent_count": nil, "next_before_sequence": nil, "truncated": false,
					"messages": []harness.Object{{"speaker": "bot", "text": "hello", "timestamp_ms": nil}},
				}
			})
			if read["message_count"] != 1.0 || read["activity_state"] != "working" {
				t.Errorf("the read's result is %v", read)
			}
			if len(c.sessions) != 1 {
				t.Errorf("three calls took %d sessions", len(c.sessions))
			}
		})
	}
}
