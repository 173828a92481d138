// Package channel holds what a relay and its clients agree on: the roles, the
// size limit, the close codes, the bearer that opens a channel, and the envelopes
// in which a shared channel carries many workstations over one socket.
//
// A channel joins the workstations of one pairing to its companion. The relay stores
// nothing about it: a client proves its right to a channel with the Bearer, which the relay
// works out again from its master token and the channel's id. Everything defined here can
// be read by the relay. What an envelope carries is ciphertext.
package channel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"unicode/utf8"
)

// Role names one end of a channel.
type Role string

const (
	Codex  Role = "codex"  // the workstation
	Bridge Role = "bridge" // the companion in the VM
)

// MaxMessage is the size in bytes of the largest message that a relay forwards.
const MaxMessage = 131072

// WebSocket close codes with a meaning on a channel.
const (
	CloseReplaced        = 4000 // a newer socket took this role
	ClosePeerRejected    = 4400 // the companion could not accept a frame
	ClosePeerUnavailable = 4404 // the other role is absent, or has left
)

// Bearer derives the token that opens one channel, in either role, from the
// relay's decoded master and the channel's id as it appears in the URL.
func Bearer(master []byte, channelID string) string {
	mac := hmac.New(sha256.New, master)
	mac.Write([]byte("codex-grok-mcp-relay:v1\x00" + channelID))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// WebSocket subprotocols. A relay that ignores them keeps the channel classic:
// one socket for each role.
const (
	// Shared is offered by a companion that can serve many workstation sockets.
	Shared = "codex-grok.shared.1"
	// Session is offered by a workstation that would rather keep a session.
	Session = "codex-grok.session.1"
)

// MaxPeers is how many workstation sockets a shared channel holds.
const MaxPeers = 64

// Close codes that only a shared channel uses.
const (
	ClosePolicy = 1008 // a peer read too slowly, or a companion sent a bad envelope
	CloseFull   = 4429 // the channel has MaxPeers already
)

// A Kind says what an envelope holds.
type Kind byte

const (
	Text   Kind = 1 // a text message from or for the peer
	Binary Kind = 2 // a binary one
	Close  Kind = 3 // the peer has left, or is to be closed; a 2-byte code
)

// An Envelope is all that passes between a relay and a shared companion, as one
// binary message:
//
//	1-byte kind | 4-byte peer number, big-endian | payload
type Envelope struct {
	Kind    Kind
	Peer    uint32
	Payload []byte
}

const envelopeHeader = 5

// MaxEnvelope is the size of an envelope around the largest message.
const MaxEnvelope = envelopeHeader + MaxMessage

// Closing returns the envelope that ends a peer with a WebSocket close code.
func Closing(peer uint32, code int) Envelope {
	return Envelope{Close, peer, binary.BigEndian.AppendUint16(nil, uint16(code))}
}

// Code is the close code in an envelope of kind Close.
func (e Envelope) Code() int { return int(binary.BigEndian.Uint16(e.Payload)) }

// Bytes encodes the envelope.
func (e Envelope) Bytes() []byte {
	out := append(make([]byte, 0, envelopeHeader+len(e.Payload)), byte(e.Kind))
	return append(binary.BigEndian.AppendUint32(out, e.Peer), e.Payload...)
}

// ParseEnvelope decodes data, which the result's payload shares.
func ParseEnvelope(data []byte) (e Envelope, ok bool) {
	if len(data) < envelopeHeader || len(data) > MaxEnvelope {
		return e, false
	}
	e = Envelope{Kind(data[0]), binary.BigEndian.Uint32(data[1:]), data[envelopeHeader:]}
	return e, e.Kind == Binary || e.Kind == Text && utf8.Valid(e.Payload) ||
		e.Kind == Close && len(e.Payload) == 2
}
