package mail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
)

// Limits on one message or reply, beside that on its text.
const (
	MaxFiles     = 20
	MaxFileBytes = 10 << 20 // for all its files together
)

// A File is an attachment. Its name is the sender's choice, and is untrusted.
type File struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	Data []byte `json:"-"`
}

// ReadFiles reads regular files within the limits. refuse, if set, is given each path
// once it is open, and returns the reason not to send it or "".
func ReadFiles(paths []string, refuse func(string, os.FileInfo) string) (files []File, err error) {
	if len(paths) > MaxFiles {
		return nil, &Error{"INVALID_INPUT", fmt.Sprintf("That is over the limit of %d files; nothing was sent. Send fewer, or an archive.", MaxFiles)}
	}
	room := MaxFileBytes
	for _, path := range paths {
		data, why := readFile(path, room, refuse)
		if why != "" {
			detail := fmt.Sprintf("The file %.200q %s; nothing was sent.", path, why)
			return nil, &Error{"INVALID_INPUT", detail}
		}
		files, room = append(files, File{SafeName(path), len(data), data}), room-len(data)
	}
	return files, nil
}

// readFile returns the content, or else why the file cannot be sent.
func readFile(path string, room int, refuse func(string, os.FileInfo) string) ([]byte, string) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO would hang
	if err != nil {
		return nil, "cannot be read: " + private.Cause(err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
		return nil, "is not a regular file"
	case refuse != nil && refuse(path, info) != "":
		return nil, refuse(path, info)
	case info.Size() > int64(room):
		return nil, "brings the files over the limit of 10 MiB"
	}
	data := make([]byte, info.Size()+1)
	n, err := io.ReadFull(f, data)
	if int64(n) != info.Size() || err != io.EOF && err != io.ErrUnexpectedEOF {
		return nil, "changed while it was being read"
	}
	return data[:info.Size()], ""
}

// SafeName returns the last part of a name, in a form that stays in its
// directory, is no option to a command, and cannot drive a terminal.
func SafeName(name string) string {
	const maxBytes, keptOfEnd = 120, 20
	name = plain.CleanName(strings.ToValidUTF8(name[strings.LastIndexAny(name, `/\`)+1:], "_"))
	if len(name) > maxBytes {
		name = strings.ToValidUTF8(name[:maxBytes-keptOfEnd], "") +
			strings.ToValidUTF8(name[len(name)-keptOfEnd:], "")
	}
	if strings.Trim(name, ".") == "" || name[0] == '-' {
		return "file" + strings.TrimRight(name, ".")
	}
	return name
}

// SaveFile writes a file privately in dir, and returns its path. It replaces
// nothing: if the name is taken, a number is added.
func SaveFile(dir string, f File) (path string, err error) {
	name := SafeName(f.Name)
	ending := filepath.Ext(name[1:])
	stem := strings.TrimSuffix(name, ending)
	for n := 2; ; n, name = n+1, fmt.Sprintf("%s-%d%s", stem, n, ending) {
		path = filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			continue // without writing the whole file to find that out
		} else if err := private.Create(path, f.Data); !errors.Is(err, os.ErrExist) {
			return path, err
		}
	}
}
