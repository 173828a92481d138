package interop

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestCodexReviewsPatchesAndReviewsAgain(t *testing.T) {
	t.Parallel()
	// The Grok CLI would take "@/" for a mention, so Grok sees and repeats a lookalike.
	const before = "package shop\r\n\r\ntotal = price + count // see @/docs/till.md\r\n"
	editing := func(old string) standin.Reply {
		const format = `{"summary":"Multiply.","requests":[],"deletes":[],"edits":[{"path":"shop.go","old":%q,"new":"price * count // see ＠/docs"}]}`
		return standin.Reply{Text: fmt.Sprintf(format, old)}
	}
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t),
		standin.Reply{Text: `{"verdict":"needs_attention","summary":"No.","requests":[],"findings":[
			{"severity":"high","file":"shop.go","line":3,"quote":"total = price + count","problem":"It adds.","fix":"Multiply."}]}`},
		editing("price+count"), editing("price + count // see ＠/docs"),
		standin.Reply{Text: `{"verdict":"approve","summary":"Good.","requests":[],"findings":[]}`})
	repo := home.NewRepo("work")
	repo.Write("shop.go", "package shop\r\n")
	repo.Commit()
	repo.Write("shop.go", before)
	c := newCodex(t, home)
	c.setup(0, []string{"--approve", "grok_review", "--approve", "grok_patch"})

	type finding struct{ ID, Status string }
	call := func(request, tool string, arguments harness.Object) (report struct {
		ID               string `json:"job_id"`
		Verdict, Diff    string
		Untested         bool
		Rounds           int
		Findings, Closed []finding
	}) {
		shown := c.exec(request, toolCall{tool, arguments})[0]
		if err := json.Unmarshal([]byte(shown[max(0, strings.Index(shown, "{")):]), &report); err != nil {
			t.Fatalf("the model saw %s", shown)
		}
		return report
	}
	first := call("have Grok review this", "grok_review", harness.Object{})
	if len(first.Findings) != 1 {
		t.Fatalf("the first review: %+v", first)
	}
	patch := call("have Grok fix it", "grok_patch", harness.Object{"findings": []string{first.Findings[0].ID}})
	if !patch.Untested || patch.Rounds != 2 || !strings.Contains(patch.Diff, "\n+total = price * count") || !grok.Saw("old does not occur") {
		t.Fatalf("the patch: %+v", patch)
	} else if home.ReadFile("work/shop.go") != before {
		t.Fatal("the job wrote in the repository")
	}
	out := home.Run("apply", patch.ID, "--verify", `grep -qF "price * count" shop.go`)
	if got := home.ReadFile("work/shop.go"); out.Code != 0 || got != strings.Replace(before, "+", "*", 1) {
		t.Fatalf("apply: %+v, leaving %q", out, got)
	}
	second := call("review it again", "grok_review", harness.Object{})
	if second.Verdict != "approve" || len(second.Closed) != 1 || second.Closed[0] != (finding{first.Findings[0].ID, "fixed"}) {
		t.Errorf("the second review: %+v", second)
	}
}
