package mail

import (
	"bytes"
	"crypto/ecdh"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/mailbox"
)

type hexBytes []byte

func (b *hexBytes) UnmarshalText(text []byte) (err error) {
	*b, err = hex.DecodeString(string(text))
	return err
}

type vector struct {
	Address
	Header  Header
	Content Content
	Salt    hexBytes   `json:"salt_hex"`
	Files   []hexBytes `json:"files_hex"`
	Sealed  hexBytes   `json:"sealed_hex"`
}

type vectors struct {
	Keys
	messageKey, replyKey *ecdh.PrivateKey
	items                []vector // a message, a note and a reply
}

var beforeExpiry = time.Unix(1799999999, 0)

func loadVectors(t testing.TB) (v vectors) {
	var file struct {
		Pairing hexBytes `json:"pairing_key_hex"`
		Message hexBytes `json:"message_private_key_hex"`
		Reply   hexBytes `json:"reply_private_key_hex"`
		Channel string
		Items   []vector
	}
	data, err := os.ReadFile("../../testdata/mail-vectors.json")
	if err != nil || json.Unmarshal(data, &file) != nil || len(file.Items) != 3 {
		t.Fatal("the vectors cannot be read", err)
	}
	v.Keys, v.items = Keys{file.Pairing, file.Channel}, file.Items
	v.messageKey, _ = ecdh.X25519().NewPrivateKey(file.Message)
	v.replyKey, _ = ecdh.X25519().NewPrivateKey(file.Reply)
	for _, item := range v.items {
		for i, data := range item.Files {
			item.Content.Files[i].Data = data
		}
	}
	return v
}

// open leaves sealed as it is.
func (v vectors) open(at Address, sealed []byte, now time.Time) (Header, Content, error) {
	envelope, err := v.OpenHeader(at, slices.Clone(sealed), now)
	if err != nil {
		return Header{}, Content{}, err
	}
	content, err := envelope.OpenBody(v.messageKey)
	return envelope.Header, content, err
}

func TestKnownAnswers(t *testing.T) {
	v := loadVectors(t)
	if got := v.MessageAddress("SCOUT", v.items[0].Header.ID); got != v.items[0].Address {
		t.Errorf("the message's address is %+v", got)
	}
	for _, item := range v.items {
		var secret []byte
		if item.Header.Kind != KindMessage {
			secret, _ = agree(v.replyKey, v.items[0].Header.Key)
		}
		if got := v.seal(item.Address, item.Salt, item.Header, secret, item.Content); !bytes.Equal(got, item.Sealed) {
			t.Errorf("the %s is sealed as %x", item.Header.Kind, got)
		}
		header, content, err := v.open(item.Address, item.Sealed, beforeExpiry)
		if err != nil || header != item.Header || !reflect.DeepEqual(content, item.Content) {
			t.Errorf("the %s opens as %+v, %+v, %v", item.Header.Kind, header, content, err)
		}
	}
}

func TestAnyChangeToAnItemIsRefused(t *testing.T) {
	v := loadVectors(t)
	for _, item := range v.items {
		changed := [][]byte{append(slices.Clone(item.Sealed), 0)}
		for i := range item.Sealed {
			flipped := slices.Clone(item.Sealed)
			flipped[i] ^= 0x80
			changed = append(changed, flipped, item.Sealed[:i])
		}
		for _, sealed := range changed {
			if _, _, err := v.open(item.Address, sealed, beforeExpiry); err != ErrForged && (err != ErrNewer || sealed[0] == sealVersion) {
				t.Fatalf("%x gave %v", sealed, err)
			}
		}
	}
}

