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

// maxEdits bounds one search for a shortest script, whose time and memory grow
// with its square.
const maxEdits = 1000

// maxWork bounds the comparisons of lines for one script, to about a second.
// What is left after that is shown as replaced whole.
const maxWork = 200_000_000

// A differ builds one script.
type differ struct {
	script strings.Builder
	work   int
}

// EditScript returns the steps that lead from lines a to lines b, one byte each.
// It is made here, because git's diff obeys the repository's settings and
// drivers, and cannot mask a file before it cuts it into hunks.
//
// The script is a shortest one if that has at most maxEdits edits. Otherwise
// the texts are split at lines that occur once in each, as patience diff does.
func EditScript(a, b []string) string {
	var df differ
	df.write(a, b, true)
	return df.script.String()
}

func (df *differ) write(a, b []string, maySplit bool) {
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	repeat := func(step rune, count int) { df.script.WriteString(strings.Repeat(string(step), count)) }
	repeat(Keep, head)
	a, b = a[head:len(a)-tail], b[head:len(b)-tail]
	for len(a) > 0 && len(b) > 0 && df.work < maxWork {
		steps, usedA, usedB := df.search(a, b)
		if maySplit && usedA+usedB < len(a)+len(b) {
			usedA, usedB = 0, 0
			for _, anchor := range anchors(a, b) {
				df.write(a[usedA:anchor.a+1], b[usedB:anchor.b+1], false)
				usedA, usedB = anchor.a+1, anchor.b+1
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

// search is Myers's greedy algorithm. If it has not reached the end of both
// texts in maxEdits edits, it returns the steps that got furthest.
func (df *differ) search(a, b []string) (steps []byte, usedA, usedB int) {
	// reach[d][i] is how far into a one gets with d edits, of which i remove a line.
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

// An anchor is a line that occurs once in each text, by its index in each.
type anchor struct {
	a, b     int
	previous *anchor
}

// anchors returns the longest series of anchors that has the same order in both texts.
func anchors(a, b []string) (series []anchor) {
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
	// ends[n] ends the series of n+1 anchors that stops earliest in b.
	var ends []*anchor
	for i, line := range a {
		seen := lines[line]
		if seen.inA != 1 || seen.inB != 1 {
			continue
		}
		n := sort.Search(len(ends), func(n int) bool { return ends[n].b > seen.indexB })
		next := &anchor{a: i, b: seen.indexB}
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
