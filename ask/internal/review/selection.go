package review

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

const maxPatterns = 100

// A selection holds the caller's --only, --exclude and --include, resolved against the root.
type selection struct {
	only, exclude []repo.Pattern
	include       []string
}

func newSelection(ctx context.Context, r *repo.Repo, req Request) (s selection, err error) {
	read := func(flag string, typed []string) ([]repo.Pattern, error) {
		all, err := patterns(r.Root, req.Dir, flag, typed)
		if err != nil {
			return nil, err
		}
		return r.PatternsAsListed(ctx, all)
	}
	if len(req.Only)+len(req.Exclude)+len(req.Include) > maxPatterns {
		return s, invalid(fmt.Sprintf(
			"That is over the limit of %d paths. Name directories, or use globs.", maxPatterns))
	} else if s.only, err = read("--only", req.Only); err != nil {
		return s, err
	} else if s.exclude, err = read("--exclude", req.Exclude); err != nil {
		return s, err
	}
	included, err := read("--include", req.Include)
	for _, p := range included {
		name := fromRoot(p)
		_, errRead := repo.ReadDisk(r.Root, name, 0) // only to see that it can be read
		if errRead != nil && errRead != repo.ErrTooLarge || excerpt.InGitDir(name) {
			return s, invalid(fmt.Sprintf(
				"--include %.200q is not a readable file of the working tree. "+
					"Name files, not directories or links.",
				name))
		} else if repo.MatchesAny(s.exclude, name) {
			return s, invalid(fmt.Sprintf(
				"%.200q is both included and excluded. Leave one of them out.", name))
		} else if !slices.Contains(s.include, name) {
			s.include = append(s.include, name)
		}
	}
	return s, err
}

func fromRoot(p repo.Pattern) string { return path.Join(string(p.Dir), string(p.Text)) }

// patterns resolves the paths and globs that were given to flag in the directory dir.
//
// Most are relative to dir. An absolute path may lie in the repository, or may start at
// its root as in .gitignore. A path that starts with dir itself, as the paths in a
// result do, is also taken from the root unless it exists under dir. A name that exists
// on disk is never treated as a glob.
func patterns(root, dir, flag string, typed []string) (all []repo.Pattern, err error) {
	for _, text := range typed {
		if strings.TrimSpace(text) == "" {
			return nil, invalid(flag + " is blank. Give a path or a glob.")
		}
		from := dir
		isOnDisk := func(name string) bool { return exists(root, from, name) }
		if !isOnDisk(text) {
			text = strings.TrimSpace(text)
		}
		first, _, _ := strings.Cut(text, "/")
		switch text = path.Clean(text); {
		case path.IsAbs(text):
			if parent, err := filepath.EvalSymlinks(path.Dir(text)); err == nil {
				text = path.Join(parent, path.Base(text))
			}
			top, _, _ := strings.Cut(text[1:], "/")
			if relative, inside := repo.Relative(root, text); inside {
				from, text = ".", relative
			} else if top != "" && exists(root, top) {
				from, text = ".", "."+text
			}
		case !filepath.IsLocal(text):
			from, text = ".", path.Join(dir, text)
		case strings.HasPrefix(text+"/", dir+"/") && !isOnDisk(first):
			from = "."
		case first == ".": // ./*.go means this directory alone
			text = "./" + text
		}
		if !filepath.IsLocal(text) {
			return nil, model.Fail(model.CodeOutsideWorkspace, fmt.Sprintf(
				"%s %.200q is outside the repository; nothing was sent. Name a path inside it.",
				flag, text))
		} else if _, err := path.Match(text, ""); err != nil && !isOnDisk(text) {
			return nil, invalid(fmt.Sprintf(
				"%s %.200q is not a valid glob. Check its brackets.", flag, text))
		}
		all = append(all, repo.Pattern{
			Dir:     repo.Name(from),
			Text:    repo.Name(repo.Respell(filepath.Join(root, from), text)),
			Literal: isOnDisk(text),
		})
	}
	return all, nil
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// touches reports whether a pattern matches either path of a change.
func touches(p repo.Pattern, c repo.Change) bool {
	return p.Matches(c.Path) || c.Renamed() && p.Matches(c.Old.Path)
}

// selects reports whether the caller wants a change reviewed. A file that is moved to
// an excluded path is still selected, or any code could escape review by moving.
func (s selection) selects(c repo.Change) bool {
	if slices.Contains(s.include, c.Path) {
		return true
	}
	excluded := s.excludes(c.Path) && (!c.Renamed() || s.excludes(c.Old.Path))
	touchesIt := func(p repo.Pattern) bool { return touches(p, c) }
	return !excluded && (len(s.only) == 0 || slices.ContainsFunc(s.only, touchesIt))
}

func (s selection) excludes(file string) bool { return repo.MatchesAny(s.exclude, file) }

// withIncluded adds the included files that are not among changes, as new ones.
func (s selection) withIncluded(changes []repo.Change) []repo.Change {
	for _, name := range s.include {
		if !slices.ContainsFunc(changes, func(c repo.Change) bool { return c.Path == name }) {
			file := repo.File{Path: name, Mode: repo.ModeRegular}
			added := repo.Change{Path: name, New: file, Untracked: true}
			changes = append(slices.Clip(changes), added)
		}
	}
	return changes
}

// check returns an error if an --only matches no change, and a warning if an --exclude
// matches none.
func (s selection) check(changes []repo.Change) (warnings []string, err error) {
	unmatched := func(all []repo.Pattern) (names []string) {
		for _, p := range all {
			if !slices.ContainsFunc(changes, func(c repo.Change) bool { return touches(p, c) }) {
				names = append(names, fromRoot(p))
			}
		}
		return names
	}
	if names := unmatched(s.only); names != nil {
		return nil, invalid(fmt.Sprintf(
			"--only %s matches no changed file, of %d in this scope; nothing was sent. "+
				"Check the path, or choose another scope; a preview lists the changes.",
			quoteSome(names), len(changes)))
	} else if len(s.only) > 0 && !slices.ContainsFunc(changes, s.selects) {
		return nil, invalid(
			"--exclude leaves out all that --only matches; nothing was sent. Change one of them.")
	} else if names := unmatched(s.exclude); names != nil {
		warnings = []string{fmt.Sprintf("--exclude %s matches no changed file.", quoteSome(names))}
	}
	return warnings, nil
}
