package repo

import (
	"slices"
	"sort"
	"strings"
)

// Steps of an edit script.
const (
	Keep   = ' '
	Remove = '-'
	Add    = '+'
)

// maxEdits bounds one search for a shortest script. The search's time and memory grow
// with the square of the number of edits.
const maxEdits = 1000

// maxWork bounds the line comparisons for one script, to about a second. Lines that
// remain after that are shown as removed and added whole.
const maxWork = 200_000_000

// A differ builds one edit script.
type differ struct {
	script strings.Builder
	work   int // line comparisons so far
}

// EditScript returns the steps that turn lines a into lines b: one byte of Keep, Remove
// or Add for each line. Git's diff is not used, because it obeys the repository's
// settings and drivers, and cannot mask a file before cutting it into hunks.
//
// The script is a shortest one if that takes at most maxEdits edits. Otherwise the
// texts are split at lines that occur once in each, as patience diff does, and the
// pieces are compared separately.
func EditScript(a, b []string) string {
	var df differ
	df.write(a, b, true)
	return df.script.String()
}

// write appends the steps from a to b. maySplit allows one split at unique lines, which
// is made only if a search falls short of the end.
func (df *differ) write(a, b []string, maySplit bool) {
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	repeat := func(step rune, count int) {
		df.script.WriteString(strings.Repeat(string(step), count))
	}
	repeat(Keep, head)
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]
	for len(a) > 0 && len(b) > 0 && df.work < maxWork {
		steps, usedA, usedB := df.search(a, b)
		if maySplit && usedA+usedB < len(a)+len(b) {
			usedA, usedB = 0, 0
			for _, line := range uniqueLines(a, b) {
				df.write(a[usedA:line.a+1], b[usedB:line.b+1], false)
				usedA, usedB = line.a+1, line.b+1
			}
			steps, maySplit = nil, false
		}
		df.script.Write(steps)
		a, b = a[usedA:], b[usedB:]
	}
	repeat(Remove, len(a))
	repeat(Add, len(b))
	repeat(Keep, tail)
}

// search runs Myers's greedy algorithm, and returns its steps with the number of lines
// of each text that they cover.
//
// Round d extends every path of d-1 edits by one removal or addition, and then past all
// the equal lines that follow. The search ends when a path covers both texts, or at
// maxEdits or maxWork. The steps are then traced back from the path that got furthest,
// so that the caller can search again from there.
func (df *differ) search(a, b []string) (steps []byte, usedA, usedB int) {
	// reach[d][i] counts the lines of a that d edits can cover, if i of them are removals.
	var reach [][]int32
	removes := func(d, i int) bool { return i == d || i > 0 && reach[d-1][i-1] >= reach[d-1][i] }
	start := func(d, i int) int {
		if d == 0 {
			return 0
		} else if removes(d, i) {
			return int(reach[d-1][i-1]) + 1
		}
		return int(reach[d-1][i])
	}
	var bestD, bestI int
	for d := 0; d <= maxEdits && df.work < maxWork && usedA+usedB < len(a)+len(b); d++ {
		reach = append(reach, make([]int32, d+1))
		for i := range d + 1 {
			x := start(d, i)
			y := x + d - 2*i
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			df.work += 1 + x - start(d, i)
			if reach[d][i] = int32(x); x <= len(a) && y <= len(b) && x+y > usedA+usedB {
				bestD, bestI, usedA, usedB = d, i, x, y
			}
		}
	}
	for d, i := bestD, bestI; d >= 0; d-- {
		steps = append(steps, strings.Repeat(string(Keep), int(reach[d][i])-start(d, i))...)
		if d > 0 && removes(d, i) {
			steps, i = append(steps, Remove), i-1
		} else if d > 0 {
			steps = append(steps, Add)
		}
	}
	slices.Reverse(steps)
	return steps, usedA, usedB
}

// A uniqueLine is a line that occurs once in each text, by its index in each.
type uniqueLine struct {
	a, b     int
	previous *uniqueLine
}

// uniqueLines returns the longest series of unique lines that has the same order in
// both texts. That is a longest increasing subsequence, found by patience sorting.
func uniqueLines(a, b []string) (series []uniqueLine) {
	type occurrences struct{ inA, inB, indexB int }
	lines := make(map[string]occurrences, len(a))
	for _, line := range a {
		lines[line] = occurrences{inA: lines[line].inA + 1}
	}
	for i, line := range b {
		if seen, ok := lines[line]; ok {
			lines[line] = occurrences{seen.inA, seen.inB + 1, i}
		}
	}
	// ends[n] is the last line of the series of length n+1 that ends earliest in b.
	var ends []*uniqueLine
	for i, line := range a {
		seen := lines[line]
		if seen.inA != 1 || seen.inB != 1 {
			continue
		}
		n := sort.Search(len(ends), func(n int) bool { return ends[n].b > seen.indexB })
		next := &uniqueLine{a: i, b: seen.indexB}
		if n > 0 {
			next.previous = ends[n-1]
		}
		ends = slices.Replace(ends, n, min(n+1, len(ends)), next)
	}
	if len(ends) > 0 {
		for at := ends[len(ends)-1]; at != nil; at = at.previous {
			series = append(series, *at)
		}
	}
	slices.Reverse(series)
	return series
}
