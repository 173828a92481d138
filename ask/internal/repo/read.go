package repo

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// MaxFileBytes is the most that is read of one version of a file.
	MaxFileBytes = 64 << 20
	// SampleBytes is as much as git looks at to tell text from binary.
	SampleBytes = 8000
	// maxSkipped is the largest blob to read past. For a larger one it is
	// quicker to start another git.
	maxSkipped = 2 << 20
)

// Errors of Read that concern one file. Any other concerns the whole repository.
var (
	ErrUnreadable = errors.New("not a regular file, or unreadable")
	ErrLink       = errors.New("is a symbolic link, or lies behind one")
	ErrTooLarge   = errors.New("over the limit")
)

// Read returns what git stores, or would store, for a file: its bytes, a link's
// target, or a submodule's commit. Past limit it returns ErrTooLarge, and the
// first SampleBytes.
//
// No clean filter is run, so the caller must not send what it reads from the
// disk for a file that has one.
func (r *Repo) Read(ctx context.Context, f File, limit int64) (string, error) {
	switch full := filepath.Join(r.Root, f.Path); {
	case !f.Exists():
		return "", nil
	case f.Mode == ModeSubmodule:
		return f.Object, nil
	case !f.OnDisk():
		return r.readBlob(ctx, f.Object, limit)
	case f.Mode == ModeLink && isLink(full) && !behindLink(r.Root, f.Path):
		target, err := os.Readlink(full)
		if err != nil {
			return "", ErrUnreadable
		}
		return target, nil
	}
	text, err := ReadDisk(r.Root, f.Path, limit)
	if err != nil {
		return text, err
	}
	return r.convert(ctx, f, text)
}

// ReadDisk is Read for the very bytes of a regular file under any directory.
func ReadDisk(root, path string, limit int64) (string, error) {
	file, size, err := openRegular(root, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readSized(file, size, limit)
}

// openRegular follows no symlink, not even one that stays in the repository: it
// could give an ignored or withheld file another name.
func openRegular(root, path string) (_ *os.File, size int64, err error) {
	full := filepath.Join(root, path)
	if info, err := os.Lstat(full); err == nil && info.Mode()&os.ModeSymlink != 0 || behindLink(root, path) {
		return nil, 0, ErrLink
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, 0, ErrUnreadable
	}
	file, err := os.OpenFile(full, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, ErrUnreadable
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0, ErrUnreadable
	}
	return file, info.Size(), nil
}

// readSized reads size bytes, or a sample of them if that is over limit.
func readSized(content io.Reader, size, limit int64) (_ string, tooLarge error) {
	if size > limit {
		size, tooLarge = min(size, SampleBytes), ErrTooLarge
	}
	var text strings.Builder
	text.Grow(int(size))
	if _, err := io.CopyN(&text, content, size); err != nil {
		return "", ErrUnreadable
	}
	return text.String(), tooLarge
}

// An objectReader is one `git cat-file --batch`.
type objectReader struct {
	requests io.Writer
	answers  *bufio.Reader
	stop     func()
}

func (r *Repo) stopReading() {
	if r.objects != nil {
		r.objects.stop()
		r.objects = nil
	}
}

func (r *Repo) readBlob(ctx context.Context, blob string, limit int64) (string, error) {
	if r.objects == nil {
		cmd := r.git.command(ctx, "cat-file", "--batch")
		requests, _ := cmd.StdinPipe() // Start fails if these did
		answers, _ := cmd.StdoutPipe()
		if requests == nil || answers == nil || cmd.Start() != nil {
			return "", ErrUnreadable
		}
		r.objects = &objectReader{requests, bufio.NewReaderSize(answers, 64<<10), func() { cmd.Process.Kill(); cmd.Wait() }}
	}
	fmt.Fprintln(r.objects.requests, blob)
	header, _ := r.objects.answers.ReadString('\n')
	var size int64
	if _, err := fmt.Sscanf(header, blob+" blob %d", &size); err != nil || size < 0 {
		r.stopReading()
		return "", r.blamePartialClone(ctx, ErrUnreadable)
	}
	text, err := readSized(r.objects.answers, size, limit)
	if left := size - int64(len(text)); left > maxSkipped || err == ErrUnreadable {
		r.stopReading()
	} else {
		r.objects.answers.Discard(int(left) + 1) // a newline follows the blob
	}
	return text, err
}
