package bridge

import (
	"context"
	"errors"
	"time"

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// viaRoutine is the Via field of every result that is about a routine Bot.
const viaRoutine = "routine"

// Extras are the parts of a message that only a routine Bot can receive.
type Extras struct {
	// Files are the paths of files to attach. The caller must have checked that they
	// may be sent.
	Files []string
	// Continue is the id of an earlier request. The conversation up to that request is
	// sent along with the message.
	Continue string
}

func (e *Extras) isEmpty() bool { return e == nil || len(e.Files) == 0 && e.Continue == "" }

// A File is one that a Bot sent, as it is stored on this machine.
type File = routine.File

// SaveFiles copies files into dir, replacing nothing, and returns the copies.
func SaveFiles(files []File, dir string) ([]File, error) { return routine.CopyFiles(files, dir) }

// RoutineSetup returns what the user pastes into the Bot's app: the instruction
// for a routine, and the rule that lets its commands run unattended.
func RoutineSetup(name string) (instruction, allowRule string, err error) {
	return routine.Setup(name)
}

// CheckWebhookURL returns an error if AddRoutine would refuse a pasted URL. It lets a
// caller find that out before asking for the key.
func CheckWebhookURL(pasted string) error {
	_, err := routine.ParseURL(pasted)
	return err
}

// AddRoutine saves a routine Bot's webhook, replacing any under the same name. url and
// key may be as a person pasted them, with quotes or labels.
func (c *Client) AddRoutine(name, url, key string) (replaced bool, err error) {
	return routine.Add(c.ConfigDir, name, url, plain.NewSecret(key))
}

// RemoveRoutine forgets a Bot's webhook. Its mail is kept until that expires.
func (c *Client) RemoveRoutine(name string) error {
	return routine.Remove(c.ConfigDir, c.routineName(name))
}

// PurgeRoutines deletes every webhook, and all mail on this machine.
func (c *Client) PurgeRoutines() error { return routine.Purge(c.ConfigDir, c.StateDir) }

// Ring starts another run of a Bot's routine, for mail that is still waiting.
func (c *Client) Ring(ctx context.Context, name string) error {
	botMail, err := c.openMail(c.routineName(name))
	if err != nil {
		return err
	}
	return botMail.RingAgain(ctx)
}

// Withdraw deletes from the relay a message that a routine Bot has not taken yet. Only
// the relay vouches for the deletion. name may be empty, since the id is enough.
func (c *Client) Withdraw(ctx context.Context, name, requestID string) error {
	id, err := parseRequestID(requestID)
	if err != nil {
		return err
	} else if name == "" {
		if name, err = routine.Recipient(c.StateDir, id); err != nil {
			return err
		}
	}
	bot, err := routine.Load(c.ConfigDir, c.routineName(name))
	if err != nil { // a withdrawal needs no webhook, and the Bot may have been removed
		bot = routine.Bot{Name: name}
	}
	botMail, err := c.openMailOf(bot)
	if err != nil {
		return err
	}
	return botMail.Withdraw(ctx, id)
}

func (c *Client) openMail(name string) (*routine.BotMail, error) {
	bot, err := routine.Load(c.ConfigDir, name)
	if err != nil {
		return nil, err
	}
	return c.openMailOf(bot)
}

func (c *Client) openMailOf(bot routine.Bot) (*routine.BotMail, error) {
	config, err := c.loadConfig()
	if err != nil {
		return nil, err
	} else if config.direct != nil {
		return nil, errUnpaired
	}
	transport, err := c.newTransport()
	if err != nil {
		return nil, err
	}
	return routine.Open(bot, config.pairing, transport, c.StateDir, c.WholeReplies)
}

// mailFor returns the mail of a routine Bot, and nil for any other id.
func (c *Client) mailFor(botID string, extras *Extras) (*routine.BotMail, error) {
	if routine.Exists(c.ConfigDir, botID) {
		return c.openMail(botID)
	} else if !extras.isEmpty() {
		return nil, wire.Fail(routine.CodeNotSupported,
			"Files and continue are for routine Bots only, and no routine Bot has that id. "+
				"List the Bots, or add one with `codex-grok-mcp bots add`.")
	}
	return nil, nil
}

const cannotInterrupt = "cannot be interrupted. " +
	"Stop its run in its app, or take back a waiting message with `codex-grok-mcp bots withdraw`"

// refuseRoutine returns routineCannot(why) if botID is a routine Bot's, and otherwise
// nil.
func (c *Client) refuseRoutine(botID, why string) error {
	if routine.Exists(c.ConfigDir, botID) {
		return routineCannot(why)
	}
	return nil
}

func routineCannot(why string) error {
	return wire.Fail(routine.CodeNotSupported, "A routine Bot "+why+".")
}

func sendByMail(
	ctx context.Context, botMail *routine.BotMail, message, requestID string, extras *Extras,
) (Sent, error) {
	args, err := sendArgs(botMail.Name, message, requestID)
	if err != nil {
		return Sent{}, err
	}
	m := routine.Message{ID: args.RequestID, Text: message}
	if m.ID == "" {
		m.ID = wire.NewUUID()
	}
	if extras != nil {
		m.Files = extras.Files
	}
	if extras != nil && extras.Continue != "" {
		if m.Continues, err = parseRequestID(extras.Continue); err != nil {
			return Sent{}, wire.Fail(wire.CodeInvalidInput,
				"To continue, give the request_id of an earlier message, which is a UUID; "+
					"nothing was sent.")
		}
	}
	repeated, err := botMail.Send(ctx, m)
	return Sent{
		BotID: botMail.Name, BotName: botMail.Name, Via: viaRoutine,
		Accepted: err == nil, RequestID: m.ID, Repeated: repeated,
	}, err
}

// askByMail is Ask for a routine Bot. It waits for a reply even if the webhook gave no
// clear answer, since a run may have begun.
func (c *Client) askByMail(
	ctx context.Context, botMail *routine.BotMail, ask Ask,
) (Outcome, error) {
	if ask.Interrupt {
		return Outcome{}, routineCannot(cannotInterrupt)
	}
	deadline := time.Now().Add(min(ask.Timeout, MaxWait))
	sent, err := sendByMail(ctx, botMail, ask.Message, ask.RequestID, ask.Extras)
	doubt, doubtful := errors.AsType[routine.DoubtfulRing](err)
	if err != nil && !doubtful {
		return Outcome{}, err
	}
	wait := time.Until(deadline)
	if ask.Timeout > 0 && wait <= 0 {
		wait = time.Nanosecond // sending took all the time, and the stop reason must say timeout
	}
	found, err := c.awaitMail(ctx, botMail, sent.RequestID, wait)
	if err != nil { // the wait failed, but the message was sent
		failure := wire.AsError(err)
		failure.MayHaveDelivered, failure.RequestID = true, sent.RequestID
		return Outcome{}, failure
	} else if doubtful && found.Status == wire.OutcomeUnknown && found.Warning == "" {
		found.Warning = doubt.Cause
	}
	return newMailOutcome(found), nil
}

func newMailPage(found routine.Page) Page {
	page := newPage(Bot{ID: found.BotID}, found.Snapshot)
	page.Files, page.Via = found.Files, viaRoutine
	return page
}

func newMailOutcome(found routine.Outcome) Outcome {
	return Outcome{found.Fate, newMailPage(found.Page), found.State}
}

func (c *Client) diagnoseRoutine(ctx context.Context, name string) (found string, err error) {
	botMail, err := c.openMail(name)
	if err != nil {
		return "", err
	}
	return botMail.Diagnose(ctx), nil
}

// probeMail returns an error unless the pairing's relay can store mail.
func (c *Client) probeMail(ctx context.Context, p pairing.Pairing) error {
	transport, err := c.newTransport()
	if err != nil {
		return err
	}
	return routine.Probe(ctx, p, transport)
}
