package review

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/lazy"
	"codex-grok-mcp/ask/internal/repo"
)

// This file builds the warnings about work that a review leaves out. Each warning says
// how to review that work.

func describeOperation(op repo.Operation, onlyResolution bool) string {
	text := "A git " + op.Name + " is in progress."
	if onlyResolution {
		text += " The review covers what it resolves, not what it brings in."
	}
	if len(op.Pending) > 0 {
		text += fmt.Sprintf(
			" Pending, and so not reviewed: %s (%s).",
			count(len(op.Pending), "commit"), quoteSome(op.Pending))
	}
	return text
}

// selected returns the paths of the changes that the caller selects, except conflicts
// and nested worktrees.
func (rs *resolver) selected(changes []repo.Change) (paths []string) {
	for _, c := range changes {
		if rs.paths.selects(c) && c.Problem != repo.Unmerged && c.Problem != repo.OwnWorktree {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func (rs *resolver) warnOfUncommitted(c *comparison) {
	if paths := rs.selected(repo.Compose(rs.status.Staged, rs.status.Unstaged)); paths != nil {
		c.warnf("Not reviewed: uncommitted work in %s (%s). Choose the scope all to include it.",
			count(len(paths), "file"), quoteSome(paths))
	}
}

func (rs *resolver) warnOfUnstaged(c *comparison) {
	if paths := rs.selected(rs.status.Unstaged); paths != nil {
		c.warnf("Not reviewed: unstaged work in %s (%s). The scopes working-tree and all have it.",
			count(len(paths), "file"), quoteSome(paths))
	}
}

// warnOfCommits warns that c leaves out the branch's commits. committed is the
// comparison that covers them, or nil if there is none.
func (rs *resolver) warnOfCommits(ctx context.Context, c, committed *comparison) {
	if committed == nil || rs.selected(committed.changes) == nil {
		return
	}
	c.leavesCommits = true
	commits := "the commits"
	if n, err := rs.repo.CountSince(ctx, committed.from, rs.head); err == nil {
		commits = count(n, "commit")
	}
	c.warnf("Not reviewed: %s since %s. The scopes branch and all have that work.",
		commits, committed.baseName)
}

// warnOfOverwritten warns of work that was committed or staged, and then changed again.
// Such lines are in neither side of the comparison, so its diffs do not show them.
func (rs *resolver) warnOfOverwritten(ctx context.Context, c *comparison) {
	staged := map[string]repo.Change{}
	for _, s := range rs.status.Staged {
		staged[s.Path] = s
	}
	unstaged, listed := pathsOf(rs.status.Unstaged), pathsOf(c.changes)
	fromHead := c.from == rs.head || rs.head == ""
	var inIndex, inHead []string
	for _, change := range c.changes {
		s, isStaged := staged[change.Path]
		if !rs.paths.selects(change) || change.Problem != 0 {
			continue
		}
		hidesLines := func(between repo.File) bool {
			return rs.hasLinesInNeitherSide(ctx, between, change)
		}
		if isStaged && (change.IndexOnly || change.Overwritten && hidesLines(change.Index)) {
			inIndex = append(inIndex, change.Path)
		}
		committed := change.Index
		if isStaged {
			committed = s.Old
		}
		changedAgain := isStaged || unstaged[change.Path] && change.Overwritten
		if !fromHead && changedAgain && hidesLines(committed) {
			inHead = append(inHead, change.Path)
		}
	}
	for _, s := range rs.status.Staged {
		isMerging := len(rs.operation.MergeHeads) > 0
		if !fromHead && !isMerging && !listed[s.Path] && rs.paths.selects(s) {
			inHead = append(inHead, s.Path) // the index undoes all that was committed
		}
	}
	for _, hidden := range []struct {
		state, scope string
		paths        []string
	}{{"staged", Staged, inIndex}, {"committed", Branch, inHead}} {
		if hidden.paths != nil {
			c.warnf("Some %s work was changed again afterwards, in %s. "+
				"The scope %s has it as it was %[1]s.",
				hidden.state, quoteSome(hidden.paths), hidden.scope)
		}
	}
}

// hasLinesInNeitherSide reports whether an intermediate version of a file adds or
// removes a line that c's diff does not. It reports true if a version cannot be read.
func (rs *resolver) hasLinesInNeitherSide(
	ctx context.Context, between repo.File, c repo.Change,
) bool {
	counts := map[string][3]int{}
	for i, f := range []repo.File{between, c.Old, c.New} {
		text, err := rs.repo.Read(ctx, f, repo.MaxFileBytes)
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

// escapes matches a run of the escapes that excerpt.Escape writes.
var escapes = lazy.Regexp{Pattern: `(\\x..|\\u....|\\r)+`}

// warnOfLimit warns of the files that did not fit, and suggests --only flags to review
// them. Each flag names the largest directory from which nothing was sent, relative to
// the caller's directory dir.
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
		// An escaped byte cannot be typed, so a * stands in for it.
		name = escapes.Get().ReplaceAllString(excerpt.Escape(name), "*")
		flags["--only "+repo.ShellWord(name)], missed = true, missed+1
	}
	if missed == 0 {
		return
	}
	sorted := slices.Sorted(maps.Keys(flags))
	text := fmt.Sprintf("The change is over the limit of 2 MB of diffs, with %s missed. "+
		"Review the rest, 2 MB at a time, with: %s",
		count(missed, "file"), strings.Join(sorted[:min(len(sorted), most)], " "))
	if len(sorted) > most {
		text += fmt.Sprintf(" (and %d more, in the list of what was left out)", len(sorted)-most)
	}
	a.warn(text)
}
