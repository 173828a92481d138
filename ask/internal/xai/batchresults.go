package xai

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// maxResultPages ends the reading of a service that never gives a last page.
const maxResultPages = 200

// A BatchResult is the outcome of one request. Beside a Failure, Reply holds
// whatever usage was reported.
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
		if err := b.freeCall(ctx, batchPath(id)+"/results?"+query.Encode(), nil, &page); err != nil {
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
	switch c := (complaint{Message: item.ErrorMessage, Error: item.Result.Error}); {
	case status.Code == codeCancelled:
		return model.Reply{}, model.FailSpent(model.CodeCancelled, "The request was cancelled at xAI.")
	case c.hasError() || item.ErrorMessage != "":
		failure := cmp.Or(explain(c.words()), model.Fail(model.CodeServiceError, "xAI could not answer this request of the batch. Ask again later."))
		failure.Spent = true
		return model.Reply{}, failure
	case json.Unmarshal(item.Result.Response, &response) != nil || response.Completion == nil:
		return model.Reply{}, model.FailSpent(model.CodeInvalidOutput, "The batch's result is not an answer in a form that this program knows. Ask again without --batch.")
	}
	return response.Completion.judge()
}

// A completion is the shape in which a batch answers, even to a Responses request.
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
	var last choice // those before it led up to a search
	for _, choice := range c.Choices {
		if choice.Message.Role == "assistant" {
			last = choice
		}
	}
	reply := model.Reply{Text: last.Message.Content, Model: c.Model}
	if u := c.Usage; u != nil {
		reply.Usage = &model.Usage{
			InputTokens: u.Input, CachedTokens: u.InputDetails.Cached,
			OutputTokens: u.Output, ReasoningTokens: u.OutputDetails.Reasoning, TotalTokens: u.Total,
		}
		reply.CostUSD = dollars(u.Ticks, 1e10)
	}
	for _, citation := range c.Citations {
		address, _ := citation.(string)
		reply.Sources = cite(reply.Sources, part{Annotations: []struct{ Type, URL, Title string }{{Type: "url_citation", URL: address}}})
	}
	if last.Finish == "length" {
		reply.Truncated, reply.Limit = true, model.OutputLimit
	} else if last.Finish != "stop" && last.Finish != "end_turn" {
		reply.Doubtful, reply.Warnings = true, []string{"The reply ended for an unknown reason, and may be incomplete."}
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
