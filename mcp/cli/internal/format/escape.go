package format

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// maxTextRunes bounds each untrusted text, so that an alert stays near the 4,096
// characters of an annotation, and its fix is not cut off.
const maxTextRunes = 1500

var (
	// commandStart matches the start of a workflow command. A runner ignores white space
	// before it.
	commandStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[\t\p{Z}]*::`)
	})
	// markupStart matches the first two characters of a tag, a mention, a reference
	// to an issue, a link's target or a URL's host.
	markupStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`<[\pL/!?]|@[\pL\d_]|#\d|\]\(|://`)
	})
)

// Defuse breaks up both forms of GitHub's workflow commands with a space: "::" at
// the start of a line, and "##[" anywhere. It first drops invisible characters,
// which could hide a command from us and not from the runner.
//
// It does not enclose text in stop-commands, since stdout and stderr reach the
// runner in no fixed order, and a killed process would leave commands off.
func Defuse(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	text = strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return r
	}, text)
	text = commandStart().ReplaceAllStringFunc(text, func(start string) string {
		return strings.TrimSuffix(start, ":") + " :"
	})
	return strings.ReplaceAll(text, "##[", "## [")
}

func truncate(text string) string {
	if short := fmt.Sprintf("%.*s", maxTextRunes, text); short != text {
		return short + "…"
	}
	return text
}

// oneLine joins untrusted text into one line. GitLab's quick actions and Markdown's
// blocks take effect only at the start of a line.
func oneLine(text string) string {
	return strings.Join(strings.Fields(Defuse(truncate(text))), " ")
}

// plainText escapes text for a plain-text field. In case a viewer renders markup there,
// it breaks up each tag, link and mention with a space.
func plainText(text string) string {
	return markupStart().ReplaceAllStringFunc(oneLine(text), func(start string) string {
		return start[:1] + " " + start[1:]
	})
}

// codeSpan escapes text for Markdown, as inline code. Backslashes would stop markup, but
// not the mentions, references and bare links that GitHub and GitLab add afterwards.
func codeSpan(text string) string {
	// With no backtick inside, every renderer agrees on where the span ends.
	text = strings.ReplaceAll(oneLine(text), "`", "'")
	if text == "" {
		return "(none)"
	}
	return "`" + text + "`"
}
