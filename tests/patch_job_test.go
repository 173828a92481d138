package tests

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func TestPatchFixesAFindingAfterAMiss(t *testing.T) {
	s := newShop(t)
	id := s.review("", inShop("high", badTotal)).of(badTotal).ID
	before, index := s.tree(), s.home.ReadFile("work/.git/index")

	s.model.Script(patching(nil, replacing("shop.go", "price+count", "price*count")), requesting("read", "lib/tax.go", ""),
		patching(nil, replacing("./shop.go", badTotal, "return price * count")))
	r := s.do("grok_patch", harness.Object{"findings": []string{id[:5]}})
	wantText(t, r.shown, "UNTESTED", "apply "+r.ID, "A fix.", "  | -\t"+badTotal+"\n  | +\treturn price * count\n", "Rounds: 3")
	wantText(t, s.lastPrompt().Text, "Finding "+id, "About "+badTotal, "| func Refund()", "old does not occur", "TaxPercent")
	s.wantTree(before, "after the job")

	wantExit(t, s.home.Run("jobs", r.ID, "--json"), 0, `"kind":"patch"`, `"untested":true`, `"diff":"diff --git a/shop.go`)
	wantExit(t, s.home.Run("jobs", r.ID, "--format", "sarif"), 1, "is a patch")
	wantExit(t, s.home.Run("apply", "last", "--verify", `grep -F "price * count" shop.go`), 0, "check passed", "changed shop.go")
	if s.home.ReadFile("work/.git/index") != index {
		t.Error("the index has changed")
	}
	s.review("").has("fixed " + badTotal)
	wantExit(t, s.home.Run("apply", "last"), 1, "[INVALID_INPUT]", "is a review")
}

func TestPatchSendsNoFindingOfAWithheldFile(t *testing.T) {
	s := newShop(t)
	id := s.review("", inShop("high", badTotal)).of(badTotal).ID
	s.repo.Write(".grokignore", "shop.go\n")
	wantExit(t, s.home.Run("patch", "--finding", id), 1, "[NOTHING_SENDABLE]", "shop.go")
	s.wantPrompts(1)
}

func TestPatchThatContinuesAReviewIsOfTheDisk(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("approve"))
	d.repo.Git("add", "till.go")
	wantExit(t, d.home.Run("review", "--scope", "staged"), 0)
	d.repo.Write("till.go", "// Unstaged.\n"+tillAfter)
	d.propose(patching(nil, replacing("till.go", "+", "*")), "--continue", "last")
	wantExit(t, d.home.Run("apply", "last"), 0)
	d.wantFile("till.go", "// Unstaged.\n"+strings.Replace(tillAfter, "+", "*", 1))
}

func TestPlanIsCarriedOutAndRefined(t *testing.T) {
	t.Parallel()
	d := newDesk(t, saying(harness.Object{"summary": "First multiply."}))
	out := d.home.Run("patch", "--plan", "--file", "till.go", "Fix it.")
	if out.Stdout != "First multiply.\n" || strings.Contains(string(d.lastPrompt().Schema), "edits") {
		t.Errorf("the plan: %+v, in the format %s", out, d.lastPrompt().Schema)
	}
	wantExit(t, d.home.Run("apply", "last"), 1, "has no edits", "patch --continue")

	d.model.Script(patching(nil, replacing("till.go", "+", "*")))
	wantExit(t, d.home.Run("patch", "--continue", "last"), 0, "+\treturn price * count")
	wantText(t, d.lastPrompt().Text, "First multiply.", "Carry out")
	wantExit(t, d.home.Run("apply", "last"), 0)

	d.propose(patching(nil, replacing("till.go", "* count", "* max(count, 0)")), "--continue", "last")
	wantText(t, d.lastPrompt().Text, "has been applied", "| \treturn price * count")
}

func TestPatchGivesUpAfterThreeTries(t *testing.T) {
	t.Parallel()
	d := newDesk(t, patching(nil, replacing("till.go", "price", "cost")))
	d.fails("grok_patch", harness.Object{"task": "Fix it."}, "INVALID_OUTPUT", "3 tries", "more than once")
	d.wantPrompts(3)
	wantExit(t, d.home.Run("apply", "last"), 1, "that is failed")

	// Taking a missing new for an empty one would delete the text.
	d.model.Script(patching(nil, harness.Object{"path": "till.go", "old": "+ count"}))
	d.fails("grok_patch", harness.Object{"task": "Fix it again."}, "INVALID_OUTPUT", "not in the form")
}

