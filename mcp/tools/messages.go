package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp"
)

type messageInput struct {
	botChoice
	Message   string   `json:"message" bytes:"65536" doc:"The text for the Bot."`
	RequestID string   `json:"request_id,omitzero" chars:"64" doc:"A new UUID of your own; repeating it within 24 h never delivers twice."`
	Files     []string `json:"files,omitzero" range:"0-20" chars:"4096" doc:"Routine Bots only: workspace files to send, 10 MiB in all."`
	Continue  string   `json:"continue,omitzero" chars:"64" doc:"Routine Bots only: the request_id to follow up. They remember nothing else."`
}

// extras returns the parts of a message that only a routine Bot takes. The files must
// pass the same checks as a consult's.
func (t *toolbox) extras(
	ctx context.Context, call *mcp.Call, in messageInput,
) (*bridge.Extras, error) {
	files, err := t.checkFiles(ctx, call, in.Files)
	return &bridge.Extras{Files: files, Continue: in.Continue}, err
}

type sendOutput struct {
	experimental
	bridge.Sent
	CompletionBoundary string `json:"completion_boundary" enum:"gateway_accepted_not_bot_reply,stored_and_rung_not_bot_reply"`
}

func (t *toolbox) sendToBotTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_send_bot_message",
		Title: "Message a Grok Bot",
		Description: "Send a Bot one message without waiting; " +
			"for its reply, use grok_ask_bot instead. It may interrupt a busy Bot's current " +
			"turn. If the outcome is unknown, use grok_check_message; do not send it again.",
		OpenWorld: true,
		Output:    []any{sendOutput{}},
	}, func(ctx context.Context, call *mcp.Call, in messageInput) (mcp.Result, error) {
		extras, err := t.extras(ctx, call, in)
		if err != nil {
			return mcp.Result{}, err
		}
		sent, err := t.Bridge.SendWith(ctx, in.BotID, in.Message, in.RequestID, extras)
		summary := "The gateway accepted the message; that is not a reply."
		boundary := acceptedBoundary
		if sent.Via != "" {
			summary = "The message is stored and its routine rung; that is not a reply."
			boundary = "stored_and_rung_not_bot_reply"
		}
		return botResult(summary, sendOutput{isExperimental, sent, boundary}), sendFailure(err)
	})
}

// sendFailure adds to a send's error whether the message may have been delivered, so that
// the calling model knows if it is safe to send again.
func sendFailure(err error) error {
	failure, ok := errors.AsType[*bridge.Error](err)
	switch {
	case !ok || failure.Withdrawn:
		return err
	case failure.MayHaveDelivered:
		return fmt.Errorf("%w grok_check_message may be able to tell.", err)
	}
	return fmt.Errorf("%w This call delivered nothing, and was not retried.", err)
}

type askBotInput struct {
	messageInput
	Timeout   int  `json:"timeout_seconds,omitzero" range:"1-1800" doc:"How long to wait; by default 300, or what the client allows."`
	Interrupt bool `json:"interrupt,omitzero" doc:"Send even to a busy Bot, which may abort its turn."`
}

type outcomeOutput struct {
	bridge.Outcome
	Next      string `json:"next_step"`
	Untrusted bool   `json:"untrusted_external_content"`
}

func outcomeResult(o bridge.Outcome) mcp.Result {
	next := o.Advice("grok_check_message with this request_id and wait_seconds", "grok_answer_bot")
	return botResult(next, outcomeOutput{o, next, true})
}

func (t *toolbox) askBotTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_ask_bot",
		Title: "Ask a Grok Bot",
		Description: "The usual way to talk to a Bot: send one message and return its reply, or " +
			"its question. A busy Bot gives BOT_BUSY and gets nothing. " +
			"After a timeout, go on with grok_check_message; do not ask again.",
		OpenWorld: true,
		Output:    []any{outcomeOutput{}},
	}, func(ctx context.Context, call *mcp.Call, in askBotInput) (mcp.Result, error) {
		extras, err := t.extras(ctx, call, in.messageInput)
		if err != nil {
			return mcp.Result{}, err
		}
		outcome, err := t.Bridge.Ask(ctx, bridge.Ask{
			BotID: in.BotID, Message: in.Message, RequestID: in.RequestID,
			Timeout:   t.waitLimit(in.Timeout, 5*time.Minute),
			Interrupt: in.Interrupt, Extras: extras,
		})
		return outcomeResult(outcome), sendFailure(err)
	})
}

type checkInput struct {
	botChoice
	RequestID string `json:"request_id,omitzero" chars:"64" doc:"From a send or ask. Omit to list recent ones."`
	Wait      int    `json:"wait_seconds,omitzero" range:"0-1800" doc:"How long to wait for the reply. Omit to return at once."`
}

func (t *toolbox) checkMessageTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_check_message",
		Title: "Check a message to a Grok Bot",
		Description: "Say whether a message was delivered and return its reply, or list a Bot's " +
			"recent receipts. Sends the Bot nothing. Checking an id that was never sent makes " +
			"it unusable.",
		ReadOnly: true, Idempotent: true, OpenWorld: true,
		Output: []any{outcomeOutput{}, bridge.Receipts{}},
	}, func(ctx context.Context, _ *mcp.Call, in checkInput) (mcp.Result, error) {
		if in.RequestID == "" {
			receipts, err := t.Bridge.Receipts(ctx, in.BotID)
			const summary = "The latest sends to this Bot, newest first. " +
				"Check one by its request_id."
			return botResult(summary, receipts), err
		}
		outcome, err := t.Bridge.Check(ctx, in.BotID, in.RequestID, seconds(in.Wait))
		return outcomeResult(outcome), err
	})
}

type answerInput struct {
	botChoice
	QuestionID string `json:"question_id" chars:"64" doc:"From the Bot's open question."`
	Answer     string `json:"answer" bytes:"65536" doc:"One of its options, or free text."`
}

type controlOutput struct {
	bridge.Controlled
	CompletionBoundary string `json:"completion_boundary" enum:"gateway_accepted_not_bot_reply,requested_not_stopped"`
}

func (t *toolbox) answerBotTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:  "grok_answer_bot",
		Title: "Answer a Grok Bot's question",
		Description: "Answer a Bot's open question. Needs --allow-control in the VM. " +
			"Approval, permission and secret prompts can be answered only by a person, in the " +
			"Bot's app.",
		OpenWorld: true,
		Output:    []any{controlOutput{}},
	}, func(ctx context.Context, _ *mcp.Call, in answerInput) (mcp.Result, error) {
		result, err := t.Bridge.Answer(ctx, in.BotID, in.QuestionID, in.Answer)
		const summary = "The gateway accepted the answer. Go on waiting with grok_check_message."
		return botResult(summary, controlOutput{result, acceptedBoundary}), err
	})
}

func (t *toolbox) interruptBotTool() mcp.Tool {
	return mcp.Handle(mcp.Tool{
		Name:        "grok_interrupt_bot",
		Title:       "Interrupt a Grok Bot",
		Description: "Ask a Bot's current run to stop. Needs --allow-control in the VM.",
		Destructive: true, OpenWorld: true,
		Output: []any{controlOutput{}},
	}, func(ctx context.Context, _ *mcp.Call, in botChoice) (mcp.Result, error) {
		result, err := t.Bridge.Interrupt(ctx, in.BotID)
		const summary = "A stop was requested; that is not stopped. " +
			"grok_wait_for_bot shows when it is."
		return botResult(summary, controlOutput{result, "requested_not_stopped"}), err
	})
}
