package tests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// newLargeDesk has a change of three parts, with the directories a, b and c.
func newLargeDesk(t *testing.T) (*desk, checkout) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Commit()
	for _, name := range []string{"a/one.go", "a/two.go", "b/three.go", "b/four.go", "c/five.go", "c/six.go"} {
		d.repo.Write(name, codeOf(name, 100_000))
	}
	return d, checkout{d.repo, t, d.home}
}

// byPart has the model give each part its reply, and approve any other.
func (d *desk) byPart(replies map[int]standin.Reply) {
	d.model.Respond(func(r standin.Request) standin.Reply {
		for number, reply := range replies {
			if strings.Contains(r.Text, fmt.Sprintf("=== part %d of", number)) {
				return reply
			}
		}
		return judging("approve")
	})
}

func (r jobReport) wantParts(t *testing.T, verdict string, states ...string) {
	t.Helper()
	if r.Verdict != verdict || !slices.EqualFunc(r.Parts, states, func(p partSummary, state string) bool { return p.State == state }) {
		t.Fatalf("want %s with parts %q, got:\n%s", verdict, states, r.shown)
	}
}

var cutOff = standin.Reply{Text: `{"verdict":"approve"`, Ending: standin.Truncated}

func TestPartsKeepRelatedFilesTogether(t *testing.T) {
	d, c := newLargeDesk(t)
	d.repo.Write("tests/test_five.py", "assert five()\n")
	d.repo.Write("b/notes.md", "About b.\n")
	p, partOf := c.preview().leavesOut(nil).inOrder("=== part 1 of 3", "=== part 2 of 3", "=== part 3 of 3"), map[string]int{}
	for _, sent := range p.Sent {
		partOf[sent.Path] = sent.InPart
	}
	for name, want := range map[string]int{"a/one.go": 1, "a/two.go": 1, "b/three.go": 2, "b/four.go": 2, "b/notes.md": 2, "c/five.go": 3, "tests/test_five.py": 3} {
		if partOf[name] != want {
			t.Errorf("%s is in part %d, want %d", name, partOf[name], want)
		}
	}
	wantExit(t, d.home.Run("review", "--preview"), 0, fmt.Sprintf("3 of 3: %d bytes; files: 3", p.Parts[2].Bytes))

	d.byPart(nil)
	wantExit(t, d.home.Run("review", "--fail-on", "low"), 0, "Verdict: approve", "8 reviewed")
	for i, prompt := range d.wantPrompts(3) {
		_, text, _ := strings.Cut(prompt.Text, "=== part")
		if !strings.Contains(p.text, "=== part"+strings.TrimRight(text, "\n")[:p.Parts[i].Bytes-20]) {
			t.Errorf("part %d was not sent as it was previewed", i+1)
		}
	}
}

func TestOneFileIsSplitBetweenParts(t *testing.T) {
	c := newCheckout(t)
	before := codeOf("a", 900_000)
	c.commit("big.go", before)
	after := regexp.MustCompile(`(line\d*[1-7]) = compute`).ReplaceAllString(before, "$1 = derive")
	c.Write("big.go", after)
	p := c.preview("--focus", strings.Repeat("a\n", 30_000)).leavesOut(nil).shows("piece 1 of")
	if slices.ContainsFunc(p.Parts, func(part partSummary) bool { return part.Bytes > 400_000 }) || p.Coverage.Reviewed != 1 {
		t.Errorf("got %+v, %+v", p.Parts, p.Coverage)
	}
	// Every added line is there once, under its own number.
	lines, number, added := strings.Split(after, "\n"), 0, 0
	for line := range strings.SplitSeq(p.text, "\n") {
		if header := regexp.MustCompile(`^@@ \S+ \+(\d+)`); strings.HasPrefix(line, "@@") {
			number, _ = strconv.Atoi(header.FindStringSubmatch(line)[1])
		} else if strings.HasPrefix(line, "+") || strings.HasPrefix(line, " ") {
			if line[1:] != lines[number-1] {
				t.Fatalf("line %d is shown as %q", number, line)
			}
			number, added = number+1, added+strings.Count(line, "derive")
		}
	}
	if added != strings.Count(after, "derive") {
		t.Errorf("%d of %d changed lines", added, strings.Count(after, "derive"))
	}
}

