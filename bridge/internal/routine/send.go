package routine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/mailbox"
)

// maxEarlierBytes bounds the turns that a follow-up carries. It has room for the
// longest message together with the longest reply.
const maxEarlierBytes = 160 << 10

// A Message is the input of Send. The caller has checked its id and text.
type Message struct {
	ID, Text  string
	Files     []string // paths
	Continues string   // the id of an earlier message
}

// Send uploads a message to the relay and rings once. Each step is recorded before it
// is taken, so a second call with the same id takes only the steps that were never
// begun or are safe to repeat. repeated is true if an earlier call did everything.
func (c *BotMail) Send(ctx context.Context, m Message) (repeated bool, err error) {
	content := mail.Content{Text: m.Text}
	if content.Files, err = mail.ReadFiles(m.Files, refuseLink); err != nil {
		return false, toWireError(ctx, err)
	}
	// A follow-up needs the latest replies. If the relay is down, the upload reports
	// it.
	c.collectNow(ctx, collectLimit)
	if content.Earlier, err = c.earlierTurns(m.Continues); err != nil {
		return false, err
	}
	unlock, err := c.store.lock(ctx, m.ID)
	if err != nil {
		return false, err
	}
	defer unlock()

	r, err := c.store.request(m.ID)
	isNew := err == fs.ErrNotExist
	if isNew {
		r = request{
			ID: m.ID, Bot: c.Name, State: Uploading, Created: time.Now().UTC(),
			Text: m.Text, Continues: m.Continues,
			Digest: digest(m, content), Item: c.address(m.ID).Item, Key: mail.NewKey().Bytes(),
		}
		err = c.store.save(r)
	}
	if err != nil {
		return false, err
	}
	switch state := c.stateOf(r); {
	case state != neverSent && (!r.isFor(c.Name) || r.Digest != digest(m, content)):
		return false, errIDConflict
	case r.State == ringConfirmed || c.wasTaken(r.ID):
		return true, nil
	case state == neverSent || state == Withdrawn:
		return false, wire.Fail(wire.CodeIDRetired,
			"That request_id was withdrawn, or was reported as not delivered. Use a new one.")
	case state == Expired:
		return false, markUncertain(r, wire.Fail(wire.CodeIDRetired,
			"The message with that request_id has expired, and may have been taken before that."))
	case state == Withdrawing:
		return false, markUncertain(r, wire.Fail(wire.CodeIDRetired,
			"A withdrawal of the message with that request_id was begun, with no clear end. "+
				"Check it."))
	case state == ringStarted:
		return false, c.doubtfulRing(r,
			"An earlier call with this request_id rang, with no clear answer.")
	case state == Uploading:
		if err := c.upload(ctx, &r, content, isNew); err != nil {
			return false, err
		}
	}
	return false, c.ringFor(ctx, r)
}

// refuseLink catches a file that was replaced by a link after the caller checked it.
func refuseLink(path string, opened fs.FileInfo) (why string) {
	if named, err := os.Lstat(path); err != nil || !os.SameFile(named, opened) {
		return "is a link, or has just been replaced"
	}
	return ""
}

var errIDConflict = wire.Fail(wire.CodeIDConflict,
	"That request_id was used for another Bot, text or files, or by another machine. "+
		"Use a new one.")

func (c *BotMail) address(id string) mail.Address { return c.relay.MessageAddress(c.Name, id) }

// stateOf returns the recorded state, or Expired if the Bot can no longer take the
// message: it is too old, or it was sent under another pairing.
func (c *BotMail) stateOf(r request) State {
	if r.State == neverSent || r.State == Withdrawn {
		return r.State
	}
	if time.Since(r.Created) > mailbox.MessageLife || r.Item != c.address(r.ID).Item {
		return Expired
	}
	return r.State
}

// wasTaken reports whether the Bot has sent any note or reply for a message.
func (c *BotMail) wasTaken(id string) bool { return len(c.store.replyItems(id)) > 0 }

// earlierTurns returns the conversation that ends with the message whose id is last. A
// follow-up must carry it, because a run remembers nothing of earlier runs. The oldest
// turns are dropped to stay within maxEarlierBytes.
func (c *BotMail) earlierTurns(last string) (all []mail.Turn, err error) {
	room := maxEarlierBytes
	for id := last; id != ""; {
		r, err := c.store.request(id)
		switch {
		case err == fs.ErrNotExist && id != last:
			return slices.Insert(all, 0, olderTurnsLeftOut), nil
		case err == fs.ErrNotExist, err == nil && !r.wasSentTo(c.Name):
			return nil, errNoSuchRequest
		case err != nil:
			return nil, err
		}
		turns, err := c.turns(r)
		if err != nil {
			return nil, err
		}
		for _, turn := range slices.Backward(turns) {
			if room -= len(turn.Speaker) + len(turn.Text); room < 0 {
				return slices.Insert(all, 0, olderTurnsLeftOut), nil
			}
			all = slices.Insert(all, 0, turn)
		}
		id = r.Continues
	}
	return all, nil
}

