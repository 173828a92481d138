package review

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
)

const (
	// partDiffBytes is how much of a split change goes into one part. The rest of
	// the part's budget is for context and later rounds.
	partDiffBytes = 280_000
	// maxOtherFilesBytes bounds the list of what the other parts hold.
	maxOtherFilesBytes = 2_000
	// MaxReminderBytes is the room that each part leaves for earlier findings.
	MaxReminderBytes = 16_000
	// introductionBytes is the room for everything that accompanies a part's diffs,
	// except the brief and the focus. The limits that it sums already allow for escapes
	// and line numbers.
	introductionBytes = MaxReminderBytes + maxMessageBytes + maxRuleBytes +
		maxOtherFilesBytes + 4_000
)

// A Part is one prompt of a review. Most reviews have one.
type Part struct {
	Gate *excerpt.Gate
	// Files are the paths that count as reviewed only if this part is answered, in the
	// form that excerpt.ShowPath gives.
	Files []string
}

// split divides diffs among parts. Diffs that fit one prompt are never split.
//
// Otherwise related diffs are kept together as far as possible: a whole directory if
// that fits one part, or else each source file with its tests, or else each diff, or
// else each piece of a diff. Every such unit goes into the first part that has room for
// it.
func split(diffs []diff, partRoom int) (parts [][]diff) {
	if sizeOf(diffs) <= partRoom {
		return [][]diff{diffs}
	}
	limit := min(partDiffBytes, partRoom)
	var used []int
	place := func(together ...diff) {
		size := sizeOf(together)
		i := slices.IndexFunc(used, func(n int) bool { return n+size <= limit })
		if i < 0 {
			i, parts, used = len(parts), append(parts, nil), append(used, 0)
		}
		parts[i], used[i] = append(parts[i], together...), used[i]+size
	}
	for _, directory := range relatedGroups(diffs) {
		if sizeOf(slices.Concat(directory...)) <= limit {
			place(slices.Concat(directory...)...)
			continue
		}
		for _, subject := range directory {
			if sizeOf(subject) <= limit {
				place(subject...)
				continue
			}
			for _, d := range subject {
				for _, piece := range d.pieces(limit) {
					place(piece)
				}
			}
		}
	}
	for _, part := range parts {
		slices.SortStableFunc(part, byRank)
	}
	return parts
}

func sizeOf(diffs []diff) (size int) {
	for _, d := range diffs {
		size += d.size
	}
	return size
}

// relatedGroups groups diffs by directory, and within each directory by subjectOf. A
// test goes with the source file of the same subject, wherever that is. Bulk, moved and
// deleted files come after all others.
func relatedGroups(diffs []diff) (directories [][][]diff) {
	sourceDirs := map[string][]string{}
	for _, d := range diffs {
		if name := string(d.Path); d.rank == rank(excerpt.ClassSource) {
			sourceDirs[subjectOf(name)] = append(sourceDirs[subjectOf(name)], path.Dir(name))
		}
	}
	// Source, tests, configuration and prose share their directory's group.
	const lastWritten = rank(excerpt.ClassProse)
	type directory struct {
		rank rank
		path string
	}
	groups := map[directory]map[string][]diff{}
	for _, d := range diffs {
		name := string(d.Path)
		dir, subject := directory{max(d.rank, lastWritten), path.Dir(name)}, subjectOf(name)
		dirs, isTest := sourceDirs[subject], d.rank == rank(excerpt.ClassTest)
		if isTest && len(dirs) > 0 && !slices.Contains(dirs, dir.path) {
			dir.path = dirs[0]
		}
		if groups[dir] == nil {
			groups[dir] = map[string][]diff{}
		}
		groups[dir][subject] = append(groups[dir][subject], d)
	}
	inOrder := func(a, b directory) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), strings.Compare(a.path, b.path))
	}
	for _, dir := range slices.SortedFunc(maps.Keys(groups), inOrder) {
		var subjects [][]diff
		for _, subject := range slices.Sorted(maps.Keys(groups[dir])) {
			subjects = append(subjects, groups[dir][subject])
		}
		directories = append(directories, subjects)
	}
	return directories
}

