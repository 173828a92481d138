package repo

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
)

// The names of files that say something about all that is in their directory.
const (
	GrokIgnore  = ".grokignore"
	ReviewRules = "REVIEW.md"
	AgentRules  = "AGENTS.md"
	ClaudeRules = "CLAUDE.md"
)

// directoryFileGlobs matches those names, and git's own, at any depth. There are
// few globs, since git tries each on every path.
var directoryFileGlobs = []string{":(glob)**/.g*", ":(glob)**/[RAC]*.md"}

// InParents returns a version's files that have one of names, and lie in a directory
// above one of paths. names must be among those above, or git's own.
//
// For the disk it also returns the index's copy of a file that is not there, as
// in a sparse checkout.
func (r *Repo) InParents(ctx context.Context, v Version, paths []string, names ...string) (files []File, err error) {
	if v.Kind == OnDisk {
		files, v.Kind = InParentsOnDisk(r.Root, paths, names...), InIndex
	}
	if r.directoryFiles[v] == nil {
		listed, err := r.listDirectoryFiles(ctx, v)
		if err != nil {
			return nil, err
		}
		r.directoryFiles[v] = listed
	}
	dirs, onDisk := dirsAbove(paths), files
	for _, f := range r.directoryFiles[v] {
		if dirs[path.Dir(f.Path)] && slices.Contains(names, path.Base(f.Path)) && !slices.ContainsFunc(onDisk, func(other File) bool { return other.Path == f.Path }) {
			files = append(files, f)
		}
	}
	return files, nil
}

// ListAhead starts the listings that InParents will need of some versions, so that
// they run beside other work. It does so only in a huge repository, where they are
// slow. wait must be called before r is closed. A listing that fails is left to
// InParents, which reports that.
func (r *Repo) ListAhead(ctx context.Context, versions ...Version) (wait func()) {
	const hugeIndex = 1 << 20 // about 10,000 files
	if info, err := os.Stat(filepath.Join(r.gitDir, "index")); err != nil || info.Size() < hugeIndex {
		return func() {}
	}
	other := r.Copy()
	var listing sync.WaitGroup
	listing.Go(func() {
		for _, v := range versions {
			if files, err := other.listDirectoryFiles(ctx, v); err == nil {
				other.directoryFiles[v] = files
			}
		}
	})
	return func() {
		listing.Wait()
		maps.Copy(r.directoryFiles, other.directoryFiles)
		r.emptyTree = cmp.Or(r.emptyTree, other.emptyTree)
	}
}

// InParentsOnDisk is InParents for any directory, whatever git tracks or ignores there.
func InParentsOnDisk(root string, paths []string, names ...string) (files []File) {
	for _, dir := range slices.Sorted(maps.Keys(dirsAbove(paths))) {
		for _, name := range names {
			if name = path.Join(dir, name); exists(filepath.Join(root, name)) && !behindLink(root, name) {
				files = append(files, File{Path: name, Mode: ModeRegular})
			}
		}
	}
	return files
}

func (r *Repo) listDirectoryFiles(ctx context.Context, v Version) ([]File, error) {
	files := []File{}
	if v.Kind == InIndex {
		out, err := r.git.run(ctx, "", append([]string{"ls-files", "-z", "--stage", "--"}, directoryFileGlobs...)...)
		for _, line := range fields(out) {
			files = append(files, parseListed(InIndex, line).File)
		}
		return files, err
	}
	empty, err := r.EmptyTree(ctx)
	if err != nil {
		return nil, err
	}
	// Unlike ls-tree, diff-tree takes globs.
	listed, err := r.diff(ctx, append([]string{"diff-tree", "-r", "--raw", "-z", empty, v.Commit, "--"}, directoryFileGlobs...))
	for _, c := range listed {
		files = append(files, c.New)
	}
	return files, err
}

func dirsAbove(paths []string) map[string]bool {
	dirs := map[string]bool{}
	for _, name := range paths {
		for dir := path.Dir(name); !dirs[dir]; dir = path.Dir(dir) {
			dirs[dir] = true
		}
	}
	return dirs
}
