package bridge

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/link"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/channel"
)

// vectors are upstream's known answers. The gateway package checks those for
// transcripts.
type vectors struct {
	Pairing struct {
		Master, Channel, Key, Bearer, File string

		Code     string `json:"pair_code"`
		CodexAAD string `json:"aad_codex_hex"`
		Socket   string `json:"socket_url_bridge"`
		MaxBytes int    `json:"max_plaintext_bytes"`
	}
	RelayURLs []struct{ In, Stored string } `json:"relay_urls"`
	Frames    []frameVector
	BadFrames []frameVector `json:"bad_frames"`
	Cursors   []struct {
		BotID  string `json:"bot_id"`
		Before int64  `json:"before_sequence"`
		Cursor string
	}
	Rosters []struct {
		Why, Probe  string
		Bots        []Bot
		Order       []string
		Fingerprint string `json:"id_name_only"`
	}
}

type frameVector struct {
	Sender                       channel.Role
	Plaintext, Frame, Why, Error string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadVectors(t *testing.T) (v vectors, p pairing.Pairing) {
	t.Helper()
	if err := json.Unmarshal(must(os.ReadFile("testdata/wire-vectors.json")), &v); err != nil {
		t.Fatal(err)
	}
	if min(len(v.RelayURLs), len(v.Frames), len(v.BadFrames), len(v.Cursors), len(v.Rosters)) == 0 {
		t.Fatal("a family of vectors is missing")
	}
	return v, must(pairing.ParseCode(plain.NewSecret(v.Pairing.Code)))
}

func TestPairingVectors(t *testing.T) {
	v, p := loadVectors(t)
	dir := t.TempDir()
	if err := p.Save(dir, false); err != nil {
		t.Fatal(err)
	}
	master, _ := plain.FromBase64(v.Pairing.Master)
	socket, bearer := p.Socket(string(channel.Bridge))
	for what, c := range map[string]struct{ got, want string }{
		"derived bearer": {channel.Bearer(master, v.Pairing.Channel), v.Pairing.Bearer},
		"bearer":         {bearer.Reveal(), v.Pairing.Bearer},
		"key":            {plain.Base64(p.Key()), v.Pairing.Key},
		"socket":         {socket, v.Pairing.Socket},
		"file":           {string(must(os.ReadFile(pairing.Path(dir)))), v.Pairing.File},
		"reloaded code":  {must(pairing.Load(dir)).Code().Reveal(), v.Pairing.Code},
	} {
		if c.got != c.want {
			t.Errorf("%s = %q, want %q", what, c.got, c.want)
		}
	}
}

func TestRelayURLVectors(t *testing.T) {
	v, _ := loadVectors(t)
	for _, c := range v.RelayURLs {
		code := fmt.Appendf(nil, `{"v":2,"relay":%q,"token":%q,"channel":%q,"key":%q}`, c.In, v.Pairing.Bearer, v.Pairing.Channel, v.Pairing.Key)
		var stored struct{ Relay string }
		if p, err := pairing.ParseCode(plain.NewSecret("CGM2_" + plain.Base64(code))); err == nil {
			data, _ := plain.FromBase64(p.Code().Reveal()[len("CGM2_"):])
			json.Unmarshal(data, &stored)
		}
		if stored.Relay != c.Stored {
			t.Errorf("%s is stored as %q, want %q", c.In, stored.Relay, c.Stored)
		}
	}
}

func TestFrameVectors(t *testing.T) {
	v, p := loadVectors(t)
	for _, c := range v.Frames {
		plaintext, err := link.OpenFrame(p, c.Sender, []byte(c.Frame))
		if err != nil || string(plaintext) != c.Plaintext {
			t.Errorf("opened %s, %v; want %s", plaintext, err, c.Plaintext)
		}
		if again, err := respell(c.Sender, plaintext); err != nil || string(again) != c.Plaintext {
			t.Errorf("decoded and encoded %s, %v; want %s", again, err, c.Plaintext)
		}
	}
	for _, c := range v.BadFrames {
		if _, err := link.OpenFrame(p, c.Sender, []byte(c.Frame)); err == nil || err.Error() != c.Error {
			t.Errorf("%s: got %v, want %s", c.Why, err, c.Error)
		}
	}
}

// respell decodes a message down to its typed body, and builds it again.
func respell(sender channel.Role, plaintext []byte) ([]byte, error) {
	if sender == channel.Codex {
		req, args, err := bots.ParseClassic(plaintext)
		req.Args = plain.Marshal(args)
		return plain.Marshal(req), err
	}
	var response wire.Response
	if err := verify.Exact(plaintext, &response); err != nil {
		return nil, err
	}
	req := wire.Request{V: response.V, ID: response.ID, Op: response.Op}
	if !response.OK {
		return plain.Marshal(req.Answer(nil, response.Error)), nil
	}
	result := map[string]any{
		wire.OpList: new(wire.Roster), wire.OpSend: new(wire.Sent), wire.OpRead: new(wire.Snapshot), wire.OpStatus: new(wire.Status),
	}[response.Op]
	err := verify.Exact(response.Result, result)
	return plain.Marshal(req.Answer(result, nil)), err
}

// Nonces are random, so sealing is checked by opening with plain AES-GCM.
func TestLargestSealedFrame(t *testing.T) {
	v, p := loadVectors(t)
	if link.MaxClassicBytes != v.Pairing.MaxBytes {
		t.Errorf("the limit is %d, want %d", link.MaxClassicBytes, v.Pairing.MaxBytes)
	}
	plaintext := bytes.Repeat([]byte("x"), v.Pairing.MaxBytes)
	frame := link.SealFrame(p, channel.Codex, plaintext)
	raw, _ := plain.FromBase64(string(frame))
	gcm := must(cipher.NewGCM(must(aes.NewCipher(p.Key()))))
	opened, err := gcm.Open(nil, raw[1:13], raw[13:], must(hex.DecodeString(v.Pairing.CodexAAD)))
	if err != nil || raw[0] != 1 || len(frame) != channel.MaxMessage || !bytes.Equal(opened, plaintext) {
		t.Errorf("a frame of version %d and %d characters opened to %d bytes, %v", raw[0], len(frame), len(opened), err)
	}
	if bytes.Equal(frame, link.SealFrame(p, channel.Codex, plaintext)) {
		t.Error("a nonce was used twice")
	}
	if _, err := link.OpenFrame(p, channel.Codex, link.SealFrame(p, channel.Codex, append(plaintext, 'x'))); err != link.ErrInvalidFrame {
		t.Errorf("one byte more: got %v", err)
	}
}

func TestCursorVectors(t *testing.T) {
	v, _ := loadVectors(t)
	for _, c := range v.Cursors {
		if got := formatCursor(c.BotID, c.Before); got != c.Cursor {
			t.Errorf("cursor = %s, want %s", got, c.Cursor)
		}
		if before, err := parseCursor(c.BotID, c.Cursor); err != nil || before != c.Before {
			t.Errorf("parsed %d, %v; want %d", before, err, c.Before)
		}
		for _, bad := range []string{
			formatCursor("other", c.Before), formatCursor(c.BotID, -1), formatCursor(c.BotID, wire.MaxUint+1),
			c.Cursor[:len(c.Cursor)-4], c.Cursor + "=", c.Cursor + "!",
		} {
			if _, err := parseCursor(c.BotID, bad); err == nil {
				t.Errorf("the cursor %q was accepted", bad)
			}
		}
	}
}

func TestRosterVectors(t *testing.T) {
	v, _ := loadVectors(t)
	for _, c := range v.Rosters {
		untrimmed := []string{}
		for i, bot := range c.Bots {
			untrimmed = append(untrimmed, bot.ID)
			c.Bots[i].ID, c.Bots[i].Name = plain.Trim(bot.ID), plain.Trim(bot.Name)
		}
		roster := newRoster(c.Bots)
		if !slices.EqualFunc(roster.Bots, c.Order, func(bot Bot, id string) bool { return bot.ID == id }) || roster.Fingerprint != c.Fingerprint {
			t.Errorf("%s: got %s%s, want %q %s", c.Why, roster, roster.Fingerprint, c.Order, c.Fingerprint)
		}
		slices.SortFunc(untrimmed, wire.CompareIDs)
		if got := wire.Fingerprint(untrimmed); got != c.Probe {
			t.Errorf("%s: probe's fingerprint = %s, want %s", c.Why, got, c.Probe)
		}
	}
}
