package memory

import (
	"cmp"
	"context"
	"fmt"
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
	// maxWordBytes bounds each text that a record keeps.
	maxWordBytes = 2000
	// maxHistory bounds a record's lists of branches and of changes.
	maxHistory  = 8
	maxVersions = 200
)

// An Answer is what came of a review's model calls.
type Answer struct {
	// Findings have been verified. An ID is the one that Grok gave, if any.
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

// Reconciled is every finding of a review, with its id and status.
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
	change change
	ledger *ledger
}

// Reconcile joins Grok's answer with the earlier findings, and stores the outcome.
// files is the version under review, or nil if that cannot be read. If the store
// cannot be used, the result is the same, with a warning.
func (r *Recalled) Reconcile(ctx context.Context, answer Answer, files *excerpt.Files) Reconciled {
	s := &reconciliation{Recalled: r, Answer: answer, change: newChange(answer.Sent)}
	reported := s.anchor(ctx, files)
	reconcile := func(l *ledger) error {
		s.ledger = l
		s.reconcile(reported)
		return nil
	}
	if !answer.Failed {
		warnings, err := r.Store.update(ctx, reconcile)
		if s.Warnings = warnings; err != nil {
			s.Warnings = append(s.Warnings, "This review will not be remembered. "+err.Error())
		}
	}
	if s.ledger == nil {
		l, _ := r.Store.read()
		reconcile(&l)
	}
	review.SortFindings(s.Reconciled.Findings)
	review.SortFindings(s.Closed)
	return s.Reconciled
}

// anchor finds the code of each finding that Grok has reported.
func (s *reconciliation) anchor(ctx context.Context, files *excerpt.Files) (reported []located) {
	v := version{files, map[string]*code{}}
	for _, f := range s.Answer.Findings {
		e := located{record: record{Finding: f}}
		var file *code
		if files != nil {
			file, _ = v.open(ctx, f.File)
		}
		if file != nil {
			e.Version = versionOf(f.File, file.digest)
		}
		if file != nil && f.Location != review.Unverified && !f.Removed {
			e.Anchor, e.Place = file.anchorAt(f.Quote, f.Line)
		}
		if e.Anchor != nil {
			e.Anchor.Elsewhere = newest(slices.DeleteFunc(s.change.paths(), func(name string) bool {
				return name == f.File || !strings.Contains(s.change.added[name].String(), e.Anchor.Quote[0])
			}), maxTwins)
		}
		reported = append(reported, e)
	}
	return reported
}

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
		f.Origin = s.change.originOf(f.File, s.Base, s.Head)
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
		s.ledger.Baselines = slices.DeleteFunc(s.ledger.Baselines, func(m branchBaseline) bool { return m.Worktree == s.Store.Worktree && m.Branch == s.Branch })
		s.ledger.Baselines = append(s.ledger.Baselines, branchBaseline{s.Store.Worktree, s.Branch, *s.Baseline})
	}
}

// refreshDismissals takes in those that were made or undone while Grok was at work.
func (s *reconciliation) refreshDismissals() {
	s.Earlier = slices.DeleteFunc(s.Earlier, func(e located) bool {
		return e.IsDismissal && !slices.ContainsFunc(s.ledger.Dismissals, e.isSame)
	})
	for _, d := range s.ledger.Dismissals {
		isKnown := slices.ContainsFunc(s.Earlier, func(e located) bool { return e.IsDismissal && e.isSame(d) })
		if i := slices.IndexFunc(s.Earlier, func(e located) bool { return e.isSame(d) }); i >= 0 && !isKnown {
			e := s.Earlier[i]
			e.IsDismissal, e.Severity, e.Reason = true, d.Severity, d.Reason
			s.Earlier = append(s.Earlier, e)
		}
	}
}

func (r record) isSame(other record) bool { return r.ID == other.ID && r.Worktree == other.Worktree }

