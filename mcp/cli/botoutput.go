package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge"
)

// A messagePrinter prints a Bot's messages as they arrive, each once, and keeps the
// status line out of their way.
type messagePrinter struct {
	console *console
	// asReply prints the texts alone. Otherwise each has its speaker and time.
	asReply     bool
	showStatus  func(string)
	eraseStatus func()

	printed []bridge.Message
	notes   []bridge.Message // a routine's, which went to stderr
	err     error            // of the first write that failed
}

const waitingStatus = "Waiting for the Bot…"

func (c *console) newMessagePrinter(asReply bool) *messagePrinter {
	p := &messagePrinter{console: c, asReply: asReply}
	p.showStatus, p.eraseStatus = c.statusLine()
	return p
}

// client returns a bridge that feeds the printer. JSON is one object, at the end.
func (p *messagePrinter) client(asJSON bool) *bridge.Client {
	client := p.console.bridgeForReading()
	if !asJSON {
		client.OnProgress = p.progress
	}
	return client
}

// progress prints what is new in the messages so far. Those that may yet prove to be
// another turn's go only to a terminal, since a file or a pipe cannot be corrected.
// A routine's progress notes are not its reply, and go to stderr.
func (p *messagePrinter) progress(soFar bridge.Outcome) {
	certain := !p.asReply || soFar.Correlation == "request_id"
	switch messages := soFar.Messages; {
	case soFar.Via != "" && len(messages) > len(p.notes):
		p.eraseStatus()
		for _, note := range messages[len(p.notes):] {
			fmt.Fprintln(p.console.stderr, inert("Progress: "+indent(note.Text)))
		}
		p.notes = messages
	case soFar.Via == "" && len(messages) > len(p.printed) && startsWith(messages, p.printed) &&
		(certain || isTerminal(p.console.stdout)):
		p.eraseStatus()
		p.print(messages[len(p.printed):]...)
	}
	p.showStatus(waitingStatus)
}

// finish prints the messages of the result that have not been printed. It fails if
// the output is not the whole of them, or holds something else.
func (p *messagePrinter) finish(page bridge.Page) error {
	// The result lacks messages if the gateway or the link failed at the last look.
	consistent := startsWith(page.Messages, p.printed) || startsWith(p.printed, page.Messages)
	unmatched := p.printed
	if isTerminal(p.console.stdout) && isTerminal(p.console.stderr) {
		unmatched = slices.Concat(p.notes, p.printed) // the notes are on the screen already
	}
	for _, m := range page.Messages {
		if i := slices.IndexFunc(unmatched, func(old bridge.Message) bool {
			return repeats(m, old)
		}); i >= 0 {
			unmatched = unmatched[i+1:]
		} else {
			p.print(m)
		}
	}
	if !consistent && page.CutBy() == nil {
		return errors.New("[INVALID_RESPONSE] A message that was printed as it arrived has " +
			"since changed, or proved to be another turn's. `" + program +
			" bots check` prints the reply as it now stands.")
	}
	return incomplete(page)
}

func (p *messagePrinter) print(messages ...bridge.Message) {
	for _, m := range messages {
		text := describeMessage(m)
		if p.asReply {
			text = p.gap() + m.Text
		}
		if p.err == nil {
			p.err = p.console.print(text)
		}
		p.printed = append(p.printed, m)
	}
}

// gap is the empty line that parts a text from the last one, if there was one.
func (p *messagePrinter) gap() string {
	if len(p.printed) == 0 {
		return ""
	}
	return "\n"
}

func startsWith(messages, start []bridge.Message) bool {
	return len(messages) >= len(start) && slices.EqualFunc(messages[:len(start)], start, repeats)
}

// repeats reports whether m is old, or the start of it.
func repeats(m, old bridge.Message) bool {
	if m.RestCursor != "" && strings.HasPrefix(old.Text, strings.TrimSuffix(m.Text, "…")) {
		m.Text, m.RestCursor = old.Text, old.RestCursor
	}
	return reflect.DeepEqual(m, old)
}

// oversizedKind is what the companion calls an entry that is too large to fetch.
const oversizedKind = "oversized-entry"

var errOversized = errors.New("[OUTPUT_LIMIT] An entry is over the limit of 2 MiB, so the " +
	"output is incomplete. See it in the Bot's app.")

// incomplete is the failure of a command that could not print a page whole.
func incomplete(page bridge.Page) error {
	if page.CutBy() != nil {
		return fmt.Errorf("%w The output is incomplete.", page.CutBy())
	} else if slices.Contains(page.UnknownKinds, oversizedKind) {
		return errOversized
	}
	return nil
}

