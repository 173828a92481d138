package secrets

import (
	"strings"
	"unicode"

	"codex-grok-mcp/ask/internal/lazy"
)

const (
	// maxKeyGap is how many lines of headers, blanks or code may interrupt a key.
	maxKeyGap = 6
	// Inside a key block, a run of base64 is key material if it has longRun characters, or
	// if it has shortRun and no other word shares its line.
	longRun, shortRun = 32, 16
)

// keyOpenings match the start of a private key's base64, for a key whose BEGIN line is
// elsewhere: RSA, P-256 in two forms, Curve25519, OpenSSH, and a whole PEM file in base64.
const keyOpenings = `MII[\w+/]{2}[AQgw]IBA[AD]|MHcCAQEE|MIGHAgEAMB|MC4CAQAwBQ|` +
	`b3BlbnNzaC1rZXktdjE|LS0tLS1CRUdJTi`

// keyHints are quick to search for, and a text with none of them holds no key. There is
// one for each of keyOpenings, and one for the BEGIN line.
var keyHints = []string{
	"MII", "MHcCAQEE", "MIGHAgEAMB", "MC4CAQAwBQ", "b3BlbnNzaC1rZXktdjE", "LS0tLS1CRUdJTi",
	"PRIVATE KEY",
}

// The parts of a key block. blockRun includes escapes, because a key may be one string
// with \n or %0A in it.
var (
	blockStart = lazy.Regexp{Pattern: `(BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5})|` + keyOpenings}
	blockRun   = lazy.Regexp{Pattern: `[A-Za-z0-9+/\\%]+(?:=+[A-Za-z0-9+/\\%]*)*`}
	blockEnd   = lazy.Regexp{Pattern: `-{4,5} ?END `}
)

// maskKeys replaces the base64 of private keys, and nothing else: code between
// a key's lines, or after a mere mention of its first line, stays readable.
func maskKeys(lines []string) {
	var key keyScanner
	for i, line := range lines {
		lines[i] = key.maskLine(line)
	}
}

// A keyScanner follows private keys through the lines of one file.
//
// A block opens at a BEGIN line or at one of keyOpenings. Inside it, each run of base64
// that isPiece accepts is masked, and the text around the run is kept, because source
// code often builds a key from one string a line. The block closes at an END line that
// follows a piece, or after maxKeyGap lines without a piece.
type keyScanner struct {
	linesLeft int // lines until the block is given up; 0 outside a block
	// lead is the text before the latest piece of the key, such as `add("`. The
	// last piece may be very short, and is recognised by having the same lead.
	lead     string
	hasPiece bool
}

func (k *keyScanner) maskLine(line string) string {
	k.linesLeft = max(k.linesLeft-1, 0)
	if k.linesLeft == 0 && !containsAny(line, keyHints) {
		return line
	}
	var out strings.Builder
	for rest := line; rest != ""; {
		if k.linesLeft == 0 {
			start := blockStart.Get().FindStringSubmatchIndex(rest)
			if start == nil {
				return out.String() + rest
			}
			from := max(start[0], start[3]) // a BEGIN line is kept; an opening is part of the key
			out.WriteString(rest[:from])
			rest, *k = rest[from:], keyScanner{linesLeft: maxKeyGap + 1}
		}
		end := blockEnd.Get().FindStringIndex(rest)
		if end == nil {
			return out.String() + k.maskPieces(rest)
		}
		out.WriteString(k.maskPieces(rest[:end[0]]) + rest[end[0]:end[1]])
		rest = rest[end[1]:]
		if k.hasPiece { // code may name BEGIN and END first, and insert the body later
			k.linesLeft = 0
		}
	}
	return out.String()
}

// maskPieces masks the key material in a stretch of one line inside a block.
func (k *keyScanner) maskPieces(text string) string {
	var out strings.Builder
	kept := 0
	for _, at := range blockRun.Get().FindAllStringIndex(text, -1) {
		if lead := text[kept:at[0]]; k.isPiece(lead, text[at[0]:at[1]], text[at[1]:]) {
			out.WriteString(lead + Masked)
			kept, *k = at[1], keyScanner{linesLeft: maxKeyGap + 1, lead: lead, hasPiece: true}
		}
	}
	return out.String() + text[kept:]
}

// isPiece reports whether a run of base64 characters inside a block is part of the key.
func (k *keyScanner) isPiece(before, run, after string) bool {
	switch {
	case run == strings.ToLower(run) && !strings.HasSuffix(run, "="):
		return false // a word or a path
	case len(run) >= longRun:
		return containsAny(run, keyHints) || !partOfName(before, after)
	case hasWord(after) || strings.HasPrefix(after, "(") || !hasWord(run):
		return false
	}
	return len(run) >= shortRun && !hasWord(before) || k.hasPiece && before == k.lead
}

// partOfName reports whether the text around a run makes it part of a URL, a
// file name or a call.
func partOfName(before, after string) bool {
	word := before[strings.LastIndexAny(before, " \t\"'`<>")+1:]
	if strings.HasSuffix(word, ".") || strings.Contains(word, "://") {
		return true
	}
	extension := len(after) > 1 && after[0] == '.' && hasWord(after[1:2])
	return extension || strings.HasPrefix(after, "(")
}

func hasWord(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r)
	})
}
