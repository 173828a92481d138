package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/relay/mailbox"
)

// reply answers a message that this inbox has shown. The item's id follows from
// what it says, so the relay and the workstation both know a repeat.
func (in *inbox) reply(ctx context.Context, a arguments) error {
	if len(a.words) == 0 || len(a.words) > 2 || !plain.ValidUUID(plain.Trim(a.words[0])) {
		return usageError("Give the message's ID, and then the text in quotes, as one argument, or - for stdin")
	}
	content, err := in.readReply(a)
	if err != nil {
		return err
	} else if err := in.open(); err != nil {
		return err
	}
	r, ok := readRecord(in.recordPath(strings.ToLower(plain.Trim(a.words[0]))))
	if !ok {
		return errors.New("[INVALID_INPUT] This inbox has no record of taking a message with that id in the last 8 days; nothing was sent. Copy the id from what take printed.")
	}
	kind, limit := mail.KindReply, mail.MaxReplies
	if a.has("--progress") {
		kind, limit = mail.KindProgress, limit-1 // leave room for the answer
	}
	at := in.replyAddress(r.Message, kind, digest(content))
	i := slices.IndexFunc(r.Replies, func(sent sentReply) bool { return sent.Item == at.Item })
	switch {
	case i >= 0 && r.Replies[i].Stored:
		return show("Already sent; no second copy was made.")
	case i < 0 && len(r.Replies) >= limit:
		return fmt.Errorf("[INVALID_INPUT] A message can have %d notes and replies in all; nothing was sent.", mail.MaxReplies)
	case i < 0 && kind == mail.KindProgress && in.isHalfFull(ctx, at):
		return errors.New("[MAILBOX_FULL] The sender has much mail to collect, so the note was not sent. There is room left for the answer.")
	case i < 0:
		i, r.Replies = len(r.Replies), append(r.Replies, sentReply{Item: at.Item})
		if err := in.saveRecord(r); err != nil {
			return err
		}
	}
	if err := in.send(ctx, at, r.Message, kind, i+1, content); err != nil {
		return fmt.Errorf("%w The same command can be run again: it sends no second copy.", err)
	}
	r.Replies[i].Stored = true
	// If this save fails, a repeat is uploaded again, and the workstation drops it.
	in.saveRecord(r)
	// Any reply shows that the message was taken, so that note can give up its room.
	in.relay.Delete(ctx, in.takenNote(r.Message), "")
	return show(fmt.Sprintf("Sent the %s. Bytes of text: %d. Files: %d.", strings.Replace(kind, mail.KindProgress, "progress note", 1), len(content.Text), len(content.Files)))
}

// isHalfFull keeps progress notes from taking the room that answers need.
func (in *inbox) isHalfFull(ctx context.Context, at mail.Address) bool {
	list, _ := in.relay.List(ctx, at.Direction, at.Box, "") // if the relay is away, sending says so
	size := 0
	for _, item := range list.Items {
		size += item.Size
	}
	return len(list.Items) >= mailbox.MaxItems/2 || size >= mailbox.MaxBytes/2
}

func (in *inbox) send(ctx context.Context, at mail.Address, message mail.Header, kind string, order int, content mail.Content) error {
	sealed, err := in.relay.SealReply(at, message, kind, order, content)
	if err == nil {
		_, _, err = in.relay.Put(ctx, at, sealed)
	}
	return err
}

// replyAddress mixes in the inbox's secret, or a thief of the pairing could use
// the item's id to test a guess at the reply.
func (in *inbox) replyAddress(message mail.Header, kind, digest string) mail.Address {
	return mail.Address{Direction: mailbox.ToWorkstation, Box: message.ReturnBox, Item: in.relay.DeriveID(kind, in.secret, message.ID, digest)}
}

func (in *inbox) takenNote(message mail.Header) mail.Address {
	return in.replyAddress(message, mail.KindTaken, "")
}

func digest(content mail.Content) string {
	hash := sha256.New()
	hash.Write(plain.Marshal(content))
	for _, f := range content.Files {
		hash.Write(f.Data)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// readReply takes the text from the argument, stdin or both. Stdin is read
// unasked only if there is nothing else, since it may never end.
func (in *inbox) readReply(a arguments) (content mail.Content, err error) {
	texts := a.words[1:]
	if a.has("-") || len(texts)+len(a.files) == 0 {
		piped, err := io.ReadAll(io.LimitReader(os.Stdin, plain.MaxMessageBytes+4))
		if err != nil {
			return content, errors.New("[INVALID_INPUT] Stdin could not be read; nothing was sent.")
		}
		texts = append(texts, strings.TrimPrefix(string(piped), "\uFEFF"))
	}
	content.Text = strings.Join(texts, "\n\n")
	if onlyFiles := len(a.files) > 0 && plain.Trim(content.Text) == "" && len(content.Text) <= plain.MaxMessageBytes; !onlyFiles && !plain.ValidMessage(content.Text) {
		return content, errors.New("[INVALID_INPUT] The text must be UTF-8, not blank, and at most 65536 bytes; nothing was sent. Attach anything else with --file.")
	}
	content.Files, err = mail.ReadFiles(a.files, in.refuseCredential)
	return content, err
}

// refuseCredential knows the VM's credentials by name, and under any other name
// by their identity. It cannot know a copy, or their text in a reply.
func (in *inbox) refuseCredential(path string, info fs.FileInfo) (why string) {
	known := []string{pairing.Path(in.dir()), pairing.Path(companionDir()), in.dir("secret")}
	for _, root := range []string{os.Getenv("SAND_DATA_ROOT"), filepath.Join(os.Getenv("SAND_USER_DATA_DIR"), "sand-data"), "/home/box/sand-data"} {
		known = append(known, filepath.Join(plain.Trim(root), "gateway.json"))
	}
	target, _ := filepath.EvalSymlinks(path)
	for _, credential := range known {
		other, err := os.Stat(credential)
		hasItsName := func(name string) bool {
			return strings.HasSuffix(credential, ".json") && strings.EqualFold(filepath.Base(name), filepath.Base(credential))
		}
		if hasItsName(path) || hasItsName(target) || err == nil && os.SameFile(info, other) {
			return "is a pairing or the gateway's credential, which never leaves this machine"
		}
	}
	return ""
}