func TestPartsGiveOneResultThatCanBeFollowedUp(t *testing.T) {
	d, _ := newLargeDesk(t)
	shared := faultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`)
	d.byPart(map[int]standin.Reply{
		1: judging("approve", shared, shared),
		3: judging("needs_attention", faultAt("high", "c/six.go", 9, `compute("c/six.go", 4)`)),
	})
	got := d.do("grok_review", nil)
	got.wantParts(t, "needs_attention", "done", "done", "done")
	if f := got.Findings; len(f) != 2 || f[0].Line != 5 || f[0].Location != "corrected" || f[1].Location != "confirmed" || got.Rounds != 3 {
		t.Errorf("got %+v", got)
	}
	if sent := d.home.ReadFile(jobsDir + "/" + got.ID + "/sent.txt"); strings.Count(sent, "=== diff") != 6 {
		t.Error("the record lacks some of what was sent")
	}
	d.model.Respond(func(standin.Request) standin.Reply { return answering("Because.") })
	d.do("grok_consult", harness.Object{"question": "Why?", "continue": got.ID})
	wantText(t, d.lastPrompt().Text, `=== diff "c/six.go"`, "It is wrong.")
}

func TestFailedPartIsMissedAndAloneIsPaidForAgain(t *testing.T) {
	d, _ := newLargeDesk(t)
	nit := judging("approve", faultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`))
	d.byPart(map[int]standin.Reply{1: nit, 2: cutOff})
	got := d.do("grok_review", nil)
	got.wantParts(t, "partial", "done", "failed", "done")
	if wantText(t, got.shown, "Part 2 failed: [OUTPUT_LIMIT]", "b/three.go (its part"); got.Coverage.Missed != 2 || got.Coverage.Reviewed != 4 || len(got.Findings) != 1 {
		t.Errorf("got %+v", got)
	}
	wantExit(t, d.home.Run("review", "--scope", "working-tree"), 0, "Verdict: partial")
	d.wantPrompts(4)

	d.byPart(nil)
	got = d.do("grok_review", nil)
	got.wantParts(t, "approve", "reused", "done", "reused")
	if d.wantPrompts(5); got.Coverage.Reviewed != 6 || len(got.Findings) != 1 || got.Rounds != 1 {
		t.Errorf("got %+v", got)
	}
	// A review that was complete is not reused, and nor is a part that has changed.
	d.byPart(map[int]standin.Reply{3: cutOff})
	d.do("grok_review", nil).wantParts(t, "partial", "done", "done", "failed")
	d.repo.Write("a/one.go", codeOf("edited", 100_000))
	wantExit(t, d.home.Run("review", "--fail-on", "critical"), 1, "[REVIEW_FAILED]", "2 missed")
	d.wantPrompts(10)
}

func TestPartIsNotReusedOnceAFileThatItReadHasChanged(t *testing.T) {
	d, _ := newLargeDesk(t)
	d.model.Respond(func(r standin.Request) standin.Reply {
		if strings.Contains(r.Text, "=== part 2 of") {
			return cutOff
		} else if strings.Contains(r.Text, "=== part 1 of") && !strings.Contains(r.Text, "TaxPercent") {
			return requesting("read", "lib/tax.go", "")
		}
		return judging("approve")
	})
	d.repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 21\n")
	only := harness.Object{"only": []string{"a", "b", "c"}}
	d.do("grok_review", only).wantParts(t, "partial", "done", "failed", "done")
	d.do("grok_review", only).wantParts(t, "partial", "reused", "failed", "reused")
	d.repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 200\n")
	got := d.do("grok_review", only)
	got.wantParts(t, "partial", "done", "failed", "reused")
	wantAbsent(t, "the result", got.shown, "truncated")
}

func TestReviewFailsIfEveryPartDoes(t *testing.T) {
	d, _ := newLargeDesk(t)
	d.model.Respond(func(standin.Request) standin.Reply { return cutOff })
	d.printed(1, "review").want(t, "failed", "OUTPUT_LIMIT")
}

func TestCostLimitHoldsAcrossParts(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		approval := judging("approve")
		approval.CostTicks = 25e8
		home := harness.NewHome(t)
		model, repo := backend.Use(home, approval), home.NewRepo("work")
		for _, dir := range []string{"a", "b", "c"} {
			repo.Write(dir+"/f.go", codeOf(dir, 200_000))
		}
		home.Setenv("GROK_MCP_MAX_COST_USD", "0.5")
		out := home.Run("review")
		wantExit(t, out, 0, "Verdict: partial", "Part 3 failed: [COST_LIMIT]", "$0.5000")
		if wantAbsent(t, "what was sent", out.Stdout, "in part 3"); len(model.Prompts()) != 2 {
			t.Errorf("%d model calls", len(model.Prompts()))
		}
		wantExit(t, home.Run("review"), 0, "Verdict: approve", "$0.2500")
	})
}

func TestCancelledPartsShowProgressAndAreNotLost(t *testing.T) {
	d, _ := newLargeDesk(t)
	d.model.Respond(func(r standin.Request) standin.Reply {
		if strings.Contains(r.Text, "=== part 2 of") {
			<-t.Context().Done()
		}
		return judging("approve", faultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`))
	})
	id := strings.TrimSpace(d.home.Run("review", "--background").Stdout)
	d.awaitPrompts(2)
	wantText(t, d.look(id).Progress, "part 2 of 3, round 1")
	wantExit(t, d.home.Run("cancel", id), 0)
	if got := d.look(id).want(t, "cancelled", "CANCELLED"); !got.Draft || len(got.Findings) != 1 || got.Verdict != "" {
		t.Errorf("got %+v", got)
	}
	d.byPart(nil)
	d.do("grok_review", nil).wantParts(t, "approve", "reused", "done", "done")
}

func TestRestOfAVeryLargeChangeIsMissedWithTheCure(t *testing.T) {
	c := newCheckout(t)
	for n := range 30 {
		c.Write(fmt.Sprintf("it's %d/f%d.go", n/4, n), codeOf(fmt.Sprint(n), 90_000))
	}
	first := c.preview().warns("over the limit of 2 MB")
	_, flags, _ := strings.Cut(first.Warnings[0], "with: ")
	rest := harness.Run(t, c.home.Command("sh", "-c", harness.Binary(t, harness.Server)+" review --preview "+flags))
	wantExit(t, rest, 0, fmt.Sprintf("%d reviewed, %d skipped, 0 missed", first.Coverage.Missed, first.Coverage.Reviewed))
	if first.Coverage.Reviewed < 22 || first.LeftOut[0].Code != "past_limit" {
		t.Errorf("got %+v, %+v", first.Coverage, first.LeftOut)
	}
}
