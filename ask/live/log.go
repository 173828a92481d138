package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

// logBatch is how many entries are asked for at once. Tool output comes whole, so
// reading the log at one go could take any amount of memory.
const logBatch = 64

// shortestPause is the first pause between reads of the log. Each later one is twice as long.
const shortestPause = time.Millisecond

// An update is one event of a session, in its stream or in its log.
type update struct {
	Kind    string `json:"sessionUpdate"`
	Content content

	// These describe a tool call, or its progress.
	ToolCallID string
	Title      string
	Status     string
	RawInput   json.RawMessage
	RawOutput  struct{ Type string }

	PromptID       string `json:"prompt_id"`
	StopReason     string `json:"stop_reason"`
	ResolvedCallID string `json:"tool_call_id"`
}

// content is an update's text. A message has one block of text, and a tool has a list of blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var block struct {
		Text string
		// DisplayText is a steer's text, without the words that the Grok CLI wraps it in.
		Meta struct{ DisplayText string } `json:"_meta"`
	}
	var list []struct{ Content struct{ Text string } }
	if json.Unmarshal(data, &block) == nil {
		*c = content(cmp.Or(block.Meta.DisplayText, block.Text))
	} else if json.Unmarshal(data, &list) == nil {
		var texts []string
		for _, item := range list {
			texts = append(texts, item.Content.Text)
		}
		*c = content(strings.Join(texts, "\n"))
	}
	return nil
}

// kindTooLarge is our own Kind, for a log entry that does not fit in a frame.
const kindTooLarge = "too_large"

func (u update) isToolResult() bool {
	return u.Kind == "tool_call_update" && (u.Status == "completed" || u.Status == "failed")
}

type logReply struct {
	Updates    []struct{ Params json.RawMessage }
	TotalCount int
}

func (s *session) logLength(ctx context.Context) (int, error) {
	var reply logReply
	params := object{"cwd": s.Dir, "offset": 0, "limit": 0}
	err := s.call(ctx, "_x.ai/session/updates", params, &reply)
	return reply.TotalCount, err
}

// readLog returns up to count entries from an index, and fewer only at the log's end.
// A negative index counts from the end. If the entries do not fit in a frame, it fails with
// errTooLarge, except that a single entry is returned as kindTooLarge.
func (s *session) readLog(ctx context.Context, from, count int) ([]update, error) {
	var reply logReply
	params := object{"cwd": s.Dir, "offset": from, "limit": count}
	err := s.call(ctx, "_x.ai/session/updates", params, &reply)
	if errors.Is(err, errTooLarge) && count == 1 {
		return []update{{Kind: kindTooLarge}}, nil
	}
	var updates []update
	for _, entry := range reply.Updates {
		var params struct{ Update update }
		json.Unmarshal(entry.Params, &params) // keep even a malformed entry, so indexes stay true
		updates = append(updates, params.Update)
	}
	return updates, err
}

// A logVisitor is given each entry of a log, and returns false to stop.
type logVisitor func(index int, u update) bool

// scanLog visits the entries from an index on, and returns the index of the first that it did
// not visit. It halves a batch that is too large for a frame, and then grows it back.
func (s *session) scanLog(ctx context.Context, from int, visit logVisitor) (int, error) {
	for count := logBatch; ; {
		updates, err := s.readLog(ctx, from, count)
		if errors.Is(err, errTooLarge) {
			count /= 2
			continue
		}
		for _, u := range updates {
			if from++; !visit(from-1, u) {
				return from, nil
			}
		}
		if err != nil || len(updates) < count {
			return from, err
		}
		count = min(2*count, logBatch)
	}
}

// scanLogBack visits the entries before an index, newest first.
func (s *session) scanLogBack(ctx context.Context, end int, visit logVisitor) error {
	for count := logBatch; end > 0; {
		count = min(count, end)
		updates, err := s.readLog(ctx, end-count, count)
		if errors.Is(err, errTooLarge) {
			count /= 2
			continue
		} else if err != nil {
			return err
		}
		end -= count
		for i := len(updates) - 1; i >= 0; i-- {
			if !visit(end+i, updates[i]) {
				return nil
			}
		}
		count = min(2*count, logBatch)
	}
	return nil
}

// awaitLog waits up to logLagLimit for an idle session's log to show the end of the last turn
// that the stream reported, and reports whether it did. Entries are written in order, so the
// log is then complete.
func (s *session) awaitLog(ctx context.Context) (bool, error) {
	const tail = 4 // how many entries are read, since a few can follow a turn's end
	endsLastRun := func(u update) bool {
		return u.Kind == "turn_completed" && u.PromptID == s.lastRun
	}
	deadline := time.Now().Add(logLagLimit)
	for pause := shortestPause; s.lastRun != ""; pause *= 2 {
		if _, err := s.await(ctx, pause, func() bool { return false }); err != nil {
			return false, err
		}
		updates, err := s.readLog(ctx, -tail, tail)
		if err != nil && !errors.Is(err, errTooLarge) {
			return false, err
		} else if slices.ContainsFunc(updates, endsLastRun) {
			break
		} else if time.Now().After(deadline) || !s.isIdle() {
			return false, nil
		}
	}
	return true, nil
}
