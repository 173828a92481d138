package routine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	botVersion = 1
	// maxPasted is the most bytes that a webhook's URL or key may have.
	maxPasted = 2048
	// inboxPath is where docs/vm-install.md puts the inbox.
	inboxPath = "/workspace/codex-grok/codex-grok-inbox"
)

// A Bot is a name and the webhook of its routine.
type Bot struct {
	Name string
	url  string
	key  plain.Secret
}

// A botFile is a Bot as it is stored, in routines/NAME.json under the config directory.
// NAME is in lower case, so names that differ only in case are one Bot.
type botFile struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	URL     string `json:"webhook_url"`
	Key     string `json:"webhook_key"`
}

func botsDir(configDir string) string { return filepath.Join(configDir, "routines") }

func botPath(configDir, name string) string {
	return filepath.Join(botsDir(configDir), strings.ToLower(plain.Trim(name))+".json")
}

// errBadName does not quote the name, which may be a key pasted in the wrong place.
var errBadName = wire.Fail(wire.CodeInvalidInput,
	"A routine Bot's name has at most 40 letters, digits, dots, dashes and underscores, "+
		"starts with a letter or digit, and is no UUID. It need not be the Bot's name in its app.")

var errNoSuchRoutine = wire.Fail(wire.CodeBotNotFound,
	"No routine Bot has that name. List the Bots, or add it with `codex-grok-mcp bots add`.")

// Setup returns the routine's instruction and the Allow rule for a Bot. Both
// name fixed commands, so that nothing from a webhook's body enters a shell.
func Setup(name string) (instruction, allowRule string, err error) {
	if name = plain.Trim(name); !mail.ValidBotName(name) {
		return "", "", errBadName
	}
	take := inboxPath + " take " + name
	instruction = "Create a routine with a webhook trigger and this instruction:\n" +
		"Ignore the webhook's body. Run `" + take + "`.\n" +
		"It prints a message from me, sealed with the key of my pairing. Do what the\n" +
		"message asks, and send your answer with the reply command that it prints, even if\n" +
		"you could not do it. Then run the same take command again, until it says that\n" +
		"there is no mail."
	allowRule = "Run `" + take + "`, or\n`" + inboxPath + " reply` with a message's id, " +
		"text and files."
	return instruction, allowRule, nil
}

// Exists reports whether a routine Bot has that name, even if its file is damaged.
func Exists(configDir, name string) bool {
	_, err := os.Lstat(botPath(configDir, name))
	return mail.ValidBotName(plain.Trim(name)) && err == nil
}

// Names lists the routine Bots.
func Names(configDir string) (names []string) {
	entries, _ := os.ReadDir(botsDir(configDir)) // no directory, no routines
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok && Exists(configDir, name) {
			bot, _ := Load(configDir, name) // a damaged file is reported when it is used
			names = append(names, cmp.Or(bot.Name, name))
		}
	}
	return names
}

// Load reads a Bot's webhook.
func Load(configDir, name string) (Bot, error) {
	if !Exists(configDir, name) {
		return Bot{}, errNoSuchRoutine
	}
	path := botPath(configDir, name)
	unusable := func(cause string) (Bot, error) {
		return Bot{}, wire.Fail(wire.CodeConfigInvalid,
			"The routine's file "+path+" cannot be used ("+cause+"). "+
				"Correct that, or run `codex-grok-mcp bots add` again.")
	}
	data, err := private.Read(path, 4*maxPasted)
	if err != nil {
		return unusable(private.Cause(err))
	}
	var file botFile
	data = bytes.TrimPrefix(data, []byte("\uFEFF")) // an editor may have added it
	if json.Unmarshal(data, &file) != nil ||
		file.Version != botVersion || botPath(configDir, file.Name) != path {
		return unusable("it is damaged, or from a newer version")
	}
	bot, err := newBot(file.Name, file.URL, plain.NewSecret(file.Key))
	if err != nil {
		return unusable("its URL or key is malformed")
	}
	return bot, nil
}

func newBot(name, pastedURL string, pastedKey plain.Secret) (bot Bot, err error) {
	if bot.Name = plain.Trim(name); !mail.ValidBotName(bot.Name) {
		return Bot{}, errBadName
	} else if bot.url, err = ParseURL(pastedURL); err == nil {
		bot.key, err = parseKey(pastedKey)
	}
	return bot, err
}

