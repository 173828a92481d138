package bridge

// The companion cuts every result to a size that suits a model. This file puts the
// pieces together again, for a Client with WholeReplies.
//
// A long message is completed through its rest cursor. A reply of many messages is
// harder: an outcome holds only the newest, and a page of the transcript does not
// say which turn a message belongs to. But an outcome counts the Bot's messages
// since ours that are not in the reply. If all of those lie after the oldest message
// that the outcome holds, then all that the Bot said before that one, back to our
// own message, is the reply. If they do not, the reply stays cut.

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// ellipsis ends a text that the companion has cut.
	ellipsis = "…"
	// maxPagesBack is as far as the companion itself looks for a message.
	maxPagesBack = 20
	// maxWholeTextBytes is the most that the gateway can answer with, and so keeps a
	// chain of rest cursors from going on for ever.
	maxWholeTextBytes = 2 << 20
	// maxRecounts bounds the new checks of a reply while the Bot goes on talking.
	maxRecounts = 3
)

var (
	errNoRest = wire.Fail(wire.CodeUpgradeRequired, "The rest of a long message needs a session. "+
		"Use this project's relay and companion.")
	errMixedTurns = wire.Fail(wire.CodeOutputLimit, "The reply's first messages cannot be told "+
		"from those of other turns. Read the Bot to see them all.")
	errTooFarBack = wire.Fail(wire.CodeOutputLimit, "The first messages are over 1000 entries "+
		"back. Read the Bot page by page.")
)

// CutBy says why a page is still cut although the Client has WholeReplies. It is
// nil if the page is whole.
func (p Page) CutBy() error { return p.cutBy }

// A transcript reads one Bot's messages without the limits of a single result.
type transcript struct {
	route route
	bot   Bot
	// wholeTexts spares a wait from fetching a long message at every look. Its keys
	// are rest cursors, which hold a hash of the text.
	wholeTexts map[string]string
}

func newTranscript(r route, bot Bot) *transcript {
	return &transcript{route: r, bot: bot, wholeTexts: map[string]string{}}
}

func (t *transcript) target() wire.Target { return wire.Target{BotID: t.bot.ID} }

// wholePage returns the page that args ask for, with nothing left out or cut. If
// that cannot be had, it returns given, which is the companion's answer to args.
func (t *transcript) wholePage(ctx context.Context, args wire.ReadArgs, given Page) Page {
	page, err := given, error(nil)
	if args.RestCursor == "" {
		page, err = t.withEveryMessage(ctx, args, given)
	}
	if err == nil {
		page, err = t.withWholeTexts(ctx, page)
	}
	if err != nil {
		given.cutBy = err
		return given
	}
	return page
}

// withEveryMessage makes sure that a page has a message for each of its entries,
// though a text may still have a rest cursor. A page does not say whether it left
// any out, so one that is truncated is read again in two halves.
func (t *transcript) withEveryMessage(ctx context.Context, args wire.ReadArgs,
	page Page) (Page, error) {
	if !page.Truncated {
		return page, nil
	} else if args.Limit == 1 {
		return page, t.checkSingleEntry(&page)
	}
	limit := args.Limit
	args.Limit = limit / 2
	newer, err := t.readEveryMessage(ctx, args)
	if err != nil || !newer.HasMore {
		return newer, err
	}
	args.Limit, args.BeforeSequence = limit-limit/2, newer.nextBefore
	older, err := t.readEveryMessage(ctx, args)
	newer.Messages = slices.Concat(older.Messages, newer.Messages)
	newer.Attachments = slices.Concat(older.Attachments, newer.Attachments)
	newer.UnknownKinds = union(older.UnknownKinds, newer.UnknownKinds)
	newer.HasMore, newer.NextCursor = older.HasMore, older.NextCursor
	newer.nextBefore = older.nextBefore
	return newer, err
}

func (t *transcript) readEveryMessage(ctx context.Context, args wire.ReadArgs) (Page, error) {
	page, err := read(ctx, t.route, t.bot, args)
	if err != nil {
		return page, err
	}
	return t.withEveryMessage(ctx, args, page)
}

