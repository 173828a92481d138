package grokcli

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDefuseMentions(t *testing.T) {
	for in, want := range map[string]string{
		"@Override":           "@Override",
		"@@ -1,2 +1,2 @@":     "@@ -1,2 +1,2 @@",
		"@types/node a@b.c":   "@types/node a@b.c",
		"see @/etc/passwd":    "see ＠/etc/passwd",
		"+@../x":              "+＠../x",
		"@ \n\u00a0/x":        "＠ \n\u00a0/x",
		"@@/x":                "＠＠/x",
		"@a/../../x":          "＠a/../../x",
		"'@/components/x'":    "'＠/components/x'",
		"@name then /a/path":  "@name then /a/path",
		"@a\u00a0/../../x @b": "＠a\u00a0/../../x @b",
	} {
		checkDefused(t, in, want)
	}
}

// Whatever is left must be harmless when read the way the CLI reads it.
func TestNoMentionLeavesTheWorkingDirectory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"@", "@", "/", ".", " ", "\n", "\r", "\u2003", "a", "~", "'"}
	for range 50_000 {
		var in strings.Builder
		for range random.IntN(10) {
			in.WriteString(pieces[random.IntN(len(pieces))])
		}
		out := Defuse(in.String())
		for i, r := range out {
			if words := strings.Fields(out[min(i+1, len(out)):]); r == '@' && len(words) > 0 {
				if path := strings.TrimLeft(words[0], "@"); strings.HasPrefix(path, "/") || strings.HasPrefix(path, "~/") || strings.Contains(path, "..") {
					t.Fatalf("%q became %q, which names %q", in.String(), out, path)
				}
			}
		}
	}
}

// checkDefused also checks that a change, and only a change, is announced and undone.
func checkDefused(t *testing.T, in, want string) {
	t.Helper()
	p := defuse(in)
	if p.text != want || (p.notice != "") != (in != want) || p.restore(p.text) != in {
		t.Errorf("%.200q: got %.200q with the notice %q, want %.200q", in, p.text, p.notice, want)
	}
}
