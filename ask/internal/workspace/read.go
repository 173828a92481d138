package workspace

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const maxFileBytes = 2 << 20

// readDisk follows no symlink, not even one that stays in the repository: it
// could give an ignored or withheld file another name.
func (t *Tree) readDisk(_ context.Context, f file) ([]byte, Reason) {
	path := filepath.Join(t.Root, f.path)
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return nil, symlink
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, unreadable
	} else if t.behindLink(f.path) {
		return nil, symlink
	}
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable
	}
	defer opened.Close()
	if info, err := opened.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, judgeLarge(opened)
	}
	data, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	if err != nil {
		return nil, unreadable
	} else if len(data) > maxFileBytes {
		return nil, tooLarge
	}
	return data, ""
}

// judgeLarge tells a large image, which is no loss, from large text.
func judgeLarge(content io.Reader) Reason {
	if start, _ := io.ReadAll(io.LimitReader(content, 8<<10)); slices.Contains(start, 0) {
		return binary
	}
	return tooLarge
}

// behindLink reports whether a directory above a file is a symlink on disk.
func (t *Tree) behindLink(name string) bool {
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.Root, dir)); err == nil && info.Mode()&os.ModeSymlink != 0 {
			return true
		}
	}
	return false
}

// A blobReader is one `git cat-file --batch`.
type blobReader struct {
	ask     io.Writer
	answers *bufio.Reader
	stop    func()
}

func (t *Tree) readBlob(ctx context.Context, f file) ([]byte, Reason) {
	if t.blobs == nil {
		cmd := t.git.command(ctx, "cat-file", "--batch")
		ask, _ := cmd.StdinPipe() // Start fails if these did
		answers, _ := cmd.StdoutPipe()
		if ask == nil || answers == nil || cmd.Start() != nil {
			return nil, unreadable
		}
		t.blobs = &blobReader{ask, bufio.NewReaderSize(answers, 64<<10), func() { cmd.Process.Kill(); cmd.Wait() }}
	}
	fmt.Fprintln(t.blobs.ask, f.blob)
	header, _ := t.blobs.answers.ReadString('\n')
	var size uint64
	why := unreadable
	if _, err := fmt.Sscanf(header, f.blob+" blob %d", &size); err == nil && size > maxFileBytes {
		why = judgeLarge(t.blobs.answers)
	} else if err == nil {
		data := make([]byte, size+1) // a newline follows
		if _, err := io.ReadFull(t.blobs.answers, data); err == nil {
			return data[:size], ""
		}
	}
	t.Close() // starting again is cheaper than reading past a huge blob
	return nil, why
}
