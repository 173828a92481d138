package xai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

const keyBlocked = "xAI has blocked or disabled this key or its team. Look at it in xAI's console."

func notTheAPI(status int) *model.Error {
	return model.Fail(model.CodeNotTheAPI, fmt.Sprintf("The answer (HTTP %d) was a redirect, a web page or something else that the API does not send. Check any proxy, and that GROK_BASE_URL ends in /v1; if xAI is down, ask later.", status))
}

// A complaint is an error in any of the shapes that the service uses.
type complaint struct {
	Message, Code, Status any
	Error                 json.RawMessage // a text, or a complaint
}

func (c complaint) hasError() bool { return c.Error != nil && string(c.Error) != "null" }

// words returns all that it says, in lower case, and any HTTP status that it names.
func (c complaint) words() (text string, status int) {
	var inner complaint
	json.Unmarshal(c.Error, &inner) // a text has no fields
	for _, value := range []any{c.Status, inner.Status, c.Code, inner.Code} {
		if n, _ := strconv.Atoi(fmt.Sprint(value)); 400 <= n && n < 600 {
			status = cmp.Or(status, n)
		}
	}
	return strings.ToLower(fmt.Sprint(c.Message, " ", c.Code, " ", string(c.Error))), status
}

// explainResponse is for any response but the one that was asked for.
func explainResponse(resp *http.Response) (failure *model.Error) {
	if resp.StatusCode == http.StatusProxyAuthRequired {
		return network.ProxyRefused(resp.StatusCode)
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	var c complaint
	text, status := strings.ToLower(string(body)), resp.StatusCode
	if json.Unmarshal(body, &c) == nil {
		text, _ = c.words()
	}
	markup := strings.HasPrefix(strings.TrimSpace(text), "<") && !json.Valid(body)
	page := markup || strings.Contains(resp.Header.Get("Content-Type"), "html")
	complains := status >= 400 || status == http.StatusOK && c.hasError()
	if page || !complains {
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

// explain names the causes that have a remedy, and returns nil for the rest.
// The words come first, since the status is often that of another cause.
func explain(text string, status int) *model.Error {
	has := func(phrases ...string) bool {
		return status < 500 && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	switch {
	case status == 402 || status < 500 && model.MentionsQuota(text) && !has("per minute", "per second"):
		return model.Fail(model.CodeQuotaExhausted, "The team's credit is used up, or its spending limit is reached. Add some in xAI's console.")
	case has("blocked", "disabled", "suspended") && has("key", "team"):
		return model.Fail(model.CodeKeyBlocked, keyBlocked)
	case status == 429 || has("rate limit", "rate_limit", "too many requests"):
		return model.Fail(model.CodeRateLimited, "xAI is limiting this key's request rate. Wait, then ask again.")
	case status == 401 || has("api key", "api_key") && has("incorrect", "invalid api", "invalid_api", "not valid", "is invalid"):
		return model.Fail(model.CodeKeyInvalid, "xAI does not know this API key. Copy it again from xAI's console.")
	case status == 413 || status < 500 && model.MentionsLongPrompt(text):
		return model.PromptTooLong()
	case has("effort"):
		return model.Fail(model.CodeEffortUnsupported, "The model does not take that effort. `codex-grok-mcp models` shows those that it does.")
	case has("model") && (status == 404 || has("not found", "not_found", "does not exist", "unknown model")):
		return model.Fail(model.CodeModelUnavailable, "This account has no such model. Choose another.")
	case status == 403:
		return model.Fail(model.CodeAccessDenied, "xAI refused this key (HTTP 403). Check its permissions in xAI's console.")
	case status == 404:
		return notTheAPI(status)
	}
	return nil
}
