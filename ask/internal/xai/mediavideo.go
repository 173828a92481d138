package xai

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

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
	case reply.complaint().hasError():
		return "", explainMediaFailure(reply.complaint())
	}
	return "", noMedia()
}

// A Video is what became of a request.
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
		failure = model.FailSpent(model.CodeMediaExpired, "xAI no longer has this video. Ask for a new one.")
	case reply.Status == "failed", reply.complaint().hasError():
		failure = explainMediaFailure(reply.complaint())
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
		return r.Video.URL != "" || r.complaint().hasError()
	}
	return false
}

// isTransient reports whether a poll failed for the network or the service's load.
func isTransient(failure *model.Error) bool {
	status := failure.HTTPStatus
	return status == 0 && failure.Code != model.CodeRefused ||
		status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500
}