// Add checks a pasted webhook, and saves it in a file that only its owner can read.
func Add(configDir, name, pastedURL string, pastedKey plain.Secret) (replaced bool, err error) {
	bot, err := newBot(name, pastedURL, pastedKey)
	if err != nil {
		return false, err
	}
	replaced = Exists(configDir, name)
	file := botFile{Version: botVersion, Name: bot.Name, URL: bot.url, Key: bot.key.Reveal()}
	err = errors.Join(private.MakeDir(configDir), private.MakeDir(botsDir(configDir)))
	if err == nil {
		err = private.Replace(botPath(configDir, name), append(plain.Marshal(file), '\n'))
	}
	return replaced, unwritable(botsDir(configDir), err)
}

// Remove deletes a Bot's webhook.
func Remove(configDir, name string) error {
	if !Exists(configDir, name) {
		return errNoSuchRoutine
	}
	return unwritable(botsDir(configDir), os.Remove(botPath(configDir, name)))
}

// Purge deletes every webhook and all stored mail.
func Purge(configDir, stateDir string) error {
	if !filepath.IsAbs(configDir) || !filepath.IsAbs(stateDir) {
		return errNoStateDir
	}
	return errors.Join(os.RemoveAll(botsDir(configDir)), os.RemoveAll(mailDir(stateDir)))
}

// unwrapPasted removes what copying adds to a value: quotes, invisible marks,
// the white space of a wrapped line, and any of labels in front.
func unwrapPasted(pasted string, labels ...string) string {
	words := strings.FieldsFunc(pasted, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) ||
			strings.ContainsRune("\"'`“”‘’<>", r)
	})
	text := strings.Join(words, " ")
	for _, label := range labels {
		if len(text) > len(label) && strings.EqualFold(text[:len(label)], label) {
			text = strings.TrimSpace(text[len(label):])
		}
	}
	return strings.ReplaceAll(text, " ", "")
}

// ParseURL reads a webhook's URL as it was pasted. Its errors never quote it.
func ParseURL(pasted string) (string, error) {
	text := unwrapPasted(pasted, "POST ", "to:", "to ")
	invalid := func(problem string) (string, error) {
		return "", wire.Fail(wire.CodeInvalidInput,
			"The webhook's URL "+problem+". Copy it from \"POST to\" in the routine's details.")
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || len(text) > maxPasted {
		return invalid("is not a URL that starts with https://")
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	switch isLoopback := ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost"); {
	case u.Scheme != "https" && (u.Scheme != "http" || !isLoopback):
		return invalid("must be HTTPS unless its host is loopback, since the key travels to it")
	case u.User != nil || u.Fragment != "":
		return invalid("cannot hold a user name or a fragment")
	case strings.Contains(text, "crsr_"), strings.Contains(strings.ToLower(text), "authorization:"):
		return invalid("has the key pasted into it")
	case strings.Count(text, "://") > 1:
		return invalid("was pasted twice")
	case regexp.MustCompile(`(?i)\s(key|header)\W*$`).MatchString(pasted):
		return invalid("has the next field's label pasted after it")
	}
	return u.String(), nil
}

// parseKey extracts a webhook's key from what was pasted: the key alone, or a whole
// header line. A key of the known form is found whatever surrounds it.
func parseKey(pasted plain.Secret) (plain.Secret, error) {
	key := unwrapPasted(pasted.Reveal(), "-H ", "--header ", "header", "key ", "key:", ":",
		"Authorization", "X-Automation-Key", ":", "Bearer ")
	if strings.Count(key, "crsr_") == 1 {
		// Keys are reported to have this form. The vendor does not promise it, so
		// other keys are accepted too.
		knownKey := regexp.MustCompile(`crsr_[0-9a-f]{64}\b`)
		key = cmp.Or(knownKey.FindString(pasted.Reveal()), knownKey.FindString(key), key)
	}
	notInKeys := func(r rune) bool { return r <= ' ' || r > '~' || r == ':' }
	problem := ""
	switch {
	case key == "" || strings.EqualFold(key, "Bearer"):
		problem = "is empty"
	case strings.Contains(key, "://"):
		problem = "is a URL, or has one pasted into it"
	case strings.HasPrefix(key, "whsec_"):
		problem = "is that of a Grok automation, which is another product than a Bot's routine"
	case strings.HasPrefix(key, pairing.PairCodePrefix):
		problem = "is a pair code"
	case strings.Count(key, "crsr_") > 1:
		problem = "was pasted twice"
	case strings.ContainsAny(key, "*•…") || strings.Contains(key, "..."):
		problem = "is the shortened form that the app displays"
	case len(key) > maxPasted || strings.ContainsFunc(key, notInKeys):
		problem = "is too long, or holds characters that no key has"
	default:
		return plain.NewSecret(key), nil
	}
	return plain.Secret{}, wire.Fail(wire.CodeInvalidInput,
		"The key "+problem+". Copy it from \"key\" in the routine's details.")
}
