package review

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// This file narrows a review to what has changed since an earlier one.
//
// Such a review still lists the branch's whole change, and judges each file by the
// base's rules, so that having been reviewed once excuses nothing. It then drops the
// files that the Baseline shows to be unchanged, and compares each other file with the
// version that the last review saw.

// Limits on a Baseline.
const (
	maxSeenFiles = 20_000
	maxSeenText  = 512 << 10
)

// digestDigits is the stored length of a file's or a change's digest.
const digestDigits = 24

// A Baseline records what a complete review saw: every change from Base to Head, and
// any uncommitted edits that led on to the versions in Files. Package memory stores it
// as JSON, so its keys are a stored format.
type Baseline struct {
	Base  string              `json:"base"`
	Head  string              `json:"head"`
	Files map[string]seenFile `json:"files"` // by excerpt.ShowPath
	// IsChain is true if a --since-last review made the baseline. Its user expects
	// every commit to be reviewed, so no later baseline may skip any.
	IsChain bool `json:"is_chain,omitzero"`
}

// A seenFile is the version of a changed file that a review saw. If it has neither
// Object nor Text, a later edit to the file is compared with the base instead.
type seenFile struct {
	From   string `json:"from"` // the digest of the base's version
	Digest string `json:"digest"`
	Object string `json:"object,omitzero"`
	// Text is masked, and is kept only of a version that git does not hold.
	Text string `json:"text,omitzero"`
}

// DropText deletes the files' text, which is most of a Baseline's size.
func (b Baseline) DropText() {
	for name, file := range b.Files {
		file.Text = ""
		b.Files[name] = file
	}
}

// sinceLast builds the comparison for Request.SinceLast.
//
// That is normally the branch's whole change, with the last review's files attached
// for narrow to use. But on a default branch, new commits become part of the base at
// once, and some clones have no base at all. The comparison then starts at the commit
// where the last review's history meets the head's. If the last review is of no use, the
// whole change is reviewed, with a warning.
func (rs *resolver) sinceLast(ctx context.Context) (*comparison, error) {
	c, err := rs.wholeBranch(ctx)
	last := rs.req.Last
	start := rs.lastSharedCommit(ctx)
	failure, _ := errors.AsType[*model.Error](err)
	hasNoBase := failure != nil && failure.Code == model.CodeUnknownBase && rs.req.Base == ""
	switch {
	case start != "" && (hasNoBase || err == nil && rs.baseIsPast(ctx, c, start)):
		rs.req.Base = start
		c, err = rs.wholeBranch(ctx)
	case err != nil:
	case last == nil:
		c.warn("This branch has had no complete review, so this one covers all of its change.")
	case start == "" && rs.head != "":
		c.warn(
			"This clone lacks the commit of the last review, as after a rewritten history. " +
				"This one covers only what the branch has and its base lacks.")
		last = nil
	case last.Base != "" && !rs.repo.IsAncestor(ctx, last.Base, c.from) && c.from != rs.head:
		c.warn(
			"The last review started from a later base, " +
				"so this one covers all of the branch's change.")
		last = nil
	}
	if err != nil {
		return nil, err
	} else if rs.req.Scope == Branch {
		rs.warnOfUncommitted(c)
	}
	if last != nil {
		c.last, c.coverage.Since = last.Files, cmp.Or(last.Head, c.from)
	}
	if last != nil && start == last.Head {
		err = rs.addUndone(ctx, c)
	}
	return c, err
}

// lastSharedCommit returns the newest commit that the head shares with the last
// review's head, or failing that with its base. It returns "" if there is none.
func (rs *resolver) lastSharedCommit(ctx context.Context) string {
	last := rs.req.Last
	if last == nil || rs.head == "" {
		return ""
	}
	withHead := rs.repo.ForkPoint(ctx, last.Head, rs.head)
	return cmp.Or(withHead, rs.repo.ForkPoint(ctx, last.Base, rs.head))
}

// baseIsPast reports whether c's base has moved on from start, the result of
// lastSharedCommit, so that c would leave out commits made since the last review.
func (rs *resolver) baseIsPast(ctx context.Context, c *comparison, start string) bool {
	if start == c.from {
		return false
	}
	return c.from == rs.head || start == rs.req.Last.Head && rs.repo.IsAncestor(ctx, start, c.from)
}
func (rs *resolver) wholeBranch(ctx context.Context) (*comparison, error) {
	if rs.req.Scope == Branch {
		return rs.branchCommits(ctx)
	}
	return rs.all(ctx)
}

