package websocket

import (
	"crypto/rand"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"unicode/utf8"
)

type opcode byte

const (
	opContinue opcode = 0x0
	opText     opcode = 0x1
	opBinary   opcode = 0x2
	opClose    opcode = 0x8
	opPing     opcode = 0x9
	opPong     opcode = 0xA
)

// The frame layout of RFC 6455, section 5.2.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	opcodeBits   = 0x0F
	maskedBit    = 0x80
	maxControl   = 125
	length16     = 126
	length64     = 127
	maxHeader    = 14
)

// violation is a rule that the peer broke, and the Close frame that says so.
type violation struct {
	code   int
	reason string
}

func (v *violation) Error() string { return "websocket: refused the peer's frame: " + v.reason }

type header struct {
	final  bool
	op     opcode
	length uint64
	key    [4]byte
}

func (c *Conn) readMessage() (Message, error) {
	var message Message
	for started := false; ; {
		h, err := c.readHeader()
		if err != nil {
			return Message{}, err
		}
		c.heard.Store(true)
		switch {
		case h.op >= opClose:
			if err := c.readControl(h); err != nil {
				return Message{}, err
			}
			continue
		case started != (h.op == opContinue):
			return Message{}, &violation{closeProtocol, "fragment out of order"}
		case h.length > uint64(c.maxMessage-len(message.Data)):
			code, reason := c.tooLarge()
			return Message{}, &violation{code, reason}
		case !started:
			started, message.Binary = true, h.op == opBinary
		}
		if message.Data, err = c.appendPayload(message.Data, h); err != nil {
			return Message{}, err
		}
		if !h.final {
			continue
		}
		if !message.Binary && !utf8.Valid(message.Data) {
			return Message{}, &violation{closeBadText, "text is not UTF-8"}
		}
		return message, nil
	}
}

func (c *Conn) readHeader() (header, error) {
	var b [8]byte
	if _, err := io.ReadFull(c.in, b[:2]); err != nil {
		return header{}, err
	}
	h := header{final: b[0]&finalBit != 0, op: opcode(b[0] & opcodeBits), length: uint64(b[1] &^ maskedBit)}
	masked := b[1]&maskedBit != 0
	switch {
	case b[0]&reservedBits != 0, h.op > opBinary && h.op < opClose, h.op > opPong:
		return h, &violation{closeProtocol, "reserved bit or opcode"}
	case masked == c.client:
		return h, &violation{closeProtocol, "wrong masking"}
	case h.op >= opClose && (!h.final || h.length > maxControl):
		return h, &violation{closeProtocol, "long or fragmented control frame"}
	}
	if h.length >= length16 {
		size, least := 2, uint64(length16)
		if h.length == length64 {
			size, least = 8, math.MaxUint16+1
		}
		clear(b[:])
		if _, err := io.ReadFull(c.in, b[len(b)-size:]); err != nil {
			return h, err
		}
		if h.length = binary.BigEndian.Uint64(b[:]); h.length < least || h.length > math.MaxInt64 {
			return h, &violation{closeProtocol, "malformed length"}
		}
	}
	if !masked {
		return h, nil
	}
	_, err := io.ReadFull(c.in, h.key[:])
	return h, err
}

// appendPayload allocates h.length bytes, which the caller has checked.
func (c *Conn) appendPayload(data []byte, h header) ([]byte, error) {
	start, size := len(data), int(h.length)
	data = slices.Grow(data, size)[:start+size]
	_, err := io.ReadFull(c.in, data[start:])
	if !c.client {
		mask(data[start:], h.key)
	}
	return data, err
}

func (c *Conn) readControl(h header) error {
	body, err := c.appendPayload(nil, h)
	switch {
	case err != nil:
		return err
	case h.op == opClose:
		return parseClose(body)
	case h.op == opPing:
		c.write(opPong, body) // if this fails, a later read reports why
	}
	return nil
}

func parseClose(body []byte) error {
	if len(body) == 0 {
		return &CloseError{Code: closeNoStatus}
	}
	if len(body) == 1 {
		return &violation{closeProtocol, "truncated close code"}
	}
	code, reason := int(binary.BigEndian.Uint16(body)), body[2:]
	// 1012 to 1014 were registered after the RFC; proxies send them on restart.
	if !(1000 <= code && code <= 1003 || 1007 <= code && code <= 1014 || 3000 <= code && code <= 4999) {
		return &violation{closeProtocol, "invalid close code"}
	}
	if !utf8.Valid(reason) {
		return &violation{closeBadText, "close reason is not UTF-8"}
	}
	return &CloseError{code, string(reason)}
}

func encodeFrame(op opcode, payload []byte, masked bool) []byte {
	frame := append(make([]byte, 0, maxHeader+len(payload)), finalBit|byte(op))
	switch size := len(payload); {
	case size < length16:
		frame = append(frame, byte(size))
	case size <= math.MaxUint16:
		frame = binary.BigEndian.AppendUint16(append(frame, length16), uint16(size))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, length64), uint64(size))
	}
	if !masked {
		return append(frame, payload...)
	}
	var key [4]byte
	rand.Read(key[:])
	frame[1] |= maskedBit
	frame = append(append(frame, key[:]...), payload...)
	mask(frame[len(frame)-len(payload):], key)
	return frame
}

func mask(data []byte, key [4]byte) {
	for i := range data {
		data[i] ^= key[i&3]
	}
}
