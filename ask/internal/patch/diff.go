package patch

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/repo"
)

const contextLines = 3

// diff renders a change as git does, from the file's masked text before and after.
func (c change) diff(before, after string) string {
	var out strings.Builder
	from, to := quotePath("a/"+string(c.Path)), quotePath("b/"+string(c.Path))
	fmt.Fprintf(&out, "diff --git %s %s\n", from, to)
	switch {
	case c.Before == "":
		from = "/dev/null"
		fmt.Fprintln(&out, "new file mode", repo.ModeRegular)
	case c.After == "" && c.Mode&0o100 != 0:
		to = "/dev/null"
		fmt.Fprintln(&out, "deleted file mode", repo.ModeExecutable)
	case c.After == "":
		to = "/dev/null"
		fmt.Fprintln(&out, "deleted file mode", repo.ModeRegular)
	}
	if before != after {
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", from, to)
		writeHunks(&out, splitLines(before), splitLines(after))
	}
	return out.String()
}

// splitLines returns the lines of text, each with its line end.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

// writeHunks writes the unified hunks from a to b. The lines include their ends, so a
// CR appears in the diff as it does in git's.
func writeHunks(out *strings.Builder, a, b []string) {
	script, inA, inB := repo.EditScript(a, b), 0, 0
	for {
		skipped, steps := nextHunk(script)
		if steps == "" {
			return
		}
		script, inA, inB = script[skipped+len(steps):], inA+skipped, inB+skipped
		countA := len(steps) - strings.Count(steps, string(repo.Add))
		countB := len(steps) - strings.Count(steps, string(repo.Remove))
		// A side with no lines gives the number of the line before.
		startA, startB := inA+min(countA, 1), inB+min(countB, 1)
		fmt.Fprintf(out, "@@ -%d,%d +%d,%d @@\n", startA, countA, startB, countB)
		for _, step := range steps {
			var line string
			if step != repo.Add {
				line, inA = a[inA], inA+1
			}
			if step != repo.Remove {
				line, inB = b[inB], inB+1
			}
			if out.WriteString(string(step) + line); !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
}

// nextHunk returns the steps of a script's first hunk, and the number of steps before
// it. A hunk ends at a run of unchanged lines too long to be context for both
// neighbours.
func nextHunk(script string) (skipped int, steps string) {
	const keep = string(repo.Keep)
	first := len(script) - len(strings.TrimLeft(script, keep))
	if first == len(script) {
		return 0, ""
	}
	changed, _, _ := strings.Cut(script[first:], strings.Repeat(keep, 2*contextLines+1))
	end := first + len(strings.TrimRight(changed, keep))
	skipped = max(first-contextLines, 0)
	return skipped, script[skipped:min(end+contextLines, len(script))]
}

// quotePath quotes a path in git's way, if it has a space or an unusual character.
func quotePath(path string) string {
	isOdd := func(r rune) bool {
		return r == '"' || r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r)
	}
	if !strings.ContainsFunc(path, isOdd) && !strings.Contains(path, " ") {
		return path
	}
	var out strings.Builder
	for char := range strings.SplitSeq(path, "") {
		if !strings.ContainsFunc(char, isOdd) {
			out.WriteString(char)
			continue
		}
		for _, b := range []byte(char) {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return `"` + out.String() + `"`
}
