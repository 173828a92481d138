// Package excerpt is the gate through which all text passes on its way to Grok.
//
// A prompt is a list of Excerpts. The functions that make one (Quote, Lines,
// Whole, Comparison.Excerpt and the rest) mask secrets and escape whatever is
// not printable, so an Excerpt holds only what may be sent. A Gate takes
// excerpts while they fit its budget, renders them, and records what it took
// and what was left out. A finding's quote is later located in those same
// excerpts; nothing is ever parsed back out of the prompt.
//
// Why a file was left out is a Code. The table in reason.go gives each its
// sentence and its policy. Files applies that policy to the paths that a person
// or Grok names.
package excerpt

import (
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/secrets"
)

// Limits on the text of a job, in bytes.
const (
	MaxText = 400_000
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
	Part   string `json:"part"` // such as diff, file, lines N-M, rules, search or list
	Bytes  int    `json:"bytes"`
	Masked int    `json:"masked,omitzero"` // how many secrets, or lines of one
	Round  int    `json:"round"`
	// InPart numbers the prompt that held it, if a review has more than one.
	InPart int `json:"in_part,omitzero"`
}

// LeftOut is a file that Grok did not see, or not all of. In round 1 it is one
// of those to be looked at; later it is one that Grok asked for.
type LeftOut struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	Round  int    `json:"round"`
	State  State  `json:"state" enum:"skipped,missed"`
	Code   Code   `json:"code"`
}

// NewLeftOut gives a file's code its state and its sentence.
func NewLeftOut(path string, why Code, round int) LeftOut {
	return LeftOut{ShowPath(path), why.Reason(path), round, why.State(), why}
}

// A Gate builds the text that Grok gets. It only ever appends, so that each
// round starts with the last one's text, which xAI may have cached.
type Gate struct {
	Manifest
	Round int
	Part  int // for Sent.InPart

	excerpts []Excerpt
	text     strings.Builder
}

// NewGate goes on from earlier excerpts, of which there may be none.
func NewGate(earlier []Excerpt, m Manifest) *Gate {
	g := &Gate{Manifest: m, Round: 1}
	g.Append(earlier)
	return g
}

// Append adds excerpts that have passed another gate, whatever the room.
func (g *Gate) Append(earlier []Excerpt) {
	for _, e := range earlier {
		g.append(e, e.String())
	}
}

// Text is all that is to be sent.
func (g *Gate) Text() string { return g.text.String() }

// Excerpts is what Text was rendered from.
func (g *Gate) Excerpts() []Excerpt { return g.excerpts }

// Room is how many more bytes the budget allows.
func (g *Gate) Room() int { return MaxText - margin - g.text.Len() }

// Full reports whether asking for more would be pointless.
func (g *Gate) Full() bool { return g.Room() < 1000 }

func (g *Gate) append(e Excerpt, rendered string) {
	g.excerpts = append(g.excerpts, e)
	g.text.WriteString(rendered)
}

// Note adds one line of our own, whatever the room.
func (g *Gate) Note(line string) { g.Quote(line, "") }

// Quote adds the words of a person or of Grok under a heading, whatever the room.
func (g *Gate) Quote(heading, words string) {
	e := Excerpt{Kind: KindNote, About: heading}
	if words != "" {
		t := Document{Text: words}.Split()
		e.Runs = []Run{t.run(Range{1, len(t.Lines)}, MaxText)}
	}
	g.append(e, e.String())
}

// Add appends an excerpt of a file if it fits in room, and reports whether it
// did. part is what the manifest calls it.
func (g *Gate) Add(e Excerpt, part string, room int) bool {
	rendered := e.String()
	if len(rendered) > min(room, g.Room()) {
		return false
	}
	g.append(e, rendered)
	g.Sent = append(g.Sent, Sent{ShowPath(string(e.Path)), part, len(rendered), strings.Count(rendered, secrets.Masked), g.Round, g.Part})
	return true
}

// LeaveOut records that a file was not sent, or not all of it.
func (g *Gate) LeaveOut(path string, why Code) {
	g.LeftOut = append(g.LeftOut, NewLeftOut(path, why, g.Round))
}

// NoteLeftOut tells Grok what it has not seen, so that it does not call it
// missing. Excluded and merged files, and those in .grokignore, are counted and
// not named.
func (g *Gate) NoteLeftOut(all []LeftOut) {
	limit, unnamed := g.text.Len()+margin/2, 0
	for _, out := range all {
		note := fmt.Sprintf("not shown: %q (%s)", out.Path, Escape(string(out.Reason)))
		if slices.Contains([]Code{Excluded, Merged, GrokIgnored, NewlyGrokIgnored}, out.Code) || g.text.Len()+len(note) > limit {
			unnamed++
		} else {
			g.Note(note)
		}
	}
	if unnamed > 0 {
		g.Note(fmt.Sprintf("not shown: %d more files", unnamed))
	}
}
