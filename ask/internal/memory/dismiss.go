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

// Listed is a finding as the last review left it, with the branch on which it was last open.
type Listed struct {
	review.Finding
	Branch string `json:"branch,omitzero"`
}

// List returns this worktree's findings and the repository's dismissals. Open findings
// come first, then dismissed and fixed ones, each group worst first.
func (s Store) List(ctx context.Context) (all []Listed, warnings []string, err error) {
	stored, err := s.read()
	if err != nil { // update sets a damaged file aside, and explains any other failure
		if warnings, err = s.update(ctx, func(*storeFile) error { return nil }); err != nil {
			return nil, nil, err
		}
	}
	all = []Listed{}
	for _, r := range s.visible(&stored) {
		all = append(all, r.listed())
	}
	order := []string{review.Open, review.Dismissed, review.Fixed}
	slices.SortStableFunc(all, func(a, b Listed) int {
		byStatus := slices.Index(order, a.Status) - slices.Index(order, b.Status)
		return cmp.Or(byStatus, review.Rank(a.Severity)-review.Rank(b.Severity))
	})
	return all, warnings, nil
}

func (r record) listed() Listed {
	return Listed{r.Finding, strings.Join(newest(r.Branches, 1), "")}
}

// visible returns one record for each dismissal and for each finding of this worktree.
// A dismissal hides the finding with its id.
func (s Store) visible(stored *storeFile) (all []record) {
	for _, r := range slices.Concat(stored.Dismissals, stored.Findings) {
		if !hasID(all, r.ID) && (r.Worktree == s.Worktree || r.Status == review.Dismissed) {
			all = append(all, r)
		}
	}
	return all
}

func hasID(records []record, id string) bool {
	return slices.ContainsFunc(records, func(r record) bool { return r.ID == id })
}

// Dismiss keeps a finding from failing any gate, in every worktree. If it is
// dismissed already, it gets the new reason.
func (s Store) Dismiss(
	ctx context.Context, typedID, reason string,
) (dismissed Listed, warnings []string, err error) {
	warnings, err = s.update(ctx, func(stored *storeFile) error {
		// Accept other worktrees' ids too, since the user may have read their reviews here.
		candidates := s.visible(stored)
		for _, r := range stored.Findings {
			if !hasID(candidates, r.ID) {
				candidates = append(candidates, r)
			}
		}
		r, err := lookUp(candidates, typedID)
		r.Status, r.Reason, r.Updated, r.FixedOn = review.Dismissed, reason, time.Now().UTC(), nil
		stored.Dismissals = append(slices.DeleteFunc(stored.Dismissals, r.isSame), r)
		dismissed = r.listed()
		return err
	})
	return dismissed, warnings, err
}

// Undismiss undoes a dismissal.
func (s Store) Undismiss(
	ctx context.Context, typedID string,
) (restored Listed, warnings []string, err error) {
	warnings, err = s.update(ctx, func(stored *storeFile) error {
		r, err := lookUp(s.visible(stored), typedID)
		if err == nil && r.Status != review.Dismissed {
			err = model.Fail(model.CodeInvalidInput,
				"The finding "+r.ID+" is "+r.Status+", not dismissed; nothing changed.")
		}
		stored.Dismissals = slices.DeleteFunc(stored.Dismissals, func(d record) bool {
			return d.ID == r.ID
		})
		r.Status, r.Reason = review.Open, ""
		if restored = r.listed(); !slices.ContainsFunc(stored.Findings, r.isSame) {
			stored.Findings = append(stored.Findings, r)
		}
		return err
	})
	return restored, warnings, err
}

// lookUp returns the record whose id is typed, or starts with it uniquely. Letter case
// and punctuation around a pasted id are ignored. The error suggests the nearest ids.
func lookUp(records []record, typed string) (record, error) {
	const leastDigits, mostNamed = 3, 5
	id := strings.ToLower(strings.TrimFunc(typed, func(r rune) bool {
		return !('0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z')
	}))
	near := slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		return id == "" || !strings.HasPrefix(r.ID, id)
	})
	problem := fmt.Sprintf("%.40q is too short to tell one finding", typed)
	switch {
	case len(near) == 1 && len(id) >= leastDigits:
		return near[0], nil
	case len(records) == 0:
		return record{}, model.Fail(model.CodeFindingNotFound,
			"No finding is remembered for this repository. "+
				"Review it first, or choose another path.")
	case len(near) == 0:
		problem, near = fmt.Sprintf("No finding has the id %.40q", typed), slices.Clone(records)
		slices.SortStableFunc(near, func(a, b record) int {
			return cmp.Or(sharedPairs(b.ID, id)-sharedPairs(a.ID, id), b.Updated.Compare(a.Updated))
		})
	}
	var names []string
	for _, r := range near[:min(len(near), mostNamed)] {
		name := fmt.Sprintf("%s (%s, %.80q line %d)", r.ID, r.Severity, r.File, r.Line)
		names = append(names, name)
	}
	return record{}, model.Fail(model.CodeFindingNotFound,
		problem+"; nothing changed. The nearest are "+strings.Join(names, ", ")+".")
}

// sharedPairs counts the pairs of adjacent digits in id that also occur in typed. The
// count stays high when one digit is wrong, missing or swapped.
func sharedPairs(id, typed string) (count int) {
	for i := range len(id) - 1 {
		if strings.Contains(typed, id[i:i+2]) {
			count++
		}
	}
	return count
}
