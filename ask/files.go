package ask

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// CheckFiles holds files that are to be sent unchanged, as to a Bot, to the
// rules of a consult: inside the place, and neither ignored nor a credential.
// It returns their absolute paths, once each, or fails if any is refused. Of s
// it uses only Home, TempDir and Environ.
func CheckFiles(ctx context.Context, s Settings, p Place, names []string) (paths []string, err error) {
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
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf("%.200q may hold what git is told not to store; nothing was sent. Send a copy without that.", name))
		} else if why != "" {
			return nil, model.Fail(model.CodeNothingSendable, fmt.Sprintf("%.200q cannot be sent (%s); nothing was sent. Leave it out.", name, why.Reason(path)))
		}
		if path = filepath.Join(string(source.Root), path); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths, nil
}

// sourceOnDisk is the repository at root, or the folder dir if root is empty.
func sourceOnDisk(dir, root string) excerpt.Source {
	if root == "" {
		return excerpt.Source{Root: repo.Name(dir), Version: repo.Version{Kind: excerpt.InFolder}}
	}
	return excerpt.Source{Root: repo.Name(root), Version: repo.Version{Kind: repo.OnDisk}}
}

// findFile turns a name that was typed in dir into a path from root.
func (s Settings) findFile(files *excerpt.Files, root, dir, name string) (string, error) {
	// Only the directory is resolved: a link must not rename what it points to.
	full := s.absolute(dir, name)
	if parent, err := filepath.EvalSymlinks(filepath.Dir(full)); err == nil {
		full = filepath.Join(parent, filepath.Base(full))
	}
	path, inside := repo.Relative(root, full)
	switch info, err := os.Lstat(full); {
	case err != nil && inside && files.Lists(path): // as in a sparse checkout
		return path, nil
	case err != nil:
		return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf("There is no file %.200q in %q; nothing was sent. Check the path.", name, dir))
	case info.IsDir():
		return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf("There is no file %.200q in %q, only a directory; nothing was sent. Name files, not directories, for this.", name, dir))
	case !inside:
		return "", errOutside(name, root)
	}
	return respell(files, root, path), nil
}

// respell gives a path from root the spelling by which git knows it.
func respell(files *excerpt.Files, root, path string) string {
	if path = repo.Respell(root, path); files.Lists(path) {
		return path
	}
	return repo.AsListed(root, path, files.Paths())
}

func errOutside(name, root string) error {
	return model.Fail(model.CodeOutsideWorkspace, fmt.Sprintf("%.200q is outside %q; nothing was sent. Name files inside it, or work from a place that holds the file.", name, root))
}
