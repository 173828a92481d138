package link

import (
	"bytes"
	"crypto/ecdh"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/channel"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.AppendDecode(nil, text)
	return err
}

// vectors were made by another implementation of Noise, in tests/interop.
type vectors struct {
	Channel, Key string
	Handshake    struct {
		Workstation hexBytes `json:"workstation_ephemeral_private_hex"`
		Companion   hexBytes `json:"companion_ephemeral_private_hex"`
		First       hexBytes `json:"first_hex"`
		Second      hexBytes `json:"second_hex"`
		Payload     string   `json:"second_payload"`
		Hash        hexBytes `json:"hash_hex"`
	}
	Messages []struct {
		From, Text string
		Spaces     int        `json:"trailing_spaces"`
		PartSize   int        `json:"part_size"`
		Parts      []hexBytes `json:"parts_hex"`
		Digests    []hexBytes `json:"parts_sha256"`
	}
	Envelopes []struct {
		Kind     channel.Kind
		Peer     uint32
		Payload  hexBytes `json:"payload_hex"`
		Envelope hexBytes `json:"envelope_hex"`
	}

	pairing pairing.Pairing
}

func loadVectors(t testing.TB) (v vectors) {
	if err := json.Unmarshal(must(os.ReadFile("../../testdata/session-vectors.json")), &v); err != nil || len(v.Messages) == 0 || len(v.Envelopes) == 0 {
		t.Fatalf("the vectors are incomplete: %v", err)
	}
	code := fmt.Appendf(nil, `{"v":2,"relay":"wss://relay.example/v1/connect","token":%[1]q,"channel":%[2]q,"key":%[1]q}`, v.Key, v.Channel)
	v.pairing = must(pairing.ParseCode(plain.NewSecret("CGM2_" + plain.Base64(code))))
	return v
}

func (v vectors) begin(private []byte) *Handshake {
	return initialize(v.pairing, must(ecdh.X25519().NewPrivateKey(private)))
}

// An end is a session and what it has written.
type end struct {
	*Session
	written []hexBytes
}

func (e *end) record(data []byte) error {
	e.written = append(e.written, data)
	return nil
}

func (e *end) take() (written []hexBytes) {
	written, e.written = e.written, nil
	return written
}

// open has each of our ends shake hands with the vectors' other end.
func (v vectors) open(t testing.TB) (workstation, companion *end) {
	workstation, companion = &end{}, &end{}
	h, state := v.Handshake, v.begin(v.Handshake.Workstation)
	first := must(state.WriteMessage(false, nil))
	payload, err := state.ReadMessage(true, h.Second)
	if err != nil || !bytes.Equal(first, h.First) || string(payload) != h.Payload || !bytes.Equal(state.h, h.Hash) {
		t.Fatalf("the workstation wrote %x, read %q and has the hash %x: %v", first, payload, state.h, err)
	}
	workstation.Session = state.Split(channel.Codex, workstation.record)
	companion.Session, err = v.begin(h.Companion).Respond(h.First, []byte(h.Payload), companion.record)
	if second := companion.take(); err != nil || !bytes.Equal(second[0], h.Second) {
		t.Fatalf("the companion wrote %x: %v", second, err)
	}
	return workstation, companion
}

func (e *end) receiveAll(parts []hexBytes) (message []byte, err error) {
	for _, part := range parts {
		if message, err = e.Receive(part); err != nil {
			break
		}
	}
	return message, err
}

func TestSessionVectors(t *testing.T) {
	v := loadVectors(t)
	workstation, companion := v.open(t)
	for i, m := range v.Messages {
		from, to := workstation, companion
		if m.From == "companion" {
			from, to = to, from
		}
		text, parts := m.Text+strings.Repeat(" ", m.Spaces), m.Parts
		if m.PartSize == 0 { // we accept any cut, but make only the longest
			from.Send([]byte(text))
			parts = from.take()
			var digests []hexBytes
			for _, part := range parts {
				digest := sha256.Sum256(part)
				digests = append(digests, digest[:])
			}
			if !reflect.DeepEqual(parts, m.Parts) && !reflect.DeepEqual(digests, m.Digests) {
				t.Errorf("message %d is sent as %.80x", i, parts)
			}
		}
		if got, err := to.receiveAll(parts); err != nil || string(got) != text {
			t.Errorf("message %d is received as %.200q, %v", i, got, err)
		}
	}
}

