package patch

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"codex-grok-mcp/ask/internal/repo"
)

// This file holds every write to a worktree. Writes go through an os.Root, so none can
// leave the worktree even if a directory becomes a link after it was checked.

var (
	errChanged = errors.New("it has changed")
	errDamaged = errors.New("the stored patch is damaged")
)

// result returns the bytes that a change gives its file, or an error if the file on
// disk is not as the change expects.
func (c change) result(root string) (after string, err error) {
	name, before := string(c.Path), ""
	if err := checkName(name); err != nil {
		return "", err
	} else if _, err := checkParents(root, name); err != nil {
		return "", err
	}
	switch info, err := os.Lstat(filepath.Join(root, name)); {
	case c.Before == "" && errors.Is(err, fs.ErrNotExist):
	case err != nil, c.After == "" && c.Mode != 0 && info.Mode() != c.Mode:
		return "", errChanged
	default:
		before, err = repo.ReadDisk(root, name, repo.MaxFileBytes)
		if err != nil || repo.Digest(before) != c.Before {
			return "", errChanged
		}
	}
	after, ok := applySplices(before, c.Splices)
	if !ok || c.After != "" && repo.Digest(after) != c.After {
		return "", errDamaged
	}
	return after, nil
}

// fits reports whether the file on disk is as the change expects.
func (c change) fits(root string) bool {
	_, err := c.result(root)
	return err == nil
}

// write makes one change. New bytes go to a file named tempName in the same directory,
// which is then renamed into place.
func (t *Tree) write(c change, tempName string) error {
	after, err := c.result(t.root.Name())
	if err != nil {
		return err
	}
	name := string(c.Path)
	dir, temp := path.Dir(name), path.Join(path.Dir(name), tempName)
	if c.After == "" {
		err = t.root.Remove(name)
	} else if err = t.root.MkdirAll(dir, 0o777); err == nil {
		if err = t.writeTemp(temp, after, c); err == nil {
			err = t.root.Rename(temp, name)
		}
	}
	if err == nil {
		syncDir(filepath.Join(t.root.Name(), dir))
	}
	return err
}

// writeTemp writes data to a temporary file, and gives it the mode and, where
// permitted, the owner of the file that it will replace. Until then, only this user can
// read it.
func (t *Tree) writeTemp(temp, data string, c change) error {
	mode, created := c.Mode, fs.FileMode(0o600)
	old, err := t.root.Lstat(string(c.Path))
	if err == nil {
		mode = old.Mode()
	} else if mode == 0 {
		created = 0o666 // a new file's mode is left to the umask
	}
	file, err := t.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, created)
	if err != nil {
		return err
	}
	_, err = file.WriteString(data)
	if old != nil {
		owner := old.Sys().(*syscall.Stat_t)
		if file.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			file.Chown(-1, int(owner.Gid))
		}
	}
	if mode != 0 {
		err = cmp.Or(err, file.Chmod(mode))
	}
	return cmp.Or(err, file.Sync(), file.Close())
}

// removeNewDirs removes the directories that were made for a patch's new files,
// if they are empty again.
func (t *Tree) removeNewDirs(p Patch) {
	for _, c := range p.Changes {
		dir := path.Dir(string(c.Path))
		for range c.NewDirs {
			if info, err := t.root.Lstat(dir); err == nil && info.IsDir() {
				t.root.Remove(dir)
			}
			dir = path.Dir(dir)
		}
	}
}

// syncDir makes a rename or a removal durable, on file systems that can.
func syncDir(dir string) {
	if file, err := os.Open(dir); err == nil {
		file.Sync()
		file.Close()
	}
}