// checkSingleEntry fails unless the rest of a truncated page of one entry can be had.
func (t *transcript) checkSingleEntry(page *Page) error {
	if _, ok := t.route.(sessionRoute); !ok {
		return errNoRest
	} else if len(page.Messages) != 1 {
		return errMalformed
	}
	if m := &page.Messages[0]; m.RestCursor == "" { // only white space was cut
		m.Text = strings.TrimSuffix(m.Text, ellipsis)
	}
	return nil
}

// withWholeTexts follows the rest cursors of a page that lacks no message.
func (t *transcript) withWholeTexts(ctx context.Context, page Page) (Page, error) {
	page.Messages = slices.Clone(page.Messages)
	for i, m := range page.Messages {
		text, err := t.wholeText(ctx, m)
		if err != nil {
			return Page{}, err
		}
		page.Messages[i].Text, page.Messages[i].RestCursor = text, ""
	}
	page.MessageCount, page.Truncated = len(page.Messages), false
	return page, nil
}

func (t *transcript) wholeText(ctx context.Context, m Message) (string, error) {
	if m.RestCursor == "" {
		return m.Text, nil
	} else if text, ok := t.wholeTexts[m.RestCursor]; ok {
		return text, nil
	}
	var text strings.Builder
	piece := m
	for piece.RestCursor != "" {
		text.WriteString(strings.TrimSuffix(piece.Text, ellipsis))
		args := wire.ReadArgs{Target: t.target(), Limit: 1, RestCursor: piece.RestCursor}
		page, err := read(ctx, t.route, t.bot, args)
		if err != nil {
			return "", err
		} else if len(page.Messages) != 1 || page.Messages[0].RestCursor == piece.RestCursor ||
			text.Len() > maxWholeTextBytes {
			return "", errMalformed
		}
		piece = page.Messages[0]
	}
	// A full piece has no cursor if only white space was cut from it.
	if len(piece.Text) > wire.MaxTextBytes-utf8.UTFMax {
		piece.Text = strings.TrimSuffix(piece.Text, ellipsis)
	}
	t.wholeTexts[m.RestCursor] = text.String() + piece.Text
	return t.wholeTexts[m.RestCursor], nil
}

// backward yields the messages from the newest on, with their rest cursors. It ends
// at the start of the transcript, or with an error.
func (t *transcript) backward(ctx context.Context) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		args := wire.ReadArgs{Target: t.target(), Limit: wire.MaxEntries}
		for range maxPagesBack + 1 {
			page, err := t.readEveryMessage(ctx, args)
			if err != nil {
				yield(Message{}, err)
				return
			}
			for _, m := range slices.Backward(page.Messages) {
				if !yield(m, nil) {
					return
				}
			}
			if !page.HasMore {
				return
			}
			args.BeforeSequence = page.nextBefore
		}
		yield(Message{}, errTooFarBack)
	}
}

// wholeReply returns o with all of its reply, or else as it is, with the cause.
func (t *transcript) wholeReply(ctx context.Context, o Outcome) Outcome {
	whole, err := t.completeReply(ctx, o)
	// The count of other messages is stale if the Bot has said more since the check.
	for recounts := 0; err == errMixedTurns && recounts < maxRecounts; recounts++ {
		later, checkErr := t.check(ctx, o.RequestID, "")
		if checkErr != nil || later.Warning != "" || sameReply(later, o) {
			break
		}
		if later.StopReason == wire.StopNoWait {
			later.StopReason = o.StopReason
		}
		o = later
		whole, err = t.completeReply(ctx, o)
	}
	if err != nil {
		o.cutBy = err
		return o
	}
	return whole
}