var olderTurnsLeftOut = mail.Turn{Speaker: "user", Text: "(Older turns are left out.)"}

// turns returns a message and its answers, without the progress notes.
func (c *BotMail) turns(r request) ([]mail.Turn, error) {
	turns := []mail.Turn{{Speaker: "user", Text: r.Text}}
	replies, err := c.store.replies(r.ID)
	for _, answer := range replies {
		if answer.Kind != mail.KindReply {
			continue
		}
		for _, f := range answer.Files {
			answer.Text += "\n(Attached: " + f.Name + ")"
		}
		turns = append(turns, mail.Turn{Speaker: "bot", Text: answer.Text})
	}
	return turns, err
}

// digest hashes what a repeated Send must have in common with the first. It leaves out
// the earlier turns, because a late reply may have added to them.
func digest(m Message, content mail.Content) string {
	hash := sha256.New()
	hash.Write(plain.Marshal([]any{m.Text, m.Continues, content.Files}))
	for _, f := range content.Files {
		hash.Write(f.Data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// upload seals a message and stores it on the relay. It is safe to repeat, because the
// inbox shows each id to the Bot only once.
func (c *BotMail) upload(ctx context.Context, r *request, content mail.Content, isNew bool) error {
	key, err := r.replyKey()
	if err != nil {
		return wire.AsError(err)
	}
	if !isNew {
		r.Reuploaded = true
		if err := c.store.save(*r); err != nil {
			return markUncertain(*r, err)
		}
	}
	header := mail.Header{
		ID: r.ID, Bot: c.Name, ReturnBox: c.store.Box,
		Expires: r.Created.Add(mailbox.MessageLife).Unix(),
	}
	sealed := c.relay.SealMessage(header, key, content)
	existed, mayBeStored, err := c.relay.Put(ctx, c.address(r.ID), sealed)
	switch {
	case err == nil && existed && isNew:
		err = errIDConflict
	case err == nil:
		r.State = uploaded
		c.store.save(*r) // ringFor saves again, and reports a failure
		return nil
	case mayBeStored || !isNew:
		doubt := markUncertain(*r, toWireError(ctx, err))
		doubt.Detail += " No run was started. Repeating the call with this request_id is safe, " +
			"and finishes it."
		doubt.Repeatable = true
		return doubt
	}
	// The relay did not store this message, so remove its record and free the id.
	os.Remove(c.store.path(r.ID, "request.json"))
	return toWireError(ctx, err)
}

// markUncertain returns err with a mark that r's message may have been delivered.
func markUncertain(r request, err error) *wire.Error {
	failure := wire.AsError(err)
	failure.MayHaveDelivered, failure.RequestID = true, r.ID
	return failure
}

func (c *BotMail) doubtfulRing(r request, cause string) DoubtfulRing {
	detail := cause + " A run may have begun, so the message stays on the relay. " +
		"If it is not taken, run `codex-grok-mcp bots ring " + c.Name + "`."
	return DoubtfulRing{cause, markUncertain(r, wire.Fail(CodeWebhookFailed, detail))}
}

// ringFor rings for a message that is on the relay. If that certainly started no
// run, the message is withdrawn, so that some later run does not act on it.
func (c *BotMail) ringFor(ctx context.Context, r request) error {
	r.State = ringStarted
	if err := c.store.save(r); err != nil {
		return markUncertain(r, err)
	}
	certainlyNoRun, ringErr := c.ring(ctx, c.transport)
	if ringErr == nil {
		r.State = ringConfirmed
		c.store.save(r) // if this fails, the status stays outcome_unknown
		return nil
	} else if !certainlyNoRun {
		return c.doubtfulRing(r, ringErr.Detail)
	}
	ctx = context.WithoutCancel(ctx)
	if err := c.deleteFromRelay(ctx, r); err == nil {
		ringErr.RequestID, ringErr.Withdrawn = r.ID, true
		ringErr.Detail += " No run began, and the message is withdrawn. " +
			"Once that is cured, send it again with a new request_id."
		return ringErr
	}
	// The withdrawal may have failed because an earlier run, still going, took the message.
	c.collectNow(ctx, collectLimit)
	if c.wasTaken(r.ID) {
		return nil
	}
	ringErr.Detail += " No run began, but the message could not be withdrawn for certain: " +
		"another run may have it, or may take it."
	return markUncertain(r, ringErr)
}
