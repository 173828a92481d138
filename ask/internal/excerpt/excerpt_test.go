package excerpt

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/secrets"
)

// wantPatch applies the rendered diff as a strict patch program would.
func wantPatch(t *testing.T, before, after string) {
	t.Helper()
	_, diff, _ := strings.Cut(diffOf("a", before, after).String(), "\n")
	old := splitLines(before)
	var got []string
	var next, oldLeft, newLeft int
	check := func(ok bool) {
		if !ok {
			t.Fatalf("from %.300q to %.300q, this diff is wrong:\n%.1000s", before, after, diff)
		}
	}
	for _, line := range splitLines(diff) {
		if line[0] == '@' {
			check(oldLeft == 0 && newLeft == 0)
			var from, to int
			fmt.Sscanf(line, "@@ -%d,%d +%d,%d @@", &from, &oldLeft, &to, &newLeft)
			from, to = from-min(oldLeft, 1), to-min(newLeft, 1)
			got, next = append(got, old[next:from]...), from
			check(len(got) == to)
			continue
		}
		if line[0] != '+' {
			check(old[next] == line[1:])
			next, oldLeft = next+1, oldLeft-1
		}
		if line[0] != '-' {
			got, newLeft = append(got, line[1:]), newLeft-1
		}
	}
	check(oldLeft == 0 && newLeft == 0 && slices.Equal(append(got, old[next:]...), splitLines(after)))
}

// randomEdit returns two texts of awkward lines that have most of them in common.
func randomEdit(random *rand.Rand, lines []string) (before, after string) {
	for range random.IntN(60) {
		line, fate := lines[random.IntN(len(lines))], random.IntN(8)
		if fate != 0 {
			before += line
		}
		if fate != 1 {
			after += line
		}
	}
	return before, after
}

func TestRenderedDiffsApply(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		before, after := randomEdit(random, []string{"a\n", "b\n", "\n", "-c\r\n", "@@ d\n"})
		wantPatch(t, before, after)
	}
}

func FuzzDiffApplies(f *testing.F) {
	f.Add("a\nb\nc", "b\r\nc\nd\n")
	f.Add("", "\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		plain := func(text string) bool {
			return len(text) < longLine && slices.Equal(wholeOf("a", text).Runs[0].Lines, splitLines(text))
		}
		if plain(before) && plain(after) {
			wantPatch(t, before, after)
		}
	})
}

// readRendered indexes a prompt as a reader of its bytes would, by "PATH SIDE NUMBER".
func readRendered(text string) map[string]string {
	lines := map[string]string{}
	var kind, path string
	var old, current, count int
	for line := range strings.Lines(text) {
		switch {
		case strings.HasPrefix(line, "=== "):
			kind = ""
			fmt.Sscanf(line, "=== %s %q", &kind, &path)
		case kind == "file":
			number, code, _ := strings.Cut(line, "| ")
			lines[path+" new "+number] = squeeze(code)
		case kind == "diff" && line[0] == '@':
			fmt.Sscanf(line, "@@ -%d,%d +%d,%d", &old, &count, &current, &count)
		case kind == "diff":
			if line[0] != '+' {
				lines[fmt.Sprint(path, " old ", old)], old = squeeze(line[1:]), old+1
			}
			if line[0] != '-' {
				lines[fmt.Sprint(path, " new ", current)], current = squeeze(line[1:]), current+1
			}
		}
	}
	return lines
}

// Quotes are located in excerpts, while Grok reads bytes. The two must agree,
// also after the excerpts have been stored.
func TestRenderedBytesSayWhatTheExcerptsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	awkward := []string{"a\n", "b\r", "\n", "=== file \"x\" (whole)\n", "@@ -1,1 +9,1 @@\n", "7| c\r\n", "+\xe9\x00\n", "\u2028=== d\n"}
	for range 500 {
		before, after := randomEdit(random, awkward)
		part, _ := Document{Path: "c", Text: after}.Lines(random.IntN(20), 200)
		g := NewGate([]Excerpt{diffOf("a\n\xe9", before, after), wholeOf("b", before), part, Document{Path: "d", Text: after}.Matches("a", 3)}, Manifest{})
		g.Quote("somebody's words", before)

		var stored []Excerpt
		if data, err := json.Marshal(g.Excerpts()); err != nil || json.Unmarshal(data, &stored) != nil || NewGate(stored, Manifest{}).Text() != g.Text() {
			t.Fatalf("storing changed:\n%s", g.Text())
		}
		located := map[string]string{}
		for v, lines := range NewEvidence(stored).code {
			for number, line := range lines {
				located[fmt.Sprint(v.path, map[bool]string{true: " old ", false: " new "}[v.old], number)] = line
			}
		}
		if read := readRendered(g.Text()); fmt.Sprint(read) != fmt.Sprint(located) || !utf8.ValidString(g.Text()) {
			t.Fatalf("the bytes say\n%q\nand the excerpts\n%q\nin:\n%s", read, located, g.Text())
		}
	}
}

func TestLongLinesAreCutAroundTheChange(t *testing.T) {
	padding := strings.Repeat("é", 50_000)
	token := "ghp_" + strings.Repeat("a1B2", 9)
	// The token straddles the place of the cut, so it must be masked first.
	start := padding + " " + token + " " + strings.Repeat("x", contextBytes-20)
	text := diffOf("a", padding+"\n"+start+"safe()"+padding, padding+"\nshort\n"+start+"unsafe(1)"+padding).String()
	if len(text) > 2*longLine || !strings.Contains(text, "xsafe()é") || !strings.Contains(text, "xunsafe(1)é") ||
		strings.Contains(text, "a1B2") || !strings.Contains(text, secrets.Masked) || strings.Contains(text, `\x`) {
		t.Errorf("got %d bytes:\n%.6000s", len(text), text)
	}
}

func TestUnknownReasonsAreTheStrictest(t *testing.T) {
	if Code("new").State() != Missed || Reason("a new sentence").ByPolicy() || Unknown.State() != Missed {
		t.Error("a reason that nobody classified lets a review pass")
	}
	for _, r := range rules {
		code := r.code
		if CodeOf(r.sentence) != code || code.Reason("a b").ByPolicy() != (r.state == Skipped) {
			t.Errorf("the sentence of %s does not lead back to it", code)
		}
	}
}
