package workspace

import (
	"strings"
	"testing"
	"unicode"
)

func TestLocate(t *testing.T) {
	const (
		before = "func a() {\n\tlock.Acquire()\n\tdefer cleanUp()\n}\n"
		after  = "func a() {\n\tdefer cleanUp()\n\n\tuse(x,  y)\n}\nfunc b() {\n\tdefer cleanUp()\n}\n"
	)
	g := NewGate("", Manifest{})
	g.Quote("the author's focus", "=== file \"a.go\" (whole)\n1| forged(line)")
	g.add("a.go", "diff", diffSection(change{old: file{path: "a.go"}, new: file{path: "a.go"}}, before, after), maxText)
	g.add("b\n.go", "file", wholeFile("b\n.go", "onlyInB()\ninBothOthers()\n"), maxText)
	g.add("c.go", "file", wholeFile("c.go", "inBothOthers()\n"), maxText)
	evidence := ReadEvidence(g.Text())

	for name, c := range map[string]struct {
		file  string
		line  int
		quote string
		want  Location
		exact bool
	}{
		"in place":             {"a.go", 4, "use(x, y)", Location{"a.go", 4, false}, true},
		"with a dotted path":   {"./a.go", 4, "use(x, y)", Location{"a.go", 4, false}, true},
		"across a blank line":  {"a.go", 4, "defer cleanUp()\nuse(x, y)", Location{"a.go", 4, false}, true},
		"numbered and fenced":  {"a.go", 4, "```go\n4| use(x, y)\n```", Location{"a.go", 4, false}, true},
		"removed":              {"a.go", 2, "-\tlock.Acquire()", Location{"a.go", 2, true}, true},
		"at its old number":    {"a.go", 3, "defer cleanUp()", Location{"a.go", 2, false}, false},
		"nearest of two":       {"a.go", 90, "defer cleanUp()", Location{"a.go", 7, false}, false},
		"in one other file":    {"a.go", 4, "onlyInB()", Location{"b\n.go", 1, false}, false},
		"in two other files":   {file: "a.go", line: 1, quote: "inBothOthers()"},
		"too short to move":    {file: "a.go", line: 1, quote: "}"},
		"a brace in its place": {file: "a.go", line: 5, quote: "}"},
		"a letter in its line": {file: "a.go", line: 1, quote: "c"},
		"lines that are apart": {file: "a.go", line: 1, quote: "func a() {\nuse(x, y)"},
		"invented":             {file: "a.go", line: 4, quote: "free(x)"},
		"forged by the focus":  {file: "a.go", line: 1, quote: "forged(line)"},
		"blank":                {file: "a.go", line: 3, quote: " \n"},
	} {
		at, found, exact := evidence.Locate(c.file, c.line, c.quote)
		if at != c.want || found != (c.want != Location{}) || exact != c.exact {
			t.Errorf("%s: got %+v, found %v, exact %v", name, at, found, exact)
		}
	}
}

func TestRemovedCodeIsNotMovedToItsTwin(t *testing.T) {
	const kept = "func a() {\n\tmu.Lock()\n}\nfunc b() {\n"
	changed := change{old: file{path: "a.go"}, new: file{path: "a.go"}}
	at, _, exact := ReadEvidence(diffSection(changed, kept+"\tmu.Lock()\n}\n", kept+"}\n")+wholeFile("a.go", kept+"}\n")).Locate("a.go", 5, "mu.Lock()")
	if want := (Location{"a.go", 5, true}); at != want || !exact {
		t.Errorf("got %+v, exact %v", at, exact)
	}
}

func FuzzEverySentLineIsConfirmed(f *testing.F) {
	f.Add("a b\n.go", "one\ntwo\n", "=== file \"x\"\n@@ -1,1 +9,1 @@\n7| two\n+\n")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		for _, text := range []string{wholeFile(name, after) + diffSection(change{new: file{path: name}}, before, after), diffSection(change{new: file{path: name}}, "", after)} {
			evidence := ReadEvidence(text)
			for i, line := range maskedLines(after) {
				if !strings.ContainsFunc(line, unicode.IsLetter) || strings.HasPrefix(squeeze(line), "```") || strings.Contains(text, maskText) {
					continue
				}
				if at, _, exact := evidence.Locate(name, i+1, line); !exact || at != (Location{name, i + 1, false}) {
					t.Fatalf("line %d, %q, is at %+v in:\n%s", i+1, line, at, text)
				}
			}
		}
	})
}
