// Package xai is the backend that calls xAI's HTTP API with an API key.
//
// [Open] finds the key (key.go), and returns a [Backend], which offers:
//
//   - [Backend.Complete], for a streamed answer from the Responses API (stream.go);
//   - [Backend.SubmitBatch] and its companions, for the Batch API (batch.go);
//   - [Backend.Image] and [Backend.SubmitVideo], for media (media.go);
//   - [Backend.Models] and [Backend.DescribeKey], which cost nothing (account.go).
//
// Only the send method puts the key in a request, and only for the base URL. That
// request follows no redirect, and downloads do not carry the key. A paid request is
// sent once, and its error says whether it may have been billed.
//
// The service's own error text can name the team or quote the key, so it is only
// matched against, and never passed on (errors.go).
package xai

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

const defaultBase = "https://api.x.ai/v1"

// Config says where the key and the service are.
type Config struct {
	KeyFile string
	Environ []string
	Network network.Config
	// CacheKey routes the calls of one conversation to the same cache. If it is
	// empty, a new one is made.
	CacheKey string
}

func (cfg Config) getenv(name string) string { return network.Getenv(cfg.Environ, name) }

// A Backend calls one endpoint with one key.
type Backend struct {
	base     string
	key      key
	sender   network.Sender
	cacheKey string
}

// Open finds the key and checks the settings. It makes no request.
func Open(cfg Config) (*Backend, error) {
	base, err := endpoint(cfg.getenv("GROK_BASE_URL"))
	if err != nil {
		return nil, err
	}
	k, err := findKey(cfg)
	if err != nil {
		return nil, err
	}
	sender, err := cfg.Network.NewSender()
	if err != nil {
		return nil, err
	}
	return &Backend{
		base:     base,
		key:      k,
		sender:   sender,
		cacheKey: cmp.Or(cfg.CacheKey, rand.Text()),
	}, nil
}

// Close abandons any dial that is still in progress.
func (b *Backend) Close() { b.sender.Close() }

// endpoint checks GROK_BASE_URL, and returns the base URL. Plain HTTP would expose the
// key, so it is allowed only on loopback.
func endpoint(given string) (string, error) {
	if given == "" {
		return defaultBase, nil
	}
	u, err := url.Parse(given)
	if err == nil && u.Host != "" && u.User == nil && !strings.ContainsAny(given, "?#") {
		if u.Scheme == "https" || u.Scheme == "http" && isLoopback(u) {
			return strings.TrimRight(u.String(), "/"), nil
		}
	}
	return "", model.Fail(model.CodeConfigInvalid,
		"GROK_BASE_URL must be https, or http on loopback, with no user name or query, such as "+
			defaultBase+". Correct or unset it.")
}

// send makes one request, a POST if there is a body, and returns a response of
// any status.
func (b *Backend) send(ctx context.Context, path string, body any) (*http.Response, *model.Error) {
	method, content := http.MethodGet, io.Reader(nil)
	if body != nil {
		data, _ := json.Marshal(body) // only maps, strings and our own schema
		method, content = http.MethodPost, bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, b.base+path, content)
	if err != nil {
		return nil, model.Fail(model.CodeConfigInvalid,
			"GROK_BASE_URL is not a URL. Correct or unset it.")
	}
	req.Header.Set("Authorization", "Bearer "+b.key.reveal())
	req.Header.Set("Content-Type", "application/json")
	return b.sender.Send(req)
}

// call is send for a response that must have status 200.
func (b *Backend) call(ctx context.Context, path string, body any) (*http.Response, *model.Error) {
	resp, failure := b.send(ctx, path, body)
	if failure != nil {
		return nil, failure
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		return nil, explainResponse(resp)
	}
	return resp, nil
}

// readFree returns up to limit bytes of the reply to a request that is never billed.
func (b *Backend) readFree(
	ctx context.Context, path string, body any, limit int64,
) ([]byte, error) {
	resp, failure := b.call(ctx, path, body)
	if failure == nil {
		defer resp.Body.Close()
		data, err := io.ReadAll(io.LimitReader(resp.Body, limit))
		if err == nil {
			return data, nil
		}
		failure = network.Broken(ctx)
	}
	failure.Spent = false
	return nil, failure
}

type object = map[string]any

// responsesBody returns the body of a request to the Responses API.
func (b *Backend) responsesBody(req model.Request) object {
	body := object{
		"model": req.Model, "stream": true, "prompt_cache_key": b.cacheKey,
		"store": false, // or xAI keeps the exchange for 30 days
		"input": []object{
			{"role": "system", "content": req.System},
			{"role": "user", "content": userContent(req)},
		},
	}
	if req.Effort != "" {
		body["reasoning"] = object{"effort": req.Effort}
	}
	if req.Schema != nil {
		body["text"] = object{"format": object{
			"type":   "json_schema",
			"name":   "reply",
			"schema": req.Schema,
		}}
	}
	var tools []object
	if req.Web {
		tools = append(tools, object{"type": "web_search"})
	}
	if req.XSearch {
		tools = append(tools, object{"type": "x_search"})
	}
	if tools != nil {
		body["tools"] = tools
	}
	return body
}

// Complete implements model.Backend, with one streamed request.
func (b *Backend) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	s := &stream{observe: req.Observe, phase: model.Waiting}
	s.alive()
	resp, failure := b.call(ctx, "/responses", b.responsesBody(req))
	if failure != nil {
		return model.Reply{}, failure
	}
	defer resp.Body.Close()
	if !strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		return model.Reply{}, explainResponse(resp)
	}
	s.alive() // the response's headers are a sign of life
	reply, failure := s.read(resp.Body)
	if failure == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		failure = model.Interrupted(ctx)
	}
	if failure.Code != model.CodeWrongModel {
		failure.Partial = s.text.String()
	}
	return reply.Bill(), failure
}

// userContent returns the user's message: the prompt alone, or a list of it and its images.
func userContent(req model.Request) any {
	if len(req.Images) == 0 {
		return req.Prompt
	}
	parts := []object{{"type": "input_text", "text": req.Prompt}}
	for _, image := range req.Images {
		url := "data:" + image.Type + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, object{"type": "input_image", "image_url": url, "detail": "auto"})
	}
	return parts
}
