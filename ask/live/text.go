package live

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"codex-grok-mcp/ask/internal/lazy"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/secrets"
)

// maxMessage is the limit on an outgoing text, in bytes. The Grok CLI silently cuts a steer
// at 25 KB.
const maxMessage = 20 << 10

var (
	// trigger matches the start of an image placeholder, of a data URI, and of a senderLine.
	trigger = lazy.Regexp{
		Pattern: `(?i)\[\s*(?:image\s*#|codex\s)|data:(?:image|application)/`,
	}
	// escapeSequence matches a terminal's CSI and OSC sequences, and the short ones.
	escapeSequence = lazy.Regexp{
		Pattern: `\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])`,
	}
)

// senderLine begins every text that we send. It shows the user who wrote the text,
// lets us find it in the log, and keeps a leading "/" from being a command.
func senderLine(requestID string) string { return "[Codex " + requestID + "]\n" }

// prepareOutgoing makes a caller's text safe to send, and every such text must pass through it.
// Without asking, the Grok CLI attaches the file that an @path or an image placeholder names,
// and cuts out data URIs. One character of each of those is changed to its fullwidth form, as
// is the bracket of a forged senderLine.
func prepareOutgoing(requestID, text string) (string, error) {
	toFullwidth := strings.NewReplacer("[", "\uFF3B", ":", "\uFF1A").Replace
	text = trigger.Get().ReplaceAllStringFunc(printable(text), toFullwidth)
	text = strings.ReplaceAll(text, "@", "\uFF20")
	switch {
	case strings.TrimSpace(text) == "":
		return "", model.Fail(model.CodeInvalidInput, "The text is blank. Nothing was sent.")
	case len(text) > maxMessage:
		return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"The text is %d bytes, counting each @ as 3, which is over the limit of %d. "+
				"Nothing was sent. Put it in a file, and name that.",
			len(text), maxMessage))
	}
	return senderLine(requestID) + text, nil
}

// showText masks a session's text, and cuts it to limit bytes of JSON with an ellipsis. It
// must be given the whole text, since part of a secret does not look like one.
func showText(text string, limit int) string {
	masked := mask(text)
	if head := truncate(masked, limit); head != masked {
		return head + "…"
	}
	return masked
}

// mask makes a session's text safe to show, and every such text must pass through it. Escape
// sequences are removed first, because one could split a secret.
func mask(text string) string {
	text = maskAs("", printable(text))
	if strings.Contains(text, "Secret") && strings.Contains(text, "kind:") {
		// A Kubernetes Secret is recognised only in YAML, and a session's text has no file name.
		return maskAs("manifest.yaml", text)
	}
	return text
}

func maskAs(fileName, text string) string {
	lines := strings.Split(text, "\n")
	file := secrets.NewFile(fileName, lines)
	for i := range lines {
		lines[i] = file.Line(i)
	}
	return strings.Join(lines, "\n")
}

// printable removes the characters that would control a terminal, reorder text or hide it. It
// turns every line break into "\n", since removing one would join a secret to the word before.
func printable(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("\r\v\f\u0085", r) {
			return '\n'
		}
		isTag := r >= 0xE0000 && r <= 0xE007F
		isControl := unicode.IsControl(r) && r != '\n' && r != '\t'
		if isControl || unicode.Is(unicode.Bidi_Control, r) || isTag {
			return -1
		}
		return r
	}, escapeSequence.Get().ReplaceAllString(text, ""))
}

// truncate returns the longest prefix of a printable text that takes at most limit bytes of JSON.
func truncate(text string, limit int) string {
	for i, r := range text {
		switch r {
		case '<', '>', '&', '\u2028', '\u2029':
			limit -= len(`\u0000`)
		case '"', '\\', '\n', '\t':
			limit -= 2
		default:
			limit -= len(string(r))
		}
		if limit < 0 {
			return text[:i]
		}
	}
	return text
}

func jsonSize(value any) int {
	data, _ := json.Marshal(value) // cannot fail for these types
	return len(data)
}

// describeInput writes a tool's input as lines of "name: value". As JSON, its strings
// would be escaped, and a private key in one would not be recognised.
func describeInput(name string, value any) string {
	var lines strings.Builder
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			lines.WriteString(describeInput(key, value[key]))
		}
	case []any:
		for _, item := range value {
			lines.WriteString(describeInput(name, item))
		}
	default:
		text := fmt.Sprint(value)
		if isSecretField(name, text) {
			text = secrets.Masked
		}
		return "\n" + name + ": " + text
	}
	return lines.String()
}

// isSecretField reports whether a field's whole value is a secret. It puts the value in
// quotes, because the masking rules would take a bare word for a variable's name.
func isSecretField(name, value string) bool {
	field := func(value string) string { return fmt.Sprintf("%q: %q", name, value) }
	return secrets.MaskLine(field(value)) == field(secrets.Masked)
}
