package websocket

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

const testLimit = 70000

// First bytes of frames. The tests spell the format out for themselves, so
// that a mistake in the package's encoder cannot hide one in its decoder.
const (
	text, data, closing, ping, pong = 0x81, 0x82, 0x88, 0x89, 0x8A
	firstText, middle, last         = 0x01, 0x00, 0x80
)

type frame struct {
	first     byte
	payload   string
	length    string // replaces the correct length field
	wrongMask bool
}

func f(first byte, payload string) frame { return frame{first: first, payload: payload} }

func closeFrame(code int, reason string) frame {
	return f(closing, string([]byte{byte(code >> 8), byte(code)})+reason)
}

func (fr frame) bytes(masked bool) []byte {
	out := []byte{fr.first}
	switch n := len(fr.payload); {
	case fr.length != "":
		out = append(out, fr.length...)
	case n <= 125:
		out = append(out, byte(n))
	case n <= 65535:
		out = append(out, 126, byte(n>>8), byte(n))
	default:
		out = binary.BigEndian.AppendUint64(append(out, 127), uint64(n))
	}
	key := []byte{0, 0, 0, 0}
	if masked != fr.wrongMask {
		key = []byte{0x37, 0xFA, 0x21, 0x3D}
		out[1] |= 0x80
		out = append(out, key...)
	}
	for i := range len(fr.payload) {
		out = append(out, fr.payload[i]^key[i%4])
	}
	return out
}

func decodeFrames(t *testing.T, wire []byte, masked bool) (frames []frame) {
	take := func(n int) []byte {
		head := wire[:n]
		wire = wire[n:]
		return head
	}
	for len(wire) > 0 {
		remaining := len(wire)
		head := take(2)
		size := int(head[1] & 0x7F)
		switch size {
		case 126:
			size = int(binary.BigEndian.Uint16(take(2)))
		case 127:
			size = int(binary.BigEndian.Uint64(take(8)))
		}
		key := []byte{0, 0, 0, 0}
		if masked {
			key = take(4)
		}
		payload := slices.Clone(take(size))
		for i := range payload {
			payload[i] ^= key[i%4]
		}
		fr := f(head[0], string(payload))
		if want := fr.bytes(masked); len(want) != remaining-len(wire) || want[1] != head[1] {
			t.Fatalf("header %x has the wrong mask bit or length form", head)
		}
		frames = append(frames, fr)
	}
	return frames
}

// echo feeds input to a Conn that echoes messages. It returns what the Conn
// wrote and the error that ended it.
func echo(t *testing.T, client bool, input io.Reader) (frames []frame, err error) {
	ours, theirs := net.Pipe()
	conn := newConn(ours, input, client, "", testLimit)
	go func() {
		defer conn.Abort()
		for err == nil {
			var message Message
			if message, err = conn.Read(); err == nil {
				err = conn.Write(message)
			}
		}
	}()
	wire, _ := io.ReadAll(theirs)
	synctest.Wait()
	return decodeFrames(t, wire, client), err
}

func inBothRoles(t *testing.T, name string, test func(t *testing.T, client bool)) {
	for role, client := range map[string]bool{"client": true, "server": false} {
		t.Run(name+"/"+role, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, client) })
		})
	}
}

func encodeAll(frames []frame, masked bool) (wire []byte) {
	for _, fr := range frames {
		wire = append(wire, fr.bytes(masked)...)
	}
	return wire
}

func TestLegalFrames(t *testing.T) {
	type exchange struct{ in, out []frame }
	long := strings.Repeat("x", testLimit)
	cases := map[string]exchange{
		"pong echoes ping":        {[]frame{f(ping, ""), f(ping, "\xff"+long[:124])}, []frame{f(pong, ""), f(pong, "\xff"+long[:124])}},
		"stray pong":              {[]frame{f(pong, "p"), f(text, "a")}, []frame{f(text, "a")}},
		"empty fragments":         {[]frame{f(firstText, ""), f(middle, "a"), f(middle, ""), f(last, "")}, []frame{f(text, "a")}},
		"ping between fragments":  {[]frame{f(firstText, "a"), f(ping, "p"), f(last, "b")}, []frame{f(pong, "p"), f(text, "ab")}},
		"UTF-8 across fragments":  {[]frame{f(firstText, "\xf0\x9f"), f(middle, "\x99"), f(last, "\x82")}, []frame{f(text, "🙂")}},
		"binary is not UTF-8":     {[]frame{f(0x02, "\xff"), f(last, "\xfe")}, []frame{f(data, "\xff\xfe")}},
		"empty close":             {[]frame{f(closing, "")}, []frame{f(closing, "")}},
		"longest close":           {[]frame{closeFrame(1000, long[:123])}, []frame{closeFrame(1000, "")}},
		"close between fragments": {[]frame{f(firstText, "a"), closeFrame(1000, ""), f(last, "b")}, []frame{closeFrame(1000, "")}},
		"nothing follows close":   {[]frame{closeFrame(1000, ""), f(ping, ""), f(text, "a"), closeFrame(1001, "")}, []frame{closeFrame(1000, "")}},
		"one-byte fragments": {
			slices.Concat([]frame{f(firstText, "")}, slices.Repeat([]frame{f(middle, "x")}, testLimit), []frame{f(last, "")}),
			[]frame{f(text, long)},
		},
	}
	for _, size := range []int{0, 125, 126, 127, 65535, 65536, testLimit} {
		both := []frame{f(text, long[:size]), f(data, long[:size])}
		cases[fmt.Sprint("length ", size)] = exchange{both, both}
	}
	for _, code := range []int{1000, 1001, 1002, 1003, 1007, 1008, 1009, 1010, 1011, 1012, 1014, 3000, 3999, 4000, 4999} {
		cases[fmt.Sprint("close ", code)] = exchange{[]frame{closeFrame(code, "é")}, []frame{closeFrame(code, "")}}
	}
	for name, c := range cases {
		inBothRoles(t, name, func(t *testing.T, client bool) {
			wire := encodeAll(c.in, !client)
			for _, input := range []io.Reader{bytes.NewReader(wire), iotest.OneByteReader(bytes.NewReader(wire))} {
				if got, err := echo(t, client, input); !slices.Equal(got, c.out) {
					t.Errorf("wrote %.40v, want %.40v (ended by %v)", got, c.out, err)
				}
			}
		})
	}
}

