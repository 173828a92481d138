package xai

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// maxBatchBytes is the limit that third parties report for one call that adds requests.
const maxBatchBytes = 25_000_000

// A Batch is xAI's description of a batch. The API gives no status, only counts and times.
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

// HasExpired reports whether the batch's time is up. A date with no time means the day's end.
func (b Batch) HasExpired() bool {
	if day, err := time.Parse(time.DateOnly, b.ExpireTime); err == nil {
		return time.Since(day) > 24*time.Hour
	}
	at, err := time.Parse(time.RFC3339, b.ExpireTime)
	return err == nil && time.Since(at) > 0
}

func batchPath(id string) string { return "/batches/" + url.PathEscape(id) }

// SubmitBatch creates an empty batch, which is free, and passes it to record. Only if
// record succeeds does it add the requests, all in one call, with their keys as their
// ids. The error is Spent if xAI may have accepted them.
func (b *Backend) SubmitBatch(
	ctx context.Context, name string, requests map[string]model.Request, record func(Batch) error,
) error {
	var items []object
	for id, req := range requests {
		body := b.responsesBody(req)
		body["stream"] = false
		request := object{"responses": body}
		items = append(items, object{"batch_request_id": id, "batch_request": request})
	}
	content, _ := json.Marshal(object{"batch_requests": items}) // cannot fail
	if len(content) > maxBatchBytes {
		return model.Fail(model.CodeInvalidInput,
			"That is over the limit of 25 MB for a batch; nothing was sent. "+
				"Send less, or leave out --batch.")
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

// batchCall makes a request whose reply describes a batch.
func (b *Backend) batchCall(ctx context.Context, path string, body any) (batch Batch, err error) {
	err = b.freeCall(ctx, path, body, &batch)
	if err == nil && (batch.ID == "" || len(batch.ID) > 200) {
		err = notTheAPI(http.StatusOK)
	}
	return batch, err
}

// maxPageBytes bounds one page of results.
const maxPageBytes = 64 << 20

// freeCall decodes the reply to a request of the Batch API that costs nothing.
func (b *Backend) freeCall(ctx context.Context, path string, body, into any) error {
	data, err := b.readFree(ctx, path, body, maxPageBytes)
	if err != nil {
		return err
	}
	var e errorBody
	if json.Unmarshal(data, &e) != nil || e.hasError() || json.Unmarshal(data, into) != nil {
		return notTheAPI(http.StatusOK)
	}
	return nil
}

// maxResultPages stops BatchResults if the service never gives a last page.
const maxResultPages = 200

// A BatchResult is the outcome of one request. If Failure is set, Reply still holds any
// usage that was reported.
type BatchResult struct {
	Reply   model.Reply
	Failure *model.Error
}

// BatchResults reads every page, and returns the results by their requests' ids.
func (b *Backend) BatchResults(ctx context.Context, id string) (map[string]BatchResult, error) {
	results, query := map[string]BatchResult{}, url.Values{"limit": {"100"}}
	for range maxResultPages {
		var page struct {
			Results []batchItem
			Next    string `json:"pagination_token"`
		}
		path := batchPath(id) + "/results?" + query.Encode()
		if err := b.freeCall(ctx, path, nil, &page); err != nil {
			return nil, err
		}
		for _, item := range page.Results {
			reply, failure := item.judge()
			results[item.ID] = BatchResult{reply, failure}
		}
		if page.Next == "" {
			return results, nil
		}
		query.Set("pagination_token", page.Next)
	}
	return nil, notTheAPI(http.StatusOK)
}

// A batchItem is one result, as the service sends it.
type batchItem struct {
	ID           string `json:"batch_request_id"`
	ErrorMessage string `json:"error_message"`
	Result       struct {
		Error    json.RawMessage // a text, or a code and a message
		Response json.RawMessage // an object, or the text "unknown"
	} `json:"batch_result"`
}

// codeCancelled is gRPC's status for a request that was cancelled.
const codeCancelled = 1

func (item batchItem) judge() (model.Reply, *model.Error) {
	var status struct{ Code int }
	json.Unmarshal(item.Result.Error, &status) // a text has no code
	var response struct {
		Completion *completion `json:"chat_get_completion"`
	}
	switch e := (errorBody{Message: item.ErrorMessage, Error: item.Result.Error}); {
	case status.Code == codeCancelled:
		return model.Reply{}, model.FailSpent(model.CodeCancelled,
			"The request was cancelled at xAI.")
	case e.hasError() || item.ErrorMessage != "":
		return model.Reply{}, e.explainSpent(model.CodeServiceError,
			"xAI could not answer this request of the batch. Ask again later.")
	case json.Unmarshal(item.Result.Response, &response) != nil || response.Completion == nil:
		return model.Reply{}, model.FailSpent(model.CodeInvalidOutput,
			"The batch's result is not an answer in a form that this program knows. "+
				"Ask again without --batch.")
	}
	return response.Completion.judge()
}

// A completion is an answer in the Chat Completions format, which a batch uses even for
// a Responses request.
type completion struct {
	Model     string
	Choices   []choice
	Citations []any
	Usage     *struct {
		Input        int64 `json:"prompt_tokens"`
		Output       int64 `json:"completion_tokens"`
		Total        int64 `json:"total_tokens"`
		InputDetails struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
		OutputDetails struct {
			Reasoning int64 `json:"reasoning_tokens"`
		} `json:"completion_tokens_details"`
		Ticks json.RawMessage `json:"cost_in_usd_ticks"`
	}
}

type choice struct {
	Finish  string `json:"finish_reason"`
	Message struct{ Role, Content, Refusal string }
}

func (c completion) judge() (model.Reply, *model.Error) {
	var last choice // any earlier choices only led up to a search
	for _, choice := range c.Choices {
		if choice.Message.Role == "assistant" {
			last = choice
		}
	}
	reply := model.Reply{Text: last.Message.Content, Model: c.Model}
	if u := c.Usage; u != nil {
		reply.Usage = &model.Usage{
			InputTokens: u.Input, CachedTokens: u.InputDetails.Cached,
			OutputTokens: u.Output, ReasoningTokens: u.OutputDetails.Reasoning,
			TotalTokens: u.Total,
		}
		reply.CostUSD = dollars(u.Ticks, ticksPerDollar)
	}
	for _, citation := range c.Citations {
		address, _ := citation.(string)
		reply.Sources = addCitation(reply.Sources, annotation{Type: "url_citation", URL: address})
	}
	if last.Finish == "length" {
		reply.Truncated, reply.Limit = true, model.OutputLimit
	} else if last.Finish != "stop" && last.Finish != "end_turn" {
		reply.Doubtful = true
		reply.Warnings = []string{"The reply ended for an unknown reason, and may be incomplete."}
	}
	switch blank := strings.TrimSpace(reply.Text) == ""; {
	case c.Model != "" && !model.IsGrok(c.Model):
		return model.Reply{Usage: reply.Usage, CostUSD: reply.CostUSD}, model.WrongModel(c.Model)
	case last.Message.Refusal != "" || last.Finish == "content_filter":
		return reply, model.Refused()
	case len(reply.Text) > model.MaxAnswerBytes:
		return reply, model.TooLong()
	case blank && reply.Truncated:
		return reply, reply.Limit.BeforeAnswer()
	case blank:
		return reply, model.Empty()
	}
	return reply, nil
}
