package symbols

import (
	"cmp"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
)

// Limits on how much is shown.
const (
	// A definition is shown up to a number of lines that depends on its kind.
	functionLines, typeLines, valueLines = 40, 20, 10
	// headLines is how many lines every definition gets before any gets more.
	headLines = 3

	// A function gets maxCallers uses, and a type or value maxOtherUses. Each use is shown
	// with callerMargin lines on either side.
	maxCallers, maxOtherUses, callerMargin = 12, 3, 2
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
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Compare(b.likelihood, a.likelihood)
	})
	var heads, bodies []Piece
	seen := map[*declaration]bool{}
	for _, m := range matches {
		if seen[m.declaration] {
			continue
		}
		seen[m.declaration] = true
		heads = append(heads, m.piece(headLines))
		if m.likelihood > possible {
			ranges := append(m.piece(m.kind.maxLines()).ranges, m.file.preface(m.line)...)
			bodies = append(bodies, Piece{m.file, ranges})
		}
	}
	slices.SortStableFunc(bodies, shortestFirst)
	return append(heads, bodies...)
}

// maxLines returns how many lines are shown of a definition of this kind.
func (k kind) maxLines() int {
	switch k {
	case function:
		return functionLines
	case class:
		return typeLines
	}
	return valueLines
}

// piece shows at most limit lines of a declaration, and the line that opens its block.
func (d *declaration) piece(limit int) Piece {
	ranges := []excerpt.Range{{First: d.line, Last: d.file.end(d.line, limit)}}
	if parent := d.file.parent(d.line); parent > 0 {
		ranges = append(ranges, excerpt.Range{First: parent, Last: parent})
	}
	return Piece{d.file, ranges}
}

// callerPieces returns the uses of targets in the files that include accepts. It takes one
// use of each target in rotation, so that a popular function leaves room for the others.
// The uses of functions come before those of types and values.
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
			ofOthers = append(ofOthers, uses[:min(len(uses), maxOtherUses)])
		}
	}
	for _, lists := range [][][]use{ofFunctions, ofOthers} {
		for i := range maxCallers {
			for _, uses := range lists {
				if i < len(uses) {
					pieces = append(pieces, uses[i].piece())
				}
			}
		}
	}
	return pieces
}

// usesBySymbol groups a name's uses by the symbol that they refer to, the likeliest first.
// targets are added to the candidates, since the scan cannot find a removed declaration.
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

// rank scores a use as a caller of m. Among uses that are equally likely, a call is worth
// more than a mention or an import, and source more than a test.
func (u use) rank(m match) float64 {
	rank := min(m.likelihood, likely)
	if u.file.importTable().lines[u.line] {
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
	first, last := max(1, u.line-callerMargin), min(f.length(), u.line+callerMargin)
	ranges := []excerpt.Range{{First: first, Last: last}}
	if header := f.function(f.ancestry(u.line)); header > 0 {
		ranges = append(ranges, excerpt.Range{First: header, Last: header})
	}
	return Piece{f, ranges}
}
