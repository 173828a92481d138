// Package pairing holds what a workstation shares with one VM: the relay's
// address, a channel on it, the bearer that opens the channel, and the key that
// encrypts everything on it.
//
// The workstation makes a pairing (see Client.Pair in package bridge) and shows
// it as a pair code. A person pastes the code into Prompt in the VM, and each
// end then keeps the pairing in a private file. The code and the file are
// upstream's formats, and hold the same five values under different keys.
//
// Every Pairing comes from Assemble, so its secrets have the right sizes and
// its relay uses TLS unless it is on loopback. No error quotes a secret.
package pairing

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

const (
	// PairCodePrefix starts every pair code.
	PairCodePrefix = "CGM2_"

	format           = 2 // the version in a code and in a file
	maxCodeChars     = 4096
	maxRelayURLBytes = 2048 // what a code has room for, beside its secrets
	maxPastedBytes   = 16 << 10
	maxFileBytes     = 8192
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

// Assemble makes a pairing from its values, if they are sound. id is the channel's.
func Assemble(relayURL, bearer, id, key string) (Pairing, error) {
	relay, err := normalizeRelay(relayURL)
	if err != nil {
		return Pairing{}, err
	}
	hasSize := func(encoded string, size int) bool {
		decoded, ok := plain.FromBase64(encoded)
		return ok && len(decoded) == size
	}
	if !hasSize(bearer, 32) || !hasSize(id, 16) || !hasSize(key, 32) {
		return Pairing{}, plain.ErrMalformed
	}
	return Pairing{relay, plain.NewSecret(bearer), plain.NewSecret(id), plain.NewSecret(key)}, nil
}

// codeForm is the JSON inside a pair code.
type codeForm struct {
	Version int    `json:"v"`
	Relay   string `json:"relay"`
	Bearer  string `json:"token"`
	Channel string `json:"channel"`
	Key     string `json:"key"`
}

// Code is the whole pairing as one word, to paste into the VM.
func (p Pairing) Code() plain.Secret {
	form := codeForm{format, p.relay, p.bearer.Reveal(), p.Channel(), p.key.Reveal()}
	return plain.NewSecret(PairCodePrefix + plain.Base64(plain.Marshal(form)))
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
	data, ok := plain.FromBase64(body)
	if ok && plain.UnmarshalExact(data, &form) == nil && form.Version == format {
		if p, err := Assemble(form.Relay, form.Bearer, form.Channel, form.Key); err == nil {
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
	key, _ := plain.FromBase64(p.key.Reveal()) // checked by Assemble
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

// normalizeRelay checks a relay URL and spells it as a browser would.
func normalizeRelay(raw string) (string, error) {
	invalid := func(problem string) (string, error) {
		return "", &Error{"invalid_relay_url", "The relay URL " + problem + ". Give one like https://relay.example."}
	}
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" {
		return invalid("is not a URL with a host")
	}
	if u.User != nil || strings.ContainsAny(raw, "?#") {
		return invalid("cannot hold a user name, query or fragment")
	}
	host := strings.ToLower(u.Hostname())
	ip, _ := netip.ParseAddr(host)
	if u.Scheme != "wss" && (u.Scheme != "ws" || host != "localhost" && !ip.IsLoopback()) {
		return invalid("must use TLS (wss or https) unless its host is loopback")
	}
	defaultPort := map[string]string{"wss": "443", "ws": "80"}[u.Scheme]
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil {
		return invalid("has a port above 65535")
	}
	u.Host = net.JoinHostPort(host, strconv.FormatUint(port, 10))
	u.Host, u.Path = strings.TrimSuffix(u.Host, ":"+defaultPort), cmp.Or(u.Path, "/")
	relay := u.ResolveReference(&url.URL{}).String() // resolves dot segments
	if len(relay) > maxRelayURLBytes {
		return invalid("is over the limit of 2048 bytes, escapes included")
	}
	// Parse takes hosts, such as "a::", that it cannot read once they are spelled out.
	if _, err := url.Parse(relay); err != nil {
		return invalid("has a malformed host")
	}
	return relay, nil
}

// Prompt reads a pair code without echo. It insists on a terminal,
// so that the code stays out of arguments, scripts and shell history. If ctx
// ends first it returns nothing, and no error.
func Prompt(ctx context.Context) (Pairing, error) {
	stdin := int(os.Stdin.Fd())
	saved, err := term.MakeRaw(stdin)
	if err == nil {
		defer term.Restore(stdin, saved)
	}
	if err != nil || !term.IsTerminal(int(os.Stderr.Fd())) {
		return Pairing{}, errors.New("The pair code must be pasted into a terminal. Run connect in one, without redirection.")
	}

	var p Pairing
	done := make(chan error, 1)
	go func() {
		var err error
		p, err = readCode(term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{os.Stdin, os.Stderr}, ""))
		done <- err
	}()
	select {
	case err := <-done:
		return p, err
	case <-ctx.Done():
		return Pairing{}, nil
	}
}

// readCode joins lines until they make a code, since copying often wraps it.
// One empty line may be part of the paste, and giving up there would leave the
// rest of the code, which holds the key, for the shell to read.
func readCode(terminal *term.Terminal) (Pairing, error) {
	prompt, pasted, previous := "Pairing code (it will not show): ", "", ""
	for {
		line, err := terminal.ReadPassword(prompt)
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return Pairing{}, errors.New("No pair code was given; nothing changed.")
		}
		if strings.Contains(line, PairCodePrefix) { // the first try went wrong
			pasted = ""
		}
		pasted += line
		p, err := ParseCode(plain.NewSecret(pasted))
		gaveUp := pasted != "" && previous == "" && line == ""
		if err == nil || gaveUp || len(pasted) > maxPastedBytes {
			return p, err
		}
		previous = line
		if pasted != "" {
			prompt = "The rest of it, or all of it again (Enter twice gives up): "
		}
	}
}

// ErrUnpaired is Load's error when there is no pairing file.
var ErrUnpaired = errors.New("not paired")

// fileForm is the JSON in a pairing file.
type fileForm struct {
	Version    int    `json:"version"`
	RelayURL   string `json:"relayUrl"`
	RelayToken string `json:"relayToken"`
	Channel    string `json:"channel"`
	Key        string `json:"key"`
}

// Path is the pairing file in a configuration directory.
func Path(dir string) string { return filepath.Join(dir, "bridge.json") }

// Load reads the pairing. Unlike upstream, it takes a file that an editor has
// re-indented.
func Load(dir string) (Pairing, error) {
	file := "The pairing file " + Path(dir)
	invalid := func(problem string) (Pairing, error) {
		return Pairing{}, &Error{"invalid_config_file", file + " " + problem + ". Correct that, or pair again with --force."}
	}
	var form fileForm
	data, err := private.Read(Path(dir), maxFileBytes)
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Pairing{}, ErrUnpaired
	case errors.Is(err, private.ErrUnsafe):
		return invalid("is " + err.Error())
	case err != nil:
		return Pairing{}, &Error{"config_load_failed", file + " cannot be read: " + private.Cause(err) + ". Pair again with --force."}
	case !json.Valid(data):
		return invalid("is damaged: it is empty, cut short, or not plain UTF-8 JSON (no comments or trailing commas)")
	case plain.UnmarshalExact(data, &form) != nil || form.Version != format:
		return invalid("is damaged: its fields must be exactly version (the number 2), relayUrl, relayToken, channel and key")
	}
	p, err := Assemble(form.RelayURL, form.RelayToken, form.Channel, form.Key)
	if err != nil {
		return invalid("is damaged: the relay's URL, its token, the channel or the key is malformed")
	}
	return p, nil
}

// ErrPaired is Save's error when it may not replace a pairing.
var ErrPaired = &Error{"config_exists", "There is a pairing already. Add --force to replace it."}

// Save writes the pairing file, replacing one only if force is set.
func (p Pairing) Save(dir string, force bool) error {
	if err := private.MakeDir(dir); err != nil {
		return &Error{"insecure_config_directory", "The directory " + dir + " cannot be used (" + private.Cause(err) + "). Make it a real directory of your own."}
	}
	write := private.Create
	if force {
		write = private.Replace
	}
	form := fileForm{format, p.relay, p.bearer.Reveal(), p.Channel(), p.key.Reveal()}
	err := write(Path(dir), append(plain.Marshal(form), '\n'))
	if errors.Is(err, fs.ErrExist) {
		return ErrPaired
	} else if err != nil {
		return &Error{"config_save_failed", "The pairing could not be saved: " + private.Cause(err) + "."}
	}
	return nil
}

// Remove deletes the pairing file, and reports whether there was one.
func Remove(dir string) (bool, error) {
	removed, err := private.Remove(Path(dir))
	if err != nil {
		return false, &Error{"config_remove_failed", "The pairing file could not be removed: " + private.Cause(err) + "."}
	}
	return removed, nil
}
