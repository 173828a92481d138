package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
)

const usualBotWait = 5 * time.Minute

func (f *flags) requestID() *string {
	return f.String("request-id", "", "a `UUID` of your own; repeating it never delivers twice")
}

func runBotsAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots ask", "BOT [MESSAGE] [-] [FLAGS]",
		"Send a Bot one message and print its reply: MESSAGE, or stdin without one, or\n"+
			"both with a final -. Stderr says how far it got; exit status 0 does not promise\n"+
			"a reply. Ctrl-C stops the wait, not the Bot."+aboutBotArgument)
	timeout := f.seconds("timeout", usualBotWait, bridge.MaxWait,
		"wait `S` seconds for the reply (default 300)")
	interrupt := f.Bool("interrupt", false, "send even to a busy Bot, which may abort its turn")
	requestID, extras, saveDir, asJSON := f.requestID(), f.extras(), f.saveDir(), f.jsonOutput()
	bot, message, err := c.parseBotMessage(ctx, f, args, extras)
	if err != nil {
		return err
	}
	printer := c.newMessagePrinter(true)
	client := printer.client(*asJSON)
	var outcome bridge.Outcome
	printer.showStatus(waitingStatus)
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		outcome, err = client.Ask(ctx, bridge.Ask{
			BotID: id, Message: message, RequestID: *requestID,
			Timeout: *timeout, Interrupt: *interrupt, Extras: extras,
		})
		return err
	})
	printer.eraseStatus()
	if err != nil {
		return err
	}
	return afterDelivery(printer.showOutcome(outcome, *saveDir, *asJSON), outcome.RequestID)
}

func runBotsCheck(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots check", "BOT [REQUEST_ID] [--wait S] [--save DIR] [--json]",
		"Say what became of a message, or without REQUEST_ID list the Bot's latest sends.\n"+
			"Nothing is sent. An id that was never sent can no longer be used after this."+
			aboutBotArgument)
	wait := f.seconds("wait", 0, bridge.MaxWait, "wait `S` seconds for the reply (default 0)")
	saveDir, asJSON := f.saveDir(), f.jsonOutput()
	words, err := f.parse(args)
	switch {
	case err != nil:
		return err
	case len(words) == 1 && *wait == 0:
		return c.listReceipts(ctx, words[0], *asJSON)
	case len(words) != 2:
		return usagef(f.Name(), "Give a BOT, and one REQUEST_ID to check or wait for")
	}
	printer := c.newMessagePrinter(true)
	client := printer.client(*asJSON)
	var outcome bridge.Outcome
	err = client.WithBot(ctx, words[0], func(id string) (err error) {
		outcome, err = client.Check(ctx, id, words[1], *wait)
		return err
	})
	printer.eraseStatus()
	if err != nil {
		return err
	}
	return printer.showOutcome(outcome, *saveDir, *asJSON)
}

func (c *console) listReceipts(ctx context.Context, bot string, asJSON bool) error {
	client := c.bridge()
	var recent bridge.Receipts
	err := client.WithBot(ctx, bot, func(id string) (err error) {
		recent, err = client.Receipts(ctx, id)
		return err
	})
	if err != nil {
		return err
	}
	text := "Latest receipts since " + recent.Since.Local().Format(time.DateTime) + ":"
	for _, r := range recent.Receipts {
		text += fmt.Sprintf("\n%s  %s  %s", r.At.Local().Format(time.DateTime), r.RequestID, r.Status)
	}
	return c.show(asJSON, recent, text)
}

