package main

// A message's life in the inbox: take records it and then shows it, reply notes
// each answer in that record before sending it, and forgetOld deletes the record
// and the message's files once they are old.

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/relay/mailbox"
)

const recordVersion = 1

// A record is what the inbox keeps of a message that it has shown.
type record struct {
	Version int         `json:"version"`
	Message mail.Header `json:"message"`
	// Replies are those begun, in order.
	Replies []sentReply `json:"replies"`
}

type sentReply struct {
	Item   string `json:"item"`
	Stored bool   `json:"stored"` // the relay has acknowledged it
}

func (in *inbox) recordPath(id string) string { return in.dir("taken", id+".json") }

// wasShown reports whether a message has a record, even one that cannot be read.
func (in *inbox) wasShown(id string) bool {
	_, err := os.Lstat(in.recordPath(id))
	return !errors.Is(err, os.ErrNotExist)
}

func readRecord(path string) (r record, ok bool) {
	data, err := private.Read(path, 1<<20)
	return r, err == nil && json.Unmarshal(data, &r) == nil && r.Version == recordVersion
}

func (in *inbox) saveRecord(r record) error {
	return in.unwritable(private.Replace(in.recordPath(r.Message.ID), plain.Marshal(r)))
}

// forgetOld deletes what is left of messages that were sent over eight days ago,
// and so can no longer be replayed, and of those that were never shown. It goes
// by the records' content, since a rebuild resets file times.
func (in *inbox) forgetOld() {
	records, _ := os.ReadDir(in.dir("taken"))
	for _, entry := range records {
		r, ok := readRecord(in.dir("taken", entry.Name()))
		if ok && time.Since(time.Unix(r.Message.Expires, 0)) > mailbox.ReplyLife {
			os.Remove(in.dir("taken", entry.Name()))
		}
	}
	dirs, _ := os.ReadDir(in.dir("files"))
	for _, entry := range dirs {
		if !in.wasShown(entry.Name()) {
			os.RemoveAll(in.dir("files", entry.Name()))
		}
	}
}

// open loads the pairing, and waits until no other run is taking or replying.
// The lock is held until the process ends.
func (in *inbox) open() error {
	p, _, err := in.loadPairing()
	if err != nil {
		return err
	}
	in.relay = mail.NewClient(p)
	if err := errors.Join(private.MakeDir(in.dir()), private.MakeDir(in.dir("taken"))); err != nil {
		return in.unwritable(err)
	}
	// A bare descriptor, since the garbage collector would close an os.File.
	lock, err := unix.Open(in.dir("lock"), unix.O_RDWR|unix.O_CREAT|unix.O_NOFOLLOW, 0o600)
	if err == nil {
		err = unix.Flock(lock, unix.LOCK_EX)
	}
	secret, _ := private.Read(in.dir("secret"), 100)
	if in.secret = string(secret); err == nil && in.secret == "" {
		in.secret = mail.NewToken()
		err = private.Replace(in.dir("secret"), []byte(in.secret))
	}
	return in.unwritable(err)
}

func (in *inbox) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("[STATE_UNWRITABLE] " + in.dir() + " cannot be written: " +
		private.Cause(err) + ". No mail is lost; correct that, and run this again.")
}

// A shownMessage is what take prints.
type shownMessage struct {
	ID           string      `json:"id"`
	Text         string      `json:"text"`
	Files        []string    `json:"files"`
	Earlier      []mail.Turn `json:"earlier,omitzero"`
	ReplyCommand string      `json:"reply_command"`
}

// take shows the oldest message that is sound and has not been shown.
func (in *inbox) take(a arguments) error {
	if len(a.words) != 1 || !mail.ValidBotName(plain.Trim(a.words[0])) {
		return misuse("Give one NAME, as it was given to `codex-grok-mcp bots add`")
	} else if err := in.open(); err != nil {
		return err
	}
	in.forgetOld()
	box := in.relay.BotBox(plain.Trim(a.words[0]))
	list, err := in.relay.List(ctx, mailbox.ToBot, box, "")
	if err != nil {
		return err
	}
	for _, item := range list.Items {
		at := mail.Address{Direction: mailbox.ToBot, Box: box, Item: item.ID}
		// The token is the same in every run of this inbox. So a run that dies after its
		// claim leaves the message to the next, while another inbox cannot have it.
		token := in.relay.DeriveID("claim", in.secret, item.ID)
		shown, err := in.takeItem(at, item.Size, token, a.has("--json"))
		if err == mail.ErrForged { // the download may have been damaged: fetch it once more
			shown, err = in.takeItem(at, item.Size, token, a.has("--json"))
		}
		switch err {
		case nil, mail.ErrNotFound, mail.ErrClaimed:
		case mail.ErrForged, mail.ErrExpired, mail.ErrNewer:
			if warn("A message was refused, since " + err.Error() + "."); err != mail.ErrForged {
				continue
			}
		default:
			return err
		}
		// If this fails, the next take finds the item again and deletes it then.
		if in.relay.Delete(ctx, at, token); shown {
			return nil
		}
	}
	if a.has("--json") {
		return show("{}")
	}
	return show("There is no mail.")
}

