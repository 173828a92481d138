package grokrig

import (
	"encoding/json"
	"strings"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// Replies of the model.

func Saying(value harness.Object) standin.Reply {
	data, _ := json.Marshal(value)
	return standin.Reply{Text: string(data)}
}

func Answering(text string) standin.Reply { return Saying(harness.Object{"answer": text}) }

func Judging(verdict string, findings ...harness.Object) standin.Reply {
	return Saying(harness.Object{"verdict": verdict, "summary": "A summary.", "findings": append([]harness.Object{}, findings...)})
}

func FaultAt(severity, file string, line int, quote string) harness.Object {
	return harness.Object{"severity": severity, "file": file, "line": line, "quote": quote, "problem": "It is wrong.", "fix": "Put it right."}
}

func Requesting(kind, path, query string) standin.Reply {
	return Saying(harness.Object{"requests": []harness.Object{{"kind": kind, "path": path, "query": query, "start_line": 1}}})
}

func MayRequest(r standin.Request) bool { return strings.Contains(string(r.Schema), `"requests"`) }

var CutOff = standin.Reply{Text: `{"verdict":"approve"`, Ending: standin.Truncated}
