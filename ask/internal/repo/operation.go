package repo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Files that an operation leaves in git's directory.
const (
	mergeHeadFile = "./MERGE_HEAD"
	autoMergeFile = "./AUTO_MERGE"
	origHeadFile  = "./ORIG_HEAD"
	bisectFile    = "./BISECT_LOG"
)

// An Operation is a git command that has stopped halfway. The zero value is none.
type Operation struct {
	Name string // merge, rebase, am, cherry-pick, revert or bisect
	// Branch is the one that a rebase will move. HEAD is detached until then.
	Branch string
	// Pending describes each commit that is still to be applied.
	Pending []string

	// MergeHeads are the commits being merged into HEAD.
	MergeHeads []string
	// AutoMerge is the tree that git's own merge produced, conflict markers included.
	// It is empty if git did not record one.
	AutoMerge string
}

// Operation returns the operation in progress, judging by the files in git's directory.
func (r *Repo) Operation(ctx context.Context) (op Operation) {
	has := func(name string) bool { return exists(filepath.Join(r.gitDir, name)) }
	// Some of git's markers are refs, which need not be files.
	hasRef := func(name string) bool {
		_, err := r.git.line(ctx, "rev-parse", "--quiet", "--verify", name)
		return err == nil
	}
	if op.MergeHeads = strings.Fields(r.readState(mergeHeadFile)); !allObjectIDs(op.MergeHeads) {
		op.MergeHeads = nil
	}
	op.AutoMerge = r.autoMerge()
	switch {
	case has("rebase-merge"):
		op.Name, op.Branch = "rebase", r.readState("rebase-merge/head-name")
		op.Pending = pendingPicks(r.readState("rebase-merge/git-rebase-todo"))
		// A rebase lists the commit that it stopped at as done. That holds for an
		// "edit" stop, but after a conflict the commit is still to be made.
		done := pendingPicks(r.readState("rebase-merge/done"))
		if len(done) > 0 && has("rebase-merge/stopped-sha") && !has("rebase-merge/amend") {
			op.Pending = slices.Insert(op.Pending, 0, done[len(done)-1])
		}
	case has("rebase-apply"):
		op.Name, op.Branch = "rebase", r.readState("rebase-apply/head-name")
		if has("rebase-apply/applying") {
			op.Name = "am"
		}
		next, _ := strconv.Atoi(r.readState("rebase-apply/next"))
		last, _ := strconv.Atoi(r.readState("rebase-apply/last"))
		for n := next; n <= last && has(fmt.Sprintf("rebase-apply/%04d", n)); n++ {
			op.Pending = append(op.Pending, fmt.Sprintf("patch %d of %d", n, last))
		}
	case has(mergeHeadFile):
		op.Name = "merge"
	case hasRef("REVERT_HEAD^{commit}"),
		strings.HasPrefix(r.readState("sequencer/todo"), "revert"):
		op.Name, op.Pending = "revert", pendingPicks(r.readState("sequencer/todo"))
	case hasRef("CHERRY_PICK_HEAD^{commit}"), has("sequencer"):
		op.Name, op.Pending = "cherry-pick", pendingPicks(r.readState("sequencer/todo"))
	case has(bisectFile):
		op.Name = "bisect"
	}
	if op.Branch = strings.TrimPrefix(op.Branch, localRefs); op.Branch == "detached HEAD" {
		op.Branch = ""
	}
	return op
}

// readState returns the text of a file in git's directory, or "" if it cannot be read.
func (r *Repo) readState(name string) string {
	text, _ := ReadDisk(r.gitDir, name, MaxFileBytes)
	return strings.TrimSpace(text)
}

// autoMerge returns the tree that AUTO_MERGE names, unless that file is older than
// ORIG_HEAD, which a merge writes first. An older file was left by another command, and
// comparing with its tree would hide changes.
func (r *Repo) autoMerge() string {
	made, errMade := os.Stat(filepath.Join(r.gitDir, autoMergeFile))
	began, errBegan := os.Stat(filepath.Join(r.gitDir, origHeadFile))
	tree := r.readState(autoMergeFile)
	isFresh := errMade == nil && errBegan == nil && !made.ModTime().Before(began.ModTime())
	if !isFresh || !isObjectID(tree) {
		return ""
	}
	return tree
}

// pendingPicks returns "ID subject" for each line of a to-do list that applies a commit.
func pendingPicks(todo string) (picks []string) {
	for line := range strings.Lines(todo) {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool {
			return word == "-C" || word == "-c"
		})
		namesCommit := len(words) > 1 && isObjectID(words[1])
		if namesCommit && !slices.Contains([]string{"drop", "d", "#"}, words[0]) {
			subject := strings.TrimPrefix(strings.Join(words[2:], " "), "# ")
			picks = append(picks, Abbreviate(words[1])+" "+subject)
		}
	}
	return picks
}

// isObjectID reports whether text is a whole or abbreviated object id. Such text is
// safe to pass to git, since it cannot be an option.
func isObjectID(text string) bool {
	return len(text) >= 4 && strings.Trim(text, "0123456789abcdef") == ""
}

func allObjectIDs(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !isObjectID(word) })
}

// Abbreviate shortens an id for a person to read.
func Abbreviate(id string) string { return id[:min(len(id), 12)] }
