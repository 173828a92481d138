package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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

// An Error is a failure that a person can act on. Apart from Partial it holds
// only our own words.
type Error struct {
	Code    string `json:"code"`
	Message string `json:"message"` // the cause, then the next step
	// Spent is true if the model may have been called, and so paid for.
	Spent bool `json:"may_have_been_billed"`
	// Partial is the model's text up to the failure. It is not an answer.
	Partial string `json:"partial_text,omitzero"`
	// HTTPStatus is the one with which the service refused the call, or 0.
	HTTPStatus int `json:"-"`
	// NoAnswer is true if the service's address is known, and took no connection.
	NoAnswer bool `json:"-"`
	// Unsent is true if the request certainly did not reach the service.
	Unsent bool `json:"-"`
}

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

// Fail returns an error for something that went wrong before any model call.
func Fail(code, message string) *Error { return &Error{Code: code, Message: message} }

// FailSpent returns an error for a run that may have reached the model.
func FailSpent(code, message string) *Error {
	return &Error{Code: code, Message: message, Spent: true}
}

// Interrupted explains why ctx ended a run: a limit, if its cause is an Error,
// and otherwise the caller.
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

// Failures that read the same on every backend.

// Refused is a reply that the content filter stopped.
func Refused() *Error {
	return FailSpent(CodeRefused, "Grok declined to answer. Reword the request.")
}

// Empty is a reply with no text.
func Empty() *Error {
	return FailSpent(CodeInvalidOutput, "Grok returned no text. Ask again, or reword the request.")
}

// TooLong is a reply past MaxAnswerBytes.
func TooLong() *Error {
	return FailSpent(CodeOutputLimit, "The answer passed the limit of 4 MiB. Ask for a shorter one.")
}

// WrongModel is a reply from something other than Grok.
func WrongModel(name string) *Error {
	return FailSpent(CodeWrongModel, "The answer came from "+Word(name)+", which is not a Grok model, and was discarded. Check any proxy or policy that redirects requests.")
}

// UnexplainedStatus is an HTTP error whose text names no cause that we know.
func UnexplainedStatus(status int) *Error {
	if status/100 == 4 && status != http.StatusRequestTimeout {
		return Fail(CodeServiceError, fmt.Sprintf("xAI rejected the request itself (HTTP %d), so waiting will not help. "+
			"Try another model or effort, or send less, and run `codex-grok-mcp doctor`.", status))
	}
	return Fail(CodeServiceError, fmt.Sprintf("xAI's service failed (HTTP %d). Ask again later.", status))
}

// MentionsQuota reports whether a service's error text says that credit or
// allowance is spent. That arrives with the same status as a rate limit.
func MentionsQuota(text string) bool {
	text = strings.ReplaceAll(strings.ToLower(text), "balancer", "")
	for _, phrase := range []string{"usage limit", "usage-exhausted", "spending limit", "credit", "quota", "balance"} {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}
