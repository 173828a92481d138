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

// A view holds one file's text in three forms, and maps offsets between them.
//
// The forms are equal except within spans: a BOM, a line end other than LF, an escaped
// character, or a line's masked text. Between spans an offset in one form therefore
// differs from the same place in another by a constant, which locate takes from the end
// of the span before.
type view struct {
	real  string // decoded, with its BOM, its line ends and its secrets
	shown string // the same with its secrets masked, for the diff
	seen  string // as Grok sees it: also escaped, with no BOM, and an LF after every line

	// spans are the places where the forms differ, in order.
	spans []span
	// noFinalNewline is true if the file lacks the last LF of seen.
	noFinalNewline bool
	// utf16 is the file's byte order, or nil if the file holds real unconverted.
	utf16 binary.AppendByteOrder
}

// A position is one place in a file, as an offset in each form.
type position struct{ real, shown, seen int }

// A span is a stretch of text that differs between the forms. An edit can replace it
// only whole or, if it is masked, not at all.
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
	if doc.Form != "" { // the only editable forms are those with a BOM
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
		noFinalNewline: doc.Text != "" && !strings.HasSuffix(doc.Text, "\n"),
		utf16:          byteOrderOf(doc),
	}
}

func byteOrderOf(doc excerpt.Document) binary.AppendByteOrder {
	switch doc.Form {
	case "UTF-16LE":
		return binary.LittleEndian
	case "UTF-16BE":
		return binary.BigEndian
	}
	return nil
}

// A viewBuilder writes the three forms in step, and notes where they differ.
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

// addLine adds one line, without its end. Everything from its first mask to its last
// becomes one span, because locating the text between two masks would mean searching
// the secrets for it.
func (b *viewBuilder) addLine(real, shown string) {
	if real == shown {
		b.addUnmasked(real)
		return
	}
	parts := strings.Split(shown, secrets.Masked)
	head, tail := parts[0], parts[len(parts)-1]
	if rest, ok := strings.CutPrefix(real, head); !ok || !strings.HasSuffix(rest, tail) {
		head, tail = "", "" // masking changed the spacing, so the whole line is one span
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

// spansIn returns the spans that overlap seen[from:to], or that surround it if it is empty.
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

// lineEndAt returns the line end, LF or CRLF, of the line at a position. If that line
// has none, it returns the previous line's.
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