// takeItem verifies a message and saves its files, then claims it, then records
// it, and only then prints it. Until a byte is printed, a failure loses nothing.
// After that, the message is never shown again. It reports whether it showed one.
func (in *inbox) takeItem(at mail.Address, size int, token string, asJSON bool) (bool, error) {
	sealed, err := in.relay.Get(ctx, at, size)
	if err != nil {
		return false, err
	}
	envelope, err := in.relay.OpenHeader(at, sealed, time.Now())
	if err != nil || in.wasShown(envelope.ID) {
		return false, err
	}
	content, err := envelope.OpenBody(nil)
	if err != nil {
		return false, err
	}
	h, dir := envelope.Header, in.dir("files", envelope.ID)
	m := shownMessage{h.ID, content.Text, []string{}, content.Earlier,
		in.command("reply", h.ID, "-")}
	for _, f := range content.Files {
		path, err := "", private.MakeDir(dir)
		if err == nil {
			path, err = mail.SaveFile(dir, f)
		}
		if m.Files = append(m.Files, path); err != nil {
			return false, in.unwritable(err)
		}
	}
	if err := in.relay.Claim(ctx, at, token); err != nil {
		return false, err
	} else if err := in.saveRecord(record{Version: recordVersion, Message: h}); err != nil {
		return false, err
	}

	text := plain.CleanText(describe(m, in.command("take", h.Bot)))
	if asJSON {
		text = string(plain.Marshal(m)) + "\n"
	}
	if written, err := fmt.Print(text); written == 0 && os.Remove(in.recordPath(m.ID)) == nil {
		return false, errors.New("[OUTPUT_FAILED] Nothing could be written to stdout. The message is left for the next take.")
	} else if err != nil {
		return false, errors.New("[OUTPUT_FAILED] Message " + m.ID + " was cut off on stdout, and is not shown twice. Reply to it, and ask for it again.")
	}
	note := in.replyAddress(h, mail.KindTaken, "")
	if err := in.send(note, h, mail.KindTaken, 0, mail.Content{}); err != nil {
		warn("The sender will not know that the message is taken until you reply. " + err.Error())
	}
	return true, nil
}

// describe words a message for a Bot. next is the command that takes another.
func describe(m shownMessage, next string) string {
	var text strings.Builder
	for _, turn := range m.Earlier {
		quoted := strings.ReplaceAll(turn.Text, "\n", "\n> ")
		fmt.Fprintf(&text, "Earlier, from the %s:\n> %s\n\n", turn.Speaker, quoted)
	}
	fmt.Fprintf(&text, "--- message %s ---\n%s\n--- end of message %[1]s ---\n\n",
		m.ID, strings.TrimSuffix(m.Text, "\n"))
	for _, path := range m.Files {
		fmt.Fprintf(&text, "Attached: %s\n", path)
	}
	return text.String() + "Answer with this command, with your text on stdin. " +
		"Add --file PATH for each file to return, or --progress for a note that is not yet the " +
		"answer.\n  " + m.ReplyCommand + "\nThen look for more mail:\n  " + next + "\n"
}

