package interop

// A session peer that follows docs/protocol.md and shares no code with ours.

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	coder "github.com/coder/websocket"
	"github.com/flynn/noise"

	"codex-grok-mcp/tests/internal/harness"
)

const (
	largestPart = 65535 - 16 - 1 // JSON bytes, after the tag and the flag

	kindText, kindBinary, kindClose = 1, 2, 3
)

type savedPairing struct{ RelayURL, RelayToken, Channel, Key string }

func (p savedPairing) psk(t *testing.T) []byte {
	key, err := base64.RawURLEncoding.DecodeString(p.Key)
	harness.Must(t, err)
	psk, err := hkdf.Key(sha256.New, key, nil, "codex-grok-mcp session psk 1", 32)
	harness.Must(t, err)
	return psk
}

func (p savedPairing) prologue() []byte { return []byte("codex-grok-mcp session 1\x00" + p.Channel) }

// handshake takes its ephemeral private key from random.
func (p savedPairing) handshake(t *testing.T, initiator bool, random io.Reader) *noise.HandshakeState {
	state, err := noise.NewHandshakeState(noise.Config{
		CipherSuite: noise.NewCipherSuite(noise.DH25519, noise.CipherChaChaPoly, noise.HashBLAKE2s),
		Pattern:     noise.HandshakeNN, PresharedKey: p.psk(t), PresharedKeyPlacement: 0,
		Prologue: p.prologue(), Initiator: initiator, Random: random,
	})
	harness.Must(t, err)
	return state
}

// dial's context only decides how long a failing test takes.
func (p savedPairing) dial(t *testing.T, role, subprotocol string) (context.Context, *coder.Conn) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	conn, _, err := coder.Dial(ctx, p.RelayURL+"/"+p.Channel+"?role="+role, &coder.DialOptions{
		Subprotocols: []string{subprotocol},
		HTTPHeader:   http.Header{"Authorization": {"Bearer " + p.RelayToken}},
	})
	harness.Must(t, err)
	t.Cleanup(func() { conn.CloseNow() })
	if conn.Subprotocol() != subprotocol {
		t.Fatalf("the relay selected %q, want %q", conn.Subprotocol(), subprotocol)
	}
	conn.SetReadLimit(5 + 131072)
	return ctx, conn
}

// A noiseSession is either end after the handshake.
type noiseSession struct {
	out, in *noise.CipherState
	text    []byte // of the message that is arriving
	parts   int    // opened so far
}

// seal cuts a message into parts of at most size JSON bytes.
func (s *noiseSession) seal(t *testing.T, text []byte, size int) (parts [][]byte) {
	for len(text) > 0 {
		n, more := min(size, len(text)), byte(0)
		if n < len(text) {
			more = 1
		}
		parts = append(parts, s.sealPart(t, append([]byte{more}, text[:n]...)))
		text = text[n:]
	}
	return parts
}

func (s *noiseSession) sealPart(t *testing.T, plaintext []byte) []byte {
	part, err := s.out.Encrypt(nil, nil, plaintext)
	harness.Must(t, err)
	return part
}

// open takes one part, and returns the message once it is whole.
func (s *noiseSession) open(t *testing.T, part []byte) []byte {
	t.Helper()
	plain, err := s.in.Decrypt(nil, nil, part)
	if err != nil || len(part) > 65535 || len(plain) < 2 || plain[0] > 1 {
		t.Fatalf("a part of %d bytes opens as %.20q, %v", len(part), plain, err)
	}
	s.parts++
	s.text = append(s.text, plain[1:]...)
	if plain[0] == 1 {
		return nil
	}
	whole := s.text
	s.text = nil
	return whole
}

type noiseRequest struct {
	V          int            `json:"v"`
	ID         string         `json:"id"`
	IssuedAtMS int64          `json:"issued_at_ms"`
	Op         string         `json:"op"`
	Args       harness.Object `json:"args"`
}

type noiseResponse struct {
	V      int
	ID, Op string
	OK     bool
	Result harness.Object
	Error  struct {
		Code      string
		Delivered *bool `json:"delivery_may_have_occurred"`
	}
}

func marshal(t *testing.T, value any) []byte {
	text, err := json.Marshal(value)
	harness.Must(t, err)
	return text
}

