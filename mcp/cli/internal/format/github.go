package format

import (
	"fmt"
	"strings"
)

// annotations returns GitHub Actions workflow commands, one a line, and nothing else.
func annotations(results []Result) string {
	messageEscapes := strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes := strings.NewReplacer(
		"%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
	var out strings.Builder
	write := func(level, properties, message string) {
		fmt.Fprintf(&out, "::%s %s::%s\n", level, properties, messageEscapes.Replace(message))
	}
	for _, r := range results {
		write("notice", "title=Grok review",
			strings.TrimSpace(headline(plainText, r)+" "+summaryOf(plainText, r)))
	}
	for _, a := range alertsOf(plainText, results...) {
		properties := "title=" + a.rule().id()
		if a.path != wholeRepository {
			properties += fmt.Sprintf(",file=%s,line=%d",
				propertyEscapes.Replace(a.path), max(a.line, 1))
		}
		write(strings.Replace(a.rule().level, "note", "notice", 1), properties, a.message)
	}
	for _, r := range results {
		for _, text := range warningsOf(plainText, r) {
			write("warning", "title=Grok review", text)
		}
	}
	return out.String()
}
