package excerpt

import (
	"context"
	"fmt"
	"path"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// FindGrokIgnored returns those paths that the .grokignore files of any of some
// versions name. Each version is judged alone, so that none can undo another's rule.
func FindGrokIgnored(ctx context.Context, r *repo.Repo, paths []string, versions ...repo.Version) (map[string]bool, error) {
	all := map[string]bool{}
	for _, v := range versions {
		files, err := r.Above(ctx, v, paths, repo.GrokIgnore)
		if err != nil {
			return nil, err
		}
		texts, err := readIgnoreFiles(files, func(f repo.File) (string, error) { return r.Read(ctx, f, repo.MaxFileBytes) })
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

// isGrokIgnoredInFolder is for a directory outside any repository. It is also
// true if the rules cannot be read.
func isGrokIgnoredInFolder(ctx context.Context, host repo.Host, root, name string) bool {
	files := repo.AboveOnDisk(root, []string{name}, repo.GrokIgnore)
	texts, err := readIgnoreFiles(files, func(f repo.File) (string, error) { return repo.ReadDisk(root, f.Path, repo.MaxFileBytes) })
	if err != nil {
		return true
	}
	ignored, err := repo.MatchIgnoreFiles(ctx, host, texts, true, []string{name})
	return err != nil || ignored[name]
}

// readIgnoreFiles returns each file's text by its directory. Git would pass over
// a link or UTF-16 in silence, and all that the file names would then be sent.
func readIgnoreFiles(files []repo.File, read func(repo.File) (string, error)) (map[string]string, error) {
	texts := map[string]string{}
	for _, f := range files {
		data, err := read(f)
		doc, why := DecodeRead(f.Path, data, err)
		if !f.IsRegular() {
			why = Link
		}
		if why != "" {
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf("%.200q cannot be obeyed (%s), so nothing was sent. Make it a plain text file.", f.Path, why.Reason(f.Path)))
		}
		texts[path.Dir(f.Path)] = doc.Text
	}
	return texts, nil
}
