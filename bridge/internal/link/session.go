package link

import (
	"crypto/ecdh"
	"crypto/rand"
	"slices"
	"sync"

	"codex-grok-mcp/bridge/internal/pairing"
)

// Limits on one message, however many parts it takes. A request has room for
// the longest text with every byte escaped.
const (
	maxRequest  = 512 << 10
	MaxResponse = 4 << 20
)

// A message travels in parts, each one Noise message whose plaintext is:
//
//	1 if more parts follow, else 0 | at least one byte of the message
const (
	lastPart, moreParts = 0, 1
	maxPart             = maxNoiseMessage - tagLen - 1
)

// A Session is one end of a finished handshake. Every part is numbered by its
// nonce, so one that is lost, repeated, reordered or misrouted fails to open.
type Session struct {
	in      cipherState // Receive's caller only, like the next two
	partial []byte
	limit   int

	mu    sync.Mutex // keeps parts on the wire in the order of their nonces
	out   cipherState
	write func([]byte) error
}

func ephemeral() *ecdh.PrivateKey { return must(ecdh.X25519().GenerateKey(rand.Reader)) }

// Initiate is the workstation's side of the handshake. It returns the payload
// of the companion's answer.
func Initiate(p pairing.Pairing, write func([]byte) error, read func() ([]byte, error)) (*Session, []byte, error) {
	return initiate(initialize(p, ephemeral()), write, read)
}

func initiate(s *handshakeState, write func([]byte) error, read func() ([]byte, error)) (*Session, []byte, error) {
	write(must(s.writeMessage(false, nil))) // if it fails, the read says why
	answer, err := read()
	if err != nil {
		return nil, nil, err
	}
	payload, err := s.readMessage(true, answer)
	if err != nil {
		return nil, nil, err
	}
	out, in := s.split()
	return &Session{in: in, limit: MaxResponse, out: out, write: write}, payload, nil
}

// Respond is the companion's side. Anyone can replay hello, but only its maker
// can read the answer or go on.
func Respond(p pairing.Pairing, hello, payload []byte, write func([]byte) error) (*Session, error) {
	return respond(initialize(p, ephemeral()), hello, payload, write)
}

func respond(s *handshakeState, hello, payload []byte, write func([]byte) error) (*Session, error) {
	if early, err := s.readMessage(false, hello); err != nil || len(early) > 0 {
		return nil, ErrSession
	}
	answer, err := s.writeMessage(true, payload)
	if err != nil {
		return nil, err
	}
	in, out := s.split()
	return &Session{in: in, limit: maxRequest, out: out, write: write}, write(answer)
}

// Send writes one message. It is safe for concurrent use.
func (s *Session) Send(message []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(message) > 0 {
		size, flag := len(message), byte(lastPart)
		if size > maxPart {
			size, flag = maxPart, moreParts
		}
		if err := s.write(s.out.encryptWithAd(nil, slices.Concat([]byte{flag}, message[:size]))); err != nil {
			return err
		}
		message = message[size:]
	}
	return nil
}

// Receive takes the next part, and returns the message once it is whole. After
// an error the session must be dropped.
func (s *Session) Receive(part []byte) ([]byte, error) {
	plaintext, err := s.in.decryptWithAd(nil, part)
	if err != nil || len(part) > maxNoiseMessage || len(plaintext) < 2 {
		return nil, ErrSession
	}
	flag, piece := plaintext[0], plaintext[1:]
	if flag > moreParts || len(s.partial)+len(piece) > s.limit {
		return nil, ErrSession
	}
	s.partial = append(s.partial, piece...)
	if flag == moreParts {
		return nil, nil
	}
	message := s.partial
	s.partial = nil
	return message, nil
}
