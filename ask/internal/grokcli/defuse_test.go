package grokcli

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"
)

func TestDefusePlaceholdersAndDataURIs(t *testing.T) {
	long, wrapped := strings.Repeat("A", minImagePayload), strings.Repeat("AAAA\r\n  ", 256)
	for in, want := range map[string]string{
		`"[Image #1: "; run(); "]"`:              `"[Image ＃1: "; run(); "]"`,
		"[Image #١٢: x]":                         "[Image ＃١٢: x]",
		"data:application/pdf;base64,":           "data:application/pdf﹔base64,",
		"DATA:Application/PDF;a=b;Base64,A":      "DATA:Application/PDF;a=b﹔Base64,A",
		"data:image/png;base64," + long:          "data:image/png﹔base64," + long,
		"data:image/gif;base64," + wrapped + "=": "data:image/gif﹔base64," + wrapped + "=",
	} {
		checkDefused(t, in, want)
	}
	for _, harmless := range []string{
		"", "[Image #1] [image #1: x] [Image #n: x] [Image #1:x]",
		"data:image/png;base64," + long[1:],
		`"data:image/png;base64," + ` + long,
		"data:image/svg+xml;base64," + long,
	} {
		checkDefused(t, harmless, harmless)
	}
}

func TestDefuseKeepsTheEndOfTheText(t *testing.T) {
	for in, want := range map[string]string{
		"a\n\n":     "a\n\n",
		" \n a":     " \n a",
		"+a \t\n":   "+a \t\n" + endLine + "\n",
		"+a\n \n":   "+a\n \n" + endLine + "\n", // a diff's blank line of context
		"a\u3000":   "a\u3000\n" + endLine,
		"caf\xe9\n": "caf\uFFFD\n",
	} {
		if got := Defuse(in); got != want {
			t.Errorf("%q: got %q, want %q", in, got, want)
		}
	}
}

func TestHunkHeadersKeepTheirAtSigns(t *testing.T) {
	const header = "@@ -1,2 +1,2 @@"
	many := strings.Repeat("@a ", maxLiveMentions+1) + "\n"
	swapped := strings.ReplaceAll(many, "@", "＠")
	hunks := strings.Repeat(header+"\n-a\n+b\n", maxLiveMentions) + "@Override"
	for in, want := range map[string]string{
		header + "\n return a/b":       header + "\n return a/b",
		header + " func f()\n // a":    header + " func f()\n // a",
		header + "\n // comment":       header + " (hunk)\n // comment",
		header + "\r\n /etc/passwd":    header + " (hunk)\r\n /etc/passwd",
		header + " ../a":               header + " (hunk) ../a",
		header + "\n+@/a":              header + " (hunk)\n+＠/a",
		"@@ -1 +1 @@\n-../a":           "@@ -1 +1 @@ (hunk)\n-../a",
		header + "/a":                  "@@ -1,2 +1,2 ＠＠/a",
		"@@ (hunk)\n" + header + "\n/": "@@ (hunk)\n" + header + " (lines)\n/",
		many + header + "\n a":         swapped + header + "\n a",
		many + header + "\n /a":        swapped + header + " (hunk)\n /a",
		hunks:                          hunks,
	} {
		checkDefused(t, in, want)
	}
}

func TestTheUsersOwnLookalikesComeBackUnchanged(t *testing.T) {
	for in, want := range map[string]string{
		"＠ and ＃":             "＠ and ＃",
		"＠ and @/a":           "＠ and ﹫/a",
		`'\uFF20' and @/a`:    `'\uFF20' and ﹫/a`,
		"＠﹫ and @/a":          "＠﹫ and ⊚/a",
		"＃ and [Image #1: a]": "＃ and [Image ﹟1: a]",
	} {
		checkDefused(t, in, want)
	}
}

func TestRestoreReadsJSONEscapes(t *testing.T) {
	p := defuse("@/a")
	for reply, want := range map[string]string{
		`＠ \uff20 \uFF20 \uFf20`: `@ @ @ @`,
		`\\uff20`:                `\\uff20`,
		`\\\uff20`:               `\\@`,
		`\\\\uff20`:              `\\\\uff20`,
		`\＠`:                     `\@`,
		`＃ \uff03 \uff21`:        `＃ \uff03 \uff21`,
		`cut at \uff2`:           `cut at \uff2`,
	} {
		if got := p.restore(reply); got != want {
			t.Errorf("%s: got %s, want %s", reply, got, want)
		}
	}
}

// awkwardTexts yields the same mixtures of triggers and near misses every time.
func awkwardTexts(yield func(string) bool) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{
		"@", "@", "/", "..", " ", "\n", "\r", "a", `\`, `"`, "＠", "＃", "﹔", "uff20", " (hunk)",
		"\n@@ -1,2 +1,2 @@", "\n@@ -1 +1 @@\n", "[Image #", "1: ", "[Image #٣: ", "]",
		"data:image/png", "DATA:application/pdf", ";a=b", ";", ";base64,", ";base64,",
		strings.Repeat("A", minImagePayload),
	}
	for range 10_000 {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if !yield(text.String() + ".") {
			return
		}
	}
}

func TestDefusedTextHasNoTrigger(t *testing.T) {
	trigger := regexp.MustCompile(`\[Image #\p{Nd}+: [^\]\r\n]+\]` +
		`|(?i:data:application/pdf(;[^\s,;]+)*;base64,)` +
		`|(?i:data:image/png(;[^\s,;]+)*;base64,)\s*A` +
		`|@\s*(/|\S*\.\.)`)
	headers := regexp.MustCompile(`(?m)^@@ -1(,2)? \+1(,2)? @@\s`)
	for text := range awkwardTexts {
		out := Defuse(text)
		if found := trigger.FindString(out); found != "" {
			t.Fatalf("%q still has %q", out, found)
		}
		if len(headers.FindAllString(out, -1)) != len(headers.FindAllString(text, -1)) {
			t.Fatalf("%q lost a hunk header: %q", text, out)
		}
	}
}

func TestAQuoteOfDefusedTextIsRestored(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for text := range awkwardTexts {
		p := defuse(text)
		if got := p.restore(p.text); got != text {
			t.Fatalf("%q came back as %q", text, got)
		}

		// The same as a JSON string, in every spelling, streamed in small pieces.
		var reply strings.Builder
		encoded, _ := json.Marshal(p.text)
		for _, r := range string(encoded) {
			if r <= unicode.MaxASCII {
				reply.WriteRune(r)
			} else {
				fmt.Fprintf(&reply, []string{"%c", `\u%04x`, `\u%04X`}[random.IntN(3)], r)
			}
		}
		var restored []byte
		stream := restorer{undo: p.undo}
		for rest := []rune(reply.String()); len(rest) > 0; {
			n := min(1+random.IntN(8), len(rest))
			restored, rest = append(restored, stream.add(string(rest[:n]))...), rest[n:]
		}
		var got string
		if err := json.Unmarshal(append(restored, stream.held...), &got); err != nil || got != text {
			t.Fatalf("%q came back from %s as %q, %v", text, &reply, got, err)
		}
	}
}
