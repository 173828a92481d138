package ask

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/lazy"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// Limits on a consult's files.
const (
	maxNames = 100
	// maxMatched bounds the files that directories and globs expand to. Outside a
	// repository no ignore rules thin them out, so the limit there is maxNames.
	maxMatched = 1000
)

// An attachment is a file to send with a consult.
type attachment struct {
	path string
	// who asked for the file, which decides the rules that apply to it.
	who excerpt.Asker
	// ranges is empty for the whole file.
	ranges []excerpt.Range
}

// An attacher turns the names in a consult into attachments.
type attacher struct {
	Settings
	files     *excerpt.Files
	root, dir string
	inFolder  bool // root is a plain folder, in no repository

	named   []attachment
	matched []string // the paths that directories and globs expanded to
}

// attach adds a consult's files to the prompt, as they are on disk, even if earlier
// rounds read a commit or the index. Files that were named go first, so that they get
// room before those that a directory or glob matched.
func (o *Order) attach(ctx context.Context, s Settings, dir string, c Consult) error {
	source := o.task.diskSource()
	files, err := excerpt.OpenFiles(ctx, source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()
	a := &attacher{
		Settings: s,
		files:    files,
		root:     string(source.Root),
		dir:      dir,
		inFolder: source.Kind == excerpt.InFolder,
	}
	for i, name := range slices.Concat(c.Include, c.Files) {
		who := excerpt.Caller
		if i < len(c.Include) {
			who = excerpt.Owner
		}
		if err := a.add(name, who); err != nil {
			return err
		}
	}
	slices.SortFunc(a.matched, sourceFirst)
	for _, path := range a.matched {
		a.addFile(attachment{path: path, who: excerpt.Search})
	}
	gate := o.gates[0]
	for _, file := range a.named {
		// A follow-up has already added the files that changed since the last reply.
		if slices.ContainsFunc(gate.Sent, func(s excerpt.Sent) bool {
			return s.Path == file.path
		}) {
			continue
		}
		if err := gate.Attach(ctx, files, file.path, file.who, file.ranges); err != nil {
			return err
		}
	}
	gate.NoteLeftOut(gate.LeftOut)
	o.task.Private = o.task.Private || len(gate.Sent) > 0
	return nil
}

// sourceFirst orders paths by how much they deserve room in a prompt, and then by name.
func sourceFirst(a, b string) int {
	return cmp.Or(cmp.Compare(excerpt.ClassOf(a), excerpt.ClassOf(b)), cmp.Compare(a, b))
}

// lineRange matches FILE:FROM-TO and FILE:LINE, also as editors and links write them.
var lineRange = lazy.Regexp{
	Pattern: `^(.+?)(?::|#L)(\d{1,9})(?::\d+)?(?: *[-–] *L?(\d{1,9}))?:?$`,
}

// add resolves one name. It is read as a range or a glob only if no file or directory
// has that name, since a file may be called app/[id].tsx.
func (a *attacher) add(name string, who excerpt.Asker) error {
	// An unset shell variable gives an empty name, which must not mean the whole directory.
	if name == "" {
		return model.Fail(model.CodeInvalidInput,
			"A file's name is empty; nothing was sent. Give . for the whole directory.")
	} else if _, err := os.Lstat(a.absolute(a.dir, name)); err != nil {
		name = cmp.Or(strings.TrimSpace(name), name)
	}
	info, statErr := os.Lstat(a.absolute(a.dir, name))
	path, err := a.findFile(a.files, a.root, a.dir, name)
	switch numbers := lineRange.Get().FindStringSubmatch(name); {
	case err == nil:
		a.addFile(attachment{path: path, who: who})
		return nil
	case statErr != nil && numbers != nil:
		first, _ := strconv.Atoi(numbers[2])
		last, _ := strconv.Atoi(cmp.Or(numbers[3], numbers[2]))
		if first < 1 || last < first {
			return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
				"%.200q is no range of lines; nothing was sent. "+
					"Give FILE:FROM-TO, counting from 1.",
				name))
		} else if path, err = a.findFile(a.files, a.root, a.dir, numbers[1]); err == nil {
			a.addFile(attachment{path, who, []excerpt.Range{{First: first, Last: last}}})
		}
		return err
	case statErr != nil && strings.Contains(name, ":"):
		return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"There is no file %.200q in %q; nothing was sent. "+
				"A range of lines is written FILE:FROM-TO, one to a name.",
			name, a.dir))
	case who == excerpt.Owner: // Include lifts the rules for single files only
		return err
	case statErr == nil && info.IsDir():
		return a.addMatches(name, name, ".")
	case statErr != nil && strings.ContainsAny(name, "*?["):
		// The glob starts at the deepest directory that exists.
		dir := filepath.Dir(name)
		for dir != filepath.Dir(dir) && !isDir(a.absolute(a.dir, dir)) {
			dir = filepath.Dir(dir)
		}
		glob, _ := filepath.Rel(dir, name)
		if dir != "." || strings.HasPrefix(name, "./") {
			// src/*.go matches in src alone, whereas *.go matches at any depth.
			glob = "./" + glob
		}
		return a.addMatches(name, dir, glob)
	}
	return err
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// addFile adds a file, or merges it with an earlier mention, so that no line is sent twice.
func (a *attacher) addFile(file attachment) {
	i := slices.IndexFunc(a.named, func(other attachment) bool { return other.path == file.path })
	switch {
	case i < 0:
		a.named = append(a.named, file)
	case a.named[i].ranges == nil || file.ranges == nil:
		a.named[i].ranges = nil
	default:
		a.named[i].ranges = append(a.named[i].ranges, file.ranges...)
	}
}

