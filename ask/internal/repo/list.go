package repo

import (
	"context"
	"strings"
)

// An Entry is a file in a listing. In one of the disk, its Object is git's
// copy, if it is tracked.
type Entry struct {
	File
	// With one of these flags, git has been told not to look at the file on disk.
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
	for _, line := range fields(out) {
		entry := parseListed(v.Kind, line)
		entries[entry.Path] = entry
	}
	return entries, r.blamePartialClone(ctx, err)
}

// parseListed reads "? PATH" for an untracked file, or else some words, a tab
// and the path.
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
		File:         newFile(path, words[1], words[2]),
		SkipWorktree: strings.EqualFold(tag, "S"), AssumeUnchanged: tag == strings.ToLower(tag),
	}
}

// FromDisk returns the file that is on disk at the path of git's copy, to be
// read as git would store it.
func (r *Repo) FromDisk(stored File, a Attributes) File {
	return File{Path: stored.Path, Mode: stored.Mode, conversion: r.conversionFor(a, stored.Object)}
}
