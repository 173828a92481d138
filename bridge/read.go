package bridge

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// A Page is part of a Bot's transcript, and what the Bot is doing now.
type Page struct {
	BotID   string `json:"bot_id"`
	BotName string `json:"bot_name"`
	wire.Activity
	wire.Needs
	wire.NonText
	ActivityState string    `json:"activity_state" enum:"working,awaiting_user,idle,unknown"`
	Messages      []Message `json:"messages"`
	// Files are those that a routine Bot attached to these messages.
	Files        []File  `json:"files,omitzero"`
	MessageCount int     `json:"message_count"`
	HasMore      bool    `json:"has_more"`
	NextCursor   *string `json:"next_cursor"`
	Truncated    bool    `json:"truncated"`
	Via          string  `json:"via,omitzero" enum:"routine"`

	nextBefore *int64 // the sequence number inside NextCursor
	cutBy      error  // see CutBy
}

// Read returns the messages among a Bot's latest limit entries. With a page's
// NextCursor, it returns those before that page. With a message's RestCursor, it
// returns the next piece of that message.
func (c *Client) Read(
	ctx context.Context, botID string, limit int, cursor string,
) (_ Page, err error) {
	botMail, err := c.mailFor(botID, nil)
	if err != nil {
		return Page{}, err
	} else if botMail != nil {
		botID = botMail.Name // cursors are tied to the name's stored spelling
	}
	args := wire.ReadArgs{Limit: limit}
	if args.Target, err = parseTarget(botID); err != nil {
		return Page{}, err
	}
	if strings.HasPrefix(cursor, wire.RestPrefix) {
		args.RestCursor = cursor
	} else if cursor != "" {
		before, err := parseCursor(args.BotID, cursor)
		if err != nil {
			return Page{}, err
		}
		args.BeforeSequence = &before
	}
	if botMail != nil {
		found, err := botMail.Read(ctx, args)
		return newMailPage(found), err
	}
	return withRoute(ctx, c, func(r route) (Page, error) {
		if _, err := requireSession(r, "A rest_cursor"); args.RestCursor != "" && err != nil {
			return Page{}, err
		}
		bot, err := lookUp(ctx, r, botID)
		if err != nil {
			return Page{}, err
		}
		page, err := readPage(ctx, r, bot, args)
		if err == nil && c.WholeReplies {
			page = newTranscript(r, bot).wholePage(ctx, args, page)
		}
		return page, err
	})
}

// readPage requests one page and checks that it answers args.
func readPage(ctx context.Context, r route, bot Bot, args wire.ReadArgs) (Page, error) {
	var s wire.Snapshot
	if err := r.call(ctx, wire.OpRead, &args, &s); err != nil {
		return Page{}, err
	}
	// A cursor that does not move back would make the caller page for ever.
	next, before := s.NextBeforeSequence, args.BeforeSequence
	if s.BotID != args.BotID || next != nil && before != nil && *next >= *before {
		return Page{}, errMalformed
	}
	return newPage(bot, s), nil
}

func newPage(bot Bot, s wire.Snapshot) Page {
	next := s.NextBeforeSequence
	page := Page{
		BotID: s.BotID, BotName: displayName(bot, s.BotName), ActivityState: s.State(),
		Activity: s.Activity, Needs: s.Needs, NonText: s.NonText,
		Messages: s.Messages, MessageCount: len(s.Messages),
		HasMore: next != nil, Truncated: s.Truncated,
	}
	if next != nil {
		page.NextCursor, page.nextBefore = new(formatCursor(s.BotID, *next)), next
	}
	return page
}

var errForeignCursor = wire.Fail(wire.CodeConfigInvalid, "The cursor is damaged, or belongs to "+
	"another Bot. Use next_cursor from this Bot's last page.")

// A cursorForm is the JSON inside a page cursor, which is its base64 encoding. The hash
// of the Bot's id keeps a cursor from being used with another Bot.
type cursorForm struct {
	V      int    `json:"v"`
	Bot    string `json:"bot_sha256"`
	Before int64  `json:"before_sequence"`
}

func formatCursor(botID string, before int64) string {
	botHash := fmt.Sprintf("%x", sha256.Sum256([]byte(botID)))
	return plain.Base64(plain.Marshal(cursorForm{V: 1, Bot: botHash, Before: before}))
}

func parseCursor(botID, cursor string) (int64, error) {
	var form cursorForm
	data, ok := plain.FromBase64(cursor)
	if !ok || plain.UnmarshalExact(data, &form) != nil {
		return 0, errForeignCursor
	}
	inRange := 0 <= form.Before && form.Before <= wire.MaxUint
	if !inRange || plain.Base64(plain.Marshal(form)) != formatCursor(botID, form.Before) {
		return 0, errForeignCursor
	}
	return form.Before, nil
}
