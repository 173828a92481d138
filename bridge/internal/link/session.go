package link

import (
	"slices"
	"sync"

	"codex-grok-mcp/relay/channel"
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

// Split turns a finished handshake into the session of the end in role, which
// sends its parts with write. It is Split in section 5.2.
func (s *Handshake) Split(role channel.Role, write func([]byte) error) *Session {
	first, second, _ := s.derive(nil)
	toCompanion, toWorkstation := newCipherState(first), newCipherState(second)
	if role == channel.Codex {
		return &Session{in: toWorkstation, limit: MaxResponse, out: toCompanion, write: write}
	}
	return &Session{in: toCompanion, limit: maxRequest, out: toWorkstation, write: write}
}

// Respond is the companion's side of the handshake. Anyone can replay hello, but
// only its maker can read the answer or go on.
func (s *Handshake) Respond(hello, payload []byte, write func([]byte) error) (*Session, error) {
	if early, err := s.ReadMessage(false, hello); err != nil || len(early) > 0 {
		return nil, ErrSession
	}
	answer, err := s.WriteMessage(true, payload)
	if err != nil {
		return nil, err
	}
	return s.Split(channel.Bridge, write), write(answer)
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
		part := s.out.encryptWithAd(nil, slices.Concat([]byte{flag}, message[:size]))
		if err := s.write(part); err != nil {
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