// subjectOf returns the name that a source file shares with its tests: "pool" for
// pool.go, pool_test.go, test_pool.py, pool.spec.ts and PoolTest.java.
func subjectOf(file string) string {
	stem, _, _ := strings.Cut(path.Base(file), ".")
	for _, suffix := range []string{"_test", "_spec", "Tests", "Test"} {
		stem = strings.TrimSuffix(stem, suffix)
	}
	return strings.ToLower(strings.TrimPrefix(stem, "test_"))
}

// pieceHeading returns the room to leave for the headings of one piece of a diff.
func pieceHeading(d diff) int {
	return len(excerpt.Heading(string(d.Path), d.About).String()) + 200
}

// pieces splits a diff between lines, if it is over limit. A split diff gets no context.
func (d diff) pieces(limit int) (pieces []diff) {
	if d.size <= limit {
		return []diff{d}
	}
	excerpts := d.SplitDiff(limit - pieceHeading(d))
	for i, e := range excerpts {
		e.About += fmt.Sprintf(", piece %d of %d", i+1, len(excerpts))
		piece := diff{Excerpt: e, size: len(e.String()), rank: d.rank, complete: d.complete}
		pieces = append(pieces, piece)
	}
	return pieces
}

// writeParts makes each part's prompt. opening is the brief and the focus.
func (a *assembly) writeParts(
	ctx context.Context, opening []excerpt.Excerpt, finder *contextFinder,
) (parts []Part, err error) {
	if len(a.diffs) == 0 {
		gate := excerpt.NewGate(opening, excerpt.Manifest{})
		gate.NoteLeftOut(a.leftOut)
		return []Part{{Gate: gate}}, nil
	}
	messages, err := a.commitMessages(ctx)
	if err != nil {
		return nil, err
	}
	all := split(a.diffs, a.partRoom)
	for i, diffs := range all {
		part := Part{Gate: excerpt.NewGate(nil, excerpt.Manifest{})}
		gate := part.Gate
		if len(all) > 1 {
			gate.Part = i + 1
			label := fmt.Sprintf("part %d of %d of a large change. Report on this part alone; "+
				"the others are reviewed separately, and hold these files", i+1, len(all))
			gate.Quote(label, otherFiles(all, i))
		}
		gate.Append(opening)
		if len(messages.Runs) > 0 {
			gate.Add(messages, "commit messages", gate.Room())
		}
		rules, err := a.teamRules(ctx, pathsOfDiffs(diffs))
		if err != nil {
			return nil, err
		}
		for _, e := range rules {
			gate.Add(e, "rules", gate.Room()-sizeOf(diffs))
		}
		var compared []excerpt.Comparison
		for _, d := range diffs {
			if !gate.Add(d.Excerpt, "diff", gate.Room()) {
				return nil, errDiffDidNotFit
			} else if d.complete {
				part.Files = append(part.Files, excerpt.ShowPath(string(d.Path)))
			}
			if d.compared != nil {
				compared = append(compared, *d.compared)
			}
		}
		if err := finder.addContext(ctx, gate, compared); err != nil {
			return nil, err
		}
		gate.NoteLeftOut(a.leftOut)
		parts = append(parts, part)
	}
	return parts, nil
}

// errDiffDidNotFit means that split miscalculated. The review then fails, because a
// diff that was counted as reviewed must never be dropped silently.
var errDiffDidNotFit = model.Fail(model.CodeInvalidInput,
	"The change could not be divided into parts, so nothing was sent. "+
		"Review less of it, with --only.")

func pathsOfDiffs(diffs []diff) (paths []string) {
	for _, d := range diffs {
		paths = append(paths, string(d.Path))
	}
	return paths
}

// otherFiles lists the files of all parts but one, up to maxOtherFilesBytes.
func otherFiles(parts [][]diff, except int) string {
	others := slices.Concat(slices.Delete(slices.Clone(parts), except, except+1)...)
	slices.SortStableFunc(others, byRank)
	var list strings.Builder
	names := slices.Compact(pathsOfDiffs(others))
	for i, name := range names {
		line := fmt.Sprintf("%q\n", name)
		if list.Len()+len(line)+len("> ")*i > maxOtherFilesBytes {
			return list.String() + fmt.Sprintf("and %d more", len(names)-i)
		}
		list.WriteString(line)
	}
	return list.String()
}
