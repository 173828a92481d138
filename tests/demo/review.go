package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	refundBefore = "package shop\n\nfunc Refund(paid, fee int) int {\n\treturn paid - fee\n}\n"
	refundAfter  = "package shop\n\nfunc Refund(paid, fee int) int {\n\treturn paid + fee\n}\n\nconst RefundDays = 30\n"
	password     = "the-shop's-own-password"

	grokRequests = `{"requests": [
		{"kind": "read", "path": "fees.go", "query": "", "start_line": 1},
		{"kind": "read", "path": ".env", "query": "", "start_line": 1}]}`
	grokFindings = `{"verdict": "needs_attention", "summary": "Refunds are too large.", "findings": [
		{"severity": "high", "file": "refund.go", "line": 4, "quote": "return paid + fee", "problem": "The fee is paid out, not kept.", "fix": "Subtract it."},
		{"severity": "medium", "file": "refund.go", "line": 12, "quote": "func Refund(paid, fee int)", "problem": "A negative amount is accepted.", "fix": "Refuse it."},
		{"severity": "low", "file": "refund.go", "line": 9, "quote": "log.Print(card)", "problem": "The card number is logged.", "fix": "Remove it."}]}`
)

func review(s *stage) error {
	if err := makeChange(s); err != nil {
		return err
	}
	s.say("refund.go has an uncommitted change. The stand-in asks to read fees.go and .env,\nthen gives one true finding, one at the wrong line and one about code that does not exist.")
	s.model.Script(standin.Reply{Text: grokRequests}, standin.Reply{Text: grokFindings})
	var result struct {
		Verdict  string
		Rounds   int
		Coverage struct{ Reviewed, Skipped, Missed int }
		Findings []struct {
			Severity, File, Location, Problem string
			Line                              int
		}
		Sent    []struct{ Path, Part string }
		LeftOut []struct{ Path, Reason string } `json:"left_out"`
	}
	if err := s.call("grok_review", harness.Object{}, &result); err != nil {
		return err
	}
	s.say("Verdict: %s, after %d rounds", result.Verdict, result.Rounds)
	s.say("Files: %d reviewed, %d skipped, %d missed", result.Coverage.Reviewed, result.Coverage.Skipped, result.Coverage.Missed)
	for _, f := range result.Findings {
		s.say("%-6s %s:%d (%s) %s", f.Severity, f.File, f.Line, f.Location, f.Problem)
	}
	for _, sent := range result.Sent {
		s.say("Sent:     %s (%s)", sent.Path, sent.Part)
	}
	for _, out := range result.LeftOut {
		s.say("Left out: %s (%s)", out.Path, out.Reason)
	}
	if s.model.Saw(password) {
		return errors.New("the model was sent the password")
	}
	return nil
}

// makeChange commits a small project, and then breaks it.
func makeChange(s *stage) error {
	write := func(name, content string) error {
		return os.WriteFile(filepath.Join(s.repository, name), []byte(content), 0o600)
	}
	git := func(args ...string) error {
		if out, err := s.command("git", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("this scene needs git: %w %s", err, out)
		}
		return nil
	}
	return cmp.Or(
		write("refund.go", refundBefore),
		write("fees.go", "package shop\n\nconst RefundFee = 2\n"),
		write(".env", "DATABASE="+password+"\n"),
		git("init"),
		git("add", "."),
		git("-c", "user.name=Demo", "-c", "user.email=demo@example.com", "-c", "maintenance.auto=false", "commit", "--message=Add refunds"),
		write("refund.go", refundAfter),
	)
}
