package patch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

var (
	errNamedTwice  = errors.New("a file that is created or deleted can have no other edit")
	errClash       = errors.New("its path clashes with that of another new file")
	errHoldsSecret = errors.New("it holds masked text, so it cannot be deleted")
	errNotNamed    = errors.New(
		"with a search on, only the files that you were sent can be changed")
)

// A builder turns one reply's edits into a Proposal, in memory.
type builder struct {
	worktree
	// mayOpen further limits which existing files may be changed.
	mayOpen func(name string) bool

	Proposal
	// problems are sent back to Grok. If there are any, Proposal must not be used.
	problems []string
}

// build groups the edits by file, and adds one change for each file.
func (b *builder) build(ctx context.Context, edits []edit, deletes []string) {
	if len(edits)+len(deletes) > maxEdits {
		b.problems = append(b.problems,
			fmt.Sprintf("over the limit of %d edits and deletes", maxEdits))
		return
	}
	byPath, deleted := map[string][]edit{}, map[string]bool{}
	for _, e := range edits {
		name := path.Clean(b.files.Resolve(e.path))
		byPath[name] = append(byPath[name], e)
	}
	for _, name := range deletes {
		deleted[path.Clean(b.files.Resolve(name))] = true
	}
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		edits := byPath[name]
		if deleted[name] {
			b.refuse(edits[0], errNamedTwice)
		} else if err := b.editFile(ctx, name, edits); err != nil {
			b.refuse(edits[0], err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(deleted)) {
		if err := b.deleteFile(ctx, name); err != nil {
			b.problems = append(b.problems, fmt.Sprintf("deleting %.200q: %v", name, err))
		}
	}
}

func (b *builder) refuse(e edit, why error) {
	b.problems = append(b.problems, fmt.Sprintf("edit %d, of %.200q: %v", e.number, e.path, why))
}

// open returns the bytes and the view of a file that may be changed.
func (b *builder) open(ctx context.Context, name string) (data string, _ *view, _ error) {
	if !b.mayOpen(name) {
		return "", nil, errNotNamed
	}
	data, doc, err := b.read(ctx, name)
	if err != nil {
		return "", nil, err
	}
	return data, newView(doc), nil
}

// editFile adds the change that edits make to one file. A problem with the whole file
// is returned, and a problem with a single edit goes into b.problems.
func (b *builder) editFile(ctx context.Context, name string, edits []edit) error {
	creates := slices.ContainsFunc(edits, func(e edit) bool { return e.old == "" })
	data, v, err := b.open(ctx, name)
	switch {
	case creates && len(edits) > 1:
		return errNamedTwice
	case creates && (err != nil || v.seen != ""): // an empty old may also fill an empty file
		return b.createFile(ctx, name, edits[0].new)
	case err != nil:
		return err
	}
	replacements, err := mergeReplacements(b.matchAll(v, edits))
	if err != nil {
		return err
	}
	real, shown := v.splices(replacements)
	after, fits := applySplices(data, real)
	shownAfter, _ := applySplices(v.shown, shown)
	switch {
	case !fits:
		return errConverted
	case shownAfter == v.shown:
		return nil
	case len(shownAfter) > maxFileBytes:
		return errTooLarge
	case unmasks(v, name, after):
		b.warn(name,
			"will hold a secret that is no longer recognised as one, "+
				"so a later job would send it. Check the edits beside each [masked].")
	}
	c := change{
		Path:    repo.Name(name),
		Before:  repo.Digest(data),
		After:   repo.Digest(after),
		Splices: real,
	}
	b.add(c, v, shownAfter)
	return nil
}

// matchAll returns the matches of the usable edits, and refuses the others.
func (b *builder) matchAll(v *view, edits []edit) (matches []match) {
	for _, e := range edits {
		if m, err := v.match(e); err != nil {
			b.refuse(e, err)
		} else if slices.ContainsFunc(matches, m.overlaps) {
			b.refuse(e, errOverlap)
		} else {
			matches = append(matches, m)
		}
	}
	return matches
}

// unmasks reports whether a file's new bytes would expose a secret that is masked now.
// The answer depends on the secrets, so it must not reach Grok: the caller warns the
// person instead of refusing the edit.
func unmasks(v *view, name, after string) bool {
	spans := v.maskedSpans()
	if len(spans) == 0 {
		return false
	}
	doc, _ := excerpt.Decode(name, after)
	// Count the masks. Searching for the secrets would let a guess change the answer.
	masksAfter := strings.Count(doc.MaskedText(), secrets.Masked)
	return masksAfter < strings.Count(v.shown, secrets.Masked)
}

func (b *builder) createFile(ctx context.Context, name, text string) error {
	newDirs, err := b.checkNew(ctx, name)
	if err != nil {
		return err
	} else if err := checkNewText("", withLF(text)); err != nil {
		return err
	} else if len(text) > maxFileBytes {
		return errTooLarge
	}
	for _, other := range b.Patch.Changes {
		// Letter case is ignored, as some file systems do.
		mine, theirs := strings.ToLower(name)+"/", strings.ToLower(string(other.Path))+"/"
		if strings.HasPrefix(mine, theirs) || strings.HasPrefix(theirs, mine) {
			return errClash
		}
	}
	b.add(change{
		Path:    repo.Name(name),
		After:   repo.Digest(text),
		Splices: []splice{{New: []byte(text)}},
		NewDirs: newDirs,
	}, new(view), text)
	return nil
}

func (b *builder) deleteFile(ctx context.Context, name string) error {
	data, v, err := b.open(ctx, name)
	if err != nil {
		return err
	} else if len(v.maskedSpans()) > 0 {
		return errHoldsSecret
	}
	info, err := os.Lstat(filepath.Join(b.root, name))
	if err != nil {
		return errNoFile
	}
	b.add(change{
		Path:    repo.Name(name),
		Before:  repo.Digest(data),
		Splices: []splice{{Old: []byte(data)}},
		Mode:    info.Mode(),
	}, v, "")
	return nil
}

// add appends a change to the patch and to the diff, with any warnings about it.
func (b *builder) add(c change, before *view, shownAfter string) {
	diff := c.diff(before.shown, shownAfter)
	if before.utf16 != nil {
		b.warn(string(c.Path),
			"is UTF-16, so git apply cannot use its diff. The apply command can.")
	} else if before.real != before.shown && strings.Contains(diff, secrets.Masked) {
		b.warn(string(c.Path),
			"has masked text in its diff, so git apply cannot use that. "+
				"The apply command can, and keeps the secrets.")
	}
	base := strings.ToLower(path.Base(string(c.Path)))
	if base == ".gitignore" || base == ".gitattributes" {
		b.warn(string(c.Path),
			"decides which files git and Grok see. "+
				"Check that the patch hides no file, and exposes none to later jobs.")
	}
	b.Patch.Changes, b.Diff = append(b.Patch.Changes, c), b.Diff+diff
}

func (b *builder) warn(name, text string) {
	b.Warnings = append(b.Warnings, fmt.Sprintf("%.200q %s", name, text))
}
