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

// This file prints what Bots say. A command that waits uses a messagePrinter in three
// steps:
//
//  1. messagePrinter.client returns a bridge client that calls progress with all the
//     messages so far. progress prints the new ones.
//  2. When the wait ends, the command passes the result to showOutcome or showPage.
//  3. Those call finish, which prints the remaining messages and compares the result
//     with what was printed early. Output cannot be taken back, so a mismatch fails the
//     command.

// A messagePrinter prints a Bot's messages as they arrive, each only once. It erases the
// status line before it prints.
type messagePrinter struct {
	console *console
	// asReply prints the texts alone. Otherwise each has its speaker and time.
	asReply     bool
	showStatus  func(string)
	eraseStatus func()

	printed []bridge.Message
	notes   []bridge.Message // a routine Bot's progress notes, printed to stderr
	err     error            // the first error from writing to stdout
}

const waitingStatus = "Waiting for the Bot…"

func (c *console) newMessagePrinter(asReply bool) *messagePrinter {
	p := &messagePrinter{console: c, asReply: asReply}
	p.showStatus, p.eraseStatus = c.statusLine()
	return p
}

// client returns a bridge client that reports its progress to p. With asJSON it reports
// none, since JSON output is one object at the end.
func (p *messagePrinter) client(asJSON bool) *bridge.Client {
	client := p.console.bridgeWithWholeReplies()
	if !asJSON {
		client.OnProgress = p.progress
	}
	return client
}

// progress prints the messages in soFar that are new. A message that is not yet matched
// to the request may belong to another turn, so it is printed only to a terminal: a file
// or a pipe cannot be corrected. A routine Bot's progress notes are not its reply, and
// go to stderr.
func (p *messagePrinter) progress(soFar bridge.Outcome) {
	certain := !p.asReply || soFar.Correlation == "request_id"
	switch messages := soFar.Messages; {
	case soFar.Via != "" && len(messages) > len(p.notes):
		p.eraseStatus()
		for _, note := range messages[len(p.notes):] {
			fmt.Fprintln(p.console.stderr, sanitize("Progress: "+indent(note.Text)))
		}
		p.notes = messages
	case soFar.Via == "" && len(messages) > len(p.printed) && startsWith(messages, p.printed) &&
		(certain || isTerminal(p.console.stdout)):
		p.eraseStatus()
		p.print(messages[len(p.printed):]...)
	}
	p.showStatus(waitingStatus)
}

// finish prints the messages of the final page that progress has not printed. It returns
// an error if the output is incomplete, or holds a message that the final page
// contradicts.
func (p *messagePrinter) finish(page bridge.Page) error {
	// The result may lack printed messages if the gateway or link failed on the last poll.
	consistent := startsWith(page.Messages, p.printed) || startsWith(p.printed, page.Messages)
	unmatched := p.printed
	if isTerminal(p.console.stdout) && isTerminal(p.console.stderr) {
		unmatched = slices.Concat(p.notes, p.printed) // the notes are on the screen already
	}
	for _, m := range page.Messages {
		if i := slices.IndexFunc(unmatched, func(old bridge.Message) bool {
			return sameMessage(m, old)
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
	return incompleteError(page)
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

// gap returns the blank line that separates two messages, or "" before the first.
func (p *messagePrinter) gap() string {
	if len(p.printed) == 0 {
		return ""
	}
	return "\n"
}

func startsWith(messages, start []bridge.Message) bool {
	return len(messages) >= len(start) &&
		slices.EqualFunc(messages[:len(start)], start, sameMessage)
}

// sameMessage reports whether m equals old, or is a truncated copy of it.
func sameMessage(m, old bridge.Message) bool {
	if m.RestCursor != "" && strings.HasPrefix(old.Text, strings.TrimSuffix(m.Text, "…")) {
		m.Text, m.RestCursor = old.Text, old.RestCursor
	}
	return reflect.DeepEqual(m, old)
}

// oversizedKind is what the companion calls an entry that is too large to fetch.
const oversizedKind = "oversized-entry"

var errOversized = errors.New("[OUTPUT_LIMIT] An entry is over the limit of 2 MiB, so the " +
	"output is incomplete. See it in the Bot's app.")

// incompleteError returns an error if part of the page could not be fetched, and
// otherwise nil.
func incompleteError(page bridge.Page) error {
	if page.CutBy() != nil {
		return fmt.Errorf("%w The output is incomplete.", page.CutBy())
	} else if slices.Contains(page.UnknownKinds, oversizedKind) {
		return errOversized
	}
	return nil
}

// showOutcome prints the Bot's reply to stdout, and the status and advice to stderr.
func (p *messagePrinter) showOutcome(o bridge.Outcome, saveDir string, asJSON bool) error {
	c := p.console
	copies, saveErr := saveFiles(o.Files, saveDir)
	if saveErr == nil { // on failure, still show the reply, with the files' stored paths
		o.Files = copies
	}
	if asJSON {
		return cmp.Or(c.printJSON(o), incompleteError(o.Page), saveErr, unreadableError(o))
	}
	incompleteErr := p.finish(o.Page)
	if o.Question != nil && p.err == nil {
		p.err = c.print(p.gap() + describeQuestion(o.Page))
	}
	if p.err != nil {
		return p.err
	}
	check := "`" + botsCommandLine("check", o.BotID, o.RequestID, "--wait", "300") + "`"
	advice := o.Advice(check, answerHint(o.Page)) + describeRequest(o)
	if unreadableError(o) != nil { // the usual advice would claim a reply or silence
		advice = "The Bot's turn could not be read."
	}
	fmt.Fprintln(c.stderr, sanitize("("+o.Status+") "+advice+describeFiles(o.Files)+
		describeNonText(o.Page)+describeCursors(o.Page)))
	return cmp.Or(incompleteErr, saveErr, unreadableError(o))
}

// unreadableError returns an error if the Bot's turn holds only entries that cannot be
// read. With exit status 0 and nothing on stdout, a script would conclude that the Bot
// did not reply.
func unreadableError(o bridge.Outcome) error {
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
	incompleteErr := p.finish(page)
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
			"\nAnswer with " + answerHint(page) + ", or in a new message."
	}
	if p.err == nil {
		p.err = p.console.print(text + describeFiles(page.Files) + describeCursors(page))
	}
	if notes := describeNonText(page); notes != "" {
		fmt.Fprintln(p.console.stderr, sanitize(strings.TrimPrefix(notes, "\n")))
	}
	return cmp.Or(p.err, incompleteErr)
}

func describeMessage(m bridge.Message) string {
	heading := m.Speaker
	if m.TimestampMS != nil {
		heading += ", " + time.UnixMilli(*m.TimestampMS).Format(time.DateTime)
	}
	return heading + ":\n  " + indent(m.Text)
}

// indent indents every line but the first, so that a Bot cannot forge one of our
// headings.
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

// answerHint says how to answer the open question. The command includes the question's
// id, so that the answer cannot go to a later question.
func answerHint(page bridge.Page) string {
	if page.Question == nil || page.Question.ID == "" {
		return "its app"
	}
	line := botsCommandLine("answer", page.BotID, "--question", page.Question.ID, "ANSWER")
	return "`" + line + "`"
}

// describeNonText lists a page's attachments and unknown entries. It quotes their names,
// since the Bot chooses them.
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
				botsCommandLine("read", page.BotID, "--cursor", m.RestCursor)
		}
	}
	if page.HasMore {
		text += "\nOlder messages: --cursor " + *page.NextCursor
	}
	return text
}

// botsCommandLine returns a bots command with its words quoted for pasting into a shell.
func botsCommandLine(words ...string) string {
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
