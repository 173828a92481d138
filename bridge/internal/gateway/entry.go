package gateway

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf16"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// An Entry is a message, a file, a question, a card that waits for a person, or
// something of an unknown kind. Its text is whole, cleaned and masked, and is empty
// unless it is a message.
type Entry struct {
	wire.Message
	Seq         *int64
	Attachments []string // the names of the files that a Bot sent with it
	Unknown     string   // its kind, if this version cannot read it
	Spoken      bool     // it has the form of something said, and not of a mere marker

	// Nonce and TextHash match a user's message to its receipt. Link is shared by a
	// message and the replies to it.
	Nonce, TextHash, Link string

	Question *wire.Question
	Answered bool              // or dismissed
	id       string            // the gateway's, for answering
	values   map[string]string // what to answer with, by option in lower case

	card       string // the kind of a prompt that may wait for a person
	cardStatus string // "pending" until it is answered, on a gateway that says
}

// Fingerprint tells an entry from its neighbours, even if they are numbered anew.
func (e Entry) Fingerprint() string { return shortHash(e.id, e.TimestampMS, e.TextHash) }

// TextHash identifies a message as the gateway stores it, which is trimmed.
func TextHash(text string) string { return wire.Fingerprint(plain.Trim(text)) }

var (
	// approvalCards are known to wait for a person. An unknown card may do so too.
	approvalCards = []string{
		"auto-review-approval", "local-tool-permission", "secret-request", "connector",
		"connector-grant", "virtual-card-approval", "credential-request", "permission-request",
	}
	// ignoredKinds record a Bot's work, and say nothing to its user.
	ignoredKinds = []string{"tool-call", "tool-result", "tool", "event", "feedback"}
)

// parseEntry reads an entry, or a wrapper around one. It reports false for one that
// is unfinished, blank or ignored.
func (g *Gateway) parseEntry(botID string, wrapper map[string]any) (e Entry, keep bool) {
	fields := object(wrapper["entry"])
	if fields == nil {
		fields = wrapper
	}
	e.Speaker, e.id = speaker(botID, fields), cmp.Or(str(fields["id"]), str(wrapper["id"]))
	e.TimestampMS = cmp.Or(whole(fields["timestampMs"]), whole(wrapper["timestampMs"]))
	e.Seq, e.Link = cmp.Or(whole(wrapper["seq"]), whole(fields["seq"])), str(fields["requestId"])
	metadata := object(fields["metadata"])
	e.Nonce = cmp.Or(str(fields["clientNonce"]), str(metadata["sand.client_nonce"]))

	kind, role := cmp.Or(str(fields["kind"]), "message"), fields["role"]
	text, isText := fields["content"].(string)
	switch {
	case fields == nil, wrapper["streaming"] == true, fields["streaming"] == true,
		slices.Contains(ignoredKinds, kind), kind == "message" && role == "system":
		return e, false
	case kind == "message" && isText && (role == "user" || role == "assistant"):
		g.setText(&e, text)
		return e, e.Text != ""
	case kind == "user-attachment":
		e.Speaker = "user" // it has no text, but the Bot may be answering it
	case kind == "send-message":
		keep = g.parseSent(&e, botID, fields)
		return e, keep
	default:
		e.Unknown, e.Spoken = g.shortName(kind), role == "assistant"
		if e.Speaker == "user" { // it may be a mere reaction, which begins no turn
			e.Speaker = "peer"
		}
	}
	return e, true
}

