package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
)

func (f *flags) modelChoice(model, effort *string) {
	f.Func("model", "a model `ID` that the models command lists (default: the model setting)",
		func(text string) error {
			return settings.ParseModel(model, strings.TrimSpace(text))
		})
	levels := strings.Join(ask.Efforts(), ", ")
	f.choice("effort", effort, ask.Efforts(),
		"the `LEVEL` of reasoning: "+levels+"; most models take low to high")
}

func runAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("ask", "[--model ID] [--effort LEVEL] [--json] [PROMPT] [-]",
		"Ask Grok one question of at most 65536 bytes: PROMPT, or stdin without one, or\n"+
			"both with a final -. Grok sees nothing else. Stdout gets the answer alone:\n"+
			"a terminal as it arrives, and a pipe only once it is whole.")
	var q ask.Question
	f.modelChoice(&q.Model, &q.Effort)
	asJSON := f.Bool("json", false, "print the answer, model, tokens and cost as JSON")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	if q.Prompt, err = c.readText(ctx, "ask", words, ask.MaxPromptBytes); err != nil {
		return err
	}

	stream := c.newAnswerStream()
	q.Progress = stream.progress
	// Stream only to a terminal: a pipe's reader could take a partial answer for a whole one.
	if isTerminal(c.stdout) && !*asJSON {
		q.Stream = stream.add
	}
	answer, err := new(ask.Client).Ask(ctx, config, q)
	stream.eraseStatus()
	if err != nil {
		return stream.fail(err)
	}
	defer c.warn(answer.Warnings...)
	if *asJSON {
		return c.printJSON(answer)
	}
	if isTerminal(c.stderr) {
		p := newScreen(c.stderr)
		p.sentence("("+answer.Summary()+")", dim)
		defer fmt.Fprint(c.stderr, p.String())
	}
	if q.Stream != nil {
		return stream.finish(answer.Text)
	}
	return c.print(answer.Text)
}

// An answerStream prints an answer to a terminal as it arrives. It erases the status
// line before it prints, so that the two never share a line.
type answerStream struct {
	console     *console
	showStatus  func(string)
	eraseStatus func()

	mu      sync.Mutex      // add and progress run in different goroutines
	text    strings.Builder // everything received so far, unsanitized
	midLine bool            // the last line printed has no newline yet
	err     error           // the first error from writing to stdout
}

func (c *console) newAnswerStream() *answerStream {
	s := &answerStream{console: c}
	s.showStatus, s.eraseStatus = c.statusLine()
	return s
}

// progress shows a status, unless that would overwrite a line of the answer.
func (s *answerStream) progress(status string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.midLine {
		s.showStatus(status)
	}
}

// add prints the next piece of the answer. Each piece can be sanitized alone, since it
// holds whole characters and stripControls drops every ESC. Only a CR LF can be split
// between two pieces.
func (s *answerStream) add(piece string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	afterReturn := strings.HasSuffix(s.text.String(), "\r")
	s.text.WriteString(piece)
	if afterReturn {
		piece = strings.TrimPrefix(piece, "\n")
	}
	if piece = stripControls(piece); piece != "" {
		s.eraseStatus()
		s.err = cmp.Or(s.err, s.console.write(piece))
		s.midLine = !strings.HasSuffix(piece, "\n")
	}
}

// finish prints the part of the final answer that has not been streamed. The streamed
// text is only a draft: it may start with a preamble, or differ from the answer.
func (s *answerStream) finish(answer string) error {
	streamed := s.text.String()
	rest, isStart := strings.CutPrefix(answer, streamed)
	switch {
	case isStart:
		s.add(rest)
		s.endLine()
	case strings.TrimSpace(streamed) == strings.TrimSpace(answer):
		s.endLine()
	case strings.HasSuffix(streamed, answer):
		start, _ := cutAtWidth(strings.Join(strings.Fields(answer), " "), 30)
		s.warnInline(`Grok began with a preamble. Its answer starts at "` + start + `".`)
	default:
		s.warnInline("Grok's final answer differs from the text above, and follows.")
		return cmp.Or(s.err, s.console.print(answer))
	}
	return s.err
}

// fail warns that the streamed text is not an answer. It returns err without its partial
// text, which is on the screen already.
func (s *answerStream) fail(err error) error {
	if s.text.Len() == 0 {
		return err
	}
	s.warnInline("The text above is not an answer: the run failed.")
	if failure, ok := errors.AsType[*ask.Error](err); ok {
		bare := *failure
		bare.Partial = ""
		return &bare
	}
	return err
}

// warnInline prints a warning to stdout, below the text that it refers to, since stderr
// may be redirected.
func (s *answerStream) warnInline(text string) {
	s.endLine()
	p := newScreen(s.console.stdout)
	p.newline()
	p.warnings(text)
	s.err = cmp.Or(s.err, s.console.write(p.String()))
}

func (s *answerStream) endLine() {
	if s.midLine {
		s.err, s.midLine = cmp.Or(s.err, s.console.write("\n")), false
	}
}
