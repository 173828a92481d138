package format

import (
	"fmt"
	"strings"
)

// markdown returns a page for a job's summary or a comment, with a section for each result.
func markdown(results []Result) string {
	var blocks []string
	for _, r := range results {
		blocks = append(blocks, markdownBlocks(r)...)
	}
	return strings.Join(blocks, "\n\n")
}

func markdownBlocks(r Result) []string {
	summary := strings.TrimSpace(headline(codeSpan, r) + " " + summaryOf(codeSpan, r))
	blocks := []string{"## Grok review", summary}
	var missedFiles, closed []string
	for _, a := range alertsOf(codeSpan, r) {
		switch a.kind {
		case incomplete:
			blocks = append(blocks, "> **Warning.** "+a.message)
		case missed:
			missedFiles = append(missedFiles, a.message)
		default:
			blocks = append(blocks, "**"+a.rule().kind+"**: "+a.message)
			if strings.TrimSpace(a.quote) != "" {
				blocks = append(blocks, codeBlock(a.quote))
			}
		}
	}
	for _, f := range r.Closed {
		closed = append(closed, fmt.Sprintf("%s in %s is %s: %s",
			codeSpan(f.ID), codeSpan(f.File), plainText(f.Status), codeSpan(f.Reason)))
	}
	blocks = appendList(blocks, "Missed files", missedFiles)
	blocks = appendList(blocks, "Closed findings", closed)
	return appendList(blocks, "Warnings", warningsOf(codeSpan, r))
}

func appendList(blocks []string, heading string, items []string) []string {
	if len(items) == 0 {
		return blocks
	}
	return append(blocks, "### "+heading, "- "+strings.Join(items, "\n- "))
}

// codeBlock starts each line with a bar, so that none can close the fence or be a quick action.
func codeBlock(code string) string {
	lines := strings.TrimRight(Defuse(truncate(code)), "\n")
	return "```text\n| " + strings.ReplaceAll(lines, "\n", "\n| ") + "\n```"
}