// showOutcome gives stdout the Bot's words alone, and stderr ours.
func (p *messagePrinter) showOutcome(o bridge.Outcome, saveDir string, asJSON bool) error {
	c := p.console
	copies, saveErr := saveFiles(o.Files, saveDir)
	if saveErr == nil { // otherwise the reply is shown all the same, with the stored files
		o.Files = copies
	}
	if asJSON {
		return cmp.Or(c.printJSON(o), incomplete(o.Page), saveErr, unreadable(o))
	}
	notWhole := p.finish(o.Page)
	if o.Question != nil && p.err == nil {
		p.err = c.print(p.gap() + describeQuestion(o.Page))
	}
	if p.err != nil {
		return p.err
	}
	check := "`" + botCommand("check", o.BotID, o.RequestID, "--wait", "300") + "`"
	advice := o.Advice(check, howToAnswer(o.Page)) + describeRequest(o)
	if unreadable(o) != nil { // any advice would speak of a reply, or of silence
		advice = "The Bot's turn could not be read."
	}
	fmt.Fprintln(c.stderr, inert("("+o.Status+") "+advice+describeFiles(o.Files)+
		describeNonText(o.Page)+describeCursors(o.Page)))
	return cmp.Or(notWhole, saveErr, unreadable(o))
}

// unreadable fails a turn in which the Bot has shown only what cannot be read. With
// exit status 0 and nothing on stdout, a script would take it for silence.
func unreadable(o bridge.Outcome) error {
	readable := len(o.Messages) > 0 || len(o.Attachments) > 0 ||
		o.Question != nil || o.Approval != ""
	switch {
	case strings.HasPrefix(o.Warning, "[OUTPUT_LIMIT]"):
		return errOversized
	case len(o.UnknownKinds) > 0 && !readable && o.ActivityState != "working":
		return errors.New("[UPGRADE_REQUIRED] Whether the Bot replied is not known.")
	}
	return nil
}

// showPage prints the messages that are left to print, and what the Bot is doing.
func (p *messagePrinter) showPage(page bridge.Page) error {
	notWhole := p.finish(page)
	text := fmt.Sprintf("%q is %s.", page.BotName, page.ActivityState)
	if page.Via != "" {
		text = fmt.Sprintf("That is this machine's mail with %q; a routine does not show "+
			"the Bot's chat.", page.BotName)
	}
	if page.Approval != "" {
		text += " It awaits a person's approval in its app."
	}
	if page.Question != nil {
		text += "\n" + describeQuestion(page) +
			"\nAnswer with " + howToAnswer(page) + ", or in a new message."
	}
	if p.err == nil {
		p.err = p.console.print(text + describeFiles(page.Files) + describeCursors(page))
	}
	if notes := describeNonText(page); notes != "" {
		fmt.Fprintln(p.console.stderr, inert(strings.TrimPrefix(notes, "\n")))
	}
	return cmp.Or(p.err, notWhole)
}

func describeMessage(m bridge.Message) string {
	heading := m.Speaker
	if m.TimestampMS != nil {
		heading += ", " + time.UnixMilli(*m.TimestampMS).Format(time.DateTime)
	}
	return heading + ":\n  " + indent(m.Text)
}

// indent keeps a Bot's later lines from passing for a heading of ours.
func indent(text string) string {
	return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", "\n  ")
}

func describeQuestion(page bridge.Page) string {
	text := "Question: " + indent(page.Question.Prompt)
	for _, option := range page.Question.Options {
		text += "\n  - " + option
	}
	return text
}

// howToAnswer names the question, so that the answer cannot go to a later one.
func howToAnswer(page bridge.Page) string {
	if page.Question == nil || page.Question.ID == "" {
		return "its app"
	}
	return "`" + botCommand("answer", page.BotID, "--question", page.Question.ID, "ANSWER") + "`"
}

// describeNonText quotes the names, since a Bot chooses them.
func describeNonText(page bridge.Page) (text string) {
	for _, name := range page.Attachments {
		text += fmt.Sprintf("\nAttached file, which is in the Bot's app: %q", name)
	}
	for _, kind := range page.UnknownKinds {
		text += fmt.Sprintf("\nAn entry that this version cannot read, of the kind %q. "+
			"See it in the Bot's app.", kind)
	}
	return text
}

func describeCursors(page bridge.Page) (text string) {
	for _, m := range page.Messages {
		if m.RestCursor != "" {
			text += "\nThe rest of a cut message: " +
				botCommand("read", page.BotID, "--cursor", m.RestCursor)
		}
	}
	if page.HasMore {
		text += "\nOlder messages: --cursor " + *page.NextCursor
	}
	return text
}

// botCommand is a bots command that can be pasted into a shell, whatever an id holds.
func botCommand(words ...string) string {
	bare := regexp.MustCompile(`^[\w.:@/-]+$`)
	line := program + " bots"
	for _, word := range words {
		if !bare.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		line += " " + word
	}
	return line
}

func describeFiles(files []bridge.File) (text string) {
	for _, f := range files {
		text += fmt.Sprintf("\nFile, %d bytes: %s", f.Size, f.Path)
	}
	return text
}

// describeRequest gives the id that a follow-up to a routine Bot needs.
func describeRequest(o bridge.Outcome) string {
	if o.Via == "" {
		return ""
	}
	return " Request ID: " + o.RequestID
}
