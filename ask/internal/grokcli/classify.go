package grokcli

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

const (
	statusPattern    = `(?:"http_status": |Unauthorized \()(\d{3})`
	rateLimitPattern = `(?i)(\b429\b|rate.?limit|too many requests)`
	// noResponsePattern matches the error for a request that got no response. Its group
	// is the request's origin.
	noResponsePattern = `^Internal error: "reqwest error[a-z ]*: error sending request for url \((https://[\w.:-]+)/`

	updateAdvice = "Update it (" + installCommand + "), then run `grok --version` once."
)

// classify turns the CLI's error text into an error in our own words. The CLI's text
// can hold URLs and account details, so it is never passed on. started says whether the
// run got as far as a model call.
func classify(message string, started bool) *model.Error {
	// The CLI prints a rate limit bare, with no status, unlike every other error from
	// the service. Some local errors are bare too, so the wording must confirm it.
	bare := started && !strings.HasPrefix(message, "Internal error")
	status, _ := strconv.Atoi(submatch(statusPattern, message))
	if status == 0 && bare && submatch(rateLimitPattern, message) != "" {
		status = http.StatusTooManyRequests
	}
	if status == http.StatusProxyAuthRequired {
		return network.ProxyRefused(status)
	}
	failure := explain(message, status, bare)
	failure.Spent, failure.HTTPStatus = started, status
	return failure
}

// explain picks the error for a message and its HTTP status, which is 0 if it has none.
// The first case that matches wins.
func explain(message string, status int, bare bool) *model.Error {
	has := func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) }
	invalid := status == 400 || status == 422
	noSuchModel := invalid && has("model") && (has("not found") || has("does not exist"))
	switch {
	case status == 401 || has("not signed in"):
		return model.Fail(model.CodeAuthRequired,
			"The Grok login is missing or has expired. Run `grok login`.")
	case status == 426:
		return model.Fail(model.CodeCLIFailed,
			"xAI no longer serves this version of the Grok CLI (HTTP 426). "+updateAdvice)
	case has("unknown model") || status == 404 || noSuchModel:
		return model.Fail(model.CodeModelUnavailable,
			"This account has no such model. Choose another.")
	case status == 413 || invalid && model.MentionsLongPrompt(message):
		return model.PromptTooLong()
	case has("unknown effort") || invalid && has("effort"):
		text := "The model does not take that effort."
		if levels := submatch(`use one of: ([a-z, ]{1,80})`, message); levels != "" {
			text += " Use one of: " + levels + "."
		}
		return model.Fail(model.CodeEffortUnsupported, text)
	case status == 402 || status < 500 && model.MentionsQuota(message):
		return model.Fail(model.CodeQuotaExhausted,
			"The account's Grok allowance is used up. Wait for it to renew, or raise the plan.")
	case status == 403:
		return model.Fail(model.CodeAccessDenied,
			"xAI refused this account (HTTP 403). Check its subscription and permissions.")
	case has("idle_timeout"):
		return model.Fail(model.CodeStalled, "Grok stopped responding. Ask again later.")
	case has("no_visible_content"):
		return model.Empty()
	case has("max_tokens_truncation"):
		return model.EitherLimit.BeforeAnswer()
	case status != 0 && status != 429:
		return model.UnexplainedStatus(status)
	case has("reqwest") || has("error sending request"):
		return model.Fail(model.CodeServiceError,
			"The connection to xAI failed or broke off. "+
				"Check the network and any proxy, then ask again.")
	case status == 429:
		return model.Fail(model.CodeRateLimited,
			"xAI is limiting this account's request rate. Wait a minute, then ask again.")
	case bare:
		return model.Fail(model.CodeCLIFailed,
			"The Grok CLI reported an error with no status, in words that are not known here. "+
				"It may be a rate limit: wait a minute and ask again, or run `grok` itself to see it.")
	}
	return model.Fail(model.CodeCLIFailed,
		"The Grok CLI reported an error that is not known here. "+
			"Run `codex-grok-mcp doctor`, or `grok` itself to see it.")
}

// submatch returns the first group of pattern's match in text, or "".
func submatch(pattern, text string) string {
	if m := regexp.MustCompile(pattern).FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}
