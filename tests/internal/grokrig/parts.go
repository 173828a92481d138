package grokrig

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/standin"
)

// NewLargeDesk has a change of three parts, with the directories a, b and c.
func NewLargeDesk(t *testing.T) (*Desk, Checkout) {
	t.Parallel()
	d := NewDesk(t)
	d.Repo.Commit()
	for _, name := range []string{"a/one.go", "a/two.go", "b/three.go", "b/four.go", "c/five.go", "c/six.go"} {
		d.Repo.Write(name, CodeOf(name, 100_000))
	}
	return d, Checkout{d.Repo, t, d.Home}
}

// ByPart has the model give each part its reply, and approve any other.
func (d *Desk) ByPart(replies map[int]standin.Reply) {
	d.Model.Respond(func(r standin.Request) standin.Reply {
		for number, reply := range replies {
			if strings.Contains(r.Text, fmt.Sprintf("=== part %d of", number)) {
				return reply
			}
		}
		return Judging("approve")
	})
}

func (r JobReport) WantParts(t *testing.T, verdict string, states ...string) {
	t.Helper()
	if r.Verdict != verdict || !slices.EqualFunc(r.Parts, states, func(p PartSummary, state string) bool { return p.State == state }) {
		t.Fatalf("want %s with parts %q, got:\n%s", verdict, states, r.Shown)
	}
}
