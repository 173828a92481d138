package excerpt

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf16"

	"codex-grok-mcp/ask/internal/repo"
)

// A Document is one version of a file as text. Its secrets are not yet masked.
type Document struct {
	Path, Text string
	// Form names the encoding or format that Text was decoded from. It is empty for plain text.
	Form string
	// Label is set if this is another copy than the one asked for, and says which.
	Label string
}

// FormNotebook is the Form of a Jupyter notebook.
const FormNotebook = "notebook: only the cells' source is shown, and its lines are counted"

// maxStrayNULs is how many NUL bytes even the shortest file may hold and still be text.
const maxStrayNULs = 16

// Decode turns a file's bytes into text, or returns the reason why they are not text.
func Decode(name, data string) (Document, Code) {
	doc := Document{Path: name, Text: data}
	if IsBinary(name, data) {
		return Document{}, Binary
	} else if repo.IsPointer(data) {
		return Document{}, InLFS
	} else if text, ok := strings.CutPrefix(data, "\uFEFF"); ok {
		doc.Text, doc.Form = text, "UTF-8 with a BOM"
	} else if text, ok := fromUTF16(data, binary.LittleEndian); ok {
		doc.Text, doc.Form = text, "UTF-16LE"
	} else if text, ok := fromUTF16(data, binary.BigEndian); ok {
		doc.Text, doc.Form = text, "UTF-16BE"
	}
	// Many NULs mean compressed data, which has 4 in 1000 bytes, or UTF-16 without a BOM.
	// Escaped, the first would be useless and the second would get its secrets past the masks.
	if nuls := strings.Count(doc.Text, "\x00"); nuls > max(maxStrayNULs, len(doc.Text)/1000) {
		return Document{}, NotText
	}
	if isNotebook(name, doc.Text) {
		source, ok := cellSources(doc.Text)
		if !ok {
			return Document{}, BadNotebook
		}
		doc.Text, doc.Form = source, FormNotebook
	}
	return doc, ""
}

// IsBinary reports whether both a file's name and its first bytes are a binary file's.
// Neither is enough alone, because a change could fake either one to hide source code.
func IsBinary(name, data string) bool {
	if !HasBinaryName(name) || strings.HasPrefix(data, "#!") {
		return false
	}
	sample := data[:min(len(data), repo.SampleBytes)]
	invalid := len(sample) - len(strings.ToValidUTF8(sample, ""))
	// A few bytes that are not UTF-8 may be Latin-1. A PDF may start with pages of text.
	return strings.Contains(sample, "\x00") || invalid > len(sample)/5 ||
		strings.HasPrefix(sample, "%PDF-") || repo.IsPointer(data)
}

// fromUTF16 decodes data that has a BOM, if it is UTF-16 throughout.
func fromUTF16(data string, order binary.ByteOrder) (text string, ok bool) {
	hasBOM := len(data) >= 2 && order.Uint16([]byte(data[:2])) == 0xFEFF
	if !hasBOM || len(data)%2 != 0 || hasASCIILine(data) {
		return "", false
	}
	units := make([]uint16, len(data)/2-1)
	binary.Decode([]byte(data[2:]), order, units) // cannot fail, since the sizes agree
	runes := utf16.Decode(units)
	return string(runes), slices.Equal(utf16.Encode(runes), units)
}

// hasASCIILine reports whether bytes that claim to be UTF-16 hold a line of plain ASCII.
// A shell would run such a line, while decoding it as UTF-16 would show Chinese characters.
func hasASCIILine(data string) bool {
	isNotPlain := func(r rune) bool { return r > '~' || isHidden(r) }
	for line := range strings.SplitSeq(data, "\n") {
		if len(line) > 4 && !strings.ContainsFunc(line, isNotPlain) {
			return true
		}
	}
	return false
}

// isNotebook reports whether a file is a Jupyter notebook. A copy such as a.ipynb.orig
// counts, because it holds the same outputs.
func isNotebook(name, text string) bool {
	name = strings.ToLower(path.Base(name))
	return text != "" && strings.HasSuffix(name, ".ipynb") ||
		strings.Contains(name, ".ipynb") && strings.Contains(text, `"cell_type"`)
}

// cellSources returns the source of a notebook's cells, each under a heading.
// Keys are looked up in maps, because decoding into a struct would also accept "SOURCE".
func cellSources(notebook string) (text string, ok bool) {
	var top map[string]json.RawMessage
	var cells []map[string]json.RawMessage
	if json.Unmarshal([]byte(notebook), &top) != nil ||
		json.Unmarshal(top["cells"], &cells) != nil {
		return "", false
	}
	var out strings.Builder
	for _, cell := range cells {
		var kind string
		if json.Unmarshal(cell["cell_type"], &kind) != nil {
			return "", false
		}
		// A cell's source is either one string or a list of them.
		source, lines := cell["source"], []string{""}
		if json.Unmarshal(source, &lines[0]) != nil && json.Unmarshal(source, &lines) != nil {
			return "", false
		}
		fmt.Fprintf(&out, "# %%%% [%s]\n%s\n", kind, strings.Join(lines, ""))
	}
	return out.String(), true
}

// splitLines returns a text's lines, each without its LF or CRLF.
func splitLines(text string) []string {
	lines := make([]string, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		if body, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(body, "\r")
		}
		lines = append(lines, line)
	}
	return lines
}