func newUUID() string {
	b := make([]byte, 16)
	rand.Read(b)
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

type noiseWorkstation struct {
	noiseSession
	t       *testing.T
	ctx     context.Context
	conn    *coder.Conn
	nowMS   int64
	arrived time.Time
}

func newNoiseWorkstation(t *testing.T, p savedPairing) *noiseWorkstation {
	t.Helper()
	w := &noiseWorkstation{t: t}
	w.ctx, w.conn = p.dial(t, "codex", "codex-grok.session.1")
	state := p.handshake(t, true, rand.Reader)
	hello, _, _, err := state.WriteMessage(nil, nil)
	harness.Must(t, err)
	w.write(hello)
	payload, out, in, err := state.ReadMessage(nil, w.read())
	harness.Must(t, err)
	var clock struct {
		NowMS int64 `json:"now_ms"`
	}
	harness.Must(t, json.Unmarshal(payload, &clock))
	w.out, w.in, w.nowMS, w.arrived = out, in, clock.NowMS, time.Now()
	return w
}

func (w *noiseWorkstation) write(messages ...[]byte) {
	w.t.Helper()
	for _, message := range messages {
		harness.Must(w.t, w.conn.Write(w.ctx, coder.MessageBinary, message))
	}
}

func (w *noiseWorkstation) read() []byte {
	w.t.Helper()
	kind, data, err := w.conn.Read(w.ctx)
	if err != nil || kind != coder.MessageBinary {
		w.t.Fatalf("read a message of kind %v: %v", kind, err)
	}
	return data
}

func (w *noiseWorkstation) request(op string, args harness.Object) noiseRequest {
	return noiseRequest{5, newUUID(), w.nowMS + time.Since(w.arrived).Milliseconds(), op, args}
}

func (w *noiseWorkstation) send(request noiseRequest) {
	w.t.Helper()
	w.write(w.seal(w.t, marshal(w.t, request), largestPart)...)
}

func (w *noiseWorkstation) receive(to noiseRequest) (response noiseResponse) {
	w.t.Helper()
	var text []byte
	for text == nil {
		text = w.open(w.t, w.read())
	}
	harness.Must(w.t, json.Unmarshal(text, &response))
	if response.V != 5 || response.ID != to.ID || response.OK && response.Op != to.Op {
		w.t.Fatalf("%.300s does not answer %s %s", text, to.Op, to.ID)
	}
	return response
}

func envelope(kind byte, peer uint32, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, peer), body...)
}

// A noiseCompanion serves on the test's goroutine, one request at a time.
type noiseCompanion struct {
	t        *testing.T
	ctx      context.Context
	conn     *coder.Conn
	pairing  savedPairing
	skew     time.Duration
	sessions map[uint32]*noiseSession
}

func newNoiseCompanion(t *testing.T, p savedPairing, skew time.Duration) *noiseCompanion {
	ctx, conn := p.dial(t, "bridge", "codex-grok.shared.1")
	return &noiseCompanion{t, ctx, conn, p, skew, map[uint32]*noiseSession{}}
}

func (c *noiseCompanion) now() time.Time { return time.Now().Add(c.skew) }

func (c *noiseCompanion) write(peer uint32, messages ...[]byte) {
	for _, message := range messages {
		harness.Must(c.t, c.conn.Write(c.ctx, coder.MessageBinary, envelope(kindBinary, peer, message)))
	}
}

// next answers handshakes until a whole request has come.
func (c *noiseCompanion) next() (peer uint32, request noiseRequest) {
	c.t.Helper()
	for {
		_, data, err := c.conn.Read(c.ctx)
		harness.Must(c.t, err)
		kind, peer, body := data[0], binary.BigEndian.Uint32(data[1:]), data[5:]
		switch session := c.sessions[peer]; {
		case kind == kindClose:
		case kind != kindBinary:
			c.t.Fatalf("got an envelope of kind %d", kind)
		case session == nil:
			c.greet(peer, body)
		default:
			if text := session.open(c.t, body); text != nil {
				harness.Must(c.t, json.Unmarshal(text, &request))
				return peer, request
			}
		}
	}
}

func (c *noiseCompanion) greet(peer uint32, hello []byte) {
	state := c.pairing.handshake(c.t, false, rand.Reader)
	if _, _, _, err := state.ReadMessage(nil, hello); err != nil || len(hello) != 48 {
		c.t.Fatalf("a first message of %d bytes: %v", len(hello), err)
	}
	reply, in, out, err := state.WriteMessage(nil, marshal(c.t, harness.Object{"now_ms": c.now().UnixMilli(), "from_the_future": true}))
	harness.Must(c.t, err)
	c.sessions[peer] = &noiseSession{out: out, in: in}
	c.write(peer, reply)
}

func (c *noiseCompanion) answer(peer uint32, to noiseRequest, result harness.Object) {
	response := harness.Object{"v": 5, "id": to.ID, "op": to.Op, "ok": true, "result": result, "from_the_future": true}
	c.write(peer, c.sessions[peer].seal(c.t, marshal(c.t, response), largestPart)...)
}
