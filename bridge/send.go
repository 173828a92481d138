package bridge

import (
	"context"

	"codex-grok-mcp/bridge/internal/wire"
)

// Sent says that the gateway accepted a message, not that the Bot has acted.
type Sent struct {
	BotID     string `json:"bot_id"`
	BotName   string `json:"bot_name"`
	Accepted  bool   `json:"accepted"`
	RequestID string `json:"request_id"`
}

// Send gives a Bot one message, once. That may interrupt its current turn.
func (c *Client) Send(ctx context.Context, botID, message string) (Sent, error) {
	if err := checkMessage(message); err != nil {
		return Sent{}, err
	}
	return over(ctx, c, func(r route) (Sent, error) {
		bot, err := lookUp(ctx, r, botID)
		if err != nil {
			return Sent{}, err
		}
		return send(ctx, r, bot, message)
	})
}

func checkMessage(message string) error {
	if !wire.ValidMessage(message) {
		return wire.Fail("INVALID_INPUT", "A message must be UTF-8 text, not blank, and at most 65536 bytes; nothing was sent.")
	}
	return nil
}

func send(ctx context.Context, r route, bot Bot, message string) (Sent, error) {
	var result wire.Sent
	if err := r.call(ctx, wire.OpSend, &wire.SendArgs{BotID: bot.ID, Message: message}, &result); err != nil {
		return Sent{}, err
	}
	return Sent{bot.ID, nameOf(bot, result.BotName), true, wire.CleanName(result.RequestID)}, nil
}