// addMatches adds the files under dir that match glob. name is what the user typed.
func (a *attacher) addMatches(name, dir, glob string) error {
	full, _ := filepath.EvalSymlinks(a.absolute(a.dir, dir))
	dir, inside := repo.Relative(a.root, full)
	if !inside {
		return errOutside(name, a.root)
	} else if _, err := path.Match(glob, ""); err != nil {
		return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"%.200q is neither a file nor a valid glob; nothing was sent. Check its brackets.",
			name))
	}
	pattern := repo.Pattern{Dir: repo.Name(respell(a.files, a.root, dir)), Text: repo.Name(glob)}
	limit, candidates := maxMatched, a.files.Paths()
	if a.inFolder {
		limit, candidates = maxNames, walkFolder(a.root, dir)
	}
	found := slices.DeleteFunc(slices.Clone(candidates), func(file string) bool {
		return !pattern.Matches(file)
	})
	if !a.inFolder { // git also lists a file that has been deleted and not yet staged
		found = slices.DeleteFunc(found, a.files.IsDeleted)
	}
	a.matched = slices.Compact(slices.Sorted(slices.Values(append(a.matched, found...))))
	switch {
	case len(a.matched) > limit || a.inFolder && len(candidates) > maxWalked:
		return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"With %.200q that is over the limit of %d files; nothing was sent. "+
				"Name a smaller directory, or a narrower glob.",
			name, limit))
	case len(found) == 0:
		return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"%.200q matches no file in %q, apart from any that are ignored; nothing was sent. "+
				"Check the path; a glob knows *, **, ? and [], but not braces.",
			name, a.dir))
	}
	return nil
}

// maxWalked bounds the walk of a directory that is in no repository.
const maxWalked = 20_000

// walkFolder lists a directory that is in no repository, without its hidden files.
// It stops just past maxWalked.
func walkFolder(root, dir string) (files []string) {
	fs.WalkDir(os.DirFS(root), dir, func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != dir && strings.HasPrefix(path.Base(name), "."); {
		case len(files) > maxWalked:
			return fs.SkipAll
		case err != nil:
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir():
			files = append(files, name)
		}
		return nil
	})
	return files
}
