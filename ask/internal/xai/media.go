package xai

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

const (
	maxImageBytes = 32 << 20
	maxVideoBytes = 256 << 20
	// maxMediaReplyBytes has room for the largest image in base64.
	maxMediaReplyBytes = 48 << 20
)

// A MediaRequest asks for one image or video. With an input, it is an edit.
type MediaRequest struct {
	Model       string `json:"model"`
	Prompt      string `json:"prompt"`
	AspectRatio string `json:"aspect_ratio,omitzero"`
	Resolution  string `json:"resolution,omitzero"`
	Seconds     int    `json:"duration,omitzero"`

	// The inputs are data URLs.
	Images []string `json:"input_images,omitzero"`
	Video  string   `json:"input_video,omitzero"`
}

type mediaInput struct {
	URL string `json:"url"`
}

// mediaBody is a MediaRequest with its inputs in the service's form.
type mediaBody struct {
	MediaRequest
	Image  mediaInput   `json:"image,omitzero"`
	Images []mediaInput `json:"images,omitzero"`
	Video  mediaInput   `json:"video,omitzero"`
	Format string       `json:"response_format,omitzero"`
}

func (r MediaRequest) body(format string) mediaBody {
	body := mediaBody{Video: mediaInput{r.Video}, Format: format}
	for _, image := range r.Images {
		body.Images = append(body.Images, mediaInput{image})
	}
	if len(body.Images) == 1 {
		body.Image, body.Images = body.Images[0], nil
	}
	r.Images, r.Video = nil, ""
	body.MediaRequest = r
	return body
}

// A mediaReply has the fields of every reply about an image or a video.
type mediaReply struct {
	RequestID string `json:"request_id"`
	Status    any    // a word, but a number in some errors
	Data      []mediaItem
	Video     mediaItem
	Usage     tokens
	Error     json.RawMessage
}

type mediaItem struct {
	URL              string
	Base64           string `json:"b64_json"`
	PassedModeration *bool  `json:"respect_moderation"`
}

func (item mediaItem) isWithheld() bool {
	return item.PassedModeration != nil && !*item.PassedModeration
}

func (r mediaReply) complaint() complaint { return complaint{Status: r.Status, Error: r.Error} }

func (r mediaReply) cost() *float64 { return dollars(r.Usage.Ticks, 1e10) }

// callMedia makes one request. A 202 may have no body, and its reply is then empty.
func (b *Backend) callMedia(ctx context.Context, path string, body any) (reply mediaReply, _ *model.Error) {
	resp, failure := b.send(ctx, path, body)
	if failure != nil {
		return reply, failure
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusAccepted {
		return reply, explainMediaResponse(resp)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxMediaReplyBytes+1))
	switch {
	case err != nil:
		return reply, network.Broken(ctx)
	case len(data) > maxMediaReplyBytes:
		return reply, tooLarge(maxMediaReplyBytes)
	case json.Unmarshal(data, &reply) != nil && resp.StatusCode == http.StatusOK:
		failure = notTheAPI(resp.StatusCode)
		failure.Spent = true
	}
	return reply, failure
}

// explainMediaResponse is explainResponse, with the two causes that only media has.
func explainMediaResponse(resp *http.Response) *model.Error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	resp.Body = io.NopCloser(bytes.NewReader(body))
	failure := explainResponse(resp)
	if status := resp.StatusCode; status/100 == 4 && json.Valid(body) && mentionsModeration(string(body)) {
		return moderated()
	} else if failure.Code == model.CodeServiceError && (status == 400 || status == 422) {
		failure.Message = mediaRejected
	}
	return failure
}

const mediaRejected = "xAI rejected the request itself, so waiting will not help. Check the model, the options and any input file."

// explainMediaFailure is for an error inside a reply, after the request was accepted.
func explainMediaFailure(c complaint) *model.Error {
	text, status := c.words()
	failure := explain(text, status)
	switch {
	case mentionsModeration(text):
		return moderated()
	case failure != nil:
		return model.FailSpent(failure.Code, failure.Message)
	case strings.Contains(text, "permission_denied"):
		return model.FailSpent(model.CodeAccessDenied, "xAI does not let this key make that. Check its permissions in xAI's console.")
	case strings.Contains(text, "invalid_argument"), strings.Contains(text, "failed_precondition"):
		return model.FailSpent(model.CodeServiceError, mediaRejected)
	}
	return model.FailSpent(model.CodeServiceError, "xAI failed after it had accepted the request. Ask again later.")
}

func mentionsModeration(text string) bool { return strings.Contains(strings.ToLower(text), "moderat") }

func moderated() *model.Error {
	return model.FailSpent(model.CodeRefused, "xAI's moderation withheld the result. Reword the prompt, or use another input.")
}

func noMedia() *model.Error {
	return model.FailSpent(model.CodeInvalidOutput, "xAI's reply lacks what was asked for. Check any proxy, then ask again.")
}

// Image makes one image. Its cost is nil if not reported, and may come with a failure.
func (b *Backend) Image(ctx context.Context, req MediaRequest) (image []byte, cost *float64, failure *model.Error) {
	path := "/images/generations"
	if len(req.Images) > 0 {
		path = "/images/edits"
	}
	// An image inside the reply needs no download from a second host.
	reply, failure := b.callMedia(ctx, path, req.body("b64_json"))
	if failure == nil {
		image, failure = b.imageIn(ctx, reply)
	}
	return image, reply.cost(), failure
}

func (b *Backend) imageIn(ctx context.Context, reply mediaReply) ([]byte, *model.Error) {
	if c := reply.complaint(); c.hasError() {
		return nil, explainMediaFailure(c)
	} else if len(reply.Data) == 0 {
		return nil, noMedia()
	}
	item := reply.Data[0]
	switch {
	case item.isWithheld():
		return nil, moderated()
	case item.Base64 == "" && item.URL != "":
		return b.download(ctx, item.URL, maxImageBytes)
	}
	image, err := base64.StdEncoding.DecodeString(item.Base64)
	if err != nil || len(image) == 0 {
		return nil, noMedia()
	}
	return image, nil
}
