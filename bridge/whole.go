package bridge

// This file fetches what the companion leaves out, for a Client with WholeReplies. The
// companion cuts every result to a size that suits a model, in two ways:
//
//   - It shortens a long message, and gives it a rest cursor. wholeText follows the
//     cursors to the end of the text.
//   - It drops the oldest messages. For a page, withEveryMessage reads smaller pages
//     until nothing is dropped. For a reply, startOfReply finds the dropped messages
//     in the transcript.
//
// If any step fails, the caller gets the cut result, and Page.CutBy gives the reason.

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
	// unnumberedRestPrefix starts the rest cursor of an entry that the gateway gave no
	// sequence number. Package gateway writes 0 in the number's place.
	unnumberedRestPrefix = wire.RestPrefix + "0."
	// maxPagesBack is how many pages the companion itself reads back to find a message.
	maxPagesBack = 20
	// maxWholeTextBytes is the size of the gateway's largest response. No real text is
	// longer, so this limit stops an endless chain of rest cursors.
	maxWholeTextBytes = 2 << 20
	// maxRecounts is how often wholeReply checks again while the Bot keeps talking.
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
	// wholeTexts caches completed texts, so that a wait does not fetch a long message
	// at every poll. Its keys are rest cursors, which include a hash of the text.
	wholeTexts map[string]string
}

func newTranscript(r route, bot Bot) *transcript {
	return &transcript{route: r, bot: bot, wholeTexts: map[string]string{}}
}

func (t *transcript) target() wire.Target { return wire.Target{BotID: t.bot.ID} }

// wholePage completes given, which is the companion's answer to args. If that fails, it
// returns given with cutBy set.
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

// withEveryMessage returns page with no message dropped, though texts may still be
// shortened. A truncated page does not say which of the two happened, so it is read
// again in halves, recursively, until each part is whole or a single entry.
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
	page, err := readPage(ctx, t.route, t.bot, args)
	if err != nil {
		return page, err
	}
	return t.withEveryMessage(ctx, args, page)
}

// checkSingleEntry returns an error unless a truncated page of one entry can be
// completed. If only white space was cut, it removes the ellipsis.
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

// withWholeTexts completes every shortened text in a page that has all its messages.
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

// wholeText returns m's full text, following its rest cursors.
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
		page, err := readPage(ctx, t.route, t.bot, args)
		if err != nil {
			return "", err
		} else if len(page.Messages) != 1 || page.Messages[0].RestCursor == piece.RestCursor ||
			text.Len() > maxWholeTextBytes {
			return "", errMalformed
		}
		piece = page.Messages[0]
	}
	// If only white space was cut from the last piece, it has an ellipsis but no
	// cursor.
	if len(piece.Text) > wire.MaxTextBytes-utf8.UTFMax {
		piece.Text = strings.TrimSuffix(piece.Text, ellipsis)
	}
	t.wholeTexts[m.RestCursor] = text.String() + piece.Text
	return t.wholeTexts[m.RestCursor], nil
}

// newestFirst yields the Bot's transcript backward, with long texts still shortened. It
// ends at the start of the transcript, or with an error.
func (t *transcript) newestFirst(ctx context.Context) iter.Seq2[Message, error] {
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

// wholeReply returns o with all of its reply. If that fails, it returns the cut outcome
// with cutBy set.
func (t *transcript) wholeReply(ctx context.Context, o Outcome) Outcome {
	whole, err := t.completeReply(ctx, o)
	// startOfReply relies on o.OtherMessages, which is out of date if the Bot has said
	// more since. In that case a new check gives a new count.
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

// completeReply makes one attempt to fetch the dropped messages and full texts of a
// reply.
func (t *transcript) completeReply(ctx context.Context, o Outcome) (_ Outcome, err error) {
	if !o.Truncated {
		return o, nil
	} else if len(o.Messages) == 0 {
		return o, errMalformed
	}
	// HasMore shows that messages were dropped, but only if the gateway numbers its
	// entries. A numbered rest cursor proves that it does; without one, search anyway.
	rest := o.Messages[0].RestCursor
	if o.HasMore || rest == "" || strings.HasPrefix(rest, unnumberedRestPrefix) {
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

// startOfReply returns the messages that were dropped from o's reply, followed by
// o.Messages[0].
//
// The transcript does not say which turn a message belongs to, so this goes by counting.
// Since our message, the Bot has sent the reply and o.OtherMessages other messages. In
// the simple case they lie in this order, oldest first:
//
//	our message | dropped messages | o.Messages | other messages
//
// Counting back over the last two groups must then land on o.Messages[0]. If it does,
// no other message is older, and all that the Bot said between our message and that one
// belongs to the reply. If it does not, the turns are mixed and the reply stays cut.
func (t *transcript) startOfReply(ctx context.Context, o Outcome) ([]Message, error) {
	if o.Correlation == wire.NotClaimed {
		return nil, errMixedTurns
	}
	firstKept := o.Messages[0]
	var botMessages []Message // newest first
	for m, err := range t.newestFirst(ctx) {
		if err != nil {
			return nil, err
		} else if m.Speaker == "bot" {
			botMessages = append(botMessages, m)
		}
		// keptAt is the index in botMessages at which the count expects firstKept. A user's
		// message that is met before that index exists is newer than ours.
		keptAt := o.OtherMessages + len(o.Messages) - 1
		if m.Speaker != "user" || keptAt >= len(botMessages) {
			continue
		}
		// The Bot may have added to the reply since o was made, which moves firstKept
		// further back. Searching for it is safe only if there are no other messages.
		for o.OtherMessages == 0 && keptAt < len(botMessages)-1 &&
			!sameMessage(botMessages[keptAt], firstKept) {
			keptAt++
		}
		if !sameMessage(botMessages[keptAt], firstKept) {
			break
		}
		if ours, err := t.isOurs(ctx, o, m); err != nil {
			return nil, err
		} else if ours {
			start := botMessages[keptAt:]
			slices.Reverse(start)
			return start, nil
		}
	}
	return nil, errMixedTurns
}

// isOurs reports whether m, a user's message that precedes o.Messages, is the message
// that o is about. There is doubt only if the gateway linked the reply by request id
// and someone else has spoken since, for then the reply can span their message. The
// receipt holds a hash of our text, so a check with m's hash decides.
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

// check asks about a message without waiting. If textHash is set and is not the hash of
// that message's text, it fails with CodeIDConflict.
func (t *transcript) check(ctx context.Context, requestID, textHash string) (Outcome, error) {
	var found wire.Outcome
	args := wire.CheckArgs{Target: t.target(), RequestID: requestID, TextHash: textHash}
	err := t.route.call(ctx, wire.OpCheck, &args, &found)
	return newOutcome(found), err
}

// sameMessage reports whether a and b can be the same message, though either may be
// shortened. Messages have no ids, so it compares speaker, time and text.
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

// sameReply reports whether two outcomes of one message show the same reply.
func sameReply(a, b Outcome) bool {
	return a.OtherMessages == b.OtherMessages && a.Correlation == b.Correlation &&
		slices.EqualFunc(a.Messages, b.Messages, sameMessage)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
