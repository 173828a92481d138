// Package secrets recognises what must not leave the machine. It knows nothing
// of git or of prompts.
//
// There are two defences. IsCredential picks out, by name, files that are
// certainly credentials; a name that is merely suspicious is not enough, since
// a withheld file is also an unreviewed one. File masks the secrets in all
// other text.
//
// # The rule
//
// A literal is masked if a credential's name leads to it, or if its own shape
// says that it is a secret. No language is parsed. The steps are:
//
//  1. vocabulary.go finds names such as DB_PASSWORD, and grades each by how
//     surely it means a credential.
//  2. follow.go walks from the name over operators, types and wrappers to a
//     value, which may be on the next line. An indirect way lowers the grade.
//  3. literal.go finds where the value ends, and code.go any code within it.
//     value.go judges the rest: the lower the grade, the more it must look
//     like a secret.
//  4. argument.go finds a password among the arguments of a call that mentions
//     a credential. nearby.go finds one anywhere on a line that does. url.go and
//     command.go find those that only a position names.
//  5. shape.go finds known tokens and random runs, whatever leads to them, and
//     hex and UUIDs anywhere on a line that mentions a credential.
//
// Private keys (keyblock.go) and Kubernetes Secrets (manifest.go) span many
// lines, so NewFile masks them first.
//
// # What always holds
//
// A masked line counts as reviewed, so a mask covers data and never a call, an
// interpolation or a command. Where text could be either, it stays readable.
// Masking never adds or removes a line, so line numbers stay true. It takes
// time in proportion to the text: every walk has a bounded number of steps.
package secrets

import (
	"cmp"
	"slices"
	"strings"
)

// Masked stands where a secret was.
const Masked = "[masked]"

// A File masks the lines of one text. It needs the whole text, because a hunk
// from the middle of a private key looks harmless alone. The slower rules run
// only when Line is called. A File does not change after NewFile.
type File struct {
	lines   []string
	dialect dialect
}

// NewFile takes a text's lines, without their ends, and leaves them unchanged.
// path is empty for text that is no file's, such as a question.
func NewFile(path string, lines []string) *File {
	lines = slices.Clone(lines)
	if maskKeys(lines); isYAML(path) && len(lines) > 0 {
		mark := prefixOf(lines[0], "\ufeff") // would pass for indentation
		lines[0] = lines[0][len(mark):]
		maskManifests(lines)
		lines[0] = mark + lines[0]
	}
	return &File{lines, dialectOf(path)}
}

// Line returns the line at an index, with its secrets masked.
func (f *File) Line(index int) string {
	line := f.lines[index]
	text := normalize(line)
	spans := slices.Concat(f.namedSpans(index, text), argumentSpans(text), nearbySpans(text), urlSpans(text), commandSpans(text))
	if hasLongRun(text) {
		spans = append(spans, tokenSpans(text)...)
		if !f.isWrappedData(index) {
			spans = append(spans, randomSpans(text, f.dialect)...)
		}
	}
	return replace(line, spans)
}

// MaskLine masks a line that stands alone.
func MaskLine(line string) string { return (&File{lines: []string{line}}).Line(0) }

// A span is the bytes of a line from start up to end.
type span struct{ start, end int }

// replace writes one mask for each group of spans that touch.
func replace(line string, spans []span) string {
	if len(spans) == 0 {
		return line
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	kept := 0
	for i, s := range spans {
		if i == 0 || s.start > kept {
			out.WriteString(line[kept:s.start])
			out.WriteString(Masked)
		}
		kept = max(kept, s.end)
	}
	return out.String() + line[kept:]
}
