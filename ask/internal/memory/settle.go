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
	maxHistory = 8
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

// Settled is every finding of a review, with its id and status.
type Settled struct {
	Findings []review.Finding // new and open
	Closed   []review.Finding // fixed and dismissed
	// AllDismissed is true if Grok gave findings, and each is dismissed.
	AllDismissed bool
	Warnings     []string
}

// A settlement is one run of Settle.
type settlement struct {
	*Recalled
	Answer
	Settled
	change change
	ledger *ledger
}

// Settle joins Grok's answer with the earlier findings, and stores the outcome.
// files is the version under review, or nil if that cannot be read. If the store
// cannot be used, the result is the same, with a warning.
func (r *Recalled) Settle(ctx context.Context, answer Answer, files *excerpt.Files) Settled {
	s := &settlement{Recalled: r, Answer: answer, change: newChange(answer.Sent)}
	reported := s.anchor(ctx, files)
	settle := func(l *ledger) error {
		s.ledger = l
		s.settle(reported)
		return nil
	}
	if !answer.Failed {
		warnings, err := r.Store.update(ctx, settle)
		if s.Warnings = warnings; err != nil {
			s.Warnings = append(s.Warnings, "This review will not be remembered. "+err.Error())
		}
	}
	if s.ledger == nil {
		l, _ := r.Store.read()
		settle(&l)
	}
	review.SortFindings(s.Settled.Findings)
	review.SortFindings(s.Closed)
	return s.Settled
}

