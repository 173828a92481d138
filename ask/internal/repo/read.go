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
	// maxSkipped is the most that is read and discarded of an oversized blob. Beyond
	// that, restarting git is quicker.
	maxSkipped = 2 << 20
)

// These errors of Read concern one file. Any other error concerns the whole repository.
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

// ReadDisk returns the unconverted bytes of a regular file under root, which need not
// be a repository. Its limit and errors are those of Read.
func ReadDisk(root, path string, limit int64) (string, error) {
	file, size, err := openRegular(root, path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readSized(file, size, limit)
}

// openRegular opens a regular file. It follows no symlink, even within the repository,
// because a link could give an ignored or withheld file another name.
func openRegular(root, path string) (_ *os.File, size int64, err error) {
	full := filepath.Join(root, path)
	info, err := os.Lstat(full)
	if err == nil && info.Mode()&os.ModeSymlink != 0 || behindLink(root, path) {
		return nil, 0, ErrLink
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, 0, ErrUnreadable
	}
	file, err := os.OpenFile(full, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, ErrUnreadable
	}
	info, err = file.Stat()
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

// An objectReader is a running `git cat-file --batch`, which serves all of a Repo's blobs.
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

// readBlob reads one blob. It starts the objectReader if none is running, and stops it
// whenever the rest of an answer is left unread.
func (r *Repo) readBlob(ctx context.Context, blob string, limit int64) (string, error) {
	if r.objects == nil {
		cmd := r.git.command(ctx, "cat-file", "--batch")
		requests, _ := cmd.StdinPipe() // a pipe is nil after an error
		answers, _ := cmd.StdoutPipe()
		if requests == nil || answers == nil || cmd.Start() != nil {
			return "", ErrUnreadable
		}
		r.objects = &objectReader{
			requests: requests,
			answers:  bufio.NewReaderSize(answers, 64<<10),
			stop:     func() { cmd.Process.Kill(); cmd.Wait() },
		}
	}
	fmt.Fprintln(r.objects.requests, blob)
	header, _ := r.objects.answers.ReadString('\n')
	var size int64
	if _, err := fmt.Sscanf(header, blob+" blob %d", &size); err != nil || size < 0 {
		r.stopReading()
		return "", r.explainPartialClone(ctx, ErrUnreadable)
	}
	text, err := readSized(r.objects.answers, size, limit)
	if left := size - int64(len(text)); left > maxSkipped || err == ErrUnreadable {
		r.stopReading()
	} else {
		r.objects.answers.Discard(int(left) + 1) // a newline follows the blob
	}
	return text, err
}
