package workspace

import (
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
		if a == "" || b == "" || a == b || strings.Contains(a+b, "\x00") {
			return
		}
		const m = regularMode
		got := parseRaw(records(":100644 100755 x y R90", a, b, ":000000 100644 0 y A", a, ":100644 000000 x 0 D", b, ":100644 000000 x 0 U", a))
		want := []change{
			{old: file{a, m, "x"}, new: file{b, "100755", "y"}}, {new: file{a, m, "y"}}, {old: file{b, m, "x"}}, {new: file{path: a}, problem: unmerged},
		}
		if !slices.Equal(got, want) {
			t.Errorf("raw: got %q, want %q", got, want)
		}
		got = parseStatus(records(
			"# branch.head main",
			"2 R. N... 100644 100644 100644 x y R90 "+b, a,
			"1 AD N... 000000 100644 000000 0 y "+a,
			"u UU N... 100644 100644 100644 100644 base ours theirs "+a,
			"1 D. N... 100644 000000 000000 x 0 "+b,
			"? "+a, "? "+b,
		))
		want = []change{
			{old: file{a, m, "x"}, new: file{b, m, ""}}, {old: file{a, m, "ours"}, new: file{a, m, ""}}, {old: file{b, m, "x"}, new: file{b, m, ""}}, {new: file{a, m, ""}},
		}
		if !slices.Equal(got, want) {
			t.Errorf("status: got %q, want %q", got, want)
		}
	})
}

func FuzzParsersTakeAnything(f *testing.F) {
	f.Add(records("2 R. N... 100644 100644 100644 x y R90 cut"))
	f.Add(records(":100644 100644 x y R90", "cut"))
	f.Fuzz(func(t *testing.T, out string) {
		for _, c := range slices.Concat(parseRaw(out), parseStatus(out)) {
			if !strings.Contains(out, c.old.path+"\x00") || !strings.Contains(out, c.new.path+"\x00") {
				t.Errorf("%q is not in the output", c)
			}
		}
	})
}
