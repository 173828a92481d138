package tests

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestJobRoundsAreBoundedAndCacheable(t *testing.T) {
	t.Parallel()
	for profile, rounds := range map[string]int{"thrifty": 3, "deep": 7} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			d.watchGrok()
			d.model.Respond(func(r standin.Request) standin.Reply {
				reply := judging("approve")
				if mayRequest(r) {
					reply = requesting("read", "lib/tax.go", "")
				}
				reply.CostTicks = 1e8
				return reply
			})
			got := d.do("grok_review", harness.Object{"profile": profile})
			prompts := d.wantPrompts(rounds)
			for i, p := range prompts[1:] {
				if added, ok := strings.CutPrefix(p.Text, prompts[i].Text); !ok || !strings.Contains(added, "3| const TaxPercent") {
					t.Errorf("round %d is not the last one and the file:\n%s", i+2, p.Text)
				}
			}
			if dirs := strings.Split(strings.TrimSpace(d.home.ReadFile("directories")), "\n"); len(dirs) != rounds || len(slices.Compact(dirs)) != 1 {
				t.Errorf("the rounds ran in %q", dirs)
			}
			if got.Verdict != "approve" || got.Rounds != rounds || got.Usage["input_tokens"] != rounds*standin.InputTokens || math.Abs(got.Cost-0.01*float64(rounds)) > 1e-9 {
				t.Errorf("got %+v", got)
			}
			wantText(t, got.shown, fmt.Sprintf("Rounds: %d; grok-4.7", rounds), fmt.Sprintf("$0.0%d00", rounds))
		})
	}
}

func TestJobChecksFindingsAgainstWhatWasSent(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve",
		faultAt("low", "lib/tax.go", 3, "const TaxPercent = 20"), // true, but never sent
		faultAt("medium", "till.go", 4, "return price / count"),
		faultAt("medium", "till.go", 4, "audit(price)"),
		faultAt("high", "till.go", 40, "func Total(price, count int)"),
		faultAt("critical", "till.go", 4, "return price + count"),
	))
	got := d.do("grok_review", nil)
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
	if got.Verdict != "needs_attention" || !strings.HasPrefix(got.shown, "Verdict: needs attention.") || got.Repository != d.repo.Dir {
		t.Errorf("got %+v", got)
	}
	wantText(t, got.shown, "till.go:3 (location corrected)", "lib/tax.go:3 (UNVERIFIED", "(removed code)", "Fix: Put it right.", "untrusted")
}

func TestJobThatSawOnlyPartIsNotClean(t *testing.T) {
	t.Parallel()
	d := newDesk(t, requesting("read", "../outside", ""), judging("approve"))
	if got := d.do("grok_review", nil); got.Verdict != "approve" || len(got.LeftOut) != 1 {
		t.Errorf("a refused request is listed, and is no part of the change: %+v", got)
	}
	d.repo.Write("big.go", strings.Repeat("var x = 1\n", 250_000))
	got := d.do("grok_review", nil)
	if got.Verdict != "partial" || got.Unseen != 1 {
		t.Errorf("got %+v", got)
	}
	wantText(t, got.shown, "Verdict: partial", "did not see 1", "big.go (no room")
	d.model.Script(judging("needs_attention"))
	wantText(t, d.do("grok_review", nil).shown, "Verdict: needs attention", "This review is partial")
}

func TestJobKeepsAReplyThatIsNoReview(t *testing.T) {
	t.Parallel()
	clean := judging("approve").Text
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
		"unknown verdict":     {judging("partial"), "INVALID_OUTPUT"},
		"unknown request":     {requesting("write", "till.go", ""), "INVALID_OUTPUT"},
		"endless requests":    {requesting("list", ".", ""), "INVALID_OUTPUT"},
		"cut off":             {standin.Reply{Text: clean[:30], Ending: standin.Truncated}, "OUTPUT_LIMIT"},
		"cut off, yet valid":  {standin.Reply{Text: clean, Ending: standin.Truncated}, "OUTPUT_LIMIT"},
		"dropped, yet valid":  {standin.Reply{Text: clean, Ending: standin.Disconnected}, "SERVICE_ERROR"},
		"filtered, yet valid": {standin.Reply{Text: clean, Ending: standin.Refused}, "REFUSED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t, c.reply)
			text := d.fails("grok_review", nil, c.code, c.reply.Text, "not an answer", "may have used allowance")
			got := d.look(d.newest()).want(t, "failed", c.code)
			if got.Verdict != "" || got.Text != c.reply.Text || !strings.Contains(text, got.ID) {
				t.Errorf("got %+v after %s", got, text)
			}
			if name != "endless requests" {
				d.wantPrompts(1)
			}
		})
	}
}

