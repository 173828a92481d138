package ask

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

func consultAbout(c grokrig.Checkout, names ...string) harness.Outcome {
	args := []string{"consult", "--preview-text", "Why?"}
	for _, name := range names {
		args = append(args, "--file", name)
	}
	return c.Home.Run(args...)
}

// attaches checks all that a consult sends after its question.
func attaches(c grokrig.Checkout, want string, names ...string) {
	c.T.Helper()
	out := consultAbout(c, names...)
	var got []string
	for line := range strings.SplitSeq(strings.TrimSpace(out.Stdout), "\n") {
		if !strings.HasPrefix(line, "=== ") && !strings.HasPrefix(line, "> ") {
			got = append(got, line)
		}
	}
	if out.Code != 0 || strings.Join(got, ", ") != want {
		c.T.Errorf("%q sends %q, want %q; %s", names, got, want, out.Stderr)
	}
}

func TestConsultTakesDirectoriesAndGlobs(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.CommitFile("src/gone.go", "gone\n")
	c.Remove("src/gone.go")
	c.Write(".gitignore", "build/\n")
	for _, name := range []string{"top.go", "src/a.md", "src/b.go", "src/deep/c.go", "src/.env", "src/go.sum", "src/build/d.go", "app/[id].ts", "app/i.ts"} {
		c.Write(name, name+"\n")
	}
	c.Link("src/link.go", "../top.go")
	for _, name := range []string{"src", "src/", "./src", c.Path("src"), " src\n", "src/**"} {
		attaches(c, "1| src/b.go, 1| src/deep/c.go, 1| src/a.md", name)
	}
	attaches(c, "1| src/b.go", "src/*.go")
	attaches(c, "1| src/b.go, 1| src/deep/c.go", c.Path("src/**/*.go"))
	attaches(c, "1| src/b.go, 1| src/deep/c.go, 1| top.go", "*.go")
	attaches(c, "1| src/a.md, 1| src/b.go, 1| src/deep/c.go", "src", "src/*.go", "src/a.md")
	attaches(c, "1| app/[id].ts", "app/[id].ts")

	check.Exit(t, consultAbout(c, ""), 1, "is empty")
	check.Exit(t, consultAbout(c, "*.rs"), 1, "[INVALID_INPUT]", "matches no file")
	check.Exit(t, consultAbout(c, "src/build"), 1, "matches no file", "ignored")
	check.Exit(t, consultAbout(c, "src/[a"), 1, "brackets")
	check.Exit(t, consultAbout(c, ".."), 1, "[OUTSIDE_WORKSPACE]")
	check.Exit(t, consultAbout(c, "../*"), 1, "[OUTSIDE_WORKSPACE]")
	check.Exit(t, c.Home.Run("consult", "--preview", "--include", "src", "Why?"), 1, "not directories")
	for n := range 1001 {
		c.Write(fmt.Sprint("many/", n), "")
	}
	check.Exit(t, consultAbout(c, "many"), 1, "limit of 1000 files")
}

func TestConsultTakesADirectoryOutsideARepository(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Remove(".git")
	c.Write("sub/b.txt", "b\n")
	c.Write(".hidden/c.txt", "canary\n")
	c.Write("sub/id_rsa", "canary\n")
	attaches(c, "1| one, 2| two, 1| b", ".")
	attaches(c, "1| b", "sub/*")
}

func TestConsultTakesRangesOfLines(t *testing.T) {
	c := grokrig.NewCheckout(t)
	c.Write("f.go", "a\nb\nc\nd\ne\n")
	c.Write("log:2", "the file itself\n")
	for _, name := range []string{"f.go:2-3", "f.go:2–3", "f.go#L2-L3", " f.go:2-3 "} {
		attaches(c, "2| b, 3| c", name)
	}
	attaches(c, "4| d", "f.go:4:17:")
	attaches(c, "1| a, 2| b, 3| c, 5| e", "f.go:5-99", "f.go:2-3", "f.go:1-2")
	attaches(c, "1| one, 2| two", "a.txt:1", "a.txt")
	attaches(c, "1| the file itself", "log:2")
	c.Write("key.py", "-----BEGIN PRIVATE"+" KEY-----\n"+strings.Repeat("Qk3x", 16)+"\n-----END PRIVATE"+" KEY-----\n")
	attaches(c, "2| [masked]", "key.py:2")

	check.Exit(t, consultAbout(c, "f.go:6-9"), 1, "has 5 lines")
	check.Exit(t, consultAbout(c, "f.go:3,5"), 1, "FILE:FROM-TO")
	check.Exit(t, consultAbout(c, "f.go:3-2"), 1, "no range")
	check.Exit(t, consultAbout(c, "f.go:0-2"), 1, "counting from 1")
	check.Exit(t, consultAbout(c, "g.go:1-2"), 1, `no file "g.go"`)
}
