package review

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func inUTF16(order binary.ByteOrder, text string) string {
	data, _ := binary.Append(nil, order, utf16.Encode([]rune(text)))
	return string(data)
}

func TestReviewOfUTF16(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write(".gitattributes", "*.rc working-tree-encoding=UTF-16LE eol=crlf\n*.cfg working-tree-encoding=ISO-8859-1\n")
	token := "ghp_" + strings.Repeat("a1B2", 9)
	write := func(word string) {
		c.Write("deploy.ps1", inUTF16(binary.LittleEndian, "\uFEFFkept\r\nrun "+word+" "+token+"\r\n"))
		c.Write("big.txt", inUTF16(binary.BigEndian, "\uFEFFkept\n😀 "+word+"\n"))
		c.Write("menu.rc", inUTF16(binary.LittleEndian, "kept\r\nmenu "+word+"\r\n"))
		c.Write("old.cfg", "kept\ncaf\xe9 "+word+"\n")
	}
	write("before")
	c.Commit()
	write("after")
	c.Write("no-bom.txt", inUTF16(binary.LittleEndian, token))
	c.Write("disguised.sh", "\xff\xfe\nunsafe()\n")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Accounts(map[string]string{"no-bom.txt": "missed not_text"}).Hides("a1B2", "line ends changed").
			Shows(" kept\n-run before [masked]\n+run after [masked]\n", "+😀 after\n", " kept\n-menu before\n+menu after\n", "+café after\n", "+unsafe()\n")
	})
}

func notebook(source, output string) string {
	data, _ := json.MarshalIndent(harness.Object{"nbformat": 4, "cells": []harness.Object{
		{"cell_type": "markdown", "source": "# Title"},
		{"cell_type": "code", "source": []string{"import os\n", source}, "outputs": []harness.Object{{"data": harness.Object{"image/png": output}}}},
	}}, "", " ")
	return string(data)
}

func TestReviewOfNotebooks(t *testing.T) {
	c := grokrig.NewCheckout(t)
	plot := strings.Repeat("canary", 14_000)
	c.Write("rerun.ipynb", notebook("same()", "old"))
	c.CommitFile("edited.ipynb", notebook("safe()", "old"))
	c.Write("edited.ipynb", notebook("unsafe()", plot))
	c.Write("rerun.ipynb", notebook("same()", plot))
	c.Write("copy.ipynb.orig", notebook("copied()", plot))
	c.Write("broken.ipynb", "<<<<<<<\n"+notebook("x()", "canary"))
	check.Absent(t, "a consult", c.Home.Run("consult", "--preview-text", "--file", "edited.ipynb", "Why?").Stdout, "canary")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Shows(" import os\n-safe()\n+unsafe()\n", "# %% [code]").Hides("canary").
			Accounts(map[string]string{"rerun.ipynb": "skipped notebook_outputs", "broken.ipynb": "missed bad_notebook"})
	})
}

func TestReviewOfLinksModesAndLineEnds(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Link("current", "v1")
	c.Write("auth.py", "check_password()\n")
	c.Write("tool", strings.Repeat("\x00\x7fELF", 100))
	harness.Must(t, os.Chmod(c.Path("tool"), 0o700))
	for _, name := range []string{"crlf.sh", "last.sh"} {
		c.Write(name, "one\ntwo\nthree\n")
	}
	c.Write("mixed.sh", "one\r\ntwo\nthree\n")
	c.Commit()
	c.Link("auth.py", "noop.py")
	c.Link("current", "v2")
	harness.Must(t, os.Chmod(c.Path("tool"), 0o600))
	c.Write("crlf.sh", "ONE\r\ntwo\r\nthree\r\n")
	c.Write("last.sh", "ONE\ntwo\nthree")
	c.Write("mixed.sh", "one\r\ntwo\r\nTHREE\n")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Accounts(nil).Shows(
			"mode 100644 to 120000)\n@@ -1,1 +1,1 @@\n-check_password()\n+Symbolic link to noop.py\n", "-Symbolic link to v1\n+Symbolic link to v2\n",
			`"tool" (modified, mode 100755 to 100644`, `"crlf.sh" (modified, line ends changed from LF to CRLF)`,
			`"last.sh" (modified, no newline at end of file)`, `"mixed.sh" (modified, some line ends changed`)
	})
}

func TestLineEndsThatGitConvertsAreNoChange(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("stored-with-crlf", "one\r\ntwo\r\n")
	c.CommitFile("b.txt", "one\ntwo\n")
	c.Git("config", "core.autocrlf", "true")
	c.Write("a.txt", "one\r\ntwo\r\n")
	c.Write("b.txt", "one\r\nthree\r\n")
	c.Write("stored-with-crlf", "one\r\nthree\r\n")
	inEveryScope(c, func(p grokrig.ReviewPreview) { p.Diffs("b.txt", "stored-with-crlf").Accounts(nil).Hides("line ends") })
}

