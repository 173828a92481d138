package interop

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const vectorsFile = "../../bridge/testdata/session-vectors.json"

var writeVectors = flag.Bool("write-vectors", false, "write "+vectorsFile+" before checking it")

type messageVector struct {
	From     string   `json:"from"`
	Text     string   `json:"text"`
	Spaces   int      `json:"trailing_spaces,omitzero"`
	PartSize int      `json:"part_size,omitzero"`
	Parts    []string `json:"parts_hex,omitzero"`
	Digests  []string `json:"parts_sha256,omitzero"`
}

func TestNoiseMakesTheSessionVectors(t *testing.T) {
	made, err := json.MarshalIndent(sessionVectors(t), "", " ")
	harness.Must(t, err)
	made = append(made, '\n')
	if *writeVectors {
		harness.Must(t, os.WriteFile(vectorsFile, made, 0o644))
	}
	saved, err := os.ReadFile(vectorsFile)
	harness.Must(t, err)
	if !bytes.Equal(saved, made) {
		t.Errorf("%s differs from what flynn/noise makes:\n%s", vectorsFile, made)
	}
}

func sessionVectors(t *testing.T) harness.Object {
	const (
		greeting = `{"now_ms":1800000000000}`
		id       = `"v":5,"id":"00000000-0000-4000-8000-00000000000`
	)
	p := savedPairing{Channel: "8PHy8_T19vf4-fr7_P3-_w", Key: "QEFCQ0RFRkdISUpLTE1OT1BRUlNUVVZXWFlaW1xdXl8"}
	first, second := bytes.Repeat([]byte{0x11}, 32), bytes.Repeat([]byte{0x22}, 32)
	initiator, responder := p.handshake(t, true, bytes.NewReader(first)), p.handshake(t, false, bytes.NewReader(second))
	hello, _, _, err := initiator.WriteMessage(nil, nil)
	harness.Must(t, err)
	_, _, _, err = responder.ReadMessage(nil, hello)
	harness.Must(t, err)
	reply, fromWorkstation, fromCompanion, err := responder.WriteMessage(nil, []byte(greeting))
	harness.Must(t, err)
	ends := map[string]*noiseSession{"workstation": {out: fromWorkstation}, "companion": {out: fromCompanion}}

	messages := []messageVector{
		{From: "workstation", Text: `{` + id + `1","issued_at_ms":1800000000025,"op":"list_bots","args":{}}`},
		{From: "companion", Text: `{` + id + `1","op":"list_bots","ok":true,"result":{"bots":[]}}`},
		{From: "workstation", Text: `{` + id + `2","issued_at_ms":1800000000050,"op":"list_bots","args":{}}`, Spaces: 70000},
		{From: "companion", Text: `{` + id + `2","op":"list_bots","ok":true,"result":{"bots":[]}}`, Spaces: 140000},
		{From: "workstation", Text: `{` + id + `3","issued_at_ms":1800000000075,"op":"send_message","args":{"bot_id":"a","message":"é😀"}}`, PartSize: 64},
		{From: "companion", Text: `{` + id + `3","ok":false,"error":{"code":"BOT_NOT_FOUND","delivery_may_have_occurred":false}}`, PartSize: 64},
	}
	for i := range messages {
		m, size := &messages[i], largestPart
		if m.PartSize > 0 {
			size = m.PartSize
		}
		for _, part := range ends[m.From].seal(t, []byte(m.Text+strings.Repeat(" ", m.Spaces)), size) {
			if digest := sha256.Sum256(part); m.Spaces > 0 {
				m.Digests = append(m.Digests, hex.EncodeToString(digest[:]))
			} else {
				m.Parts = append(m.Parts, hex.EncodeToString(part))
			}
		}
	}

	wrapped := func(kind byte, peer uint32, body []byte) harness.Object {
		return harness.Object{"kind": kind, "peer": peer, "payload_hex": hex.EncodeToString(body), "envelope_hex": hex.EncodeToString(envelope(kind, peer, body))}
	}
	return harness.Object{
		"about": "One session, made with github.com/flynn/noise; all secrets are fixed test values. Messages are in the order sent. " +
			"Each is its text and trailing_spaces, cut every part_size bytes (65518 if absent). Long parts are given by their SHA-256.",
		"channel": p.Channel, "key": p.Key,
		"psk_hex": hex.EncodeToString(p.psk(t)), "prologue_hex": hex.EncodeToString(p.prologue()),
		"handshake": harness.Object{
			"workstation_ephemeral_private_hex": hex.EncodeToString(first),
			"companion_ephemeral_private_hex":   hex.EncodeToString(second),
			"first_hex":                         hex.EncodeToString(hello),
			"second_hex":                        hex.EncodeToString(reply),
			"second_payload":                    greeting,
			"hash_hex":                          hex.EncodeToString(responder.ChannelBinding()),
		},
		"messages": messages,
		"envelopes": []harness.Object{
			wrapped(kindText, 1, []byte("text")),
			wrapped(kindBinary, 0x01020304, hello),
			wrapped(kindClose, 0xffffffff, []byte{4400 >> 8, 4400 & 0xff}),
		},
	}
}
