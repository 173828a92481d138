package grokcli

import "strings"

// A replacement undoes one spelling of a substitution.
type replacement struct{ from, to string }

// A restorer undoes a prompt's substitutions in a reply that comes in pieces.
type restorer struct {
	undo []replacement
	held string // the end of the last piece, which the next may complete to a match
}

// restore undoes the prompt's substitutions in a whole reply.
func (p prompt) restore(reply string) string {
	r := restorer{undo: p.undo}
	restored := r.add(reply)
	return restored + r.held
}

// add takes the next piece, and returns as much restored text as is certain.
func (r *restorer) add(piece string) string {
	if len(r.undo) == 0 {
		return piece
	}
	var out strings.Builder
	rest := r.held + piece
	for rest != "" {
		next := r.match(rest)
		if len(next.from) > len(rest) {
			break
		}
		out.WriteString(next.to)
		rest = rest[len(next.from):]
	}
	r.held = rest
	return out.String()
}

// match returns the replacement that text starts with, or that text is too
// short to rule out. Failing that, it returns one that keeps the first byte.
func (r *restorer) match(text string) replacement {
	// In JSON, the second of two backslashes does not start an escape.
	if strings.HasPrefix(text, `\\`) {
		return replacement{`\\`, `\\`}
	}
	for _, u := range r.undo {
		// The hex digits of an escape can be in either case.
		n := min(len(text), len(u.from))
		if text[0] == u.from[0] && strings.EqualFold(text[:n], u.from[:n]) {
			return u
		}
	}
	return replacement{text[:1], text[:1]}
}
