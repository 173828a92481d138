package patch

import (
	"encoding/binary"
	"sort"
	"strings"
	"unicode/utf16"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/secrets"
)

const byteOrderMark = "\uFEFF"

// A view is one file's text in three forms.
type view struct {
	real  string // decoded, with its BOM, its line ends and its secrets
	shown string // the same with its secrets masked, for the diff
	seen  string // as Grok sees it: also escaped, with no BOM, and an LF after every line

	// spans are the places where the forms differ, in order.
	spans []span
	// unended is true if the last LF of seen is not in the file.
	unended bool
	// utf16 is the file's byte order, or nil if real is its very bytes.
	utf16 binary.AppendByteOrder
}

// A position is one place in a file, as an offset in each form.
type position struct{ real, shown, seen int }

// A span is text that an edit can replace only whole or, if it is masked, not at all.
type span struct {
	from, to position
	kind     spanKind
}

type spanKind int

const (
	plain   spanKind = iota
	omitted          // a BOM, or a line end that Grok sees as LF
	escaped
	masked
)

func newView(doc excerpt.Document) *view {
	var b viewBuilder
	if doc.Form != "" { // every form that can be edited has a BOM
		b.add(omitted, byteOrderMark, byteOrderMark, "")
	}
	text, i := doc.Split(), 0
	for line := range strings.Lines(doc.Text) {
		b.addLine(text.Lines[i], text.Masked(i))
		end := line[len(text.Lines[i]):]
		b.add(omitted, end, end, "\n")
		i++
	}
	return &view{
		real: b.real.String(), shown: b.shown.String(), seen: b.seen.String(), spans: b.spans,
		unended: doc.Text != "" && !strings.HasSuffix(doc.Text, "\n"),
		utf16:   map[string]binary.AppendByteOrder{"UTF-16LE": binary.LittleEndian, "UTF-16BE": binary.BigEndian}[doc.Form],
	}
}

type viewBuilder struct {
	real, shown, seen strings.Builder
	spans             []span
}

func (b *viewBuilder) end() position { return position{b.real.Len(), b.shown.Len(), b.seen.Len()} }

func (b *viewBuilder) add(kind spanKind, real, shown, seen string) {
	from := b.end()
	b.real.WriteString(real)
	b.shown.WriteString(shown)
	b.seen.WriteString(seen)
	if kind == masked || real != seen {
		b.spans = append(b.spans, span{from, b.end(), kind})
	}
}

// addLine makes one span of all from a line's first mask to its last. Finding the
// text between two masks would mean searching the secrets for it.
func (b *viewBuilder) addLine(real, shown string) {
	if real == shown {
		b.addUnmasked(real)
		return
	}
	parts := strings.Split(shown, secrets.Masked)
	head, tail := parts[0], parts[len(parts)-1]
	if rest, ok := strings.CutPrefix(real, head); !ok || !strings.HasSuffix(rest, tail) {
		head, tail = "", "" // masking has respaced the line
	}
	middle := shown[len(head) : len(shown)-len(tail)]
	b.addUnmasked(head)
	b.add(masked, real[len(head):len(real)-len(tail)], middle, excerpt.Escape(middle))
	b.addUnmasked(tail)
}

func (b *viewBuilder) addUnmasked(text string) {
	if excerpt.Escape(text) == text {
		b.add(plain, text, text, text)
		return
	}
	for char := range strings.SplitSeq(text, "") {
		b.add(escaped, char, char, excerpt.Escape(char))
	}
}

// firstSpanAfter returns the index of the first span that ends past an offset in seen.
func (v *view) firstSpanAfter(offset int) int {
	return sort.Search(len(v.spans), func(i int) bool { return v.spans[i].to.seen > offset })
}

// spansIn returns those that overlap seen[from:to], or surround it if it is empty.
func (v *view) spansIn(from, to int) []span {
	spans := v.spans[v.firstSpanAfter(from):]
	return spans[:sort.Search(len(spans), func(i int) bool { return spans[i].from.seen >= to })]
}

// locate maps an offset in seen, which must not lie inside a span, to every form.
func (v *view) locate(offset int) position {
	var last position
	if i := v.firstSpanAfter(offset); i > 0 {
		last = v.spans[i-1].to
	}
	return position{last.real + offset - last.seen, last.shown + offset - last.seen, offset}
}

// lineEndAt returns the end of the line at a position, or else of the one before.
func (v *view) lineEndAt(at position) string {
	end := strings.LastIndexByte(v.shown, '\n')
	if next := strings.IndexByte(v.shown[at.shown:], '\n'); next >= 0 {
		end = at.shown + next
	}
	if end > 0 && v.shown[end-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

// encode returns text as the file stores it.
func (v *view) encode(text string) string {
	if v.utf16 == nil {
		return text
	}
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = v.utf16.AppendUint16(data, unit)
	}
	return string(data)
}

// maskedSpans returns the places of the file's secrets.
func (v *view) maskedSpans() (spans []span) {
	for _, s := range v.spans {
		if s.kind == masked {
			spans = append(spans, s)
		}
	}
	return spans
}
