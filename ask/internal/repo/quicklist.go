package repo

import "context"

// maxWalked is how many tracked files make a working tree too large to walk.
const maxWalked = 10_000

// ListQuickly is List, but in a huge working tree it leaves out untracked
// files. To find those, git must read every directory.
func (r *Repo) ListQuickly(ctx context.Context, v Version) (map[string]Entry, error) {
	if v.Kind != OnDisk {
		return r.List(ctx, v)
	}
	out, err := r.git.run(ctx, "", "ls-files", "-z", "-v", "--stage")
	lines := fields(out)
	if err != nil || len(lines) <= maxWalked {
		return r.List(ctx, v)
	}
	entries := make(map[string]Entry, len(lines))
	for _, line := range lines {
		entry := parseListed(OnDisk, line)
		entries[entry.Path] = entry
	}
	return entries, nil
}