func (t *transcript) completeReply(ctx context.Context, o Outcome) (_ Outcome, err error) {
	if !o.Truncated {
		return o, nil
	} else if len(o.Messages) == 0 {
		return o, errMalformed
	}
	// Messages that were left out have a cursor, unless the gateway does not number its
	// entries. Then a rest cursor starts with the number 0.
	rest := o.Messages[0].RestCursor
	if o.HasMore || rest == "" || strings.HasPrefix(rest, wire.RestPrefix+"0.") {
		start, err := t.startOfReply(ctx, o)
		if err != nil {
			return o, err
		}
		o.Messages = slices.Concat(start, o.Messages[1:])
		o.HasMore, o.NextCursor = false, nil
	}
	o.Page, err = t.withWholeTexts(ctx, o.Page)
	return o, err
}

// startOfReply returns the reply up to and with the oldest message that o holds.
func (t *transcript) startOfReply(ctx context.Context, o Outcome) ([]Message, error) {
	if o.Correlation == wire.NotClaimed {
		return nil, errMixedTurns
	}
	var said []Message // by the Bot, newest first
	for m, err := range t.backward(ctx) {
		if err != nil {
			return nil, err
		} else if m.Speaker == "bot" {
			said = append(said, m)
		}
		// A user's message with too little after it is a later one than ours.
		oldestHeld := o.OtherMessages + len(o.Messages) - 1
		if m.Speaker != "user" || oldestHeld >= len(said) {
			continue
		}
		// With no other messages, anything newer than o is just more of the reply.
		for o.OtherMessages == 0 && oldestHeld < len(said)-1 &&
			!sameMessage(said[oldestHeld], o.Messages[0]) {
			oldestHeld++
		}
		if !sameMessage(said[oldestHeld], o.Messages[0]) {
			break
		}
		if ours, err := t.isOurs(ctx, o, m); err != nil {
			return nil, err
		} else if ours {
			start := said[oldestHeld:]
			slices.Reverse(start)
			return start, nil
		}
	}
	return nil, errMixedTurns
}

// isOurs reports whether m, a user's message before the end of the reply, is the one
// that o is about. Only a linked reply can go on past somebody else's message, and
// then the receipt tells, since it holds a hash of our text.
func (t *transcript) isOurs(ctx context.Context, o Outcome, m Message) (bool, error) {
	if o.Correlation != wire.ByRequestID || o.StopReason != wire.StopOvertaken {
		return true, nil
	}
	text, err := t.wholeText(ctx, m)
	if err != nil {
		return false, err
	}
	// The transcript is shown with LF, whichever line ends were sent.
	for _, sent := range slices.Compact([]string{text, strings.ReplaceAll(text, "\n", "\r\n")}) {
		_, err := t.check(ctx, o.RequestID, gateway.TextHash(sent))
		if failure, ok := errors.AsType[*Error](err); !ok || failure.Code != wire.CodeIDConflict {
			return err == nil, err
		}
	}
	return false, nil
}

// check takes one look at a message. With a textHash, it fails for any other text.
func (t *transcript) check(ctx context.Context, requestID, textHash string) (Outcome, error) {
	var found wire.Outcome
	args := wire.CheckArgs{Target: t.target(), RequestID: requestID, TextHash: textHash}
	err := t.route.call(ctx, wire.OpCheck, &args, &found)
	return newOutcome(found), err
}

// sameMessage reports whether a and b can be one message, either of them perhaps cut.
// Messages have no ids, so their time and text have to do.
func sameMessage(a, b Message) bool {
	sameTime := a.TimestampMS == b.TimestampMS ||
		a.TimestampMS != nil && b.TimestampMS != nil && *a.TimestampMS == *b.TimestampMS
	isStartOf := func(cut, whole string) bool {
		start, wasCut := strings.CutSuffix(cut, ellipsis)
		return wasCut && strings.HasPrefix(whole, start)
	}
	return a.Speaker == b.Speaker && sameTime &&
		(a.Text == b.Text || isStartOf(a.Text, b.Text) || isStartOf(b.Text, a.Text))
}

// sameReply reports whether the Bot said nothing between two looks at one message.
func sameReply(a, b Outcome) bool {
	return a.OtherMessages == b.OtherMessages && a.Correlation == b.Correlation &&
		slices.EqualFunc(a.Messages, b.Messages, sameMessage)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
