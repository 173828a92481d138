package repo

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// An Entry is a file in a listing. In a listing of the disk, the Object of a tracked
// file is the index's copy.
type Entry struct {
	File
	// SkipWorktree and AssumeUnchanged are index flags that tell git not to look at the
	// file on disk.
	SkipWorktree, AssumeUnchanged bool
}

// List returns every file of a version, by path. It holds nothing of .git,
// nothing that git ignores, and no path that leaves the repository.
func (r *Repo) List(ctx context.Context, v Version) (map[string]Entry, error) {
	args, known := map[string][]string{
		OnDisk:   {"ls-files", "-z", "-v", "--stage", "--cached", "--others", "--exclude-standard"},
		InIndex:  {"ls-files", "-z", "--stage"},
		InCommit: {"ls-tree", "-z", "-r", v.Commit},
	}[v.Kind]
	if !known {
		return nil, errUnknownOutput
	}
	out, err := r.git.run(ctx, "", args...)
	entries := map[string]Entry{}
	for _, line := range splitNUL(out) {
		entry := parseListed(v.Kind, line)
		entries[entry.Path] = entry
	}
	return entries, r.explainPartialClone(ctx, err)
}

// parseListed parses a line of ls-files or ls-tree, for a kind of Version. The line is
// "? PATH" for an untracked file, and otherwise some words, a tab and the path.
func parseListed(kind, line string) Entry {
	if path, untracked := strings.CutPrefix(line, "? "); untracked {
		if dir, isRepository := strings.CutSuffix(path, "/"); isRepository {
			return Entry{File: newFile(dir, ModeSubmodule, "")}
		}
		return Entry{File: newFile(path, ModeRegular, "")}
	}
	about, path, _ := strings.Cut(line, "\t")
	words := strings.Fields(about + " - - -")
	switch kind {
	case InCommit: // MODE TYPE OBJECT
		return Entry{File: newFile(path, words[0], words[2])}
	case InIndex: // MODE OBJECT STAGE
		return Entry{File: newFile(path, words[0], words[1])}
	}
	tag := words[0] // TAG MODE OBJECT STAGE
	return Entry{
		File:            newFile(path, words[1], words[2]),
		SkipWorktree:    strings.EqualFold(tag, "S"),
		AssumeUnchanged: tag == strings.ToLower(tag),
	}
}

// FromDisk returns the file that is on disk at the path of git's copy, to be
// read as git would store it.
func (r *Repo) FromDisk(stored File, a Attributes) File {
	return File{Path: stored.Path, Mode: stored.Mode, conversion: r.conversionFor(a, stored.Object)}
}

// maxWalked is the most tracked files for which ListSome also looks for untracked ones.
const maxWalked = 10_000

// ListSome is like List, but returns only the paths that choose picks. In a huge
// working tree, choose is offered no untracked files, because git must read every
// directory to find them.
func (r *Repo) ListSome(
	ctx context.Context, v Version, choose func(paths []string) []string,
) (map[string]Entry, error) {
	entries := map[string]Entry{}
	if v.Kind == OnDisk {
		out, err := r.git.run(ctx, "", "ls-files", "-z", "-v", "--stage")
		if lines := splitNUL(out); err == nil && len(lines) > maxWalked {
			paths := make([]string, len(lines)) // git sorts them, which the search below needs
			for i, line := range lines {
				_, paths[i], _ = strings.Cut(line, "\t")
			}
			for _, path := range choose(paths) {
				if i, found := slices.BinarySearch(paths, path); found {
					entries[path] = parseListed(OnDisk, lines[i])
				}
			}
			return entries, nil
		}
	}
	all, err := r.List(ctx, v)
	for _, path := range choose(slices.Sorted(maps.Keys(all))) {
		entries[path] = all[path]
	}
	return entries, err
}
