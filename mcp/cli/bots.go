package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
)

// aboutBotArgument ends the help of each command that takes a BOT.
const aboutBotArgument = "\nBOT is an id, or a name that fits only one Bot."

const defaultEntryLimit, maxEntryLimit = 20, 50

func runBots(ctx context.Context, c *console, args []string) error {
	return c.dispatch(ctx, "bots", botCommands(), args)
}

func runBotsList(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots list", "[--json]", "List the Bots of the paired VM.")
	asJSON := f.jsonOutput()
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	roster, err := c.bridge().List(ctx)
	if err != nil {
		return err
	}
	return c.show(*asJSON, roster, roster.String())
}

func runBotsStatus(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots status", "[--json]",
		"Show whether this machine is paired, and can reach the companion.")
	asJSON := f.jsonOutput()
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	status, err := c.bridge().Status(ctx)
	if err != nil {
		return err
	}
	err = c.show(*asJSON, struct {
		bridge.Status
		*bridge.Companion
	}{status, status.Companion}, status.String())
	if err == nil && status.Reason != "" {
		return errReported
	}
	return err
}

func (f *flags) entryLimit() *int {
	limit := defaultEntryLimit
	const about = "look at `N` transcript entries, 1 to 50 (default 20)"
	f.Func("limit", about, func(text string) (err error) {
		limit, err = strconv.Atoi(text)
		return settings.Expect(err == nil && 1 <= limit && limit <= maxEntryLimit,
			"a number from 1 to 50")
	})
	return &limit
}

// parseBot parses the arguments of a command that takes only a BOT.
func (f *flags) parseBot(args []string) (string, error) {
	words, err := f.parse(args)
	if err != nil {
		return "", err
	} else if len(words) != 1 {
		return "", usagef(f.Name(), "Give one name or id from `%s bots list`, "+
			"in quotes if it has spaces", program)
	}
	return words[0], nil
}

func runBotsRead(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots read", "BOT [--limit N] [--cursor C] [--save DIR] [--json]",
		"Show a Bot's latest messages, whole, and what it is doing."+aboutBotArgument)
	cursor := f.String("cursor", "",
		"go on to older messages, or the rest of a cut one, from the cursor `C` of an earlier read")
	limit, saveDir, asJSON := f.entryLimit(), f.saveDir(), f.jsonOutput()
	bot, err := f.parseBot(args)
	if err != nil {
		return err
	}
	client := c.bridgeWithWholeReplies()
	var page bridge.Page
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		page, err = client.Read(ctx, id, *limit, strings.TrimSpace(*cursor))
		return err
	})
	if err != nil {
		return err
	}
	if page.Files, err = saveFiles(page.Files, *saveDir); err != nil {
		return err
	} else if *asJSON {
		return cmp.Or(c.printJSON(page), incompleteError(page))
	}
	return c.newMessagePrinter(false).showPage(page)
}

func runBotsSend(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots send", "BOT [MESSAGE] [-] [FLAGS]",
		"Send a Bot one message of at most 65536 bytes: MESSAGE, or stdin without one, or\n"+
			"both with a final -. It may interrupt a busy Bot. No reply is awaited."+
			aboutBotArgument)
	requestID, extras, asJSON := f.requestID(), f.extras(), f.jsonOutput()
	bot, message, err := c.parseBotMessage(ctx, f, args, extras)
	if err != nil {
		return err
	}
	client := c.bridge()
	var sent bridge.Sent
	err = client.WithBot(ctx, bot, func(id string) (err error) {
		sent, err = client.SendWith(ctx, id, message, *requestID, extras)
		return err
	})
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Accepted for %q; that is not a reply. Request ID: %s",
		sent.BotName, sent.RequestID)
	if sent.Repeated {
		text += "\nAn earlier call with this id delivered it; nothing was sent now."
	}
	return noteDelivery(c.show(*asJSON, sent, text), sent.RequestID)
}

// noteDelivery adds to err that the message was accepted, so that the user does not take
// a failure to print for a failure to send.
func noteDelivery(err error, requestID string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s. The message was accepted (Request ID: %s); do not send it again.",
		strings.TrimSuffix(err.Error(), "."), requestID)
}

// parseBotText parses the arguments of a command that takes a BOT and a text.
func (c *console) parseBotText(ctx context.Context, f *flags,
	args []string) (bot, text string, err error) {
	words, err := f.parse(args)
	if err != nil {
		return "", "", err
	} else if len(words) == 0 {
		return "", "", usagef(f.Name(), "Give a name or id from `%s bots list`", program)
	} else if len(words) > 2 && (len(words) > 3 || words[2] != "-") {
		return "", "", usagef(f.Name(), "Put the text in quotes, as one argument, "+
			"and also a name that has spaces")
	}
	text, err = c.readText(ctx, f.Name(), words[1:], bridge.MaxMessageBytes)
	return words[0], text, err
}

func (c *console) parseBotMessage(ctx context.Context, f *flags,
	args []string, extras *bridge.Extras) (bot, message string, err error) {
	if bot, message, err = c.parseBotText(ctx, f, args); err != nil {
		return "", "", err
	}
	// Check the files last, since one could change while the command waits for stdin.
	extras.Files, err = ask.CheckFiles(ctx, c.localSettings(), ask.Place{}, extras.Files)
	return bot, message, err
}

const defaultBotWait = 5 * time.Minute

func (f *flags) requestID() *string {
	return f.String("request-id", "", "a `UUID` of your own; repeating it never delivers twice")
}

func runBotsAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots ask", "BOT [MESSAGE] [-] [FLAGS]",
		"Send a Bot one message and print its reply: MESSAGE, or stdin without one, or\n"+
			"both with a final -. Stderr says how far it got; exit status 0 does not promise\n"+
			"a reply. Ctrl-C stops the wait, not the Bot."+aboutBotArgument)
	timeout := f.seconds("timeout", defaultBotWait, bridge.MaxWait,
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
	return noteDelivery(printer.showOutcome(outcome, *saveDir, *asJSON), outcome.RequestID)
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
		text += fmt.Sprintf("\n%s  %s  %s",
			r.At.Local().Format(time.DateTime), r.RequestID, r.Status)
	}
	return c.show(asJSON, recent, text)
}

func runBotsWait(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots wait", "BOT [--timeout S] [--limit N] [--json]",
		"Show a Bot's latest messages, and new ones as they arrive, until it is idle or\n"+
			"needs a person. The exit status is 1 if the time runs out first. A Bot that has\n"+
			"not yet started is idle: to wait for a reply, use `bots check --wait`."+
			aboutBotArgument)
	timeout := f.seconds("timeout", defaultBotWait, bridge.MaxWait,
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
		err = cmp.Or(c.printJSON(waited), incompleteError(waited.Page))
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
			"ANSWER, or stdin without one, or both with a final -.\n"+
			"It cannot give an approval."+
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
		botID = id
		if questionID == "" {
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
	// Do not suggest `bots wait`: it would find the Bot idle if it has not resumed yet.
	text += ". To wait for what follows, run `" +
		botsCommandLine("check", strings.TrimSpace(botID)) +
		" REQUEST_ID --wait 300` with the id of the ask."
	return c.show(*asJSON, result, text)
}

// openQuestion returns the question that a Bot is waiting on. For a routine Bot it
// returns an empty id and no error, and leaves it to Client.Answer to explain the
// refusal.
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
