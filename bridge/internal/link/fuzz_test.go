package link

import (
	"bytes"
	"slices"
	"testing"

	"codex-grok-mcp/relay/channel"
)

// A classic frame opens to what was sealed, and only as it was sealed: not
// reflected, and in no other spelling. The edit replaces cut bytes at an offset.
func FuzzClassicFrameOpensOnlyUnchanged(f *testing.F) {
	p := loadVectors(f).pairing
	f.Add([]byte(`{}`), uint16(0), uint8(0), []byte{})
	f.Add([]byte{}, uint16(38), uint8(1), []byte{})
	f.Add([]byte("text"), uint16(0), uint8(2), []byte("Ag")) // another version
	for _, extra := range []string{"\n", "\r\n", "=", "==", " ", "A"} {
		f.Add([]byte(`{}`), uint16(42), uint8(0), []byte(extra)) // at the very end
	}
	for _, last := range "BCDEFGHIJKLMNOP" { // bits that base64 does not use
		f.Add([]byte(`{}`), uint16(41), uint8(1), []byte{byte(last)})
	}
	f.Fuzz(func(t *testing.T, plaintext []byte, offset uint16, cut uint8, edit []byte) {
		plaintext = plaintext[:min(len(plaintext), MaxClassicBytes)]
		frame := SealFrame(p, channel.Codex, plaintext)
		if got, err := OpenFrame(p, channel.Codex, frame); err != nil || !bytes.Equal(got, plaintext) {
			t.Fatalf("opened as %q, %v", got, err)
		}
		if got, err := OpenFrame(p, channel.Bridge, frame); got != nil || err != ErrFrameAuth {
			t.Errorf("reflected, it opened as %q, %v", got, err)
		}
		at := int(offset) % (len(frame) + 1)
		edited := slices.Concat(frame[:at], edit, frame[min(at+int(cut), len(frame)):])
		if got, err := OpenFrame(p, channel.Codex, edited); !bytes.Equal(edited, frame) && (got != nil || err == nil) {
			t.Errorf("%s, altered to %q, opened as %q, %v", frame, edited, got, err)
		}
	})
}
