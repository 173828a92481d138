package channel

import (
	"bytes"
	"testing"
	"unicode/utf8"
)

func TestEnvelopeLayout(t *testing.T) {
	const want = "\x03\x01\x02\x03\x04\x11\x30"
	if got := Closing(0x01020304, 4400).Bytes(); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if e, ok := ParseEnvelope([]byte(want)); !ok || e.Kind != Close || e.Peer != 0x01020304 || e.Code() != 4400 {
		t.Errorf("got %+v, %t", e, ok)
	}
}

func TestEnvelopeSizeLimit(t *testing.T) {
	for size, want := range map[int]bool{MaxMessage: true, MaxMessage + 1: false} {
		if _, ok := ParseEnvelope(Envelope{Binary, 1, make([]byte, size)}.Bytes()); ok != want {
			t.Errorf("a payload of %d bytes: accepted %t", size, ok)
		}
	}
}

// Whatever is accepted encodes to the same bytes, so it has one spelling.
func FuzzParseEnvelope(f *testing.F) {
	for _, seed := range []string{"", "\x02\x00\x00\x00", "\x02\x00\x00\x00\x01", "\x01\xff\xff\xff\xffé", "\x03\x00\x00\x00\x01\x11\x30"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if e, ok := ParseEnvelope(data); ok && !bytes.Equal(e.Bytes(), data) {
			t.Errorf("%q came back as %q", data, e.Bytes())
		}
	})
}

// Exactly the legal envelopes survive encoding and parsing, unchanged.
func FuzzEnvelopeRoundTrip(f *testing.F) {
	for kind := range byte(5) {
		for _, payload := range []string{"", "\xff", "é", "abc"} {
			f.Add(kind, uint32(0xFFFEFDFC), []byte(payload))
		}
	}
	f.Fuzz(func(t *testing.T, kind byte, peer uint32, payload []byte) {
		legal := map[byte]bool{1: utf8.Valid(payload), 2: true, 3: len(payload) == 2}[kind] && len(payload) <= MaxMessage
		got, ok := ParseEnvelope(Envelope{Kind(kind), peer, payload}.Bytes())
		if ok != legal || ok && (got.Kind != Kind(kind) || got.Peer != peer || !bytes.Equal(got.Payload, payload)) {
			t.Errorf("kind %d, peer %d, %q came back as %+v, %t", kind, peer, payload, got, ok)
		}
	})
}