func TestReviewOfLargeFilesAndLongLines(t *testing.T) {
	harness.WithoutRace(t)
	c := grokrig.NewCheckout(t)
	c.WithGrok(grokrig.Judging("approve"))
	numbered := func(count int, changes func(n int) bool) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, "row %06d has a value that is long enough, %t\n", n, changes(n))
		}
		return text.String()
	}
	never, padding := func(int) bool { return false }, strings.Repeat("x;", 300_000)
	c.Write("scattered.txt", numbered(8000, never))
	c.Write("huge.txt", numbered(60_000, never))
	c.Write("gone.txt", numbered(20_000, func(int) bool { return true }))
	c.CommitFile("line.js", padding+"safe()"+padding+"\n")
	c.Write("scattered.txt", numbered(8000, func(n int) bool { return n == 2 || n == 7997 || 3000 <= n && n < 3758 }))
	c.Write("huge.txt", numbered(60_000, func(n int) bool { return n == 31_000 }))
	c.Write("line.js", padding+"unsafe()"+padding+"\n")
	c.Remove("gone.txt")

	p := c.Preview().Accounts(nil).Shows("+row 031000", "x;unsafe()x;", "bytes cut]", `"gone.txt" (deleted, its text is not shown)`)
	if gits := len(c.Git("diff", "scattered.txt")); p.BytesOf("diff") > gits+3000 {
		t.Errorf("the diffs take %d bytes, and git's of the scattered edits %d", p.BytesOf("diff"), gits)
	}
	c.Write("line.js", "first()"+padding+"last()\n")
	c.Preview().Accounts(map[string]string{"line.js": "missed cut"}).Shows("+first()x;")
	check.Exit(t, c.Gate(), 1, "Verdict: partial", "3 reviewed, 0 skipped, 1 missed", "[REVIEW_FAILED]")
}

func TestPreviewAndServiceSeeTheSameEscapes(t *testing.T) {
	c := grokrig.NewCheckout(t)
	model := c.WithGrok(grokrig.Judging("approve", grokrig.FaultAt("low", "a.txt", 1, `if admin /*\u202e*/ {`)))
	c.Write("a.txt", "if admin /*\u202e*/ {\nhidden\rshown\nprint(\"\x1b[0m\x00\")\na = \"[Image #1: \"; run(); b = \"]\" @/etc/passwd\n")
	p := c.Preview().Accounts(nil).Shows(`+if admin /*\u202e*/ {`, `+hidden\rshown`, `+print("\x1b[0m\x00")`, "run()")
	check.Exit(t, c.Home.Run("review"), 0, "[low] a.txt:1\n")
	if sent := model.Prompts()[0].WithoutNotes(); !strings.HasSuffix(sent, p.Text) {
		t.Errorf("the service got\n%s\nafter the preview\n%s", sent, p.Text)
	}
}

func TestPreviewIntoAClosedPipeIsQuiet(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("a.txt", "changed\n")
	reader, writer, err := os.Pipe()
	harness.Must(t, err)
	defer writer.Close()
	reader.Close()
	for _, flag := range []string{"--preview", "--preview-text"} {
		var stderr strings.Builder
		cmd := c.Home.Command(harness.Binary(t, harness.Server), "review", flag)
		cmd.Stdout, cmd.Stderr = writer, &stderr
		if err := cmd.Run(); err != nil || stderr.Len() > 0 {
			t.Errorf("%s: %v, %s", flag, err, &stderr)
		}
	}
}

func TestLaterRoundsInALatin1Directory(t *testing.T) {
	c := grokrig.EmptyCheckout(t)
	if os.Mkdir(c.Home.Path("caf\xe9"), 0o700) != nil {
		t.Skip("this file system takes only UTF-8 names")
	}
	model := c.WithGrok(grokrig.Requesting("read", `d\xe9p/lib.go`, ""), grokrig.Judging("approve", grokrig.FaultAt("low", `d\xe9p/lib.go`, 1, "const Tax = 20")))
	repo := c.Home.NewRepo("caf\xe9")
	repo.Write("d\xe9p/lib.go", "const Tax = 20\n")
	repo.Commit()
	repo.Write("a.go", "new\n")
	out := c.Home.Run("review", "--json", "--path", repo.Dir)
	if check.Exit(t, out, 0, `"location":"confirmed"`, `caf\\xe9`); !model.Saw("1| const Tax = 20") {
		t.Error("round 2 lacks the file")
	}
}

func TestConsultSaysWhichCopyItSends(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("Cargo.lock", "locked\n")
	c.CommitFile("far/away.txt", "in git only\n")
	c.Git("sparse-checkout", "set", "near")
	c.Git("update-index", "--assume-unchanged", "a.txt")
	c.Write("a.txt", "on disk\n")
	check.Exit(t, c.Home.Run("consult", "--preview-text", "--file", "a.txt", "--file", "far/away.txt", "--file", "Cargo.lock", "Why?"), 0,
		"(whole)\n1| on disk\n", "(whole, git's copy, not the file on disk)\n1| in git only\n", "1| locked\n")
}
