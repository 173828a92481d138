// Package pairing holds the secrets that a workstation and a companion share:
// how they are made, written as a pair code, and kept in a file. Both forms
// are upstream's.
package pairing

import (
	"crypto/rand"
	"strings"
	"unicode"

	"codex-grok-mcp/bridge/internal/plain"
)

// PairCodePrefix starts every pair code.
const PairCodePrefix = "CGM2_"

const (
	maxCodeChars = 4096
	format       = 2
)

// A Pairing joins one workstation to one VM. Its values are in base64.
type Pairing struct {
	relay   string
	bearer  plain.Secret // opens the channel; the relay knows it
	channel plain.Secret
	key     plain.Secret // encrypts; the relay never sees it
}

// An Error is a failure under upstream's name for it.
type Error struct{ Name, Detail string }

func (e *Error) Error() string { return "[" + e.Name + "] " + e.Detail }

// New makes a fresh pairing on the relay whose master token is given. bearer is
// channel.Bearer, passed in so that the inbox need not link the sockets' protocol.
func New(relayURL string, master plain.Secret, bearer func(master []byte, channel string) string) (Pairing, error) {
	relay, err := normalizeRelay(completeRelay(relayURL))
	if err != nil {
		return Pairing{}, err
	}
	masterKey, ok := plain.FromBase64(plain.Trim(master.Reveal()))
	if !ok || len(masterKey) != 32 {
		return Pairing{}, &Error{"invalid_relay_token", "CODEX_GROK_RELAY_TOKEN must be the relay's master token: the 43 characters that `codex-grok-relay keygen` prints."}
	}
	id := random(16)
	return Pairing{relay, plain.NewSecret(bearer(masterKey, id)), plain.NewSecret(id), plain.NewSecret(random(32))}, nil
}

func random(n int) string {
	b := make([]byte, n)
	rand.Read(b)
	return plain.Base64(b)
}

func assemble(relayURL, bearer, id, key string) (_ Pairing, ok bool) {
	sized := func(s string, n int) bool {
		b, ok := plain.FromBase64(s)
		return ok && len(b) == n
	}
	relay, err := normalizeRelay(relayURL)
	return Pairing{relay, plain.NewSecret(bearer), plain.NewSecret(id), plain.NewSecret(key)},
		err == nil && sized(bearer, 32) && sized(id, 16) && sized(key, 32)
}

type codeForm struct {
	V       int    `json:"v"`
	Relay   string `json:"relay"`
	Token   string `json:"token"`
	Channel string `json:"channel"`
	Key     string `json:"key"`
}

// Code is the whole pairing as one word, to paste into the VM.
func (p Pairing) Code() plain.Secret {
	return plain.NewSecret(PairCodePrefix + plain.Base64(plain.Marshal(codeForm{format, p.relay, p.bearer.Reveal(), p.channel.Reveal(), p.key.Reveal()})))
}

// ParseCode reads a pair code as it arrives from a clipboard: wrapped,
// indented or quoted, and perhaps with its label in front.
func ParseCode(pasted plain.Secret) (Pairing, error) {
	joined := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune("\"'`", r) {
			return -1
		}
		return r
	}, pasted.Reveal())
	_, body, found := strings.Cut(joined, PairCodePrefix)
	if !found || len(PairCodePrefix)+len(body) > maxCodeChars {
		return Pairing{}, &Error{"invalid_pair_code", "A pair code starts with " + PairCodePrefix + " and has at most 4096 characters. Copy it from `codex-grok-mcp pair`."}
	}
	var form codeForm
	if data, ok := plain.FromBase64(body); ok && plain.UnmarshalExact(data, &form) == nil && form.V == format {
		if p, ok := assemble(form.Relay, form.Token, form.Channel, form.Key); ok {
			return p, nil
		}
	}
	return Pairing{}, &Error{"invalid_pair_code", "The pair code is cut short or altered. Copy all of it again."}
}

// Equal reports whether both are the same pairing.
func (p Pairing) Equal(other Pairing) bool { return p.Code().Reveal() == other.Code().Reveal() }

// Channel is the channel's id.
func (p Pairing) Channel() string { return p.channel.Reveal() }

// Key is the 32-byte key that both ends share.
func (p Pairing) Key() []byte {
	key, _ := plain.FromBase64(p.key.Reveal()) // checked by assemble
	return key
}

// Socket returns the address and the credential with which role connects.
func (p Pairing) Socket(role string) (url string, bearer plain.Secret) {
	return strings.TrimRight(p.relay, "/") + "/" + p.Channel() + "?role=" + role, p.bearer
}

// Mail returns the address under which the relay keeps the channel's mail, and
// the credential for it.
func (p Pairing) Mail() (url string, bearer plain.Secret) {
	return "http" + strings.TrimPrefix(strings.TrimRight(p.relay, "/"), "ws") + "/" + p.Channel() + "/mail", p.bearer
}

// Secrets lists what must never be shown, even if a Bot prints it.
func (p Pairing) Secrets() []plain.Secret { return []plain.Secret{p.key, p.bearer, p.Code()} }
