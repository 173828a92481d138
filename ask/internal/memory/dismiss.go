package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/review"
)

// A Listed finding is one as the last review that knew of it left it.
type Listed struct {
	review.Finding
	Branch string `json:"branch,omitzero"`
}

// List returns this worktree's findings and the repository's dismissals: the
// open ones first, then the dismissed and the fixed, and each worst first.
func (s Store) List(ctx context.Context) (all []Listed, warnings []string, err error) {
	l, err := s.read()
	if err != nil { // which update sets aside, or explains
		if warnings, err = s.update(ctx, func(*ledger) error { return nil }); err != nil {
			return nil, nil, err
		}
	}
	all = []Listed{}
	for _, r := range s.visible(&l) {
		all = append(all, r.listed())
	}
	order := []string{review.Open, review.Dismissed, review.Fixed}
	slices.SortStableFunc(all, func(a, b Listed) int {
		return cmp.Or(slices.Index(order, a.Status)-slices.Index(order, b.Status), review.Rank(a.Severity)-review.Rank(b.Severity))
	})
	return all, warnings, nil
}

func (r record) listed() Listed { return Listed{r.Finding, strings.Join(newest(r.Branches, 1), "")} }

// visible returns one record for each id that this worktree can name.
func (s Store) visible(l *ledger) (all []record) {
	for _, r := range slices.Concat(l.Dismissals, l.Findings) {
		isListed := slices.ContainsFunc(all, func(other record) bool { return other.ID == r.ID })
		if !isListed && (r.Worktree == s.Worktree || r.Status == review.Dismissed) {
			all = append(all, r)
		}
	}
	return all
}

// Dismiss keeps a finding from failing any gate, in every worktree. If it is
// dismissed already, it gets the new reason.
func (s Store) Dismiss(ctx context.Context, typedID, reason string) (dismissed Listed, warnings []string, err error) {
	warnings, err = s.update(ctx, func(l *ledger) error {
		// Another worktree's finding can be named too, since its review may have been read here.
		candidates := s.visible(l)
		for _, r := range l.Findings {
			if !slices.ContainsFunc(candidates, func(other record) bool { return other.ID == r.ID }) {
				candidates = append(candidates, r)
			}
		}
		r, err := lookUp(candidates, typedID)
		r.Status, r.Reason, r.Updated, r.FixedOn = review.Dismissed, reason, time.Now().UTC(), nil
		l.Dismissals, dismissed = append(slices.DeleteFunc(l.Dismissals, r.isSame), r), r.listed()
		return err
	})
	return dismissed, warnings, err
}

// Undismiss undoes a dismissal.
func (s Store) Undismiss(ctx context.Context, typedID string) (restored Listed, warnings []string, err error) {
	warnings, err = s.update(ctx, func(l *ledger) error {
		r, err := lookUp(s.visible(l), typedID)
		if err == nil && r.Status != review.Dismissed {
			err = model.Fail(model.CodeInvalidInput, "The finding "+r.ID+" is "+r.Status+", not dismissed; nothing changed.")
		}
		l.Dismissals = slices.DeleteFunc(l.Dismissals, func(d record) bool { return d.ID == r.ID })
		r.Status, r.Reason = review.Open, ""
		if restored = r.listed(); !slices.ContainsFunc(l.Findings, r.isSame) {
			l.Findings = append(l.Findings, r)
		}
		return err
	})
	return restored, warnings, err
}

// lookUp takes an id as it was pasted from a result, or enough of its start to be unique.
func lookUp(records []record, typed string) (record, error) {
	const leastDigits, mostNamed = 3, 5
	id := strings.ToLower(strings.TrimFunc(typed, func(r rune) bool {
		return !('0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z')
	}))
	near := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return id == "" || !strings.HasPrefix(r.ID, id) })
	problem := fmt.Sprintf("%.40q is too short to tell one finding", typed)
	switch {
	case len(near) == 1 && len(id) >= leastDigits:
		return near[0], nil
	case len(records) == 0:
		return record{}, model.Fail(model.CodeFindingNotFound, "No finding is remembered for this repository. Review it first, or choose another path.")
	case len(near) == 0:
		problem, near = fmt.Sprintf("No finding has the id %.40q", typed), slices.Clone(records)
		slices.SortStableFunc(near, func(a, b record) int {
			return cmp.Or(sharedPairs(b.ID, id)-sharedPairs(a.ID, id), b.Updated.Compare(a.Updated))
		})
	}
	var names []string
	for _, r := range near[:min(len(near), mostNamed)] {
		names = append(names, fmt.Sprintf("%s (%s, %.80q line %d)", r.ID, r.Severity, r.File, r.Line))
	}
	return record{}, model.Fail(model.CodeFindingNotFound, problem+"; nothing changed. The nearest are "+strings.Join(names, ", ")+".")
}

// sharedPairs counts the pairs of neighbouring digits in id that typed has too,
// which stays high through a wrong, lost or swapped digit.
func sharedPairs(id, typed string) (count int) {
	for i := range len(id) - 1 {
		if strings.Contains(typed, id[i:i+2]) {
			count++
		}
	}
	return count
}
