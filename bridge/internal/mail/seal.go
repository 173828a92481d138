// Package mail seals messages to Bots and their replies, and carries them
// through a relay that stores them. The workstation and the inbox both use it.
// docs/protocol.md is the same in prose.
//
// A sealed item is:
//
//	version (1) | salt (32) | length of sealed header (4) | sealed header | sealed body
//
// Both are sealed with AES-256-GCM, under keys that are used once: HKDF derives
// them from the salt and from the pairing's key for that direction. The header's
// seal covers the item's address, and the body's covers all that precedes it, so
// a relay can neither alter an item nor move it.
//
// A message's header carries a fresh X25519 key. The body of each reply is also
// sealed to that, so the pairing alone opens no reply.
package mail

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/mailbox"
)

const (
	sealVersion = 1
	saltSize    = 32
	prefixSize  = 1 + saltSize + 4
	tagSize     = 16
)

// The kinds of item. Only a message travels to a Bot.
const (
	KindMessage  = "message"
	KindTaken    = "taken" // the inbox has shown the message
	KindProgress = "progress"
	KindReply    = "reply"
)

// MaxReplies bounds the progress notes and replies to one message.
const MaxReplies = 100

// A Header says what an item is. Whoever holds the pairing can read it.
type Header struct {
	Kind string `json:"kind"`
	// ID is the message's request id, also in whatever answers it.
	ID  string `json:"id"`
	Bot string `json:"bot"`
	// Order counts a message's progress notes and replies from 1, and is otherwise 0.
	Order   int   `json:"order"`
	Expires int64 `json:"expires"` // in Unix seconds
	// ReturnBox is the box of the workstation that sent the message.
	ReturnBox string `json:"return_box"`
	// Key is a public X25519 key, in base64, that is made for this item alone.
	Key string `json:"key"`
}

// Content is what an item says. In a body it is 4 bytes of length, this as
// JSON, and then the bytes of each file.
type Content struct {
	Text    string `json:"text"`
	Earlier []Turn `json:"earlier,omitzero"`
	Files   []File `json:"files,omitzero"`
}

// A Turn is part of the conversation that a message follows up.
type Turn struct {
	Speaker string `json:"speaker"` // user or bot
	Text    string `json:"text"`
}

// appendTo returns a copy of out and then the body, with room for the seal's tag.
func (c Content) appendTo(out []byte) []byte {
	about := plain.Marshal(c)
	parts := [][]byte{out, binary.BigEndian.AppendUint32(nil, uint32(len(about))), about}
	for _, f := range c.Files {
		parts = append(parts, f.Data)
	}
	whole := slices.Concat(append(parts, make([]byte, tagSize))...)
	return whole[:len(whole)-tagSize]
}

// parseContent returns files that share body's memory.
func parseContent(body []byte) (c Content, err error) {
	if len(body) < 4 || int(binary.BigEndian.Uint32(body)) > len(body)-4 {
		return c, ErrForged
	}
	end := 4 + int(binary.BigEndian.Uint32(body))
	rest := body[end:]
	if plain.UnmarshalExact(body[4:end], &c) != nil || len(c.Text) > plain.MaxMessageBytes ||
		len(c.Files) > MaxFiles || len(rest) > MaxFileBytes {
		return Content{}, ErrForged
	}
	for i, f := range c.Files {
		if f.Size < 0 || f.Size > len(rest) {
			return Content{}, ErrForged
		}
		c.Files[i].Data, rest = rest[:f.Size], rest[f.Size:]
	}
	if len(rest) > 0 {
		return Content{}, ErrForged
	}
	return c, nil
}

// An Address is where an item lies on the relay.
type Address struct {
	Direction mailbox.Direction
	Box, Item string
}

// Keys is a pairing's key and channel, from which all that mail needs is derived.
type Keys struct {
	Pairing []byte
	Channel string
}

func (k Keys) derive(secret, salt []byte, label string) []byte {
	// HKDF fails only for a huge key.
	key, _ := hkdf.Key(sha256.New, secret, salt, "codex-grok-mail:v1 "+k.Channel+" "+label, 32)
	return key
}

// DeriveID returns a keyed hash of words, in the form of a box's or an item's id.
func (k Keys) DeriveID(words ...string) string {
	return hex.EncodeToString(k.derive(k.Pairing, nil, "name "+strings.Join(words, " "))[:16])
}

// BotBox is the box of a Bot's messages. The letter case of its name does not matter.
func (k Keys) BotBox(bot string) string { return k.DeriveID("bot", strings.ToLower(bot)) }

// MessageAddress is the one place for the message with an id.
func (k Keys) MessageAddress(bot, id string) Address {
	return Address{mailbox.ToBot, k.BotBox(bot), k.DeriveID("message", id)}
}

// aead returns the cipher for the header or the body of one item. Since its key
// is used once, the nonce is zero.
func (k Keys) aead(at Address, salt, sharedSecret []byte, part string) cipher.AEAD {
	directionKey := k.derive(k.Pairing, nil, string(at.Direction))
	// Neither call can fail, since the key's size is right.
	block, _ := aes.NewCipher(k.derive(slices.Concat(directionKey, sharedSecret), salt, part))
	aead, _ := cipher.NewGCM(block)
	return aead
}

var zeroNonce = make([]byte, 12)

func (at Address) path() string { return string(at.Direction) + "/" + at.Box + "/" + at.Item }

// NewKey makes the key for one message.
func NewKey() *ecdh.PrivateKey {
	key, _ := ecdh.X25519().GenerateKey(rand.Reader) // which cannot fail
	return key
}

