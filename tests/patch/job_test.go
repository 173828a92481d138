package patch

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

func TestPatchFixesAFindingAfterAMiss(t *testing.T) {
	s := grokrig.NewShop(t)
	id := s.Review("", grokrig.InShop("high", grokrig.BadTotal)).Of(grokrig.BadTotal).ID
	before, index := tree(s.Desk), s.Home.ReadFile("work/.git/index")

	s.Model.Script(patching(nil, replacing("shop.go", "price+count", "price*count")), grokrig.Requesting("read", "lib/tax.go", ""),
		patching(nil, replacing("./shop.go", grokrig.BadTotal, "return price * count")))
	r := s.Do("grok_patch", harness.Object{"findings": []string{id[:5]}})
	check.Text(t, r.Shown, "UNTESTED", "apply "+r.ID, "A fix.", "  | -\t"+grokrig.BadTotal+"\n  | +\treturn price * count\n", "Rounds: 3")
	check.Text(t, s.LastPrompt().Text, "Finding "+id, "About "+grokrig.BadTotal, "| func Refund()", "old does not occur", "TaxPercent")
	wantTree(s.Desk, before, "after the job")

	check.Exit(t, s.Home.Run("jobs", r.ID, "--json"), 0, `"kind":"patch"`, `"untested":true`, `"diff":"diff --git a/shop.go`)
	check.Exit(t, s.Home.Run("jobs", r.ID, "--format", "sarif"), 1, "is a patch")
	check.Exit(t, s.Home.Run("apply", "last", "--verify", `grep -F "price * count" shop.go`), 0, "check passed", "changed shop.go")
	if s.Home.ReadFile("work/.git/index") != index {
		t.Error("the index has changed")
	}
	s.Review("").Has("fixed " + grokrig.BadTotal)
	check.Exit(t, s.Home.Run("apply", "last"), 1, "[INVALID_INPUT]", "is a review")
}

func TestPatchSendsNoFindingOfAWithheldFile(t *testing.T) {
	s := grokrig.NewShop(t)
	id := s.Review("", grokrig.InShop("high", grokrig.BadTotal)).Of(grokrig.BadTotal).ID
	s.Repo.Write(".grokignore", "shop.go\n")
	check.Exit(t, s.Home.Run("patch", "--finding", id), 1, "[NOTHING_SENDABLE]", "shop.go")
	s.WantPrompts(1)
}

func TestPatchThatContinuesAReviewIsOfTheDisk(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("approve"))
	d.Repo.Git("add", "till.go")
	check.Exit(t, d.Home.Run("review", "--scope", "staged"), 0)
	d.Repo.Write("till.go", "// Unstaged.\n"+grokrig.TillAfter)
	propose(d, patching(nil, replacing("till.go", "+", "*")), "--continue", "last")
	check.Exit(t, d.Home.Run("apply", "last"), 0)
	wantFile(d, "till.go", "// Unstaged.\n"+strings.Replace(grokrig.TillAfter, "+", "*", 1))
}

func TestPlanIsCarriedOutAndRefined(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Saying(harness.Object{"summary": "First multiply."}))
	out := d.Home.Run("patch", "--plan", "--file", "till.go", "Fix it.")
	if out.Stdout != "First multiply.\n" || strings.Contains(string(d.LastPrompt().Schema), "edits") {
		t.Errorf("the plan: %+v, in the format %s", out, d.LastPrompt().Schema)
	}
	check.Exit(t, d.Home.Run("apply", "last"), 1, "has no edits", "patch --continue")

	d.Model.Script(patching(nil, replacing("till.go", "+", "*")))
	check.Exit(t, d.Home.Run("patch", "--continue", "last"), 0, "+\treturn price * count")
	check.Text(t, d.LastPrompt().Text, "First multiply.", "Carry out")
	check.Exit(t, d.Home.Run("apply", "last"), 0)

	propose(d, patching(nil, replacing("till.go", "* count", "* max(count, 0)")), "--continue", "last")
	check.Text(t, d.LastPrompt().Text, "has been applied", "| \treturn price * count")
}

func TestPatchGivesUpAfterThreeTries(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, patching(nil, replacing("till.go", "price", "cost")))
	d.Fails("grok_patch", harness.Object{"task": "Fix it."}, "INVALID_OUTPUT", "3 tries", "more than once")
	d.WantPrompts(3)
	check.Exit(t, d.Home.Run("apply", "last"), 1, "that is failed")

	// Taking a missing new for an empty one would delete the text.
	d.Model.Script(patching(nil, harness.Object{"path": "till.go", "old": "+ count"}))
	d.Fails("grok_patch", harness.Object{"task": "Fix it again."}, "INVALID_OUTPUT", "not in the form")
}

