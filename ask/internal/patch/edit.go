package patch

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// These errors are sent to Grok. Each depends only on text that Grok sees, never on a secret.
var (
	errNoMatch = errors.New(
		"old does not occur in the file; copy it exactly, without line numbers")
	errManyMatches = errors.New("old occurs more than once in the file; add lines around it")
	errOverlap     = errors.New("its old overlaps that of another edit; join the two")
	errMasked      = errors.New(
		"it would change, move or remove masked text; " +
			"edit only before a line's first [masked] or after its last")
	errWritesMask  = errors.New("new would write [masked] into the file")
	errUnprintable = errors.New(
		"new holds a control or bidi character; write it with the language's own escape")
	errEscape = errors.New(
		"old holds both an escaped byte and the same escape as plain text; edit them apart")
)

// An edit is one item of the edits in Grok's reply. Its number counts from 1.
type edit struct {
	number         int
	path, old, new string
}

// A replacement puts text in place of a view's seen[from:to].
type replacement struct {
	from, to int
	text     string
}

// A match is an edit that has been found at a view's seen[from:to].
type match struct {
	from, to     int
	replacements []replacement
}

func (m match) overlaps(other match) bool {
	return m.from == other.from || m.from < other.to && other.from < m.to
}

// match finds an edit in the text that Grok sees, and returns the smallest replacements
// that carry it out.
//
// The edit's old and new texts are compared, so that whatever it merely repeats stays
// untouched. Each difference is widened to whole spans, and refused if it reaches
// masked text or adds a mask or an invisible character. Escapes that Grok copied are
// then turned back into the bytes that they stand for.
func (v *view) match(e edit) (match, error) {
	before, after := withLF(e.old), withLF(e.new)
	at := strings.Index(v.seen, before)
	if at < 0 {
		return match{}, errNoMatch
	} else if at != strings.LastIndex(v.seen, before) {
		return match{}, errManyMatches
	}
	m := match{from: at, to: at + len(before)}
	// Include the line end that follows old. Otherwise adding lines after a masked last
	// line would look like a change to that line.
	if strings.Contains(before, secrets.Masked) && strings.HasPrefix(v.seen[m.to:], "\n") {
		before, after = before+"\n", after+"\n"
	}
	for _, r := range differences(before, after) {
		r, err := v.widen(replacement{at + r.from, at + r.to, r.text})
		if err != nil {
			return match{}, err
		} else if err := checkNewText(v.seen[r.from:r.to], r.text); err != nil {
			return match{}, err
		} else if r.text, err = v.unescape(r.text, m); err != nil {
			return match{}, err
		}
		m.replacements = append(m.replacements, r)
	}
	return m, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// differences returns the replacements that turn before into after. Text that an edit
// merely repeats is left alone, and so keeps its line ends, its raw bytes and its
// secrets.
func differences(before, after string) (all []replacement) {
	a, b := splitLines(before), splitLines(after)
	at := 0
	for i, steps := range strings.Split(repo.EditScript(a, b), string(repo.Keep)) {
		if i > 0 {
			at, a, b = at+len(a[0]), a[1:], b[1:]
		}
		removed := a[:strings.Count(steps, string(repo.Remove))]
		added := b[:strings.Count(steps, string(repo.Add))]
		a, b = a[len(removed):], b[len(added):]
		// Lines are compared in pairs where possible. A block with two masks is compared
		// whole, because pairing its lines could swap the secrets.
		block := strings.Join(removed, "")
		if len(removed) != len(added) || strings.Count(block, secrets.Masked) > 1 {
			removed, added = []string{block}, []string{strings.Join(added, "")}
		}
		for n, old := range removed {
			all, at = append(all, trimmed(at, old, added[n])), at+len(old)
		}
	}
	return all
}

// trimmed returns a replacement of before by after, without the prefix and suffix that
// they share. at is the offset of before.
func trimmed(at int, before, after string) replacement {
	for before != "" {
		_, size := utf8.DecodeRuneInString(before)
		if !strings.HasPrefix(after, before[:size]) {
			break
		}
		at, before, after = at+size, before[size:], after[size:]
	}
	for before != "" {
		_, size := utf8.DecodeLastRuneInString(before)
		if !strings.HasSuffix(after, before[len(before)-size:]) {
			break
		}
		before, after = before[:len(before)-size], after[:len(after)-size]
	}
	return replacement{at, at + len(before), after}
}

// widen makes a replacement cover whole spans, and refuses one that reaches a mask.
func (v *view) widen(r replacement) (replacement, error) {
	for _, s := range v.spansIn(r.from, r.to) {
		if s.kind == masked {
			return r, errMasked
		}
		from, to := min(r.from, s.from.seen), max(r.to, s.to.seen)
		r = replacement{from, to, v.seen[from:r.from] + r.text + v.seen[r.to:to]}
	}
	return r, nil
}

// checkNewText refuses text that adds a mask, or a character that a person could not
// see in the diff.
func checkNewText(removed, added string) error {
	if strings.Count(added, secrets.Masked) > strings.Count(removed, secrets.Masked) {
		return errWritesMask
	} else if line := strings.ReplaceAll(added, "\n", ""); excerpt.Escape(line) != line {
		return errUnprintable
	}
	return nil
}

// unescape turns each escape that Grok copied from the matched text, such as \xe9,
// back into the bytes that it stands for.
func (v *view) unescape(text string, m match) (string, error) {
	count, char := map[string]int{}, map[string]string{}
	for _, s := range v.spansIn(m.from, m.to) {
		if s.kind == escaped {
			escape := v.seen[s.from.seen:s.to.seen]
			count[escape]++
			char[escape] = v.shown[s.from.shown:s.to.shown]
		}
	}
	for escape := range count {
		isAmbiguous := strings.Count(v.seen[m.from:m.to], escape) > count[escape]
		if isAmbiguous && strings.Contains(text, escape) {
			return "", errEscape
		}
		text = strings.ReplaceAll(text, escape, char[escape])
	}
	return text, nil
}

// mergeReplacements returns the replacements of all matches in order, with adjacent
// ones merged.
func mergeReplacements(matches []match) (all []replacement, err error) {
	slices.SortFunc(matches, func(a, b match) int { return a.from - b.from })
	for _, m := range matches {
		for _, r := range m.replacements {
			switch last := len(all) - 1; {
			case r.from == r.to && r.text == "":
			case last < 0 || r.from > all[last].to:
				all = append(all, r)
			case r.from == all[last].to:
				all[last].to, all[last].text = r.to, all[last].text+r.text
			default: // two edits were widened into the same escape or line end
				return nil, errOverlap
			}
		}
	}
	return all, nil
}

// keepNoFinalNewline adjusts a replacement that reaches the final LF of seen, when the file
// has no final line end, so that the edited file has none either.
func (v *view) keepNoFinalNewline(r replacement) replacement {
	if !v.noFinalNewline || r.to < len(v.seen) {
		return r
	}
	if r.from > 0 && v.seen[r.from-1] == '\n' {
		r.from, r.text = r.from-1, "\n"+r.text
	}
	r.text = strings.TrimSuffix(r.text, "\n")
	return r
}

// splices maps replacements to the file's bytes, and to its masked text.
func (v *view) splices(replacements []replacement) (real, shown []splice) {
	var done, at int // an offset in v.real, and the same in the file's bytes
	for _, r := range replacements {
		r = v.keepNoFinalNewline(r)
		from, to := v.locate(r.from), v.locate(r.to)
		old := v.shown[from.shown:to.shown]
		text := strings.ReplaceAll(r.text, "\n", v.lineEndAt(from))
		done, at = from.real, at+len(v.encode(v.real[done:from.real]))
		real = append(real, splice{at, []byte(v.encode(old)), []byte(v.encode(text))})
		shown = append(shown, splice{from.shown, []byte(old), []byte(text)})
	}
	return real, shown
}
