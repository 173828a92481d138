package review

import (
	"encoding/binary"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
)

var coverageSeeds = flag.Int("coverage-seeds", 24, "how many random repositories TestCoverageHoldsAgainstGit makes")

// A randomRepo changes itself at random. Each line that it writes has a word of
// its own, such as W17W, so that it can be found however it was encoded or cut.
type randomRepo struct {
	grokrig.Checkout
	random *rand.Rand
	words  int
	lines  map[string][]string // by path
}

var (
	randomWord  = regexp.MustCompile(`W\d+W`)
	randomNames = []string{
		"app.py", "lib/util.go", "lib/deep/x y.sh", "é.txt", "notes.md", "deploy.ps1", "menu.rc", "local.ini", "plot.ipynb", "gen/api.go",
		"app.min.js", "yarn.lock", "logo.png", "tool", ".env", "debug.log", "password.json", "serviceaccount.yaml",
	}
	randomRules = map[string][]string{
		".gitattributes": {
			"gen/* linguist-generated", "*.py linguist-generated", "*.go -diff", "*.sh binary", "* text=auto", "*.txt eol=crlf",
			"*.ini filter=public", "*.md filter=git-crypt", "*.py ident",
		},
		"lib/.gitattributes": {"* linguist-generated", "*.go filter=public"},
		".gitignore":         {"*.log", "gen/", "app.py", "!debug.log"},
	}
)

func pick[T any](r *randomRepo, from ...T) T { return from[r.random.IntN(len(from))] }

func (r *randomRepo) newLine() string {
	r.words++
	word := fmt.Sprintf("W%dW", r.words)
	if r.random.IntN(60) == 0 {
		return word + strings.Repeat("x;", pick(r, 2000, 250_000))
	}
	return pick(r, "run(%)", "run(%)", "\t% # caf\xe9", "%\x1b[0m", "% \u202e", "+% @/x", "=== diff %", "%\rhidden")
}

// edit changes some lines of a file, or makes it, and saves it in one of the
// ways in which people do.
func (r *randomRepo) edit(name string) {
	lines := r.lines[name]
	for range 1 + r.random.IntN(8) {
		line := r.newLine()
		line = strings.Replace(line, "%", fmt.Sprintf("W%dW", r.words), 1)
		at := r.random.IntN(len(lines) + 1)
		lines = slices.Replace(lines, at, min(at+r.random.IntN(2), len(lines)), line)
	}
	r.lines[name] = lines
	end := pick(r, "\n", "\n", "\n", "\r\n")
	text := pick(r, "", "", "", "", generatedHeader, "\uFEFF") + strings.Join(lines, end) + pick(r, end, end, "")
	switch path.Ext(name) {
	case ".ps1":
		text = inUTF16(binary.LittleEndian, "\uFEFF"+text)
	case ".ipynb":
		text = notebook(text, "canary")
	case ".png", "":
		text = pick(r, image, image, "") + text
	case ".env":
		text += "\ncanary"
	}
	r.Remove(name)
	r.Write(name, text)
}

func (r *randomRepo) change(steps int) {
	for range steps {
		name, other := pick(r, randomNames...), pick(r, randomNames...)
		info, err := os.Lstat(r.Path(name))
		switch kind := r.random.IntN(14); {
		case kind == 0:
			rules := pick(r, slices.Sorted(maps.Keys(randomRules))...)
			r.Write(rules, pick(r, randomRules[rules]...)+"\n"+pick(r, randomRules[rules]...)+"\n")
		case err != nil || !info.Mode().IsRegular() || kind > 5:
			r.edit(name)
		case kind == 1:
			r.Remove(name)
		case kind == 2:
			r.words++
			r.Link(name, fmt.Sprintf("W%dW", r.words))
		case kind == 3:
			harness.Must(r.T, os.Chmod(r.Path(name), info.Mode()^0o100))
		case kind == 4:
			r.Touch(name)
		// Nothing can know a secret once it has been committed under a harmless name.
		case name != ".env" && name != "plot.ipynb" && r.TryGit("mv", name, other).Code == 0:
			if r.lines[other], r.lines[name] = r.lines[name], nil; pick(r, true, false) {
				r.edit(other)
			}
		}
	}
}

