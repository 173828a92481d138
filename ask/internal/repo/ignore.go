package repo

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strconv"
)

// MatchIgnoreFiles returns those paths that some files in gitignore's syntax
// name. texts holds each file's text by its directory.
//
// Git does the matching, so that the syntax is exactly its own. It is given an
// empty repository, in which no other ignore file applies.
func MatchIgnoreFiles(ctx context.Context, host Host, texts map[string]string, ignoreCase bool, paths []string) (map[string]bool, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	scratch, err := makeScratchDir(host)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	files := map[string]string{"git/HEAD": "ref: refs/heads/main\n", "git/objects/.keep": "", "git/refs/.keep": ""}
	for dir, text := range texts {
		files[path.Join("tree", dir, ".gitignore")] = text
	}
	if err := writeScratchFiles(scratch, files); err != nil {
		return nil, err
	}
	tree := filepath.Join(scratch, "tree")
	g := newGit(tree, host).with("GIT_DIR="+filepath.Join(scratch, "git"), "GIT_WORK_TREE="+tree)
	g.settings = append(g.settings, "core.excludesFile", os.DevNull, "core.ignoreCase", strconv.FormatBool(ignoreCase))
	return Rules{git: g}.Ignored(ctx, paths)
}

// IgnoresCase reports whether the repository is on a file system that does.
func (r *Repo) IgnoresCase() bool { return r.setting("core.ignorecase") == "true" }

// Host returns the machine that the repository was opened on.
func (r *Repo) Host() Host { return r.host }
