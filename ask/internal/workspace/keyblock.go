package workspace

import (
	"regexp"
	"strings"
	"sync"
)

// maxKeyGap is how many lines of headers, blanks or code may interrupt a key.
const maxKeyGap = 6

// keyOpenings are how keys start when their first line is elsewhere: RSA, P-256
// in two forms, Curve25519, OpenSSH, and a PEM file put in base64 whole.
const keyOpenings = `MII[\w+/]{2}[AQgw]IBA[AD]|MHcCAQEE|MIGHAgEAMB|MC4CAQAwBQ|b3BlbnNzaC1rZXktdjE|LS0tLS1CRUdJTi`

// keyHints spare a text with none of them the patterns.
var keyHints = append(strings.Split(keyOpenings, "|")[1:], "MII", "PRIVATE KEY")

type keyPatterns struct{ start, body, end *regexp.Regexp }

var keyBlock = sync.OnceValue(func() keyPatterns {
	return keyPatterns{
		start: regexp.MustCompile(`(BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-{4,5})|` + keyOpenings),
		// A run of base64 too long for a name, or a shorter one alone on its line.
		body: regexp.MustCompile(`[A-Za-z0-9+/\\]{32}|^\W*[A-Za-z0-9+/=]{16,}(?:\\[rn])*\W*$`),
		end:  regexp.MustCompile(`-{4,5} ?END `),
	}
})

// withoutKeys splits a text into lines, and masks those of private keys. Code
// that only mentions a key's first line has no body after it, and stays readable.
func withoutKeys(text string) []string {
	lines := splitLines(text)
	if !containsAny(text, keyHints) {
		return lines
	}
	for i := 0; i < len(lines); i++ {
		if !containsAny(lines[i], keyHints) {
			continue
		}
		at := keyBlock().start.FindStringSubmatchIndex(lines[i])
		if at == nil {
			continue
		}
		from := max(at[0], at[3]) // a BEGIN line is kept; an opening is part of the key
		before := lines[i][:from]
		lines[i] = lines[i][from:]
		count, after := keyExtent(lines[i:])
		for j := range count {
			lines[i+j] = maskText
		}
		lines[i] = before + lines[i]
		i += max(count-1, 0)
		lines[i] += after
	}
	return lines
}

// keyExtent counts the leading lines that belong to a key, and returns what is
// left of the last one from its END on.
func keyExtent(lines []string) (count int, after string) {
	key := keyBlock()
	for i := 0; i < min(len(lines), count+maxKeyGap+1); i++ {
		if key.body.MatchString(lines[i]) {
			count = i + 1
		}
		if ends := key.end.FindAllStringIndex(lines[i], -1); ends != nil && count > 0 {
			// If another key follows on the line, the two are masked as one.
			if after = lines[i][ends[len(ends)-1][0]:]; !key.start.MatchString(after) {
				return i + 1, after
			}
			count = i + 1
		}
	}
	return count, ""
}
