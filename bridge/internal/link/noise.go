package link

import (
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"slices"

	"golang.org/x/crypto/blake2s"
	"golang.org/x/crypto/chacha20poly1305"

	"codex-grok-mcp/bridge/internal/pairing"
)

// This file is one handshake of the Noise Protocol Framework, revision 34, in
// that specification's names and with its section numbers:
//
//	-> psk, e
//	<- e, ee
//
// The pairing's key proves who is at each end. The ephemeral keys keep a
// recording unreadable to someone who steals that key later.
const protocolName = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s"

const (
	dhLen           = 32
	tagLen          = chacha20poly1305.Overhead
	maxNoiseMessage = 65535

	// HelloSize is the length of the first message.
	HelloSize = dhLen + tagLen
)

// ErrSession is any message that a session cannot accept. It ends the session.
var ErrSession = errors.New("invalid session message")

// cipherState is section 5.1. No connection lives to use up 2^64 nonces.
type cipherState struct {
	k cipher.AEAD
	n uint64
}

func newCipherState(key []byte) cipherState { return cipherState{k: must(chacha20poly1305.New(key))} }

// nextNonce is section 12.3: 32 zero bits, then n in little-endian.
func (c *cipherState) nextNonce() []byte {
	nonce := binary.LittleEndian.AppendUint64(make([]byte, 4, 12), c.n)
	c.n++
	return nonce
}

func (c *cipherState) encryptWithAd(ad, plaintext []byte) []byte {
	return c.k.Seal(nil, c.nextNonce(), plaintext, ad)
}

func (c *cipherState) decryptWithAd(ad, ciphertext []byte) ([]byte, error) {
	return c.k.Open(nil, c.nextNonce(), ciphertext, ad)
}

// A Handshake is one end's SymmetricState and HandshakeState, sections 5.2 and 5.3.
type Handshake struct {
	cipherState
	ck, h []byte
	e     *ecdh.PrivateKey
	re    []byte
}

// NewHandshake draws an ephemeral key. The workstation then writes the first
// message and reads the second, and the companion does the opposite.
func NewHandshake(p pairing.Pairing) *Handshake {
	return initialize(p, must(ecdh.X25519().GenerateKey(rand.Reader)))
}

// initialize goes as far as the psk token, with which both ends begin.
func initialize(p pairing.Pairing, e *ecdh.PrivateKey) *Handshake {
	s := &Handshake{e: e}
	s.mixHash([]byte(protocolName)) // h is still empty, and the name is longer than a hash
	s.ck = s.h
	s.mixHash([]byte("codex-grok-mcp session 1\x00" + p.Channel()))
	// Derived, because classic frames use the pairing's key as it is.
	s.mixKeyAndHash(must(hkdf.Key(sha256.New, p.Key(), nil, "codex-grok-mcp session psk 1", 32)))
	return s
}

func newHash() hash.Hash { return must(blake2s.New256(nil)) }

// derive is the HKDF of section 4.3, which is RFC 5869 with ck as the salt.
func (s *Handshake) derive(material []byte) (first, second, third []byte) {
	out := must(hkdf.Key(newHash, material, s.ck, "", 3*blake2s.Size))
	return out[:32], out[32:64], out[64:]
}

func (s *Handshake) mixHash(data []byte) {
	sum := blake2s.Sum256(slices.Concat(s.h, data))
	s.h = sum[:]
}

func (s *Handshake) mixKey(material []byte) {
	ck, k, _ := s.derive(material)
	s.ck, s.cipherState = ck, newCipherState(k)
}

func (s *Handshake) mixKeyAndHash(material []byte) {
	ck, h, k := s.derive(material)
	s.ck, s.cipherState = ck, newCipherState(k)
	s.mixHash(h)
}

// mixE is the e token, which with a psk also enters the key (section 9.2).
func (s *Handshake) mixE(public []byte) {
	s.mixHash(public)
	s.mixKey(public)
}

// mixEE is the ee token. It does nothing in the first message, where only one
// ephemeral key has been seen.
func (s *Handshake) mixEE(second bool) error {
	if !second {
		return nil
	}
	shared, err := s.e.ECDH(must(ecdh.X25519().NewPublicKey(s.re)))
	if err != nil { // a low-order point
		return ErrSession
	}
	s.mixKey(shared)
	return nil
}

// WriteMessage makes the first or the second message. Only the second can fail.
func (s *Handshake) WriteMessage(second bool, payload []byte) ([]byte, error) {
	public := s.e.PublicKey().Bytes()
	s.mixE(public)
	if err := s.mixEE(second); err != nil {
		return nil, err
	}
	ciphertext := s.encryptWithAd(s.h, payload)
	s.mixHash(ciphertext)
	return append(public, ciphertext...), nil
}

// ReadMessage returns the payload of the first or the second message.
func (s *Handshake) ReadMessage(second bool, message []byte) ([]byte, error) {
	if len(message) < dhLen+tagLen || len(message) > maxNoiseMessage {
		return nil, ErrSession
	}
	s.re = message[:dhLen]
	s.mixE(s.re)
	if err := s.mixEE(second); err != nil {
		return nil, err
	}
	payload, err := s.decryptWithAd(s.h, message[dhLen:])
	if err != nil {
		return nil, ErrSession
	}
	s.mixHash(message[dhLen:])
	return payload, nil
}
