package format

import (
	"net/url"
	"strings"
)

// sarif returns a SARIF 2.1.0 log with one run, as GitHub's code scanning requires. Code
// scanning ignores suppressions, so closed findings are left out.
func sarif(results []Result, version string) string {
	alerts, notifications, succeeded := []object{}, []object{}, true
	for _, a := range alertsOf(sarifText, results...) {
		alerts = append(alerts, sarifResult(a))
	}
	for _, r := range results {
		succeeded = succeeded && (r.Verdict != "" || hasNothingToReview(r))
		notifications = append(notifications,
			object{"level": "note", "message": message(headline(sarifText, r))})
		for _, text := range warningsOf(sarifText, r) {
			notifications = append(notifications,
				object{"level": "warning", "message": message(text)})
		}
	}
	driver := object{"name": "codex-grok-mcp", "version": version, "rules": sarifRules()}
	invocation := object{
		"executionSuccessful":        succeeded,
		"toolExecutionNotifications": notifications,
	}
	return JSONLine(object{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": []object{{
			"tool":              object{"driver": driver},
			"automationDetails": object{"id": "grok-review/"},
			"invocations":       []object{invocation},
			"results":           alerts,
		}},
	})
}

// sarifText escapes text for a SARIF message. SARIF reads links in a message, which
// plainText breaks up, and placeholders in braces (section 3.11.5). reviewdog posts the
// message as Markdown.
func sarifText(text string) string {
	return strings.NewReplacer("{", "{{", "}", "}}").Replace(codeSpan(plainText(text)))
}

func message(text string) object { return object{"text": text} }

func sarifRules() (all []object) {
	for _, r := range rules {
		help := "Check it yourself: Grok can be wrong. " +
			"If it is no fault, run codex-grok-mcp dismiss with its id."
		if r.kind == incomplete || r.kind == missed {
			help = "Correct the cause that the alert names, and review again."
		}
		all = append(all, object{
			"id": r.id(), "name": r.name, "defaultConfiguration": object{"level": r.level},
			"shortDescription": message(r.about), "fullDescription": message(r.about),
			"help": message(help),
		})
	}
	return all
}

func sarifResult(a alert) object {
	// A colon in the first segment would be read as the end of a scheme.
	uri := strings.ReplaceAll((&url.URL{Path: a.path}).EscapedPath(), ":", "%3A")
	location := object{
		"artifactLocation": object{"uri": uri},
		"region":           object{"startLine": max(a.line, 1)},
	}
	return object{
		"ruleId":    a.rule().id(),
		"level":     a.rule().level,
		"message":   message(a.message),
		"locations": []object{{"physicalLocation": location}},
		// This is the only fingerprint that GitHub reads.
		"partialFingerprints": object{"primaryLocationLineHash": a.fingerprint},
	}
}
