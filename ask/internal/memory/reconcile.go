package memory

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/review"
)

const (
	idDigits = 7
	// maxTextBytes bounds each text that a record keeps.
	maxTextBytes = 2000
	// maxHistory bounds a record's Branches and OpenDigests, and maxVersions its OpenVersions.
	maxHistory  = 8
	maxVersions = 200
)

// An Answer is the outcome of a review's model calls.
type Answer struct {
	// Findings have been through review.Verify. Each ID is the one that Grok gave, if any.
	Findings []review.Finding
	// Fixed holds Grok's reason for each earlier finding that it calls fixed, by id.
	Fixed map[string]string
	Sent  []excerpt.Excerpt
	// Missed holds the paths that Grok did not see. Nothing in them is fixed.
	Missed map[string]bool
	// Failed is true if Findings are only a draft. Then nothing is fixed or stored.
	Failed bool
	// Doubtful is true if the reply may be cut short. Then nothing is fixed.
	Doubtful bool
	// Complete is true if Grok saw everything, and its reply was whole.
	Complete bool
}

// Reconciled holds every finding of a review, with its id and status.
type Reconciled struct {
	Findings []review.Finding // new and open
	Closed   []review.Finding // fixed and dismissed
	// AllDismissed is true if Grok gave findings, and each is dismissed.
	AllDismissed bool
	Warnings     []string
}

// A reconciliation is one run of Reconcile.
type reconciliation struct {
	*Recalled
	Answer
	Reconciled
	diffs  diffIndex
	stored *storeFile
}

// Reconcile matches Grok's answer with the earlier findings, and stores the outcome.
// files is the version under review, or nil if that cannot be read. If the store cannot
// be used, the findings are still returned, with a warning.
func (r *Recalled) Reconcile(ctx context.Context, answer Answer, files *excerpt.Files) Reconciled {
	s := &reconciliation{Recalled: r, Answer: answer, diffs: newDiffIndex(answer.Sent)}
	reported := s.anchorReported(ctx, files)
	reconcile := func(stored *storeFile) error {
		s.stored = stored
		s.reconcile(reported)
		return nil
	}
	if !answer.Failed {
		warnings, err := r.Store.update(ctx, reconcile)
		if s.Warnings = warnings; err != nil {
			s.Warnings = append(s.Warnings, "This review will not be remembered. "+err.Error())
		}
	}
	// The review failed or the store is unusable: work on a copy that is not saved.
	if s.stored == nil {
		stored, _ := r.Store.read()
		reconcile(&stored)
	}
	review.SortFindings(s.Reconciled.Findings)
	review.SortFindings(s.Closed)
	return s.Reconciled
}

// anchorReported makes an anchor for each finding that Grok has reported, where it can.
func (s *reconciliation) anchorReported(
	ctx context.Context, files *excerpt.Files,
) (reported []located) {
	cache := fileCache{files, map[string]*sourceFile{}}
	for _, f := range s.Answer.Findings {
		e := located{record: record{Finding: f}}
		var file *sourceFile
		if files != nil {
			file, _ = cache.open(ctx, f.File)
		}
		if file != nil {
			e.Version = versionOf(f.File, file.digest)
		}
		if file != nil && f.Location != review.Unverified && !f.Removed {
			e.Anchor, e.Place = file.anchorAt(f.Quote, f.Line)
		}
		if e.Anchor != nil {
			e.Anchor.Elsewhere = newest(s.diffs.otherFilesAdding(e.Anchor, f.File), maxTwins)
		}
		reported = append(reported, e)
	}
	return reported
}

