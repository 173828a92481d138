package symbols

import (
	"cmp"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
)

// How much is shown.
const (
	functionLines, typeLines, valueLines = 40, 20, 10
	// headLines is what every definition gets before any gets more.
	headLines = 3

	// A function gets maxCallers, and anything else maxReaders, each with
	// callerMargin lines on either side.
	maxCallers, maxReaders, callerMargin = 12, 3, 2
)

// A Piece is lines of one file that are sent together or not at all.
type Piece struct {
	file   *file
	ranges []excerpt.Range
}

func (p Piece) length() (lines int) {
	for _, r := range p.ranges {
		lines += r.Last - r.First + 1
	}
	return lines
}

func shortestFirst(a, b Piece) int { return a.length() - b.length() }

// definitionPieces returns the first lines of every match, the likeliest
// first, and then the rest of each, the shortest first.
func definitionPieces(matches []match) []Piece {
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.likelihood, a.likelihood) })
	var heads, bodies []Piece
	seen := map[*declaration]bool{}
	for _, m := range matches {
		if seen[m.declaration] {
			continue
		}
		seen[m.declaration] = true
		heads = append(heads, m.piece(headLines))
		if m.likelihood > possible {
			limit := map[kind]int{function: functionLines, class: typeLines, value: valueLines}[m.kind]
			bodies = append(bodies, Piece{m.file, append(m.piece(limit).ranges, m.file.preface(m.line)...)})
		}
	}
	slices.SortStableFunc(bodies, shortestFirst)
	return append(heads, bodies...)
}

// piece shows at most limit lines of a declaration, and the line that says
// whose member it is.
func (d *declaration) piece(limit int) Piece {
	ranges := []excerpt.Range{{First: d.line, Last: d.file.end(d.line, limit)}}
	if parent := d.file.parent(d.line); parent > 0 {
		ranges = append(ranges, excerpt.Range{First: parent, Last: parent})
	}
	return Piece{d.file, ranges}
}

// callerPieces takes one caller of each target in turn, so that a popular
// function leaves room for the others. Functions go first. Only uses in the
// files that include accepts are taken.
func (s *scan) callerPieces(targets []*declaration, include func(*file) bool) (pieces []Piece) {
	var ofFunctions, ofOthers [][]use
	found := map[string]map[symbol][]use{}
	for _, d := range targets {
		if found[d.name] == nil {
			found[d.name] = s.queries[d.name].usesBySymbol(targets, include)
		}
		if uses := found[d.name][d.symbol()]; d.kind == function {
			ofFunctions = append(ofFunctions, uses[:min(len(uses), maxCallers)])
		} else {
			ofOthers = append(ofOthers, uses[:min(len(uses), maxReaders)])
		}
	}
	for _, lists := range [][][]use{ofFunctions, ofOthers} {
		for turn := range maxCallers {
			for _, uses := range lists {
				if turn < len(uses) {
					pieces = append(pieces, uses[turn].piece())
				}
			}
		}
	}
	return pieces
}

// usesBySymbol sorts a name's uses by what they refer to, the likeliest first.
// targets are candidates too, since the scan cannot find one that was removed.
func (q *query) usesBySymbol(targets []*declaration, include func(*file) bool) map[symbol][]use {
	if len(q.uses) == 0 {
		return nil
	}
	candidates := slices.Clone(q.declarations)
	for _, d := range targets {
		if d.name == q.uses[0].name && len(candidates) < 2*maxDeclarations {
			candidates = append(candidates, d)
		}
	}
	type caller struct {
		use
		of   symbol
		rank float64
	}
	var callers []caller
	for _, u := range q.uses {
		if !include(u.file) {
			continue
		}
		for _, m := range u.resolve(candidates) {
			callers = append(callers, caller{u, m.symbol(), u.rank(m)})
		}
	}
	slices.SortStableFunc(callers, func(a, b caller) int { return cmp.Compare(b.rank, a.rank) })
	uses := map[symbol][]use{}
	for _, c := range callers {
		if len(uses[c.of]) < maxCallers && !slices.Contains(uses[c.of], c.use) {
			uses[c.of] = append(uses[c.of], c.use)
		}
	}
	return uses
}

// rank orders callers. Among those equally likely, a call tells more than a
// mention or an import, and source more than a test.
func (u use) rank(m match) float64 {
	rank := min(m.likelihood, likely)
	if u.file.imported().lines[u.line] {
		rank *= unlikely
	} else if !u.isCall && m.kind != value {
		rank *= near
	}
	if u.file.isTest {
		rank *= 0.9
	}
	return rank
}

// piece shows a use, and the line that says which function it is in.
func (u use) piece() Piece {
	f := u.file
	ranges := []excerpt.Range{{First: max(1, u.line-callerMargin), Last: min(f.length(), u.line+callerMargin)}}
	if first := f.function(f.ancestry(u.line)); first > 0 {
		ranges = append(ranges, excerpt.Range{First: first, Last: first})
	}
	return Piece{f, ranges}
}
