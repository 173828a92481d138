// Package format writes reviews in the forms that CI systems read.
//
// Every format keeps two rules.
//
// No false all-clear. An empty list of alerts reads as a pass, so alerts.go makes
// an alert of all that stands in the way of one: each new or open finding, each
// missed file, and a review that failed or is incomplete. The formats for CI only
// lay those out, and so cannot disagree. A closed finding is never an alert.
//
// Outside text is inert. The model and the repository choose the words of a
// finding, the names of files, and parts of warnings and errors. Those pass
// through escape.go, which puts them on one line and breaks up or encloses
// whatever a runner, a Markdown renderer or a forge would act on. JSON keeps every
// character, and only spells some differently.
package format

import "codex-grok-mcp/ask"

// The formats. Text is ask.Report's own String, and is not made here.
const (
	Text     = "text"
	JSON     = "json"
	Markdown = "markdown"
	SARIF    = "sarif"
	GitHub   = "github"
	GitLab   = "gitlab"
)

// Names lists the formats.
func Names() []string { return []string{Text, JSON, Markdown, SARIF, GitHub, GitLab} }

// A Result is a review's report, and what the gate made of it.
type Result struct {
	ask.Report
	// OutageAllowed is true if the gate passes a review that an outage left unfinished.
	OutageAllowed bool `json:"outage_allowed,omitzero"`
}

// OutageWarning is what every format says of a Result with OutageAllowed.
const OutageWarning = "NOT REVIEWED: xAI is down or rate-limited, and the gate passes only because of --allow-outage. Review this change again later."

// Render returns one document for all the results, of which a push may have
// several. JSON gets a line for each. version is that of this program.
func Render(name, version string, results ...Result) string {
	switch name {
	case Markdown:
		return markdown(results)
	case SARIF:
		return sarif(results, version)
	case GitHub:
		return annotations(results)
	case GitLab:
		return codeQuality(results)
	}
	return jsonLines(results)
}
