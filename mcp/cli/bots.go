package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
)

// aboutBotArgument ends the help of each command that takes a BOT.
const aboutBotArgument = "\nBOT is an id, or a name that fits only one Bot."

const usualEntryLimit, maxEntryLimit = 20, 50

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

func (f *flags) entryLimit() *int {
	limit := usualEntryLimit
	const about = "look at `N` transcript entries, 1 to 50 (default 20)"
	f.Func("limit", about, func(text string) (err error) {
		limit, err = strconv.Atoi(text)
		return settings.Expect(err == nil && 1 <= limit && limit <= maxEntryLimit, "a number from 1 to 50")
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
	cursor := f.String("cursor", "", "go on to older messages, or the rest of a cut one, from the cursor `C` of an earlier read")
	limit, saveDir, asJSON := f.entryLimit(), f.saveDir(), f.jsonOutput()
	bot, err := f.parseBot(args)
	if err != nil {
		return err
	}
	client := c.bridgeForReading()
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
		return cmp.Or(c.printJSON(page), incomplete(page))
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
	text := fmt.Sprintf("Accepted for %q; that is not a reply. Request ID: %s", sent.BotName, sent.RequestID)
	if sent.Repeated {
		text += "\nAn earlier call with this id delivered it; nothing was sent now."
	}
	return afterDelivery(c.show(*asJSON, sent, text), sent.RequestID)
}

// afterDelivery keeps a failure to print from reading as a failure to send.
func afterDelivery(err error, requestID string) error {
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

func (c *console) parseBotMessage(ctx context.Context, f *flags, args []string, extras *bridge.Extras) (bot, message string, err error) {
	if bot, message, err = c.parseBotText(ctx, f, args); err != nil {
		return "", "", err
	}
	// Files are checked last, since one could change while stdin is awaited. An error
	// in the settings is about Grok's, and leaves the few that CheckFiles uses.
	config, _ := c.loadSettings()
	extras.Files, err = ask.CheckFiles(ctx, config, ask.Place{}, extras.Files)
	return bot, message, err
}
