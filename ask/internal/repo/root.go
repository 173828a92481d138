package repo

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// Root returns the top of the working tree that holds dir, or "" if none does.
func Root(ctx context.Context, dir string, host Host) (string, error) {
	root, err := newGit(dir, host).line(ctx, "rev-parse", "--show-toplevel")
	if err == ErrNotRepository {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// With core.worktree, a repository can claim any directory as its own.
	if _, inside := Relative(root, dir); !inside || !exists(filepath.Join(root, ".git")) {
		return "", model.Fail(model.CodeNotARepository,
			"This repository's core.worktree setting names another directory. Unset it.")
	}
	return root, nil
}

// Relative returns path relative to dir, if path is dir or lies under it. Directories
// are compared by identity, since a file system may ignore case.
func Relative(dir, path string) (relative string, inside bool) {
	for above := path; ; above = filepath.Dir(above) {
		if above == dir || sameFile(above, dir) {
			relative, err := filepath.Rel(above, path)
			return relative, err == nil
		} else if above == filepath.Dir(above) {
			return "", false
		}
	}
}

// SameRepository reports whether two directories are the tops of worktrees of
// one repository.
func SameRepository(ctx context.Context, a, b string, host Host) bool {
	return sameFile(sharedGitDir(ctx, a, host), sharedGitDir(ctx, b, host))
}

// sharedGitDir returns the git directory that all worktrees of root's repository share,
// or "". A .git file can claim any repository, so a linked worktree counts only if the
// repository's own gitdir file points back to it.
func sharedGitDir(ctx context.Context, root string, host Host) string {
	own, err := newGit(root, host).line(ctx, "rev-parse", "--absolute-git-dir")
	dotGit := filepath.Join(root, ".git")
	if err != nil {
		return ""
	} else if sameFile(own, dotGit) {
		return own
	}
	content, _ := os.ReadFile(filepath.Join(own, "gitdir"))
	back := strings.TrimSuffix(string(content), "\n")
	if !filepath.IsAbs(back) {
		back = filepath.Join(own, back)
	}
	if !sameFile(back, dotGit) || filepath.Base(filepath.Dir(own)) != "worktrees" {
		return ""
	}
	return filepath.Dir(filepath.Dir(own))
}

// sameFile reports whether two paths name one file. A symlink is not its target.
func sameFile(a, b string) bool {
	first, errFirst := os.Lstat(a)
	second, errSecond := os.Lstat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}

// behindLink reports whether a directory above a file is a symlink on disk.
func behindLink(root, name string) bool {
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if isLink(filepath.Join(root, dir)) {
			return true
		}
	}
	return false
}

// Identify returns stable names for a working tree and for the repository that it
// belongs to. In CI, where the checkout's path may differ from run to run, both are the
// project's name.
func Identify(ctx context.Context, root string, host Host) (repository, worktree string) {
	checkoutVariables := map[string]string{
		"GITHUB_REPOSITORY": "GITHUB_WORKSPACE",
		"CI_PROJECT_PATH":   "CI_PROJECT_DIR",
	}
	for project, checkout := range checkoutVariables {
		if name := host.getenv(project); name != "" && sameFile(root, host.getenv(checkout)) {
			return name, name
		}
	}
	return cmp.Or(sharedGitDir(ctx, root, host), root), root
}
