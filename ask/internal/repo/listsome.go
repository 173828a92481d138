package repo

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// maxWalked is how many tracked files make a working tree too large to walk.
const maxWalked = 10_000

// ListSome is List for only the paths that choose picks. In a huge working
// tree choose is not offered untracked files, since git must read every
// directory to find those.
func (r *Repo) ListSome(ctx context.Context, v Version, choose func(paths []string) []string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	if v.Kind == OnDisk {
		out, err := r.git.run(ctx, "", "ls-files", "-z", "-v", "--stage")
		if lines := fields(out); err == nil && len(lines) > maxWalked {
			paths := make([]string, len(lines)) // which git has sorted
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
