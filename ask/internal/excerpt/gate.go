// Package excerpt is the gate through which all text passes on its way to Grok.
//
// A prompt is a list of [Excerpt] values. A file becomes one in four steps:
//
//  1. [Files] reads the file by an untrusted path, or refuses it with a [Code].
//  2. [Decode] turns the bytes into a [Document], whose secrets are still in it.
//  3. A method such as [Document.Whole], [Text.Excerpt] or [Comparison.Excerpt] takes
//     some of its lines. Each masks a line first, and only then cuts it if it is long,
//     and escapes whatever is not printable.
//  4. [Gate.Add] renders the excerpt if it fits the budget, and lists it in the [Manifest].
//
// Words that are not from a file enter through [Gate.Quote], which masks them likewise.
// A file that is not sent goes to [Gate.LeaveOut]. The table in reason.go gives its Code a
// sentence, and says whether a review can approve without the file. When Grok has
// answered, [Evidence] locates each finding's quote in the excerpts that were sent.
//
// # Invariants
//
//   - An Excerpt's lines are fit to send. A Document and a Text are not.
//   - Every line of outside text is rendered behind a prefix, so none can forge a heading.
//   - A Gate only appends, and nothing is ever parsed back out of the rendered prompt.
//
// A Gate, a Files and a Text are each for one goroutine at a time.
package excerpt

import (
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/secrets"
)

// Limits on the text of a job, in bytes.
const (
	// MaxText is the most that one prompt may hold.
	MaxText = 400_000
	// noteReserve is the part of MaxText that is kept for notes, which even a full gate takes.
	noteReserve = 6_000
)

// A Manifest records what a Gate let through, and what was left out.
type Manifest struct {
	Sent    []Sent    `json:"sent"`
	LeftOut []LeftOut `json:"left_out"`
}

// Sent describes one excerpt of a file that was sent.
type Sent struct {
	Path   string `json:"path"`
	Part   string `json:"part"` // such as diff, file, lines N-M, rules, search or list
	Bytes  int    `json:"bytes"`
	Masked int    `json:"masked,omitzero"` // how many secrets, or lines of one
	Round  int    `json:"round"`
	// InPart is the number of the prompt that held the excerpt, if a review has several.
	InPart int `json:"in_part,omitzero"`
}

// LeftOut describes a file that Grok did not see, or saw only part of. In round 1 the file
// was among those to be looked at. In a later round, Grok had asked for it.
type LeftOut struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	Round  int    `json:"round"`
	State  State  `json:"state" enum:"skipped,missed"`
	Code   Code   `json:"code"`
}

// NewLeftOut returns the record of a file that was left out, with its code's state and sentence.
func NewLeftOut(path string, why Code, round int) LeftOut {
	return LeftOut{ShowPath(path), why.Reason(path), round, why.State(), why}
}

// A Gate builds the text that Grok gets. It only ever appends, so that each
// round starts with the last one's text, which xAI may have cached.
type Gate struct {
	Manifest
	// Round and Part are copied to each new entry of the Manifest.
	Round int
	Part  int

	excerpts []Excerpt
	text     strings.Builder
}

// NewGate returns a gate that already holds the earlier excerpts, if any, and their manifest.
func NewGate(earlier []Excerpt, m Manifest) *Gate {
	g := &Gate{Manifest: m, Round: 1}
	g.Append(earlier)
	return g
}

// Append adds excerpts that have passed another gate, without checking the budget.
func (g *Gate) Append(earlier []Excerpt) {
	for _, e := range earlier {
		g.append(e, e.String())
	}
}

// Text returns the rendered prompt.
func (g *Gate) Text() string { return g.text.String() }

// Excerpts returns what Text was rendered from.
func (g *Gate) Excerpts() []Excerpt { return g.excerpts }

// Room returns how many more bytes the budget allows.
func (g *Gate) Room() int { return MaxText - noteReserve - g.text.Len() }

// Full reports whether too little room is left for another excerpt to be useful.
func (g *Gate) Full() bool { return g.Room() < 1000 }

func (g *Gate) append(e Excerpt, rendered string) {
	g.excerpts = append(g.excerpts, e)
	g.text.WriteString(rendered)
}

// Note adds one line of our own, without checking the budget. The line is not masked.
func (g *Gate) Note(line string) { g.Quote(line, "") }

// Quote adds the masked words of a person or of Grok under a heading, without checking the
// budget.
func (g *Gate) Quote(heading, words string) {
	e := Excerpt{Kind: KindNote, About: heading}
	if words != "" {
		t := Document{Text: words}.Split()
		e.Runs = []Run{t.run(Range{1, len(t.Lines)}, MaxText)}
	}
	g.append(e, e.String())
}

// Add appends an excerpt of a file if it fits both in room and in the budget, and reports
// whether it did. part becomes its Sent.Part.
func (g *Gate) Add(e Excerpt, part string, room int) bool {
	rendered := e.String()
	if len(rendered) > min(room, g.Room()) {
		return false
	}
	g.append(e, rendered)
	g.Sent = append(g.Sent, Sent{
		Path:   ShowPath(string(e.Path)),
		Part:   part,
		Bytes:  len(rendered),
		Masked: strings.Count(rendered, secrets.Masked),
		Round:  g.Round,
		InPart: g.Part,
	})
	return true
}

// LeaveOut records that a file was not sent, or not all of it.
func (g *Gate) LeaveOut(path string, why Code) {
	g.LeftOut = append(g.LeftOut, NewLeftOut(path, why, g.Round))
}

// NoteLeftOut tells Grok which files it has not seen, so that it does not report them as
// missing. Excluded and merged files, those in .grokignore, and those for which there is no
// more room are counted but not named.
func (g *Gate) NoteLeftOut(all []LeftOut) {
	neverNamed := []Code{Excluded, Merged, GrokIgnored, NewlyGrokIgnored}
	limit, unnamed := g.text.Len()+noteReserve/2, 0
	for _, out := range all {
		note := fmt.Sprintf("not shown: %q (%s)", out.Path, Escape(string(out.Reason)))
		if slices.Contains(neverNamed, out.Code) || g.text.Len()+len(note) > limit {
			unnamed++
		} else {
			g.Note(note)
		}
	}
	if unnamed > 0 {
		g.Note(fmt.Sprintf("not shown: %d more files", unnamed))
	}
}