func runBotsWait(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots wait", "BOT [--timeout S] [--limit N] [--json]",
		"Show a Bot's latest messages, and new ones as they arrive, until it is idle or\n"+
			"needs a person. The exit status is 1 if the time runs out first. A Bot that has\n"+
			"not yet started is idle: to wait for a reply, use `bots check --wait`."+
			aboutBotArgument)
	timeout := f.seconds("timeout", usualBotWait, bridge.MaxWait,
		"wait at most `S` seconds (default 300)")
	limit, asJSON := f.entryLimit(), f.jsonOutput()
	bot, err := f.parseBot(args)
	if err != nil {
		return err
	}
	printer := c.newMessagePrinter(false)
	client := printer.client(*asJSON)
	var waited bridge.Waited
	printer.showStatus(waitingStatus)
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		waited, err = client.Wait(ctx, id, *limit, *timeout)
		return err
	})
	printer.eraseStatus()
	if err != nil {
		return err
	}
	if *asJSON {
		err = cmp.Or(c.printJSON(waited), incomplete(waited.Page))
	} else {
		err = printer.showPage(waited.Page)
	}
	if err == nil && waited.StopReason == "timeout" {
		return errors.New("[TIMEOUT] The Bot was not seen to come to rest in time. " +
			"Wait again, or give a longer --timeout.")
	}
	return err
}

const aboutControl = "\nThe companion must run with --allow-control."

func runBotsAnswer(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots answer", "BOT [ANSWER] [-] [--question ID] [--json]",
		"Answer a Bot's open question with one of its options, or in your own words:\n"+
			"ANSWER, or stdin without one, or both with a final -. It cannot give an approval."+
			aboutControl+aboutBotArgument)
	var questionID string
	f.Func("question", "answer only if the open question has this `ID`", func(text string) error {
		questionID = strings.TrimSpace(text)
		return settings.Expect(questionID != "", "a question's id")
	})
	asJSON := f.jsonOutput()
	bot, answer, err := c.parseBotText(ctx, f, args)
	if err != nil {
		return err
	}
	client := c.bridge()
	var result bridge.Controlled
	var botID, prompt string
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		if botID = id; questionID == "" {
			if questionID, prompt, err = openQuestion(ctx, client, id); err != nil {
				return err
			}
		}
		result, err = client.Answer(ctx, id, questionID, strings.TrimSpace(answer))
		return err
	})
	if err != nil {
		return err
	}
	text := fmt.Sprintf("The gateway took the answer for %q", result.BotName)
	if prompt != "" {
		text += fmt.Sprintf(", who asked %q", prompt)
	}
	// The Bot may not have resumed yet, and `bots wait` would take that for rest.
	text += ". To wait for what follows, run `" + botCommand("check", strings.TrimSpace(botID)) +
		" REQUEST_ID --wait 300` with the id of the ask."
	return c.show(*asJSON, result, text)
}

// openQuestion returns the question that a Bot is waiting on. A routine Bot has none,
// and Answer says why.
func openQuestion(ctx context.Context, client *bridge.Client,
	botID string) (id, prompt string, err error) {
	page, err := client.Read(ctx, botID, maxEntryLimit, "")
	switch {
	case err != nil || page.Via != "":
		return "", "", err
	case page.Question == nil && page.Approval != "":
		return "", "", errors.New("[QUESTION_STALE] The Bot has no open question. It awaits an " +
			"approval, which only a person can give, in its app.")
	case page.Question == nil:
		return "", "", errors.New("[QUESTION_STALE] The Bot has no open question; nothing was " +
			"sent. To send it a message, use `" + program + " bots ask`.")
	case page.Question.ID == "":
		return "", "", errors.New("[QUESTION_STALE] The gateway gave this question no id, so " +
			"only a message can answer it. Use `" + program + " bots ask`.")
	}
	return page.Question.ID, page.Question.Prompt, nil
}

func runBotsInterrupt(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots interrupt", "BOT [--json]",
		"Ask a Bot's run to stop. What it has already done stays done."+
			aboutControl+aboutBotArgument)
	asJSON := f.jsonOutput()
	bot, err := f.parseBot(args)
	if err != nil {
		return err
	}
	client := c.bridge()
	var result bridge.Controlled
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		result, err = client.Interrupt(ctx, id)
		return err
	})
	if err != nil {
		return err
	}
	text := fmt.Sprintf("%q was asked to stop.", result.BotName)
	if result.HadActiveRun != nil && !*result.HadActiveRun {
		text = fmt.Sprintf("%q had no run to stop.", result.BotName)
	}
	return c.show(*asJSON, result, text)
}
