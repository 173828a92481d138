// Package secrets recognises what must not leave the machine. It knows nothing
// of git or of prompts.
//
// There are two defences. [IsCredential] picks out, by path, the files that are certainly
// credentials, so that they can be withheld whole. A path that is merely suspicious is not
// enough, since a withheld file is also an unreviewed one. In all other text, [NewFile]
// and [File.Line] replace each secret with [Masked].
//
// # How secrets are found
//
// A literal is masked if a credential's name leads to it, or if its own shape says that
// it is a secret. No language is parsed. NewFile first masks the secrets that span many
// lines: private keys (keyblock.go) and Kubernetes Secrets (manifest.go). Line then runs
// the rules below. Each returns spans of the line, and all those spans are masked.
//
//  1. vocabulary.go finds names such as DB_PASSWORD, and grades each by how surely it
//     means a credential. names.go starts a walk at each, on this line or a nearby one.
//  2. The walk (walk.go) passes operators, types and wrappers until it reaches a value.
//     Reaching the value indirectly lowers the grade.
//  3. value.go cuts off any code within the value, and judges the rest: the lower the
//     grade, the more the value itself must look like a secret.
//  4. argument.go finds a password among the arguments of a call that mentions a
//     credential. position.go finds those that only their place in a URL or a command
//     line identifies.
//  5. shape.go finds known tokens and random text (random.go) whatever leads to them,
//     and hex and UUIDs on a line that mentions a credential.
//
// In the comments' examples, K stands for a secret.
//
// # Invariants
//
//   - A masked line counts as reviewed, so the rules of Line cover data and never a call,
//     an interpolation or a command. Text that could be either stays readable.
//   - Masking never adds or removes a line, so line numbers stay true.
//   - Time is proportional to the text's length, since each walk has a bounded number of
//     steps, and values that overlap are read only up to a limit.
//
// The word lists and thresholds are tuned. docs/masking.md has the figures, and the
// commands that measure a change to them.
package secrets

import (
	"cmp"
	"slices"
	"strings"
)

// Masked is the text that replaces a secret.
const Masked = "[masked]"

// A File masks the lines of one text. It needs the whole text, because a hunk
// from the middle of a private key looks harmless alone. The slower rules run
// only when Line is called. A File does not change after NewFile.
type File struct {
	lines   []string
	dialect dialect
}

// NewFile prepares to mask a text, given as lines without their line ends. It does not
// modify lines. path is empty for text that is not a file, such as a question.
func NewFile(path string, lines []string) *File {
	lines = slices.Clone(lines)
	maskKeys(lines)
	if isYAML(path) && len(lines) > 0 {
		mark := prefixOf(lines[0], "\ufeff") // a byte order mark would count as indentation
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
	spans := slices.Concat(
		f.namedSpans(index, text),
		argumentSpans(text),
		nearbySpans(text),
		urlSpans(text),
		commandSpans(text),
	)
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

// replace masks the spans of a line. Spans that overlap or touch share one mask.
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
