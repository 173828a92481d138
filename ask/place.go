package ask

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// A Place says which directory a request is about. The zero value is the working directory.
type Place struct {
	// Path is the directory that was asked for, and may be relative to Workspace. If it
	// is empty, Workspace is used, or else the working directory.
	Path string
	// Workspace, if set, is the directory that the client works in. Path must then be
	// inside it, its repository, or another worktree of that repository.
	Workspace string
	// OtherWorkspaces, if set, are further workspaces that Path may be in.
	OtherWorkspaces *[]string
}

// resolve returns the place's directory with symbolic links resolved, and the root of
// its repository, or "" if it is in none.
func (p Place) resolve(ctx context.Context, s Settings) (dir, root string, err error) {
	here, _ := os.Getwd() // if this fails, only an absolute path resolves
	dir, err = filepath.EvalSymlinks(s.absolute(cmp.Or(p.Workspace, here), p.Path))
	if info, missing := os.Stat(dir); err != nil || missing != nil || !info.IsDir() {
		return "", "", model.Fail(model.CodeInvalidInput,
			"The path is not a directory that exists. Give one in the repository.")
	}
	if p.Workspace != "" && p.Path != "" {
		holdsDir := func(other string) bool { return checkInWorkspace(ctx, s, other, dir) == nil }
		err := checkInWorkspace(ctx, s, p.Workspace, dir)
		others := cmp.Or(p.OtherWorkspaces, new([]string))
		if err != nil && !slices.ContainsFunc(*others, holdsDir) {
			return "", "", err
		}
	}
	if root, err = repo.Root(ctx, dir, s.host()); root != "" {
		relative, _ := repo.Relative(root, dir)
		dir = filepath.Join(root, repo.Respell(root, relative))
	}
	return dir, root, err
}

// resolveRepository is resolve for a place that must be in a repository.
func (p Place) resolveRepository(ctx context.Context, s Settings) (dir, root string, err error) {
	if dir, root, err = p.resolve(ctx, s); err == nil && root == "" {
		err = repo.ErrNotRepository
	}
	return dir, root, err
}

// checkInWorkspace fails unless dir is in the workspace, in its repository, or in another
// worktree of that repository.
func checkInWorkspace(ctx context.Context, s Settings, workspace, dir string) error {
	home, homeRoot, err := Place{Path: workspace}.resolve(ctx, s)
	if err != nil {
		return err
	} else if _, inside := repo.Relative(cmp.Or(homeRoot, home), dir); inside {
		return nil
	}
	if homeRoot != "" {
		root, _ := repo.Root(ctx, dir, s.host())
		if root != "" && repo.SameRepository(ctx, homeRoot, root, s.host()) {
			return nil
		}
	}
	return model.Fail(model.CodeOutsideWorkspace,
		"The path is outside the workspace and its repository; nothing was read. "+
			"Open a task there instead.")
}

// absolute resolves path as a shell in dir would, including a leading "~".
func (s Settings) absolute(dir, path string) string {
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		return filepath.Join(s.Home, rest)
	} else if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// CheckFiles applies the rules of a consult to files that will be sent unchanged, as to
// a Bot: each must be inside the place, and neither ignored nor a credential. It
// returns their absolute paths without duplicates, or fails if any is refused. Of s, it
// uses only Home, TempDir and Environ.
func CheckFiles(
	ctx context.Context, s Settings, p Place, names []string,
) (paths []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	dir, root, err := p.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	source := sourceOnDisk(dir, root)
	files, err := excerpt.OpenFiles(ctx, source, s.host())
	if err != nil {
		return nil, err
	}
	defer files.Close()
	for _, name := range names {
		path, err := s.findFile(files, string(source.Root), dir, name)
		if err != nil {
			return nil, err
		} else if why := files.RefuseBytes(ctx, path); why == excerpt.Filtered {
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf(
				"%.200q may hold what git is told not to store; nothing was sent. "+
					"Send a copy without that.",
				name))
		} else if why != "" {
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf(
				"%.200q cannot be sent (%s); nothing was sent. Leave it out.",
				name, why.Reason(path)))
		}
		if path = filepath.Join(string(source.Root), path); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// sourceOnDisk returns the working tree at root, or the plain folder dir if root is empty.
func sourceOnDisk(dir, root string) excerpt.Source {
	if root == "" {
		return excerpt.Source{Root: repo.Name(dir), Version: repo.Version{Kind: excerpt.InFolder}}
	}
	return excerpt.Source{Root: repo.Name(root), Version: repo.Version{Kind: repo.OnDisk}}
}

// findFile turns a file name that was typed in dir into a path relative to root.
func (s Settings) findFile(files *excerpt.Files, root, dir, name string) (string, error) {
	// Resolve links in the directory only. A file that is a link must keep its own
	// name, and not be taken for its target.
	full := s.absolute(dir, name)
	if parent, err := filepath.EvalSymlinks(filepath.Dir(full)); err == nil {
		full = filepath.Join(parent, filepath.Base(full))
	}
	path, inside := repo.Relative(root, full)
	switch info, err := os.Lstat(full); {
	case err != nil && inside && files.Lists(path): // as in a sparse checkout
		return path, nil
	case err != nil:
		return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"There is no file %.200q in %q; nothing was sent. Check the path.", name, dir))
	case info.IsDir():
		return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"There is no file %.200q in %q, only a directory; nothing was sent. "+
				"Name files, not directories, for this.",
			name, dir))
	case !inside:
		return "", errOutside(name, root)
	}
	return respell(files, root, path), nil
}

// respell returns a path relative to root as git spells it, which may differ from what
// was typed on a file system that ignores case.
func respell(files *excerpt.Files, root, path string) string {
	if path = repo.Respell(root, path); files.Lists(path) {
		return path
	}
	return repo.AsListed(root, path, files.Paths())
}

func errOutside(name, root string) error {
	return model.Fail(model.CodeOutsideWorkspace, fmt.Sprintf(
		"%.200q is outside %q; nothing was sent. "+
			"Name files inside it, or work from a place that holds the file.",
		name, root))
}
