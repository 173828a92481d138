package ask

import (
	"fmt"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

// This file reads version 1 jobs. They give the reason for leaving a file out as a
// sentence instead of a code, and hold the rendered prompt instead of its excerpts.
//
// Such jobs are not only old records. After an upgrade, a server that is still running
// the old program writes them, and the new program's worker runs them.

func upgradeTask(t *task) {
	for path, sentence := range t.Source.Withheld {
		t.Source.Withheld[path] = excerpt.CodeOf(excerpt.Reason(sentence))
	}
}

func upgradeResult(r *result) {
	for i, out := range r.LeftOut {
		code := excerpt.CodeOf(out.Reason)
		r.LeftOut[i].Code, r.LeftOut[i].State = code, code.State()
	}
}

// excerptsOfVersion1 parses a rendered prompt back into excerpts that render the same.
func excerptsOfVersion1(sent string) (all []excerpt.Excerpt) {
	var old, current int // in a diff, the numbers of the next lines
	for line := range strings.Lines(sent) {
		line = strings.TrimSuffix(line, "\n")
		if heading, ok := strings.CutPrefix(line, "=== "); ok || all == nil {
			all = append(all, headingOfVersion1(heading))
			continue
		}
		e := &all[len(all)-1]
		run := excerpt.Run{Lines: []string{strings.TrimPrefix(line, "> ")}}
		switch {
		case e.Kind == excerpt.KindFile:
			number, text, _ := strings.Cut(line, "| ")
			run.New, _ = strconv.Atoi(number)
			run.Lines[0] = text
		case e.Kind == excerpt.KindDiff && strings.HasPrefix(line, "@@"):
			var oldCount, newCount int
			fmt.Sscanf(line, "@@ -%d,%d +%d,%d", &old, &oldCount, &current, &newCount)
			// A side with no lines has the number of the line before.
			old, current = old+1-min(oldCount, 1), current+1-min(newCount, 1)
			continue
		case e.Kind == excerpt.KindDiff && line != "":
			side := map[byte]excerpt.Side{'-': excerpt.OldOnly, '+': excerpt.NewOnly}[line[0]]
			run = excerpt.Run{Side: side, Old: old, New: current, Lines: []string{line[1:]}}
			old, current = run.End()
		}
		e.Runs = append(e.Runs, run)
	}
	return all
}

// headingOfVersion1 reads `KIND "path" (about)`. Anything else is a note.
func headingOfVersion1(heading string) excerpt.Excerpt {
	word, rest, _ := strings.Cut(heading, " ")
	quoted, _ := strconv.QuotedPrefix(rest)
	path, err := strconv.Unquote(quoted)
	kind := excerpt.Kind(word)
	if err != nil ||
		kind != excerpt.KindDiff && kind != excerpt.KindFile && kind != excerpt.KindList {
		return excerpt.Excerpt{Kind: excerpt.KindNote, About: heading}
	}
	about := strings.TrimSuffix(strings.TrimPrefix(rest, quoted+" ("), ")")
	return excerpt.Excerpt{Kind: kind, Path: repo.Name(path), About: about}
}
