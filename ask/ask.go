// Package ask gets a second opinion from Grok: an answer to a question, a review of a
// change in git, a consultation about files, or a patch.
//
// Grok has no tool that touches this machine. It sees only the text and images that
// this package sends, and a job's report lists every file among them. Ignored files and
// credential files are withheld, and secrets that are recognised in text are masked.
//
// # Settings
//
// [Settings] choose one of two backends. [BackendCLI] runs xAI's Grok CLI, and uses the
// allowance of the account that is logged in to it. [BackendAPI] calls xAI's API, and
// is billed to a key. Neither falls back to the other. The package has no defaults for
// its time limits or directories, so fill them in as the examples do.
//
// # Questions
//
// [Client.Ask] sends one prompt, as it is, and waits for the [Answer]. It attaches no
// files, and stores only the tokens and cost, which [UsageSince] adds up.
//
// # Jobs
//
// A review, a consult or a patch can take minutes, so it runs as a job that outlives
// the process that starts it:
//
//  1. [PrepareReview], [PrepareConsult] or [PreparePatch] reads the files and returns
//     an [Order]. Nothing has been sent yet. [Order.Preview] lists what would be, and
//     [Order.Text] returns the text.
//  2. [Order.StartContext] stores the order under Settings.StateDir, and spawns the
//     command in Settings.Worker, which must call [Work].
//  3. The worker calls Grok. Grok may ask to see more of the repository, which the
//     worker supplies under the same rules, for a limited number of rounds.
//  4. [Await], in any process, returns the job's [Report].
//
// [Jobs] lists the jobs of the last 7 days, and [Cancel] stops one. Consult.Continue
// asks a follow-up question. Reviews remember their findings from one to the next; see
// [Findings] and [Dismiss]. A patch job only proposes a diff, and [Apply] writes it.
//
// [Apply], [Dismiss] and the Include fields of [Paths] and [Consult] change the user's
// files or lift a protection. Use them only on a person's word, never on a model's.
//
// # Errors and cost
//
// A failure that the user can act on is an [*Error], with a stable code and a message
// that gives the cause and the next step. A paid call is never retried, and the error's
// Spent field says whether it may have been billed. Starting a job that is already
// running attaches to it, instead of paying twice.
//
// # Compatibility
//
// Exported names, error codes and the JSON form of results keep working in later
// versions, which also read the jobs that this version stores.
package ask

// The work is done in the internal packages. In the order of a review: repo reads git,
// review plans what to send, excerpt and secrets filter and mask it, jobs runs the worker,
// rounds holds the conversation, grokcli or xai makes each call, ledger records the cost,
// and memory keeps the findings.

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/rounds"
)

// MaxPromptBytes is the size limit of a question, a task or a review's focus.
const MaxPromptBytes = 65536

const (
	// maxRuns is how many questions one Client asks at once.
	maxRuns = 4

	askSystem = "You are Grok, asked for an independent second opinion. " +
		"You have no tools, files or web access here: answer from the request alone, " +
		"and say so if it lacks something you need. " +
		"Be direct and specific, and disagree where you disagree."
)

// An Error is a failure with a stable Code, and a Message that gives the cause and the
// next step. Spent is true if the call may have been billed, and Partial holds any text
// that Grok had sent by then.
type Error = model.Error

// CodeNoChanges is the Error code of a review that finds no change to review.
const CodeNoChanges = model.CodeNoChanges

// Usage counts the tokens of one or more calls.
type Usage = model.Usage

// A Question is a single prompt, for which Grok gets no files and no web search.
type Question struct {
	Prompt        string
	Model, Effort string // if empty, those of the Settings
	// Progress, if set, is called about once a second with what the call is doing.
	Progress func(status string)
	// Stream, if set, is called with the text as it arrives, in whole characters. It
	// may run concurrently with Progress. The streamed text is provisional: Ask may
	// still fail, and Answer.Text may differ from it.
	Stream func(text string)
}

