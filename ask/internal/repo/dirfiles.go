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

// The names of directory files, which hold rules for everything under their directory.
const (
	GrokIgnore  = ".grokignore"
	ReviewRules = "REVIEW.md"
	AgentRules  = "AGENTS.md"
	ClaudeRules = "CLAUDE.md"
)

// directoryFileGlobs matches the directory files, .gitignore and .gitattributes, at any
// depth. The globs are few and loose, because git tries each one on every path.
var directoryFileGlobs = []string{":(glob)**/.g*", ":(glob)**/[RAC]*.md"}

// InParents returns the files of a version that have one of names and lie in a
// directory above one of paths. Each name must match directoryFileGlobs.
//
// For the disk it also returns the index's copy of a file that is missing there, as in
// a sparse checkout.
func (r *Repo) InParents(
	ctx context.Context, v Version, paths []string, names ...string,
) (files []File, err error) {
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
		isWanted := dirs[path.Dir(f.Path)] && slices.Contains(names, path.Base(f.Path))
		hasSamePath := func(other File) bool { return other.Path == f.Path }
		if isWanted && !slices.ContainsFunc(onDisk, hasSamePath) {
			files = append(files, f)
		}
	}
	return files, nil
}

// ListAhead lists, in the background, the directory files that InParents will need for
// some versions. It does so only in a huge repository, where listing is slow. The
// caller must call wait before closing r. Failures are ignored here, since InParents
// will list again and report them.
func (r *Repo) ListAhead(ctx context.Context, versions ...Version) (wait func()) {
	const hugeIndex = 1 << 20 // about 10,000 files
	info, err := os.Stat(filepath.Join(r.gitDir, "index"))
	if err != nil || info.Size() < hugeIndex {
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

// InParentsOnDisk is like InParents, but looks only at the disk. It finds ignored files
// as well, and root need not be a repository.
func InParentsOnDisk(root string, paths []string, names ...string) (files []File) {
	for _, dir := range slices.Sorted(maps.Keys(dirsAbove(paths))) {
		for _, name := range names {
			name = path.Join(dir, name)
			if exists(filepath.Join(root, name)) && !behindLink(root, name) {
				files = append(files, File{Path: name, Mode: ModeRegular})
			}
		}
	}
	return files
}

func (r *Repo) listDirectoryFiles(ctx context.Context, v Version) ([]File, error) {
	files := []File{}
	if v.Kind == InIndex {
		args := append([]string{"ls-files", "-z", "--stage", "--"}, directoryFileGlobs...)
		out, err := r.git.run(ctx, "", args...)
		for _, line := range splitNUL(out) {
			files = append(files, parseListed(InIndex, line).File)
		}
		return files, err
	}
	empty, err := r.EmptyTree(ctx)
	if err != nil {
		return nil, err
	}
	// Unlike ls-tree, diff-tree takes globs.
	args := []string{"diff-tree", "-r", "--raw", "-z", empty, v.Commit, "--"}
	listed, err := r.diff(ctx, append(args, directoryFileGlobs...))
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
