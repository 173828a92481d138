package symbols

import (
	"testing"

	"codex-grok-mcp/ask/internal/excerpt"
)

// FuzzChange checks that any text, in any language, can be outlined, and that
// no line of it is then sent twice.
func FuzzChange(f *testing.F) {
	f.Add("package a\nimport (\n\tb \"c/d\"\n)\nfunc (t *T) F() {\n\tb.G(`\n`)\n}\n", "var (\n\tx = T{F: 1}.\n\t\tF()\n)\n")
	f.Add("from .a import *\n@x(1)\nclass A(B):\n  def __init__(self):\n    self.a = f'{A()}'\n", "'''\n")
	f.Add("const {\n a\n} = require('./a')\nA.prototype.b = () => `${a(/`/)}`\n", "class A {\n #b = <p c={this.#b}>\n}\n")
	f.Add("use crate::a::*;\nimpl<'a> T for A where {\n pub(crate) fn f() { A::f::<u8>(r#\"\n", "@interface A {\n A(int a) {}\n /*\n")
	f.Fuzz(func(t *testing.T, kept, added string) {
		for _, name := range []string{"a.go", "a.py", "a.tsx", "a.test.js", "a.java", "a.rs", "a.c"} {
			diff := excerpt.Compare(excerpt.Document{Path: name, Text: added + kept}, excerpt.Document{Path: name, Text: kept + added})
			gate := excerpt.NewGate(nil, excerpt.Manifest{})
			gate.Add(diff.Excerpt(name, "", false), "diff", gate.Room())
			change := NewChange([]excerpt.Comparison{diff})
			snapshot := &Snapshot{files: []*file{newFile(excerpt.Document{Path: "b/" + name, Text: kept})}}
			definitions, callers := change.Related(t.Context(), snapshot)
			asked, askedCallers, _ := snapshot.Lookup(t.Context(), added, ".")
			for _, pieces := range [][]Piece{change.Enclosing, definitions, callers, asked, askedCallers} {
				Send(gate, pieces, Definitions, gate.Room())
			}
			count := 0
			for _, e := range gate.Excerpts() {
				for _, run := range e.Runs {
					if run.Side != excerpt.OldOnly {
						count += len(run.Lines)
					}
				}
			}
			if count != len(sentLines(gate)) {
				t.Fatalf("a line is sent twice:\n%s", gate.Text())
			}
		}
	})
}
