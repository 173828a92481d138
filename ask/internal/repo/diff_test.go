package repo

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// countEdits fails unless the script really leads from a to b.
func countEdits(t *testing.T, a, b []string) (edits int) {
	t.Helper()
	i, j := 0, 0
	for _, step := range EditScript(a, b) {
		switch {
		case step == Remove:
			i, edits = i+1, edits+1
		case step == Add:
			j, edits = j+1, edits+1
		case a[i] != b[j]:
			t.Fatalf("%q is kept as %q", a[i], b[j])
		default:
			i, j = i+1, j+1
		}
	}
	if i != len(a) || j != len(b) {
		t.Fatalf("the script covers %d of %d and %d of %d lines", i, len(a), j, len(b))
	}
	return edits
}

func commonLines(a, b []string) int {
	row := make([]int, len(b)+1)
	for _, line := range a {
		above := slices.Clone(row)
		for j := range b {
			if row[j+1] = max(row[j], above[j+1]); line == b[j] {
				row[j+1] = above[j] + 1
			}
		}
	}
	return row[len(b)]
}

func TestSmallScriptsAreShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := func() (all []string) {
		for range random.IntN(40) {
			all = append(all, fmt.Sprint(random.IntN(4)))
		}
		return all
	}
	for range 3000 {
		a, b := lines(), lines()
		if got, least := countEdits(t, a, b), len(a)+len(b)-2*commonLines(a, b); got != least {
			t.Fatalf("from %q to %q takes %d edits, not %d", a, b, got, least)
		}
	}
}

func TestLargeScriptsStayNearTheShortest(t *testing.T) {
	var unique []string
	for n := range 12_000 {
		unique = append(unique, fmt.Sprint("line ", n))
	}
	repeated := strings.Fields(strings.Repeat("a b c d e f ", 2000))
	everySixth := func(lines []string) []string {
		lines = slices.Clone(lines)
		for i := 0; i < len(lines); i += 6 {
			lines[i] = "changed"
		}
		return lines
	}
	for name, c := range map[string]struct {
		a, b  []string
		least int
	}{
		"scattered":          {unique, everySixth(unique), 4000},
		"scattered, repeats": {repeated, everySixth(repeated), 4000},
		"a block moved":      {unique, slices.Concat(unique[2000:], unique[:2000]), 4000},
		"nothing shared":     {unique[:3000], repeated[:50], 3050},
	} {
		if got := countEdits(t, c.a, c.b); got > c.least*21/20 {
			t.Errorf("%s: %d edits, where %d would do", name, got, c.least)
		}
	}
}
