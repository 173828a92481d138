package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// This file narrows a review to what has changed since an earlier one.
//
// Such a review still takes the branch's whole change, and judges each file by
// the base's rules, so that nothing is excused by having been reviewed once. It
// then drops the files that are as they were, and shows each other one against
// the version that was seen.

// Limits on a Baseline.
const (
	maxSeenFiles = 20_000
	maxSeenText  = 512 << 10
)

// A Baseline is what a complete review has seen: every change from Base to Head,
// and beyond that to the versions in Files.
type Baseline struct {
	Base  string              `json:"base"`
	Head  string              `json:"head"`
	Files map[string]seenFile `json:"files"` // by excerpt.ShowPath
	// IsChain is true if --since-last made it, whose user wants no commit passed over.
	IsChain bool `json:"is_chain,omitzero"`
}

// A seenFile is one version of a changed file. If neither Object nor Text is
// kept, a later edit to it is shown against the base.
type seenFile struct {
	From   string `json:"from"` // the digest of the base's version
	Digest string `json:"digest"`
	Object string `json:"object,omitzero"`
	// Text is masked, and is kept only of a version that git does not hold.
	Text string `json:"text,omitzero"`
}

// DropText makes a Baseline small.
func (b Baseline) DropText() {
	for name, file := range b.Files {
		file.Text = ""
		b.Files[name] = file
	}
}

// sinceLast chooses the comparison for Request.SinceLast.
func (ch *chooser) sinceLast(ctx context.Context) (*comparison, error) {
	c, err := ch.wholeBranch(ctx)
	last, start := ch.req.Last, ""
	if last != nil && ch.head != "" {
		start = cmp.Or(ch.repo.ForkPoint(ctx, last.Head, ch.head), ch.repo.ForkPoint(ctx, last.Base, ch.head))
	}
	failure, _ := errors.AsType[*model.Error](err)
	hasNoBase := failure != nil && failure.Code == model.CodeUnknownBase && ch.req.Base == ""
	// On a default branch, the commits since the last review are in the base already.
	baseIsPastIt := err == nil && start != "" && start != c.from && (c.from == ch.head || start == last.Head && ch.repo.IsAncestor(ctx, start, c.from))
	switch {
	case start != "" && hasNoBase, baseIsPastIt:
		ch.req.Base = start
		c, err = ch.wholeBranch(ctx)
	case err != nil:
	case last == nil:
		c.warnings = append(c.warnings, "This branch has had no complete review, so this one covers all of its change.")
	case start == "" && ch.head != "":
		c.warnings, last = append(c.warnings, "This clone lacks the commit of the last review, as after a rewritten history. This one covers only what the branch has and its base lacks."), nil
	case last.Base != "" && !ch.repo.IsAncestor(ctx, last.Base, c.from) && c.from != ch.head:
		c.warnings, last = append(c.warnings, "The last review started from a later base, so this one covers all of the branch's change."), nil
	}
	if err != nil {
		return nil, err
	} else if ch.req.Scope == Branch {
		ch.warnOfUncommitted(c)
	}
	if last != nil {
		c.last, c.coverage.Since = last.Files, cmp.Or(last.Head, c.from)
	}
	if last != nil && start == last.Head {
		err = ch.addUndone(ctx, c)
	}
	return c, err
}

func (ch *chooser) wholeBranch(ctx context.Context) (*comparison, error) {
	if ch.req.Scope == Branch {
		return ch.branchCommits(ctx)
	}
	return ch.all(ctx)
}

// storedText stands in a File's Object for a version that only a Baseline's Text holds.
const storedText = "the last review's"

// addUndone adds the files that the last review saw changed, and that are now as
// in the base. To take back a change is a change too.
func (ch *chooser) addUndone(ctx context.Context, c *comparison) (err error) {
	changed, inBase := pathsOf(c.changes), map[string]repo.Entry(nil)
	c.undone = map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.last)) {
		then := c.last[name]
		if changed[name] || then.Object == "" && then.Text == "" || c.to.Kind != repo.OnDisk && then.Object == "" {
			continue
		} else if inBase == nil {
			if inBase, err = ch.repo.List(ctx, repo.At(c.from)); err != nil {
				return err
			}
		}
		old, now := repo.File{Path: name, Mode: cmp.Or(inBase[name].Mode, repo.ModeRegular), Object: cmp.Or(then.Object, storedText)}, inBase[name].File
		if old.IsRegular() && old != now {
			c.changes, c.undone[name] = append(c.changes, repo.Change{Path: name, Old: old, New: now}), true
		}
	}
	return nil
}

// narrow records the version of a file that this review sees. If an earlier one
// saw the same, it returns an empty assessment, and otherwise the change since then.
func (a *assembly) narrow(ctx context.Context, c repo.Change, v assessment) assessment {
	name := excerpt.ShowPath(c.Path)
	now := seenFile{From: v.before.Digest(), Digest: digestOf(c.New.Mode, v.after.Form, v.after.Text), Object: c.New.Object}
	then, wasSeen := a.last[name]
	switch _, isNoted := a.seen[name]; {
	case a.undone[name] && then.Digest == now.Digest: // it has only become part of the base
		return assessment{}
	case a.undone[name]:
		v.about = append(v.about, "since the last review, and now as in the base")
		return v
	case a.assessor.included(c): // nothing of a withheld file is stored
		return v
	case !isNoted && c.New.OnDisk() && len(v.after.Text) <= maxSeenText-a.seenBytes:
		a.seenText[name], a.seenBytes = v.after, a.seenBytes+len(v.after.Text)
	}
	// If the base's version has changed, the same text may now undo somebody's work.
	if a.seen[name] = now; !wasSeen || v.why != "" || then.From != now.From {
		return v
	} else if then.Digest == now.Digest {
		return assessment{}
	}
	before, _ := a.assessor.read(ctx, repo.File{Path: c.Path, Mode: c.New.Mode, Object: cmp.Or(then.Object, storedText)})
	if then.Object == "" {
		before.doc.Form = v.after.Form
	}
	// Masks may hide all of the difference. Then the whole change is the safe thing to show.
	if before.doc.Text != "" && c.New.IsRegular() && before.doc.Text != v.after.Text && then.Text != v.after.MaskedText() {
		v.before, v.about = before.doc, []string{"modified since the last review", "mode " + c.New.Mode}
	}
	return v
}

func digestOf(words ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))[:24]
}

// digest is equal for two changes that leave their files the same.
func (a *assembly) digest() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(a.seen)) {
		words = append(words, name, a.seen[name].Digest)
	}
	return digestOf(words...)
}

// passesOverCommits reports whether a review starts after commits that the last did
// not reach. As a baseline it would keep them from --since-last for good.
func (c *comparison) passesOverCommits(ctx context.Context, last *Baseline) bool {
	return last != nil && last.IsChain && last.Head != c.from && c.assessor.repo.IsAncestor(ctx, last.Head, c.from)
}

// baseline is nil for a review that does not cover the checked-out branch.
func (a *assembly) baseline(req Request) *Baseline {
	if a.scope == oneCommit || !a.isCheckedOut || a.leavesCommits || a.merged != nil || len(req.Only) > 0 || len(a.seen) > maxSeenFiles {
		return nil
	}
	for name, doc := range a.seenText {
		a.seen[name] = seenFile{From: a.seen[name].From, Digest: a.seen[name].Digest, Text: doc.MaskedText()}
	}
	return &Baseline{a.coverage.BaseCommit, a.coverage.HeadCommit, a.seen, req.SinceLast}
}
