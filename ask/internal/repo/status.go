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
	out, err := r.git.run(ctx, "", "status", "--porcelain=v2", "-z",
		"--untracked-files=all", "--no-renames", "--ignore-submodules=dirty")
	if err != nil {
		return s, r.explainPartialClone(ctx, err)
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
	unstaged = r.inspectSubmodules(ctx, unstaged, submodules)
	if s.Unstaged, err = r.compensateForFilters(ctx, unstaged); err != nil || !anyStaged {
		return s, err
	}
	head, err := r.HeadOrEmpty(ctx)
	if err == nil {
		s.Staged, err = r.Staged(ctx, head)
	}
	return s, err
}

// parseStatus parses git's porcelain format 2, without renames, into the changes from
// the index to the disk. anyStaged reports whether the index also differs from HEAD.
func parseStatus(out string) (unstaged []Change, anyStaged bool, err error) {
	for _, entry := range splitNUL(out) {
		kind, _, _ := strings.Cut(entry, " ")
		count := map[string]int{"#": 2, "?": 2, "1": 9, "u": 11}[kind]
		words := strings.SplitN(entry, " ", count)
		if count == 0 || len(words) != count || count > 2 && len(words[1]) != 2 {
			return nil, false, errUnknownOutput
		}
		switch path := words[count-1]; kind {
		case "?":
			path = strings.TrimSuffix(path, "/")
			file := newFile(path, ModeRegular, "")
			unstaged = append(unstaged, Change{Path: path, New: file, Untracked: true})
		case "u": // u XY SUB MODE1 MODE2 MODE3 DISKMODE OBJECT1 OBJECT2 OBJECT3; ours is 2
			anyStaged = true
			ours, onDisk := newFile(path, words[4], words[8]), newFile(path, words[6], "")
			conflict := Change{Path: path, Old: ours, New: onDisk, Problem: Unmerged}
			unstaged = append(unstaged, conflict)
		case "1": // 1 XY SUB HEADMODE INDEXMODE DISKMODE HEADOBJECT INDEXOBJECT
			anyStaged = anyStaged || words[1][0] != '.'
			inIndex, onDisk := newFile(path, words[4], words[7]), newFile(path, words[5], "")
			c := Change{Path: path, Old: inIndex, New: onDisk}
			if words[1][1] != '.' && (c.Old.Exists() || c.New.Exists()) {
				unstaged = append(unstaged, c)
			}
		}
	}
	return unstaged, anyStaged, nil
}

// inspectUntracked fills in the mode of an untracked path, which git does not report.
// Git lists a directory only if it is a repository, so a directory becomes a Problem.
func (r *Repo) inspectUntracked(ctx context.Context, c *Change) {
	full := filepath.Join(r.Root, c.Path)
	switch info, err := os.Lstat(full); {
	case err != nil: // Read will report the failure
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

// submodules lists the submodules in the index, whether or not .gitmodules names them.
// Listing a large index is slow, so it is done only if a submodule's mode appears among
// HEAD's directories or in status, the output of git status.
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
func (r *Repo) inspectSubmodules(
	ctx context.Context, changes []Change, submodules []File,
) []Change {
	for _, recorded := range submodules {
		isThis := func(c Change) bool { return c.Path == recorded.Path }
		if !slices.ContainsFunc(changes, isThis) {
			onDisk := newFile(recorded.Path, ModeSubmodule, "")
			changes = append(changes, Change{Path: recorded.Path, Old: recorded, New: onDisk})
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
	return slices.DeleteFunc(changes, isUnchanged)
}

// inspectSubmodule returns the commit that a submodule is at, or "" if it is not
// checked out, and whether it has uncommitted work. An unreadable submodule counts as
// edited.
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
	hasWork := len(status.Staged)+len(status.Unstaged) > 0
	return commit, errCommit != nil || errStatus != nil || hasWork
}
