package tests

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// The faults in a shop's change, each a line of shop.go.
const (
	badTotal  = "return price + count"
	badRefund = "balance -= amount * 2"
	badLog    = "log.Print(cardNumber)"

	shopBefore = "package shop\n\nfunc Open() {\n\tcheckLicence(owner)\n\tunlock(door)\n}\n"
	shopAfter  = shopBefore + "\nfunc Total() int {\n\t" + badTotal + "\n}\n\nfunc Refund() {\n\t" + badRefund + "\n}\n\nfunc Pay() {\n\t" + badLog + "\n}\n"
)

// A shop is a desk on the branch topic, with an uncommitted change to shop.go.
type shop struct {
	*desk
	checkout checkout
}

func newShop(t *testing.T) shop {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write("shop.go", shopBefore)
	d.repo.Commit()
	d.repo.Git("checkout", "--quiet", "-b", "topic")
	d.repo.Write("shop.go", shopAfter)
	return shop{d, checkout{d.repo, t, d.home}}
}

// inShop is a finding whose words are its own.
func inShop(severity, quote string) harness.Object {
	f := faultAt(severity, "shop.go", 1, quote)
	f["problem"] = "About " + quote
	return f
}

func (s shop) edit(name string, oldAndNew ...string) {
	s.repo.Write(name, strings.NewReplacer(oldAndNew...).Replace(s.home.ReadFile("work/"+name)))
}

// review has Grok give these findings to `review --fail-on high` with some flags.
func (s shop) review(flags string, findings ...harness.Object) gateResult {
	s.t.Helper()
	return s.reviewWith(flags, judging([]string{"approve", "needs_attention"}[min(len(findings), 1)], findings...))
}

func (s shop) reviewWith(flags string, reply standin.Reply) gateResult {
	s.t.Helper()
	s.model.Script(reply)
	out := s.home.Run(strings.Fields("review --json --fail-on high " + flags)...)
	r := gateResult{t: s.t, passed: out.Code == 0}
	if r.shown = out.Stdout + out.Stderr; json.Unmarshal([]byte(out.Stdout), &r.jobReport) != nil {
		s.t.Fatalf("review %s: %+v", flags, out)
	}
	return r
}

func (s shop) dismiss(id string, args ...string) {
	s.t.Helper()
	wantExit(s.t, s.home.Run(append([]string{"dismiss", id, "--reason", "It is meant."}, args...)...), 0, "dismissed")
}

type gateResult struct {
	jobReport
	t      *testing.T
	passed bool
}

// has checks every finding, as "STATUS QUOTE", and that the gate fails exactly if
// a high or critical one is new or open.
func (r gateResult) has(want ...string) gateResult {
	r.t.Helper()
	var got []string
	for _, f := range slices.Concat(r.Findings, r.Closed) {
		got = append(got, f.Status+" "+f.Quote)
	}
	fails := slices.ContainsFunc(r.Findings, func(f jobFinding) bool { return f.Severity == "high" || f.Severity == "critical" })
	counts := fmt.Sprint(r.Counts.New+r.Counts.Open, r.Counts.Fixed+r.Counts.Dismissed)
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || fails == r.passed || counts != fmt.Sprint(len(r.Findings), len(r.Closed)) {
		r.t.Fatalf("got %q and passed: %t; want %q. %.3000s", got, r.passed, want, r.shown)
	}
	return r
}

func (r gateResult) of(quote string) jobFinding {
	r.t.Helper()
	all := slices.Concat(r.Findings, r.Closed)
	return all[slices.IndexFunc(all, func(f jobFinding) bool { return f.Quote == quote })]
}

func sayingFixed(id, why string) standin.Reply {
	return saying(harness.Object{"verdict": "approve", "summary": "Cured.", "findings": []any{}, "fixed": []harness.Object{{"id": id, "why": why}}})
}
