package format

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
)

type object = map[string]any

func jsonLines(results []Result) (lines string) {
	for _, r := range results {
		lines += JSONLine(r)
	}
	return lines
}

// JSONLine returns one line of JSON that is safe in a terminal and in a CI log.
// The characters that it escapes occur only inside strings, so the value is unchanged.
func JSONLine(value any) string {
	var raw, escaped strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.Encode(value) // callers pass only values that can be encoded
	for _, r := range raw.String() {
		if r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return strings.ReplaceAll(escaped.String(), "##[", `##\u005b`)
}
