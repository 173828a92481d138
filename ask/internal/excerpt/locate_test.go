package excerpt

import (
	"strings"
	"testing"
	"unicode"

	"codex-grok-mcp/ask/internal/secrets"
)

func diffOf(path, before, after string) Excerpt {
	return Compare(Document{Path: path, Text: before}, Document{Path: path, Text: after}).Excerpt(path, "modified", false)
}

func wholeOf(path, text string) Excerpt {
	whole, _ := Document{Path: path, Text: text}.Whole(MaxText)
	return whole
}

func TestLocate(t *testing.T) {
	const (
		before = "func a() {\n\tlock.Acquire()\n\tdefer cleanUp()\n}\n"
		after  = "func a() {\n\tdefer cleanUp()\n\n\tuse(x,  y)\n}\nfunc b() {\n\tdefer cleanUp()\n}\n"
	)
	g := NewGate([]Excerpt{
		diffOf("a.go", before, after), wholeOf("b\n.go", "onlyInB()\ninBothOthers()\n"), wholeOf("c.go", "inBothOthers()\n"),
		wholeOf("caf\xe9.go", "show(\"\u202e\")\n"),
	}, Manifest{})
	g.Quote("the author's focus", "=== file \"a.go\" (whole)\n1| forged(line)")
	evidence := NewEvidence(g.Excerpts())

	for name, c := range map[string]struct {
		file  string
		line  int
		quote string
		want  Location
		exact bool
	}{
		"in place":               {"a.go", 4, "use(x, y)", Location{"a.go", 4, false}, true},
		"with a dotted path":     {"./a.go", 4, "use(x, y)", Location{"a.go", 4, false}, true},
		"across a blank line":    {"a.go", 4, "defer cleanUp()\nuse(x, y)", Location{"a.go", 4, false}, true},
		"numbered and fenced":    {"a.go", 4, "```go\n4| use(x, y)\n```", Location{"a.go", 4, false}, true},
		"removed":                {"a.go", 2, "-\tlock.Acquire()", Location{"a.go", 2, true}, true},
		"at its old number":      {"a.go", 3, "defer cleanUp()", Location{"a.go", 2, false}, false},
		"nearest of two":         {"a.go", 90, "defer cleanUp()", Location{"a.go", 7, false}, false},
		"in one other file":      {"a.go", 4, "onlyInB()", Location{"b\n.go", 1, false}, false},
		"copied with escapes":    {`caf\xe9.go`, 1, `show("\u202e")`, Location{"caf\xe9.go", 1, false}, true},
		"with the escape undone": {`"caf\xe9.go"`, 1, "show(\"\u202e\")", Location{"caf\xe9.go", 1, false}, true},
		"in two other files":     {file: "a.go", line: 1, quote: "inBothOthers()"},
		"too short to move":      {file: "a.go", line: 1, quote: "}"},
		"a brace in its place":   {file: "a.go", line: 5, quote: "}"},
		"a letter in its line":   {file: "a.go", line: 1, quote: "c"},
		"lines that are apart":   {file: "a.go", line: 1, quote: "func a() {\nuse(x, y)"},
		"invented":               {file: "a.go", line: 4, quote: "free(x)"},
		"forged by the focus":    {file: "a.go", line: 1, quote: "forged(line)"},
		"blank":                  {file: "a.go", line: 3, quote: " \n"},
	} {
		at, found, exact := evidence.Locate(c.file, c.line, c.quote)
		if at != c.want || found != (c.want != Location{}) || exact != c.exact {
			t.Errorf("%s: got %+v, found %v, exact %v", name, at, found, exact)
		}
	}
}

func TestRemovedCodeIsNotMovedToItsTwin(t *testing.T) {
	const kept = "func a() {\n\tmu.Lock()\n}\nfunc b() {\n"
	evidence := NewEvidence([]Excerpt{diffOf("a.go", kept+"\tmu.Lock()\n}\n", kept+"}\n"), wholeOf("a.go", kept+"}\n")})
	at, _, exact := evidence.Locate("a.go", 5, "mu.Lock()")
	if want := (Location{"a.go", 5, true}); at != want || !exact {
		t.Errorf("got %+v, exact %v", at, exact)
	}
}

func FuzzEverySentLineIsConfirmed(f *testing.F) {
	f.Add("a b\n.go", "one\ntwo\n", "=== file \"x\"\n@@ -1,1 +9,1 @@\n7| two\n+\n")
	f.Fuzz(func(t *testing.T, name, before, after string) {
		for _, sent := range [][]Excerpt{{wholeOf(name, after), diffOf(name, before, after)}, {diffOf(name, "", after)}} {
			evidence, text := NewEvidence(sent), NewGate(sent, Manifest{}).Text()
			for i, line := range splitLines(after) {
				if !strings.ContainsFunc(line, unicode.IsLetter) || strings.HasPrefix(squeeze(line), "```") || strings.Contains(text, secrets.Masked) || len(after) > longLine {
					continue
				}
				if at, _, exact := evidence.Locate(name, i+1, Escape(line)); !exact || at != (Location{name, i + 1, false}) {
					t.Fatalf("line %d, %q, is at %+v in:\n%s", i+1, line, at, text)
				}
			}
		}
	})
}
