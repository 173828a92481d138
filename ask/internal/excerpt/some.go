package excerpt

import (
	"context"

	"codex-grok-mcp/ask/internal/repo"
)

// A lister returns the files of a version that Files may read.
type lister func(*repo.Repo, context.Context, repo.Version) (map[string]repo.Entry, error)

// OpenSome is OpenFiles for only the paths that choose picks, which it also
// returns. In a huge repository that is far quicker, since git is asked for
// the attributes of no others. Those count as unlisted, and cannot be read.
// r is the source's repository, and is only copied.
func OpenSome(ctx context.Context, source Source, r *repo.Repo, choose func(paths []string) []string) (_ *Files, chosen []string, _ error) {
	f, err := openFiles(ctx, source, r.Copy(), func(r *repo.Repo, ctx context.Context, v repo.Version) (map[string]repo.Entry, error) {
		return r.ListSome(ctx, v, func(paths []string) []string {
			chosen = choose(paths)
			return chosen
		})
	})
	return f, chosen, err
}
