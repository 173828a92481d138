package xai

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

// maxBatchBytes is the limit that third parties report for one call that adds requests.
const maxBatchBytes = 25_000_000

// A Batch is xAI's account of one. It has no status, only counts and times.
type Batch struct {
	ID         string `json:"batch_id"`
	ExpireTime string `json:"expire_time"`
	CancelTime string `json:"cancel_time"`
	// CancelReason is xAI's reason, if it did the cancelling. It is never shown.
	CancelReason string `json:"cancel_by_xai_message"`
	State        struct {
		Requests  int `json:"num_requests"`
		Pending   int `json:"num_pending"`
		Succeeded int `json:"num_success"`
	}
}

// IsCancelled reports whether anyone has cancelled the batch.
func (b Batch) IsCancelled() bool { return b.CancelTime != "" || b.CancelReason != "" }

// HasExpired reports whether the batch's time is up. A bare date lasts to its end.
func (b Batch) HasExpired() bool {
	if day, err := time.Parse(time.DateOnly, b.ExpireTime); err == nil {
		return time.Since(day) > 24*time.Hour
	}
	at, err := time.Parse(time.RFC3339, b.ExpireTime)
	return err == nil && time.Since(at) > 0
}

func batchPath(id string) string { return "/batches/" + url.PathEscape(id) }

// SubmitBatch creates an empty batch, which is free, and gives it to record.
// Only if that succeeds does it add the requests, all in one call, each under
// its key. A failure is Spent if xAI may have taken them.
func (b *Backend) SubmitBatch(ctx context.Context, name string, requests map[string]model.Request, record func(Batch) error) error {
	var items []object
	for id, req := range requests {
		body := b.responsesBody(req)
		body["stream"] = false
		items = append(items, object{"batch_request_id": id, "batch_request": object{"responses": body}})
	}
	content, _ := json.Marshal(object{"batch_requests": items}) // only maps, strings and our own schema
	if len(content) > maxBatchBytes {
		return model.Fail(model.CodeInvalidInput, "That is over the limit of 25 MB for a batch; nothing was sent. Send less, or leave out --batch.")
	}
	batch, err := b.batchCall(ctx, "/batches", object{"name": name})
	if err != nil {
		return err
	} else if err := record(batch); err != nil {
		return err
	}
	resp, failure := b.call(ctx, batchPath(batch.ID)+"/requests", json.RawMessage(content))
	if failure != nil {
		isRefusal := failure.HTTPStatus/100 == 4 && failure.HTTPStatus != http.StatusRequestTimeout
		failure.Spent = !failure.Unsent && !isRefusal
		return failure
	}
	resp.Body.Close()
	return nil
}

// Batch returns a batch as it is now.
func (b *Backend) Batch(ctx context.Context, id string) (Batch, error) {
	return b.batchCall(ctx, batchPath(id), nil)
}

// CancelBatch stops the requests that are still pending.
func (b *Backend) CancelBatch(ctx context.Context, id string) error {
	_, err := b.batchCall(ctx, batchPath(id)+":cancel", object{})
	return err
}

func (b *Backend) batchCall(ctx context.Context, path string, body any) (batch Batch, err error) {
	if err = b.freeCall(ctx, path, body, &batch); err == nil && (batch.ID == "" || len(batch.ID) > 200) {
		err = notTheAPI(http.StatusOK)
	}
	return batch, err
}

// maxPageBytes bounds one page of results.
const maxPageBytes = 64 << 20

// freeCall reads the JSON reply to a request that costs nothing.
func (b *Backend) freeCall(ctx context.Context, path string, body, into any) error {
	resp, failure := b.call(ctx, path, body)
	if failure != nil {
		failure.Spent = false
		return failure
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxPageBytes))
	var c complaint
	if err != nil {
		failure = network.Broken(ctx)
		failure.Spent = false
		return failure
	} else if json.Unmarshal(data, &c) != nil || c.hasError() || json.Unmarshal(data, into) != nil {
		return notTheAPI(resp.StatusCode)
	}
	return nil
}
