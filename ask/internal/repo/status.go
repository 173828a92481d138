package repo

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Status is the uncommitted work in a working tree.
type Status struct {
	// Staged leads from HEAD to the index.
	Staged []Change
	// Unstaged leads from the index to the disk, untracked files included.
	Unstaged []Change
}

// Status finds the uncommitted work.
func (r *Repo) Status(ctx context.Context) (s Status, err error) {
	out, err := r.git.run(ctx, "", "status", "--porcelain=v2", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return s, r.blamePartialClone(ctx, err)
	}
	submodules, err := r.submodules(ctx, out)
	if err != nil {
		return s, err
	}
	unstaged, anyStaged, err := parseStatus(out)
	if err != nil {
		return s, err
	}
	for i := range unstaged {
		if c := &unstaged[i]; c.Untracked {
			r.inspectUntracked(ctx, c)
		}
	}
	if s.Unstaged, err = r.allowForFilters(ctx, r.inspectSubmodules(ctx, unstaged, submodules)); err != nil || !anyStaged {
		return s, err
	}
	head, err := r.HeadOrEmpty(ctx)
	if err == nil {
		s.Staged, err = r.Staged(ctx, head)
	}
	return s, err
}

// parseStatus reads git's porcelain format 2, made without renames, as changes
// from the index to the disk.
func parseStatus(out string) (unstaged []Change, anyStaged bool, err error) {
	for _, entry := range fields(out) {
		kind, _, _ := strings.Cut(entry, " ")
		count := map[string]int{"#": 2, "?": 2, "1": 9, "u": 11}[kind]
		words := strings.SplitN(entry, " ", count)
		if count == 0 || len(words) != count || count > 2 && len(words[1]) != 2 {
			return nil, false, errUnknownOutput
		}
		switch path := words[count-1]; kind {
		case "?":
			path = strings.TrimSuffix(path, "/")
			unstaged = append(unstaged, Change{Path: path, New: newFile(path, ModeRegular, ""), Untracked: true})
		case "u": // u XY SUB MODE1 MODE2 MODE3 DISKMODE OBJECT1 OBJECT2 OBJECT3; ours is 2
			anyStaged = true
			unstaged = append(unstaged, Change{Path: path, Old: newFile(path, words[4], words[8]), New: newFile(path, words[6], ""), Problem: Unmerged})
		case "1": // 1 XY SUB HEADMODE INDEXMODE DISKMODE HEADOBJECT INDEXOBJECT
			anyStaged = anyStaged || words[1][0] != '.'
			c := Change{Path: path, Old: newFile(path, words[4], words[7]), New: newFile(path, words[5], "")}
			if words[1][1] != '.' && (c.Old.Exists() || c.New.Exists()) {
				unstaged = append(unstaged, c)
			}
		}
	}
	return unstaged, anyStaged, nil
}

// inspectUntracked finds out what git does not say of an untracked path. Git
// lists a directory only if it is a repository.
func (r *Repo) inspectUntracked(ctx context.Context, c *Change) {
	full := filepath.Join(r.Root, c.Path)
	switch info, err := os.Lstat(full); {
	case err != nil: // reading it will fail too
	case info.IsDir() && SameRepository(ctx, r.Root, full, r.host):
		c.New, c.Problem = File{}, OwnWorktree
	case info.IsDir():
		c.Path, c.New, c.Problem = c.Path+"/", File{}, NestedRepository
	case info.Mode()&os.ModeSymlink != 0:
		c.New.Mode = ModeLink
	case info.Mode()&0o100 != 0:
		c.New.Mode = ModeExecutable
	}
}

// submodules lists those in the index, whether or not .gitmodules names them.
// Listing a large index is slow, so it is done only if HEAD's directories or
// git's status show a submodule's mode.
func (r *Repo) submodules(ctx context.Context, status string) (all []File, err error) {
	dirs, err := r.git.run(ctx, "", "ls-tree", "-z", "-r", "-d", "HEAD")
	if err == nil && !strings.Contains(dirs+status, ModeSubmodule+" ") {
		return nil, nil
	}
	out, err := r.git.run(ctx, "", "ls-files", "-z", "--stage")
	for entry := range strings.SplitSeq(out, "\x00") {
		if strings.HasPrefix(entry, ModeSubmodule) {
			all = append(all, parseListed(InIndex, entry).File)
		}
	}
	return all, err
}

// inspectSubmodules gives each changed submodule the commit that it is at, and
// adds those with uncommitted work. Git's own check for that would run the
// submodule's filters, so each is opened as a repository of its own.
func (r *Repo) inspectSubmodules(ctx context.Context, changes []Change, submodules []File) []Change {
	for _, recorded := range submodules {
		if !slices.ContainsFunc(changes, func(c Change) bool { return c.Path == recorded.Path }) {
			changes = append(changes, Change{Path: recorded.Path, Old: recorded, New: newFile(recorded.Path, ModeSubmodule, "")})
		}
	}
	for i := range changes {
		c := &changes[i]
		if c.New.Mode != ModeSubmodule {
			continue
		}
		commit, edited := r.inspectSubmodule(ctx, c.Path)
		c.New.Object = cmp.Or(commit, c.Old.Object)
		if edited {
			c.Problem = cmp.Or(c.Problem, EditedSubmodule)
		}
	}
	return slices.DeleteFunc(changes, func(c Change) bool { return c.Old == c.New && c.Problem == 0 })
}

// inspectSubmodule counts a submodule that cannot be read as edited. The commit
// is empty for one that is not checked out.
func (r *Repo) inspectSubmodule(ctx context.Context, path string) (commit string, edited bool) {
	dir := filepath.Join(r.Root, path)
	if !exists(filepath.Join(dir, ".git")) {
		return "", false
	} else if root, err := Root(ctx, dir, r.host); err != nil || !sameFile(root, dir) {
		return "", true
	}
	inner, err := Open(ctx, dir, r.host)
	if err != nil {
		return "", true
	}
	defer inner.Close()
	commit, errCommit := inner.Commit(ctx, "HEAD")
	status, errStatus := inner.Status(ctx)
	return commit, errCommit != nil || errStatus != nil || len(status.Staged)+len(status.Unstaged) > 0
}