func TestEnvelopeVectors(t *testing.T) {
	for _, v := range loadVectors(t).Envelopes {
		want := channel.Envelope{Kind: v.Kind, Peer: v.Peer, Payload: v.Payload}
		if got, ok := channel.ParseEnvelope(v.Envelope); !ok || !reflect.DeepEqual(got, want) || !bytes.Equal(want.Bytes(), v.Envelope) {
			t.Errorf("%x is parsed as %v, and written as %x", v.Envelope, got, want.Bytes())
		}
	}
}

func TestMessageLimits(t *testing.T) {
	workstation, companion := loadVectors(t).open(t)
	for _, way := range []struct {
		from, to *end
		limit    int
	}{{workstation, companion, 512 << 10}, {companion, workstation, 4 << 20}} {
		for _, size := range []int{1, maxPart, maxPart + 1, 2 * maxPart, way.limit, way.limit + 1} {
			sent := bytes.Repeat([]byte("x"), size)
			way.from.Send(sent)
			got, err := way.to.receiveAll(way.from.take())
			if size <= way.limit && !bytes.Equal(got, sent) || size > way.limit && err != ErrSession {
				t.Errorf("%d bytes under a limit of %d: got %d, %v", size, way.limit, len(got), err)
			}
		}
	}
}

// The only first message that is answered is one made with the pairing's key.
func FuzzRespond(f *testing.F) {
	v := loadVectors(f)
	genuine := v.Handshake.First
	for _, seed := range [][]byte{genuine, nil, genuine[:47], slices.Concat(genuine, []byte{0}), make([]byte, 48), v.Handshake.Second,
		must(v.begin(v.Handshake.Workstation).WriteMessage(false, []byte("an early request")))} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hello []byte) {
		var companion end
		_, err := NewHandshake(v.pairing).Respond(hello, []byte(v.Handshake.Payload), companion.record)
		if want := bytes.Equal(hello, genuine); (err == nil) != want || (len(companion.written) > 0) != want {
			t.Errorf("%x: wrote %x, %v", hello, companion.written, err)
		}
	})
}

// Whatever a relay makes of the parts, each is accepted only if it is the next
// one that was sent, and the messages come out as they went in. Each byte of
// picks chooses a part, reflected ones too, and noise is laid over the last.
func FuzzReceive(f *testing.F) {
	v := loadVectors(f)
	for _, picks := range [][]byte{{0, 1, 2, 3}, {0, 0}, {1}, {0, 1, 3}, {0, 2, 1}, {4}} {
		f.Add(picks, []byte{}, uint8(0))
	}
	f.Add([]byte{0, 1, 2}, []byte{0, 1}, uint8(0))
	f.Add([]byte{0}, []byte{}, uint8(1))
	messages := [][]byte{[]byte("first"), bytes.Repeat([]byte("x"), maxPart+1), []byte("last")}
	completes := [][]byte{messages[0], nil, messages[1], messages[2]} // by part
	f.Fuzz(func(t *testing.T, picks, noise []byte, cut uint8) {
		workstation, companion := v.open(t)
		for _, message := range messages {
			workstation.Send(message)
		}
		companion.Send(messages[0])
		sent := workstation.take()
		seen := slices.Concat(sent, companion.take())
		for i, pick := range picks {
			part := slices.Clone(seen[int(pick)%len(seen)])
			if i == len(picks)-1 {
				part = part[:max(0, len(part)-int(cut))]
				for j := range min(len(part), len(noise)) {
					part[j] ^= noise[j]
				}
			}
			inTurn := i < len(sent) && bytes.Equal(part, sent[i])
			got, err := companion.Receive(part)
			if !inTurn {
				if got != nil || err != ErrSession {
					t.Errorf("part %d is out of turn, and gave %.20q, %v", i, got, err)
				}
				return
			}
			if err != nil || !bytes.Equal(got, completes[i]) {
				t.Fatalf("part %d gave %.20q, %v", i, got, err)
			}
		}
	})
}
