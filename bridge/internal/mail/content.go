package mail

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

// Content is what an item says. In a body it is 4 bytes of length, this as
// JSON, and then the bytes of each file.
type Content struct {
	Text    string `json:"text"`
	Earlier []Turn `json:"earlier,omitzero"`
	Files   []File `json:"files,omitzero"`
}

// A Turn is part of the conversation that a message follows up.
type Turn struct {
	Speaker string `json:"speaker"` // user or bot
	Text    string `json:"text"`
}

// A File is an attachment. Its name is the sender's choice, and is untrusted.
type File struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	Data []byte `json:"-"`
}

// appendTo leaves room for the seal's tag.
func (c Content) appendTo(out []byte) []byte {
	about, total := plain.Marshal(c), 0
	for _, f := range c.Files {
		total += len(f.Data)
	}
	out = slices.Grow(out, 4+len(about)+total+tagSize)
	out = append(binary.BigEndian.AppendUint32(out, uint32(len(about))), about...)
	for _, f := range c.Files {
		out = append(out, f.Data...)
	}
	return out
}

// parseContent returns files that share body's memory.
func parseContent(body []byte) (c Content, err error) {
	if len(body) < 4 || int(binary.BigEndian.Uint32(body)) > len(body)-4 {
		return c, ErrForged
	}
	end := 4 + int(binary.BigEndian.Uint32(body))
	rest := body[end:]
	if plain.UnmarshalExact(body[4:end], &c) != nil || len(c.Text) > plain.MaxMessageBytes || len(c.Files) > MaxFiles || len(rest) > MaxFileBytes {
		return Content{}, ErrForged
	}
	for i, f := range c.Files {
		if f.Size < 0 || f.Size > len(rest) {
			return Content{}, ErrForged
		}
		c.Files[i].Data, rest = rest[:f.Size], rest[f.Size:]
	}
	if len(rest) > 0 {
		return Content{}, ErrForged
	}
	return c, nil
}

// ReadFiles reads regular files within the limits. refuse, if set, is given each
// once it is open, and returns the reason not to send it or "".
func ReadFiles(paths []string, refuse func(path string, info fs.FileInfo) string) (files []File, err error) {
	if len(paths) > MaxFiles {
		return nil, &Error{CodeInvalidInput, fmt.Sprintf("That is over the limit of %d files; nothing was sent. Send fewer, or an archive.", MaxFiles)}
	}
	room := MaxFileBytes
	for _, path := range paths {
		data, why := readFile(path, room, refuse)
		if why != "" {
			return nil, &Error{CodeInvalidInput, fmt.Sprintf("The file %.200q %s; nothing was sent.", path, why)}
		}
		files, room = append(files, File{SafeName(path), len(data), data}), room-len(data)
	}
	return files, nil
}

func readFile(path string, room int, refuse func(string, fs.FileInfo) string) (data []byte, why string) {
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
	data = make([]byte, info.Size()+1)
	if n, err := io.ReadFull(f, data); int64(n) != info.Size() || err != io.EOF && err != io.ErrUnexpectedEOF {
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
		name = strings.ToValidUTF8(name[:maxBytes-keptOfEnd], "") + strings.ToValidUTF8(name[len(name)-keptOfEnd:], "")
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
	for n := 1; ; n++ {
		if path = filepath.Join(dir, name); n > 1 {
			path = filepath.Join(dir, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, ending), n, ending))
		}
		if _, err := os.Lstat(path); err == nil {
			continue // without writing the whole file to find that out
		} else if err := private.Create(path, f.Data); !errors.Is(err, fs.ErrExist) {
			return path, err
		}
	}
}
