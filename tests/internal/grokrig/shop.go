package grokrig

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// The faults in a shop's change, each a line of shop.go.
const (
	BadTotal  = "return price + count"
	BadRefund = "balance -= amount * 2"
	BadLog    = "log.Print(cardNumber)"

	ShopBefore = "package shop\n\nfunc Open() {\n\tcheckLicence(owner)\n\tunlock(door)\n}\n"
	ShopAfter  = ShopBefore + "\nfunc Total() int {\n\t" + BadTotal + "\n}\n\nfunc Refund() {\n\t" + BadRefund + "\n}\n\nfunc Pay() {\n\t" + BadLog + "\n}\n"
)

// A Shop is a desk on the branch topic, with an uncommitted change to shop.go.
type Shop struct {
	*Desk
	Checkout Checkout
}

func NewShop(t *testing.T) Shop {
	t.Parallel()
	d := NewDesk(t)
	d.Repo.Write("shop.go", ShopBefore)
	d.Repo.Commit()
	d.Repo.Git("checkout", "--quiet", "-b", "topic")
	d.Repo.Write("shop.go", ShopAfter)
	return Shop{d, Checkout{d.Repo, t, d.Home}}
}

// InShop is a finding whose words are its own.
func InShop(severity, quote string) harness.Object {
	f := FaultAt(severity, "shop.go", 1, quote)
	f["problem"] = "About " + quote
	return f
}

func (s Shop) Edit(name string, oldAndNew ...string) {
	s.Repo.Write(name, strings.NewReplacer(oldAndNew...).Replace(s.Home.ReadFile("work/"+name)))
}

// Review has Grok give these findings to `review --fail-on high` with some flags.
func (s Shop) Review(flags string, findings ...harness.Object) GateResult {
	s.T.Helper()
	return s.ReviewWith(flags, Judging([]string{"approve", "needs_attention"}[min(len(findings), 1)], findings...))
}

func (s Shop) ReviewWith(flags string, reply standin.Reply) GateResult {
	s.T.Helper()
	s.Model.Script(reply)
	out := s.Home.Run(strings.Fields("review --json --fail-on high " + flags)...)
	r := GateResult{t: s.T, Passed: out.Code == 0}
	if r.Shown = out.Stdout + out.Stderr; json.Unmarshal([]byte(out.Stdout), &r.JobReport) != nil {
		s.T.Fatalf("review %s: %+v", flags, out)
	}
	return r
}

func (s Shop) Dismiss(id string, args ...string) {
	s.T.Helper()
	check.Exit(s.T, s.Home.Run(append([]string{"dismiss", id, "--reason", "It is meant."}, args...)...), 0, "dismissed")
}

type GateResult struct {
	JobReport
	t      *testing.T
	Passed bool
}

// Has checks every finding, as "STATUS QUOTE", and that the gate fails exactly if
// a high or critical one is new or open.
func (r GateResult) Has(want ...string) GateResult {
	r.t.Helper()
	var got []string
	for _, f := range slices.Concat(r.Findings, r.Closed) {
		got = append(got, f.Status+" "+f.Quote)
	}
	fails := slices.ContainsFunc(r.Findings, func(f JobFinding) bool { return f.Severity == "high" || f.Severity == "critical" })
	counts := fmt.Sprint(r.Counts.New+r.Counts.Open, r.Counts.Fixed+r.Counts.Dismissed)
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || fails == r.Passed || counts != fmt.Sprint(len(r.Findings), len(r.Closed)) {
		r.t.Fatalf("got %q and passed: %t; want %q. %.3000s", got, r.Passed, want, r.Shown)
	}
	return r
}

func (r GateResult) Of(quote string) JobFinding {
	r.t.Helper()
	all := slices.Concat(r.Findings, r.Closed)
	return all[slices.IndexFunc(all, func(f JobFinding) bool { return f.Quote == quote })]
}

func SayingFixed(id, why string) standin.Reply {
	return Saying(harness.Object{"verdict": "approve", "summary": "Cured.", "findings": []any{}, "fixed": []harness.Object{{"id": id, "why": why}}})
}
