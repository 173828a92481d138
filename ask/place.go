package ask

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// A Place says which directory is meant.
type Place struct {
	// Path is the caller's choice. Without one it is Workspace, and without
	// that the working directory.
	Path string
	// Workspace is where the client says it works, if it does. Nothing outside
	// it and its repository's worktrees can then be named.
	Workspace string
	// OtherWorkspaces, if set, are further directories that Path may name in that way.
	OtherWorkspaces *[]string
}

// resolve returns the directory with no symlink in it, and the top of its
// repository, or "" if it is in none.
func (p Place) resolve(ctx context.Context, s Settings) (dir, root string, err error) {
	here, _ := os.Getwd() // if it is gone, only an absolute path will do
	dir, err = filepath.EvalSymlinks(s.absolute(cmp.Or(p.Workspace, here), p.Path))
	if info, missing := os.Stat(dir); err != nil || missing != nil || !info.IsDir() {
		return "", "", model.Fail(model.CodeInvalidInput, "The path is not a directory that exists. Give one in the repository.")
	}
	if p.Workspace != "" && p.Path != "" {
		holdsDir := func(workspace string) bool { return checkInWorkspace(ctx, s, workspace, dir) == nil }
		err := checkInWorkspace(ctx, s, p.Workspace, dir)
		if err != nil && (p.OtherWorkspaces == nil || !slices.ContainsFunc(*p.OtherWorkspaces, holdsDir)) {
			return "", "", err
		}
	}
	if root, err = repo.Root(ctx, dir, s.host()); root != "" {
		relative, _ := repo.Relative(root, dir)
		dir = filepath.Join(root, repo.Respell(root, relative))
	}
	return dir, root, err
}

// checkInWorkspace allows the workspace, its repository, and that repository's
// other worktrees.
func checkInWorkspace(ctx context.Context, s Settings, workspace, dir string) error {
	home, homeRoot, err := Place{Path: workspace}.resolve(ctx, s)
	if err != nil {
		return err
	} else if _, inside := repo.Relative(cmp.Or(homeRoot, home), dir); inside {
		return nil
	}
	if homeRoot != "" {
		if root, _ := repo.Root(ctx, dir, s.host()); root != "" && repo.SameRepository(ctx, homeRoot, root, s.host()) {
			return nil
		}
	}
	return model.Fail(model.CodeOutsideWorkspace, "The path is outside the workspace and its repository; nothing was read. Open a task there instead.")
}

// absolute reads path as a shell in dir would.
func (s Settings) absolute(dir, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(s.Home, rest)
	} else if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
