package patch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
)

// This file decides which paths a patch may touch. The checks run when the patch is
// made, and again when it is applied.

var (
	errOutside  = errors.New("not a path from the top of the repository, or one in .git")
	errOwnRules = errors.New("a .grokignore is for people to change")
	errOddName  = errors.New(
		"a new file's name must be printable, with no backslash or backtick, " +
			"and no part over 255 bytes")
	errExists = errors.New("the file exists, and an empty old only creates one")
	errNoFile = errors.New("there is no such file that you may read; an empty old creates one")
	errNested = errors.New(
		"it lies under a file, a submodule, a git directory or another repository")
	errConverted = errors.New("what you see of it is not the text on disk, so it cannot be edited")
	errTooLarge  = errors.New("over the limit of 8 MiB for a file in a patch")
)

// refusal returns the error for a file that the rules withhold.
func refusal(why excerpt.Code, name string) error { return fmt.Errorf("%s", why.Reason(name)) }

// checkName refuses what no patch may touch, whatever is on disk.
func checkName(name string) error {
	isCanonical := filepath.IsLocal(name) && name == path.Clean(name) && name != "."
	if !isCanonical || slices.ContainsFunc(strings.Split(name, "/"), meansGitDir) {
		return errOutside
	} else if strings.EqualFold(path.Base(name), repo.GrokIgnore) {
		return errOwnRules
	}
	return nil
}

// meansGitDir reports whether a path's part is .git, in any spelling that NTFS accepts.
// The spellings that HFS+ accepts have invisible characters, which checkNew refuses.
func meansGitDir(part string) bool {
	part, _, _ = strings.Cut(part, ":")
	part = strings.TrimRight(part, ". ")
	return strings.EqualFold(part, ".git") || strings.EqualFold(part, "git~1")
}

// checkParents refuses a path that lies behind a link or a file, or in another
// repository or a git directory. It returns how many of the directories above the path
// are missing.
func checkParents(root, name string) (missing int, err error) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		info, statErr := os.Lstat(filepath.Join(root, dir))
		switch {
		case errors.Is(statErr, fs.ErrNotExist):
			missing++
		case statErr == nil && info.Mode()&fs.ModeSymlink != 0:
			return 0, refusal(excerpt.Link, name)
		case statErr != nil || !info.IsDir() || isRepository(filepath.Join(root, dir)):
			err = errNested // keep going: a link further up is the better reason
		}
	}
	return missing, err
}

// isRepository reports whether dir is the top of a worktree, or is a git directory
// under any name: a bare repository, or the one that a .git file points to.
func isRepository(dir string) bool {
	has := func(name string) bool { return exists(filepath.Join(dir, name)) }
	return has(".git") || has("HEAD") && has("objects") && has("refs")
}

// exists reports true unless the path is known to be absent.
func exists(full string) bool {
	_, err := os.Lstat(full)
	return !errors.Is(err, fs.ErrNotExist)
}

// A worktree is the files on disk, together with the rules that withhold some from Grok.
type worktree struct {
	root  string
	files *excerpt.Files
}

// checkNew refuses a file that may not be created, and otherwise returns how many
// directories it needs. The rules are checked before the disk, so that a refusal does
// not reveal whether a withheld file exists.
func (w worktree) checkNew(ctx context.Context, name string) (newDirs int, err error) {
	// A backtick is refused because messages put commands to paste between backticks.
	isOdd := func(r rune) bool {
		return r == '\\' || r == '`' || r == utf8.RuneError || !unicode.IsPrint(r)
	}
	hasLongPart := slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return len(part) > 255
	})
	if err := checkName(name); err != nil {
		return 0, err
	} else if strings.ContainsFunc(name, isOdd) || hasLongPart {
		return 0, errOddName
	} else if why := w.files.RefuseNew(ctx, name); why != "" {
		return 0, refusal(why, name)
	} else if newDirs, err = checkParents(w.root, name); err != nil {
		return 0, err
	} else if exists(filepath.Join(w.root, name)) {
		return 0, errExists
	}
	return newDirs, nil
}

// read returns the bytes and the decoded text of a file, or an error if a patch may not
// change that file.
func (w worktree) read(
	ctx context.Context, name string,
) (data string, doc excerpt.Document, err error) {
	if err := checkName(name); err != nil {
		return "", doc, err
	} else if !w.files.Exists(name) {
		return "", doc, errNoFile
	} else if _, err := checkParents(w.root, name); err != nil {
		return "", doc, err
	}
	sent, why := w.files.Read(ctx, name, excerpt.Grok)
	if why != "" {
		return "", doc, refusal(why, name)
	}
	data, err = repo.ReadDisk(w.root, name, maxFileBytes)
	if err == repo.ErrTooLarge {
		return "", doc, errTooLarge
	} else if doc, why = excerpt.DecodeRead(name, data, err); why != "" {
		return "", doc, refusal(why, name)
	}
	// A label means that Grok was sent git's copy, since the one on disk may hold a
	// password. Such a file is refused without comparing the two, because the result
	// would leak to Grok.
	if sent.Label != "" || doc.Form == excerpt.FormNotebook ||
		withLF(sent.Text) != withLF(doc.Text) {
		return "", doc, errConverted
	}
	return data, doc, nil
}