func TestIllegalFrames(t *testing.T) {
	type refusal struct {
		code int
		in   []frame
	}
	long := strings.Repeat("x", testLimit+1)
	cases := map[string]refusal{
		"long ping":            {1002, []frame{f(ping, long[:126])}},
		"long pong":            {1002, []frame{f(pong, long[:126])}},
		"long close":           {1002, []frame{closeFrame(1000, long[:124])}},
		"fragmented ping":      {1002, []frame{f(0x09, "a"), f(last, "b")}},
		"fragmented pong":      {1002, []frame{f(0x0A, "a"), f(last, "b")}},
		"fragmented close":     {1002, []frame{f(0x08, "")}},
		"orphan continuation":  {1002, []frame{f(middle, "a")}},
		"orphan last fragment": {1002, []frame{f(last, "a")}},
		"message mid-message":  {1002, []frame{f(firstText, ""), f(text, "b")}},
		"one-byte close":       {1002, []frame{f(closing, "\x03")}},
		"wrong mask direction": {1002, []frame{{first: text, payload: "a", wrongMask: true}}},
		"padded 16-bit length": {1002, []frame{{first: text, payload: long[:125], length: "\x7e\x00\x7d"}}},
		"padded 64-bit length": {1002, []frame{{first: text, payload: long[:65535], length: "\x7f\x00\x00\x00\x00\x00\x00\xff\xff"}}},
		"top length bit":       {1002, []frame{{first: text, length: "\x7f\x80\x00\x00\x00\x00\x00\x00\x01"}}},
		"close reason":         {1007, []frame{closeFrame(1000, "\xff")}},
		"one byte too large":   {1009, []frame{f(data, long)}},
		"fragments too large":  {1009, []frame{f(firstText, long[1:]), f(last, "x")}},
		"huge claimed length":  {1009, []frame{f(firstText, "x"), {first: last, length: "\x7f\x7f\xff\xff\xff\xff\xff\xff\xff"}}},
	}
	for bits := byte(1); bits <= 7; bits++ {
		cases[fmt.Sprint("reserved bits ", bits)] = refusal{1002, []frame{f(text|bits<<4, "a")}}
	}
	for _, op := range []byte{3, 4, 5, 6, 7, 11, 12, 13, 14, 15} {
		cases[fmt.Sprint("opcode ", op)] = refusal{1002, []frame{f(0x80|op, "")}}
	}
	for _, code := range []int{0, 999, 1004, 1005, 1006, 1015, 1016, 1100, 2000, 2999, 5000, 65535} {
		cases[fmt.Sprint("close ", code)] = refusal{1002, []frame{closeFrame(code, "")}}
	}
	for _, bad := range []string{"\xff", "\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "a\xe2\x82"} {
		cases[fmt.Sprintf("text %x", bad)] = refusal{1007, []frame{f(firstText, bad[:1]), f(last, bad[1:])}}
	}
	for name, c := range cases {
		inBothRoles(t, name, func(t *testing.T, client bool) {
			wire := encodeAll(slices.Concat([]frame{f(text, "before")}, c.in, []frame{f(ping, ""), f(text, "after")}), !client)
			got, err := echo(t, client, bytes.NewReader(wire))
			if len(got) != 2 || got[0] != f(text, "before") || got[1].first != closing || got[1].payload[:2] != closeFrame(c.code, "").payload {
				t.Errorf("wrote %.40v, want one echo and close %d", got, c.code)
			}
			if _, isPeers := errors.AsType[*CloseError](err); isPeers {
				t.Errorf("reported as the peer's close: %v", err)
			}
		})
	}
}

func TestTruncatedInputYieldsNoMessage(t *testing.T) {
	inBothRoles(t, "every cut", func(t *testing.T, client bool) {
		wire := encodeAll([]frame{f(firstText, strings.Repeat("x", 126)), f(last, "end")}, !client)
		for cut := range len(wire) {
			got, err := echo(t, client, bytes.NewReader(wire[:cut]))
			if len(got) != 0 || !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("cut at %d: wrote %v, ended by %v", cut, got, err)
			}
		}
	})
}
