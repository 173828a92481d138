package review

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

// This file words the warnings about work that a scope leaves out. Each names
// the scope that has that work.

func describeOperation(op repo.Operation, onlyResolution bool) string {
	text := "A git " + op.Name + " is in progress."
	if onlyResolution {
		text += " The review covers what it resolves, not what it brings in."
	}
	if len(op.Pending) > 0 {
		text += fmt.Sprintf(" Pending, and so not reviewed: %s (%s).", count(len(op.Pending), "commit"), someOf(op.Pending))
	}
	return text
}

// selected returns the paths of those changes that the caller wants, and that
// are in the working tree's own files.
func (ch *chooser) selected(changes []repo.Change) (paths []string) {
	for _, c := range changes {
		if ch.paths.selects(c) && c.Problem != repo.Unmerged && c.Problem != repo.OwnWorktree {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (ch *chooser) warnOfUncommitted(c *comparison) {
	if paths := ch.selected(repo.Compose(ch.status.Staged, ch.status.Unstaged)); paths != nil {
		c.warnings = append(c.warnings, fmt.Sprintf("Not reviewed: uncommitted work in %s (%s). The scope all has it.", count(len(paths), "file"), someOf(paths)))
	}
}

func (ch *chooser) warnOfUnstaged(c *comparison) {
	if paths := ch.selected(ch.status.Unstaged); paths != nil {
		c.warnings = append(c.warnings, fmt.Sprintf("Not reviewed: unstaged work in %s (%s). The scopes working-tree and all have it.", count(len(paths), "file"), someOf(paths)))
	}
}

// warnOfCommits is given the branch's own comparison, or nil if there is none.
func (ch *chooser) warnOfCommits(ctx context.Context, c, committed *comparison) {
	if committed == nil || ch.selected(committed.changes) == nil {
		return
	}
	c.leavesCommits = true
	commits := "the commits"
	if n, err := ch.repo.CountSince(ctx, committed.from, ch.head); err == nil {
		commits = count(n, "commit")
	}
	c.warnings = append(c.warnings, fmt.Sprintf("Not reviewed: %s since %s. The scopes branch and all have that work.", commits, committed.baseName))
}

// warnOfOverwritten looks at the versions that lie between a comparison's two
// sides. A line that was committed or staged, and then changed again, is in neither.
func (ch *chooser) warnOfOverwritten(ctx context.Context, c *comparison) {
	staged := map[string]repo.Change{}
	for _, s := range ch.status.Staged {
		staged[s.Path] = s
	}
	unstaged, listed := pathsOf(ch.status.Unstaged), pathsOf(c.changes)
	fromHead := c.from == ch.head || ch.head == ""
	var inIndex, inHead []string
	for _, change := range c.changes {
		s, isStaged := staged[change.Path]
		if !ch.paths.selects(change) || change.Problem != 0 {
			continue
		}
		if isStaged && (change.IndexOnly || change.Overwritten && ch.hasLinesInNeitherSide(ctx, change.Index, change)) {
			inIndex = append(inIndex, change.Path)
		}
		committed := change.Index
		if isStaged {
			committed = s.Old
		}
		if !fromHead && (isStaged || unstaged[change.Path] && change.Overwritten) && ch.hasLinesInNeitherSide(ctx, committed, change) {
			inHead = append(inHead, change.Path)
		}
	}
	for _, s := range ch.status.Staged {
		if !fromHead && len(ch.operation.MergeHeads) == 0 && !listed[s.Path] && ch.paths.selects(s) {
			inHead = append(inHead, s.Path) // the index undoes all that was committed
		}
	}
	for _, hidden := range []struct {
		state, scope string
		paths        []string
	}{{"staged", Staged, inIndex}, {"committed", Branch, inHead}} {
		if hidden.paths != nil {
			c.warnings = append(c.warnings, fmt.Sprintf("Some %s work was changed again afterwards, in %s. The scope %s has it as it was %[1]s.", hidden.state, someOf(hidden.paths), hidden.scope))
		}
	}
}

// hasLinesInNeitherSide reports whether the version between the sides of a change
// adds or removes a line that the diff does not. An unreadable version counts.
func (ch *chooser) hasLinesInNeitherSide(ctx context.Context, between repo.File, c repo.Change) bool {
	counts := map[string][3]int{}
	for i, f := range []repo.File{between, c.Old, c.New} {
		text, err := ch.repo.Read(ctx, f, repo.MaxFileBytes)
		if err != nil {
			return true
		}
		for line := range strings.Lines(text) {
			n := counts[line]
			n[i]++
			counts[line] = n
		}
	}
	for _, n := range counts {
		if n[0] > slices.Max(n[1:]) || n[0] < slices.Min(n[1:]) {
			return true
		}
	}
	return false
}

var escapes = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\\x..|\\u....|\\r)+`) })

// warnOfLimit gives the --only flags that review what found no room. It names the
// largest directories in which nothing was sent. dir is where the caller is.
func (a *assembly) warnOfLimit(dir string) {
	const most = 20
	hasDiff := map[string]bool{".": true}
	for _, d := range a.diffs {
		for name := string(d.Path); !hasDiff[name]; name = path.Dir(name) {
			hasDiff[name] = true
		}
	}
	flags, missed := map[string]bool{}, 0
	for _, out := range a.leftOut {
		if out.Code != excerpt.PastLimit {
			continue
		}
		name := out.Path
		for !hasDiff[path.Dir(name)] {
			name = path.Dir(name)
		}
		name, _ = filepath.Rel(dir, name) // both are from the root
		// A byte that cannot be typed has been escaped, and a glob stands in for it.
		name = escapes().ReplaceAllString(excerpt.Escape(name), "*")
		flags["--only "+repo.ShellWord(name)], missed = true, missed+1
	}
	if missed == 0 {
		return
	}
	sorted := slices.Sorted(maps.Keys(flags))
	text := fmt.Sprintf("The change is over the limit of 2 MB of diffs, with %s missed. Review the rest, 2 MB at a time, with: %s", count(missed, "file"), strings.Join(sorted[:min(len(sorted), most)], " "))
	if len(sorted) > most {
		text += fmt.Sprintf(" (and %d more, in the list of what was left out)", len(sorted)-most)
	}
	a.warnings = append(a.warnings, text)
}