// reconcile gives every finding its status, and updates s.stored:
//
//  1. A reported finding is open if it matches an earlier one, and otherwise new,
//     unless a dismissal covers it.
//  2. An earlier finding that was not reported again is fixed, dismissed or open.
//  3. The dismissals that apply to the change are listed as closed.
//  4. A complete review becomes its branch's baseline.
func (s *reconciliation) reconcile(reported []located) {
	s.refreshDismissals()
	matches, dismissed := s.match(reported), 0
	matched := map[int]bool{}
	for i, f := range reported {
		if index, isKnown := matches[i]; isKnown {
			f, matched[index] = s.Earlier[index].reportedAgain(f), true
		} else {
			f.ID, f.Status = "", review.New
		}
		if s.closeIfDismissed(f) {
			dismissed++
			continue
		} else if f.ID == "" {
			f.ID = s.newID(f)
		}
		f.Origin = s.diffs.originOf(f.File, s.Base, s.Head)
		s.keepOpen(f)
	}
	s.AllDismissed = dismissed > 0 && dismissed == len(reported)

	for i, e := range s.Earlier {
		if !matched[i] && e.Applies && !e.IsDismissal {
			s.reconcileUnreported(e)
		}
	}
	for _, d := range s.Earlier {
		if d.IsDismissal && d.Applies && !d.Gone {
			s.close(d, review.Dismissed, d.Reason)
		}
	}
	if s.Complete && s.Baseline != nil && !s.Fresh {
		others := slices.DeleteFunc(s.stored.Baselines, func(b branchBaseline) bool {
			return b.Worktree == s.Store.Worktree && b.Branch == s.Branch
		})
		s.stored.Baselines = append(others, branchBaseline{s.Store.Worktree, s.Branch, *s.Baseline})
	}
}

// refreshDismissals updates s.Earlier with the dismissals that were made or undone
// while Grok was at work.
func (s *reconciliation) refreshDismissals() {
	s.Earlier = slices.DeleteFunc(s.Earlier, func(e located) bool {
		return e.IsDismissal && !slices.ContainsFunc(s.stored.Dismissals, e.isSame)
	})
	for _, d := range s.stored.Dismissals {
		isKnown := slices.ContainsFunc(s.Earlier, func(e located) bool {
			return e.IsDismissal && e.isSame(d)
		})
		i := slices.IndexFunc(s.Earlier, func(e located) bool { return e.isSame(d) })
		if i >= 0 && !isKnown {
			e := s.Earlier[i]
			e.IsDismissal, e.Severity, e.Reason = true, d.Severity, d.Reason
			s.Earlier = append(s.Earlier, e)
		}
	}
}

func (r record) isSame(other record) bool {
	return r.ID == other.ID && r.Worktree == other.Worktree
}

// match pairs reported findings with earlier ones. It scores every possible pair, and
// takes the best pairs first, using each finding once. The result maps an index in
// reported to an index in s.Earlier.
func (s *reconciliation) match(reported []located) map[int]int {
	type pair struct {
		reported, earlier int
		likeness          float64
	}
	var pairs []pair
	for j, e := range s.Earlier {
		d := s.dismissalOf(e)
		for i, f := range reported {
			// A finding that is worse than a dismissed one, or on other code, is a new one.
			escapesDismissal := d != nil &&
				(review.Rank(f.Severity) < review.Rank(d.Severity) || !isSameCode(e, f))
			if e.IsDismissal || escapesDismissal {
				continue
			} else if likeness := matchScore(e, f); likeness > 0 {
				pairs = append(pairs, pair{i, j, likeness})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.likeness, a.likeness) })
	matches, taken := map[int]int{}, map[int]bool{}
	for _, p := range pairs {
		if _, done := matches[p.reported]; !done && !taken[p.earlier] {
			matches[p.reported], taken[p.earlier] = p.earlier, true
		}
	}
	return matches
}

// matchScore says how likely it is that the reported finding f repeats the earlier one
// e. It returns 0 if f cannot be e.
//
// Two findings can match if they are on the same code. If e's code is gone or was never
// found, the id that Grok gave, or similar wording in the same file, is enough. If f's
// code was not found, only the id is. Among possible matches, the score grows with
// shared words and with each other point of agreement.
func matchScore(e, f located) float64 {
	words, hasItsID := sharedWords(e.Problem, f.Problem), e.ID == f.ID
	readsAlike := e.File == f.File && words >= 0.6
	switch {
	case isSameCode(e, f):
	case e.Applies && e.Place == excerpt.Range{} && (hasItsID || readsAlike):
	case e.Applies && hasItsID && f.Anchor == nil:
	default:
		return 0
	}
	score := 1 + 2*words
	sameQuote := bareQuote(e) == bareQuote(f)
	for _, agrees := range []bool{hasItsID, e.Severity == f.Severity, sameQuote, e.Applies} {
		if agrees {
			score++
		}
	}
	return score
}

