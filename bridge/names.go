package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// maxNamesSuggested bounds the list in the error for a name that fits no Bot.
const maxNamesSuggested = 20

// WithBot calls use with the id of the Bot that a person means by typed, which is an id
// or a name. A name that fits several Bots is an error that lists them.
//
// The text is first tried as an id, so an id always wins and needs no request for the
// roster. use is called a second time only if the first call failed as it would for a
// name, and certainly delivered nothing.
func (c *Client) WithBot(ctx context.Context, typed string, use func(botID string) error) error {
	// A routine Bot's name is its id, so there is nothing to look up.
	if name := c.routineName(typed); routine.Exists(c.ConfigDir, name) {
		return use(name)
	}
	if foldName(typed) == "" || !wire.ValidID(plain.Trim(typed)) {
		return wire.Fail(wire.CodeBotNotFound, "A Bot's name or id has 1 to 512 characters. "+
			"Take one from `codex-grok-mcp bots list`.")
	}
	err := use(typed)
	if !mayBeCausedByName(err) {
		return err
	}
	id, lookErr := c.findBot(ctx, typed)
	switch {
	case lookErr != nil:
		return lookErr
	case id == plain.Trim(typed):
		return err
	}
	return use(id)
}

// mayBeCausedByName reports whether err could come from passing a name as an id. That
// includes a conflict of request ids and a foreign cursor: receipts and cursors are
// tied to the Bot's id, so its name looks like a different Bot.
func mayBeCausedByName(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.MayHaveDelivered {
		return false
	}
	return failure.Code == wire.CodeBotNotFound || failure.Code == wire.CodeIDConflict ||
		errors.Is(err, errForeignCursor)
}

// findBot returns the id of the one gateway Bot that typed fits. It looks at every
// row of the roster, since a Bot that List leaves out still makes a name ambiguous.
func (c *Client) findBot(ctx context.Context, typed string) (string, error) {
	roster, err := withRoute(ctx, c, func(r route) (rows wire.Roster, err error) {
		err = r.call(ctx, wire.OpList, &wire.NoArgs{}, &rows)
		return rows, err
	})
	if err != nil {
		return "", err
	}
	usable := slices.DeleteFunc(usableBots(roster), c.hiddenByRoutine)
	fitting := botsThatFit(roster.Bots, typed)
	switch {
	case len(fitting) == 0:
		return "", c.nameFitsNone(usable)
	case len(fitting) > 1:
		return "", nameFitsSeveral(fitting)
	}
	id := plain.Trim(fitting[0].ID)
	if !slices.ContainsFunc(usable, func(bot Bot) bool { return bot.ID == id }) {
		return "", wire.Fail(wire.CodeBotNotFound, fmt.Sprintf("That Bot cannot be reached: "+
			"its id, %q, is also a routine Bot's name, or is not usable.", id))
	}
	return id, nil
}

// botsThatFit returns the Bots that typed may mean. An exact id, with or without pasted
// wrapping, wins over any name. Among names, an exact spelling does not win: "ada" and
// "Ada" are too alike to decide who gets a message.
func botsThatFit(bots []Bot, typed string) (fitting []Bot) {
	for _, id := range []string{plain.Trim(typed), unwrapName(typed)} {
		if i := slices.IndexFunc(bots, func(bot Bot) bool { return bot.ID == id }); i >= 0 {
			return bots[i : i+1]
		}
	}
	wanted := foldName(typed)
	for _, bot := range bots {
		if strings.EqualFold(foldName(bot.Name), wanted) ||
			strings.EqualFold(foldName(bot.ID), wanted) {
			fitting = append(fitting, bot)
		}
	}
	return fitting
}

func nameFitsSeveral(bots []Bot) error {
	text := "That name fits " + CountBots(len(bots)) + ", so nothing was done. Use one's id:"
	for _, bot := range newRoster(bots).Bots {
		text += fmt.Sprintf("\n  %q  id: %s", bot.Name, plain.CleanName(bot.ID))
	}
	return wire.Fail(wire.CodeInvalidInput, text)
}

// nameFitsNone returns the error for a name that no Bot has. It does not quote what was
// typed, which may be a message or a key in the wrong place.
func (c *Client) nameFitsNone(gatewayBots []Bot) error {
	var names []string
	for _, name := range routine.Names(c.ConfigDir) {
		names = append(names, strconv.Quote(name))
	}
	for _, bot := range gatewayBots {
		names = append(names, strconv.Quote(bot.Name))
	}
	text := "No Bot has that name or id. A name with spaces needs quotes. "
	if len(names) == 0 || len(names) > maxNamesSuggested {
		return wire.Fail(wire.CodeBotNotFound, text+"See `codex-grok-mcp bots list`.")
	}
	return wire.Fail(wire.CodeBotNotFound, text+"The Bots are "+strings.Join(names, ", ")+".")
}

// routineName returns the name under which to look for a routine Bot. It removes pasted
// wrapping from typed only if that is what makes it match, because a real name may end
// in a full stop.
func (c *Client) routineName(typed string) string {
	if name := foldName(typed); !routine.Exists(c.ConfigDir, typed) &&
		routine.Exists(c.ConfigDir, name) {
		return name
	}
	return typed
}

// unwrapName removes what copying adds to a name or an id: invisible marks, quotes
// with the escapes that `bots list` prints, an @ before it and punctuation after.
// A name that consists only of such punctuation is kept.
func unwrapName(typed string) string {
	name := plain.Trim(typed)
	if unquoted, err := strconv.Unquote(name); err == nil {
		name = unquoted
	}
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		return r
	}, name)
	name = strings.Join(strings.Fields(name), " ")
	const around = " \"'`“”„‘’‚«»<>*"
	return cmp.Or(strings.TrimRight(strings.TrimLeft(name, around+"@"), around+".,:;"), name)
}

// foldName is unwrapName with curly quotes and Unicode dashes changed to ASCII.
func foldName(typed string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '‘' || r == '’':
			return '\''
		case r == '“' || r == '”':
			return '"'
		case unicode.Is(unicode.Pd, r):
			return '-'
		}
		return r
	}, unwrapName(typed))
}