func TestPatchRefusesBadInput(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Fails("grok_patch", harness.Object{}, "INVALID_INPUT", "The task is blank")
	d.Fails("grok_patch", harness.Object{"findings": []string{"abc"}}, "FINDING_NOT_FOUND")
	d.Fails("grok_patch", harness.Object{"findings": []string{"abc"}, "web": true}, "INVALID_INPUT", "web")
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprint("a", i))
	}
	d.Fails("grok_patch", harness.Object{"findings": many[:21]}, "INVALID_INPUT", "limit of 20")
	d.Fails("grok_patch", harness.Object{"task": "Fix it.", "files": many}, "INVALID_INPUT", "limit of 100")
	d.Fails("grok_patch", harness.Object{"task": "Fix it.", "path": d.Home.Path("tmp")}, "NOT_A_REPOSITORY")
	check.Exit(t, d.Home.Run("patch", "--preview-text", "--file", "till.go", "Fix it."), 0, "price + count", "answer with a patch")
	check.Exit(t, d.Home.Run("apply", "last"), 1, "[JOB_NOT_FOUND]")
	check.Exit(t, d.Home.Run("apply"), 2, "Give one JOB")
	check.Exit(t, d.Home.Run("apply", "last", "--verify", " "), 2, "must be a command")
	check.Exit(t, d.Home.Run("apply", "last", "--verify", "true", "--undo"), 2, "either")
	d.WantPrompts(0)
}

func TestLongPatchComesInPages(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	printed := propose(d, patching(nil, replacing("long.txt", "", strings.Repeat("a line\n", 3000)+strings.Repeat("é", 9000)))).Stdout
	var joined string
	for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
		page := d.Call("grok_jobs", harness.Object{"job_id": "last", "cursor": cursor}).Structured
		diff, _ := page["diff"].(string)
		cursor, _ = page["next_cursor"].(string)
		joined += diff
	}
	if joined != printed || len(printed) < 40_000 {
		t.Errorf("the pages hold %d bytes, and the command printed %d", len(joined), len(printed))
	}
}

func TestPatchCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	for _, text := range []string{"\x1b[2J", "\u202e", "a\rb"} {
		check.Text(t, sentBack(d, patching(nil, replacing("till.go", "+", text), replacing("new.txt", "", text))), "these 2 faults", "control or bidi")
	}
	d.Repo.Write("odd.txt", "\x1b[2J\u202e\rover\n##[error]\nlast\n")
	propose(d, grokrig.Saying(harness.Object{"summary": "Done\x1b[2J.", "edits": []any{replacing("odd.txt", "last", strings.Repeat("word ", 12)+"-forged")}}))
	d.Home.Setenv("TERM", "xterm")
	raw, read := machine.StartOnTerminal(t, d.Home, 60, "", "jobs", "last").End(0)
	check.Text(t, read, ` \x1b[2J\u202e\rover`, "\n-last\n+word", "\n…", "Untested:", "apply job-")
	check.Text(t, raw, "\x1b[32m+")
	_, read = machine.StartOnTerminal(t, d.Home, 60, "", "apply", "last", "--verify", "cat odd.txt").End(0)
	check.Text(t, read, "over\n", "check passed")

	d.Home.Setenv("GITHUB_ACTIONS", "true")
	check.Exit(t, d.Home.Run("jobs", "last"), 0, "## [error]", "printed altered")
}

func TestEditsMapToTheRealBytes(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	cases := []struct{ before, old, new, after string }{
		{"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nB\nc\nD", "A\r\nB\nc\r\nD\n"},
		{"a\r\nb\r\n", "a\r\nb", "a\r\nx\r\nb", "a\r\nx\r\nb\r\n"},
		{"\uFEFFa\n", "a", "top\na", "\uFEFFtop\na\n"},
		{"a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"},
		{"a\r\nb", "b\n", "", "a"},
		{"a\nb", "b", "b\n", "a\nb\n"},
		{"caf\xe9 x\n", `caf\xe9 x`, `le caf\xe9 y`, "le caf\xe9 y\n"},
		{"a\u202eb\n", `a\u202eb`, "ab", "ab\n"},
		{"a\rb\r", `a\rb`, `a\rx\rb`, "a\rx\rb\r"},
		{"é\n", "é", "è", "è\n"},
		{"", "", "filled\n", "filled\n"},
		{"\xff\xfea\x00\r\x00\n\x00b\x00", "b", "b\n🔥", "\xff\xfea\x00\r\x00\n\x00b\x00\r\x00\n\x00\x3d\xd8\x25\xdd"},
	}
	var edits []harness.Object
	for i, c := range cases {
		d.Repo.Write(fmt.Sprint(i, ".txt"), c.before)
		edits = append(edits, replacing(fmt.Sprint(i, ".txt"), c.old, c.new))
	}
	before := tree(d)
	check.Text(t, propose(d, patching(nil, edits...)).Stderr, "is UTF-16")
	check.Exit(t, d.Home.Run("apply", "last"), 0)
	for i, c := range cases {
		wantFile(d, fmt.Sprint(i, ".txt"), c.after)
	}
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)
	wantTree(d, before, "after --undo")
}

func TestPatchKeepsLineEndsThatGitConverts(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Repo.Write(".gitattributes", "*.bat text eol=crlf\n")
	d.Repo.Write("run.bat", "a\r\nb\r\n")
	d.Repo.Commit()
	diff := d.Home.WriteFile("fix.diff", propose(d, patching(nil, replacing("run.bat", "a\nb", "a\nx\nb"))).Stdout)
	check.Exit(t, d.Home.Run("apply", "last"), 0)
	wantFile(d, "run.bat", "a\r\nx\r\nb\r\n")
	check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)
	d.Repo.Git("apply", diff)
	wantFile(d, "run.bat", "a\r\nx\r\nb\r\n")
}