func TestPatchRefusesBadInput(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.fails("grok_patch", harness.Object{}, "INVALID_INPUT", "The task is blank")
	d.fails("grok_patch", harness.Object{"findings": []string{"abc"}}, "FINDING_NOT_FOUND")
	d.fails("grok_patch", harness.Object{"findings": []string{"abc"}, "web": true}, "INVALID_INPUT", "web")
	var many []string
	for i := range 101 {
		many = append(many, fmt.Sprint("a", i))
	}
	d.fails("grok_patch", harness.Object{"findings": many[:21]}, "INVALID_INPUT", "limit of 20")
	d.fails("grok_patch", harness.Object{"task": "Fix it.", "files": many}, "INVALID_INPUT", "limit of 100")
	d.fails("grok_patch", harness.Object{"task": "Fix it.", "path": d.home.Path("tmp")}, "NOT_A_REPOSITORY")
	wantExit(t, d.home.Run("patch", "--preview-text", "--file", "till.go", "Fix it."), 0, "price + count", "answer with a patch")
	wantExit(t, d.home.Run("apply", "last"), 1, "[JOB_NOT_FOUND]")
	wantExit(t, d.home.Run("apply"), 2, "Give one JOB")
	wantExit(t, d.home.Run("apply", "last", "--verify", " "), 2, "must be a command")
	wantExit(t, d.home.Run("apply", "last", "--verify", "true", "--undo"), 2, "either")
	d.wantPrompts(0)
}

func TestLongPatchComesInPages(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	printed := d.propose(patching(nil, replacing("long.txt", "", strings.Repeat("a line\n", 3000)+strings.Repeat("é", 9000)))).Stdout
	var joined string
	for cursor, pages := "", 0; pages == 0 || cursor != ""; pages++ {
		page := d.call("grok_jobs", harness.Object{"job_id": "last", "cursor": cursor}).Structured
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
	d := newDesk(t)
	for _, text := range []string{"\x1b[2J", "\u202e", "a\rb"} {
		wantText(t, d.sentBack(patching(nil, replacing("till.go", "+", text), replacing("new.txt", "", text))), "these 2 faults", "control or bidi")
	}
	d.repo.Write("odd.txt", "\x1b[2J\u202e\rover\n##[error]\nlast\n")
	d.propose(saying(harness.Object{"summary": "Done\x1b[2J.", "edits": []any{replacing("odd.txt", "last", strings.Repeat("word ", 12)+"-forged")}}))
	d.home.Setenv("TERM", "xterm")
	raw, read := startOnTerminal(t, d.home, 60, "", "jobs", "last").end(0)
	wantText(t, read, ` \x1b[2J\u202e\rover`, "\n-last\n+word", "\n…", "Untested:", "apply job-")
	wantText(t, raw, "\x1b[32m+")
	_, read = startOnTerminal(t, d.home, 60, "", "apply", "last", "--verify", "cat odd.txt").end(0)
	wantText(t, read, "over\n", "check passed")

	d.home.Setenv("GITHUB_ACTIONS", "true")
	wantExit(t, d.home.Run("jobs", "last"), 0, "## [error]", "printed altered")
}

func TestEditsMapToTheRealBytes(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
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
		d.repo.Write(fmt.Sprint(i, ".txt"), c.before)
		edits = append(edits, replacing(fmt.Sprint(i, ".txt"), c.old, c.new))
	}
	before := d.tree()
	wantText(t, d.propose(patching(nil, edits...)).Stderr, "is UTF-16")
	wantExit(t, d.home.Run("apply", "last"), 0)
	for i, c := range cases {
		d.wantFile(fmt.Sprint(i, ".txt"), c.after)
	}
	wantExit(t, d.home.Run("apply", "last", "--undo"), 0)
	d.wantTree(before, "after --undo")
}

func TestPatchKeepsLineEndsThatGitConverts(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.repo.Write(".gitattributes", "*.bat text eol=crlf\n")
	d.repo.Write("run.bat", "a\r\nb\r\n")
	d.repo.Commit()
	diff := d.home.WriteFile("fix.diff", d.propose(patching(nil, replacing("run.bat", "a\nb", "a\nx\nb"))).Stdout)
	wantExit(t, d.home.Run("apply", "last"), 0)
	d.wantFile("run.bat", "a\r\nx\r\nb\r\n")
	wantExit(t, d.home.Run("apply", "last", "--undo"), 0)
	d.repo.Git("apply", diff)
	d.wantFile("run.bat", "a\r\nx\r\nb\r\n")
}
