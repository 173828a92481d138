package workspace

import (
	"regexp"
	"strings"
	"sync"
)

const maskText = "[masked]"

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
		{"bearer basic", `(?i)(?:bearer|authorization\W+basic) +([\w.~+/=-]{20,})`},
		// A long value with a digit, given to a name that says it is secret.
		{"passw secret token api_key apikey api-key", `(?i)(?:passw(?:or)?d|secret|token|api[_-]?key)\w{0,12}["']? *(?::=|=>|[:=]) *["']?([\w+/=-]{8,}\d[\w+/=-]{7,}|[\w+/=-]{0,7}\d[\w+/=-]{15,})(?:["'\s,;]|$)`},
	} {
		all = append(all, shape{strings.Fields(s[0]), regexp.MustCompile(s[1])})
	}
	return all
})

// mask hides key blocks and well-known tokens. Every line keeps its number.
func mask(text string) string {
	text = maskKeyBlocks(text)
	lower := strings.ToLower(text)
	for _, s := range shapes() {
		if !s.hinted(lower) {
			continue
		}
		var out strings.Builder
		for line := range strings.Lines(text) {
			kept := 0
			if s.hinted(strings.ToLower(line)) {
				for _, at := range s.pattern.FindAllStringSubmatchIndex(line, -1) {
					out.WriteString(line[kept:at[2]] + maskText)
					kept = at[3]
				}
			}
			out.WriteString(line[kept:])
		}
		text = out.String()
	}
	return text
}

func (s shape) hinted(lower string) bool {
	for _, hint := range s.hints {
		if strings.Contains(lower, hint) {
			return true
		}
	}
	return false
}

// keyBlock is a private key's first line, and then what can be its body: lines
// with a long run of base64, after a few of headers, and a short last one. Code
// that only mentions the first line has no such body, and stays readable.
var keyBlock = sync.OnceValue(func() *regexp.Regexp {
	const run = `[A-Za-z0-9+/]{20}`
	return regexp.MustCompile(`BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5}(` +
		`[^\n]*` + run + `[^\n]*?-{4,5} ?END|` + // all on one line, as in JSON
		`(?:[^\n]*\n){0,5}?[^\n]*` + run + `[^\n]*(?:\n[^\n]*` + run + `[^\n]*)*(?:(?:\n[^\n]*){0,3}?-{4,5} ?END)?)`)
})

func maskKeyBlocks(text string) string {
	if !strings.Contains(text, "PRIVATE KEY") {
		return text
	}
	var out strings.Builder
	kept := 0
	for _, at := range keyBlock().FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[kept:at[2]] + maskText + strings.Repeat("\n"+maskText, strings.Count(text[at[2]:at[3]], "\n")))
		kept = at[3]
	}
	return out.String() + text[kept:]
}
