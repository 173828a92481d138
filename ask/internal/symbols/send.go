package symbols

import (
	"maps"
	"slices"
	"strconv"

	"codex-grok-mcp/ask/internal/excerpt"
)

// A Part labels pieces in their headings and in the manifest.
type Part string

const (
	Enclosing   Part = "enclosing code"
	Definitions Part = "definitions"
	Callers     Part = "callers"
)

const (
	// headingBytes is a section's heading, without its path.
	headingBytes = 40
	// After maxOversized pieces have found no room, the rest are not even masked.
	maxOversized = 50
)

// A fileLine is one line of a file, as it is under review.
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
		} else if size > left {
			if oversized++; oversized == maxOversized {
				break
			}
			continue
		} else if chosen[p.file] == nil {
			files, chosen[p.file] = append(files, p.file), map[int]bool{}
		}
		maps.Copy(chosen[p.file], lines)
		left -= size
	}
	before := gate.Room()
	for _, f := range files {
		gate.Add(f.text.Excerpt(string(part), ranges(chosen[f])...), string(part), room-(before-gate.Room()))
	}
	return before - gate.Room()
}

// sentLines returns the text of every line of present code that a gate has.
func sentLines(gate *excerpt.Gate) map[fileLine]string {
	sent := map[fileLine]string{}
	for _, e := range gate.Excerpts() {
		for _, run := range e.Runs {
			for i := 0; i < len(run.Lines) && run.Side != excerpt.OldOnly && (e.Kind == excerpt.KindDiff || e.Kind == excerpt.KindFile); i++ {
				sent[fileLine{string(e.Path), run.New + i}] = run.Lines[i]
			}
		}
	}
	return sent
}

// missing returns the lines of a piece that are neither sent nor chosen, and
// their size. A line that was sent counts only if it still reads the same,
// since a file on disk can change between rounds.
func (p Piece) missing(sent map[fileLine]string, chosen map[int]bool) (lines map[int]bool, size int) {
	lines = map[int]bool{}
	for _, r := range p.ranges {
		for n := r.First; n <= r.Last; n++ {
			earlier, wasSent := sent[fileLine{p.file.doc.Path, n}]
			if chosen[n] || lines[n] || wasSent && earlier == p.file.text.Lines[n-1] {
				continue
			}
			line := p.file.masked(n)
			if len(line) <= maxCodeBytes && !(wasSent && earlier == excerpt.Escape(line)) {
				lines[n], size = true, size+len(strconv.Itoa(n))+len("| \n")+len(excerpt.Escape(line))
			}
		}
	}
	return lines, size
}

// ranges joins line numbers into runs.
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
