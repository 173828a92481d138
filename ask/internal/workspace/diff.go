package workspace

import (
	"fmt"
	"slices"
	"strings"
)

// The diff is made here, not by git, because each side must be masked as a
// whole file: a hunk from the middle of a key block does not look like one.
// It also leaves no git setting or driver any say in what is sent.

const (
	contextLines = 3
	// Past maxEdits, the differing stretch is shown as replaced whole.
	maxEdits = 1500
)

// splitLines drops line ends, so that CRLF and LF compare equal.
func splitLines(text string) []string {
	lines := make([]string, 0, strings.Count(text, "\n")+1)
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// unifiedDiff compares the real texts, so that a changed secret shows as a
// change, and prints their masked lines.
func unifiedDiff(before, after string) string {
	script := editScript(splitLines(before), splitLines(after))
	old, current := withoutKeys(before), withoutKeys(after)
	nearEdit := func(i int) bool {
		return strings.ContainsAny(script[max(i-contextLines, 0):min(i+contextLines+1, len(script))], "+-")
	}
	var out strings.Builder
	for i, a, b := 0, 0, 0; i < len(script); {
		if !nearEdit(i) {
			i, a, b = i+1, a+1, b+1
			continue
		}
		var hunk strings.Builder
		fromA, fromB := a, b
		for ; i < len(script) && nearEdit(i); i++ {
			switch script[i] {
			case '-':
				hunk.WriteString("-" + maskTokens(old[a]) + "\n")
				a++
			case '+':
				hunk.WriteString("+" + maskTokens(current[b]) + "\n")
				b++
			default:
				// A line that only one side masks is masked.
				if old[a] != current[b] {
					current[b] = maskText
				}
				hunk.WriteString(" " + maskTokens(current[b]) + "\n")
				a, b = a+1, b+1
			}
		}
		fmt.Fprintf(&out, hunkHeader+"\n%s", min(fromA+1, a), a-fromA, min(fromB+1, b), b-fromB, &hunk)
	}
	return out.String()
}

const hunkHeader = "@@ -%d,%d +%d,%d @@"

// editScript has one byte a step from a to b: ' ' keeps a line, '-' drops one
// and '+' adds one.
func editScript(a, b []string) string {
	head, tail := 0, 0
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return strings.Repeat(" ", head) + shortestEdit(a[head:len(a)-tail], b[head:len(b)-tail]) + strings.Repeat(" ", tail)
}

// shortestEdit is Myers's greedy algorithm. reach[d][i] is how far into a one
// gets with d edits, of which i drop a line.
func shortestEdit(a, b []string) string {
	var reach [][]int32
	drops := func(d, i int) bool { return i == d || i > 0 && reach[d-1][i-1] >= reach[d-1][i] }
	start := func(d, i int) int {
		if d == 0 {
			return 0
		} else if drops(d, i) {
			return int(reach[d-1][i-1]) + 1
		}
		return int(reach[d-1][i])
	}
	for d := 0; d <= maxEdits && len(a) > 0 && len(b) > 0; d++ {
		reach = append(reach, make([]int32, d+1))
		for i := range d + 1 {
			x := start(d, i)
			y := x + d - 2*i
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			if reach[d][i] = int32(x); x != len(a) || y != len(b) {
				continue
			}
			var script []byte
			for ; d >= 0; d-- {
				script = append(script, strings.Repeat(" ", int(reach[d][i])-start(d, i))...)
				if d > 0 && drops(d, i) {
					script, i = append(script, '-'), i-1
				} else if d > 0 {
					script = append(script, '+')
				}
			}
			slices.Reverse(script)
			return string(script)
		}
	}
	return strings.Repeat("-", len(a)) + strings.Repeat("+", len(b))
}
