package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/relay/mailbox"
)

// A shownMessage is what take prints.
type shownMessage struct {
	ID           string      `json:"id"`
	Text         string      `json:"text"`
	Files        []string    `json:"files"`
	Earlier      []mail.Turn `json:"earlier,omitzero"`
	ReplyCommand string      `json:"reply_command"`
}

// take shows the oldest message that is sound and has not been shown.
func (in *inbox) take(ctx context.Context, a arguments) error {
	if len(a.words) != 1 || !mail.ValidBotName(plain.Trim(a.words[0])) {
		return usageError("Give one NAME, as it was given to `codex-grok-mcp bots add`")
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
		shown, err := in.takeItem(ctx, at, item.Size, a.has("--json"))
		if err == mail.ErrForged { // perhaps only in that download, so look again before deleting it
			shown, err = in.takeItem(ctx, at, item.Size, a.has("--json"))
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
		if in.relay.Delete(ctx, at, in.claimToken(at)); shown {
			return nil
		}
	}
	if a.has("--json") {
		return show("{}")
	}
	return show("There is no mail.")
}

// claimToken is the same in every run of this inbox. So a run that dies after
// its claim leaves the message to the next, while another inbox cannot have it.
func (in *inbox) claimToken(at mail.Address) string {
	return in.relay.DeriveID("claim", in.secret, at.Item)
}

// takeItem verifies a message and saves its files, then claims it, then records
// it, and only then prints it. Until a byte is printed, a failure loses nothing.
// After that, nothing can have it shown again.
func (in *inbox) takeItem(ctx context.Context, at mail.Address, size int, asJSON bool) (shown bool, err error) {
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
	m := shownMessage{envelope.ID, content.Text, []string{}, content.Earlier, in.command("reply", envelope.ID, "-")}
	for _, f := range content.Files {
		dir, path := in.dir("files", m.ID), ""
		if err = private.MakeDir(dir); err == nil {
			path, err = mail.SaveFile(dir, f)
		}
		if m.Files = append(m.Files, path); err != nil {
			return false, in.unwritable(err)
		}
	}
	if err := in.relay.Claim(ctx, at, in.claimToken(at)); err != nil {
		return false, err
	} else if err := in.saveRecord(record{Version: recordVersion, Message: envelope.Header}); err != nil {
		return false, err
	}

	text := plain.CleanText(in.describe(m, envelope.Bot))
	if asJSON {
		text = string(plain.Marshal(m)) + "\n"
	}
	if written, err := fmt.Print(text); written == 0 && os.Remove(in.recordPath(m.ID)) == nil {
		return false, errors.New("[OUTPUT_FAILED] Nothing could be written to stdout. The message is left for the next take.")
	} else if err != nil {
		return false, errors.New("[OUTPUT_FAILED] Message " + m.ID + " was cut off on stdout, and is not shown twice. Reply to it, and ask for it again.")
	} else if err := in.send(ctx, in.takenNote(envelope.Header), envelope.Header, mail.KindTaken, 0, mail.Content{}); err != nil {
		warn("The sender will not know that the message is taken until you reply. " + err.Error())
	}
	return true, nil
}

func (in *inbox) describe(m shownMessage, bot string) string {
	var text strings.Builder
	for _, turn := range m.Earlier {
		fmt.Fprintf(&text, "Earlier, from the %s:\n> %s\n\n", turn.Speaker, strings.ReplaceAll(turn.Text, "\n", "\n> "))
	}
	fmt.Fprintf(&text, "--- message %s ---\n%s\n--- end of message %[1]s ---\n\n", m.ID, strings.TrimSuffix(m.Text, "\n"))
	for _, path := range m.Files {
		fmt.Fprintf(&text, "Attached: %s\n", path)
	}
	fmt.Fprintf(&text, "Answer with this command, with your text on stdin. Add --file PATH for each file to return, or --progress for a note that is not yet the answer.\n  %s\n", m.ReplyCommand)
	fmt.Fprintf(&text, "Then look for more mail:\n  %s\n", in.command("take", bot))
	return text.String()
}

// command is a line for a shell. Only the program's path can need quotes.
func (in *inbox) command(words ...string) string {
	program := in.executable
	if strings.Trim(strings.ToLower(program), "abcdefghijklmnopqrstuvwxyz0123456789/._-") != "" {
		program = "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	}
	return program + " " + strings.Join(words, " ")
}
