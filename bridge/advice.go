package bridge

import (
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// Advice explains what an outcome means and what to do next. It holds no text from the
// Bot. check and answer are the names of the caller's tools or commands for checking a
// message and answering a question.
func (o Outcome) Advice(check, answer string) string {
	if o.Via == viaRoutine {
		return o.mailAdvice(check)
	}
	advice := []string{o.nextStep(check, answer)}
	say := func(when bool, text string) {
		if when {
			advice = append(advice, text)
		}
	}
	say(o.Correlation == wire.AfterMessage,
		"These messages follow ours in the transcript; the gateway did not link them.")
	botSpoke := len(o.Messages) > 0 || o.Question != nil
	say(o.Correlation == wire.NotClaimed && botSpoke,
		"What it says may be meant for someone else's message.")
	say(o.OtherMessages == 1, "It has sent 1 other message since.")
	say(o.OtherMessages > 1, fmt.Sprintf("It has sent %d other messages since.", o.OtherMessages))
	say(o.Truncated, "The reply is cut: read the Bot with a rest_cursor or next_cursor for more.")
	say(o.Attachments != nil,
		"It attached files, which the bridge cannot fetch: open them in its app.")
	say(o.UnknownKinds != nil,
		"It showed something that this version cannot read, which may be its reply: "+
			"look at it in its app.")
	// A warning that starts with "[CODE]" is a gateway error. Any other is about
	// unknown entries, which the line above covers; the companion sends it for older
	// workstations.
	say(strings.HasPrefix(o.Warning, "["), "The gateway could not be consulted: "+o.Warning)
	return strings.Join(advice, " ")
}

// nextStep returns the main part of the advice for a gateway Bot.
func (o Outcome) nextStep(check, answer string) string {
	switch {
	case !o.Since.IsZero():
		return "Not delivered since " + o.Since.Format(time.RFC3339) +
			", and it never will be under this request_id. The companion has no older records: " +
			"if it may have been sent before then, read the Bot first; " +
			"otherwise send with a new id."
	case o.Status == wire.NotDelivered:
		return "Not delivered, and it never will be under this request_id; send with a new one."
	case o.Status == wire.OutcomeUnknown:
		return "Neither the companion nor the gateway can tell whether it was delivered; " +
			"a request that stalled can arrive up to 75 s after it was sent. " +
			"Use " + check + " after that, and read the Bot before sending it again."
	case o.Question != nil:
		return "The Bot asks a question. Answer with " + answer + ", or in a new message."
	case o.Approval != "":
		return "The Bot is waiting for a person's approval in its app, " +
			"which the bridge cannot give. After that, use " + check + "."
	case o.StopReason == wire.StopOvertaken:
		return "A later message began another turn, perhaps before this one was finished. " +
			"Read the Bot for what followed."
	case o.StopReason == wire.StopNoReply:
		return "The Bot worked and came to rest with no further text. Look at it in its app; " +
			"do not send it again."
	case o.StopReason == wire.StopSettled && len(o.Messages) == 0 && o.Attachments == nil:
		return "The Bot has come to rest. Do not send it again."
	case o.StopReason == wire.StopSettled:
		return "The Bot has spoken and come to rest."
	case o.ActivityState == wire.StateIdle:
		return "Delivered, and the Bot is idle: it has not started, or ended without text. " +
			"Do not send it again: use " + check + " once more, then look at it in its app."
	}
	return "Delivered, but the Bot has not finished. Do not send it again: use " + check + "."
}

// mailAdvice is Advice for a routine Bot.
func (o Outcome) mailAdvice(check string) string {
	ring := "`codex-grok-mcp bots ring " + o.BotID + "`"
	var text string
	switch {
	case o.Status == wire.Replied:
		text = "The Bot has replied. " +
			"To follow up, send a message with continue (--continue) set to this request_id."
	case o.Status == wire.Observed:
		text = "The Bot has taken the message and has not answered; " +
			"any text here is a progress note. Do not send it again: use " + check + "."
	case o.Status == wire.Accepted:
		text = "Stored and rung, and no note from the Bot says yet that it is taken; " +
			"a run can take minutes to start. Do not send it again: use " + check + ". " +
			"If it stays so, look at the routine's runs in the Bot's app, then run " + ring + "."
	case o.Status == wire.NotDelivered:
		text = "This machine has sent no such message since " + o.Since.Format(time.RFC3339) +
			", and never will under this request_id. If another machine sent it, check there."
	case o.mailState == routine.Withdrawn:
		text = "It was withdrawn, and no note from the Bot says that it was taken. " +
			"Only the relay vouches for that. To send it again, use a new request_id."
	case o.mailState == routine.Withdrawing:
		text = "It may have been withdrawn, or taken, or be waiting still. " +
			"Run `codex-grok-mcp bots withdraw " + o.RequestID + "`; if that fails, " +
			"look at the Bot in its app before sending it again."
	case o.mailState == routine.Expired:
		text = "It has expired, or was sent under another pairing, and no note from the Bot says " +
			"that it was taken. Look at the Bot in its app before sending it again."
	case o.mailState == routine.Uploading:
		text = "The relay may or may not have it, and no run was started. " +
			"Send it again with this same request_id, which cannot deliver it twice."
	default:
		text = "It is on the relay, but a run may not have started. " +
			"Do not send it again: use " + check + ", or run " + ring + "."
	}
	if len(o.Files) > 0 {
		text += " Its files, which are untrusted, are stored on this machine."
	}
	if o.Truncated {
		text += " The reply is cut: read the Bot with a rest_cursor or next_cursor for more."
	}
	if o.Warning != "" {
		text += " " + o.Warning
	}
	return text
}
