package symbols

import (
	"context"
	"slices"
	"strings"
)

// maxLookedUp is how many declarations of one name Lookup shows.
const maxLookedUp = 10

// Lookup returns the definitions of a name, their callers, and the number of definitions
// found. The name may be written with its type or package, as in Store.Get. Only
// definitions at or below the path under are returned, but callers may be anywhere. If no
// caller can be tied to a definition, plain uses of the name are returned as callers.
func (s *Snapshot) Lookup(
	ctx context.Context, written, under string,
) (definitions, callers []Piece, count int) {
	var qualifier, name string
	written, _, _ = strings.Cut(strings.TrimPrefix(written, "("), "(")
	for _, word := range words(written) {
		qualifier, name = name, word
	}
	if !isName(name) {
		return nil, nil, 0
	}
	search := newScan(s.files)
	q := search.want(name, "", true)
	q.wantsUses = true
	search.run(ctx)

	found := slices.DeleteFunc(slices.Clone(q.declarations), func(d *declaration) bool {
		return under != "." && !strings.HasPrefix(d.file.doc.Path+"/", under+"/")
	})
	qualified := slices.DeleteFunc(slices.Clone(found), func(d *declaration) bool {
		return d.owner != qualifier && d.file.module() != qualifier
	})
	if qualifier != "" && len(qualified) > 0 {
		found = qualified
	}
	count, found = len(found), found[:min(len(found), maxLookedUp)]

	var matches []match
	targets := make([]*declaration, len(found))
	for i, d := range found {
		asFunction := *d // so that a type or a value gets as many uses as a function does
		asFunction.kind = function
		matches, targets[i] = append(matches, match{d, certain}), &asFunction
	}
	if callers = search.callerPieces(targets, func(*file) bool { return true }); callers == nil {
		for _, u := range q.uses[:min(len(q.uses), maxCallers)] {
			callers = append(callers, u.piece())
		}
	}
	return definitionPieces(matches), callers, count
}
