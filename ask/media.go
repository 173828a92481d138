package ask

import (
	"cmp"
	"context"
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

	// mediaCallLimit bounds a paid call: all of an image, or the submission of a video.
	mediaCallLimit = 5 * time.Minute
)

// Media describes an image or a video to make. Only Prompt and Out are required.
type Media struct {
	Prompt string
	Out    string // the file to save to, which must not exist

	Model, AspectRatio, Resolution string
	Seconds                        int // of a video

	Images []string // the files to edit, or the one that a video starts from
	Video  string   // the file to edit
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
		return o, model.Fail(model.CodeInvalidInput, "The model must be a Grok id such as "+defaultModel+"; nothing was sent.")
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

// openMedia opens the API whichever backend is set, since only the API has media.
func (s Settings) openMedia() (*xai.Backend, error) {
	if !xai.HasKey(s.api()) {
		return nil, model.Fail(model.CodeAuthRequired, "Images and videos need an xAI API key, and are billed to its credit; a Grok login "+
			"will not do. Nothing was sent. Set XAI_API_KEY, or name a private file that holds the key in GROK_MCP_API_KEY_FILE.")
	}
	return xai.Open(s.api())
}

// MakeImage makes an image and saves it. The answer's Text is the file's path,
// and it has a warning if that is not the one asked for.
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
	ctx, cancel := withMediaCallLimit(ctx)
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
		Text: saved.Text, Warnings: append(saved.Warnings, warnings...), Model: order.request.Model, CostUSD: cost,
		ElapsedMS: time.Since(started).Milliseconds(), UsageBoundary: apiCredit,
	}, nil
}

func withMediaCallLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, mediaCallLimit,
		model.Fail(model.CodeTimeout, "xAI did not answer within the limit of 5 minutes. Check the network and any proxy."))
}

// recordMedia puts a call in the ledger, unless it certainly cost nothing.
func (s Settings) recordMedia(kind, modelID string, cost *float64, failure *model.Error) (warnings []string) {
	if failure != nil && !failure.Spent {
		return nil
	}
	return s.recordCall(ledger.Call{Kind: kind, Model: modelID, Failed: failure != nil, CostUSD: cost})
}
