package repo

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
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

// Rules are the attribute and ignore files of one Version, together with the user's own
// unversioned ones, such as .git/info/exclude.
type Rules struct {
	git git
	// cached makes git read attributes from the index.
	cached bool
}

func (r *Repo) diskRules() Rules { return Rules{git: r.git} }

// Rules returns a version's rules for some paths. For the index, the ignore files are
// those on disk, as they are for git.
//
// Git cannot read ignore files from a commit, and before 2.40 could not read attributes
// from one. A commit's rule files are therefore written to a scratch directory, which
// git is given as its working tree.
func (r *Repo) Rules(ctx context.Context, v Version, paths []string) (Rules, error) {
	if v.Kind != InCommit {
		return Rules{git: r.git, cached: v.Kind == InIndex}, nil
	}
	files, err := r.ruleFiles(ctx, v, paths)
	// Git falls back on the index for a rule file that the disk lacks, so hide the index.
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
func (r *Repo) ruleFiles(
	ctx context.Context, commit Version, paths []string,
) (map[string]string, error) {
	found, err := r.InParents(ctx, commit, paths, ruleFileNames...)
	if err != nil {
		return nil, err
	}
	files := map[string]string{}
	for _, f := range found {
		if !f.IsRegular() {
			continue
		}
		files[f.Path], err = r.Read(ctx, f, MaxFileBytes)
		if err == ErrUnreadable || err == ErrTooLarge {
			return nil, errNotFound
		} else if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// diskHoldsOnly reports whether the rule files that dirs hold on disk are exactly
// files. They nearly always are, and then no scratch directory is needed.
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
			}
			text, err := ReadDisk(r.Root, name, MaxFileBytes)
			if !wanted || err != nil || text != want {
				return false
			}
		}
	}
	return true
}

// Attributes returns the attributes of each path that has any.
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
	for rest := splitNUL(out); len(rest) >= 3; rest = rest[3:] {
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
	paths = slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return behindLink(rules.git.dir, name)
	})
	if len(paths) == 0 {
		return nil, nil
	}
	// The "./" keeps a name that starts with a colon from being read as pathspec magic.
	input := "./" + strings.Join(paths, "\x00./") + "\x00"
	out, err := rules.git.run(ctx, input, "check-ignore", "-z", "--stdin", "--no-index")
	if err != nil && err != errNotFound {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, name := range splitNUL(out) {
		ignored[strings.TrimPrefix(name, "./")] = true
	}
	return ignored, nil
}

// MatchIgnoreFiles returns the paths that a set of ignore files match. texts holds each
// file's text, in gitignore's syntax, by its directory.
//
// Git does the matching, so the syntax is exactly git's. It runs in an empty scratch
// repository, where no other ignore file applies.
func MatchIgnoreFiles(
	ctx context.Context, host Host, texts map[string]string, ignoreCase bool, paths []string,
) (map[string]bool, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	scratch, err := makeScratchDir(host)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	files := map[string]string{
		"git/HEAD":          "ref: refs/heads/main\n",
		"git/objects/.keep": "",
		"git/refs/.keep":    "",
	}
	for dir, text := range texts {
		files[path.Join("tree", dir, ".gitignore")] = text
	}
	if err := writeScratchFiles(scratch, files); err != nil {
		return nil, err
	}
	tree := filepath.Join(scratch, "tree")
	g := newGit(tree, host).with("GIT_DIR="+filepath.Join(scratch, "git"), "GIT_WORK_TREE="+tree)
	g.settings = append(g.settings,
		"core.excludesFile", os.DevNull, "core.ignoreCase", strconv.FormatBool(ignoreCase))
	return Rules{git: g}.Ignored(ctx, paths)
}

// IgnoresCase reports whether git has found the file system to ignore letter case.
func (r *Repo) IgnoresCase() bool { return r.setting("core.ignorecase") == "true" }

// Host returns the Host that was given to Open.
func (r *Repo) Host() Host { return r.host }
