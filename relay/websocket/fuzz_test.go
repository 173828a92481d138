package websocket

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"unicode/utf8"
)

// rfcEcho is RFC 6455 read a second time: what an echoing end writes when it is
// sent wire. Its Close frames have a code and no reason.
func rfcEcho(wire []byte, masked bool) (out []frame) {
	refuse := func(code int) []frame { return append(out, closeFrame(code, "")) }
	var message frame // first is 0 between messages
	for len(wire) >= 2 {
		final, op, size := wire[0] >= 0x80, wire[0]&0x7F, uint64(wire[1]&0x7F)
		control := op >= 8
		if !slices.Contains([]byte{0, 1, 2, 8, 9, 10}, op) || (wire[1] >= 0x80) != masked || control && (!final || size > 125) {
			return refuse(1002)
		}
		extra := map[uint64]int{126: 2, 127: 8}[size]
		if wire = wire[2:]; len(wire) < extra {
			break
		} else if extra > 0 {
			size = binary.BigEndian.Uint64(append(make([]byte, 8-extra), wire[:extra]...))
		}
		if wire = wire[extra:]; extra == 2 && size < 126 || extra == 8 && size < 1<<16 || size >= 1<<63 {
			return refuse(1002)
		}
		key := make([]byte, 4)
		if masked && len(wire) < 4 {
			break
		} else if masked {
			key, wire = wire[:4], wire[4:]
		}
		switch {
		case !control && (op == 0) == (message.first == 0):
			return refuse(1002)
		case !control && uint64(len(message.payload))+size > testLimit:
			return refuse(1009)
		case size > uint64(len(wire)):
			return out
		}
		payload := make([]byte, size)
		for i := range payload {
			payload[i] = wire[i] ^ key[i%4]
		}
		switch wire = wire[size:]; op {
		case 8:
			return append(out, rfcCloseAnswer(payload))
		case 9:
			out = append(out, f(pong, string(payload)))
		case 0, 1, 2:
			message.first |= 0x80 | op
			message.payload += string(payload)
			if final && message.first == text && !utf8.ValidString(message.payload) {
				return refuse(1007)
			} else if final {
				out, message = append(out, message), frame{}
			}
		}
	}
	return out
}

func rfcCloseAnswer(body []byte) frame {
	switch len(body) {
	case 0:
		return f(closing, "")
	case 1:
		return closeFrame(1002, "")
	}
	code := int(body[0])<<8 | int(body[1])
	if code < 1000 || code > 4999 || 1004 <= code && code <= 1006 || 1015 <= code && code < 3000 {
		return closeFrame(1002, "")
	} else if !utf8.Valid(body[2:]) {
		return closeFrame(1007, "")
	}
	return closeFrame(code, "")
}

func FuzzFramesAgreeWithTheRFC(fuzz *testing.F) {
	for _, frames := range [][]frame{
		{f(text, "a"), f(data, strings.Repeat("\xff", 126)), closeFrame(1000, "é"), f(text, "late")},
		{f(firstText, "\xf0\x9f"), f(ping, "p"), f(middle, "\x99"), f(pong, ""), f(last, "\x82"), f(closing, "")},
		{f(firstText, "a"), f(text, "b")}, {f(last, "")}, {f(text, "\xc0\xaf")}, {f(0x09, "")}, {f(text|0x40, "")}, {f(0x83, "")},
		{closeFrame(1005, "")}, {closeFrame(4999, "\xff")}, {f(closing, "\x03")},
		{{first: text, payload: "a", wrongMask: true}}, {{first: text, payload: "a", length: "\x7e\x00\x01"}},
		{f(firstText, "x"), {first: last, length: "\x7f\x00\x00\x00\x00\x00\x01\x11\x6f"}}, // exactly the limit, cut short
		{f(firstText, "x"), {first: last, length: "\x7f\x00\x00\x00\x00\x00\x01\x11\x70"}},
		{{first: data, length: "\x7f\xff\xff\xff\xff\xff\xff\xff\xff"}},
	} {
		fuzz.Add(encodeAll(frames, false), true)
		fuzz.Add(encodeAll(frames, true), false)
	}
	fuzz.Fuzz(func(t *testing.T, wire []byte, client bool) {
		want := rfcEcho(wire, !client)
		synctest.Test(t, func(t *testing.T) {
			for _, input := range []io.Reader{bytes.NewReader(wire), iotest.OneByteReader(bytes.NewReader(wire))} {
				got, err := echo(t, client, input)
				for i, fr := range got {
					if fr.first == closing {
						got[i].payload = fr.payload[:min(len(fr.payload), 2)]
					}
				}
				if !slices.Equal(got, want) {
					t.Fatalf("wrote %.40v, want %.40v (ended by %v)", got, want, err)
				}
			}
		})
	})
}

// What one end encodes, the other reads unchanged, in each form of length.
func FuzzMessageRoundTrip(fuzz *testing.F) {
	for _, size := range []uint32{0, 125, 126, 65535, 65536, testLimit} {
		fuzz.Add([]byte("ab\xff"), size, true)
		fuzz.Add([]byte("é"), size, false)
	}
	fuzz.Fuzz(func(t *testing.T, unit []byte, size uint32, masked bool) {
		payload := make([]byte, size%(testLimit+1))
		for part := range slices.Chunk(payload, max(len(unit), 1)) {
			copy(part, unit)
		}
		wire := encodeFrame(opBinary, payload, masked)
		if got := decodeFrames(t, wire, masked); !slices.Equal(got, []frame{f(data, string(payload))}) {
			t.Fatalf("%d bytes are encoded as %.40v", len(payload), got)
		}
		got, err := newConn(nil, bytes.NewReader(wire), !masked, "", testLimit).readMessage()
		if err != nil || !got.Binary || !bytes.Equal(got.Data, payload) {
			t.Errorf("%d bytes are read as %d, %v", len(payload), len(got.Data), err)
		}
	})
}
