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

// shortestPause is the first between looks at the log. Each is twice the one before.
const shortestPause = time.Millisecond

// An update is one event of a session, in its stream or in its log.
type update struct {
	Kind    string `json:"sessionUpdate"`
	Content content

	// A tool call, or its progress.
	ToolCallID string
	Title      string
	Status     string
	RawInput   json.RawMessage
	RawOutput  struct{ Type string }

	PromptID       string `json:"prompt_id"`
	StopReason     string `json:"stop_reason"`
	ResolvedCallID string `json:"tool_call_id"`
}

// content is the text of a message's one block, or of a tool's list of them.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var block struct {
		Text string
		Meta struct{ DisplayText string } `json:"_meta"` // a steer, without the CLI's wrapping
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

// kindTooLarge stands for an entry that does not fit in a frame.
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
	err := s.call(ctx, "_x.ai/session/updates", object{"cwd": s.Dir, "offset": 0, "limit": 0}, &reply)
	return reply.TotalCount, err
}

// readLog returns up to count entries from an index, and fewer only at the log's end.
// A negative index counts from the end. It fails with errTooLarge only if count is over 1.
func (s *session) readLog(ctx context.Context, from, count int) ([]update, error) {
	var reply logReply
	err := s.call(ctx, "_x.ai/session/updates", object{"cwd": s.Dir, "offset": from, "limit": count}, &reply)
	if errors.Is(err, errTooLarge) && count == 1 {
		return []update{{Kind: kindTooLarge}}, nil
	}
	var updates []update
	for _, entry := range reply.Updates {
		var params struct{ Update update }
		json.Unmarshal(entry.Params, &params) // an entry of an unknown form still takes its index
		updates = append(updates, params.Update)
	}
	return updates, err
}

// scanLog visits the entries from an index on, until visit returns false. It returns
// the index of the first that it did not visit.
func (s *session) scanLog(ctx context.Context, from int, visit func(index int, u update) bool) (int, error) {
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

// scanLogBack visits the entries before an index, newest first, until visit returns false.
func (s *session) scanLogBack(ctx context.Context, end int, visit func(index int, u update) bool) error {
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

// awaitLog reports whether an idle session's log has caught up with its stream,
// within settleTime. The log is written in order, but a moment later.
func (s *session) awaitLog(ctx context.Context) (bool, error) {
	const tail = 4 // entries, since a few can follow a turn's end
	deadline := time.Now().Add(settleTime)
	for pause := shortestPause; s.lastRun != ""; pause *= 2 {
		if _, err := s.await(ctx, pause, func() bool { return false }); err != nil {
			return false, err
		}
		updates, err := s.readLog(ctx, -tail, tail)
		if err != nil && !errors.Is(err, errTooLarge) {
			return false, err
		} else if slices.ContainsFunc(updates, func(u update) bool { return u.Kind == "turn_completed" && u.PromptID == s.lastRun }) {
			break
		} else if time.Now().After(deadline) || !s.isIdle() {
			return false, nil
		}
	}
	return true, nil
}