func TestSealBindsItsPlaceAndTime(t *testing.T) {
	v := loadVectors(t)
	elsewhere := strings.Repeat("e", 32)
	otherChannel, otherKey := v, v
	otherChannel.Channel, otherKey.Pairing = "another", make([]byte, 32)
	for _, item := range v.items {
		reflected := map[mailbox.Direction]mailbox.Direction{mailbox.ToBot: mailbox.ToWorkstation, mailbox.ToWorkstation: mailbox.ToBot}[item.Direction]
		for _, at := range []Address{{reflected, item.Box, item.Item}, {item.Direction, elsewhere, item.Item}, {item.Direction, item.Box, elsewhere}} {
			if _, _, err := v.open(at, item.Sealed, beforeExpiry); err != ErrForged {
				t.Errorf("at %+v: %v", at, err)
			}
		}
		for _, other := range []vectors{otherChannel, otherKey} {
			if _, _, err := other.open(item.Address, item.Sealed, beforeExpiry); err != ErrForged {
				t.Errorf("under another pairing: %v", err)
			}
		}
		if _, _, err := v.open(item.Address, item.Sealed, beforeExpiry.Add(2*time.Second)); err != ErrExpired {
			t.Errorf("after its expiry: %v", err)
		}
	}
}

// Whoever holds the pairing can seal anything, so what a header says is checked too.
func TestSealedHeadersMustMakeSense(t *testing.T) {
	v := loadVectors(t)
	for _, item := range v.items {
		for _, spoil := range []func(*Header){
			func(h *Header) { h.ID = "../../escape" },
			func(h *Header) { h.Bot = "a; reboot" },
			func(h *Header) { h.ReturnBox = "../other?x=" },
			func(h *Header) { h.Order = MaxReplies + 1 },
			func(h *Header) { h.Kind = map[bool]string{true: KindReply, false: KindMessage}[h.Kind == KindMessage] },
		} {
			header := item.Header
			spoil(&header)
			if _, err := v.OpenHeader(item.Address, v.seal(item.Address, item.Salt, header, nil, item.Content), beforeExpiry); err != ErrForged {
				t.Errorf("%+v gave %v", header, err)
			}
		}
	}
}

func TestPairingAloneOpensNoReply(t *testing.T) {
	v := loadVectors(t)
	at, answer := v.items[2].Address, Content{Text: "Private."}
	sealed, err := v.SealReply(at, v.items[0].Header, KindReply, 1, answer)
	if _, content, _ := v.open(at, sealed, time.Now()); err != nil || content.Text != answer.Text {
		t.Fatalf("the sender reads %+v, %v", content, err)
	}
	thief := v
	thief.messageKey = NewKey()
	if _, _, err := thief.open(at, sealed, time.Now()); err != ErrForged {
		t.Errorf("with another key: %v", err)
	}
	envelope, _ := v.OpenHeader(at, sealed, time.Now())
	envelope.Kind = KindMessage // whose body needs only the pairing
	if _, err := envelope.OpenBody(nil); err != ErrForged {
		t.Errorf("with no key: %v", err)
	}
}

func FuzzOpen(f *testing.F) {
	v := loadVectors(f)
	f.Add([]byte(v.items[0].Sealed))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if _, _, err := v.open(v.items[0].Address, sealed, beforeExpiry); (err == nil) != bytes.Equal(sealed, v.items[0].Sealed) {
			t.Errorf("got %v", err)
		}
	})
}

// A hostile VM can seal any body at all.
func FuzzParseContent(f *testing.F) {
	for _, item := range loadVectors(f).items {
		f.Add(item.Content.appendTo(nil))
	}
	f.Add(Content{Files: []File{{Size: -1}, {Size: 2, Data: []byte{1}}}}.appendTo(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		content, err := parseContent(body)
		if err != nil {
			return
		}
		again, err := parseContent(content.appendTo(nil))
		wrongSize := func(f File) bool { return f.Size != len(f.Data) }
		if err != nil || !reflect.DeepEqual(again, content) || len(content.Files) > MaxFiles || slices.ContainsFunc(content.Files, wrongSize) {
			t.Errorf("accepted as %+v", content)
		}
	})
}

func FuzzSafeName(f *testing.F) {
	for _, name := range []string{"", ".", "..", "../../x", `..\x`, "a/", "-rf", "\x1b[2J\u202e", ".\x00.", " . ", strings.Repeat("é", 200) + ".txt", "caf\xe9"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, given string) {
		name := SafeName(given)
		if !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." || name[0] == '-' || len(name) > 130 ||
			!utf8.ValidString(name) || plain.CleanName(name) != name {
			t.Errorf("%q became %q", given, name)
		}
	})
}
