package main

import (
	"errors"
	"fmt"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	grokEdit = `{"summary": "Keep the fee.", "deletes": [], "edits": [{"path": "refund.go", "old": %q, "new": "paid - fee"}]}`
	// The check needs no compiler, so that the demo stays quick.
	refundCheck = "grep -q 'paid - fee' refund.go"
)

type remembered struct{ ID, Status, Quote string }

func fixFinding(s *stage) error {
	var review struct{ Findings, Closed []remembered }
	if err := s.call("grok_jobs", harness.Object{"job_id": "last"}, &review); err != nil {
		return err
	} else if len(review.Findings) == 0 {
		return errors.New("the review left no finding")
	}
	s.say("The stand-in's first edit misquotes the file, so it goes back. Its second matches.")
	s.model.Script(standin.Reply{Text: fmt.Sprintf(grokEdit, "paid+fee")}, standin.Reply{Text: fmt.Sprintf(grokEdit, "paid + fee")})
	var patch struct {
		Text, Diff string
		Rounds     int
	}
	if err := s.call("grok_patch", harness.Object{"findings": []string{review.Findings[0].ID}}, &patch); err != nil {
		return err
	}
	s.say("An untested patch, after %d rounds: %s\n%s", patch.Rounds, patch.Text, patch.Diff)

	s.say("$ codex-grok-mcp apply last --verify %q", refundCheck)
	out, err := s.command(s.program, "apply", "last", "--verify", refundCheck).CombinedOutput()
	if s.say("%s", out); err != nil {
		return err
	}

	s.model.Script(standin.Reply{Text: `{"verdict": "approve", "summary": "The fee is kept.", "findings": []}`})
	if err := s.call("grok_review", harness.Object{}, &review); err != nil {
		return err
	}
	for _, f := range review.Closed {
		s.say("%s %-6s %s", f.ID, f.Status, f.Quote)
	}
	return nil
}
