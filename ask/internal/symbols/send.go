package symbols

import (
	"maps"
	"slices"
	"strconv"

	"codex-grok-mcp/ask/internal/excerpt"
)

// A Part labels pieces in their headings and in the manifest.
type Part string

// The parts.
const (
	Enclosing   Part = "enclosing code"
	Definitions Part = "definitions"
	Callers     Part = "callers"
)

const (
	// headingBytes is about the size of a section's heading, without its path.
	headingBytes = 40
	// Send gives up after maxOversized pieces that do not fit, to save masking the rest.
	maxOversized = 50
)

// A fileLine identifies one line of a file in the version under review.
type fileLine struct {
	path string
	n    int
}

// Send adds pieces to a gate, in order, while they fit in room, and returns
// the bytes that they took. Each file gets one section, which leaves out the
// lines that the gate already has.
func Send(gate *excerpt.Gate, pieces []Piece, part Part, room int) (used int) {
	var files []*file
	sent, chosen := sentLines(gate), map[*file]map[int]bool{}
	left, oversized := min(room, gate.Room()), 0
	for _, p := range pieces {
		lines, size := p.missing(sent, chosen[p.file])
		if chosen[p.file] == nil {
			size += headingBytes + len(p.file.doc.Path)
		}
		if len(lines) == 0 {
			continue
		}
		if size > left {
			if oversized++; oversized == maxOversized {
				break
			}
			continue
		}
		if chosen[p.file] == nil {
			files, chosen[p.file] = append(files, p.file), map[int]bool{}
		}
		maps.Copy(chosen[p.file], lines)
		left -= size
	}
	before := gate.Room()
	for _, f := range files {
		e := f.text.Excerpt(string(part), ranges(chosen[f])...)
		gate.Add(e, string(part), room-(before-gate.Room()))
	}
	return before - gate.Room()
}

// sentLines returns the text of each line that a gate already has, other than removed lines.
func sentLines(gate *excerpt.Gate) map[fileLine]string {
	sent := map[fileLine]string{}
	for _, e := range gate.Excerpts() {
		if e.Kind != excerpt.KindDiff && e.Kind != excerpt.KindFile {
			continue
		}
		for _, run := range e.Runs {
			if run.Side == excerpt.OldOnly {
				continue
			}
			for i, line := range run.Lines {
				sent[fileLine{string(e.Path), run.New + i}] = line
			}
		}
	}
	return sent
}

// missing returns the lines of a piece that are neither sent nor chosen, and
// their size. A line that was sent counts only if it still reads the same,
// since a file on disk can change between rounds.
func (p Piece) missing(
	sent map[fileLine]string, chosen map[int]bool,
) (lines map[int]bool, size int) {
	lines = map[int]bool{}
	for _, r := range p.ranges {
		for n := r.First; n <= r.Last; n++ {
			earlier, wasSent := sent[fileLine{p.file.doc.Path, n}]
			if chosen[n] || lines[n] || wasSent && earlier == p.file.text.Lines[n-1] {
				continue
			}
			line := p.file.masked(n)
			if len(line) > maxCodeBytes {
				continue
			}
			if line = excerpt.Escape(line); !wasSent || earlier != line {
				lines[n] = true
				size += len(strconv.Itoa(n)) + len("| \n") + len(line)
			}
		}
	}
	return lines, size
}

// ranges sorts line numbers, and joins successive ones into ranges.
func ranges(lines map[int]bool) (joined []excerpt.Range) {
	for _, n := range slices.Sorted(maps.Keys(lines)) {
		if last := len(joined) - 1; last >= 0 && joined[last].Last == n-1 {
			joined[last].Last = n
		} else {
			joined = append(joined, excerpt.Range{First: n, Last: n})
		}
	}
	return joined
}