// isSameCode reports whether two findings are on the same code. It compares their
// places if both have one, and otherwise their quotes, or failing that their problems.
func isSameCode(a, b located) bool {
	switch {
	case a.File != b.File || a.Gone || b.Gone || a.Removed != b.Removed:
		return false
	case a.Anchor != nil && b.Anchor != nil:
		return overlap(a.Place, b.Place)
	}
	quoteA, quoteB := bareQuote(a), bareQuote(b)
	if quoteA == "" || quoteB == "" {
		return a.Problem == b.Problem
	}
	return quoteA == quoteB ||
		a.Removed && (strings.Contains(quoteA, quoteB) || strings.Contains(quoteB, quoteA))
}

// bareQuote returns a finding's quote without white space, line numbers or diff signs.
func bareQuote(e located) string {
	readings := excerpt.Readings(e.Quote)
	if len(readings) == 0 {
		return ""
	}
	return strings.ReplaceAll(strings.Join(readings[len(readings)-1], ""), " ", "")
}

// sharedWords returns the fraction of two texts' distinct words that occur in both.
func sharedWords(a, b string) float64 {
	inA, all := map[string]bool{}, map[string]bool{}
	wordsOf := func(text string) []string {
		isSeparator := func(r rune) bool { return !unicode.IsLetter(r) }
		words := strings.FieldsFuncSeq(strings.ToLower(clip(text)), isSeparator)
		return slices.Compact(slices.Sorted(words))
	}
	for _, word := range wordsOf(a) {
		inA[word], all[word] = true, true
	}
	shared := 0
	for _, word := range wordsOf(b) {
		if all[word] = true; inA[word] {
			shared++
		}
	}
	return float64(shared) / float64(max(len(all), 1))
}

// reportedAgain returns the earlier finding e, updated by its new report f. While e is
// open and its code is there, it keeps the worse of the two severities. Otherwise,
// repeating a review could lower a finding until it passes a gate.
func (e located) reportedAgain(f located) located {
	const leastSharedWords = 0.3
	isStanding := !e.Gone && (e.FixedOn == nil || e.Applies)
	switch e.Status = review.Open; {
	case isStanding && review.Rank(f.Severity) > review.Rank(e.Severity):
		isAnotherProblem := sharedWords(e.Problem, f.Problem) < leastSharedWords
		if isAnotherProblem && !strings.Contains(e.Problem, f.Problem) {
			e.Problem += "\nAlso reported there, as " + f.Severity + ": " + f.Problem
		}
		return e
	case isStanding && f.Anchor == nil && e.Anchor != nil: // keep the quote that can be found
		e.Severity, e.Problem, e.Fix = f.Severity, f.Problem, f.Fix
		return e
	}
	f.ID, f.Status, f.Branches = e.ID, review.Open, e.Branches
	f.OpenDigests, f.OpenVersions = e.OpenDigests, e.OpenVersions
	return f
}

// newID returns a hash of a finding's path, its quote and a counter. The counter rises
// until the id is free: not used in this review, and not stored for a twin of the same
// code that this review has not recalled.
func (s *reconciliation) newID(f located) string {
	for n := 0; ; n++ {
		id := hash(idDigits, f.File, bareQuote(f), strconv.Itoa(n))
		takenByTwin := slices.ContainsFunc(s.stored.Findings, func(r record) bool {
			return r.ID == id && r.Worktree == s.Store.Worktree && areTwins(r.Anchor, f.Anchor)
		})
		isRecalled := slices.ContainsFunc(s.Earlier, func(e located) bool { return e.ID == id })
		if !takenByTwin && !isRecalled && !isListed(s.Reconciled.Findings, id) {
			return id
		}
	}
}

// areTwins reports whether two anchors of one quote are on different occurrences of it.
func areTwins(a, b *anchor) bool {
	return a != nil && b != nil && len(a.Twins)+len(b.Twins) > 0 && a.Surroundings != b.Surroundings
}

