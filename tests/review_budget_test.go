package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// codeOf is about size bytes of lines that no other name's code has.
func codeOf(name string, size int) string {
	var code strings.Builder
	for n := 0; code.Len() < size; n++ {
		fmt.Fprintf(&code, "var line%d = compute(%q, %d) // and a remark\n", n, name, n)
	}
	return code.String()
}

// inOrder checks that the text has all of parts, each after the one before.
func (p reviewPreview) inOrder(parts ...string) reviewPreview {
	p.t.Helper()
	rest, found := p.text, true
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			p.t.Fatalf("%q is missing or out of order in: %.2000s", part, p.text)
		}
	}
	return p
}

func (p reviewPreview) atMost(bytes int) reviewPreview {
	p.t.Helper()
	if len(p.text) > bytes {
		p.t.Errorf("%d bytes, want at most %d: %.2000s", len(p.text), bytes, p.text)
	}
	return p
}

func TestDiffsGoInOrderOfTheirClaim(t *testing.T) {
	c := newCheckout(t)
	c.Write("a_gone.go", "package gone\n")
	c.commit("a_old.go", codeOf("moved", 500))
	c.remove("a_gone.go")
	c.Git("mv", "a_old.go", "a_moved.go")
	c.Write("b/made.go", "// This file is auto-generated.\npackage b\n")
	for _, name := range []string{"a/vendor/lib.go", "c.md", "d.yaml", "e_test.go", "f.go"} {
		c.Write(name, "text of "+name+"\n")
	}
	c.preview().inOrder(`diff "f.go"`, `diff "e_test.go"`, `diff "d.yaml"`, `diff "c.md"`, `diff "b/made.go"`, `diff "a_moved.go"`, `diff "a_gone.go"`, "-package gone").
		inOrder(`diff "c.md"`, `diff "a/vendor/lib.go"`)
}

func TestMovesArePairedWhetherStagedOrNot(t *testing.T) {
	c := newCheckout(t)
	for n := range 25 {
		c.Write(fmt.Sprintf("old/f%d.go", n), codeOf(fmt.Sprint(n), 10_000))
	}
	c.Write("old/one/same.go", "package same\n")
	c.commit("old/two/same.go", "package same\n")
	harness.Must(t, os.Rename(c.Path("old"), c.Path("new")))
	harness.Must(t, os.Rename(c.Path("new/f3.go"), c.Path("new/other.go")))
	c.Write("new/f7.go", codeOf("7", 10_000)+"var edited = true\n")
	c.Write("new/f8.go", strings.ReplaceAll(codeOf("8", 10_000), "\n", "\r\n"))
	check := func() {
		t.Helper()
		p := c.preview().leavesOut(nil).atMost(30_000).hides("deleted", "(added").
			shows("+var edited = true\n", `"new/other.go" (renamed from "old/f3.go"`, `"new/two/same.go" (renamed from "old/two/same.go"`, "line ends only")
		if p.Coverage.Reviewed != 27 {
			t.Errorf("got %+v", p.Coverage)
		}
	}
	check()
	c.Git("rm", "-r", "--quiet", "--cached", "old") // half staged
	check()
}

func TestUnrelatedFilesAreNotPaired(t *testing.T) {
	c := newCheckout(t)
	const licence = "// The same heading in every file.\n"
	c.commit("old.go", licence+codeOf("old", 300))
	c.remove("old.go")
	c.Write("new.go", licence+codeOf("new", 300))
	c.preview().shows(`"new.go" (added)`, `"old.go" (deleted)`)
}

func TestDeletionsCostLittleAndFailNoGate(t *testing.T) {
	c := newCheckout(t)
	for n := range 45 {
		c.Write(fmt.Sprintf("gone/f%d.go", n), codeOf(fmt.Sprint(n), 5_000+n*3_000))
	}
	c.Commit()
	c.remove("gone")
	c.Write("new.go", "package fresh\n")
	c.preview().leavesOut(nil).atMost(35_000).inOrder("+package fresh", `"gone/f44.go" (deleted, its text is not shown)`)
	c.withGrok(judging("approve"))
	wantExit(t, c.gate(), 0, "46 reviewed")
}

func TestBulkCrowdsOutNoSource(t *testing.T) {
	for name, heading := range map[string]string{"node_modules/p%d/index.js": "", "api/client%d.go": "// auto-generated; edit the schema\n", "data%d.csv": ""} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t)
			for n := range 53 {
				c.Write(fmt.Sprintf(name, n), heading+codeOf(fmt.Sprint(n), 50_000))
			}
			c.Write("zz.go", codeOf("source", 50_000))
			if p := c.preview(); p.Sent[0].Path != "zz.go" || p.Coverage.Missed == 0 || p.Coverage.Missed+p.Coverage.Reviewed != 54 {
				t.Errorf("%+v comes first, with %+v", p.Sent[0], p.Coverage)
			}
		})
	}
}

func TestNothingIsSentTwice(t *testing.T) {
	c := newCheckout(t)
	c.commit("tool.go", codeOf("tool", 136_000))
	harness.Must(t, os.Chmod(c.Path("tool.go"), 0o755))
	c.preview().shows("mode 100644 to 100755").atMost(1_000)

	c.Write("new.go", codeOf("new", 70_000))
	if p := c.preview().atMost(75_000); strings.Count(p.text, `compute("new", 7)`) != 1 {
		t.Error("the new file is not there once")
	}
}

func TestProseAndSnapshotsTakeNoRoomFromSource(t *testing.T) {
	c := newCheckout(t)
	names := []string{"CHANGELOG.md", "__snapshots__/a.snap", "a_test.go", "z.go"}
	for _, name := range names {
		c.Write(name, "// top of "+name+"\n\n"+codeOf(name, 12_000))
	}
	c.Commit()
	for _, name := range names {
		c.Write(name, "// top of "+name+"\n\n"+codeOf(name, 12_000)+"var more = 1\n")
	}
	c.preview().diffs(names...).shows("| // top of z.go").hides("top of CHANGELOG", "top of __snap", "top of a_test")
}

func TestLargeSourceComesBeforeSmallProse(t *testing.T) {
	c := newCheckout(t)
	for n := range 30 {
		c.Write(fmt.Sprint(n, ".md"), codeOf(fmt.Sprint(n), 90_000))
	}
	c.Write("main.go", "// IDs are generated by the server.\n"+codeOf("main", 150_000))
	c.preview().shows(`=== diff "main.go"`)
}

func TestFilesThatNoReviewCouldHoldAreOnlyListed(t *testing.T) {
	c := newCheckout(t)
	c.Write("0.js", codeOf("large", 2<<20+100))
	for n := 1; n < 60; n++ {
		harness.Must(t, os.Link(c.Path("0.js"), c.Path(fmt.Sprint(n, ".js"))))
	}
	c.Write("vendor/small.js", "still fits\n")
	if p := c.preview().diffs("vendor/small.js"); p.Coverage.Missed != 60 || p.LeftOut[0].Code != "diff_too_large" {
		t.Errorf("got %+v, %+v", p.Coverage, p.LeftOut[0])
	}
}
