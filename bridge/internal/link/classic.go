package link

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/channel"
)

// A classic frame is one text message, the base64 of:
//
//	0x01 | 12-byte random nonce | AES-256-GCM ciphertext | 16-byte tag
//
// The associated data names the channel and the sender's role, so a frame
// cannot be moved to another channel or reflected at its sender.
const (
	frameVersion  = 0x01
	frameOverhead = 1 + 12 + 16

	// MaxClassicBytes is the most plaintext that fits one relay message.
	MaxClassicBytes = channel.MaxMessage/4*3 - frameOverhead
)

// Why a frame was refused.
var (
	ErrInvalidFrame = errors.New("invalid_frame")
	ErrFrameAuth    = errors.New("frame_auth_failed")
)

// SealFrame encrypts at most MaxClassicBytes.
func SealFrame(p pairing.Pairing, sender channel.Role, plaintext []byte) []byte {
	frame := frameCipher(p).Seal([]byte{frameVersion}, nil, plaintext, frameContext(p, sender))
	return []byte(plain.Base64(frame))
}

// OpenFrame decrypts a frame that sender sealed.
func OpenFrame(p pairing.Pairing, sender channel.Role, frame []byte) ([]byte, error) {
	raw, ok := plain.FromBase64(string(frame))
	if !ok || len(frame) > channel.MaxMessage || len(raw) < frameOverhead || raw[0] != frameVersion {
		return nil, ErrInvalidFrame
	}
	plaintext, err := frameCipher(p).Open(nil, nil, raw[1:], frameContext(p, sender))
	if err != nil {
		return nil, ErrFrameAuth
	}
	return plaintext, nil
}

// frameCipher draws each nonce itself and puts it before the ciphertext.
func frameCipher(p pairing.Pairing) cipher.AEAD {
	return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(p.Key()))))
}

func frameContext(p pairing.Pairing, sender channel.Role) []byte {
	return []byte("codex-grok-mcp:v2\x00" + p.Channel() + "\x00" + string(sender))
}

// must is for constructors that fail only on a key of the wrong size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