// match pairs reported findings with earlier ones, the likeliest first. It gives
// the index in Earlier for each index in reported that has a match.
func (s *reconciliation) match(reported []located) map[int]int {
	type pair struct {
		reported, earlier int
		likeness          float64
	}
	var pairs []pair
	for j, e := range s.Earlier {
		d := s.dismissalOf(e)
		for i, f := range reported {
			// What is worse than a dismissed finding, or is in other code, is a finding of its own.
			if e.IsDismissal || d != nil && (review.Rank(f.Severity) < review.Rank(d.Severity) || !isSameCode(e, f)) {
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

// matchScore is 0 unless f may be e, reported again. The code decides where it
// can. Where that is gone or was never found, Grok's id or its words do.
func matchScore(e, f located) float64 {
	words, hasItsID := sharedWords(e.Problem, f.Problem), e.ID == f.ID
	switch {
	case isSameCode(e, f):
	case e.Applies && e.Place == excerpt.Range{} && (hasItsID || e.File == f.File && words >= 0.6):
	case e.Applies && hasItsID && f.Anchor == nil:
	default:
		return 0
	}
	score := 1 + 2*words
	for _, agrees := range []bool{hasItsID, e.Severity == f.Severity, squeezedQuote(e) == squeezedQuote(f), e.Applies} {
		if agrees {
			score++
		}
	}
	return score
}

func isSameCode(a, b located) bool {
	switch {
	case a.File != b.File || a.Gone || b.Gone || a.Removed != b.Removed:
		return false
	case a.Anchor != nil && b.Anchor != nil:
		return overlap(a.Place, b.Place)
	case squeezedQuote(a) == "" || squeezedQuote(b) == "":
		return a.Problem == b.Problem
	}
	return squeezedQuote(a) == squeezedQuote(b) ||
		a.Removed && (strings.Contains(squeezedQuote(a), squeezedQuote(b)) || strings.Contains(squeezedQuote(b), squeezedQuote(a)))
}

// squeezedQuote is without white space, and without any line numbers or diff signs.
func squeezedQuote(e located) string {
	readings := excerpt.Readings(e.Quote)
	if len(readings) == 0 {
		return ""
	}
	return strings.ReplaceAll(strings.Join(readings[len(readings)-1], ""), " ", "")
}

// sharedWords is the share of two texts' words that both have.
func sharedWords(a, b string) float64 {
	inA, all := map[string]bool{}, map[string]bool{}
	wordsOf := func(text string) []string {
		return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(strings.ToLower(clip(text)), func(r rune) bool { return !unicode.IsLetter(r) })))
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

// reportedAgain gives an earlier finding Grok's latest words. While it is open and its
// code is there, it keeps the worse severity, or asking again could talk it under a gate.
func (e located) reportedAgain(f located) located {
	const leastSharedWords = 0.3
	isStanding := !e.Gone && (e.FixedOn == nil || e.Applies)
	switch e.Status = review.Open; {
	case isStanding && review.Rank(f.Severity) > review.Rank(e.Severity):
		if sharedWords(e.Problem, f.Problem) < leastSharedWords && !strings.Contains(e.Problem, f.Problem) {
			e.Problem += "\nAlso reported there, as " + f.Severity + ": " + f.Problem
		}
		return e
	case isStanding && f.Anchor == nil && e.Anchor != nil: // a worse quote must not lose the place
		e.Severity, e.Problem, e.Fix = f.Severity, f.Problem, f.Fix
		return e
	}
	f.ID, f.Status, f.Branches, f.OpenDigests, f.OpenVersions = e.ID, review.Open, e.Branches, e.OpenDigests, e.OpenVersions
	return f
}

// newID comes from the path and the quote. It is numbered if another finding has
// those, even one that this review has not recalled.
func (s *reconciliation) newID(f located) string {
	for n := 0; ; n++ {
		id := hash(idDigits, f.File, squeezedQuote(f), strconv.Itoa(n))
		isAnothers := slices.ContainsFunc(s.ledger.Findings, func(r record) bool {
			return r.ID == id && r.Worktree == s.Store.Worktree && r.Anchor != nil && f.Anchor != nil &&
				len(r.Anchor.Twins)+len(f.Anchor.Twins) > 0 && r.Anchor.Surroundings != f.Anchor.Surroundings
		})
		isRecalled := slices.ContainsFunc(s.Earlier, func(e located) bool { return e.ID == id })
		if !isAnothers && !isRecalled && !slices.ContainsFunc(s.Reconciled.Findings, func(other review.Finding) bool { return other.ID == id }) {
			return id
		}
	}
}

// reconcileUnreported deals with a finding that applies to the change, and that Grok has not repeated.
func (s *reconciliation) reconcileUnreported(e located) {
	why := s.Fixed[e.ID]
	isNew := func(version string) bool { return !slices.Contains(e.OpenVersions, version) }
	hasNewCode := !slices.Contains(e.OpenDigests, s.Digest) && (e.Version != "" && isNew(e.Version) || slices.ContainsFunc(s.change.versions, isNew))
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

func (s *reconciliation) closeIfDismissed(f located) bool {
	d := s.dismissalOf(f)
	if d != nil {
		s.close(*d, review.Dismissed, d.Reason)
	}
	return d != nil
}

func (s *reconciliation) close(e located, status, reason string) {
	e.Status, e.Reason = status, clip(reason)
	if !slices.ContainsFunc(s.Closed, func(f review.Finding) bool { return f.ID == e.ID }) {
		s.Closed = append(s.Closed, e.Finding)
	}
	if status == review.Fixed {
		s.save(e.record)
	}
}

func (s *reconciliation) keepOpen(e located) {
	e.Reason, e.FixedOn = "", nil
	s.Reconciled.Findings = append(s.Reconciled.Findings, e.Finding)
	e.Status, e.Branches = review.Open, withLatest(e.Branches, maxHistory, s.Branch)
	if !s.Missed[e.File] && !s.Doubtful {
		e.OpenDigests = withLatest(e.OpenDigests, maxHistory, s.Digest)
		e.OpenVersions = withLatest(e.OpenVersions, maxVersions, append(newest(slices.Clone(s.change.versions), maxVersions), e.Version)...)
	}
	for old, current := range s.Renames {
		if current == e.File {
			e.BasePath = old
		}
	}
	s.save(e.record)
}

func withLatest(history []string, limit int, latest ...string) []string {
	older := slices.DeleteFunc(slices.Clone(history), func(s string) bool { return slices.Contains(latest, s) })
	return newest(append(older, latest...), limit)
}

// save touches only this record, so that a review which ran meanwhile loses none of its own.
func (s *reconciliation) save(r record) {
	if slices.Contains(s.Included, r.File) {
		return
	}
	r.Worktree, r.Updated = s.Store.Worktree, time.Now().UTC()
	r.File, r.Quote, r.Problem, r.Fix = clip(r.File), clip(r.Quote), clip(r.Problem), clip(r.Fix)
	i := slices.IndexFunc(s.ledger.Findings, r.isSame)
	switch wasRecalled := slices.ContainsFunc(s.Earlier, func(e located) bool { return e.isSame(r) }); {
	case i < 0:
		s.ledger.Findings = append(s.ledger.Findings, r)
	// A review that did not know of the record cannot make it milder.
	case wasRecalled || review.Rank(r.Severity) <= review.Rank(s.ledger.Findings[i].Severity):
		s.ledger.Findings[i] = r
	}
}

func clip(text string) string {
	if len(text) <= maxWordBytes {
		return text
	}
	return fmt.Sprint(strings.ToValidUTF8(text[:maxWordBytes], ""), "…")
}
