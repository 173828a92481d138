package patch

import (
	"strings"

	"codex-grok-mcp/ask/internal/rounds"
)

// A reader is the rounds.Reader of a patch.
type reader struct {
	summary string
	edits   []edit
	deletes []string
}

func (r *reader) Fields() rounds.Schema {
	text := rounds.Type("string")
	return rounds.Schema{
		"summary": text,
		"deletes": rounds.Schema{"type": "array", "items": text},
		"edits":   rounds.ListOf(rounds.Schema{"path": text, "old": text, "new": text}),
	}
}

// Read takes no reply of which a part is unclear, since half a patch is worse than none.
func (r *reader) Read(reply rounds.Reply) (complete bool) {
	if reply.Broken || len(reply.Objects) != 1 {
		return false
	}
	object := reply.Objects[0]
	*r = reader{summary: object.Text("summary")}
	for _, item := range object.List("deletes") {
		r.deletes = append(r.deletes, rounds.AsText(item))
	}
	for i, item := range object.List("edits") {
		fields, _ := item.(map[string]any)
		o := rounds.Object(fields)
		if !o.Has("old") || !o.Has("new") {
			return false
		}
		r.edits = append(r.edits, edit{i + 1, o.Text("path", "file"), o.Text("old"), o.Text("new")})
	}
	return len(r.edits)+len(r.deletes) > 0 || object.Has("edits") && strings.TrimSpace(r.summary) != ""
}

func (r *reader) Draft() string { return "" }

// A planReader is the rounds.Reader of a plan. Its format has no place for edits.
type planReader struct{ rounds.Answer }

func (r *planReader) Fields() rounds.Schema { return rounds.Schema{"summary": rounds.Type("string")} }

func (r *planReader) Read(reply rounds.Reply) (complete bool) {
	if len(reply.Objects) != 1 || !reply.Objects[0].Has("summary") {
		return r.Answer.Read(reply)
	}
	r.Text = reply.Objects[0].Text("summary")
	return !reply.Broken && strings.TrimSpace(r.Text) != ""
}
