package repo

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// Modes of a File, as git writes them.
const (
	ModeRegular    = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeSubmodule  = "160000"
	modeAbsent     = "000000"
)

// A File is one side of a Change, or an entry of a listing. The zero File is absent.
type File struct {
	Path string // from the root, with slashes
	Mode string
	// Object is the blob, or a submodule's commit. It is empty for a file that
	// is to be read from the disk.
	Object string

	conversion conversion // turns the bytes on disk into what git would store
}

// Exists is false for the missing side of an added or deleted file.
func (f File) Exists() bool { return f.Path != "" }

// OnDisk reports whether the file's content is in no git object.
func (f File) OnDisk() bool { return f.Exists() && f.Object == "" }

// IsRegular is false for a link or a submodule.
func (f File) IsRegular() bool { return strings.HasPrefix(f.Mode, "100") }

func newFile(path, mode, object string) File {
	if mode == modeAbsent {
		return File{}
	}
	return File{Path: path, Mode: mode, Object: object}
}

// A Problem is a reason why comparing the two sides of a Change does not show all of it.
type Problem int

const (
	// Unmerged is a file with an unresolved conflict.
	Unmerged Problem = iota + 1
	// EditedSubmodule is a submodule with uncommitted work inside it.
	EditedSubmodule
	// NestedRepository is an untracked repository, which git does not look into.
	NestedRepository
	// OwnWorktree is another worktree of this repository, lying inside this one.
	OwnWorktree
)

// A Change is one path before and after. Either side may be absent.
type Change struct {
	Path     string // the new one, for a rename
	Old, New File
	Problem  Problem

	Untracked bool
	// Overwritten is true if the file was changed in the index and changed again on
	// disk. Index then holds the staged version, which is neither Old nor New.
	Overwritten bool
	Index       File
	// IndexOnly is true for a file that was added to the index and then deleted
	// from the disk. New is then the index's version, since a commit would take it.
	IndexOnly bool
}

// Renamed reports whether the sides have different paths.
func (c Change) Renamed() bool { return c.Old.Exists() && c.Old.Path != c.Path }

// diffOptions override the settings that would hide or reshape a change. They also keep
// git out of submodules, where it would run the submodules' filters.
var diffOptions = []string{"--raw", "-z", "--find-renames", "-l1000", "--ignore-submodules=dirty"}

// Between lists what differs between two commits or trees.
func (r *Repo) Between(ctx context.Context, from, to string) ([]Change, error) {
	command := []string{"diff-tree", "-r"}
	return r.diff(ctx, slices.Concat(command, diffOptions, []string{from, to, "--"}))
}

// Staged lists what differs between a commit or tree and the index.
func (r *Repo) Staged(ctx context.Context, from string) ([]Change, error) {
	command := []string{"diff-index", "--cached", "--ita-invisible-in-index"}
	return r.diff(ctx, slices.Concat(command, diffOptions, []string{from, "--"}))
}

func (r *Repo) diff(ctx context.Context, args []string) ([]Change, error) {
	out, err := r.git.run(ctx, "", args...)
	if err != nil {
		return nil, r.explainPartialClone(ctx, err)
	}
	return parseRaw(out)
}

var errUnknownOutput = model.Fail(model.CodeGitFailed,
	"git listed the changes in a form that is not known here, so nothing was sent. "+
		"Report this, with the output of `git version`.")

// parseRaw parses git's raw diff format. Each entry is ":MODE MODE OBJECT OBJECT
// STATUS" and then one path, or two for a rename.
func parseRaw(out string) (changes []Change, err error) {
	for rest := splitNUL(out); len(rest) > 0; rest = rest[2:] {
		about := strings.Fields(strings.TrimPrefix(rest[0], ":"))
		if len(about) != 5 || len(rest) < 2 || about[4][0] == 'R' && len(rest) < 3 {
			return nil, errUnknownOutput
		}
		from := rest[1]
		if about[4][0] == 'R' {
			rest = rest[1:]
		}
		c := Change{
			Path: rest[1],
			Old:  newFile(from, about[0], about[2]),
			New:  newFile(rest[1], about[1], about[3]),
		}
		if about[4] == "U" {
			c.Problem = Unmerged
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// Compose joins staged changes, which end in the index, with unstaged ones, which lead
// from the index to the disk. The result has one Change for each file.
func Compose(staged, unstaged []Change) []Change {
	all, position := slices.Clone(staged), map[string]int{}
	for i, c := range staged {
		position[c.Path] = i
	}
	for _, edit := range unstaged {
		i, isStaged := position[edit.Path]
		switch {
		case !isStaged:
			all = append(all, edit)
		case edit.Problem == Unmerged:
			all[i] = edit
		case !all[i].Old.Exists() && !edit.New.Exists():
			all[i].IndexOnly = true
		default:
			c := &all[i]
			c.Overwritten, c.Index = c.New != edit.New, c.New
			c.New, c.Problem = edit.New, cmp.Or(c.Problem, edit.Problem)
			if c.Renamed() && !c.New.Exists() {
				c.Path, position[c.Old.Path] = c.Old.Path, i
			}
		}
	}
	return all
}

// EmptyTree returns the tree that comes before a first commit.
func (r *Repo) EmptyTree(ctx context.Context) (id string, err error) {
	if r.emptyTree == "" {
		r.emptyTree, err = r.git.line(ctx, "hash-object", "-t", "tree", os.DevNull)
	}
	return r.emptyTree, err
}

// Resolved returns the paths whose conflicts have been staged as resolved.
func (r *Repo) Resolved(ctx context.Context) (map[string]bool, error) {
	out, err := r.git.run(ctx, "", "ls-files", "-z", "--resolve-undo")
	paths := map[string]bool{}
	for _, entry := range splitNUL(out) {
		paths[parseListed(InIndex, entry).Path] = true
	}
	return paths, err
}
