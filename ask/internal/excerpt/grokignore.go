package excerpt

import (
	"context"
	"fmt"
	"path"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// FindGrokIgnored returns the paths that a .grokignore file names in any of versions. Each
// version is judged alone, so that a "!" rule in one cannot undo a rule in another.
func FindGrokIgnored(
	ctx context.Context, r *repo.Repo, paths []string, versions ...repo.Version,
) (map[string]bool, error) {
	read := func(f repo.File) (string, error) { return r.Read(ctx, f, repo.MaxFileBytes) }
	all := map[string]bool{}
	for _, v := range versions {
		files, err := r.InParents(ctx, v, paths, repo.GrokIgnore)
		if err != nil {
			return nil, err
		}
		texts, err := readIgnoreFiles(files, read)
		if err != nil {
			return nil, err
		}
		ignored, err := repo.MatchIgnoreFiles(ctx, r.Host(), texts, r.IgnoresCase(), paths)
		if err != nil {
			return nil, err
		}
		for name := range ignored {
			all[name] = true
		}
	}
	return all, nil
}

// isGrokIgnoredInFolder reports whether a .grokignore in any directory above an absolute
// path names that path. It also reports true if one of those files cannot be read.
func isGrokIgnoredInFolder(ctx context.Context, host repo.Host, full string) bool {
	root, name := "/", strings.TrimPrefix(full, "/")
	files := repo.InParentsOnDisk(root, []string{name}, repo.GrokIgnore)
	texts, err := readIgnoreFiles(files, func(f repo.File) (string, error) {
		return repo.ReadDisk(root, f.Path, repo.MaxFileBytes)
	})
	if err != nil {
		return true
	}
	ignored, err := repo.MatchIgnoreFiles(ctx, host, texts, true, []string{name})
	return err != nil || ignored[name]
}

// readIgnoreFiles returns the text of each ignore file, by its directory. Git silently
// skips the rules in a link, in UTF-16 or between CR line ends, and what they name would
// then be sent. So a link is refused here, and the other two are converted.
func readIgnoreFiles(
	files []repo.File, read func(repo.File) (string, error),
) (map[string]string, error) {
	texts := map[string]string{}
	for _, f := range files {
		data, err := read(f)
		doc, why := DecodeRead(f.Path, data, err)
		if !f.IsRegular() {
			why = Link
		}
		if why != "" {
			advice := "Make it a plain text file."
			if !f.OnDisk() {
				advice = "That is git's copy: " +
					"commit a plain text file in its place, in the base too."
			}
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf(
				"%.200q cannot be obeyed (%s), so nothing was sent. %s",
				f.Path, why.Reason(f.Path), advice))
		}
		texts[path.Dir(f.Path)] = strings.ReplaceAll(doc.Text, "\r", "\n")
	}
	return texts, nil
}
