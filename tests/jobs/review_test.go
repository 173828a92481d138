package jobs

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestJobRoundsAreBoundedAndCacheable(t *testing.T) {
	t.Parallel()
	for profile, rounds := range map[string]int{"thrifty": 3, "deep": 7} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t)
			d.WatchGrok()
			d.Model.Respond(func(r standin.Request) standin.Reply {
				reply := grokrig.Judging("approve")
				if grokrig.MayRequest(r) {
					reply = grokrig.Requesting("read", "lib/tax.go", "")
				}
				reply.CostTicks = 1e8
				return reply
			})
			got := d.Do("grok_review", harness.Object{"profile": profile})
			prompts := d.WantPrompts(rounds)
			for i, p := range prompts[1:] {
				if added, ok := strings.CutPrefix(p.Text, prompts[i].Text); !ok || !strings.Contains(added, "3| const TaxPercent") {
					t.Errorf("round %d is not the last one and the file:\n%s", i+2, p.Text)
				}
			}
			if dirs := strings.Split(strings.TrimSpace(d.Home.ReadFile("directories")), "\n"); len(dirs) != rounds || len(slices.Compact(dirs)) != 1 {
				t.Errorf("the rounds ran in %q", dirs)
			}
			if got.Verdict != "approve" || got.Rounds != rounds || got.Usage["input_tokens"] != rounds*standin.InputTokens || math.Abs(got.Cost-0.01*float64(rounds)) > 1e-9 {
				t.Errorf("got %+v", got)
			}
			check.Text(t, got.Shown, fmt.Sprintf("Rounds: %d; grok-4.7", rounds), fmt.Sprintf("$0.0%d00", rounds))
		})
	}
}

func TestJobChecksFindingsAgainstWhatWasSent(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve",
		grokrig.FaultAt("low", "lib/tax.go", 3, "const TaxPercent = 20"), // true, but never sent
		grokrig.FaultAt("medium", "till.go", 4, "return price / count"),
		grokrig.FaultAt("medium", "till.go", 4, "audit(price)"),
		grokrig.FaultAt("high", "till.go", 40, "func Total(price, count int)"),
		grokrig.FaultAt("critical", "till.go", 4, "return price + count"),
	))
	got := d.Do("grok_review", nil)
	var places []string
	for _, f := range got.Findings {
		places = append(places, fmt.Sprintf("%s %s:%d %s %t", f.Severity, f.File, f.Line, f.Location, f.Removed))
	}
	if want := []string{
		"critical till.go:4 confirmed false", "high till.go:3 corrected false", "medium till.go:4 unverified false",
		"medium till.go:4 confirmed true", "low lib/tax.go:3 unverified false",
	}; !slices.Equal(places, want) {
		t.Errorf("got %q\nwant %q", places, want)
	}
	if got.Verdict != "needs_attention" || !strings.HasPrefix(got.Shown, "Verdict: needs attention.") || got.Repository != d.Repo.Dir {
		t.Errorf("got %+v", got)
	}
	check.Text(t, got.Shown, "till.go:3 (location corrected)", "lib/tax.go:3 (UNVERIFIED", "(removed code)", "Fix: Put it right.", "untrusted")
}

func TestJobThatSawOnlyPartIsNotClean(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Requesting("read", "../outside", ""), grokrig.Judging("approve"))
	if got := d.Do("grok_review", nil); got.Verdict != "approve" || len(got.LeftOut) != 1 {
		t.Errorf("a refused request is listed, and is no part of the change: %+v", got)
	}
	d.Repo.Write("big.go", strings.Repeat("var x = 1\n", 250_000))
	got := d.Do("grok_review", nil)
	if got.Verdict != "partial" || got.Unseen != 1 {
		t.Errorf("got %+v", got)
	}
	check.Text(t, got.Shown, "Verdict: partial", "did not see 1", "big.go (no room")
	d.Model.Script(grokrig.Judging("needs_attention"))
	check.Text(t, d.Do("grok_review", nil).Shown, "Verdict: needs attention", "This review is partial")
}

