package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

var (
	contextRepos   = flag.String("context-repos", "", "the clones that Context scores, between spaces (default: this one)")
	contextStart   = flag.String("context-start", "HEAD", "the revision from which Context goes back")
	contextCommits = flag.Int("context-commits", 30, "how many commits Context scores, beside a fifth as many ranges")
	contextMisses  = flag.Bool("context-misses", false, "have Context print each fact that was not sent")
)

// baselineCommit is the last version that sent the changed files whole, and no other code.
const baselineCommit = "e03d505"

// enoughCallers of one function are full marks.
const enoughCallers = 10

// BenchmarkContext scores the first round of reviews against real resolvers.
// docs/context.md has the method and the targets.
func BenchmarkContext(b *testing.B) {
	root, err := harness.Root()
	harness.Must(b, err)
	scratch := b.TempDir()
	baseline := sync.OnceValues(func() (string, error) { return buildBaseline(root, scratch) })
	sources := strings.Fields(*contextRepos)
	if len(sources) == 0 {
		sources = []string{root}
	}
	for _, source := range sources {
		if !filepath.IsAbs(source) {
			source = filepath.Join(root, source)
		}
		b.Run(filepath.Base(source)+"/commits", func(b *testing.B) {
			h := cloneHistory(b, source)
			h.score(h.commits(*contextStart, *contextCommits), baseline)
		})
		b.Run(filepath.Base(source)+"/large", func(b *testing.B) {
			h := cloneHistory(b, source)
			h.score(h.ranges(*contextStart, *contextCommits/5), baseline)
		})
	}
}

func buildBaseline(root, dir string) (binary string, _ error) {
	const script = `git -C "$1" archive "$2" | tar -x && go build -buildvcs=false -trimpath -o baseline .`
	cmd := exec.Command("sh", "-c", script, "sh", root, baselineCommit)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s, which needs this project's history: %w\n%s", baselineCommit, err, out)
	}
	return filepath.Join(dir, "baseline"), nil
}

// score reports means over changes. A change with no fact of some kind does
// not count towards that kind's mean. Nothing is timed, so it runs once.
func (h history) score(changes []change, baseline func() (string, error)) {
	if len(changes) == 0 {
		h.b.Skip("the history has no such change")
	}
	samples := map[string][]float64{}
	for _, c := range changes {
		args := []string{"--base", c.base + ".." + c.head}
		if len(c.files) <= maxSmall {
			args = []string{"--commit", c.head}
		}
		prompt, cpu := h.preview(harness.Binary(h.b, harness.Server), args...)
		baseBytes := cached(h.b, baselineCommit+c.base+c.head, func() int {
			binary, err := baseline()
			harness.Must(h.b, err)
			h.checkOut(c.head)
			prompt, _ := h.preview(binary, "--scope", "branch", "--base", c.base)
			return len(prompt)
		})
		added := h.added(c)
		for kind, marks := range mark(h.factsOf(c, added), c, added, shownLines(prompt)) {
			samples[kind+"-%"] = append(samples[kind+"-%"], 100*mean(marks))
		}
		for unit, sample := range map[string]float64{"KB": float64(len(prompt)) / 1000, "baseline-KB": float64(baseBytes) / 1000, "cpu-ms": cpu} {
			samples[unit] = append(samples[unit], sample)
		}
	}
	for unit, all := range samples {
		h.b.ReportMetric(mean(all), unit)
	}
	h.b.ReportMetric(mean(samples["KB"])/mean(samples["baseline-KB"]), "bytes-ratio")
	h.b.ReportMetric(slices.Max(samples["cpu-ms"]), "most-cpu-ms")
	h.b.ReportMetric(float64(len(changes)), "changes")
	h.b.ReportMetric(0, "ns/op")
}

// preview returns a review's first round, and the CPU time that it took, git's included.
func (h history) preview(binary string, args ...string) (prompt string, milliseconds float64) {
	cmd := h.home.Command(binary, append([]string{"review", "--preview-text"}, args...)...)
	out := harness.Run(h.b, cmd)
	if out.Code != 0 {
		h.b.Fatalf("review %s: %s", args, out.Stderr)
	}
	return out.Stdout, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() * 1000
}

// mark gives each fact a mark from 0 to 1, by its kind. Facts on added lines
// are left out, since any diff shows them.
func mark(f facts, c change, added map[string][]int, shown map[place]bool) map[string][]float64 {
	marks := map[string][]float64{}
	give := func(kind string, got, wanted int, at []place) {
		marks[kind] = append(marks[kind], float64(min(got, wanted))/float64(wanted))
		if got < wanted && *contextMisses {
			fmt.Printf("%.10s..%.10s: %s: %d of %d: %v\n", c.base, c.head, kind, got, wanted, at[:min(len(at), 3)])
		}
	}
	isAdded := func(p place) bool { return slices.Contains(added[p.Path], p.Line) }
	isShown := func(p place) bool { return shown[p] }
	inChangedFile := func(p place) bool { return slices.Contains(c.files, p.Path) }

	seen := map[place]bool{}
	for _, places := range f.Definitions {
		if kind := "definitions"; !seen[places[0]] && !slices.ContainsFunc(places, isAdded) {
			if seen[places[0]] = true; inChangedFile(places[0]) {
				kind = "own-definitions"
			}
			give(kind, len(keep(places, isShown)), 1, places)
		}
	}
	for _, function := range f.Enclosing {
		var lines []place
		for n := function.Line; n <= function.Last; n++ {
			lines = append(lines, place{Path: function.Path, Line: n})
		}
		if len(keep(lines, isAdded)) < len(lines) {
			give("enclosing", len(keep(lines, isShown))/len(lines), 1, []place{function})
		}
	}
	for _, calls := range f.Callers {
		for kind, isOwn := range map[string]bool{"callers": false, "own-callers": true} {
			if calls := keep(calls, func(p place) bool { return !isAdded(p) && inChangedFile(p) == isOwn }); len(calls) > 0 {
				give(kind, len(keep(calls, isShown)), min(len(calls), enoughCallers), keep(calls, func(p place) bool { return !shown[p] }))
			}
		}
	}
	return marks
}

// keep returns the distinct places that pass a test.
func keep(places []place, passes func(place) bool) (kept []place) {
	for _, p := range places {
		if passes(p) && !slices.Contains(kept, p) {
			kept = append(kept, p)
		}
	}
	return kept
}
