package commands

import (
	"strings"
	"testing"
	"unicode"
)

// displayWidth knows only the characters that these tests use.
func displayWidth(line string) (n int) {
	for _, r := range line {
		switch {
		case r == '\t':
			n += 8 - n%8
		case unicode.Is(unicode.Han, r), r == '🔥':
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}

// wantWithin fails for a line over the width, unless it is exactly one of the excused.
func wantWithin(t *testing.T, width int, text string, excused ...string) {
	t.Helper()
	for _, line := range excused {
		text = strings.ReplaceAll(text, "\n"+line+"\n", "\n")
	}
	for line := range strings.SplitSeq(text, "\n") {
		if displayWidth(line) > width {
			t.Errorf("a line is over %d columns: %q", width, line)
		}
	}
}