// command is a line for a shell. Only the program's path can need quotes.
func (in *inbox) command(words ...string) string {
	program := in.executable
	if strings.Trim(strings.ToLower(program), "abcdefghijklmnopqrstuvwxyz0123456789/._-") != "" {
		program = "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	}
	return program + " " + strings.Join(words, " ")
}

// reply answers a message that this inbox has shown. The reply's id is derived
// from its content, so the relay and the workstation both recognise a repeat.
func (in *inbox) reply(a arguments) error {
	if len(a.words) == 0 || len(a.words) > 2 || !plain.ValidUUID(plain.Trim(a.words[0])) {
		return misuse("Give the message's ID, and then the text in quotes, as one argument, or - for stdin")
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
	kind, name, limit := mail.KindReply, "reply", mail.MaxReplies
	if a.has("--progress") {
		kind, name, limit = mail.KindProgress, "progress note", limit-1 // leave room for the answer
	}
	at := in.replyAddress(r.Message, kind, digest(content))
	i := slices.IndexFunc(r.Replies, func(sent sentReply) bool { return sent.Item == at.Item })
	switch {
	case i >= 0 && r.Replies[i].Stored:
		return show("Already sent; no second copy was made.")
	case i < 0 && len(r.Replies) >= limit:
		return fmt.Errorf("[INVALID_INPUT] A message can have %d notes and replies in all; nothing was sent.", mail.MaxReplies)
	case i < 0 && kind == mail.KindProgress && in.isHalfFull(at):
		return errors.New("[MAILBOX_FULL] The sender has much mail to collect, so the note was not sent. There is room left for the answer.")
	case i < 0:
		i, r.Replies = len(r.Replies), append(r.Replies, sentReply{Item: at.Item})
		if err := in.saveRecord(r); err != nil {
			return err
		}
	}
	if err := in.send(at, r.Message, kind, i+1, content); err != nil {
		return fmt.Errorf("%w The same command can be run again: it sends no second copy.", err)
	}
	r.Replies[i].Stored = true
	// If this save fails, a repeat is uploaded again, and the workstation drops it.
	in.saveRecord(r)
	// Any reply proves that the message was taken. Delete the "taken" note, to free its room.
	in.relay.Delete(ctx, in.replyAddress(r.Message, mail.KindTaken, ""), "")
	return show(fmt.Sprintf("Sent the %s. Bytes of text: %d. Files: %d.",
		name, len(content.Text), len(content.Files)))
}

// isHalfFull keeps progress notes from taking the room that answers need.
func (in *inbox) isHalfFull(at mail.Address) bool {
	list, _ := in.relay.List(ctx, at.Direction, at.Box, "") // if the relay is away, sending says so
	size := 0
	for _, item := range list.Items {
		size += item.Size
	}
	return len(list.Items) >= mailbox.MaxItems/2 || size >= mailbox.MaxBytes/2
}

// send stores the nth answer to the message whose header is h.
func (in *inbox) send(at mail.Address, h mail.Header, kind string, n int, c mail.Content) error {
	sealed, err := in.relay.SealReply(at, h, kind, n, c)
	if err == nil {
		_, _, err = in.relay.Put(ctx, at, sealed)
	}
	return err
}

// replyAddress mixes in the inbox's secret, or a thief of the pairing could use
// the item's id to test a guess at the reply.
func (in *inbox) replyAddress(message mail.Header, kind, digest string) mail.Address {
	item := in.relay.DeriveID(kind, in.secret, message.ID, digest)
	return mail.Address{Direction: mailbox.ToWorkstation, Box: message.ReturnBox, Item: item}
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
	text := strings.Join(texts, "\n\n")
	onlyFiles := len(a.files) > 0 && plain.Trim(text) == "" && len(text) <= plain.MaxMessageBytes
	if !onlyFiles && !plain.ValidMessage(text) {
		return content, errors.New("[INVALID_INPUT] The text must be UTF-8, not blank, and at most 65536 bytes; nothing was sent. Attach anything else with --file.")
	}
	files, err := mail.ReadFiles(a.files, in.refuseCredential)
	return mail.Content{Text: text, Files: files}, err
}

// refuseCredential knows the VM's credentials by name, and under any other name
// by their identity. It cannot know a copy, or their text in a reply.
func (in *inbox) refuseCredential(path string, info os.FileInfo) (why string) {
	known := []string{pairing.Path(in.dir()), pairing.Path(companionDir()), in.dir("secret")}
	inUserData := filepath.Join(os.Getenv("SAND_USER_DATA_DIR"), "sand-data")
	for _, root := range []string{os.Getenv("SAND_DATA_ROOT"), inUserData, "/home/box/sand-data"} {
		known = append(known, filepath.Join(plain.Trim(root), "gateway.json"))
	}
	target, _ := filepath.EvalSymlinks(path)
	for _, credential := range known {
		other, err := os.Stat(credential)
		name := filepath.Base(credential)
		hasItsName := strings.EqualFold(filepath.Base(path), name) ||
			strings.EqualFold(filepath.Base(target), name)
		if hasItsName && name != "secret" || err == nil && os.SameFile(info, other) {
			return "is a pairing or the gateway's credential, which never leaves this machine"
		}
	}
	return ""
}