// anchor finds the code of each finding that Grok has reported.
func (s *settlement) anchor(ctx context.Context, files *excerpt.Files) (reported []earlier) {
	v := version{files, map[string]*code{}}
	for _, f := range s.Answer.Findings {
		e := earlier{record: record{Finding: f}}
		if files != nil && f.Location != review.Unverified && !f.Removed {
			if file, _ := v.open(ctx, f.File); file != nil {
				e.Anchor, e.Place = file.anchorAt(f.Quote, f.Line)
			}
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

func (s *settlement) settle(reported []earlier) {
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
		f.Cause = s.change.causeOf(f.File, s.Base, s.Head)
		s.keepOpen(f)
	}
	s.AllDismissed = dismissed > 0 && dismissed == len(reported)

	for i, e := range s.Earlier {
		if !matched[i] && e.Bears && !e.IsDismissal {
			s.settleUnreported(e)
		}
	}
	for _, d := range s.Earlier {
		if d.IsDismissal && d.Bears && !d.Gone {
			s.close(d, review.Dismissed, d.Reason)
		}
	}
	if s.Complete && s.Mark != nil && !s.Fresh {
		s.ledger.Marks = slices.DeleteFunc(s.ledger.Marks, func(m mark) bool { return m.Worktree == s.Store.Worktree && m.Branch == s.Branch })
		s.ledger.Marks = append(s.ledger.Marks, mark{s.Store.Worktree, s.Branch, *s.Mark})
	}
}

// refreshDismissals takes in those that were made or undone while Grok was at work.
func (s *settlement) refreshDismissals() {
	s.Earlier = slices.DeleteFunc(s.Earlier, func(e earlier) bool {
		return e.IsDismissal && !slices.ContainsFunc(s.ledger.Dismissals, e.isSame)
	})
	for _, d := range s.ledger.Dismissals {
		isKnown := slices.ContainsFunc(s.Earlier, func(e earlier) bool { return e.IsDismissal && e.isSame(d) })
		if i := slices.IndexFunc(s.Earlier, func(e earlier) bool { return e.isSame(d) }); i >= 0 && !isKnown {
			e := s.Earlier[i]
			e.IsDismissal, e.Severity, e.Reason = true, d.Severity, d.Reason
			s.Earlier = append(s.Earlier, e)
		}
	}
}

func (r record) isSame(other record) bool { return r.ID == other.ID && r.Worktree == other.Worktree }

// match pairs reported findings with earlier ones, the likeliest first. It gives
// the index in Earlier for each index in reported that has a match.
func (s *settlement) match(reported []earlier) map[int]int {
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
			} else if likeness := likeness(e, f); likeness > 0 {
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

// likeness is 0 unless f may be e, reported again. The code decides where it
// can. Where that is gone or was never found, Grok's id or its words do.
func likeness(e, f earlier) float64 {
	words, hasItsID := sharedWords(e.Problem, f.Problem), e.ID == f.ID
	switch {
	case isSameCode(e, f):
	case e.Bears && e.Place == excerpt.Range{} && (hasItsID || e.File == f.File && words >= 0.6):
	case e.Bears && hasItsID && f.Anchor == nil:
	default:
		return 0
	}
	score := 1 + 2*words
	for _, agrees := range []bool{hasItsID, e.Severity == f.Severity, squeezedQuote(e) == squeezedQuote(f), e.Bears} {
		if agrees {
			score++
		}
	}
	return score
}

func isSameCode(a, b earlier) bool {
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
func squeezedQuote(e earlier) string {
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

// reportedAgain gives an earlier finding Grok's latest words. While its code is
// unchanged it keeps the worse severity, or asking again could talk it under a gate.
func (e earlier) reportedAgain(f earlier) earlier {
	if e.Status = review.Open; !e.Gone && (review.Rank(f.Severity) > review.Rank(e.Severity) || f.Anchor == nil && e.Anchor != nil) {
		if review.Rank(f.Severity) < review.Rank(e.Severity) {
			e.Severity = f.Severity
		}
		return e
	}
	f.ID, f.Status, f.Branches, f.OpenIn = e.ID, review.Open, e.Branches, e.OpenIn
	return f
}

// newID comes from the path and the quote. It is numbered if another finding has those.
func (s *settlement) newID(f earlier) string {
	for n := 0; ; n++ {
		id := hash(idDigits, f.File, squeezedQuote(f), strconv.Itoa(n))
		isKnown := slices.ContainsFunc(s.Earlier, func(e earlier) bool { return e.ID == id })
		if !isKnown && !slices.ContainsFunc(s.Settled.Findings, func(other review.Finding) bool { return other.ID == id }) {
			return id
		}
	}
}

// settleUnreported deals with a finding that bears on the change, and that Grok has not repeated.
func (s *settlement) settleUnreported(e earlier) {
	why := s.Fixed[e.ID]
	switch canBeFixed := !s.Failed && !s.Doubtful && !s.Missed[e.File] && !slices.Contains(e.OpenIn, s.Digest); {
	case canBeFixed && e.Gone:
		s.close(e, review.Fixed, cmp.Or(why, "Its code is gone."))
	case s.closeIfDismissed(e):
	case canBeFixed && why != "":
		e.FixedOn = &s.Branch
		s.close(e, review.Fixed, why)
	default:
		e.Status = review.Open
		s.keepOpen(e)
	}
}

func (s *settlement) closeIfDismissed(f earlier) bool {
	d := s.dismissalOf(f)
	if d != nil {
		s.close(*d, review.Dismissed, d.Reason)
	}
	return d != nil
}

func (s *settlement) close(e earlier, status, reason string) {
	e.Status, e.Reason = status, clip(reason)
	if !slices.ContainsFunc(s.Closed, func(f review.Finding) bool { return f.ID == e.ID }) {
		s.Closed = append(s.Closed, e.Finding)
	}
	if status == review.Fixed {
		s.save(e.record)
	}
}

func (s *settlement) keepOpen(e earlier) {
	e.Reason, e.FixedOn = "", nil
	s.Settled.Findings = append(s.Settled.Findings, e.Finding)
	e.Status, e.Branches = review.Open, withLatest(e.Branches, s.Branch)
	if !s.Missed[e.File] && !s.Doubtful {
		e.OpenIn = withLatest(e.OpenIn, s.Digest)
	}
	s.save(e.record)
}

func withLatest(history []string, latest string) []string {
	return newest(append(slices.DeleteFunc(slices.Clone(history), func(s string) bool { return s == latest }), latest), maxHistory)
}

// save touches only this record, so that a review which ran meanwhile loses none of its own.
func (s *settlement) save(r record) {
	r.Worktree, r.Updated = s.Store.Worktree, time.Now().UTC()
	r.File, r.Quote, r.Problem, r.Fix = clip(r.File), clip(r.Quote), clip(r.Problem), clip(r.Fix)
	i := slices.IndexFunc(s.ledger.Findings, r.isSame)
	switch wasRecalled := slices.ContainsFunc(s.Earlier, func(e earlier) bool { return e.isSame(r) }); {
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
