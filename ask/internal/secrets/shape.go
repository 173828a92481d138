package secrets

import (
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/lazy"
)

// The rules in this file judge runs. A run is an unbroken sequence of base64's characters.

const (
	// minToken is the length of the shortest run in any known token.
	minToken = 16
	// A random run is a secret from minRandom bytes. Past maxRandom it is data,
	// such as an image.
	minRandom, maxRandom = 24, 256
	// minQuotedRandom takes the place of minRandom for a run that is a whole string.
	minQuotedRandom = 20
	// minHexKey is the shortest hex that is a secret when no name leads to it.
	minHexKey = 32
	// minWrapped is the least width at which base64 data is wrapped.
	minWrapped = 60
)

// isRunByte reports whether a byte is of base64, in either of its alphabets.
func isRunByte(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_' }

func hasLongRun(line string) bool {
	for i := 0; i+minToken <= len(line); i++ {
		end := skip(line, i, isRunByte)
		if end-i >= minToken {
			return true
		}
		i = end
	}
	return false
}

// A tokenFormat describes a token with a known prefix. The secret is the pattern's first
// group. The pattern is tried only on a line with one of the hints, which are quick to find.
type tokenFormat struct {
	hints   []string
	pattern *lazy.Regexp
}

// tokenFormats are masked even where a random run would pass as a hash or an id.
var tokenFormats = lazy.Value[[]tokenFormat]{Make: func() (formats []tokenFormat) {
	for _, f := range [][2]string{
		{"AKIA ASIA", `\b((?:AKIA|ASIA)[0-9A-Z]{16})`},
		{"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", `((?:gh[pousr]|github_pat)_\w{20,})`},
		{"glpat- glrt- pypi- xox xapp-", `((?:glpat|glrt|pypi|xox[a-z]|xapp)-[\w-]{16,})`},
		{"sk- xai-", `(?:\b|\\[nt])((?:sk|xai)-[\w-]{20,})`},
		{"k_live_ k_test_ whsec_", `((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})`},
		{"npm_ hf_ dop_v1_ shpat_ gsk_", `\b((?:npm|hf|dop_v1|shpat|gsk)_[A-Za-z0-9]{30,})`},
		{"AIza ya29. GOCSPX- hvs. dckr_pat_",
			`((?:AIza|ya29\.|GOCSPX-|hvs\.|dckr_pat_)[\w-]{20,})`},
		{"SG.", `\b(SG\.[\w-]{16,}\.[\w-]{16,})`},
		{"AGE-SECRET-KEY-", `(AGE-SECRET-KEY-\w{20,})`},
		{"CGM2_", `(CGM2_[\w-]{20,})`},
		{"eyJ", `(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})`},
		{"hooks", `(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})`},
		{"://", `://([\w-]{32,})@`},
	} {
		formats = append(formats, tokenFormat{strings.Fields(f[0]), &lazy.Regexp{Pattern: f[1]}})
	}
	return formats
}}

// tokenSpans returns the tokens of known formats. A match before "(" is a call, and is kept.
func tokenSpans(line string) (spans []span) {
	for _, format := range tokenFormats.Get() {
		if !containsAny(line, format.hints) {
			continue
		}
		for _, at := range format.pattern.Get().FindAllStringSubmatchIndex(line, -1) {
			if byteAt(line, at[3]) != '(' {
				spans = append(spans, span{at[2], at[3]})
			}
		}
	}
	return spans
}

// randomSpans returns the long random runs that are not plainly something else.
func randomSpans(line string, d dialect) (spans []span) {
	var state lexState
	inURL, isNamed := false, mentionsCredential(line)
	for i := 0; i < len(line); {
		end := skip(line, i, isRunByte)
		if end == i {
			inURL = strings.HasPrefix(line[i:], "://") || inURL && !isOneOf(line[i], " ?#\"'`")
			i++
			continue
		}
		if byteAt(line, i-1) == '\\' {
			i++ // the letter of an escape
		} else if line[i] == '-' && byteAt(line, i-1) == ' ' {
			i = min(i+2, end) // a flag
		}
		before, run, after := line[max(i-maxLabel, 0):i], line[i:end], line[end:]
		// A random run in a URL's path is an id, and a reviewer must see where data is sent.
		looksSecret := !inURL &&
			(isRandomSecret(before, run, after) || isHexKeyInContext(before, run, after, isNamed))
		if looksSecret {
			state.advance(line, i)
			if !d.isProgram() || state.inText() || !mayBeIdentifier(before, run, after) {
				end += len(prefixOf(line[end:], "==", "="))
				spans = append(spans, span{i, end})
			}
		}
		i = end
	}
	return spans
}

// mentionsCredential reports whether any name in a line is likely a credential's.
func mentionsCredential(line string) bool {
	for at := findWord(line, 0); at >= 0; at = findWord(line, at) {
		start := skipBack(line, at, isNameByte)
		at = skip(line, at, isNameByte)
		if at-start <= maxName && gradeOf(line[start:at]) >= likely {
			return true
		}
	}
	return false
}

// isHexKeyInContext reports whether a run of hex, or a UUID, is a key. Such a run usually is a
// hash or an id, so it counts only if its line names a credential (isNamed), or if it is
// a constructor's first argument.
func isHexKeyInContext(before, run, after string, isNamed bool) bool {
	if len(run) < minHexKey || len(run) > maxRandom || !isHexKey(run) {
		return false
	}
	// After "@", "#" or "." a run is a commit, a checksum or part of a version.
	standsAlone := before == "" || isOneOf(before[len(before)-1], " \"'`=:>(,")
	return standsAlone && (isNamed || endsInConstructor(before)) &&
		!isHashLabel(before) && !isCalledOrFile(after)
}

// decoders are words in the names of functions whose hex argument is data, and not a key.
const decoders wordList = " hex string parse decode from int big bytes equal equals contains "

// endsInConstructor reports whether a text ends as `Client("` does.
func endsInConstructor(text string) bool {
	call, ok := strings.CutSuffix(strings.TrimSuffix(strings.TrimRight(text, `"'`), "b"), "(")
	name := lastPart(call[skipBack(call, len(call), isNameByte):])
	return ok && isQuote(text[len(text)-1]) && len(name) > 2 && isUpper(name[0]) &&
		!slices.ContainsFunc(splitWords(name), decoders.has)
}

// isRandomSecret judges a run by its shape, and by the text on each side of it.
func isRandomSecret(before, run, after string) bool {
	shortest := minRandom
	if isQuote(byteAt(before, len(before)-1)) && isQuote(byteAt(after, 0)) && all(run, isAlnum) {
		shortest = minQuotedRandom
	}
	if len(run) < shortest || len(run) > maxRandom || !isRandom(run) && !isUnbrokenRandom(run) {
		return false
	}
	// Encoded text is not random, and may be a script that a reviewer must see.
	if _, isText := decodedText(run); isText {
		return false
	}
	return !isHashOrID(before, run) && !isPath(run) && !isCalledOrFile(after)
}

const (
	// maxLabel is how far before a run its label is looked for.
	maxLabel = 40
	// publicLabels are the words in a name that mark the random run after it as no secret.
	publicLabels wordList = " sha md h hash hashes sum checksum digest integrity etag " +
		"fingerprint id ids uuid guid nonce boundary revision commit public pub pubkey cert " +
		"certificate rsa ed nistp "
)

func isIntegrityHash(run string) bool {
	return prefixOf(run, "sha1-", "sha256-", "sha384-", "sha512-") != ""
}

// isHashOrID reports whether a random run is a hash or an id: it is labelled as one, or it
// is hex apart from short prefixes and suffixes.
func isHashOrID(before, run string) bool {
	if isIntegrityHash(run) {
		return true
	}
	longestAffix := 0
	for part := range strings.FieldsFuncSeq(run, func(r rune) bool { return !isAlnum(byte(r)) }) {
		if !all(strings.TrimPrefix(part, "0x"), isHex) {
			hexAtStart, hexAtEnd := skip(part, 0, isHex), len(part)-skipBack(part, len(part), isHex)
			longestAffix = max(longestAffix, len(part)-max(hexAtStart, hexAtEnd))
		}
	}
	return longestAffix < 10 || isHashLabel(before)
}

// isHashLabel reports whether the last name in a text has one of publicLabels.
func isHashLabel(before string) bool {
	before = before[max(len(before)-maxLabel, 0):]
	end := skipBack(before, len(before), func(c byte) bool { return !isAlnum(c) })
	name := before[skipBack(before, end, isNameByte):end]
	return slices.ContainsFunc(splitWords(name), publicLabels.has)
}

// mayBeIdentifier reports whether a run that seems to be in a program's code may be an
// identifier. The run could instead be a key in a string that an earlier line opened, so a
// very random run counts as an identifier only if an operator or a bracket is beside it.
func mayBeIdentifier(before, run, after string) bool {
	p := countPairs(run)
	touchesCode := isOneOf(byteAt(before, len(before)-1), ".([&*!") ||
		isOneOf(byteAt(after, 0), ".,:;)[]{") ||
		strings.HasSuffix(strings.TrimRight(before, " "), " =") ||
		prefixOf(strings.TrimLeft(after, " "), "= ", ":=", "==", "!=", "{", "|", "&") != ""
	isVeryRandom := p.switches*3 >= p.all
	return all(run, isIdentifierByte) && !isDigit(run[0]) && (touchesCode || !isVeryRandom)
}

// isCalledOrFile reports whether arguments or a file's ending follow a run.
func isCalledOrFile(after string) bool {
	ending := skip(after, min(1, len(after)), isLower)
	hasEnding := byteAt(after, 0) == '.' && ending > 2 && !isAlnum(byteAt(after, ending))
	return byteAt(after, 0) == '(' || hasEnding
}

// isWrappedData reports whether a line is part of a block of base64, such as a
// certificate. It cannot be a private key, because NewFile has already masked those.
func (f *File) isWrappedData(index int) bool {
	width := base64Width(f.lines[index])
	if width == 0 {
		return false
	}
	continuesBlock := index > 0 && base64Width(f.lines[index-1]) >= minWrapped
	return continuesBlock ||
		width >= minWrapped && index+1 < len(f.lines) && base64Width(f.lines[index+1]) > 0
}

// base64Width returns the length of a line's base64, or 0 if the line holds anything else
// but quotes and the like at its ends.
func base64Width(line string) int {
	line = strings.Trim(strings.Replace(line, `\n`, "", 1), " \t\r\"'`+=\\\u00a0\ufeff")
	if !all(line, func(c byte) bool { return isAlnum(c) || c == '+' || c == '/' }) {
		return 0
	}
	return len(line)
}
