package ask

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"codex-grok-mcp/ask/internal/model"
)

const maxMediaInputBytes = 20 << 20

func badMediaFile(path, problem string) error {
	return model.Fail(model.CodeInvalidInput, fmt.Sprintf("%s %s; nothing was sent.", showPath(path), problem))
}

// readMediaInput returns an image or a video as a data URL. The type is taken from
// the bytes, so that a slip of the hand cannot upload some other file.
func readMediaInput(path, kind string) (string, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return "", badMediaFile(path, "cannot be opened. Check its name")
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", badMediaFile(path, "is not a regular file. Name one that is")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxMediaInputBytes+1))
	mimeType := mediaTypeOf(data)
	switch {
	case err != nil:
		return "", badMediaFile(path, "cannot be read. Check the disk")
	case len(data) > maxMediaInputBytes:
		return "", badMediaFile(path, "is over the limit of 20 MiB. Make it smaller")
	case !strings.HasPrefix(mimeType, kind+"/"):
		types := map[string]string{kindImage: "a PNG, JPEG or WebP image", kindVideo: "an MP4 video"}
		return "", badMediaFile(path, "is not "+types[kind]+". Convert it")
	}
	return "data:" + mimeType + ";base64," + base64.StdEncoding.EncodeToString(data), nil
}

// mediaTypeOf is "" for a type that xAI does not take.
func mediaTypeOf(data []byte) string {
	switch mimeType := http.DetectContentType(data); mimeType {
	case "image/png", "image/jpeg", "image/webp", "video/mp4":
		return mimeType
	}
	return ""
}

// checkMediaOutput proves that a new file can be made at path, by making and
// removing it. It returns the path with no link in it, and absolute.
func checkMediaOutput(path string) (string, error) {
	dir, name := filepath.Split(path)
	if name == "" {
		return "", badMediaFile(path, "names a directory. Name a file")
	} else if !filepath.IsAbs(dir) {
		current, err := os.Getwd()
		if err != nil {
			return "", badMediaFile(path, "is relative to a directory that is gone. Give its full path")
		}
		dir = current + "/" + dir // Join would resolve ".." before the links
	}
	dir, err := filepath.EvalSymlinks(dir)
	out := filepath.Join(dir, name)
	if err == nil {
		err = createMediaFile(out, nil)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return "", badMediaFile(path, "exists, and is never overwritten. Name a new file")
	case err != nil || os.Remove(out) != nil:
		return "", badMediaFile(path, "cannot be created. Name a file in a directory that exists and that you can write to")
	}
	return out, nil
}

// createMediaFile writes a new file. O_EXCL refuses any name that exists, even
// that of a dangling link.
func createMediaFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		os.Remove(path)
	}
	return err
}

// saveMedia saves a result that has been paid for: at out, or else under a new name
// beside it, or else in the state directory. The result's Text is the path.
func saveMedia(data []byte, out, stateDir string) (result, *model.Error) {
	dir, extension := filepath.Dir(out), filepath.Ext(out)
	otherName := "grok-" + strings.ToLower(rand.Text()[:10]) + extension[:min(len(extension), 10)]
	savedAs := func(path string) result {
		warning := showPath(out) + " was taken or became unwritable meanwhile, so the result is in " + showPath(path) + "."
		return result{Text: path, Warnings: []string{warning}}
	}
	// The directory had no link in its path when it was checked, and must have none now.
	if resolved, _ := filepath.EvalSymlinks(dir); resolved == dir {
		if createMediaFile(out, data) == nil {
			return result{Text: out}, nil
		} else if beside := filepath.Join(dir, otherName); createMediaFile(beside, data) == nil {
			return savedAs(beside), nil
		}
	}
	kept := filepath.Join(stateDir, "media", otherName)
	if os.MkdirAll(filepath.Dir(kept), 0o700) == nil && createMediaFile(kept, data) == nil {
		return savedAs(kept), nil
	}
	return result{}, model.FailSpent(model.CodeStateUnwritable, "The result can be written neither to its file nor to the state directory. Check the disk.")
}
