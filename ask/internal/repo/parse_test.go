package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func records(all ...string) string { return strings.Join(all, "\x00") + "\x00" }

// Any name that git can print comes back as it was, whatever it looks like.
func FuzzParsersKeepNames(f *testing.F) {
	f.Add("a b", "? c\n")
	f.Add(":100644 100644 x y R100", " 1 .M\t")
	f.Fuzz(func(t *testing.T, a, b string) {
		if a == "" || b == "" || strings.Contains(a+b, "\x00") || strings.HasSuffix(b, "/") {
			return
		}
		file := func(path, object string) File { return newFile(path, ModeRegular, object) }
		got, err := parseRaw(records(":100644 100644 x y R90", a, b, ":000000 100644 0 y A", a, ":100644 000000 x 0 U", b))
		want := []Change{
			{Path: b, Old: file(a, "x"), New: file(b, "y")}, {Path: a, New: file(a, "y")}, {Path: b, Old: file(b, "x"), Problem: Unmerged},
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("raw: got %+v, %v", got, err)
		}
		got, anyStaged, err := parseStatus(records(
			"# stash 1",
			"1 AD N... 000000 100644 000000 0 y "+a,
			"u UU N... 100644 100644 100644 100644 base ours theirs "+a,
			"1 D. N... 100644 000000 000000 x 0 "+b,
			"? "+b,
		))
		want = []Change{
			{Path: a, Old: file(a, "y")}, {Path: a, Old: file(a, "ours"), New: file(a, ""), Problem: Unmerged}, {Path: b, New: file(b, ""), Untracked: true},
		}
		if err != nil || !anyStaged || !slices.Equal(got, want) {
			t.Errorf("status: got %+v, %v", got, err)
		}
	})
}

func FuzzParsersTakeAnything(f *testing.F) {
	f.Add(records("1 .M N... 100644 100644 100644 x y name"))
	f.Add(records(":100644 100644 x y R90", "cut"))
	f.Fuzz(func(t *testing.T, out string) {
		raw, _ := parseRaw(out)
		status, _, _ := parseStatus(out)
		for _, c := range slices.Concat(raw, status) {
			if !strings.Contains(out, c.Old.Path) || !strings.Contains(out, c.Path) {
				t.Errorf("%+v is not in the output", c)
			}
		}
	})
}

func TestUnknownOutputIsAnError(t *testing.T) {
	_, errRaw := parseRaw(records(":100644 100644 x y R90", "cut"))
	_, _, errStatus := parseStatus(records("3 a new kind of entry"))
	if errRaw == nil || errStatus == nil {
		t.Errorf("got %v and %v", errRaw, errStatus)
	}
}

func TestPatterns(t *testing.T) {
	files := strings.Fields("a.go src/a.go src/deep/b.go src/b.md srcs/c.go app/[id]/page.tsx app/i/page.tsx")
	for pattern, want := range map[[2]Name]string{
		{".", "src"}:         "src/a.go src/deep/b.go src/b.md",
		{".", "a.go"}:        "a.go",
		{".", "*.go"}:        "a.go src/a.go src/deep/b.go srcs/c.go",
		{".", "./*.go"}:      "a.go",
		{".", "src/*.go"}:    "src/a.go",
		{".", "src/**"}:      "src/a.go src/deep/b.go src/b.md",
		{".", "**/a.go"}:     "a.go src/a.go",
		{".", "src/**/*.go"}: "src/a.go src/deep/b.go",
		{"src", "*.go"}:      "src/a.go src/deep/b.go",
		{"src", "."}:         "src/a.go src/deep/b.go src/b.md",
		{"app/[id]", "*"}:    "app/[id]/page.tsx",
		{".", Name(strings.Repeat("**/", 500) + "b.go")}: "src/deep/b.go",
		{".", "sr"}: "",
	} {
		got := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !Pattern{Dir: pattern[0], Text: pattern[1]}.Matches(file) })
		if strings.Join(got, " ") != want {
			t.Errorf("%v matches %q, want %q", pattern, got, want)
		}
	}
}

// A second name for one directory stands in for a file system that ignores case.
func TestDirectoriesAreComparedByIdentity(t *testing.T) {
	top := t.TempDir()
	if os.MkdirAll(filepath.Join(top, "Home/work/src"), 0o700) != nil || os.Mkdir(filepath.Join(top, "Home/Other"), 0o700) != nil {
		t.Fatal("no directories")
	}
	os.Symlink("Home", filepath.Join(top, "HOME")) // which fails where case is ignored already
	if relative, inside := Relative(filepath.Join(top, "Home/work"), filepath.Join(top, "HOME/work/src")); !inside || relative != "src" {
		t.Errorf("got %q, %v", relative, inside)
	}
	if _, inside := Relative(filepath.Join(top, "Home/work"), filepath.Join(top, "HOME/Other")); inside {
		t.Error("a sibling counts as inside")
	}
}