// storedText is a marker for repo.File.Object. It means that the version is not in git,
// and must be read from the Baseline's Text.
const storedText = "the last review's"

// addUndone adds a change for each file that the last review saw changed, and that is
// now as in the base again. Reverting an edit is itself a change to review.
func (rs *resolver) addUndone(ctx context.Context, c *comparison) (err error) {
	changed, inBase := pathsOf(c.changes), map[string]repo.Entry(nil)
	c.undone = map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.last)) {
		then := c.last[name]
		isAvailable := then.Object != "" || then.Text != "" && c.to.Kind == repo.OnDisk
		if changed[name] || !isAvailable {
			continue
		} else if inBase == nil {
			if inBase, err = rs.repo.List(ctx, repo.At(c.from)); err != nil {
				return err
			}
		}
		now := inBase[name].File
		old := repo.File{
			Path:   name,
			Mode:   cmp.Or(now.Mode, repo.ModeRegular),
			Object: cmp.Or(then.Object, storedText),
		}
		if old.IsRegular() && old != now {
			c.changes = append(c.changes, repo.Change{Path: name, Old: old, New: now})
			c.undone[name] = true
		}
	}
	return nil
}

// narrow records the version of a file that this review sees, and reduces its
// assessment to what is new since the last review. It returns the zero assessment if
// nothing is new, and v unaltered if the last review's version cannot be used.
func (a *assembly) narrow(ctx context.Context, c repo.Change, v assessment) assessment {
	name := excerpt.ShowPath(c.Path)
	now := seenFile{
		From:   v.before.Digest(),
		Digest: repo.Digest(c.New.Mode, v.after.Form, v.after.Text)[:digestDigits],
		Object: c.New.Object,
	}
	then, wasSeen := a.last[name]
	switch _, isNoted := a.seen[name]; {
	case a.undone[name] && then.Digest == now.Digest: // the base has adopted the reviewed text
		return assessment{}
	case a.undone[name]:
		v.about = append(v.about, "since the last review, and now as in the base")
		return v
	case a.assessor.included(c): // nothing of a withheld file is stored
		return v
	case !isNoted && c.New.OnDisk() && len(v.after.Text) <= maxSeenText-a.seenBytes:
		a.seenText[name], a.seenBytes = v.after, a.seenBytes+len(v.after.Text)
	}
	a.seen[name] = now
	// If the base's version has changed, unchanged text may now revert somebody's work.
	if !wasSeen || v.why != "" || then.From != now.From {
		return v
	} else if then.Digest == now.Digest {
		return assessment{}
	}
	reviewed := repo.File{Path: c.Path, Mode: c.New.Mode, Object: cmp.Or(then.Object, storedText)}
	before, _ := a.assessor.read(ctx, reviewed)
	if then.Object == "" {
		before.doc.Form = v.after.Form
	}
	// Stored text is masked. If the only difference lies under a mask, show the whole change.
	isComparable := before.doc.Text != "" && c.New.IsRegular()
	if isComparable && before.doc.Text != v.after.Text && then.Text != v.after.MaskedText() {
		v.before = before.doc
		v.about = []string{"modified since the last review", "mode " + c.New.Mode}
	}
	return v
}

// digest returns a value that is equal for two changes that leave their files the same.
func (a *assembly) digest() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(a.seen)) {
		words = append(words, name, a.seen[name].Digest)
	}
	return repo.Digest(words...)[:digestDigits]
}

// passesOverCommits reports whether the review starts after commits that the last
// review did not reach. Such a review must not become the baseline, or --since-last
// would never cover those commits.
func (c *comparison) passesOverCommits(ctx context.Context, last *Baseline) bool {
	return last != nil && last.IsChain && last.Head != c.from &&
		c.assessor.repo.IsAncestor(ctx, last.Head, c.from)
}

// baseline returns what this review saw, or nil if it does not cover the whole of the
// checked-out branch.
func (a *assembly) baseline(req Request) *Baseline {
	coversBranch := a.scope != oneCommit && a.isCheckedOut && !a.leavesCommits && a.merged == nil
	if !coversBranch || len(req.Only) > 0 || len(a.seen) > maxSeenFiles {
		return nil
	}
	for name, doc := range a.seenText {
		file := a.seen[name]
		a.seen[name] = seenFile{From: file.From, Digest: file.Digest, Text: doc.MaskedText()}
	}
	return &Baseline{a.coverage.BaseCommit, a.coverage.HeadCommit, a.seen, req.SinceLast}
}
