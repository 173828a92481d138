package bridge

import (
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

// Advice says in our own words what an outcome means and what to do next. check
// and answer name the caller's ways to do those things.
func (o Outcome) Advice(check, answer string) string {
	advice := []string{o.nextStep(check, answer)}
	say := func(when bool, text string) {
		if when {
			advice = append(advice, text)
		}
	}
	say(o.Correlation == wire.AfterMessage, "These messages follow ours in the transcript; the gateway did not link them.")
	say(o.Correlation == wire.NotClaimed && (len(o.Messages) > 0 || o.Question != nil), "What it says may be meant for someone else's message.")
	say(o.OtherMessages > 0, fmt.Sprintf("It has sent %d other messages since.", o.OtherMessages))
	say(o.Truncated, "The reply is cut: read the Bot with a rest_cursor or next_cursor for more.")
	say(o.Warning != "", "The gateway could not be consulted: "+o.Warning)
	return strings.Join(advice, " ")
}

func (o Outcome) nextStep(check, answer string) string {
	switch {
	case !o.Since.IsZero():
		return "Not delivered since " + o.Since.Format(time.RFC3339) + ", where the companion's records begin, and it never will be under this request_id. If it could be older, read the Bot first; otherwise send with a new one."
	case o.Status == wire.NotDelivered:
		return "Not delivered, and it never will be under this request_id; send with a new one."
	case o.Status == wire.OutcomeUnknown:
		return "Neither the companion nor the gateway can tell whether it was delivered. Read the Bot before sending it again."
	case o.Question != nil:
		return "The Bot asks a question. Answer with " + answer + ", or in a new message."
	case o.Approval != "":
		return "The Bot is waiting for a person's approval in its app, which the bridge cannot give. After that, use " + check + "."
	case o.StopReason == wire.StopOvertaken:
		return "A later message began another turn, perhaps before this one was finished. Read the Bot for what followed."
	case o.StopReason == wire.StopNoReply:
		return "The Bot worked and came to rest with no further text. Look at it in its app; do not send it again."
	case o.StopReason == wire.StopSettled:
		return "The Bot has spoken and come to rest."
	case o.ActivityState == wire.StateIdle:
		return "Delivered, and the Bot is idle: it has not started, or ended without text. Do not send it again: use " + check + " once more, then look at it in its app."
	}
	return "Delivered, but the Bot has not finished. Do not send it again: use " + check + "."
}