func isListed(findings []review.Finding, id string) bool {
	return slices.ContainsFunc(findings, func(f review.Finding) bool { return f.ID == id })
}

// reconcileUnreported decides the status of an earlier finding that applies to the
// change, and that Grok has not repeated. Silence alone fixes nothing: either the
// finding's code is gone, or Grok says why it is fixed and some code has changed.
func (s *reconciliation) reconcileUnreported(e located) {
	why := s.Fixed[e.ID]
	isNew := func(files string) bool { return !slices.Contains(e.OpenVersions, files) }
	hasNewVersion := e.Version != "" && isNew(e.Version) ||
		slices.ContainsFunc(s.diffs.versions, isNew)
	hasNewCode := hasNewVersion && !slices.Contains(e.OpenDigests, s.Digest)
	switch canBeFixed := !s.Failed && !s.Doubtful && !s.Missed[e.File]; {
	case canBeFixed && e.Gone:
		s.close(e, review.Fixed, cmp.Or(why, "Its code is gone."))
	case s.closeIfDismissed(e):
	case canBeFixed && hasNewCode && why != "":
		e.FixedOn, e.FixedInFile = &s.Branch, isNew(e.Version)
		s.close(e, review.Fixed, why)
	default:
		e.Status = review.Open
		s.keepOpen(e)
	}
}

// closeIfDismissed lists the dismissal that covers f, and reports whether there is one.
func (s *reconciliation) closeIfDismissed(f located) bool {
	d := s.dismissalOf(f)
	if d != nil {
		s.close(*d, review.Dismissed, d.Reason)
	}
	return d != nil
}

// close lists a finding as fixed or dismissed, once. A fixed one is also saved.
func (s *reconciliation) close(e located, status, reason string) {
	e.Status, e.Reason = status, clip(reason)
	if !isListed(s.Closed, e.ID) {
		s.Closed = append(s.Closed, e.Finding)
	}
	if status == review.Fixed {
		s.save(e.record)
	}
}

// keepOpen lists a finding as new or open, and saves it with the code in which it is open.
func (s *reconciliation) keepOpen(e located) {
	e.Reason, e.FixedOn = "", nil
	s.Reconciled.Findings = append(s.Reconciled.Findings, e.Finding)
	e.Status, e.Branches = review.Open, withLatest(e.Branches, maxHistory, s.Branch)
	if !s.Missed[e.File] && !s.Doubtful {
		e.OpenDigests = withLatest(e.OpenDigests, maxHistory, s.Digest)
		versions := append(newest(slices.Clone(s.diffs.versions), maxVersions), e.Version)
		e.OpenVersions = withLatest(e.OpenVersions, maxVersions, versions...)
	}
	for old, current := range s.Renames {
		if current == e.File {
			e.BasePath = old
		}
	}
	s.save(e.record)
}

// withLatest moves or adds latest to the end of history, and keeps the last limit entries.
func withLatest(history []string, limit int, latest ...string) []string {
	older := slices.DeleteFunc(slices.Clone(history), func(s string) bool {
		return slices.Contains(latest, s)
	})
	return newest(append(older, latest...), limit)
}

// save puts one record into s.stored. It leaves the other records alone, so that a
// review which ran meanwhile loses none of its findings.
func (s *reconciliation) save(r record) {
	if slices.Contains(s.Included, r.File) {
		return
	}
	r.Worktree, r.Updated = s.Store.Worktree, time.Now().UTC()
	r.File, r.Quote, r.Problem, r.Fix = clip(r.File), clip(r.Quote), clip(r.Problem), clip(r.Fix)
	i := slices.IndexFunc(s.stored.Findings, r.isSame)
	wasRecalled := slices.ContainsFunc(s.Earlier, func(e located) bool { return e.isSame(r) })
	switch {
	case i < 0:
		s.stored.Findings = append(s.stored.Findings, r)
	// A review that did not know of the record cannot make it milder.
	case wasRecalled || review.Rank(r.Severity) <= review.Rank(s.stored.Findings[i].Severity):
		s.stored.Findings[i] = r
	}
}

// clip cuts text to maxTextBytes.
func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxTextBytes], "") + "…"
}
