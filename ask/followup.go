package ask

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

// maxChangedBytes bounds the files that a follow-up sends unasked.
const maxChangedBytes = 150_000

// addChangedFiles gives a follow-up the current text of the files that have changed
// since Grok saw them. After a review that was not narrowed, it adds the files that
// have joined the change. Later rounds then read the disk, unless the index was reviewed.
func (o *Order) addChangedFiles(ctx context.Context, s Settings, earlier storedJob) error {
	source := o.task.Source
	if source.Kind != excerpt.InFolder {
		if source.Kind != repo.OnDisk && o.task.Head == "" { // the disk has no bearing on what was reviewed
			return nil
		}
		source.Version = repo.Version{Kind: repo.OnDisk}
	}
	files, err := excerpt.OpenFiles(ctx, source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()

	gate, seen := o.gates[0], map[string]string{}
	for _, e := range gate.Excerpts() {
		isInScope := o.task.Source.Kind != repo.InIndex || e.Kind == excerpt.KindDiff || seen[string(e.Path)] != ""
		if e.Digest != "" && isInScope {
			seen[string(e.Path)] = e.Digest
		}
	}
	names := slices.Collect(maps.Keys(seen))
	for _, name := range files.ChangedSince(ctx, o.task.Head) {
		shown := excerpt.ShowPath(name)
		wasSent := slices.ContainsFunc(earlier.result.Sent, func(s excerpt.Sent) bool { return s.Path == shown })
		wasLeftOut := slices.ContainsFunc(earlier.result.LeftOut, func(out excerpt.LeftOut) bool { return out.Path == shown })
		if !o.task.IsNarrow && seen[name] == "" && !wasSent && !slices.Contains(o.task.Changed, shown) && !wasLeftOut {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(excerpt.ClassOf(a), excerpt.ClassOf(b)), cmp.Compare(a, b))
	})

	// The conversation may be past one prompt's budget already, so these have their own.
	changed := excerpt.NewGate(nil, excerpt.Manifest{})
	for _, name := range names[:min(len(names), maxMatched)] {
		doc, why := files.Read(ctx, name, excerpt.Grok)
		room := min(maxChangedBytes, maxConversation-len(gate.Text())) - len(changed.Text())
		switch {
		case earlier.task.Unreviewed[excerpt.ShowPath(name)] == digestOnDisk(source, name):
		case !files.Exists(name) && seen[name] != "" && seen[name] != (excerpt.Document{}).Digest():
			gone := excerpt.Excerpt{Kind: excerpt.KindFile, Path: repo.Name(name), About: "deleted since", Digest: doc.Digest()}
			changed.Add(gone, "file", room)
		case why != "" || doc.Digest() == seen[name] || seen[name] == "" && excerpt.ClassOf(name) == excerpt.ClassBulk:
		default:
			doc.Label = "as it is now, having changed"
			if whole, fits := doc.Whole(room); !fits || !changed.Add(whole, "file", room) {
				changed.LeaveOut(name, excerpt.NoRoom)
			}
		}
	}
	if len(changed.Sent)+len(changed.LeftOut) == 0 {
		return nil
	}
	changed.NoteLeftOut(changed.LeftOut)
	gate.Note(fmt.Sprintf("since your reply, %d files have changed. What follows replaces what you saw of them", len(changed.Sent)+len(changed.LeftOut)))
	gate.Append(changed.Excerpts())
	if gate.Manifest = changed.Manifest; o.task.Source.Kind != repo.InIndex {
		o.task.Source = source
	}
	return nil
}

// noteUnreviewed records the uncommitted files of a review that is not of the disk.
// They differ from what Grok sees, and a follow-up must not take that for a change.
func (o *Order) noteUnreviewed(ctx context.Context, s Settings) {
	r, err := repo.Open(ctx, string(o.task.Source.Root), s.host())
	if err != nil {
		return
	}
	defer r.Close()
	status, _ := r.Status(ctx)
	changes := repo.Compose(status.Staged, status.Unstaged)
	o.task.Unreviewed = map[string]string{}
	for _, c := range changes[:min(len(changes), maxMatched)] {
		o.task.Unreviewed[excerpt.ShowPath(c.Path)] = digestOnDisk(o.task.Source, c.Path)
	}
}

func digestOnDisk(source excerpt.Source, name string) string {
	text, _ := repo.ReadDisk(string(source.Root), name, maxChangedBytes)
	return excerpt.Document{Text: text}.Digest()
}
