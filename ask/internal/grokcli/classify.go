package grokcli

import (
	"regexp"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// classify turns the CLI's error text into our own. That text can hold URLs
// and account details, so it is never passed on. started says whether the run
// got as far as a model call.
func classify(message string, started bool) *model.Error {
	code, text := explain(message, started)
	return &model.Error{Code: code, Message: text, Spent: started, HTTPStatus: httpStatus(message)}
}

const statusPattern = `(?:"http_status": |Unauthorized \()(\d{3})`

// httpStatus is 0 unless the message shows one. The CLI prints only the text of a
// 429, so that is known by its words: a bare error may also be something else.
func httpStatus(message string) int {
	status, _ := strconv.Atoi(submatch(statusPattern, message))
	if status == 0 && submatch(`(?i)(\b429\b|rate.?limit|too many requests)`, message) != "" {
		return 429
	}
	return status
}

func explain(message string, started bool) (code, text string) {
	has := func(phrase string) bool { return strings.Contains(strings.ToLower(message), phrase) }
	status := submatch(statusPattern, message)
	switch {
	case status == "401" || has("not signed in"):
		return model.CodeAuthRequired, "The Grok login is missing or has expired. Run `grok login`."
	case has("unknown model") || status == "404":
		return model.CodeModelUnavailable, "This account has no such model. Choose another."
	case has("unknown effort"):
		text = "The model does not take that effort."
		if levels := submatch(`use one of: ([a-z, ]{1,80})`, message); levels != "" {
			text += " Use one of: " + levels + "."
		}
		return model.CodeEffortUnsupported, text
	case status == "402" || status < "500" && model.MentionsQuota(message):
		return model.CodeQuotaExhausted, "The account's Grok allowance is used up. Wait for it to renew, or raise the plan."
	case status == "403":
		return model.CodeAccessDenied, "xAI refused this account (HTTP 403). Check its subscription and permissions."
	case has("idle_timeout"):
		return model.CodeStalled, "Grok stopped responding. Ask again later."
	case has("no_visible_content"):
		return model.CodeInvalidOutput, model.Empty().Message
	case has("max_tokens_truncation"):
		return model.CodeOutputLimit, "Grok reached its output limit before writing any answer. Lower the effort, or ask for less."
	case status != "" && status != "429":
		return model.CodeServiceError, "xAI's service failed (HTTP " + status + "). Ask again later."
	case has("reqwest") || has("error sending request"):
		return model.CodeServiceError, "The connection to xAI failed or broke off. Check the network and any proxy, then ask again."
	// A 429 is the one service error that the CLI prints bare, with no status.
	case status == "429" || started && !strings.HasPrefix(message, "Internal error"):
		return model.CodeRateLimited, "xAI is limiting this account's request rate. Wait a minute, then ask again."
	}
	return model.CodeCLIFailed, "The Grok CLI reported an error that is not known here. Run `codex-grok-mcp doctor`, or `grok` itself to see it."
}

func submatch(pattern, text string) string {
	if m := regexp.MustCompile(pattern).FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}
