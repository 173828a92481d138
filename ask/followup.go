package ask

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

// maxChangedBytes bounds the changed files that a follow-up sends without being asked.
const maxChangedBytes = 150_000

// addChangedFiles gives a follow-up the current text of the files that have changed since
// Grok saw them, so that "is it fixed now?" is answered about the new code. Later rounds
// then read the disk, unless the review was of the index.
func (o *Order) addChangedFiles(ctx context.Context, s Settings, earlier storedJob) error {
	kind := o.task.Source.Kind
	if kind != excerpt.InFolder && kind != repo.OnDisk && o.task.Head == "" {
		return nil // the review was of commits that are not checked out
	}
	source := o.task.diskSource()
	files, err := excerpt.OpenFiles(ctx, source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()

	gate, seen := o.gates[0], o.seenDigests()
	names := slices.Collect(maps.Keys(seen))
	for _, name := range files.ChangedSince(ctx, o.task.Head) {
		if seen[name] == "" && o.isNewlyChanged(excerpt.ShowPath(name), earlier.result) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, sourceFirst)

	// The conversation may have used up a prompt's budget, so these files get their own gate.
	changed := excerpt.NewGate(nil, excerpt.Manifest{})
	for _, name := range names[:min(len(names), maxMatched)] {
		doc, why := files.Read(ctx, name, excerpt.Grok)
		room := min(maxChangedBytes, maxConversationBytes-len(gate.Text())) - len(changed.Text())
		wasSeen := seen[name] != ""
		switch {
		case earlier.task.Unreviewed[excerpt.ShowPath(name)] == digestOnDisk(source, name):
			// The file differed from the reviewed version all along, and has not changed since.
		case !files.Exists(name) && wasSeen && seen[name] != (excerpt.Document{}).Digest():
			gone := excerpt.Excerpt{
				Kind: excerpt.KindFile, Path: repo.Name(name),
				About: "deleted since", Digest: doc.Digest(),
			}
			changed.Add(gone, "file", room)
		case why != "" || doc.Digest() == seen[name]:
			// The file is refused or unchanged.
		case !wasSeen && excerpt.ClassOf(name) == excerpt.ClassBulk:
			// A new file of bulk data is not worth sending unasked.
		default:
			doc.Label = "as it is now, having changed"
			if whole, fits := doc.Whole(room); !fits || !changed.Add(whole, "file", room) {
				changed.LeaveOut(name, excerpt.NoRoom)
			}
		}
	}
	count := len(changed.Sent) + len(changed.LeftOut)
	if count == 0 {
		return nil
	}
	changed.NoteLeftOut(changed.LeftOut)
	gate.Note(fmt.Sprintf("since your reply, %d files have changed. "+
		"What follows replaces what you saw of them",
		count))
	gate.Append(changed.Excerpts())
	gate.Manifest = changed.Manifest
	if kind != repo.InIndex {
		o.task.Source = source
	}
	return nil
}

// seenDigests returns, by path, the digest of the latest version of each file in the
// conversation. After a review of the index, only files that had a diff count.
func (o *Order) seenDigests() map[string]string {
	seen := map[string]string{}
	for _, e := range o.gates[0].Excerpts() {
		path := string(e.Path)
		isInScope := o.task.Source.Kind != repo.InIndex ||
			e.Kind == excerpt.KindDiff || seen[path] != ""
		if e.Digest != "" && isInScope {
			seen[path] = e.Digest
		}
	}
	return seen
}

// isNewlyChanged reports whether a changed file was not part of the earlier job's change.
// It is always false if the user narrowed the review, so that a follow-up stays as narrow.
func (o *Order) isNewlyChanged(path string, earlier result) bool {
	isSent := func(s excerpt.Sent) bool { return s.Path == path }
	isLeftOut := func(out excerpt.LeftOut) bool { return out.Path == path }
	wasKnown := slices.Contains(o.task.Changed, path) ||
		slices.ContainsFunc(earlier.Sent, isSent) || slices.ContainsFunc(earlier.LeftOut, isLeftOut)
	return !o.task.IsNarrow && !wasKnown
}

// recordUncommitted stores the digests of the uncommitted files, for a review of a
// commit or the index. Those files already differ from what Grok sees, and a follow-up
// must not mistake that for a later change.
func (o *Order) recordUncommitted(ctx context.Context, s Settings) {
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
