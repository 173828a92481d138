package tests

import (
	"fmt"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

func (c checkout) consultAbout(names ...string) harness.Outcome {
	args := []string{"consult", "--preview-text", "Why?"}
	for _, name := range names {
		args = append(args, "--file", name)
	}
	return c.home.Run(args...)
}

// attaches checks all that a consult sends after its question.
func (c checkout) attaches(want string, names ...string) {
	c.t.Helper()
	out := c.consultAbout(names...)
	var got []string
	for line := range strings.SplitSeq(strings.TrimSpace(out.Stdout), "\n") {
		if !strings.HasPrefix(line, "=== ") && !strings.HasPrefix(line, "> ") {
			got = append(got, line)
		}
	}
	if out.Code != 0 || strings.Join(got, ", ") != want {
		c.t.Errorf("%q sends %q, want %q; %s", names, got, want, out.Stderr)
	}
}

func TestConsultTakesDirectoriesAndGlobs(t *testing.T) {
	c := newCheckout(t)
	c.commit("src/gone.go", "gone\n")
	c.remove("src/gone.go")
	c.Write(".gitignore", "build/\n")
	for _, name := range []string{"top.go", "src/a.md", "src/b.go", "src/deep/c.go", "src/.env", "src/go.sum", "src/build/d.go", "app/[id].ts", "app/i.ts"} {
		c.Write(name, name+"\n")
	}
	c.link("src/link.go", "../top.go")
	for _, name := range []string{"src", "src/", "./src", c.Path("src"), " src\n", "src/**"} {
		c.attaches("1| src/b.go, 1| src/deep/c.go, 1| src/a.md", name)
	}
	c.attaches("1| src/b.go", "src/*.go")
	c.attaches("1| src/b.go, 1| src/deep/c.go", c.Path("src/**/*.go"))
	c.attaches("1| src/b.go, 1| src/deep/c.go, 1| top.go", "*.go")
	c.attaches("1| src/a.md, 1| src/b.go, 1| src/deep/c.go", "src", "src/*.go", "src/a.md")
	c.attaches("1| app/[id].ts", "app/[id].ts")

	wantExit(t, c.consultAbout(""), 1, "is empty")
	wantExit(t, c.consultAbout("*.rs"), 1, "[INVALID_INPUT]", "matches no file")
	wantExit(t, c.consultAbout("src/build"), 1, "matches no file", "ignored")
	wantExit(t, c.consultAbout("src/[a"), 1, "brackets")
	wantExit(t, c.consultAbout(".."), 1, "[OUTSIDE_WORKSPACE]")
	wantExit(t, c.consultAbout("../*"), 1, "[OUTSIDE_WORKSPACE]")
	wantExit(t, c.home.Run("consult", "--preview", "--include", "src", "Why?"), 1, "not directories")
	for n := range 1001 {
		c.Write(fmt.Sprint("many/", n), "")
	}
	wantExit(t, c.consultAbout("many"), 1, "limit of 1000 files")
}

func TestConsultTakesADirectoryOutsideARepository(t *testing.T) {
	c := newCheckout(t)
	c.remove(".git")
	c.Write("sub/b.txt", "b\n")
	c.Write(".hidden/c.txt", "canary\n")
	c.Write("sub/id_rsa", "canary\n")
	c.attaches("1| one, 2| two, 1| b", ".")
	c.attaches("1| b", "sub/*")
}

func TestConsultTakesRangesOfLines(t *testing.T) {
	c := newCheckout(t)
	c.Write("f.go", "a\nb\nc\nd\ne\n")
	c.Write("log:2", "the file itself\n")
	for _, name := range []string{"f.go:2-3", "f.go:2–3", "f.go#L2-L3", " f.go:2-3 "} {
		c.attaches("2| b, 3| c", name)
	}
	c.attaches("4| d", "f.go:4:17:")
	c.attaches("1| a, 2| b, 3| c, 5| e", "f.go:5-99", "f.go:2-3", "f.go:1-2")
	c.attaches("1| one, 2| two", "a.txt:1", "a.txt")
	c.attaches("1| the file itself", "log:2")
	c.Write("key.py", "-----BEGIN PRIVATE"+" KEY-----\n"+strings.Repeat("Qk3x", 16)+"\n-----END PRIVATE"+" KEY-----\n")
	c.attaches("2| [masked]", "key.py:2")

	wantExit(t, c.consultAbout("f.go:6-9"), 1, "has 5 lines")
	wantExit(t, c.consultAbout("f.go:3,5"), 1, "FILE:FROM-TO")
	wantExit(t, c.consultAbout("f.go:3-2"), 1, "no range")
	wantExit(t, c.consultAbout("f.go:0-2"), 1, "counting from 1")
	wantExit(t, c.consultAbout("g.go:1-2"), 1, `no file "g.go"`)
}
