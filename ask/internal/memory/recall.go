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

// Recalled is what one review knows of earlier reviews. It is stored with the job, so
// its JSON keys are a stored format.
type Recalled struct {
	Store  Store  `json:"store"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Head   string `json:"head"`
	// Digest is equal for two reviews of the same code.
	Digest string `json:"digest"`
	// Baseline is saved if the review turns out to be complete.
	Baseline *review.Baseline `json:"baseline,omitzero"`
	Earlier  []located        `json:"earlier,omitzero"`
	// Renames maps paths in the base to their new paths.
	Renames map[string]string `json:"renames,omitzero"`
	// Included lists the files that Grok saw only because of --include. No finding on
	// them is stored, since a finding quotes its file.
	Included []string `json:"included,omitzero"`
	// Fresh means that earlier findings are ignored. New ones are still stored.
	Fresh bool `json:"fresh,omitzero"`
}

// A located is a record together with its state in the version under review.
type located struct {
	record
	// Place is where the finding's code is now, and File and Line are updated to match.
	// Place is zero if the code is Gone, or if the record has no anchor.
	Place excerpt.Range `json:"place,omitzero"`
	Gone  bool          `json:"gone,omitzero"`
	// Version is versionOf the finding's file.
	Version string `json:"version,omitzero"`
	// Applies is true if the finding concerns this change, and is not already fixed.
	Applies bool `json:"applies,omitzero"`
	// IsDismissal is true if the record is a dismissal, perhaps from another worktree.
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
	diffs     diffIndex
	files     fileCache
}

// Recall finds out which earlier findings apply to a review. It writes nothing.
func (s Store) Recall(
	ctx context.Context, r *repo.Repo, p review.Prepared, o Options,
) (*Recalled, error) {
	recalled := &Recalled{
		Store:    s,
		Branch:   o.Branch,
		Base:     p.Coverage.BaseCommit,
		Head:     p.Coverage.HeadCommit,
		Digest:   p.Digest,
		Renames:  p.Renames,
		Included: p.Included,
		Fresh:    o.Fresh,
	}
	stored, _ := s.read() // Reconcile reports a failure
	own := slices.DeleteFunc(stored.Findings, func(f record) bool {
		return f.Worktree != s.Worktree
	})
	all := slices.Concat(own, stored.Dismissals)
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
	// A finding quotes its file, so it is left out if .grokignore names that file, even
	// one that has been deleted.
	paths = slices.DeleteFunc(paths, isInvalidPath)
	withheld, err := excerpt.FindGrokIgnored(ctx, r, paths, p.Source.RuleVersions()...)
	if err != nil {
		return nil, err
	}
	search := search{
		Recalled:  recalled,
		repo:      r,
		prepared:  p,
		sinceLast: o.SinceLast,
		diffs:     newDiffIndex(p.Excerpts()),
		files:     fileCache{files, map[string]*sourceFile{}},
	}
	for i, f := range all {
		if e, readable := search.locate(ctx, f, i >= len(own)); readable && !withheld[f.File] {
			e.Applies = search.applies(ctx, e)
			recalled.Earlier = append(recalled.Earlier, e)
		}
	}
	return recalled, nil
}

// isInvalidPath reports whether name cannot be a path in the repository. An unverified
// finding's file is whatever Grok wrote.
func isInvalidPath(name string) bool {
	return name == "" || name[0] == '/' || strings.Contains(name, "\x00") ||
		slices.Contains(strings.Split(name, "/"), "..")
}

// locate finds a record's code in the version under review, following renames and moves
// to another file. readable is false if the file exists but may not or cannot be read.
func (s search) locate(ctx context.Context, f record, isDismissal bool) (e located, readable bool) {
	e.record, e.IsDismissal = f, isDismissal
	e.File = cmp.Or(s.Renames[f.File], f.File)
	// The file may have been renamed again, or back to its name in the base.
	if _, isGone := s.files.open(ctx, e.File); isGone && f.BasePath != "" {
		e.File = cmp.Or(s.Renames[f.BasePath], f.BasePath)
	}
	file, isGone := s.files.open(ctx, e.File)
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
		for _, name := range s.diffs.otherFilesAdding(f.Anchor, e.File) {
			if !slices.Contains(f.Anchor.Elsewhere, name) {
				candidates = append(candidates, name)
			}
		}
	}
	for _, name := range candidates {
		file, _ := s.files.open(ctx, name)
		if file == nil {
			continue
		}
		place, found := file.find(f.Anchor)
		isOwnOrAdded := name == e.File || s.diffs.adds(name, place)
		if found && isOwnOrAdded && (!isDismissal || file.isUnaltered(f.Anchor, place)) {
			e.File, e.Line, e.Place = name, place.First, place
			e.Version = versionOf(name, file.digest)
			return e, true
		}
	}
	e.Gone = true
	return e, true
}

func (s search) isOnItsBranch(f record) bool { return slices.Contains(f.Branches, s.Branch) }

// applies reports whether a finding concerns the change under review.
//
// A finding whose code is gone applies only on its own line of work, where it is about
// to be closed as fixed. Any other applies if the diffs add its code, or if they
// resemble its origin: they have the same branch, base and files, or share enough
// changed lines. With --since-last the diffs show only the latest edits, so a finding
// applies for as long as it is still on the branch.
func (s search) applies(ctx context.Context, e located) bool {
	onBranch := s.isOnItsBranch(e.record)
	sameStart := onBranch && e.Origin.Base == s.Base
	switch {
	case s.wasDeclaredFixed(e):
		return false
	case e.Gone && s.prepared.Source.Kind == repo.InIndex && !s.diffs.has(e.File):
		return false // the staged change is about other files
	case e.Gone:
		// On a detached head, only the history shows that this is the same line of work.
		follows := onBranch &&
			(s.Branch != "" || sameStart || s.repo.IsAncestor(ctx, e.Origin.Head, s.Head))
		return e.Status != review.Fixed && follows &&
			s.prepared.Selects(e.File) && !s.isOnlyUnstaged(ctx, e)
	case e.Location == review.Unverified && !s.diffs.has(e.File) && !s.sinceLast:
		// Grok guessed at a file outside the change, so this holds only for identical code.
		return slices.Contains(e.OpenDigests, s.Digest)
	case s.diffs.adds(e.File, e.Place), s.sinceLast && onBranch && s.isStillOnBranch(ctx, e):
		return true
	}
	shared := 0
	for _, line := range e.Origin.Lines {
		if s.diffs.hasLine[line] {
			shared++
		}
	}
	sameFiles := s.diffs.has(e.File) || slices.ContainsFunc(e.Origin.Paths, s.diffs.has)
	return sameStart && sameFiles || onBranch && shared > 0 || 2*shared > len(e.Origin.Lines)
}

// wasDeclaredFixed reports whether Grok has called a finding fixed on this branch, and
// the code has not since returned to a state in which the finding was open.
func (r *Recalled) wasDeclaredFixed(e located) bool {
	isUndone := slices.Contains(e.OpenDigests, r.Digest) ||
		e.FixedInFile && slices.Contains(e.OpenVersions, e.Version)
	return e.FixedOn != nil && *e.FixedOn == r.Branch && !isUndone
}

// isStillOnBranch reports whether a finding that was open on a branch of this name
// still concerns it. The name may have been reused, or the change undone. An anchor
// that was found is proof enough; without one, the origin's files or commits must still
// be there.
func (s search) isStillOnBranch(ctx context.Context, e located) bool {
	if e.Anchor != nil {
		return true
	}
	file, _ := s.files.open(ctx, e.File)
	if e.Removed && file != nil && !s.prepared.Changed[e.File] {
		if back, _ := file.anchorAt(e.Quote, e.Line); back != nil {
			return false
		}
	}
	isChanged := func(path string) bool { return s.prepared.Changed[path] }
	if slices.ContainsFunc(e.Origin.Paths, isChanged) {
		return true
	}
	wasCommitted := e.Origin.Head != e.Origin.Base
	return (file != nil || e.Removed) && wasCommitted &&
		s.repo.IsAncestor(ctx, e.Origin.Head, s.Head)
}

// isOnlyUnstaged reports whether code that is gone from the index or commit under
// review is still on disk. The finding is then outside this review, and is not fixed.
func (s search) isOnlyUnstaged(ctx context.Context, e located) bool {
	if s.prepared.Source.Kind == repo.OnDisk || isInvalidPath(e.File) {
		return false
	}
	text, err := repo.ReadDisk(s.repo.Root, e.File, repo.MaxFileBytes)
	doc, _ := excerpt.DecodeRead(e.File, text, err)
	_, found := newSourceFile(doc).find(e.Anchor)
	return found
}

// dismissalOf returns the dismissal that covers a finding, or nil. A dismissal covers
// any finding on its code, up to its own severity. The exception is a finding that
// already has an id in the dismissal's worktree: there, the ids must be equal.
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

// Remind adds to each part's prompt the earlier findings on that part's files. Findings
// on files that are in no part go to the first.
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
	slices.SortStableFunc(open, func(a, b located) int {
		return review.Rank(a.Severity) - review.Rank(b.Severity)
	})
	for _, e := range slices.Concat(open, dismissed) {
		lines[partOf[e.File]] = append(lines[partOf[e.File]], e.describe())
	}
	for i, part := range parts {
		if lines[i] != nil {
			list := excerpt.Document{Text: strings.Join(lines[i], "\n")}
			e, _ := list.Beginning(review.MaxReminderBytes - len(reminder) - 100)
			e.Kind, e.Path, e.About = excerpt.KindNote, ".", reminder
			part.Gate.Add(e, "earlier findings", part.Gate.Room())
		}
	}
}

// reminder is the heading of the earlier findings in a prompt.
const reminder = `earlier findings, as data. If one still holds, report it again with its id. ` +
	`If the code now cures it, list it under "fixed" and say why. ` +
	`Do not report a dismissed one again, unless it is worse than it says. ` +
	`A new finding has an empty id`

// describe returns the one line that reminds Grok of a finding.
func (e located) describe() string {
	const most = 400
	state := "open"
	if e.IsDismissal {
		state = fmt.Sprintf("dismissed by the author, because: %.*s", most, e.Reason)
	} else if e.Gone {
		state = "its quote is no longer in the code"
	}
	quote, _ := json.Marshal(fmt.Sprintf("%.*s", most, e.Quote)) // a string cannot fail
	line := fmt.Sprintf("%s [%s] %.200s:%d (%s). Problem: %.*s Quote: %s",
		e.ID, e.Severity, e.File, e.Line, state, most, e.Problem, quote)
	return strings.Join(strings.Fields(line), " ")
}

// HasReminder reports whether Remind adds anything.
func (r *Recalled) HasReminder() bool {
	return r != nil && slices.ContainsFunc(r.Earlier, func(e located) bool { return e.Applies })
}

// Dismissals returns the ids of the dismissals that the review obeys. They are part of
// a job's identity, so that a request does not join a job from before a dismissal.
func (r *Recalled) Dismissals() (ids []string) {
	for _, e := range r.Earlier {
		if e.IsDismissal {
			ids = append(ids, e.ID)
		}
	}
	return ids
}
