package workspace

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// Limits on the text of a job, in bytes.
const (
	maxText       = 400_000
	maxWholeFiles = 150_000
	// requestRoom is what whole files leave for later rounds.
	requestRoom = 50_000
	// margin is kept for our own notes, which have to go in whatever the room.
	margin = 6_000
)

// A Manifest is the record of what a Gate let through, and what it did not.
type Manifest struct {
	Sent    []Sent    `json:"sent"`
	LeftOut []LeftOut `json:"left_out"`
}

// Sent is one piece of the text.
type Sent struct {
	Path   string `json:"path"`
	Part   string `json:"part"` // diff, file, lines N-M, search or list
	Bytes  int    `json:"bytes"`
	Masked int    `json:"masked,omitzero"` // how many secrets, or lines of one
	Round  int    `json:"round"`
}

// LeftOut is a file that was not sent. In round 1 it is one of those to be
// looked at; later it is one that Grok asked for.
type LeftOut struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	Round  int    `json:"round"`
}

// A Gate builds the text that Grok gets. It only ever appends, so that each
// round starts with the last one's text, which xAI has cached.
//
// A section starts with a line "=== KIND ...". Every other line starts with a
// line number, a diff's sign or "> ", so no file, person or model can forge one.
type Gate struct {
	Manifest
	Round int
	text  strings.Builder
}

// NewGate goes on from an earlier text, which may be empty.
func NewGate(text string, m Manifest) *Gate {
	g := &Gate{Manifest: m, Round: 1}
	g.text.WriteString(text)
	return g
}

// Text is all that is to be sent.
func (g *Gate) Text() string { return g.text.String() }

func (g *Gate) room() int { return maxText - margin - g.text.Len() }

// Full reports whether asking for more would be pointless.
func (g *Gate) Full() bool { return g.room() < 1000 }

// Note adds one line of our own.
func (g *Gate) Note(line string) { g.text.WriteString("=== " + line + "\n") }

// Quote adds the words of a person or of Grok under a heading.
func (g *Gate) Quote(heading, words string) {
	g.Note(heading)
	for _, line := range maskedLines(words) {
		g.text.WriteString("> " + line + "\n")
	}
}

// add appends a section about path if it fits in room, and reports whether it did.
func (g *Gate) add(path, part, section string, room int) bool {
	if len(section) > room {
		return false
	}
	g.text.WriteString(section)
	g.Sent = append(g.Sent, Sent{path, part, len(section), strings.Count(section, maskText), g.Round})
	return true
}

func (g *Gate) leaveOut(path string, why Reason) {
	g.LeftOut = append(g.LeftOut, LeftOut{path, why, g.Round})
}

// numbered is a section that shows lines of a file, the first being number from.
func numbered(path, about string, from int, lines []string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "=== file %q %s\n", path, about)
	for i, line := range lines {
		out.WriteString(strconv.Itoa(from+i) + "| " + line + "\n")
	}
	return out.String()
}

// numberedSize is about the size of wholeFile, and far cheaper than masking.
func numberedSize(path, text string) int {
	lines := strings.Count(text, "\n") + 1
	return len(`=== file "" (whole)`) + len(path) + len(text) + lines*len(strconv.Itoa(lines)+"| ")
}

func wholeFile(path, text string) string { return numbered(path, "(whole)", 1, maskedLines(text)) }

// noteLeftOut tells Grok what it has not seen, so that it does not call it missing.
func (g *Gate) noteLeftOut() {
	limit := g.text.Len() + margin/2
	for i, out := range g.LeftOut {
		note := fmt.Sprintf("not shown: %q (%s)", out.Path, out.Reason)
		if g.text.Len()+len(note) > limit {
			g.Note(fmt.Sprintf("not shown: %d more files", len(g.LeftOut)-i))
			return
		}
		g.Note(note)
	}
}

// Attach adds files that a person named, by their paths from the root.
func (g *Gate) Attach(ctx context.Context, t *Tree, paths []string) error {
	if t.Kind != InFolder {
		if err := t.list(ctx); err != nil {
			return err
		}
	}
	for _, path := range paths {
		text, why := t.named(ctx, path)
		if why == "" && !g.add(path, "file", wholeFile(path, text), g.room()) {
			why = noRoom
		}
		if why != "" {
			g.leaveOut(path, why)
		}
	}
	g.noteLeftOut()
	return nil
}
