package review

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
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
}

// A seenFile is one version of a changed file. If neither Object nor Text is
// kept, a later edit to it is shown against the base.
type seenFile struct {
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
func (ch *chooser) sinceLast(ctx context.Context) (c *comparison, err error) {
	if ch.req.Scope == Branch {
		c, err = ch.branchCommits(ctx)
	} else {
		c, err = ch.all(ctx)
	}
	last, start := ch.req.Last, ""
	if last != nil && ch.head != "" {
		start = cmp.Or(ch.repo.ForkPoint(ctx, last.Head, ch.head), ch.repo.ForkPoint(ctx, last.Base, ch.head))
	}
	switch {
	case last != nil && ch.head == "":
	case start == "" && err != nil:
		return nil, err
	case last == nil:
		c.warnings = append(c.warnings, "This branch has had no complete review, so this one covers all of its change.")
	case start == "":
		c.warnings, last = append(c.warnings, "This clone lacks the commit of the last review, as after a rewritten history. This one covers only what the branch has and its base lacks."), nil
	case err == nil && last.Base != "" && !ch.repo.IsAncestor(ctx, last.Base, c.from) && c.from != ch.head:
		c.warnings, last = append(c.warnings, "The last review started from a later base, so this one covers all of the branch's change."), nil
	// What has come since then may be in the base already, as it is on a default branch.
	case err != nil, start != c.from && (c.from == ch.head || start == last.Head && ch.repo.IsAncestor(ctx, start, c.from)):
		ch.req.Base = start
		ch.req.Last = &Baseline{Base: start, Head: start, Files: last.Files}
		return ch.sinceLast(ctx)
	}
	if last != nil && err == nil {
		c.last, c.coverage.Since = last.Files, cmp.Or(last.Head, c.from)
	}
	if err == nil && ch.req.Scope == Branch {
		ch.warnOfUncommitted(c)
	}
	return c, err
}

// narrow records the version of a file that this review sees. If an earlier one
// saw the same, it returns an empty assessment, and otherwise the change since then.
func (a *assembly) narrow(ctx context.Context, c repo.Change, v assessment) assessment {
	name := excerpt.ShowPath(c.Path)
	now := seenFile{Digest: digestOf(c.New.Mode, v.after.Form, v.after.Text), Object: c.New.Object}
	then, wasSeen := a.last[name]
	if _, isNoted := a.seen[name]; !isNoted && c.New.OnDisk() && len(v.after.Text) <= maxSeenText-a.seenBytes {
		a.seenText[name], a.seenBytes = v.after, a.seenBytes+len(v.after.Text)
	}
	a.seen[name] = now
	if !wasSeen || v.why != "" {
		return v
	} else if then.Digest == now.Digest {
		return assessment{}
	}
	before := v.after
	if before.Text = then.Text; then.Object != "" {
		s, _ := a.assessor.read(ctx, repo.File{Path: c.Path, Mode: c.New.Mode, Object: then.Object})
		before = s.doc
	}
	// Masks may hide all of the difference. Then the whole change is the safe thing to show.
	if before.Text != "" && c.New.IsRegular() && before.Text != v.after.Text && then.Text != v.after.MaskedText() {
		v.before, v.about = before, []string{"modified since the last review", "mode " + c.New.Mode}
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

// baseline is nil for a review that does not cover the checked-out branch.
func (a *assembly) baseline(req Request) *Baseline {
	if a.scope == oneCommit || !a.isCheckedOut || a.leavesCommits || a.merged != nil || len(req.Only) > 0 || len(a.seen) > maxSeenFiles {
		return nil
	}
	for name, doc := range a.seenText {
		a.seen[name] = seenFile{Digest: a.seen[name].Digest, Text: doc.MaskedText()}
	}
	return &Baseline{a.coverage.BaseCommit, a.coverage.HeadCommit, a.seen}
}
