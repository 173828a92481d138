package workspace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// wantPatch applies the diff as a strict patch program would.
func wantPatch(t *testing.T, before, after string) {
	t.Helper()
	diff, old := unifiedDiff(before, after), splitLines(before)
	var got []string
	var next, oldLeft, newLeft int
	check := func(ok bool) {
		if !ok {
			t.Fatalf("from %.300q to %.300q, this diff is wrong:\n%.1000s", before, after, diff)
		}
	}
	for _, line := range splitLines(diff) {
		if line[0] == '@' {
			check(oldLeft == 0 && newLeft == 0)
			var from, to int
			fmt.Sscanf(line, hunkHeader, &from, &oldLeft, &to, &newLeft)
			from, to = from-min(oldLeft, 1), to-min(newLeft, 1)
			got, next = append(got, old[next:from]...), from
			check(len(got) == to)
			continue
		}
		if line[0] != '+' {
			check(old[next] == line[1:])
			next, oldLeft = next+1, oldLeft-1
		}
		if line[0] != '-' {
			got, newLeft = append(got, line[1:]), newLeft-1
		}
	}
	check(oldLeft == 0 && newLeft == 0 && slices.Equal(append(got, old[next:]...), splitLines(after)))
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

func TestDiffsApplyAndAreShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var before, after string
		for range random.IntN(60) {
			line := []string{"a\n", "b\n", "\n", "-c\r\n", "@@ d\n"}[random.IntN(5)]
			fate := random.IntN(8)
			if fate != 0 {
				before += line
			}
			if fate != 1 {
				after += line
			}
		}
		wantPatch(t, before, after)
		a, b := splitLines(before), splitLines(after)
		if kept, most := strings.Count(editScript(a, b), " "), commonLines(a, b); kept != most {
			t.Fatalf("from %q to %q keeps %d lines of a possible %d", before, after, kept, most)
		}
	}
}

func TestDiffPastTheEditLimitApplies(t *testing.T) {
	wantPatch(t, strings.Repeat("a\nsame\n", maxEdits), strings.Repeat("b\nsame\n", maxEdits))
}

func FuzzDiffApplies(f *testing.F) {
	f.Add("a\nb\nc", "b\r\nc\nd\n")
	f.Add("", "\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		if slices.Equal(maskedLines(before), splitLines(before)) && slices.Equal(maskedLines(after), splitLines(after)) {
			wantPatch(t, before, after)
		}
	})
}
