package bridge

import (
	"context"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// Sent confirms that the gateway accepted a message or, for a routine Bot, that the
// relay has it and the webhook was called. It does not mean that the Bot has acted.
type Sent struct {
	BotID     string `json:"bot_id"`
	BotName   string `json:"bot_name"`
	Accepted  bool   `json:"accepted"`
	RequestID string `json:"request_id"`
	// Repeated means that an earlier call with this id delivered it.
	Repeated bool   `json:"repeated,omitzero"`
	Via      string `json:"via,omitzero" enum:"routine"`
}

// Send delivers one message to a Bot, which may interrupt the Bot's current turn.
// requestID is optional. If it is given, it must be a UUID, and repeating the call
// within a day delivers nothing more.
func (c *Client) Send(ctx context.Context, botID, message, requestID string) (Sent, error) {
	return c.SendWith(ctx, botID, message, requestID, nil)
}

// SendWith is Send with extras, which may be nil.
func (c *Client) SendWith(
	ctx context.Context, botID, message, requestID string, extras *Extras,
) (Sent, error) {
	if botMail, err := c.mailFor(botID, extras); err != nil {
		return Sent{}, err
	} else if botMail != nil {
		return sendByMail(ctx, botMail, message, requestID, extras)
	}
	args, err := sendArgs(botID, message, requestID)
	if err != nil {
		return Sent{}, err
	}
	return withRoute(ctx, c, func(r route) (Sent, error) {
		if _, err := requireSession(r, "A request_id"); requestID != "" && err != nil {
			return Sent{}, err
		}
		bot, err := lookUp(ctx, r, botID)
		if err != nil {
			return Sent{}, err
		}
		return send(ctx, r, bot, args)
	})
}

func sendArgs(botID, message, requestID string) (args wire.SendArgs, err error) {
	if !plain.ValidMessage(message) {
		return args, wire.Fail(wire.CodeInvalidInput,
			"A message must be UTF-8 text, not blank, and at most 65536 bytes; nothing was sent.")
	}
	args.Message = message
	if args.Target, err = parseTarget(botID); err == nil && requestID != "" {
		args.RequestID, err = parseRequestID(requestID)
	}
	return args, err
}

// parseRequestID returns a pasted UUID in lower case. It drops braces, and the full
// stop that follows an id in our error messages.
func parseRequestID(id string) (string, error) {
	if id = strings.ToLower(strings.Trim(plain.Trim(id), ".{}")); !plain.ValidUUID(id) {
		return "", wire.Fail(wire.CodeInvalidInput,
			"A request_id must be a UUID in the form xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx; "+
				"nothing was sent.")
	}
	return id, nil
}

func send(ctx context.Context, r route, bot Bot, args wire.SendArgs) (Sent, error) {
	var result wire.Sent
	var err error
	if s, ok := r.(sessionRoute); ok {
		var found *wire.Outcome
		if found, err = s.deliver(ctx, wire.OpSend, &args, &args, &result); found != nil {
			result = wire.Sent{RequestID: found.RequestID, BotName: found.BotName}
		}
	} else {
		err = r.call(ctx, wire.OpSend, &args, &result)
	}
	if err != nil {
		return Sent{}, err
	}
	return Sent{
		BotID: bot.ID, BotName: displayName(bot, result.BotName),
		Accepted: true, RequestID: plain.CleanName(result.RequestID), Repeated: result.Repeated,
	}, nil
}
