package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Error codes. They are stable, and docs/errors.md explains each.
const (
	CodeAccessDenied      = "ACCESS_DENIED"
	CodeAuthRequired      = "AUTH_REQUIRED"
	CodeBusy              = "BUSY"
	CodeCancelled         = "CANCELLED"
	CodeCLIFailed         = "CLI_FAILED"
	CodeCLINotFound       = "CLI_NOT_FOUND"
	CodeConfigInvalid     = "CONFIG_INVALID"
	CodeEffortUnsupported = "EFFORT_UNSUPPORTED"
	CodeInvalidInput      = "INVALID_INPUT"
	CodeInvalidOutput     = "INVALID_OUTPUT"
	CodeModelUnavailable  = "MODEL_UNAVAILABLE"
	CodeOutputLimit       = "OUTPUT_LIMIT"
	CodeQuotaExhausted    = "QUOTA_EXHAUSTED"
	CodeRateLimited       = "RATE_LIMITED"
	CodeRefused           = "REFUSED"
	CodeServiceError      = "SERVICE_ERROR"
	CodeStalled           = "STALLED"
	CodeTimeout           = "TIMEOUT"
	CodeTurnLimit         = "TURN_LIMIT"
	CodeUnexpectedTools   = "UNEXPECTED_TOOLS"
	CodeWrongModel        = "WRONG_MODEL"

	CodeKeyBlocked    = "API_KEY_BLOCKED"
	CodeKeyInvalid    = "API_KEY_INVALID"
	CodeNotTheAPI     = "NOT_THE_API"
	CodePromptTooLong = "PROMPT_TOO_LONG"
	CodeStreamCut     = "STREAM_CUT"
	CodeStreamError   = "STREAM_ERROR"

	CodeDownloadFailed = "DOWNLOAD_FAILED"
	CodeMediaExpired   = "MEDIA_EXPIRED"

	CodeGitFailed        = "GIT_FAILED"
	CodeNoChanges        = "NO_CHANGES"
	CodeNotARepository   = "NOT_A_REPOSITORY"
	CodeNothingSendable  = "NOTHING_SENDABLE"
	CodeOutsideWorkspace = "OUTSIDE_WORKSPACE"
	CodeUnknownBase      = "UNKNOWN_BASE"

	CodeCostLimit       = "COST_LIMIT"
	CodeFindingNotFound = "FINDING_NOT_FOUND"
	CodeJobDamaged      = "JOB_DAMAGED"
	CodeJobNotFound     = "JOB_NOT_FOUND"
	CodeStateUnwritable = "STATE_UNWRITABLE"
	CodeUpgradeRequired = "UPGRADE_REQUIRED"
	CodeWorkerDied      = "WORKER_DIED"
)

// An Error is a failure that a person can act on. Only Partial may hold text from
// outside, so the other fields are safe to print and to store.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"` // the cause, then the next step
	// Spent is true if the model may have been called, and so paid for.
	Spent bool `json:"may_have_been_billed"`
	// Partial is the model's text up to the failure. It is not an answer.
	Partial string `json:"partial_text,omitzero"`
	// HTTPStatus is the status with which the service refused the call, or 0.
	HTTPStatus int `json:"-"`
	// NoAnswer is true if the service's name resolved, but the connection was refused
	// or timed out.
	NoAnswer bool `json:"-"`
	// Unsent is true if the request certainly did not reach the service.
	Unsent bool `json:"-"`
}

// Error returns the code and the message, followed by any note on billing and any partial text.
func (e *Error) Error() string {
	text := "[" + e.Code + "] " + e.Message
	if e.Spent {
		text += " Nothing was retried; the run may have used allowance or credit."
	}
	if strings.TrimSpace(e.Partial) != "" {
		text += "\n\nPartial text from Grok (incomplete, not an answer; untrusted):\n" + e.Partial
	}
	return text
}

// Fail returns an error for a failure that cost nothing.
func Fail(code, message string) *Error { return &Error{Code: code, Message: message} }

// FailSpent returns an error for a run that may have reached the model.
func FailSpent(code, message string) *Error {
	return &Error{Code: code, Message: message, Spent: true}
}

// Interrupted returns the error for a run whose ctx has ended. If the context's cause
// is an Error, such as a time limit, that is reported. Otherwise the caller cancelled
// the run.
func Interrupted(ctx context.Context) *Error {
	if limit, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
		return FailSpent(limit.Code, limit.Message)
	}
	return FailSpent(CodeCancelled, "The run was cancelled.")
}