// makeChange returns the commit that the change starts from, the tree that git
// makes of its end, and the arguments that review it.
func (r *randomRepo) makeChange() (from, to string, args []string) {
	r.Git("config", "filter.public.clean", "sed /private/d")
	r.change(40)
	r.Write(".gitattributes", pick(r, randomRules[".gitattributes"]...)+"\n")
	r.Commit()
	from = r.Git("rev-parse", "HEAD")
	r.Git("switch", "--create", "topic")
	scope := pick(r, "working-tree", "staged", "branch", "all", "all")
	if scope == "branch" || scope == "all" {
		r.change(8)
		r.Commit()
	}
	switch pick(r, "in place", "in place", "autocrlf", "clone", "worktree") {
	case "autocrlf":
		r.Git("config", "core.autocrlf", "true")
	case "clone":
		r.Git("clone", "--quiet", "--config=filter.public.clean=sed /private/d", r.Publish(), ".")
	case "worktree":
		r.Git("switch", "--detach")
		r.Publish()
		r.Git("-C", "../server", "worktree", "add", r.Dir, "topic")
	}
	r.change(5)
	r.Git("add", "--all")
	r.change(5)

	switch args = []string{"--scope", scope}; scope {
	case "branch":
		return from, "HEAD", args
	case "staged":
		return from, r.Git("write-tree"), args
	}
	// A copy of the index keeps the file times, so git adds only what it calls changed.
	index := r.Home.Path("index")
	check.Exit(r.T, harness.Run(r.T, r.Home.Command("cp", "-p", r.Git("rev-parse", "--path-format=absolute", "--git-path", "index"), index)), 0)
	r.Home.Setenv("GIT_INDEX_FILE", index)
	defer r.Home.Unsetenv("GIT_INDEX_FILE")
	r.Git("add", "--all")
	return from, r.Git("write-tree"), args
}

func TestCoverageHoldsAgainstGit(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	for seed := range *coverageSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := &randomRepo{Checkout: grokrig.EmptyCheckout(t), random: rand.New(rand.NewPCG(12, uint64(seed))), lines: map[string][]string{}}
			model := r.WithGrok(grokrig.Judging("approve"))
			from, to, args := r.makeChange()
			if r.Git("diff", "--name-only", from, to) == "" {
				t.Skip("this seed changes nothing")
			}
			p := r.Preview(args...).Hides("canary")
			r.checkAgainstGit(p, from, to)

			gate := r.Gate(args...)
			if passed := gate.Code == 0; passed != (p.Coverage.Missed == 0) {
				t.Errorf("with %+v the gate gave %+v", p.Coverage, gate)
			}
			if prompts := model.Prompts(); len(p.Sent) > 0 && !strings.HasSuffix(prompts[0].WithoutNotes(), p.Text) {
				t.Error("the preview is not what was sent")
			}
		})
	}
}

func (r *randomRepo) checkAgainstGit(p grokrig.ReviewPreview, from, to string) {
	listed, sent := map[string]grokrig.LeftOut{}, map[string]bool{}
	for _, out := range p.LeftOut {
		if listed[out.Path] = out; out.State != "missed" && !r.maySkip(out, from) {
			r.T.Errorf("nothing in the base excuses %+v", out)
		} else if out.State == "missed" && !r.mayMiss(out, from, to) {
			r.T.Errorf("%+v could have been shown", out)
		}
	}
	for _, s := range p.Sent {
		sent[s.Path] = true
	}
	signed := map[string]bool{} // each word of a line that the review shows as changed, with its sign
	for line := range strings.Lines(p.Text) {
		for _, word := range randomWord.FindAllString(line, -1) {
			signed[line[:1]+word] = true
		}
	}
	words := func(revision, name string) []string { return randomWord.FindAllString(r.stored(revision, name), -1) }
	// The review's renames may differ from git's, so a line may be accounted for under any path.
	var before, after []string
	changed := strings.Split(strings.TrimSuffix(r.TryGit("diff", "--no-renames", "--name-only", "-z", from, to).Stdout, "\x00"), "\x00")
	for _, name := range changed {
		before, after = append(before, words(from, name)...), append(after, words(to, name)...)
	}
	for _, name := range changed {
		isGone := r.TryGit("cat-file", "-e", to+":"+name).Code != 0
		switch {
		case listed[name].State != "":
			continue
		case isGone && (sent[name] || strings.Contains(p.Text, fmt.Sprintf("renamed from %q", name)) || r.movedToListed(name, listed, from)):
			continue // it counts once it is named
		case !sent[name]:
			r.T.Errorf("%q has changed, and is neither sent nor listed", name)
		}
		for _, word := range words(to, name) {
			if !slices.Contains(before, word) && !signed["+"+word] {
				r.T.Errorf("%q gains %s, which is not sent", name, word)
			}
		}
		// Text that replaces a binary file is shown as new.
		wasBinary := strings.Contains(r.stored(from, name), "PNG")
		for _, word := range words(from, name) {
			if !slices.Contains(after, word) && !signed["-"+word] && !wasBinary {
				r.T.Errorf("%q loses %s, which is not sent", name, word)
			}
		}
	}
}

