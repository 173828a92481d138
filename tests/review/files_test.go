package review

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func TestReviewOfOddNames(t *testing.T) {
	c := grokrig.NewCheckout(t)
	names := []string{"two words.txt", " edges ", "名前ß.txt", "line\n=== break", `quote"\`, "-dash", ":(glob)*", "tab\t"}
	for i, name := range names {
		c.Write(name, fmt.Sprintln("content", i))
	}
	check := func(p grokrig.ReviewPreview) { p.Diffs(names...).Shows("content 3\n").Hides("\n=== break") }
	inEveryScope(c, check)
	for _, name := range names {
		harness.Must(t, os.Remove(c.Path(name)))
	}
	inEveryScope(c, check)
}

func TestReviewOfEncodings(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("crlf", "one\r\ntwo\r\n")
	c.Write("bom", "first\n")
	c.Write("latin1", "caf\xe8\n")
	c.Commit()
	c.Write("a.txt", "one\r\ntwo\r\n")
	c.Write("crlf", "one\r\nthree\r\n")
	c.Write("bom", "\uFEFFfirst\ncafé")
	c.Write("latin1", "caf\xe9\n")
	c.Write("utf16", "\xff\xfea\x00\n\x00")
	inEveryScope(c, func(p grokrig.ReviewPreview) {
		p.Accounts(nil).Hides("\r", "\uFEFF", "\xe9", "\uFFFD").
			Shows("line ends only", " one\n-two\n+three\n", " first\n+café\n", `-caf\xe8`+"\n"+`+caf\xe9`, "UTF-16LE)\n@@ -0,0 +1,1 @@\n+a\n")
	})
}

func TestReviewMissesAFIFOAndHugeFiles(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("pipe", "was a file\n")
	c.Write("grown", "small\n")
	c.Commit()
	c.Write("a.txt", "changed\n")
	c.Write("huge", strings.Repeat("text\n", 2000))
	harness.Must(t, os.Remove(c.Path("pipe")))
	harness.Must(t, syscall.Mkfifo(c.Path("pipe"), 0o600))
	harness.Must(t, os.Truncate(c.Path("huge"), 1<<30))
	harness.Must(t, os.Truncate(c.Path("grown"), 1<<30))
	c.Preview().Diffs("a.txt").LeavesOut(map[string]string{"pipe": "not a regular file", "huge": "64 MiB", "grown": "was text"})

	c.Write("0-large", strings.Repeat("line\n", 1<<19))
	c.Git("add", "0-large", "a.txt")
	c.Preview("--scope", "staged").Diffs("a.txt").Shows("+changed\n").LeavesOut(map[string]string{"0-large": "no room"})
}

func TestReviewOfTenThousandUntrackedFiles(t *testing.T) {
	harness.WithoutRace(t)
	c := grokrig.NewCheckout(t)
	c.Write("a.txt", "the real change\n")
	c.Write("0/seed", strings.Repeat("filler\n", 10))
	for n := range 9_999 {
		harness.Must(t, os.Link(c.Path("0/seed"), c.Path(fmt.Sprint("0/", n))))
	}
	if p := c.Preview().Shows("+the real change\n").LeavesOut(nil); p.Coverage.Reviewed != 10_001 {
		t.Errorf("got %+v", p.Coverage)
	}
}

func TestReviewBudgets(t *testing.T) {
	c := grokrig.NewCheckout(t)
	body := strings.Repeat("a line of some length\n", 400)
	writeAll := func(content string) {
		for n := range 30 {
			c.Write(fmt.Sprint("file", n), content)
		}
	}
	writeAll(body)
	c.Commit()

	writeAll(body + "one more\n")
	p := c.Preview().LeavesOut(nil).Shows("401| one more\n")
	if whole := p.BytesOf("file"); whole > 25_000 || whole < 15_000 || strings.Count(p.Text, "+one more\n") != 30 {
		t.Errorf("small diffs: %d bytes of whole files", whole)
	}
	if strings.LastIndex(p.Text, "=== diff") > strings.Index(p.Text, "=== file") {
		t.Error("a diff follows a whole file")
	}
	if listed := p.BytesOf("diff") + p.BytesOf("file"); listed != len(p.Text)-strings.Index(p.Text, "=== diff") {
		t.Errorf("the list accounts for %d of %d bytes", listed, len(p.Text))
	}
}
