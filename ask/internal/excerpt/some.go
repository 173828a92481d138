package excerpt

import (
	"context"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/repo"
)

// A lister returns the files of a version that Files may read.
type lister func(*repo.Repo, context.Context, repo.Version) (map[string]repo.Entry, error)

// OpenSome is OpenFiles for only the paths that choose picks, which it also
// returns. In a huge repository that is far quicker, since git is asked for
// the attributes of no others. Those count as unlisted, and cannot be read.
func OpenSome(ctx context.Context, source Source, host repo.Host, choose func(paths []string) []string) (_ *Files, chosen []string, _ error) {
	f, err := openFiles(ctx, source, host, func(r *repo.Repo, ctx context.Context, v repo.Version) (map[string]repo.Entry, error) {
		all, err := r.ListQuickly(ctx, v)
		chosen = choose(slices.Collect(maps.Keys(all)))
		listed := map[string]repo.Entry{}
		for _, name := range chosen {
			listed[name] = all[name]
		}
		return listed, err
	})
	return f, chosen, err
}
