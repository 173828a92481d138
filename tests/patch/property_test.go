package patch

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

// A randomFile is a file, some edits of it, and what they must make of it. That is
// built line by line beside the edits, and never by searching.
type randomFile struct {
	before, after string
	edits         []harness.Object
}

// A randomLine is as the file holds it, and as Grok sees it.
type randomLine struct{ real, seen string }

func anyOf[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newRandomLine(r *rand.Rand, secret string) randomLine {
	if secret != "" && r.IntN(4) == 0 {
		return randomLine{`password = "` + secret + `"`, `password = "[masked]"`}
	} else if r.IntN(8) == 0 {
		return anyOf(r, randomLine{"caf\xe9", `caf\xe9`}, randomLine{"\x1b[0m", `\x1b[0m`})
	}
	text := anyOf(r, "", "", "}", "\treturn nil", "-- a/x", "++ b/x", "@@ -1 +1 @@", `\ No newline`, "é 日本 🔥", "space  ")
	return randomLine{text, text}
}

// newRandomFile is made of blocks, each with a line that occurs only once, for an edit to hold.
func newRandomFile(r *rand.Rand, name, secret string) (f randomFile) {
	end := anyOf(r, "\n", "\r\n")
	for block := range 1 + r.IntN(8) {
		var real, seen string
		for range r.IntN(6) {
			line := newRandomLine(r, secret)
			real, seen = real+line.real+end, seen+line.seen+"\n"
		}
		anchor := fmt.Sprintf("<line %d>", block)
		replaced := anyOf(r, anchor+"\n", "", "new\n", anchor+" è\n", "one\n\ntwo\n", anchor+"\nmore\n", "\t"+anchor+"\n")
		f.before += real + anchor + end
		f.after += real + strings.ReplaceAll(replaced, "\n", end)
		switch {
		case replaced == anchor+"\n":
		case replaced != "" && r.IntN(3) == 0:
			f.edits = append(f.edits, replacing(name, anchor, strings.TrimSuffix(replaced, "\n")))
		default: // with the lines before it, which must come through unchanged
			f.edits = append(f.edits, replacing(name, seen+anchor+"\n", seen+replaced))
		}
	}
	r.Shuffle(len(f.edits), func(i, j int) { f.edits[i], f.edits[j] = f.edits[j], f.edits[i] })
	// A file of one line with no end would not show which end it uses.
	if r.IntN(3) == 0 && strings.Count(f.before, end) > 1 {
		f.before, f.after = strings.TrimSuffix(f.before, end), strings.TrimSuffix(f.after, end)
	}
	mark := anyOf(r, "", "", "\uFEFF")
	f.before, f.after = mark+f.before, mark+f.after
	return f
}

func TestPatchesHoldForRandomFiles(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			d, r, secret := grokrig.NewDesk(t), rand.New(rand.NewPCG(seed, 0)), ""
			if seed%2 == 1 {
				secret = madeUpPassword()
			}
			var edits []harness.Object
			var deletes []string
			want := map[string]string{}
			for i := range 40 {
				name := fmt.Sprintf(anyOf(r, "%d.py", "dir/%d.py", "a b/%d é.py", `"%d".py`, "-%d.py", "new%d/deep/a.py"), i)
				f := newRandomFile(r, name, secret)
				if strings.HasPrefix(name, "new") {
					want[name] = anyOf(r, "", "one", "one\n", "one\r\ntwo\r\n")
					edits = append(edits, replacing(name, "", want[name]))
					continue
				}
				d.Repo.Write(name, f.before)
				harness.Must(t, os.Chmod(d.Repo.Path(name), anyOf[fs.FileMode](r, 0o644, 0o755, 0o600, 0o444)))
				if secret == "" && r.IntN(8) == 0 {
					deletes = append(deletes, name)
				} else {
					want[name], edits = f.after, append(edits, f.edits...)
				}
			}
			original := tree(d)
			wantPatched := func() {
				for name, content := range want {
					wantFile(d, name, content)
				}
				for _, name := range deletes {
					if _, err := os.Lstat(d.Repo.Path(name)); err == nil {
						t.Errorf("%s is still there", name)
					}
				}
			}

			proposed := propose(d, patching(deletes, edits...))
			check.Exit(t, d.Home.Run("apply", "last"), 0)
			wantPatched()
			for name, now := range tree(d) {
				if was := original[name]; was != "" && was[:10] != now[:10] {
					t.Errorf("the mode of %s was %s, and is %s", name, was[:10], now[:10])
				}
			}
			check.Exit(t, d.Home.Run("apply", "last", "--undo"), 0)
			wantTree(d, original, "after --undo")
			if secret != "" {
				wantNoTraceOf(d, secret, proposed)
				return
			}
			d.Repo.Git("apply", d.Home.WriteFile("fix.diff", proposed.Stdout))
			wantPatched()
		})
	}
}
