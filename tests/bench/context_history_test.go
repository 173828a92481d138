package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// A change of more than maxSmall files is large. One of more than maxLarge is
// passed over, since the baseline sends only a part of it.
const maxSmall, maxLarge = 20, 100

// A history is a scratch clone of a repository, which leaves the original as it is.
type history struct {
	b    *testing.B
	home *harness.Home
	dir  string
}

// A change is one commit, or a range of them.
type change struct {
	base, head string
	files      []string
}

func cloneHistory(b *testing.B, source string) history {
	home := harness.NewHome(b)
	h := history{b, home, home.Path("work")}
	h.git("clone", "--quiet", "--shared", source, ".")
	return h
}

func (h history) git(args ...string) string {
	out := harness.Run(h.b, h.home.Command("git", append([]string{"-c", "core.quotePath=false"}, args...)...))
	if out.Code != 0 {
		h.b.Fatalf("git %s: %s", args, out.Stderr)
	}
	return out.Stdout
}

func (h history) lines(args ...string) []string {
	return strings.FieldsFunc(h.git(args...), func(r rune) bool { return r == '\n' })
}

func (h history) checkOut(commit string) { h.git("checkout", "--quiet", "--force", "--detach", commit) }

func (h history) change(base, head string) change {
	return change{base, head, h.lines("diff", "--name-only", base, head)}
}

// commits returns the newest count small commits, from start back, that touch
// a language with a resolver. Merges are left out.
func (h history) commits(start string, count int) (all []change) {
	for _, line := range h.lines("rev-list", "--parents", "--min-parents=1", "--max-parents=1", start) {
		head, base, _ := strings.Cut(line, " ")
		if len(all) == count {
			break
		} else if c := h.change(base, head); len(c.files) <= maxSmall && slices.ContainsFunc(c.files, isResolvable) {
			all = append(all, c)
		}
	}
	return all
}

// ranges cuts the first-parent history, from start back, into count large changes.
func (h history) ranges(start string, count int) (all []change) {
	commits := h.lines("rev-list", "--first-parent", start)
	for head, base := 0, 1; base < len(commits) && len(all) < count; base++ {
		if c := h.change(commits[base], commits[head]); len(c.files) > maxSmall {
			if head = base; len(c.files) <= maxLarge && slices.ContainsFunc(c.files, isResolvable) {
				all = append(all, c)
			}
		}
	}
	return all
}

var hunkHeader = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// added returns the numbers of the lines that git says a change adds, by path.
func (h history) added(c change) map[string][]int {
	added, file := map[string][]int{}, ""
	for _, line := range h.lines("diff", "--unified=0", "--find-renames", "--output-indicator-new=>", c.base, c.head) {
		if name, ok := strings.CutPrefix(line, "+++ b/"); ok {
			file = strings.TrimSuffix(name, "\t")
		} else if hunk := hunkHeader.FindStringSubmatch(line); hunk != nil {
			first, count := 0, 1
			fmt.Sscan(hunk[1]+" "+hunk[2], &first, &count) // a count of 1 is left out
			for n := range count {
				added[file] = append(added[file], first+n)
			}
		}
	}
	return added
}

var sectionHeading = regexp.MustCompile(`^=== (diff|file) ("(?:[^"\\]|\\.)*")`)

// shownLines returns the lines of present code that a prompt holds.
func shownLines(prompt string) map[place]bool {
	shown, kind, next := map[place]bool{}, "", place{}
	for line := range strings.Lines(prompt) {
		if heading := sectionHeading.FindStringSubmatch(line); heading != nil {
			kind = heading[1]
			next.Path, _ = strconv.Unquote(heading[2])
		} else if strings.HasPrefix(line, "=== ") {
			kind = ""
		} else if hunk := hunkHeader.FindStringSubmatch(line); hunk != nil {
			next.Line, _ = strconv.Atoi(hunk[1])
		} else if number, _, _ := strings.Cut(line, "|"); kind == "file" {
			next.Line, _ = strconv.Atoi(number)
			shown[next] = true
		} else if kind == "diff" && line[0] != '-' {
			shown[next] = true
			next.Line++
		}
	}
	return shown
}
