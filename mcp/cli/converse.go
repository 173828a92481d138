package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/bridge"
)

func (f *flags) requestID() *string {
	return f.String("request-id", "", "a `UUID` of your own; repeating it never delivers twice")
}

func runBotsAsk(ctx context.Context, c *console, args []string) (err error) {
	f := c.newFlags("bots ask", "BOT_ID [MESSAGE] [-] [FLAGS]",
		"Send a Bot one message and print its reply: MESSAGE, or stdin without one, or\nboth with a final -. Stderr says how far it got; exit status 0 does not promise\na reply. Ctrl-C stops the wait, not the Bot.")
	timeout := f.seconds("timeout", 5*time.Minute, bridge.MaxWait, "wait `S` seconds for the reply (default 300)")
	interrupt := f.Bool("interrupt", false, "send even to a busy Bot, which may abort its turn")
	requestID, saveDir, asJSON := f.requestID(), f.saveDir(), f.jsonOutput()
	ask := bridge.Ask{Extras: f.extras()}
	if ask.BotID, ask.Message, err = c.parseBotMessage(ctx, f, args, ask.Extras); err != nil {
		return err
	}
	ask.Timeout, ask.Interrupt, ask.RequestID = *timeout, *interrupt, *requestID
	show, erase := c.statusLine()
	show("Waiting for the Bot…")
	outcome, err := c.bridgeForReading().Ask(ctx, ask)
	erase()
	if err != nil {
		return err
	}
	return afterDelivery(c.showOutcome(outcome, *saveDir, *asJSON), outcome.RequestID)
}

func runBotsCheck(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots check", "BOT_ID [REQUEST_ID] [--wait S] [--save DIR] [--json]",
		"Say what became of a message, or without REQUEST_ID list the Bot's latest sends.\nNothing is sent. An id that was never sent can no longer be used after this.")
	wait := f.seconds("wait", 0, bridge.MaxWait, "wait `S` seconds for the reply (default 0)")
	saveDir, asJSON := f.saveDir(), f.jsonOutput()
	words, err := f.parse(args)
	switch {
	case err != nil:
		return err
	case len(words) == 2:
		outcome, err := c.bridgeForReading().Check(ctx, words[0], words[1], *wait)
		if err != nil {
			return err
		}
		return c.showOutcome(outcome, *saveDir, *asJSON)
	case len(words) != 1 || *wait > 0:
		return usagef(f.Name(), "Give a BOT_ID, and one REQUEST_ID to check or wait for")
	}
	recent, err := c.bridge().Receipts(ctx, words[0])
	if err != nil {
		return err
	}
	text := "Latest receipts since " + recent.Since.Local().Format(time.DateTime) + ":"
	for _, r := range recent.Receipts {
		text += fmt.Sprintf("\n%s  %s  %s", r.At.Local().Format(time.DateTime), r.RequestID, r.Status)
	}
	return c.show(*asJSON, recent, text)
}

// showOutcome gives stdout the Bot's words alone, and stderr ours.
func (c *console) showOutcome(o bridge.Outcome, saveDir string, asJSON bool) error {
	copies, saveErr := saveFiles(o.Files, saveDir)
	if saveErr == nil { // otherwise the reply is shown all the same, with the stored files
		o.Files = copies
	}
	if asJSON {
		return cmp.Or(c.printJSON(o), saveErr)
	}
	var said []string
	for _, m := range o.Messages {
		said = append(said, m.Text)
	}
	if o.Question != nil {
		said = append(said, describeQuestion(o.Page))
	}
	if said != nil {
		if err := c.print(strings.Join(said, "\n\n")); err != nil {
			return err
		}
	}
	advice := o.Advice(fmt.Sprintf("`%s bots check %s %s --wait 300`", program, o.BotID, o.RequestID), "its app")
	fmt.Fprintln(c.stderr, printable("("+o.Status+") "+advice+describeRequest(o)+describeFiles(o.Files)+describeCursors(o.Page)))
	return saveErr
}

func describeQuestion(page bridge.Page) string {
	text := "Question: " + strings.ReplaceAll(page.Question.Prompt, "\n", "\n  ")
	for _, option := range page.Question.Options {
		text += "\n  - " + option
	}
	return text
}

func describeCursors(page bridge.Page) (text string) {
	for _, m := range page.Messages {
		if m.RestCursor != "" {
			text += "\nThe rest of a cut message: bots read " + page.BotID + " --cursor " + m.RestCursor
		}
	}
	if page.HasMore {
		text += "\nOlder messages: --cursor " + *page.NextCursor
	}
	return text
}
