package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/bridge"
)

func botCommands() []command {
	return []command{
		{"list", "List the Bots, with the BOT_ID that the others take", runBotsList},
		{"read", "Show a Bot's latest messages", runBotsRead},
		{"ask", "Send a Bot one message and print its reply", runBotsAsk},
		{"check", "Say what became of a message", runBotsCheck},
		{"send", "Send a Bot one message, and wait for no reply", runBotsSend},
		{"add", "Set up a Bot that is reached through a routine", runBotsAdd},
		{"remove", "Forget a routine Bot's webhook", runBotsRemove},
		{"ring", "Start another run of a Bot's routine", runBotsRing},
		{"withdraw", "Take back a message that a routine Bot has not taken", runBotsWithdraw},
		{"status", "Show the state of the bridge", runBotsStatus},
	}
}

func runBots(ctx context.Context, c *console, args []string) error {
	return c.dispatch(ctx, "bots", botCommands(), args)
}

func runBotsList(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots list", "[--json]", "List the Bots of the paired VM.")
	asJSON := f.jsonOutput()
	if err := f.parseNone(args); err != nil {
		return err
	}
	roster, err := c.bridge().List(ctx)
	if err != nil {
		return err
	}
	return c.show(*asJSON, roster, roster.String())
}

func runBotsStatus(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots status", "[--json]", "Show whether this machine is paired, and can reach the companion.")
	asJSON := f.jsonOutput()
	if err := f.parseNone(args); err != nil {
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

func runBotsRead(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots read", "BOT_ID [--limit N] [--cursor C] [--save DIR] [--json]", "Show a Bot's latest messages and what it is doing.")
	limit := 20
	f.Func("limit", "look at `N` transcript entries, 1 to 50 (default 20)", func(text string) (err error) {
		limit, err = strconv.Atoi(text)
		return expect(err == nil && 1 <= limit && limit <= 50, "a number from 1 to 50")
	})
	cursor := f.String("cursor", "", "go on to older messages, or the rest of a cut one, from the cursor `C` of an earlier read")
	saveDir, asJSON := f.saveDir(), f.jsonOutput()
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if len(words) != 1 {
		return usagef(f.Name(), "Give one BOT_ID from `%s bots list`", program)
	}
	page, err := c.bridgeForReading().Read(ctx, words[0], limit, strings.TrimSpace(*cursor))
	if err != nil {
		return err
	}
	if page.Files, err = saveFiles(page.Files, *saveDir); err != nil {
		return err
	}
	text := describeMessages(page.Messages) + fmt.Sprintf("%q is %s.", page.BotName, page.ActivityState)
	if page.Via != "" {
		text = describeMessages(page.Messages) + fmt.Sprintf("That is this machine's mail with %q; a routine does not show the Bot's chat.", page.BotName)
	}
	if page.Truncated {
		text += " Some text was cut to fit."
	}
	if page.Approval != "" {
		text += " It awaits a person's approval in its app."
	}
	if page.Question != nil {
		text += "\n" + describeQuestion(page)
	}
	return c.show(*asJSON, page, text+describeFiles(page.Files)+describeCursors(page))
}

// describeMessages indents each text, so that none can pass for a heading.
func describeMessages(messages []bridge.Message) string {
	var text strings.Builder
	for _, m := range messages {
		text.WriteString(m.Speaker)
		if m.TimestampMS != nil {
			text.WriteString(", " + time.UnixMilli(*m.TimestampMS).Format(time.DateTime))
		}
		text.WriteString(":\n  " + strings.ReplaceAll(strings.TrimRight(m.Text, "\n"), "\n", "\n  ") + "\n")
	}
	return text.String()
}

func runBotsSend(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots send", "BOT_ID [MESSAGE] [-] [FLAGS]",
		"Send a Bot one message of at most 65536 bytes: MESSAGE, or stdin without one, or\nboth with a final -. It may interrupt a busy Bot. No reply is awaited.")
	requestID, extras, asJSON := f.requestID(), f.extras(), f.jsonOutput()
	botID, message, err := c.parseBotMessage(ctx, f, args, extras)
	if err != nil {
		return err
	}
	sent, err := c.bridge().SendWith(ctx, botID, message, *requestID, extras)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Accepted for %q; that is not a reply. Request ID: %s", sent.BotName, sent.RequestID)
	if sent.Repeated {
		text += "\nAn earlier call with this id delivered it; nothing was sent now."
	}
	return afterDelivery(c.show(*asJSON, sent, text), sent.RequestID)
}

// afterDelivery keeps a failure to print from reading as a failure to send.
func afterDelivery(err error, requestID string) error {
	if err != nil {
		return fmt.Errorf("%w. The message was accepted (Request ID: %s); do not send it again.", err, requestID)
	}
	return nil
}

func (c *console) parseBotMessage(ctx context.Context, f *flags, args []string, extras *bridge.Extras) (botID, message string, err error) {
	words, err := f.parse(args)
	if err != nil {
		return "", "", err
	}
	if len(words) == 0 {
		return "", "", usagef(f.Name(), "Give a BOT_ID from `%s bots list`", program)
	}
	if message, err = c.readText(ctx, f.Name(), words[1:], bridge.MaxMessageBytes); err != nil {
		return "", "", err
	}
	// Files are checked last, since one could change while stdin is awaited. An error
	// in the settings is about Grok's, and leaves the few that CheckFiles uses.
	v, _ := c.settings()
	extras.Files, err = ask.CheckFiles(ctx, v.ask, ask.Place{}, extras.Files)
	return words[0], message, err
}