// parseSent reads what a Bot has sent its user: text, a file, a question or a card.
func (g *Gateway) parseSent(e *Entry, botID string, fields map[string]any) (keep bool) {
	message := object(fields["message"])
	kind, widget := str(message["type"]), object(message["widget"])
	e.Attachments = g.attachments(message)
	// Gateways are reported to mark an answered question in any of these three objects.
	for _, holder := range []map[string]any{fields, message, widget} {
		e.Answered = e.Answered || holder["respondedValue"] != nil ||
			holder["widgetDismissed"] == true || holder["widgetSkipped"] == true
	}
	switch text, isText := message["content"].(string); {
	case kind == "text" && (isText || e.Attachments != nil):
		g.setText(e, text)
		return e.Text != "" || e.Attachments != nil
	case kind == "widget":
		g.parseQuestion(e, botID, widget)
	case kind != "attachment":
		approval, ask := object(message["approval"]), object(message["ask"])
		e.card = g.shortName(kind)
		e.cardStatus = cmp.Or(str(approval["status"]), str(ask["status"]))
		if !slices.Contains(approvalCards, kind) {
			e.Unknown, e.Spoken = e.card, true
		}
	}
	return true
}

// setText leaves the entry's text empty if it would be blank.
func (g *Gateway) setText(e *Entry, text string) {
	if shown := g.mask(plain.CleanText(text)); plain.Trim(shown) != "" {
		e.Text, e.TextHash = shown, TextHash(text)
	}
}

// attachments names the files in a Bot's message. The rest of a file's URL is dropped,
// since it can hold a signature that gives access.
func (g *Gateway) attachments(message map[string]any) (names []string) {
	files, _ := message["attachments"].([]any)
	images, _ := message["images"].([]any)
	if message["type"] == "attachment" {
		files = append([]any{message}, files...)
	}
	for _, file := range slices.Concat(files, images) {
		var name string
		if u, err := url.Parse(g.mask(str(object(file)["url"]))); err == nil {
			_, name = path.Split(u.Path)
		}
		names = append(names, g.shortName(name))
	}
	return names
}

// shortName makes the gateway's name for a kind or a file fit to show.
func (g *Gateway) shortName(name string) string {
	return cmp.Or(cut(g.mask(plain.CleanName(name)), 128), "unnamed")
}

func (g *Gateway) parseQuestion(e *Entry, botID string, widget map[string]any) {
	const maxPromptBytes, maxOptions, maxOptionBytes = 2048, 20, 200
	prompt := g.mask(plain.CleanText(str(widget["prompt"])))
	q := &wire.Question{Prompt: cut(prompt, maxPromptBytes), Options: []string{}}
	options, _ := widget["options"].([]any)
	e.Question, e.values = q, map[string]string{}
	for _, option := range options[:min(len(options), maxOptions)] {
		label := cmp.Or(str(object(option)["label"]), str(option))
		if shown := cut(g.mask(plain.CleanName(label)), maxOptionBytes); shown != "" {
			q.Options = append(q.Options, shown)
			e.values[strings.ToLower(shown)] = cmp.Or(str(object(option)["value"]), label)
		}
	}
	// An entry's id is only its position, which a later question could have, so hash both.
	if e.id != "" {
		q.ID = "q-" + shortHash(botID, e.id, q)
	}
}

func shortHash(parts ...any) string {
	return strings.TrimPrefix(wire.Fingerprint(parts), "sha256:")[:16]
}

// OpenQuestion returns the newest question that is still open: not answered, and not
// passed over by a user's message. It is the zero Entry if there is none.
func OpenQuestion(entries []Entry) Entry {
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
	needs := wire.Needs{Question: OpenQuestion(entries).Question}
	botSaysItWaits := activity.AwaitingUser != nil && *activity.AwaitingUser
	for i, e := range slices.Backward(entries) {
		if e.Speaker == "user" || e.Question != nil || needs.Approval != "" {
			break
		}
		// Many gateways never mark a card as answered. So unless the Bot says that it waits,
		// only the last entry counts: if it is marked pending, or the Bot has stopped at it.
		open := e.cardStatus == "pending" || e.cardStatus == "" && !e.Answered
		stopped := activity.AwaitingUser == nil || activity.State() != wire.StateWorking
		blocks := e.cardStatus == "pending" || e.Unknown == "" && stopped
		if open && (botSaysItWaits || i == len(entries)-1 && blocks) {
			needs.Approval = e.card
		}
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