// agree returns the secret that a reply's body is sealed under.
func agree(own *ecdh.PrivateKey, other string) ([]byte, error) {
	raw, _ := plain.FromBase64(other)
	public, err := ecdh.X25519().NewPublicKey(raw)
	if err != nil {
		return nil, ErrForged
	}
	return own.ECDH(public)
}

// SealMessage seals a message, whose replies only key will open.
func (k Keys) SealMessage(h Header, key *ecdh.PrivateKey, content Content) []byte {
	h.Kind, h.Key = KindMessage, plain.Base64(key.PublicKey().Bytes())
	return k.seal(k.MessageAddress(h.Bot, h.ID), newSalt(), h, nil, content)
}

// SealReply seals a note or a reply to the message with header h. kind and order are its own.
func (k Keys) SealReply(at Address, h Header, kind string, order int, c Content) ([]byte, error) {
	key := NewKey()
	secret, err := agree(key, h.Key)
	if err != nil {
		return nil, err
	}
	h.Kind, h.Order, h.Expires = kind, order, time.Now().Add(mailbox.ReplyLife).Unix()
	h.Key = plain.Base64(key.PublicKey().Bytes())
	return k.seal(at, newSalt(), h, secret, c), nil
}

func newSalt() []byte {
	salt := make([]byte, saltSize)
	rand.Read(salt)
	return salt
}

// NewToken returns a random id for a box, an upload or a claim.
func NewToken() string { return hex.EncodeToString(newSalt()[:16]) }

func (k Keys) seal(at Address, salt []byte, h Header, sharedSecret []byte, content Content) []byte {
	header := k.aead(at, salt, nil, "header").
		Seal(nil, zeroNonce, plain.Marshal(h), []byte(at.path()))
	length := binary.BigEndian.AppendUint32(nil, uint32(len(header)))
	front := slices.Concat([]byte{sealVersion}, salt, length, header)
	// The body is sealed in place, so that its files are copied once.
	item, aead := content.appendTo(front), k.aead(at, salt, sharedSecret, "body")
	return aead.Seal(item[:len(front)], zeroNonce, item[len(front):], front)
}

// Why an item is refused.
var (
	ErrForged = errors.New("it is altered, misplaced or sealed under another pairing")
	// An item that gets one of these two may be sound, so it is left on the relay.
	ErrExpired = errors.New("it has expired, by this machine's clock")
	ErrNewer   = errors.New("it is from a newer version of this program")
)

// An Envelope is an item whose header has been opened and checked.
type Envelope struct {
	Header
	keys        Keys
	at          Address
	front, body []byte
}

// OpenHeader opens an item that was found at an address.
func (k Keys) OpenHeader(at Address, item []byte, now time.Time) (*Envelope, error) {
	if len(item) < prefixSize || item[0] < sealVersion {
		return nil, ErrForged
	} else if item[0] > sealVersion {
		return nil, ErrNewer
	}
	end := prefixSize + int(binary.BigEndian.Uint32(item[1+saltSize:]))
	if end > len(item) {
		return nil, ErrForged
	}
	e := &Envelope{keys: k, at: at, front: item[:end], body: item[end:]}
	header, err := k.aead(at, e.salt(), nil, "header").
		Open(nil, zeroNonce, item[prefixSize:end], []byte(at.path()))
	if err != nil || plain.UnmarshalExact(header, &e.Header) != nil || !e.belongsAt(at) {
		return nil, ErrForged
	} else if now.Unix() > e.Expires {
		return nil, ErrExpired
	}
	return e, nil
}

func (e *Envelope) salt() []byte { return e.front[1 : 1+saltSize] }

// belongsAt also checks the values that become parts of paths and URLs.
func (e *Envelope) belongsAt(at Address) bool {
	wellFormed := plain.ValidUUID(e.ID) && e.ID == strings.ToLower(e.ID) && ValidBotName(e.Bot) &&
		IsHexID(e.ReturnBox) && 0 <= e.Order && e.Order <= MaxReplies
	switch e.Kind {
	case KindMessage:
		return wellFormed && at == e.keys.MessageAddress(e.Bot, e.ID) && e.Order == 0
	case KindTaken, KindProgress, KindReply:
		return wellFormed && at.Direction == mailbox.ToWorkstation && at.Box == e.ReturnBox
	}
	return false
}

// OpenBody opens the rest, in place. For a note or a reply it needs the key of
// the message; for a message, key is nil.
func (e *Envelope) OpenBody(key *ecdh.PrivateKey) (_ Content, err error) {
	var secret []byte
	if e.Kind != KindMessage {
		if secret, err = agree(key, e.Key); err != nil {
			return Content{}, ErrForged
		}
	}
	aead := e.keys.aead(e.at, e.salt(), secret, "body")
	body, err := aead.Open(e.body[:0], zeroNonce, e.body, e.front)
	if err != nil {
		return Content{}, ErrForged
	}
	return parseContent(body)
}

// IsHexID reports whether text is the id of a box or an item.
func IsHexID(text string) bool {
	return len(text) == 32 && strings.Trim(text, "0123456789abcdef") == ""
}

// ValidBotName reports whether a name can be typed in a shell, and name a file,
// as it is. One in the form of a UUID could be taken for a gateway's Bot.
func ValidBotName(name string) bool {
	const lettersAndDigits = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return name != "" && len(name) <= 40 && strings.Contains(lettersAndDigits, name[:1]) &&
		strings.Trim(name, lettersAndDigits+"._-") == "" && !plain.ValidUUID(name)
}
