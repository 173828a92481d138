// Package format writes reviews in the forms that CI systems read. Call [Render] with
// one of the [Names] other than [Text]. [JSONLine] and [Defuse] make other output safe
// for a CI log.
//
// Every format keeps two rules.
//
// A review that did not pass never looks clean. CI systems read an empty list of alerts
// as a pass, so alerts.go makes an alert of each new or open finding, each missed file,
// and each review that failed or is incomplete. The formats for CI only lay those alerts
// out, and so cannot disagree. A closed finding is never an alert.
//
// Untrusted text is escaped. The model and the repository choose the text of a finding,
// the names of files, and parts of warnings and errors. Those pass through escape.go,
// which puts them on one line and breaks up or encloses whatever a CI runner, a Markdown
// renderer, GitHub or GitLab would act on. JSON keeps every character, and escapes the
// unsafe ones.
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

// A Result is a review's report, and whether --allow-outage let it pass.
type Result struct {
	ask.Report
	// OutageAllowed is true if the gate passes a review that an outage left unfinished.
	OutageAllowed bool `json:"outage_allowed,omitzero"`
}

// OutageWarning is what every format says of a Result with OutageAllowed.
const OutageWarning = "NOT REVIEWED: xAI is down or rate-limited, " +
	"and the gate passes only because of --allow-outage. Review this change again later."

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
