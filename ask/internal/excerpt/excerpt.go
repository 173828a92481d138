package excerpt

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/repo"
)

// A Kind says how an Excerpt is rendered.
type Kind string

// The kinds of excerpt.
const (
	KindNote Kind = "note" // a line of ours, perhaps followed by a person's or Grok's words
	KindDiff Kind = "diff" // a unified diff
	KindFile Kind = "file" // numbered lines of a file
	KindList Kind = "list" // the names in a directory
	// KindRules is numbered lines of a rules file from the base, which is not under review.
	KindRules Kind = "rules"
)

// An Excerpt is one section of a prompt.
//
// It is rendered as a line that starts with "=== ", and then its runs. Every
// line of a run starts with a line number, a diff's sign or "> ", so no file,
// person or model can forge a section.
type Excerpt struct {
	Kind  Kind      `json:"kind"`
	Path  repo.Name `json:"path,omitzero"`
	About string    `json:"about"`
	Runs  []Run     `json:"runs,omitzero"`
	// Digest identifies the whole Document, so that a later review can tell whether it has
	// changed. It is never sent.
	Digest string `json:"digest,omitzero"`
}

// A Side says which versions of a file have the lines of a Run.
type Side string

// The sides: unchanged, removed and added lines.
const (
	Both    Side = ""
	OldOnly Side = "old"
	NewOnly Side = "new"
)

// A Run is successive lines, masked and escaped.
type Run struct {
	Side Side `json:"side,omitzero"`
	// Old and New are the numbers of the first line in each version. For a version that lacks
	// the run, the number is that of the line after the gap. Old is set only in a diff.
	Old   int      `json:"old,omitzero"`
	New   int      `json:"new,omitzero"`
	Lines []string `json:"lines"`
}

// End returns the number, in each version, of the line after the run.
func (r Run) End() (old, current int) {
	old, current = r.Old, r.New
	if r.Side != NewOnly {
		old += len(r.Lines)
	}
	if r.Side != OldOnly {
		current += len(r.Lines)
	}
	return old, current
}

// String renders the excerpt as Grok gets it.
func (e Excerpt) String() string {
	var out strings.Builder
	if e.Kind == KindNote {
		fmt.Fprintf(&out, "=== %s\n", e.About)
	} else {
		fmt.Fprintf(&out, "=== %s %q (%s)\n", e.Kind, e.Path, e.About)
	}
	inHunk := 0 // how many runs of the current hunk are left
	for i, run := range e.Runs {
		prefix := "> "
		if e.Kind == KindDiff {
			if inHunk == 0 {
				inHunk = writeHunkHeader(&out, e.Runs[i:])
			}
			prefix, inHunk = run.Side.sign(), inHunk-1
		}
		for n, line := range run.Lines {
			if e.Kind == KindFile || e.Kind == KindRules {
				prefix = strconv.Itoa(run.New+n) + "| "
			}
			out.WriteString(prefix)
			out.WriteString(line)
			out.WriteByte('\n')
		}
	}
	return out.String()
}

// sign returns the character that starts each line of this side in a unified diff.
func (s Side) sign() string {
	switch s {
	case Both:
		return " "
	case OldOnly:
		return "-"
	case NewOnly:
		return "+"
	}
	return ""
}

// writeHunkHeader writes the "@@" line for the hunk that starts at runs[0], and returns
// how many runs are in that hunk. A gap in the line numbers ends a hunk.
func writeHunkHeader(out *strings.Builder, runs []Run) (count int) {
	first := runs[0]
	old, current := first.Old, first.New
	for ; count < len(runs) && runs[count].Old == old && runs[count].New == current; count++ {
		old, current = runs[count].End()
	}
	// A side with no lines gives the number of the line before, as git does.
	oldStart, newStart := min(first.Old, old-1), min(first.New, current-1)
	fmt.Fprintf(out, "@@ -%d,%d +%d,%d @@\n", oldStart, old-first.Old, newStart, current-first.New)
	return count
}

// LongestLine returns the length in bytes of the excerpt's longest line.
func (e Excerpt) LongestLine() (longest int) {
	for _, run := range e.Runs {
		for _, line := range run.Lines {
			longest = max(longest, len(line))
		}
	}
	return longest
}

// SplitDiff cuts a diff between lines, into pieces whose hunks take at most limit
// bytes. A line that is over limit gets a piece of its own.
func (e Excerpt) SplitDiff(limit int) (pieces []Excerpt) {
	const hunkHeader = len("@@ -00000000,0000000 +00000000,0000000 @@\n")
	size := func(line string) int { return len(line) + len("+\n") }
	heading := Excerpt{Kind: e.Kind, Path: e.Path, About: e.About, Digest: e.Digest}
	room := 0
	for _, run := range e.Runs {
		room -= hunkHeader
		for len(run.Lines) > 0 {
			if size(run.Lines[0]) > room {
				pieces, room = append(pieces, heading), limit-hunkHeader
			}
			count := 0
			for count < len(run.Lines) && (count == 0 || size(run.Lines[count]) <= room) {
				room -= size(run.Lines[count])
				count++
			}
			taken := Run{run.Side, run.Old, run.New, run.Lines[:count]}
			last := &pieces[len(pieces)-1]
			last.Runs = append(last.Runs, taken)
			run.Lines = run.Lines[count:]
			run.Old, run.New = taken.End()
		}
	}
	return pieces
}

// Listing returns an excerpt that names some of a directory's entries, and gives their total.
func Listing(dir string, names []string, total int) Excerpt {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	about := fmt.Sprintf("%d of %d entries", len(names), total)
	return Excerpt{Kind: KindList, Path: repo.Name(dir), About: about, Runs: []Run{{Lines: quoted}}}
}

// Escape replaces with \xNN or \uNNNN each character that a terminal would drop or obey,
// and each byte that is not UTF-8. A preview then shows exactly what the model gets, and
// nobody has to guess an encoding.
func Escape(line string) string {
	mayNeedEscape := func(r rune) bool { return r == utf8.RuneError || isHidden(r) }
	if !strings.ContainsFunc(line, mayNeedEscape) {
		return line
	}
	var out strings.Builder
	for line != "" {
		r, size := utf8.DecodeRuneInString(line)
		switch {
		case r == '\r':
			out.WriteString(`\r`)
		case size == 1 && (r == utf8.RuneError || isHidden(r)):
			fmt.Fprintf(&out, `\x%02x`, line[0])
		case isHidden(r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteString(line[:size])
		}
		line = line[size:]
	}
	return out.String()
}

// isHidden reports whether a character is invisible, or changes how text is displayed.
func isHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' || r == 0x7f
	}
	return r == '\uFEFF' || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// ShowPath returns a path in a form that JSON can carry: escaped, if it is not UTF-8.
func ShowPath(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return Escape(path)
}

// unquotePath returns the path that Grok means by one that it copied from a heading, perhaps
// with the heading's quotes and escapes.
func unquotePath(copied string) string {
	if path, err := strconv.Unquote(`"` + strings.Trim(copied, `"`) + `"`); err == nil {
		return path
	}
	return copied
}
