package manual

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// randomID matches the id of a job, or the UUID of a request or a live session.
var randomID = regexp.MustCompile(
	`\b(job-[a-z2-7]{12}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})\b`)

// varying has the values that no later command needs, each with its sample.
var varying = []struct {
	pattern *regexp.Regexp
	sample  string
}{
	{regexp.MustCompile(`CGM2_[\w-]+`), "CGM2_eyJ2IjoyLCJyZWxheSI6…"},
	{regexp.MustCompile(`\b[\d-]{10}T[\d:.]+(Z|[+-]\d\d:\d\d)`), "2026-01-30T09:41:07Z"},
	{regexp.MustCompile(`\b\d{4}-\d\d-\d\d\b`), "2026-01-30"},
	{regexp.MustCompile(`\b\d\d:\d\d:\d\d\b`), "09:41:07"},
	{regexp.MustCompile(`, \d+\.\d s\b`), ", 0.2 s"},
	{regexp.MustCompile(`round trip \d+ ms`), "round trip 2 ms"},
	{regexp.MustCompile(`"port":\d+`), `"port":40123`},
	{regexp.MustCompile(`"pid":\d+`), `"pid":4242`},
	{regexp.MustCompile(`(?m)^Git: .*`), "Git: 2.39.5"},
}

// samples translates between the values of one run and those that a page shows.
type samples struct {
	values, shown []string // side by side, in the order in which they are replaced
	ids           int      // how many of them are random ids
}

func (s *samples) add(value, sample string) {
	s.values, s.shown = append(s.values, value), append(s.shown, sample)
}

// show replaces this run's values in a command's output. Ids are numbered as they
// first appear, so the page still shows which of them are the same.
func (s *samples) show(output string) string {
	for _, id := range randomID.FindAllString(output, -1) {
		if !slices.Contains(s.values, id) {
			s.ids++
			s.add(id, sampleID(id, s.ids))
		}
	}
	output = replaceAll(output, s.values, s.shown)
	for _, v := range varying {
		output = v.pattern.ReplaceAllString(output, v.sample)
	}
	return output
}

// restore puts this run's values into a command of the page.
func (s *samples) restore(command string) string { return replaceAll(command, s.shown, s.values) }

func replaceAll(text string, from, to []string) string {
	var pairs []string
	for i := range from {
		pairs = append(pairs, from[i], to[i])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// sampleID returns a page's nth id, in the same form as id.
func sampleID(id string, n int) string {
	b := sha256.Sum256(fmt.Append(nil, n))
	if strings.HasPrefix(id, "job-") {
		return "job-" + strings.ToLower(base32.StdEncoding.EncodeToString(b[:]))[:12]
	}
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
}
