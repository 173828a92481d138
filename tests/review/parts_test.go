package review

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestPartsKeepRelatedFilesTogether(t *testing.T) {
	harness.WithoutRace(t)
	d, c := grokrig.NewLargeDesk(t)
	d.Repo.Write("tests/test_five.py", "assert five()\n")
	d.Repo.Write("b/notes.md", "About b.\n")
	p, partOf := c.Preview().LeavesOut(nil).InOrder("=== part 1 of 3", "=== part 2 of 3", "=== part 3 of 3"), map[string]int{}
	for _, sent := range p.Sent {
		partOf[sent.Path] = sent.InPart
	}
	for name, want := range map[string]int{"a/one.go": 1, "a/two.go": 1, "b/three.go": 2, "b/four.go": 2, "b/notes.md": 2, "c/five.go": 3, "tests/test_five.py": 3} {
		if partOf[name] != want {
			t.Errorf("%s is in part %d, want %d", name, partOf[name], want)
		}
	}
	check.Exit(t, d.Home.Run("review", "--preview"), 0, fmt.Sprintf("3 of 3: %d bytes; files: 3", p.Parts[2].Bytes))

	d.ByPart(nil)
	check.Exit(t, d.Home.Run("review", "--fail-on", "low"), 0, "Verdict: approve", "8 reviewed")
	for i, prompt := range d.WantPrompts(3) {
		_, text, _ := strings.Cut(prompt.Text, "=== part")
		if !strings.Contains(p.Text, "=== part"+strings.TrimRight(text, "\n")[:p.Parts[i].Bytes-20]) {
			t.Errorf("part %d was not sent as it was previewed", i+1)
		}
	}
}

func TestOneFileIsSplitBetweenParts(t *testing.T) {
	harness.WithoutRace(t)
	c := grokrig.NewCheckout(t)
	before := grokrig.CodeOf("a", 900_000)
	c.CommitFile("big.go", before)
	after := regexp.MustCompile(`(line\d*[1-7]) = compute`).ReplaceAllString(before, "$1 = derive")
	c.Write("big.go", after)
	p := c.Preview("--focus", strings.Repeat("a\n", 30_000)).LeavesOut(nil).Shows("piece 1 of")
	if slices.ContainsFunc(p.Parts, func(part grokrig.PartSummary) bool { return part.Bytes > 400_000 }) || p.Coverage.Reviewed != 1 {
		t.Errorf("got %+v, %+v", p.Parts, p.Coverage)
	}
	// Every added line is there once, under its own number.
	lines, number, added := strings.Split(after, "\n"), 0, 0
	for line := range strings.SplitSeq(p.Text, "\n") {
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
	d, _ := grokrig.NewLargeDesk(t)
	shared := grokrig.FaultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`)
	d.ByPart(map[int]standin.Reply{
		1: grokrig.Judging("approve", shared, shared),
		3: grokrig.Judging("needs_attention", grokrig.FaultAt("high", "c/six.go", 9, `compute("c/six.go", 4)`)),
	})
	got := d.Do("grok_review", nil)
	got.WantParts(t, "needs_attention", "done", "done", "done")
	if f := got.Findings; len(f) != 2 || f[0].Line != 5 || f[0].Location != "corrected" || f[1].Location != "confirmed" || got.Rounds != 3 {
		t.Errorf("got %+v", got)
	}
	if sent := d.Home.ReadFile(grokrig.JobsDir + "/" + got.ID + "/sent.txt"); strings.Count(sent, "=== diff") != 6 {
		t.Error("the record lacks some of what was sent")
	}
	d.Model.Respond(func(standin.Request) standin.Reply { return grokrig.Answering("Because.") })
	d.Do("grok_consult", harness.Object{"question": "Why?", "continue": got.ID})
	check.Text(t, d.LastPrompt().Text, `=== diff "c/six.go"`, "It is wrong.")
}

func TestFailedPartIsMissedAndAloneIsPaidForAgain(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	nit := grokrig.Judging("approve", grokrig.FaultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`))
	d.ByPart(map[int]standin.Reply{1: nit, 2: grokrig.CutOff})
	got := d.Do("grok_review", nil)
	got.WantParts(t, "partial", "done", "failed", "done")
	if check.Text(t, got.Shown, "Part 2 failed: [OUTPUT_LIMIT]", "b/three.go (its part"); got.Coverage.Missed != 2 || got.Coverage.Reviewed != 4 || len(got.Findings) != 1 {
		t.Errorf("got %+v", got)
	}
	check.Exit(t, d.Home.Run("review", "--scope", "working-tree"), 0, "Verdict: partial")
	d.WantPrompts(4)

	d.ByPart(nil)
	got = d.Do("grok_review", nil)
	got.WantParts(t, "approve", "reused", "done", "reused")
	if d.WantPrompts(5); got.Coverage.Reviewed != 6 || len(got.Findings) != 1 || got.Rounds != 1 {
		t.Errorf("got %+v", got)
	}
	// A review that was complete is not reused, and nor is a part that has changed.
	d.ByPart(map[int]standin.Reply{3: grokrig.CutOff})
	d.Do("grok_review", nil).WantParts(t, "partial", "done", "done", "failed")
	d.Repo.Write("a/one.go", grokrig.CodeOf("edited", 100_000))
	check.Exit(t, d.Home.Run("review", "--fail-on", "critical"), 1, "[REVIEW_FAILED]", "2 missed")
	d.WantPrompts(10)
}

