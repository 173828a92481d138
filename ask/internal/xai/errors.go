package xai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

const keyBlocked = "xAI has blocked or disabled this key or its team. Look at it in xAI's console."

// notTheAPI returns the error for a response that cannot have come from the API.
func notTheAPI(status int) *model.Error {
	return model.Fail(model.CodeNotTheAPI, fmt.Sprintf(
		"The answer (HTTP %d) was a redirect, a web page or something else "+
			"that the API does not send. "+
			"Check any proxy, and that GROK_BASE_URL ends in /v1; if xAI is down, ask later.",
		status))
}

// An errorBody decodes an error in any of the shapes that the service uses.
type errorBody struct {
	Message, Code, Status any
	Error                 json.RawMessage // a string, or another errorBody
}

func (e errorBody) hasError() bool { return e.Error != nil && string(e.Error) != "null" }

// textAndStatus returns all of the error's text in lower case, and any HTTP status in it.
func (e errorBody) textAndStatus() (text string, status int) {
	var inner errorBody
	json.Unmarshal(e.Error, &inner) // fails harmlessly for a string
	for _, value := range []any{e.Status, inner.Status, e.Code, inner.Code} {
		if n, _ := strconv.Atoi(fmt.Sprint(value)); 400 <= n && n < 600 {
			status = cmp.Or(status, n)
		}
	}
	return strings.ToLower(fmt.Sprint(e.Message, " ", e.Code, " ", string(e.Error))), status
}

// explainSpent returns the error for a request that failed after it was accepted, and so
// may be billed. code and message are used if the cause is not a known one.
func (e errorBody) explainSpent(code, message string) *model.Error {
	failure := cmp.Or(explain(e.textAndStatus()), model.Fail(code, message))
	failure.Spent = true
	return failure
}

// explainResponse returns the error for an unexpected response, whatever its status.
func explainResponse(resp *http.Response) (failure *model.Error) {
	if resp.StatusCode == http.StatusProxyAuthRequired {
		return network.ProxyRefused(resp.StatusCode)
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	var e errorBody
	text, status := strings.ToLower(string(body)), resp.StatusCode
	if json.Unmarshal(body, &e) == nil {
		text, _ = e.textAndStatus()
	}
	isMarkup := strings.HasPrefix(strings.TrimSpace(text), "<") && !json.Valid(body)
	isWebPage := isMarkup || strings.Contains(resp.Header.Get("Content-Type"), "html")
	isError := status >= 400 || status == http.StatusOK && e.hasError()
	if isWebPage || !isError {
		failure = notTheAPI(status)
	} else if failure = explain(text, status); failure == nil {
		failure = model.UnexplainedStatus(status)
	}
	// A request that was refused outright is not billed.
	failure.Spent, failure.HTTPStatus = status == http.StatusOK || status >= 500, status
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		failure.Message += fmt.Sprintf(" Retry-After: %d s.", seconds)
	} else if at, err := http.ParseTime(resp.Header.Get("Retry-After")); err == nil {
		failure.Message += " Retry-After: " + at.Format(http.TimeFormat) + "."
	}
	if id := resp.Header.Get("X-Request-Id"); id != "" {
		failure.Message += " xAI's request id: " + model.Word(id) + "."
	}
	return failure
}

// explain returns the error for a cause that has a remedy, and nil for any other. It
// goes by the text as well as the status, since the service uses one status for several
// causes.
func explain(text string, status int) *model.Error {
	has := func(phrases ...string) bool {
		return status < 500 && model.ContainsAny(text, phrases...)
	}
	outOfCredit := status < 500 && model.MentionsQuota(text) && !has("per minute", "per second")
	badKey := has("api key", "api_key") &&
		has("incorrect", "invalid api", "invalid_api", "not valid", "is invalid")
	notFound := status == 404 || has("not found", "not_found", "does not exist", "unknown model")
	switch {
	case status == 402 || outOfCredit:
		return model.Fail(model.CodeQuotaExhausted,
			"The team's credit is used up, or its spending limit is reached. "+
				"Add some in xAI's console.")
	case has("blocked", "disabled", "suspended") && has("key", "team"):
		return model.Fail(model.CodeKeyBlocked, keyBlocked)
	case status == 429 || has("rate limit", "rate_limit", "too many requests"):
		return model.Fail(model.CodeRateLimited,
			"xAI is limiting this key's request rate. Wait, then ask again.")
	case status == 401 || badKey:
		return model.Fail(model.CodeKeyInvalid,
			"xAI does not know this API key. Copy it again from xAI's console.")
	case status == 413 || status < 500 && model.MentionsLongPrompt(text):
		return model.PromptTooLong()
	case has("effort"):
		return model.Fail(model.CodeEffortUnsupported,
			"The model does not take that effort. "+
				"`codex-grok-mcp models` shows those that it does.")
	case has("model") && notFound:
		return model.Fail(model.CodeModelUnavailable,
			"This account has no such model. Choose another.")
	case status == 403:
		return model.Fail(model.CodeAccessDenied,
			"xAI refused this key (HTTP 403). Check its permissions in xAI's console.")
	case status == 404:
		return notTheAPI(status)
	}
	return nil
}