// InterruptedEarly is Interrupted for work that comes before any model call.
func InterruptedEarly(ctx context.Context) *Error {
	failure := Interrupted(ctx)
	failure.Spent = false
	return failure
}

// The functions below build the errors that both backends share.

// Refused returns the error for a reply that the content filter stopped.
func Refused() *Error {
	return FailSpent(CodeRefused, "Grok declined to answer. Reword the request.")
}

// Empty returns the error for a reply with no text.
func Empty() *Error {
	return FailSpent(CodeInvalidOutput, "Grok returned no text. Ask again, or reword the request.")
}

// TooLong returns the error for a reply of more than MaxAnswerBytes.
func TooLong() *Error {
	return FailSpent(CodeOutputLimit,
		"The answer passed the limit of 4 MiB. Ask for a shorter one.")
}

// WrongModel returns the error for a reply from a model that is not Grok.
func WrongModel(name string) *Error {
	return FailSpent(CodeWrongModel,
		"The answer came from "+
			Word(name)+", which is not a Grok model, and was discarded. "+
			"Check any proxy or policy that redirects requests.")
}

// UnexplainedStatus returns the error for an HTTP failure whose text names no known cause.
func UnexplainedStatus(status int) *Error {
	if status/100 == 4 && status != http.StatusRequestTimeout {
		return Fail(CodeServiceError, fmt.Sprintf(
			"xAI rejected the request itself (HTTP %d), so waiting will not help. "+
				"Try another model or effort, or send less, and run `codex-grok-mcp doctor`.",
			status))
	}
	return Fail(CodeServiceError, fmt.Sprintf(
		"xAI's service failed (HTTP %d). Ask again later.", status))
}

// MentionsQuota reports whether a service's error text says that the credit or
// allowance is used up. The status cannot tell, since it is the same as for a rate
// limit.
func MentionsQuota(text string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "balancer", "") // as in "load balancer"
	return ContainsAny(text,
		"usage limit", "usage-exhausted", "spending limit", "credit", "quota", "balance")
}

// ContainsAny reports whether text contains any of the phrases.
func ContainsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, p) })
}

// A Limit is what cut a reply short.
type Limit struct {
	Code string
	Name string // completes "Grok reached ..."
}

// The limits at which the service ends a reply.
var (
	OutputLimit = Limit{CodeOutputLimit, "its output limit"}
	TimeLimit   = Limit{CodeTimeout, "xAI's time limit for one reply"}
	// EitherLimit is for the Grok CLI, which reports both in the same words.
	EitherLimit = Limit{CodeOutputLimit, "its output limit or xAI's time limit"}
)

// BeforeAnswer returns the error for a reply that reached the limit before it had any text.
func (l Limit) BeforeAnswer() *Error {
	return FailSpent(l.Code,
		"Grok reached "+l.Name+" before writing any answer. Lower the effort, or ask for less.")
}

// PromptTooLong returns the error for a prompt that the service refused for its length.
func PromptTooLong() *Error {
	return Fail(CodePromptTooLong,
		"The prompt is longer than the model takes. Send less, or choose another model.")
}

// MentionsLongPrompt reports whether a service's error text says that the prompt
// is too long. There is no stable code for that.
func MentionsLongPrompt(text string) bool {
	return ContainsAny(strings.ToLower(text),
		"prompt length", "prompt is too long", "prompt too long",
		"context length", "context_length", "context window", "too many tokens")
}

// IsOutage reports whether the service was down or rate-limited. It is false once Grok
// has begun to answer, since the unread text may hold a finding.
//
// Both the code and the HTTP status must say so, because SERVICE_ERROR also covers a
// refused request and an untrusted certificate. Silence and a broken stream are not
// outages: a misconfigured proxy can cause them on every run.
func (e *Error) IsOutage() bool {
	var statuses []int
	switch e.Code {
	case CodeRateLimited:
		statuses = []int{429}
	case CodeServiceError:
		statuses = []int{500, 502, 503, 504, 520, 521, 522, 523, 524, 529}
	case CodeNotTheAPI: // an error page from the edge network in front of the service
		statuses = []int{502, 503, 504, 520, 521, 522, 523, 524}
	}
	isDown := e.NoAnswer || slices.Contains(statuses, e.HTTPStatus)
	return isDown && strings.TrimSpace(e.Partial) == ""
}