// stored returns a file as git has it, without the NULs of UTF-16.
func (r *randomRepo) stored(revision, name string) string {
	return strings.ReplaceAll(r.TryGit("cat-file", "blob", revision+":"+name).Stdout, "\x00", "")
}

// renames returns git's lists of changes to the index and to HEAD, with renames.
func (r *randomRepo) renames(from string) string {
	return r.TryGit("diff", "--cached", "--find-renames", "--name-status", "-z", from).Stdout +
		r.TryGit("diff", "--find-renames", "--name-status", "-z", from, "HEAD").Stdout
}

// movedToListed reports whether a file was moved to a path that the review lists.
func (r *randomRepo) movedToListed(name string, listed map[string]grokrig.LeftOut, from string) bool {
	renames := r.renames(from)
	return slices.ContainsFunc(slices.Collect(maps.Keys(listed)), func(to string) bool {
		return strings.Contains(renames, "\x00"+name+"\x00"+to+"\x00")
	})
}

// maySkip says whether a skipped file's name, or the base, bears out its code.
func (r *randomRepo) maySkip(out grokrig.LeftOut, from string) bool {
	oldPath := out.Path
	if renamed := regexp.MustCompile("R[0-9]+\x00([^\x00]*)\x00" + regexp.QuoteMeta(oldPath) + "\x00").FindStringSubmatch(r.renames(from)); renamed != nil {
		oldPath = renamed[1]
	}
	// Git judges the path in a checkout of the base.
	base := r.Home.Path("base")
	if _, err := os.Stat(base); err != nil {
		r.Git("worktree", "add", "--quiet", "--detach", base, from)
	}
	switch out.Code {
	case "generated":
		return strings.Contains(r.stored(from, oldPath), "Code generated") || strings.HasSuffix(r.Git("-C", base, "check-attr", "linguist-generated", out.Path), ": set")
	case "encrypted":
		return strings.Contains(r.Git("-C", base, "check-attr", "filter", oldPath), "git-crypt")
	case "ignored":
		return r.TryGit("-C", base, "check-ignore", "--no-index", oldPath).Code == 0
	}
	return out.Code == map[string]string{
		".env": "credential", "password.json": "credential", "yarn.lock": "lockfile", "app.min.js": "minified", "logo.png": "binary", "plot.ipynb": "notebook_outputs",
	}[out.Path]
}

// mayMiss says whether the repository bears out a missed file's code. Without
// it, a review that missed every file would pass.
func (r *randomRepo) mayMiss(out grokrig.LeftOut, from, to string) bool {
	content := r.stored(from, out.Path) + r.stored(to, out.Path)
	rules := func(name string) string {
		return r.stored(from, name) + r.stored(to, name) + r.stored(from, "lib/"+name) + r.stored(to, "lib/"+name)
	}
	switch out.Code {
	case "cut", "no_room":
		return len(r.Git("diff", "--text", from, to)) > 300_000
	case "filtered":
		return strings.Contains(rules(".gitattributes"), "filter=public")
	case "newly_encrypted":
		return strings.Contains(r.stored(to, ".gitattributes"), "git-crypt")
	case "newly_ignored", "no_longer_ignored":
		return r.stored(from, ".gitignore") != r.stored(to, ".gitignore") || r.TryGit("check-ignore", "--no-index", out.Path).Code == 0
	case "not_text", "turned_binary":
		return strings.Contains(content, "PNG") || strings.Contains(content, "\xff\xfe")
	case "bad_notebook":
		return path.Ext(out.Path) == ".ipynb"
	case "renamed_to_skipped", "from_credential", "from_ignored":
		return strings.Contains(r.renames(from), "\x00"+out.Path+"\x00") || strings.Contains(r.Git("status", "--short", "--no-renames"), "D ")
	}
	return false
}
