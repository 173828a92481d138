package grokcli

import (
	"strings"
	"unicode"
)

const (
	inertAt       = '\uFF20' // FULLWIDTH COMMERCIAL AT
	mentionNotice = "In it, the character \uFF20 stands for an ordinary at sign; read it as one.\n"

	// The CLI spends about 0.6 ms looking up each mention that is left.
	maxLiveMentions = 1000
)

// defuseMentions stops the CLI from attaching files that the text names.
//
// The CLI takes the word after any "@", skipping white space and further "@"s,
// joins it to its working directory and sends that file to the model, with or
// without tools. That directory is empty, so only an absolute path or one with
// ".." can name a file; the "@" before such a word is swapped for a lookalike.
func defuseMentions(text string) (_ string, changed bool) {
	count := strings.Count(text, "@")
	if count == 0 {
		return text, false
	}
	if count > maxLiveMentions {
		return strings.ReplaceAll(text, "@", string(inertAt)), true
	}
	// Walking backwards, next describes the word that follows position i.
	var next struct{ hasDots, hasSlash, startsPlain bool }
	runes := []rune(text)
	after := ' '
	for i := len(runes) - 1; i >= 0; i-- {
		r := runes[i]
		if r == '@' && (next.hasDots || next.hasSlash && !next.startsPlain) {
			runes[i], changed = inertAt, true
		}
		if !unicode.IsSpace(r) {
			// Only ASCII space is trusted to end a word.
			if after == ' ' || after == '\t' || after == '\n' {
				next.hasDots, next.hasSlash, next.startsPlain = false, false, false
			}
			next.hasDots = next.hasDots || r == '.' && after == '.'
			next.hasSlash = next.hasSlash || r == '/'
			if r != '@' {
				next.startsPlain = r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
			}
		}
		after = r
	}
	return string(runes), changed
}

func restoreMentions(text string) string { return strings.ReplaceAll(text, string(inertAt), "@") }
