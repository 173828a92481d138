package workspace

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// The scopes of a review.
const (
	Auto        = "auto"
	WorkingTree = "working-tree"
	Staged      = "staged"
	Branch      = "branch"
)

// A change is one file before and after. Either side may be absent.
type change struct {
	old, new file
	problem  Reason
}

func (c change) path() string { return cmp.Or(c.new.path, c.old.path) }

// Changes is what one scope covers.
type Changes struct {
	Scope string // never Auto
	Base  string // for Branch
	list  []change
}

// Changes finds what a scope covers, and points the Tree at its new side.
func (t *Tree) Changes(ctx context.Context, scope, base string) (c Changes, err error) {
	switch scope {
	case WorkingTree:
		c, err = t.workingTree(ctx)
	case Staged:
		t.Kind, c.Scope = InIndex, Staged
		c.list, err = t.staged(ctx)
	case Branch:
		c, err = t.branch(ctx, base, false)
	case Auto:
		c, err = t.auto(ctx, base)
	}
	if err != nil {
		return c, err
	}
	if len(c.list) == 0 {
		return c, noChanges(map[string]string{
			WorkingTree: "the working tree is clean", Staged: "nothing is staged", Branch: "HEAD has no change that " + c.Base + " lacks",
		}[c.Scope])
	}
	var paths, gone []string
	for _, change := range c.list {
		paths = append(paths, change.path())
		if change.old.path != "" && change.old.path != change.new.path {
			paths, gone = append(paths, change.old.path), append(gone, change.old.path)
		}
	}
	return c, cmp.Or(t.checkIgnored(ctx, gone), t.checkAttributes(ctx, paths))
}

// auto takes the working tree, unless it is clean, or has only litter while the
// branch has changes.
func (t *Tree) auto(ctx context.Context, base string) (Changes, error) {
	working, err := t.workingTree(ctx)
	if err != nil || slices.ContainsFunc(working.list, func(c change) bool { return !t.isLitter(ctx, c) }) {
		return working, err
	}
	committed, err := t.branch(ctx, base, true)
	if len(working.list) == 0 || err == nil && len(committed.list) > 0 {
		return committed, err
	}
	t.Kind, t.Commit = OnDisk, ""
	return working, nil
}

func (t *Tree) workingTree(ctx context.Context) (Changes, error) {
	out, err := t.git.run(ctx, "", "status", "--porcelain=v2", "-z", "--untracked-files=all", "--find-renames", "--ignore-submodules=dirty")
	if err != nil {
		return Changes{}, err
	}
	t.Kind = OnDisk
	return Changes{Scope: WorkingTree, list: parseStatus(out)}, nil
}

// isLitter reports whether a change is only a new file with nothing to review,
// such as .DS_Store, or the file that this review's output is going to.
func (t *Tree) isLitter(ctx context.Context, c change) bool {
	if c.old.path != "" {
		return false
	}
	text, why := t.content(ctx, c.new)
	return why == "" && text == "" || why != "" && why.ByPolicy()
}

// checkIgnored excludes those of the removed files that are now ignored:
// untracking a file and ignoring it is how a secret is taken back out.
func (t *Tree) checkIgnored(ctx context.Context, paths []string) error {
	// Git gives up at a path behind a link, and would judge none after it.
	if paths = slices.DeleteFunc(paths, t.behindLink); len(paths) == 0 {
		return nil
	}
	out, err := t.git.run(ctx, "./"+strings.Join(paths, "\x00./")+"\x00", "check-ignore", "-z", "--stdin", "--no-index")
	for _, path := range fields(out) {
		t.excluded[strings.TrimPrefix(path, "./")] = ignored
	}
	if err == errNo {
		return nil
	}
	return err
}

func noChanges(why string) error {
	return model.Fail(model.CodeNoChanges, "There is nothing to review: "+why+". Choose another scope or base.")
}

func (t *Tree) commit(ctx context.Context, name string) (string, error) {
	return t.git.line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
}

func (t *Tree) staged(ctx context.Context) ([]change, error) {
	head, err := t.commit(ctx, "HEAD")
	if err == errNo { // before the first commit, compare with the empty tree
		head, err = t.git.line(ctx, "hash-object", "-t", "tree", os.DevNull)
	}
	if err != nil {
		return nil, err
	}
	out, err := t.git.run(ctx, "", "diff-index", "--cached", "--ita-invisible-in-index", "--raw", "-z", "--find-renames", "--ignore-submodules=dirty", head, "--")
	return parseRaw(out), err
}

func (t *Tree) branch(ctx context.Context, base string, automatic bool) (c Changes, err error) {
	head, err := t.commit(ctx, "HEAD")
	if err == errNo {
		return c, noChanges("there are no commits yet")
	} else if err != nil {
		return c, err
	}
	ref := base
	if base == "" {
		ref, base = t.usualBase(ctx)
	}
	if base == "" && automatic {
		return c, noChanges("the working tree is clean, and there is no main or master branch to compare with")
	} else if base == "" {
		return c, model.Fail(model.CodeUnknownBase, "There is no main or master branch to compare with. Give a base.")
	}
	from, err := t.commit(ctx, ref)
	if err != nil || strings.HasPrefix(from, "^") {
		return c, model.Fail(model.CodeUnknownBase, "The base is not a branch, tag or commit of this repository. Check its name, or fetch it.")
	}
	if from, err = t.git.line(ctx, "merge-base", from, head); err != nil {
		return c, model.Fail(model.CodeUnknownBase, "The base and HEAD have no commit in common. In a shallow clone, fetch more history.")
	}
	t.Kind, t.Commit = InCommit, head
	out, err := t.git.run(ctx, "", "diff-tree", "-r", "--raw", "-z", "--find-renames", "--ignore-submodules=dirty", from, head, "--")
	return Changes{Branch, base, parseRaw(out)}, err
}

// usualBase returns the full ref too, since a tag could have the same short name.
func (t *Tree) usualBase(ctx context.Context) (ref, name string) {
	usual := []string{"refs/remotes/origin/HEAD", "refs/remotes/origin/main", "refs/remotes/origin/master", "refs/heads/main", "refs/heads/master"}
	out, _ := t.git.run(ctx, "", append([]string{"for-each-ref", "--format=%(refname)"}, usual...)...)
	for _, ref := range usual {
		if slices.Contains(strings.Fields(out), ref) {
			return ref, strings.SplitN(ref, "/", 3)[2]
		}
	}
	return "", ""
}
