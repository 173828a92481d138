package model

import (
	"slices"
	"strings"
)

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

// BeforeAnswer is the failure of a reply that reached the limit with no text.
func (l Limit) BeforeAnswer() *Error {
	return FailSpent(l.Code, "Grok reached "+l.Name+" before writing any answer. Lower the effort, or ask for less.")
}

// PromptTooLong is a prompt that the service refused for its length.
func PromptTooLong() *Error {
	return Fail(CodePromptTooLong, "The prompt is longer than the model takes. Send less, or choose another model.")
}

// MentionsLongPrompt reports whether a service's error text says that the prompt
// is too long. There is no stable code for that.
func MentionsLongPrompt(text string) bool {
	text = strings.ToLower(text)
	phrases := []string{
		"prompt length", "prompt is too long", "prompt too long",
		"context length", "context_length", "context window", "too many tokens",
	}
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
