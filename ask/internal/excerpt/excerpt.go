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

const (
	KindNote Kind = "note" // our words, and perhaps a quote of somebody else's
	KindDiff Kind = "diff"
	KindFile Kind = "file"
	KindList Kind = "list"
	// KindRules is a file from the base, so its lines are not the code under review.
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
	// Digest is that of the whole Document, for telling later whether it has changed.
	// It is never sent.
	Digest string `json:"digest,omitzero"`
}

// A Side is the version of a file that a diff's lines are in.
type Side string

const (
	Both    Side = ""
	OldOnly Side = "old"
	NewOnly Side = "new"
)

// A Run is successive lines, masked and escaped.
type Run struct {
	Side Side `json:"side,omitzero"`
	// Old and New number the first line in each version. In a version that the
	// run is not in, that is the line that follows. Only a diff has an old one.
	Old   int      `json:"old,omitzero"`
	New   int      `json:"new,omitzero"`
	Lines []string `json:"lines"`
}

// End returns the numbers of the lines after the run.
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
	inHunk := 0 // runs that are left of the current one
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

// writeHunkHeader heads the leading runs that follow each other with no gap,
// and returns how many they are.
func writeHunkHeader(out *strings.Builder, runs []Run) (count int) {
	first := runs[0]
	old, current := first.Old, first.New
	for ; count < len(runs) && runs[count].Old == old && runs[count].New == current; count++ {
		old, current = runs[count].End()
	}
	// A side with no lines gives the number of the line before, as git does.
	fmt.Fprintf(out, "@@ -%d,%d +%d,%d @@\n", min(first.Old, old-1), old-first.Old, min(first.New, current-1), current-first.New)
	return count
}

// LongestLine is the length of the excerpt's longest line.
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
	room := 0
	for _, run := range e.Runs {
		for room -= hunkHeader; len(run.Lines) > 0; {
			if len(run.Lines[0])+2 > room {
				pieces, room = append(pieces, Excerpt{Kind: e.Kind, Path: e.Path, About: e.About, Digest: e.Digest}), limit-hunkHeader
			}
			count := 0
			for ; count < len(run.Lines) && (count == 0 || len(run.Lines[count])+2 <= room); count++ {
				room -= len(run.Lines[count]) + 2
			}
			taken, last := Run{run.Side, run.Old, run.New, run.Lines[:count]}, &pieces[len(pieces)-1]
			last.Runs, run.Lines = append(last.Runs, taken), run.Lines[count:]
			run.Old, run.New = taken.End()
		}
	}
	return pieces
}

// Listing is an excerpt that names some of the total entries of a directory.
func Listing(dir string, names []string, total int) Excerpt {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return Excerpt{KindList, repo.Name(dir), fmt.Sprintf("%d of %d entries", len(names), total), []Run{{Lines: quoted}}, ""}
}

// Escape writes as \xNN or \uNNNN whatever a terminal would drop or obey, and
// every byte that is not UTF-8. Then a preview and the model see the same, and
// no encoding is guessed.
func Escape(line string) string {
	if !strings.ContainsFunc(line, func(r rune) bool { return r == utf8.RuneError || isHidden(r) }) {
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

func isHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\t' || r == 0x7f
	}
	return r == '\uFEFF' || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// ShowPath escapes a path that is not UTF-8, which JSON cannot carry.
func ShowPath(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return Escape(path)
}

// readPath returns the path that Grok means when it copies one from a heading,
// with its quotes or its escapes.
func readPath(copied string) string {
	if path, err := strconv.Unquote(`"` + strings.Trim(copied, `"`) + `"`); err == nil {
		return path
	}
	return copied
}
