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

// A Message is what Send is given. Its id and text have been checked.
type Message struct {
	ID, Text  string
	Files     []string // paths
	Continues string   // the id of an earlier message
}

// Send stores a message and rings once. Each step is recorded before it is
// taken, so a repeat with the same id takes only the steps that were never
// begun, or that are safe twice. repeated is true if none was left.
func (c *BotMail) Send(ctx context.Context, m Message) (repeated bool, err error) {
	content := mail.Content{Text: m.Text}
	if content.Files, err = mail.ReadFiles(m.Files, refuseLink); err != nil {
		return false, failure(ctx, err)
	}
	// A follow-up needs the latest replies. If the relay is away, the upload says so.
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
			ID: m.ID, Bot: c.Name, State: Uploading, Created: time.Now().UTC(), Text: m.Text, Continues: m.Continues,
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
		return false, wire.Fail(wire.CodeIDRetired, "That request_id was withdrawn, or was reported as not delivered. Use a new one.")
	case state == Expired:
		return false, inDoubt(r, wire.Fail(wire.CodeIDRetired, "The message with that request_id has expired, and may have been taken before that."))
	case state == Withdrawing:
		return false, inDoubt(r, wire.Fail(wire.CodeIDRetired, "A withdrawal of the message with that request_id was begun, with no clear end. Check it."))
	case state == ringStarted:
		return false, c.doubtfulRing(r, "An earlier call with this request_id rang, with no clear answer.")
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

var errIDConflict = wire.Fail(wire.CodeIDConflict, "That request_id was used for another Bot, text or files, or by another machine. Use a new one.")

func (c *BotMail) address(id string) mail.Address { return c.relay.MessageAddress(c.Name, id) }

// stateOf is the recorded state, or Expired.
func (c *BotMail) stateOf(r request) State {
	if r.State != neverSent && r.State != Withdrawn && (time.Since(r.Created) > mailbox.MessageLife || r.Item != c.address(r.ID).Item) {
		return Expired
	}
	return r.State
}

func (c *BotMail) wasTaken(id string) bool { return len(c.store.replyItems(id)) > 0 }

// earlierTurns gathers the conversation that ends with a message. A run is not
// the Bot's main chat, and remembers nothing. Past the limit, the oldest turns go.
func (c *BotMail) earlierTurns(last string) (all []mail.Turn, err error) {
	room := maxEarlierBytes
	for id := last; id != ""; {
		r, err := c.store.request(id)
		switch {
		case err == fs.ErrNotExist && id != last:
			return slices.Insert(all, 0, olderTurnsLeftOut), nil
		case err == fs.ErrNotExist, err == nil && (!r.isFor(c.Name) || r.State == neverSent):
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

// digest leaves out the earlier turns, to which a late reply may add.
func digest(m Message, content mail.Content) string {
	hash := sha256.New()
	hash.Write(plain.Marshal([]any{m.Text, m.Continues, content.Files}))
	for _, f := range content.Files {
		hash.Write(f.Data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// upload is safe to repeat, since the inbox shows an id once.
func (c *BotMail) upload(ctx context.Context, r *request, content mail.Content, isNew bool) error {
	key, err := r.replyKey()
	if err != nil {
		return wire.AsError(err)
	}
	if !isNew {
		r.Reuploaded = true
		if err := c.store.save(*r); err != nil {
			return inDoubt(*r, err)
		}
	}
	header := mail.Header{ID: r.ID, Bot: c.Name, Expires: r.Created.Add(mailbox.MessageLife).Unix(), ReturnBox: c.store.Box}
	existed, mayBeStored, err := c.relay.Put(ctx, c.address(r.ID), c.relay.SealMessage(header, key, content))
	switch {
	case err == nil && existed && isNew:
		err = errIDConflict
	case err == nil:
		r.State = uploaded
		c.store.save(*r) // ringFor saves again, and reports a failure
		return nil
	case mayBeStored || !isNew:
		doubt := inDoubt(*r, failure(ctx, err))
		doubt.Detail += " No run was started. Repeating the call with this request_id is safe, and finishes it."
		doubt.Repeatable = true
		return doubt
	}
	// Nothing that could be opened has left this machine, so the id is free again.
	os.Remove(c.store.path(r.ID, "request.json"))
	return failure(ctx, err)
}

func inDoubt(r request, err error) *wire.Error {
	failure := wire.AsError(err)
	failure.MayHaveDelivered, failure.RequestID = true, r.ID
	return failure
}

func (c *BotMail) doubtfulRing(r request, cause string) DoubtfulRing {
	detail := cause + " A run may have begun, so the message stays on the relay. If it is not taken, run `codex-grok-mcp bots ring " + c.Name + "`."
	return DoubtfulRing{cause, inDoubt(r, wire.Fail(CodeWebhookFailed, detail))}
}

// ringFor rings for a message that is on the relay. If that certainly started no
// run, the message is withdrawn, so that some later run does not act on it.
func (c *BotMail) ringFor(ctx context.Context, r request) error {
	r.State = ringStarted
	if err := c.store.save(r); err != nil {
		return inDoubt(r, err)
	}
	certainlyNoRun, ringErr := c.ring(ctx, c.via)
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
		ringErr.Detail += " No run began, and the message is withdrawn. Once that is cured, send it again with a new request_id."
		return ringErr
	} else if c.collectNow(ctx, collectLimit); c.wasTaken(r.ID) { // by a run that was still going
		return nil
	}
	ringErr.Detail += " No run began, but the message could not be withdrawn for certain: another run may have it, or may take it."
	return inDoubt(r, ringErr)
}
