// Package model defines what package ask and its two backends have in common: a
// [Request] of text and images, a [Reply] of text, and the [Error] that every failure
// becomes.
//
// A [Backend] makes one call for each Request. It keeps no conversation and never
// retries, since every call is paid for. While it waits it reports each sign of life as
// an [Activity], which lets the caller tell a slow model from a dead connection.
//
// An Error has a stable code, and a message that gives the cause and the next step. It
// also says whether the call may have been billed. A service's error text never goes
// into a message, and a short value from outside goes in only through [Word].
package model

import (
	"context"
	"io"
	"strings"

	"codex-grok-mcp/ask/internal/lazy"
)

// MaxAnswerBytes bounds the text of one reply.
const MaxAnswerBytes = 4 << 20

// A Backend is a way to call Grok. Calls are stateless and never retried.
type Backend interface {
	// Complete makes one call. If ctx ends first, the error is built by Interrupted.
	// Even with an error, the Reply holds any Model, Usage and CostUSD that were
	// reported.
	Complete(ctx context.Context, req Request) (Reply, error)
	// Models lists the models that the account can use, sorted by id.
	Models(ctx context.Context) ([]Info, error)
	// Close releases the backend's connections and files.
	Close()
}

// Info describes a model. Only the id is always known.
type Info struct {
	ID            string   `json:"id"`
	Aliases       []string `json:"aliases,omitempty"`
	Efforts       []string `json:"efforts,omitempty"`
	DefaultEffort string   `json:"default_effort,omitempty"`
}

// IDs returns the ids of models, separated by commas.
func IDs(models []Info) string {
	var ids []string
	for _, m := range models {
		ids = append(ids, m.ID)
	}
	return strings.Join(ids, ", ")
}

// A Source is a page that an answer cites.
type Source struct {
	URL   string `json:"url"`
	Title string `json:"title,omitzero"`
}

// A Request is the input of one call.
type Request struct {
	System string // always our own text, never the caller's
	Prompt string
	Images []Image // they follow the prompt
	Model  string
	Effort string // empty leaves it to the model

	Schema  map[string]any // if set, the reply's text is JSON to this schema
	Web     bool           // the service may search the web
	XSearch bool           // the service may search X; only the API backend can

	// Observe is called for every sign of life, from one goroutine.
	Observe func(Activity)
}

// Activity is a sign of life from a run.
type Activity struct {
	Phase Phase
	Text  string // what was added to the answer, if anything
}

// A NotifyingReader calls Notify after each read that yields bytes, since any
// byte is a sign of life.
type NotifyingReader struct {
	Reader io.Reader
	Notify func()
}

// Read implements io.Reader.
func (r NotifyingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.Notify()
	}
	return n, err
}

// Phase is what a run is doing, in a word fit to show.
type Phase string

// The phases of a run.
const (
	Starting  Phase = "starting"
	Waiting   Phase = "waiting for Grok"
	Thinking  Phase = "thinking"
	Answering Phase = "answering"
)

// A Reply is an answer and what is known about it.
type Reply struct {
	Text      string
	Model     string // as the service named it; empty if it did not
	Truncated bool
	Limit     Limit // the one that was reached, if Truncated
	// Doubtful is true if the reply ended for an unknown reason, and so may be incomplete.
	Doubtful bool
	Warnings []string
	Sources  []Source
	Usage    *Usage
	CostUSD  *float64
}

// Bill returns the reply's model, usage and cost without its text, for a call that failed.
func (r Reply) Bill() Reply { return Reply{Model: r.Model, Usage: r.Usage, CostUSD: r.CostUSD} }

// Usage counts tokens. InputTokens is the whole prompt, on either backend, and
// CachedTokens the part of it that the service had cached.
type Usage struct {
	InputTokens     int64 `json:"input_tokens"`
	CachedTokens    int64 `json:"cached_input_tokens"`
	OutputTokens    int64 `json:"output_tokens"`
	ReasoningTokens int64 `json:"reasoning_tokens"`
	TotalTokens     int64 `json:"total_tokens"`
}

// Add adds the counts of other to u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.CachedTokens += other.CachedTokens
	u.OutputTokens += other.OutputTokens
	u.ReasoningTokens += other.ReasoningTokens
	u.TotalTokens += other.TotalTokens
}

var grokID = lazy.Regexp{Pattern: `^grok-[A-Za-z0-9._-]{1,59}$`}

// IsGrok reports whether id names a Grok model.
func IsGrok(id string) bool { return grokID.Get().MatchString(id) }

// Word makes a value from outside safe to put in a message. It replaces all but ASCII
// letters, digits, ".", "_" and "-" with underscores, and keeps the first 64 bytes.
func Word(s string) string {
	s = strings.Map(func(r rune) rune {
		isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		if isLetter || '0' <= r && r <= '9' || strings.ContainsRune("._-", r) {
			return r
		}
		return '_'
	}, s)
	return s[:min(len(s), 64)]
}
