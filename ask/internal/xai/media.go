package xai

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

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

// A mediaBody is a MediaRequest with its inputs in the form that the service takes.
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

// isWithheld reports whether xAI's moderation kept the result back.
func (item mediaItem) isWithheld() bool {
	return item.PassedModeration != nil && !*item.PassedModeration
}

func (r mediaReply) errorBody() errorBody { return errorBody{Status: r.Status, Error: r.Error} }

func (r mediaReply) cost() *float64 { return dollars(r.Usage.Ticks, ticksPerDollar) }

// callMedia makes one request. A 202 may have no body, and its reply is then empty.
func (b *Backend) callMedia(
	ctx context.Context, path string, body any,
) (reply mediaReply, _ *model.Error) {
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

// explainMediaResponse is explainResponse with two more causes: moderation, and an
// option or input that the model rejects.
func explainMediaResponse(resp *http.Response) *model.Error {
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	resp.Body = io.NopCloser(bytes.NewReader(body))
	failure := explainResponse(resp)
	status := resp.StatusCode
	if status/100 == 4 && json.Valid(body) && mentionsModeration(string(body)) {
		return moderated()
	} else if failure.Code == model.CodeServiceError && (status == 400 || status == 422) {
		failure.Message = mediaRejected
	}
	return failure
}

const mediaRejected = "xAI rejected the request itself, so waiting will not help. " +
	"Check the model, the options and any input file."

// explainMediaFailure returns the error for a request that failed after it was accepted.
func explainMediaFailure(e errorBody) *model.Error {
	text, status := e.textAndStatus()
	failure := explain(text, status)
	switch {
	case mentionsModeration(text):
		return moderated()
	case failure != nil:
		return model.FailSpent(failure.Code, failure.Message)
	case strings.Contains(text, "permission_denied"):
		return model.FailSpent(model.CodeAccessDenied,
			"xAI does not let this key make that. Check its permissions in xAI's console.")
	case model.ContainsAny(text, "invalid_argument", "failed_precondition"):
		return model.FailSpent(model.CodeServiceError, mediaRejected)
	}
	return model.FailSpent(model.CodeServiceError,
		"xAI failed after it had accepted the request. Ask again later.")
}

func mentionsModeration(text string) bool {
	return strings.Contains(strings.ToLower(text), "moderat")
}

func moderated() *model.Error {
	return model.FailSpent(model.CodeRefused,
		"xAI's moderation withheld the result. Reword the prompt, or use another input.")
}

func noMedia() *model.Error {
	return model.FailSpent(model.CodeInvalidOutput,
		"xAI's reply lacks what was asked for. Check any proxy, then ask again.")
}

// Image makes or edits one image. cost is nil if xAI did not report it, and may be set
// even after a failure.
func (b *Backend) Image(
	ctx context.Context, req MediaRequest,
) (image []byte, cost *float64, failure *model.Error) {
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
	if e := reply.errorBody(); e.hasError() {
		return nil, explainMediaFailure(e)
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

const (
	firstPollDelay   = 100 * time.Millisecond
	longestPollDelay = 5 * time.Second
	pollLimit        = 30 * time.Second
)

// SubmitVideo starts a video, and returns its request id. From then on the video
// is billed, and nothing can stop it.
func (b *Backend) SubmitVideo(ctx context.Context, req MediaRequest) (id string, _ *model.Error) {
	path := "/videos/generations"
	if req.Video != "" {
		path = "/videos/edits"
	}
	reply, failure := b.callMedia(ctx, path, req.body(""))
	switch {
	case failure != nil:
		return "", failure
	case reply.RequestID != "":
		return reply.RequestID, nil
	case reply.errorBody().hasError():
		return "", explainMediaFailure(reply.errorBody())
	}
	return "", noMedia()
}

// A Video is the outcome of a request for one.
type Video struct {
	Data    []byte
	CostUSD *float64
	// IsLost is true if xAI has said that there is no video to fetch. After any
	// other failure, the request is worth waiting for again.
	IsLost bool
}

// AwaitVideo polls until a video is ready, and downloads it. That costs nothing.
func (b *Backend) AwaitVideo(ctx context.Context, id string) (Video, *model.Error) {
	reply, failure := b.pollVideo(ctx, id)
	if failure != nil {
		return Video{IsLost: failure.Code == model.CodeRefused}, failure
	}
	video := Video{CostUSD: reply.cost(), IsLost: true}
	switch {
	case reply.Status == "expired":
		failure = model.FailSpent(model.CodeMediaExpired,
			"xAI no longer has this video. Ask for a new one.")
	case reply.Status == "failed", reply.errorBody().hasError():
		failure = explainMediaFailure(reply.errorBody())
	case reply.Video.isWithheld():
		failure = moderated()
	case reply.Video.URL == "":
		failure = noMedia()
	default:
		video.IsLost = false
		video.Data, failure = b.download(ctx, reply.Video.URL, maxVideoBytes)
	}
	return video, failure
}

// pollVideo returns the first reply that is not pending. It polls on after a
// transient failure, since giving up would save no money.
func (b *Backend) pollVideo(ctx context.Context, id string) (mediaReply, *model.Error) {
	for delay := firstPollDelay; ; delay = min(2*delay, longestPollDelay) {
		poll, cancel := context.WithTimeout(ctx, pollLimit)
		reply, failure := b.callMedia(poll, "/videos/"+url.PathEscape(id), nil)
		cancel()
		switch {
		case failure == nil && reply.hasEnded():
			return reply, nil
		case failure != nil && failure.HTTPStatus == http.StatusNotFound:
			return mediaReply{Status: "expired"}, nil
		case failure != nil && !isTransient(failure):
			return reply, failure
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return reply, model.Interrupted(ctx)
		}
	}
}

func (r mediaReply) hasEnded() bool {
	switch r.Status {
	case "done", "failed", "expired":
		return true
	case nil:
		return r.Video.URL != "" || r.errorBody().hasError()
	}
	return false
}

// isTransient reports whether a poll failed because of the network or the service's load.
func isTransient(failure *model.Error) bool {
	status := failure.HTTPStatus
	return status == 0 && failure.Code != model.CodeRefused ||
		status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
}