func TestPartIsNotReusedOnceAFileThatItReadHasChanged(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	d.Model.Respond(func(r standin.Request) standin.Reply {
		if strings.Contains(r.Text, "=== part 2 of") {
			return grokrig.CutOff
		} else if strings.Contains(r.Text, "=== part 1 of") && !strings.Contains(r.Text, "TaxPercent") {
			return grokrig.Requesting("read", "lib/tax.go", "")
		}
		return grokrig.Judging("approve")
	})
	d.Repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 21\n")
	only := harness.Object{"only": []string{"a", "b", "c"}}
	d.Do("grok_review", only).WantParts(t, "partial", "done", "failed", "done")
	d.Do("grok_review", only).WantParts(t, "partial", "reused", "failed", "reused")
	d.Repo.Write("lib/tax.go", "package lib\n\nconst TaxPercent = 200\n")
	got := d.Do("grok_review", only)
	got.WantParts(t, "partial", "done", "failed", "reused")
	check.Absent(t, "the result", got.Shown, "truncated")
}

func TestReviewFailsIfEveryPartDoes(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	d.Model.Respond(func(standin.Request) standin.Reply { return grokrig.CutOff })
	d.Printed(1, "review").Want(t, "failed", "OUTPUT_LIMIT")
}

func TestCostLimitHoldsAcrossParts(t *testing.T) {
	harness.WithoutRace(t)
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		approval := grokrig.Judging("approve")
		approval.CostTicks = 25e8
		home := harness.NewHome(t)
		model, repo := backend.Use(home, approval), home.NewRepo("work")
		for _, dir := range []string{"a", "b", "c"} {
			repo.Write(dir+"/f.go", grokrig.CodeOf(dir, 200_000))
		}
		home.Setenv("GROK_MCP_MAX_COST_USD", "0.5")
		out := home.Run("review")
		check.Exit(t, out, 0, "Verdict: partial", "Part 3 failed: [COST_LIMIT]", "$0.5000")
		if check.Absent(t, "what was sent", out.Stdout, "in part 3"); len(model.Prompts()) != 2 {
			t.Errorf("%d model calls", len(model.Prompts()))
		}
		check.Exit(t, home.Run("review"), 0, "Verdict: approve", "$0.2500")
	})
}

func TestCancelledPartsShowProgressAndAreNotLost(t *testing.T) {
	d, _ := grokrig.NewLargeDesk(t)
	d.Model.Respond(func(r standin.Request) standin.Reply {
		if strings.Contains(r.Text, "=== part 2 of") {
			<-t.Context().Done()
		}
		return grokrig.Judging("approve", grokrig.FaultAt("low", "a/one.go", 2, `compute("a/one.go", 1)`))
	})
	id := strings.TrimSpace(d.Home.Run("review", "--background").Stdout)
	d.AwaitPrompts(2)
	check.Text(t, d.Look(id).Progress, "part 2 of 3, round 1")
	check.Exit(t, d.Home.Run("cancel", id), 0)
	if got := d.Look(id).Want(t, "cancelled", "CANCELLED"); !got.Draft || len(got.Findings) != 1 || got.Verdict != "" {
		t.Errorf("got %+v", got)
	}
	d.ByPart(nil)
	d.Do("grok_review", nil).WantParts(t, "approve", "reused", "done", "done")
}

func TestRestOfAVeryLargeChangeIsMissedWithTheCure(t *testing.T) {
	harness.WithoutRace(t)
	c := grokrig.NewCheckout(t)
	for n := range 30 {
		c.Write(fmt.Sprintf("it's %d/f%d.go", n/4, n), grokrig.CodeOf(fmt.Sprint(n), 90_000))
	}
	first := c.Preview().Warns("over the limit of 2 MB")
	_, flags, _ := strings.Cut(first.Warnings[0], "with: ")
	rest := harness.Run(t, c.Home.Command("sh", "-c", harness.Binary(t, harness.Server)+" review --preview "+flags))
	check.Exit(t, rest, 0, fmt.Sprintf("%d reviewed, %d skipped, 0 missed", first.Coverage.Missed, first.Coverage.Reviewed))
	if first.Coverage.Reviewed < 22 || first.LeftOut[0].Code != "past_limit" {
		t.Errorf("got %+v, %+v", first.Coverage, first.LeftOut)
	}
}
