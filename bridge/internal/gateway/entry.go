package gateway

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// An Entry is a message, an attachment, a question or a request for approval.
// Its text is whole, cleaned and masked, and is empty unless it is a message.
type Entry struct {
	wire.Message
	Seq *int64

	// These three can tie a user's message to its send, and a reply to that.
	Nonce, TextHash, Link string

	Question *wire.Question
	Answered bool              // or dismissed
	id       string            // the gateway's, for answering
	values   map[string]string // what to answer with, by option in lower case

	Approval string // the kind of prompt that only a person may answer
}

// TextHash identifies a message as the gateway stores it, which is trimmed.
func TextHash(text string) string { return wire.Fingerprint(plain.Trim(text)) }

var approvalKinds = []string{"auto-review-approval", "local-tool-permission", "secret-request"}

// parseEntry reads an entry, or a wrapper around one. It reports false for
// anything unfinished or of another kind.
func (g *Gateway) parseEntry(botID string, item map[string]any) (Entry, bool) {
	fields := object(item["entry"])
	if fields == nil {
		fields = item
	}
	e := Entry{
		Message: wire.Message{Speaker: speaker(botID, fields), TimestampMS: cmp.Or(whole(fields["timestampMs"]), whole(item["timestampMs"]))},
		Seq:     cmp.Or(whole(item["seq"]), whole(fields["seq"])),
		Nonce:   cmp.Or(str(fields["clientNonce"]), str(object(fields["metadata"])["sand.client_nonce"])),
		Link:    str(fields["requestId"]),
		id:      cmp.Or(str(fields["id"]), str(item["id"])),
	}
	var text string
	message := object(fields["message"])
	switch kind, named := fields["kind"].(string); {
	case item["streaming"] == true || fields["streaming"] == true:
	case (!named || kind == "message") && (fields["role"] == "user" || fields["role"] == "assistant"):
		text = str(fields["content"])
	case kind == "user-attachment":
		e.Speaker = "user"
		return e, true // with no text, but the Bot may be answering it
	case kind != "send-message":
	case message["type"] == "text":
		text = str(message["content"])
	case message["type"] == "widget":
		g.parseQuestion(&e, botID, fields, message, object(message["widget"]))
	case slices.Contains(approvalKinds, str(message["type"])):
		e.Approval = str(message["type"])
	}
	e.Text, e.TextHash = g.mask(plain.CleanText(text)), TextHash(text)
	return e, plain.Trim(e.Text) != "" || e.Question != nil || e.Approval != ""
}

func (g *Gateway) parseQuestion(e *Entry, botID string, fields, message, widget map[string]any) {
	const maxPromptBytes, maxOptions, maxOptionBytes = 2048, 20, 200
	q := &wire.Question{Prompt: cut(g.mask(plain.CleanText(str(widget["prompt"]))), maxPromptBytes), Options: []string{}}
	options, _ := widget["options"].([]any)
	e.Question, e.values = q, map[string]string{}
	for _, option := range options[:min(len(options), maxOptions)] {
		label := cmp.Or(str(object(option)["label"]), str(option))
		if shown := cut(g.mask(plain.CleanName(label)), maxOptionBytes); shown != "" {
			q.Options = append(q.Options, shown)
			e.values[strings.ToLower(shown)] = cmp.Or(str(object(option)["value"]), label)
		}
	}
	// Entry ids follow position, so alone they could name another question.
	if e.id != "" {
		q.ID = "q-" + shortHash(botID, e.id, q)
	}
	for _, holder := range []map[string]any{fields, message, widget} { // sources differ on which
		e.Answered = e.Answered || holder["respondedValue"] != nil || holder["widgetDismissed"] == true || holder["widgetSkipped"] == true
	}
}

func shortHash(parts ...any) string {
	return strings.TrimPrefix(wire.Fingerprint(parts), "sha256:")[:16]
}

// Pending returns the newest question that is still open: not answered, and not
// passed over by a user's message. It is the zero Entry if there is none.
func Pending(entries []Entry) Entry {
	for _, e := range slices.Backward(entries) {
		if e.Speaker == "user" {
			break
		} else if e.Question != nil && !e.Answered {
			return e
		}
	}
	return Entry{}
}

// Needs says what a Bot whose transcript ends in entries wants from a person.
func Needs(activity wire.Activity, entries []Entry) wire.Needs {
	needs := wire.Needs{Question: Pending(entries).Question}
	// Nothing marks an approval as given, so the Bot must still say that it waits.
	// If it does not say either way, only the very last entry counts.
	for i, e := range slices.Backward(entries) {
		waiting := activity.AwaitingUser != nil && *activity.AwaitingUser || activity.AwaitingUser == nil && i == len(entries)-1
		if !waiting || e.Speaker == "user" || e.Question != nil || needs.Approval != "" {
			break
		}
		needs.Approval = e.Approval
	}
	return needs
}

func speaker(botID string, fields map[string]any) string {
	author, fromAgent, fromUser := fields["author"], fields["fromAgent"], fields["fromUser"]
	switch {
	case cmp.Or(actorID(author), actorID(fromAgent), actorID(fromUser)) == botID:
		return "bot"
	case isActor(author) || isActor(fromAgent):
		return "peer"
	case actorID(fromUser) != "" || fields["role"] == "user":
		return "user"
	}
	return "bot"
}

func isActor(v any) bool {
	_, isString := v.(string)
	return isString || object(v) != nil
}

func actorID(v any) string {
	id := cmp.Or(str(v), str(object(v)["id"]))
	if len(utf16.Encode([]rune(id))) > wire.MaxIDChars {
		return ""
	}
	return id
}
