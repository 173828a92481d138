package excerpt

import (
	"context"
	"fmt"
	"path"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// FindGrokIgnored returns those paths that the .grokignore files of any of some
// versions name. Each version is judged alone, so that none can undo another's rule.
func FindGrokIgnored(ctx context.Context, r *repo.Repo, paths []string, versions ...repo.Version) (map[string]bool, error) {
	all := map[string]bool{}
	for _, v := range versions {
		files, err := r.InParents(ctx, v, paths, repo.GrokIgnore)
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

// isGrokIgnoredInFolder is for an absolute path outside any repository, where the
// files in every directory above it count. It is also true if one cannot be read.
func isGrokIgnoredInFolder(ctx context.Context, host repo.Host, full string) bool {
	root, name := "/", strings.TrimPrefix(full, "/")
	files := repo.InParentsOnDisk(root, []string{name}, repo.GrokIgnore)
	texts, err := readIgnoreFiles(files, func(f repo.File) (string, error) { return repo.ReadDisk(root, f.Path, repo.MaxFileBytes) })
	if err != nil {
		return true
	}
	ignored, err := repo.MatchIgnoreFiles(ctx, host, texts, true, []string{name})
	return err != nil || ignored[name]
}

// readIgnoreFiles returns each file's text by its directory. Git would pass over
// a link, UTF-16 or CR line ends in silence, and all that the file names would then be sent.
func readIgnoreFiles(files []repo.File, read func(repo.File) (string, error)) (map[string]string, error) {
	texts := map[string]string{}
	for _, f := range files {
		data, err := read(f)
		doc, why := DecodeRead(f.Path, data, err)
		if !f.IsRegular() {
			why = Link
		}
		if why != "" {
			cure := "Make it a plain text file."
			if !f.OnDisk() {
				cure = "That is git's copy: commit a plain text file in its place, in the base too."
			}
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf("%.200q cannot be obeyed (%s), so nothing was sent. %s", f.Path, why.Reason(f.Path), cure))
		}
		texts[path.Dir(f.Path)] = strings.ReplaceAll(doc.Text, "\r", "\n")
	}
	return texts, nil
}
