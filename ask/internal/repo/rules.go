package repo

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// What `git check-attr` prints for an attribute that has no value.
const set, unset, unspecified = "set", "unset", "unspecified"

// Attributes is what .gitattributes says of one path.
type Attributes struct {
	Filter    string
	Generated bool
	Encoding  string // of the working tree

	text, eol string
	ident     bool
}

// Rules are the attribute and ignore files of one Version, together with those
// of the user's own that belong to no version.
type Rules struct {
	git git
	// cached has attributes read from the index.
	cached bool
}

func (r *Repo) diskRules() Rules { return Rules{git: r.git} }

// Rules returns a version's rules for some paths. For the index, the ignore
// files are those on disk, as they are for git.
//
// Before 2.40 git reads rules from no commit, and ignore files it still does
// not. So a commit's are written to a scratch directory, which git is told is
// the working tree.
func (r *Repo) Rules(ctx context.Context, v Version, paths []string) (Rules, error) {
	if v.Kind != InCommit {
		return Rules{git: r.git, cached: v.Kind == InIndex}, nil
	}
	files, err := r.ruleFiles(ctx, v, paths)
	// Where the disk has no rule file git would use the index's, so it gets no index.
	noIndex := r.git.with("GIT_INDEX_FILE=" + filepath.Join(r.gitDir, "codex-grok-mcp-no-index"))
	if err != nil || r.diskHoldsOnly(files, dirsAbove(paths)) {
		return Rules{git: noIndex}, err
	}
	dir, err := r.newScratchDir()
	if err != nil {
		return Rules{}, err
	} else if err := writeScratchFiles(dir, files); err != nil {
		return Rules{}, err
	}
	scratch := noIndex.with("GIT_DIR="+r.gitDir, "GIT_WORK_TREE="+dir)
	scratch.dir = dir
	return Rules{git: scratch}, nil
}

var ruleFileNames = []string{".gitattributes", ".gitignore"}

// ruleFiles returns the text of a commit's rule files above paths, by path.
func (r *Repo) ruleFiles(ctx context.Context, commit Version, paths []string) (map[string]string, error) {
	found, err := r.InParents(ctx, commit, paths, ruleFileNames...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, f := range found {
		if !f.IsRegular() {
			continue
		} else if files[f.Path], err = r.Read(ctx, f, MaxFileBytes); err == ErrUnreadable || err == ErrTooLarge {
			return nil, errNone
		} else if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// diskHoldsOnly reports whether the rule files in dirs on disk are exactly
// these. They nearly always are, and then no scratch directory is needed.
func (r *Repo) diskHoldsOnly(files map[string]string, dirs map[string]bool) bool {
	for dir := range dirs {
		if isLink(filepath.Join(r.Root, dir)) {
			return false
		}
		for _, name := range ruleFileNames {
			name = path.Join(dir, name)
			want, wanted := files[name]
			if !wanted && !exists(filepath.Join(r.Root, name)) {
				continue
			} else if text, err := ReadDisk(r.Root, name, MaxFileBytes); !wanted || err != nil || text != want {
				return false
			}
		}
	}
	return true
}

// Attributes returns those of each path that has any.
func (rules Rules) Attributes(ctx context.Context, paths []string) (map[string]Attributes, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	args := []string{"check-attr", "-z", "--stdin", "--all"}
	if rules.cached {
		args = append(args, "--cached")
	}
	out, err := rules.git.run(ctx, strings.Join(paths, "\x00")+"\x00", args...)
	all := map[string]Attributes{}
	for rest := fields(out); len(rest) >= 3; rest = rest[3:] {
		a, value := all[rest[0]], rest[2]
		hasValue := value != set && value != unset && value != unspecified
		switch name := rest[1]; {
		case name == "linguist-generated":
			a.Generated = value == set || value == "true"
		case name == "text":
			a.text = value
		case name == "ident":
			a.ident = value == set
		case name == "filter" && hasValue:
			a.Filter = value
		case name == "eol" && hasValue:
			a.eol = value
		case name == "working-tree-encoding" && hasValue:
			a.Encoding = value
		}
		all[rest[0]] = a
	}
	return all, err
}

// Ignored returns those paths that the ignore files match, tracked or not.
func (rules Rules) Ignored(ctx context.Context, paths []string) (map[string]bool, error) {
	// Git gives up at a path behind a link, and would judge none after it.
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool { return behindLink(rules.git.dir, name) })
	if len(paths) == 0 {
		return nil, nil
	}
	// The "./" keeps a name that starts with a colon from being read as magic.
	out, err := rules.git.run(ctx, "./"+strings.Join(paths, "\x00./")+"\x00", "check-ignore", "-z", "--stdin", "--no-index")
	if err != nil && err != errNone {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, name := range fields(out) {
		ignored[strings.TrimPrefix(name, "./")] = true
	}
	return ignored, nil
}
