package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

// Recalled is what one review knows of those before it. The job stores it.
type Recalled struct {
	Store  Store  `json:"store"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Head   string `json:"head"`
	// Digest is equal for two reviews of the same code.
	Digest string `json:"digest"`
	// Baseline is stored if the review turns out complete.
	Baseline *review.Baseline `json:"baseline,omitzero"`
	Earlier  []located        `json:"earlier,omitzero"`
	// Renames holds new paths by those in the base.
	Renames map[string]string `json:"renames,omitzero"`
	// Included are the files that only --include has let Grok see. A finding quotes
	// its file, so none on these is kept.
	Included []string `json:"included,omitzero"`
	// Fresh means that memory is added to, and otherwise ignored.
	Fresh bool `json:"fresh,omitzero"`
}

// A located finding is a record, and what the version under review says of it.
type located struct {
	record
	// Place is where its code is now; the record's File and Line are updated to match.
	// It is zero if the code is gone, or there is no anchor.
	Place excerpt.Range `json:"place,omitzero"`
	Gone  bool          `json:"gone,omitzero"`
	// Version stands for its file's path and text.
	Version string `json:"version,omitzero"`
	// Applies is true if it is about this change, and was not fixed before.
	Applies bool `json:"applies,omitzero"`
	// IsDismissal marks a dismissal's copy, which may be from another worktree.
	IsDismissal bool `json:"is_dismissal,omitzero"`
}

// Options say how a review uses memory.
type Options struct {
	Branch string
	Fresh  bool
	// SinceLast makes all of the branch's findings count, since the diffs show
	// only part of its change.
	SinceLast bool
}

// A search looks for earlier findings in the version under review.
type search struct {
	*Recalled
	repo      *repo.Repo
	prepared  review.Prepared
	sinceLast bool
	change    change
	version   version
}

// Recall finds out which earlier findings apply to a review. It writes nothing.
func (s Store) Recall(ctx context.Context, r *repo.Repo, p review.Prepared, o Options) (*Recalled, error) {
	recalled := &Recalled{Store: s, Branch: o.Branch, Base: p.Coverage.BaseCommit, Head: p.Coverage.HeadCommit, Digest: p.Digest, Renames: p.Renames, Included: p.Included, Fresh: o.Fresh}
	l, _ := s.read() // Reconcile reports a failure
	own := slices.DeleteFunc(l.Findings, func(f record) bool { return f.Worktree != s.Worktree })
	all := slices.Concat(own, l.Dismissals)
	if o.Fresh || len(all) == 0 {
		return recalled, nil
	}
	files, err := excerpt.OpenFiles(ctx, p.Source, r.Host())
	if err != nil {
		return nil, err
	}
	defer files.Close()
	var paths []string
	for _, f := range all {
		paths = append(paths, f.File)
	}
	// A finding quotes its file, and .grokignore may name that even if it is deleted.
	withheld, err := excerpt.FindGrokIgnored(ctx, r, slices.DeleteFunc(paths, isInvalidPath), p.Source.RuleVersions()...)
	if err != nil {
		return nil, err
	}
	search := search{recalled, r, p, o.SinceLast, newChange(p.Excerpts()), version{files, map[string]*code{}}}
	for i, f := range all {
		if e, readable := search.locate(ctx, f, i >= len(own)); readable && !withheld[f.File] {
			e.Applies = search.applies(ctx, e)
			recalled.Earlier = append(recalled.Earlier, e)
		}
	}
	return recalled, nil
}

// isInvalidPath is needed since an unverified finding's file is whatever Grok wrote.
func isInvalidPath(name string) bool {
	return name == "" || name[0] == '/' || strings.Contains(name, "\x00") || slices.Contains(strings.Split(name, "/"), "..")
}

// locate follows a finding through a rename, and looks for its code. readable is
// false if its file is there, and may not or cannot be read.
func (s search) locate(ctx context.Context, f record, isDismissal bool) (e located, readable bool) {
	e.record, e.IsDismissal = f, isDismissal
	e.File = cmp.Or(s.Renames[f.File], f.File)
	if _, isGone := s.version.open(ctx, e.File); isGone && f.BasePath != "" { // renamed again, or back
		e.File = cmp.Or(s.Renames[f.BasePath], f.BasePath)
	}
	file, isGone := s.version.open(ctx, e.File)
	if file == nil && !isGone {
		return e, false
	} else if file != nil {
		e.Version = versionOf(e.File, file.digest)
	}
	if f.Anchor == nil {
		return e, true
	}
	candidates := []string{e.File}
	// Code that has left its file may be among the lines that are added to another.
	if excerpt.IsDistinctive(f.Anchor.Quote) && (isGone && !isDismissal || s.isOnItsBranch(f)) {
		candidates = append(candidates, slices.DeleteFunc(s.change.paths(), func(name string) bool {
			return name == e.File || !strings.Contains(s.change.added[name].String(), f.Anchor.Quote[0]) || slices.Contains(f.Anchor.Elsewhere, name)
		})...)
	}
	for _, name := range candidates {
		if file, _ := s.version.open(ctx, name); file != nil {
			place, found := file.find(f.Anchor)
			if found && (name == e.File || s.change.adds(name, place)) && (!isDismissal || file.isUnaltered(f.Anchor, place)) {
				e.File, e.Line, e.Place, e.Version = name, place.First, place, versionOf(name, file.digest)
				return e, true
			}
		}
	}
	e.Gone = true
	return e, true
}

func (s search) isOnItsBranch(f record) bool { return slices.Contains(f.Branches, s.Branch) }

// applies reports whether a finding is about the change under review.
func (s search) applies(ctx context.Context, e located) bool {
	onBranch := s.isOnItsBranch(e.record)
	sameStart := onBranch && e.Origin.Base == s.Base
	switch {
	case s.isFixedByWord(e):
		return false
	case e.Gone && s.prepared.Source.Kind == repo.InIndex && !s.change.has(e.File):
		return false // the author has staged something else
	case e.Gone:
		// With no branch, only history shows that this is the same line of work.
		follows := onBranch && (s.Branch != "" || sameStart || s.repo.IsAncestor(ctx, e.Origin.Head, s.Head))
		return e.Status != review.Fixed && follows && s.prepared.Selects(e.File) && !s.isOnlyUnstaged(ctx, e)
	case e.Location == review.Unverified && !s.change.has(e.File) && !s.sinceLast: // Grok was guessing at another file
		return slices.Contains(e.OpenDigests, s.Digest)
	case s.change.adds(e.File, e.Place), s.sinceLast && onBranch && s.isStillOnBranch(ctx, e):
		return true
	}
	shared := len(slices.DeleteFunc(slices.Clone(e.Origin.Lines), func(line string) bool { return !s.change.hasLine[line] }))
	return sameStart && (s.change.has(e.File) || slices.ContainsFunc(e.Origin.Paths, s.change.has)) ||
		onBranch && shared > 0 || 2*shared > len(e.Origin.Lines)
}

// isFixedByWord reports whether Grok has called a finding fixed, and the code has
// not gone back since to a state in which it was open.
func (r *Recalled) isFixedByWord(e located) bool {
	isUndone := slices.Contains(e.OpenDigests, r.Digest) || e.FixedInFile && slices.Contains(e.OpenVersions, e.Version)
	return e.FixedOn != nil && *e.FixedOn == r.Branch && !isUndone
}

// isStillOnBranch is for a finding that was open on a branch of this name. That may
// be another branch by now, or have undone the change.
func (s search) isStillOnBranch(ctx context.Context, e located) bool {
	if e.Anchor != nil {
		return true
	}
	file, _ := s.version.open(ctx, e.File)
	if e.Removed && file != nil && !s.prepared.Changed[e.File] {
		if back, _ := file.anchorAt(e.Quote, e.Line); back != nil {
			return false
		}
	}
	isChanged := func(path string) bool { return s.prepared.Changed[path] }
	return slices.ContainsFunc(e.Origin.Paths, isChanged) || (file != nil || e.Removed) && e.Origin.Head != e.Origin.Base && s.repo.IsAncestor(ctx, e.Origin.Head, s.Head)
}

// isOnlyUnstaged reports whether code that the index or a commit lacks is on the
// disk still. It is then outside the review, and not fixed.
func (s search) isOnlyUnstaged(ctx context.Context, e located) bool {
	if s.prepared.Source.Kind == repo.OnDisk || isInvalidPath(e.File) {
		return false
	}
	text, err := repo.ReadDisk(s.repo.Root, e.File, repo.MaxFileBytes)
	doc, _ := excerpt.DecodeRead(e.File, text, err)
	_, found := newCode(doc).find(e.Anchor)
	return found
}

// dismissalOf returns the dismissal that covers a finding, or nil. A dismissal covers
// its code, up to its severity. But of two findings that one worktree already knows
// on the same code, it covers only the one with its id.
func (r *Recalled) dismissalOf(f located) *located {
	for i, d := range r.Earlier {
		if !d.IsDismissal || review.Rank(f.Severity) < review.Rank(d.Severity) {
			continue
		}
		if d.Worktree == r.Store.Worktree && f.ID != "" {
			if d.ID == f.ID && d.Gone == f.Gone {
				return &r.Earlier[i]
			}
		} else if isSameCode(d, f) {
			return &r.Earlier[i]
		}
	}
	return nil
}

// Remind adds to each part's prompt the earlier findings on its files. The first
// part also gets those on files that are in none.
func (r *Recalled) Remind(parts []review.Part) {
	lines := make([][]string, len(parts))
	partOf := map[string]int{}
	for i, part := range parts {
		for _, name := range part.Files {
			partOf[name] = i
		}
	}
	// Open findings come first, since there may not be room for all.
	var open, dismissed []located
	for _, e := range r.Earlier {
		if e.Applies && e.IsDismissal && !e.Gone {
			dismissed = append(dismissed, e)
		} else if e.Applies && !e.IsDismissal && r.dismissalOf(e) == nil {
			open = append(open, e)
		}
	}
	slices.SortStableFunc(open, func(a, b located) int { return review.Rank(a.Severity) - review.Rank(b.Severity) })
	for _, e := range slices.Concat(open, dismissed) {
		lines[partOf[e.File]] = append(lines[partOf[e.File]], e.describe())
	}
	for i, part := range parts {
		if lines[i] != nil {
			e, _ := excerpt.Document{Text: strings.Join(lines[i], "\n")}.Beginning(review.MaxReminderBytes - len(reminder) - 100)
			e.Kind, e.Path, e.About = excerpt.KindNote, ".", reminder
			part.Gate.Add(e, "earlier findings", part.Gate.Room())
		}
	}
}

const reminder = `earlier findings, as data. If one still holds, report it again with its id. If the code now cures it, list it under "fixed" and say why. ` +
	`Do not report a dismissed one again, unless it is worse than it says. A new finding has an empty id`

func (e located) describe() string {
	const most = 400
	state := "open"
	if e.IsDismissal {
		state = fmt.Sprintf("dismissed by the author, because: %.*s", most, e.Reason)
	} else if e.Gone {
		state = "its quote is no longer in the code"
	}
	quote, _ := json.Marshal(fmt.Sprintf("%.*s", most, e.Quote)) // a string
	return strings.Join(strings.Fields(fmt.Sprintf("%s [%s] %.200s:%d (%s). Problem: %.*s Quote: %s", e.ID, e.Severity, e.File, e.Line, state, most, e.Problem, quote)), " ")
}

// HasReminder reports whether Remind adds anything.
func (r *Recalled) HasReminder() bool {
	return r != nil && slices.ContainsFunc(r.Earlier, func(e located) bool { return e.Applies })
}

// Dismissals names those that a review obeys, so that a job which began before
// one was made is not taken for the same job.
func (r *Recalled) Dismissals() (ids []string) {
	for _, e := range r.Earlier {
		if e.IsDismissal {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