func TestJobKeepsAReplyThatIsNoReview(t *testing.T) {
	t.Parallel()
	clean := grokrig.Judging("approve").Text
	for name, c := range map[string]struct {
		reply standin.Reply
		code  string
	}{
		"prose":               {standin.Reply{Text: "Looks fine to me."}, "INVALID_OUTPUT"},
		"a second, cut off":   {standin.Reply{Text: clean + ` But wait: {"findings":[{"severity":"hi`}, "INVALID_OUTPUT"},
		"a finding, cut off":  {standin.Reply{Text: clean + ` And: {"severity":"critical","problem":"RC`}, "INVALID_OUTPUT"},
		"findings twice":      {standin.Reply{Text: `{"findings":["It is wrong."],` + clean[1:]}, "INVALID_OUTPUT"},
		"a verdict alone":     {standin.Reply{Text: `{"verdict":"reject"}`}, "INVALID_OUTPUT"},
		"broken off":          {standin.Reply{Text: clean[:len(clean)-1]}, "INVALID_OUTPUT"},
		"null":                {standin.Reply{Text: "null"}, "INVALID_OUTPUT"},
		"no findings field":   {standin.Reply{Text: `{"verdict":"approve","summary":"Fine."}`}, "INVALID_OUTPUT"},
		"unknown verdict":     {grokrig.Judging("partial"), "INVALID_OUTPUT"},
		"unknown request":     {grokrig.Requesting("write", "till.go", ""), "INVALID_OUTPUT"},
		"endless requests":    {grokrig.Requesting("list", ".", ""), "INVALID_OUTPUT"},
		"cut off":             {standin.Reply{Text: clean[:30], Ending: standin.Truncated}, "OUTPUT_LIMIT"},
		"cut off, yet valid":  {standin.Reply{Text: clean, Ending: standin.Truncated}, "OUTPUT_LIMIT"},
		"dropped, yet valid":  {standin.Reply{Text: clean, Ending: standin.Disconnected}, "SERVICE_ERROR"},
		"filtered, yet valid": {standin.Reply{Text: clean, Ending: standin.Refused}, "REFUSED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t, c.reply)
			text := d.Fails("grok_review", nil, c.code, c.reply.Text, "not an answer", "may have used allowance")
			got := d.Look(d.Newest()).Want(t, "failed", c.code)
			if got.Verdict != "" || got.Text != c.reply.Text || !strings.Contains(text, got.ID) {
				t.Errorf("got %+v after %s", got, text)
			}
			if name != "endless requests" {
				d.WantPrompts(1)
			}
		})
	}
}

func TestJobProfilesAndPrecedence(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	wantChoice := func(arguments harness.Object, want string) {
		t.Helper()
		got, sent := d.Do("grok_review", arguments), d.LastPrompt()
		if sent.Model+" "+sent.Effort != want || got.Model+" "+got.Effort != want {
			t.Errorf("%v: sent %s %s and reported %s %s, want %s", arguments, sent.Model, sent.Effort, got.Model, got.Effort, want)
		}
	}
	wantChoice(nil, "grok-4.6 low")
	d.Restart("GROK_MCP_MODEL=grok-4.5", "GROK_MCP_EFFORT=high")
	wantChoice(nil, "grok-4.5 low")
	d.Restart("GROK_MCP_PROFILE=deep")
	wantChoice(nil, "grok-4.7 medium")
	wantChoice(harness.Object{"profile": "fast"}, "grok-4.7-build-fast low")
	wantChoice(harness.Object{"profile": "thrifty"}, "grok-4.7 low")
	wantChoice(harness.Object{"model": "grok-4.6"}, "grok-4.6 medium")
	wantChoice(harness.Object{"profile": "fast", "effort": "high"}, "grok-4.7-build-fast high")

	text := d.Fails("grok_review", harness.Object{"model": "grok-0"}, "MODEL_UNAVAILABLE", "grok-4.5, grok-4.6, grok-4.7")
	check.Absent(t, "an error before any model call", text, "may have used")
	d.Fails("grok_review", harness.Object{"profile": "quick"}, "INVALID_INPUT", "thrifty")
	d.WantPrompts(7)
}

func TestJobSendsThePreviewedText(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	preview := d.Home.Run("review", "--preview-text", "--adversarial", "--focus", "the arithmetic").Stdout
	check.Text(t, preview, "adversary", "> the arithmetic", "+\treturn price + count")
	d.Do("grok_review", harness.Object{"adversarial": true, "focus": "the arithmetic"})
	if sent := d.WantPrompts(1)[0]; !strings.HasSuffix(sent.WithoutNotes(), preview) || len(sent.Tools) > 0 {
		t.Errorf("sent %v and\n%s\nafter the preview\n%s", sent.Tools, sent.Text, preview)
	}
}

func TestJobStaysInTheClientsWorkspace(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	// Its name starts with that of the server's own directory.
	other := d.Home.NewRepo("work two")
	other.Write("top.txt", "at the top\n")
	other.Write("sub/note.txt", "a note\n")
	d.Home.WriteFile("work two more/private.txt", "not for Grok\n")
	harness.Must(t, os.Symlink(d.Repo.Dir, other.Path("link")))
	d.Workspace = other.Path("sub")

	for _, path := range []string{".", "..", other.Dir} {
		if got := d.Do("grok_review", harness.Object{"path": path, "preview": true}); got.Repository != other.Dir {
			t.Errorf("%s led to %s", path, got.Repository)
		}
	}
	for _, path := range []string{d.Repo.Dir, "../../work", "../link", "~", "../../work two more"} {
		d.Fails("grok_review", harness.Object{"path": path}, "OUTSIDE_WORKSPACE")
		d.Fails("grok_consult", harness.Object{"question": "Why?", "path": path}, "OUTSIDE_WORKSPACE")
	}
	for _, file := range []string{d.Repo.Path("till.go"), "../link/till.go", "~/" + harness.AuthFile, "../../work two more/private.txt"} {
		d.Fails("grok_consult", harness.Object{"question": "Why?", "files": []string{"note.txt", file}}, "OUTSIDE_WORKSPACE")
	}
	d.WantPrompts(0)

	review := d.Do("grok_review", nil)
	if review.Repository != other.Dir || !d.Model.Saw("at the top") || d.Model.Saw("price") {
		t.Errorf("reviewed %s", review.Shown)
	}
	d.Workspace = d.Repo.Dir
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": review.ID}, "OUTSIDE_WORKSPACE")
}