func TestJobProfilesAndPrecedence(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	check := func(arguments harness.Object, want string) {
		t.Helper()
		got, sent := d.do("grok_review", arguments), d.lastPrompt()
		if sent.Model+" "+sent.Effort != want || got.Model+" "+got.Effort != want {
			t.Errorf("%v: sent %s %s and reported %s %s, want %s", arguments, sent.Model, sent.Effort, got.Model, got.Effort, want)
		}
	}
	check(nil, "grok-4.6 low")
	d.restart("GROK_MCP_MODEL=grok-4.5", "GROK_MCP_EFFORT=high")
	check(nil, "grok-4.5 low")
	d.restart("GROK_MCP_PROFILE=deep")
	check(nil, "grok-4.7 medium")
	check(harness.Object{"profile": "fast"}, "grok-4.7-build-fast low")
	check(harness.Object{"profile": "thrifty"}, "grok-4.7 low")
	check(harness.Object{"model": "grok-4.6"}, "grok-4.6 medium")
	check(harness.Object{"profile": "fast", "effort": "high"}, "grok-4.7-build-fast high")

	text := d.fails("grok_review", harness.Object{"model": "grok-0"}, "MODEL_UNAVAILABLE", "grok-4.5, grok-4.6, grok-4.7")
	wantAbsent(t, "an error before any model call", text, "may have used")
	d.fails("grok_review", harness.Object{"profile": "quick"}, "INVALID_INPUT", "thrifty")
	d.wantPrompts(7)
}

func TestJobSendsThePreviewedText(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	preview := d.home.Run("review", "--preview-text", "--adversarial", "--focus", "the arithmetic").Stdout
	wantText(t, preview, "adversary", "> the arithmetic", "+\treturn price + count")
	d.do("grok_review", harness.Object{"adversarial": true, "focus": "the arithmetic"})
	if sent := d.wantPrompts(1)[0]; !strings.HasSuffix(sent.WithoutNotes(), preview) || len(sent.Tools) > 0 {
		t.Errorf("sent %v and\n%s\nafter the preview\n%s", sent.Tools, sent.Text, preview)
	}
}

func TestJobStaysInTheClientsWorkspace(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	// Its name starts with that of the server's own directory.
	other := d.home.NewRepo("work two")
	other.Write("top.txt", "at the top\n")
	other.Write("sub/note.txt", "a note\n")
	d.home.WriteFile("work two more/private.txt", "not for Grok\n")
	harness.Must(t, os.Symlink(d.repo.Dir, other.Path("link")))
	d.workspace = other.Path("sub")

	for _, path := range []string{".", "..", other.Dir} {
		if got := d.do("grok_review", harness.Object{"path": path, "preview": true}); got.Repository != other.Dir {
			t.Errorf("%s led to %s", path, got.Repository)
		}
	}
	for _, path := range []string{d.repo.Dir, "../../work", "../link", "~", "../../work two more"} {
		d.fails("grok_review", harness.Object{"path": path}, "OUTSIDE_WORKSPACE")
		d.fails("grok_consult", harness.Object{"question": "Why?", "path": path}, "OUTSIDE_WORKSPACE")
	}
	for _, file := range []string{d.repo.Path("till.go"), "../link/till.go", "~/" + harness.AuthFile, "../../work two more/private.txt"} {
		d.fails("grok_consult", harness.Object{"question": "Why?", "files": []string{"note.txt", file}}, "OUTSIDE_WORKSPACE")
	}
	d.wantPrompts(0)

	review := d.do("grok_review", nil)
	if review.Repository != other.Dir || !d.model.Saw("at the top") || d.model.Saw("price") {
		t.Errorf("reviewed %s", review.shown)
	}
	d.workspace = d.repo.Dir
	d.fails("grok_consult", harness.Object{"question": "And?", "continue": review.ID}, "OUTSIDE_WORKSPACE")
}
