package ask

import (
	"cmp"
	"context"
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
	"time"

	"codex-grok-mcp/ask/internal/ledger"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/xai"
)

const (
	kindImage = "image"
	kindVideo = "video"

	defaultImageModel = "grok-imagine-image"
	defaultVideoModel = "grok-imagine-video"
)

// Media describes an image or a video to make. Only Prompt and Out are required.
type Media struct {
	Prompt string
	Out    string // the file to save to, which must not exist

	Model, AspectRatio, Resolution string
	Seconds                        int // the length of a video

	Images []string // the images to edit, or the one that a video starts from
	Video  string   // the video to edit
}

// A mediaOrder is a Media that has passed every check that costs nothing.
type mediaOrder struct {
	request xai.MediaRequest
	out     string
}

func (m Media) prepare(defaultModel string) (o mediaOrder, err error) {
	o.request = xai.MediaRequest{
		Model: cmp.Or(m.Model, defaultModel), Prompt: m.Prompt,
		AspectRatio: m.AspectRatio, Resolution: m.Resolution, Seconds: m.Seconds,
	}
	if err := checkText("The prompt", m.Prompt); err != nil {
		return o, err
	} else if !model.IsGrok(o.request.Model) {
		return o, model.Fail(model.CodeInvalidInput,
			"The model must be a Grok id such as "+defaultModel+"; nothing was sent.")
	} else if o.out, err = checkMediaOutput(m.Out); err != nil {
		return o, err
	}
	for _, path := range m.Images {
		image, err := readMediaInput(path, kindImage)
		if err != nil {
			return o, err
		}
		o.request.Images = append(o.request.Images, image)
	}
	if m.Video != "" {
		o.request.Video, err = readMediaInput(m.Video, kindVideo)
	}
	return o, err
}

// openMedia opens the API backend, whatever s.Backend is, since the Grok CLI makes no media.
func (s Settings) openMedia() (*xai.Backend, error) {
	if !xai.HasKey(s.apiConfig()) {
		return nil, model.Fail(model.CodeAuthRequired,
			"Images and videos need an xAI API key, and are billed to its credit; "+
				"a Grok login will not do. Nothing was sent. Set XAI_API_KEY, "+
				"or name a private file that holds the key in GROK_MCP_API_KEY_FILE.")
	}
	return xai.Open(s.apiConfig())
}

// MakeImage makes an image and saves it at m.Out. It needs an API key. The answer's
// Text is the path of the file. If m.Out has become unusable meanwhile, the image is
// saved elsewhere, with a warning.
func (m Media) MakeImage(ctx context.Context, s Settings) (Answer, error) {
	backend, err := s.openMedia()
	if err != nil {
		return Answer{}, err
	}
	defer backend.Close()
	order, err := m.prepare(defaultImageModel)
	if err != nil {
		return Answer{}, err
	}
	started := time.Now()
	ctx, cancel := withAPILimit(ctx)
	defer cancel()
	image, cost, failure := backend.Image(ctx, order.request)
	warnings := s.recordMedia(kindImage, order.request.Model, cost, failure)
	if failure != nil {
		return Answer{}, failure
	}
	saved, failure := saveMedia(image, order.out, s.StateDir)
	if failure != nil {
		return Answer{}, failure
	}
	return Answer{
		Text: saved.Text, Warnings: append(saved.Warnings, warnings...),
		Model: order.request.Model, CostUSD: cost,
		ElapsedMS: time.Since(started).Milliseconds(), UsageBoundary: apiCredit,
	}, nil
}

// recordMedia puts a call in the ledger, unless it certainly cost nothing.
func (s Settings) recordMedia(
	kind, modelID string, cost *float64, failure *model.Error,
) (warnings []string) {
	if failure != nil && !failure.Spent {
		return nil
	}
	return s.recordCall(ledger.Call{
		Kind:    kind,
		Model:   modelID,
		Failed:  failure != nil,
		CostUSD: cost,
	})
}

const maxMediaInputBytes = 20 << 20

func badMediaFile(path, problem string) error {
	return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
		"%s %s; nothing was sent.", showPath(path), problem))
}

// readMediaInput returns an image or a video as a data URL. The type is taken from the
// content, so that a mistyped name cannot upload some other kind of file.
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
		types := map[string]string{
			kindImage: "a PNG, JPEG or WebP image",
			kindVideo: "an MP4 video",
		}
		return "", badMediaFile(path, "is not "+types[kind]+". Convert it")
	}
	return "data:" + mimeType + ";base64," + base64.StdEncoding.EncodeToString(data), nil
}

// mediaTypeOf returns the MIME type of data, or "" if xAI does not accept that type.
func mediaTypeOf(data []byte) string {
	switch mimeType := http.DetectContentType(data); mimeType {
	case "image/png", "image/jpeg", "image/webp", "video/mp4":
		return mimeType
	}
	return ""
}

// checkMediaOutput proves that a new file can be created at path, by creating and
// removing it. It returns the absolute path, with symbolic links resolved.
func checkMediaOutput(path string) (string, error) {
	dir, name := filepath.Split(path)
	if name == "" {
		return "", badMediaFile(path, "names a directory. Name a file")
	} else if !filepath.IsAbs(dir) {
		current, err := os.Getwd()
		if err != nil {
			return "", badMediaFile(path,
				"is relative to a directory that is gone. Give its full path")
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
		return "", badMediaFile(path,
			"cannot be created. Name a file in a directory that exists and that you can write to")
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

// saveMedia saves an image or a video at out. It is already paid for, so if that fails
// it tries a new name beside out, and then the state directory. The result's Text is
// the path that was used.
func saveMedia(data []byte, out, stateDir string) (result, *model.Error) {
	dir, extension := filepath.Dir(out), filepath.Ext(out)
	otherName := "grok-" + strings.ToLower(rand.Text()[:10]) + extension[:min(len(extension), 10)]
	savedAs := func(path string) result {
		warning := showPath(out) + " was taken or became unwritable meanwhile, " +
			"so the result is in " + showPath(path) + "."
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
	return result{}, model.FailSpent(model.CodeStateUnwritable,
		"The result can be written neither to its file nor to the state directory. Check the disk.")
}
