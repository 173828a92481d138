package grokrig

import (
	"encoding/json"
	"strings"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// Replies of the model.

// Saying is a reply whose text is the value as JSON.
func Saying(value harness.Object) standin.Reply {
	data, _ := json.Marshal(value)
	return standin.Reply{Text: string(data)}
}

// Answering is a reply to a consult.
func Answering(text string) standin.Reply { return Saying(harness.Object{"answer": text}) }

// Judging is a reply to a review.
func Judging(verdict string, findings ...harness.Object) standin.Reply {
	return Saying(harness.Object{"verdict": verdict, "summary": "A summary.", "findings": append([]harness.Object{}, findings...)})
}

// FaultAt is a finding for Judging.
func FaultAt(severity, file string, line int, quote string) harness.Object {
	return harness.Object{"severity": severity, "file": file, "line": line, "quote": quote, "problem": "It is wrong.", "fix": "Put it right."}
}

// Requesting is a reply that asks for more of the repository.
func Requesting(kind, path, query string) standin.Reply {
	return Saying(harness.Object{"requests": []harness.Object{{"kind": kind, "path": path, "query": query, "start_line": 1}}})
}

// MayRequest reports whether a request allows a reply like Requesting.
func MayRequest(r standin.Request) bool { return strings.Contains(string(r.Schema), `"requests"`) }

var CutOff = standin.Reply{Text: `{"verdict":"approve"`, Ending: standin.Truncated}
