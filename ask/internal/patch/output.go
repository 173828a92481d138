package patch

import (
	"os"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/lazy"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// minKnownSecret keeps a password such as "test" from masking ordinary words.
const minKnownSecret = 6

// terminalCodes matches colours, cursor moves and hyperlinks.
var terminalCodes = lazy.Regexp{
	Pattern: `\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\([0-~])`,
}

// An OutputMasker masks the output of a --verify command. A test or a compiler may
// print a secret without the name by which it is recognised, so the masker also knows
// some secrets by their values.
type OutputMasker struct{ known *strings.Replacer }

// NewOutputMasker collects the secrets in the environment, in the .env files at root
// and in the patch's files. Call it before Apply, since an edit may rename a secret and
// so make it unrecognisable.
func NewOutputMasker(p Patch, root string) OutputMasker {
	var names, values []string
	for _, c := range p.Changes {
		names = append(names, string(c.Path))
	}
	entries, _ := os.ReadDir(root) // Apply reports any failure
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".env") {
			names = append(names, entry.Name())
		}
	}
	for _, name := range names {
		data, _ := repo.ReadDisk(root, name, maxFileBytes) // a new file does not exist yet
		doc, _ := excerpt.Decode(name, data)
		values = append(values, secretsIn(doc)...)
	}
	for _, variable := range os.Environ() {
		values = append(values, secretsIn(excerpt.Document{Text: variable})...)
	}
	// The longest comes first, since one secret may be the start of another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, value := range values {
		if len(value) >= minKnownSecret {
			pairs = append(pairs, value, secrets.Masked)
		}
	}
	return OutputMasker{strings.NewReplacer(pairs...)}
}

// secretsIn returns the text that each mask of a document stands for.
func secretsIn(doc excerpt.Document) (values []string) {
	text := doc.Split()
	for i, line := range text.Lines {
		masked := text.Masked(i)
		if masked == line {
			continue
		}
		visible := strings.Split(masked, secrets.Masked)
		rest := strings.TrimSuffix(strings.TrimPrefix(line, visible[0]), visible[len(visible)-1])
		for n := 1; n < len(visible)-1; n++ {
			var value string
			value, rest, _ = strings.Cut(rest, visible[n])
			values = append(values, value)
		}
		values = append(values, rest)
	}
	return values
}

// Mask returns output masked and escaped, with an LF after every line. It first removes
// terminal codes, which could separate a secret from its name.
func (m OutputMasker) Mask(output string) string {
	var out strings.Builder
	text := excerpt.Document{Text: terminalCodes.Get().ReplaceAllString(output, "")}.Split()
	for i := range text.Lines {
		out.WriteString(excerpt.Escape(m.known.Replace(text.Masked(i))) + "\n")
	}
	return out.String()
}
