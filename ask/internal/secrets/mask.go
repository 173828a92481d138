// Package secrets recognises what must not leave the machine. It knows nothing
// of git or of prompts.
//
// There are two defences. IsCredential picks out, by name, files that are
// certainly credentials; a name that is merely suspicious is not enough, since
// a withheld file is also an unreviewed one. File masks the secrets in all
// other text. Masking never adds or removes a line, so line numbers stay true.
package secrets

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Masked stands where a secret was.
const Masked = "[masked]"

// A shape is one kind of secret: the pattern's first group. A line is searched
// only if its lower case holds one of the hints, which is far quicker.
type shape struct {
	hints   []string
	pattern *regexp.Regexp
}

var shapes = sync.OnceValue(func() (all []shape) {
	for _, s := range [][2]string{
		{"akia asia", `\b((?:AKIA|ASIA)[0-9A-Z]{16})`},
		{"aws_se", `(?i)aws_se(?:cret_access_key|ssion_token)\W{1,6}([A-Za-z0-9/+=]{30,})`},
		{"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", `((?:gh[pousr]|github_pat)_\w{20,})`},
		{"glpat- pypi- xox xapp-", `((?:glpat|pypi|xox[a-z]|xapp)-[\w-]{16,})`},
		{"sk- xai-", `(?:\b|\\[nt])((?:sk|xai)-[\w-]{20,})`},
		{"_live_ _test_ whsec_", `((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})`},
		{"npm_ hf_ dop_v1_ shpat_ gsk_", `\b((?:npm|hf|dop_v1|shpat|gsk)_[A-Za-z0-9]{30,})`},
		{"aiza ya29. gocspx-", `((?:AIza|ya29\.|GOCSPX-)[\w-]{20,})`},
		{"sg.", `\b(SG\.[\w-]{16,}\.[\w-]{16,})`},
		{"age-secret-key-", `(AGE-SECRET-KEY-\w{20,})`},
		{"cgm2_", `(CGM2_[\w-]{20,})`},
		{"eyj", `(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})`},
		{"hooks", `(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{20,})`},
		{"accountkey=", `AccountKey=([A-Za-z0-9/+=]{20,})`},
		{"://", `://[^\s:/@"']*:([^\s/@"'$%{<][^\s/"']*)@`},
		{"://", `://([\w-]{32,})@`},
		{"bearer basic", `(?i)(?:bearer|authorization\W+basic) +([\w.~+/=-]{20,})`},
		{"private access", `(?i)(?:private|access)[_-]?key\w{0,12}["']?\s*(?::=|=>|[:=])\s*["'\x60]?([A-Za-z0-9+/=]{40,})`},
		{"pass", `(?i)(?:passw(?:or)?d|[_-]pass)["']?\s*(?::=|=>|[:=])\s*["']([^\s"'$%{<][^\s"']{7,})["']`},
		// A long value with a digit, given to a name that says it is secret.
		{"passw secret token api_key apikey api-key", `(?i)(?:passw(?:or)?d|secret|token|api[_-]?key)\w{0,12}["']?\s*(?::=|=>|[:=])\s*["'\x60]?([\w+/=-]{8,}\d[\w+/=-]{7,}|[\w+/=-]{0,7}\d[\w+/=-]{15,})(?:["'\x60\s,;&]|$)`},
	} {
		all = append(all, shape{strings.Fields(s[0]), regexp.MustCompile(s[1])})
	}
	return all
})

// A File masks the lines of one text. It is given them all, since a hunk from
// the middle of a key looks harmless, but does its slow work only on those that
// are asked for.
type File struct{ lines []string }

// NewFile takes a text's lines, without their ends, and leaves them unchanged.
// path is empty for text that is no file's, such as a question.
func NewFile(path string, lines []string) *File {
	lines = slices.Clone(lines)
	if maskKeys(lines); isYAML(path) {
		maskManifests(lines)
	}
	return &File{lines}
}

// Line returns the line at an index, with its secrets masked.
func (f *File) Line(index int) string { return MaskLine(f.lines[index]) }

// MaskLine masks a line that stands alone.
func MaskLine(line string) string {
	lower := strings.ToLower(line)
	for _, s := range shapes() {
		if !containsAny(lower, s.hints) {
			continue
		}
		var out strings.Builder
		kept := 0
		for _, at := range s.pattern.FindAllStringSubmatchIndex(line, -1) {
			out.WriteString(line[kept:at[2]] + Masked)
			kept = at[3]
		}
		line = out.String() + line[kept:]
	}
	return line
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