// An Answer is what Grok said, and what it cost. UsageBoundary names the account that
// paid. Usage and CostUSD are nil if the service did not report them.
type Answer struct {
	Text          string   `json:"text"`
	Model         string   `json:"model"`
	ElapsedMS     int64    `json:"elapsed_ms"`
	UsageBoundary string   `json:"usage_boundary"`
	Truncated     bool     `json:"truncated"`
	Warnings      []string `json:"warnings,omitzero"`
	Usage         *Usage   `json:"usage,omitzero"`
	CostUSD       *float64 `json:"cost_usd,omitzero"`
}

// Summary returns the model, time, tokens and cost on one line.
func (a Answer) Summary() string {
	text := fmt.Sprintf("%s, %.1f s", a.Model, float64(a.ElapsedMS)/1000)
	if a.Usage != nil {
		text += fmt.Sprintf(", %d tokens in", a.Usage.InputTokens)
		if a.Usage.CachedTokens > 0 {
			text += fmt.Sprintf(" (%d cached)", a.Usage.CachedTokens)
		}
		text += fmt.Sprintf(", %d out", a.Usage.OutputTokens)
	}
	if a.CostUSD != nil {
		text += fmt.Sprintf(", $%.4f", *a.CostUSD)
	}
	return text + ", paid from " + a.UsageBoundary
}

// A Client asks questions. It is safe for concurrent use, and refuses a fifth question
// while four are running. The zero value is ready to use.
type Client struct {
	running atomic.Int32
}

// Ask sends one question and waits for the answer, for up to s.Timeout. Neither is
// stored. If s.StateDir is set, the call's tokens and cost are added to the ledger.
func (c *Client) Ask(ctx context.Context, s Settings, q Question) (Answer, error) {
	req := model.Request{
		System: askSystem,
		Prompt: q.Prompt,
		Model:  cmp.Or(q.Model, s.Model),
		Effort: cmp.Or(q.Effort, s.Effort),
	}
	err := cmp.Or(checkText("The prompt", q.Prompt), checkChoice(req.Model, req.Effort))
	if err != nil {
		return Answer{}, err
	}
	defer c.running.Add(-1)
	if c.running.Add(1) > maxRuns {
		return Answer{}, model.Fail(model.CodeBusy,
			"The limit of 4 runs at once is reached, and nothing was sent. "+
				"Ask again when one has finished.")
	}

	started := time.Now()
	ctx, cancel := rounds.WithTimeLimit(ctx, s.Timeout, "GROK_MCP_TIMEOUT_MS")
	defer cancel()
	backend, err := s.openBackend()
	if err != nil {
		return Answer{}, err
	}
	defer backend.Close()
	report, stop := reportProgress(q.Progress)
	defer stop()
	req.Observe = func(a model.Activity) {
		report(a)
		if q.Stream != nil && a.Text != "" {
			q.Stream(a.Text)
		}
	}
	reply, err := rounds.Call(ctx, meteredBackend{backend, s, "ask"}, req, s.IdleTimeout)
	if err != nil {
		return Answer{}, err
	}
	return Answer{
		Text: reply.Text, Model: reply.Model, Truncated: reply.Truncated, Warnings: reply.Warnings,
		Usage: reply.Usage, CostUSD: reply.CostUSD,
		ElapsedMS: time.Since(started).Milliseconds(), UsageBoundary: s.usageBoundary(),
	}, nil
}

// checkText refuses text that is too long, binary or blank. what names it in the error.
func checkText(what, text string) error {
	problem := ""
	switch {
	case len(text) > MaxPromptBytes:
		problem = fmt.Sprintf("is over the limit of %d bytes. Shorten it", MaxPromptBytes)
	case !utf8.ValidString(text) || strings.ContainsRune(text, 0):
		problem = "is not UTF-8 text. Convert it"
	case strings.TrimSpace(text) == "":
		problem = "is blank. Say what to ask"
	default:
		return nil
	}
	return model.Fail(model.CodeInvalidInput, what+" "+problem+"; nothing was sent.")
}

func checkChoice(modelID, effort string) error {
	if !model.IsGrok(modelID) {
		return model.Fail(model.CodeInvalidInput,
			"The model must be a Grok id such as "+DefaultModel+"; nothing was sent.")
	}
	if effort != "" && !slices.Contains(Efforts(), effort) {
		return model.Fail(model.CodeInvalidInput,
			"The effort must be one of "+strings.Join(Efforts(), ", ")+"; nothing was sent.")
	}
	return nil
}
