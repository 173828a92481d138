package bridge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// MaxWait bounds the wait of Ask and Check.
const MaxWait = wire.MaxWait

// An Outcome is what became of one message. Its Page holds the reply.
type Outcome struct {
	wire.Fate
	Page

	mailState routine.State // set for a routine Bot; Advice uses it
}

// An Ask is a message to send with [Client.Ask], and how to wait for its reply.
type Ask struct {
	BotID, Message string
	RequestID      string        // optional, as for Send
	Timeout        time.Duration // how long to wait for the reply; cut to MaxWait
	// Interrupt sends even to a busy Bot, which may abort its turn.
	Interrupt bool
	// Extras are for a routine Bot only.
	Extras *Extras
}

// Ask sends one message, and waits until the Bot has replied and stopped, or needs a
// person. A timeout is not an error: the Outcome says so, and [Client.Check] can go on
// waiting. Cancelling stops the wait, never the Bot.
func (c *Client) Ask(ctx context.Context, ask Ask) (Outcome, error) {
	if botMail, err := c.mailFor(ask.BotID, ask.Extras); err != nil {
		return Outcome{}, err
	} else if botMail != nil {
		return c.askByMail(ctx, botMail, ask)
	}
	message, err := sendArgs(ask.BotID, ask.Message, ask.RequestID)
	if err != nil {
		return Outcome{}, err
	}
	args := wire.AskArgs{
		SendArgs: message, WaitLimit: waitLimit(ask.Timeout), Interrupt: ask.Interrupt,
	}
	return withRoute(ctx, c, func(r route) (Outcome, error) {
		s, err := requireSession(r, "Asking a Bot")
		if err != nil {
			return Outcome{}, err
		}
		args.RequestID = cmp.Or(args.RequestID, wire.NewUUID())
		watcher := &replyWatcher{
			requestID: args.RequestID, textHash: gateway.TextHash(args.Message),
		}
		return c.awaitReply(ctx, s, args.BotID, watcher, func() (result wire.Outcome, err error) {
			found, err := s.deliver(ctx, wire.OpAsk, &args.SendArgs, &args, &result)
			if found != nil {
				result = *found
			}
			return result, err
		})
	})
}

// Check reports on an earlier message, waiting up to wait for its reply. It sends
// nothing to the Bot. Checking an id that was never used retires it: no message can be
// sent under it afterwards, so the answer "not delivered" stays true.
func (c *Client) Check(
	ctx context.Context, botID, requestID string, wait time.Duration,
) (Outcome, error) {
	id, err := parseRequestID(requestID)
	if err != nil {
		return Outcome{}, err
	}
	if botMail, err := c.mailFor(botID, nil); err != nil {
		return Outcome{}, err
	} else if botMail != nil {
		found, err := c.awaitMail(ctx, botMail, id, min(wait, MaxWait))
		return newMailOutcome(found), err
	}
	to, err := parseTarget(botID)
	if err != nil {
		return Outcome{}, err
	}
	return withRoute(ctx, c, func(r route) (Outcome, error) {
		s, err := requireSession(r, "Checking a message")
		if err != nil {
			return Outcome{}, err
		}
		watcher := &replyWatcher{requestID: id, mayCheck: true}
		return c.awaitReply(ctx, s, to.BotID, watcher, func() (wire.Outcome, error) {
			return s.check(ctx, wire.CheckArgs{Target: to, RequestID: id}, time.Now().Add(wait))
		})
	})
}

// awaitReply runs call, which is the waiting request of Ask or Check. It reports
// progress meanwhile and completes the reply afterwards, if the Client asks for those.
func (c *Client) awaitReply(ctx context.Context, s sessionRoute, botID string,
	watcher *replyWatcher, call func() (wire.Outcome, error)) (Outcome, error) {
	watcher.transcript, watcher.report = newTranscript(s, Bot{ID: botID}), c.OnProgress
	stopPolling := c.pollForProgress(ctx, watcher.poll)
	result, err := call()
	stopPolling()
	if err != nil {
		return Outcome{}, err
	} else if c.WholeReplies {
		return watcher.wholeReply(ctx, newOutcome(result)), nil
	}
	return newOutcome(result), nil
}

func newOutcome(result wire.Outcome) Outcome {
	result.Warning = plain.CleanName(result.Warning)
	return Outcome{Fate: result.Fate, Page: newPage(Bot{ID: result.BotID}, result.Snapshot)}
}

// Receipts lists the latest messages sent to a Bot, and the time from which the records
// are complete.
type Receipts = wire.Receipts

// Receipts lists what was last sent to a Bot, by any caller.
func (c *Client) Receipts(ctx context.Context, botID string) (result Receipts, err error) {
	if botMail, err := c.mailFor(botID, nil); err != nil {
		return result, err
	} else if botMail != nil {
		return botMail.Receipts(ctx)
	}
	to, err := parseTarget(botID)
	if err == nil {
		err = c.callOnSession(ctx, "Listing receipts", wire.OpReceipts, &to, &result)
	}
	// An older companion stores a not_delivered receipt when a check names a Bot that
	// does not exist. If the list holds nothing else, make sure that the Bot is real.
	mayBeSent := func(r wire.Receipt) bool { return r.Status != wire.NotDelivered }
	if err == nil && len(result.Receipts) > 0 && !slices.ContainsFunc(result.Receipts, mayBeSent) {
		roster, listErr := c.gatewayRoster(ctx)
		isTarget := func(bot Bot) bool { return bot.ID == to.BotID }
		if listErr == nil && !slices.ContainsFunc(roster.Bots, isTarget) {
			return Receipts{}, wire.NoSuchBot()
		}
	}
	return result, err
}

// Controlled confirms that the gateway accepted an answer or a request to stop.
type Controlled = wire.Controlled

// Answer answers a Bot's open question, if the VM's operator allows control.
func (c *Client) Answer(
	ctx context.Context, botID, questionID, answer string,
) (result Controlled, err error) {
	const why = "has no open question to answer. " +
		"Send a message with continue set to the earlier request_id"
	if err := c.refuseRoutine(botID, why); err != nil {
		return result, err
	}
	args := wire.AnswerArgs{QuestionID: plain.Trim(questionID), Answer: answer}
	if !wire.ValidID(args.QuestionID) || !plain.ValidMessage(answer) {
		return result, wire.Fail(wire.CodeInvalidInput,
			"Give a question_id, and an answer that is not blank and at most 65536 bytes.")
	}
	if args.Target, err = parseTarget(botID); err == nil {
		err = c.callOnSession(ctx, "Answering a Bot", wire.OpAnswer, &args, &result)
	}
	return result, err
}

// Interrupt asks a Bot's run to stop, if the VM's operator allows control.
func (c *Client) Interrupt(ctx context.Context, botID string) (result Controlled, err error) {
	if err := c.refuseRoutine(botID, cannotInterrupt); err != nil {
		return result, err
	}
	to, err := parseTarget(botID)
	if err == nil {
		err = c.callOnSession(ctx, "Interrupting a Bot", wire.OpInterrupt, &to, &result)
	}
	return result, err
}

// waitLimit converts wait to its wire form, clamped between zero and MaxWait.
func waitLimit(wait time.Duration) wire.WaitLimit {
	return wire.WaitLimit{WaitMS: min(max(wait, 0), MaxWait).Milliseconds()}
}
