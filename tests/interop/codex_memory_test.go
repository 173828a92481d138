package interop

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestCodexReviewsFixesDismissesAndReviewsAgain(t *testing.T) {
	t.Parallel()
	const fixed, dismissed, forgotten = "total = price + count", "refund = paid * 2", "log.Print(cardNumber)"
	objecting := func(quotes ...string) standin.Reply {
		var findings []string
		for _, quote := range quotes {
			findings = append(findings, fmt.Sprintf(`{"severity":"high","file":"shop.go","line":1,"quote":%q,"problem":"Wrong.","fix":"Mend it."}`, quote))
		}
		return standin.Reply{Text: `{"verdict":"needs_attention","summary":"No.","requests":[],"findings":[` + strings.Join(findings, ",") + `]}`}
	}
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t), objecting(fixed, dismissed, forgotten), objecting(dismissed))
	repo := home.NewRepo("work")
	repo.Write("shop.go", "package shop\n")
	repo.Commit()
	repo.Write("shop.go", strings.Join([]string{"package shop", fixed, dismissed, forgotten}, "\n"))
	c := newCodex(t, home)
	c.setup(0, []string{"--approve", "grok_review", "--approve", "grok_dismiss_finding"})

	type finding struct{ ID, Status string }
	read := func(shown string) (review struct {
		Verdict          string
		Findings, Closed []finding
	}) {
		if err := json.Unmarshal([]byte(shown[max(0, strings.Index(shown, "{")):]), &review); err != nil {
			t.Fatalf("the model saw %s", shown)
		}
		return review
	}
	first := read(c.exec("have Grok review this", toolCall{tool: "grok_review"})[0]).Findings
	if len(first) != 3 {
		t.Fatalf("the first review found %v", first)
	}
	repo.Write("shop.go", strings.Join([]string{"package shop", "", "total = price * count", dismissed, forgotten}, "\n"))
	results := c.exec("dismiss the second, since refunds are doubled, and review again",
		toolCall{"grok_dismiss_finding", harness.Object{"id": first[1].ID, "reason": "Refunds are doubled."}}, toolCall{tool: "grok_review"})

	second := read(results[1])
	want := fmt.Sprint([]finding{{first[2].ID, "open"}}, []finding{{first[1].ID, "dismissed"}, {first[0].ID, "fixed"}})
	if got := fmt.Sprint(second.Findings, second.Closed); got != want || second.Verdict != "needs_attention" {
		t.Errorf("got %s, want %s; the model saw %s", got, want, results)
	}
	if !grok.Saw("Refunds are doubled.") {
		t.Error("Grok was not told the reason")
	}
}
