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
	f.Func("model", "a model `ID` that the models command lists (default: the model setting)", func(text string) error {
		return settings.ParseModel(model, strings.TrimSpace(text))
	})
	f.choice("effort", effort, ask.Efforts(), "the `LEVEL` of reasoning: "+strings.Join(ask.Efforts(), ", ")+"; most models take low to high")
}

func runAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("ask", "[--model ID] [--effort LEVEL] [--json] [PROMPT] [-]",
		"Ask Grok one question of at most 65536 bytes: PROMPT, or stdin without one, or\nboth with a final -. Grok sees nothing else. Stdout gets the answer alone:\na terminal as it arrives, and a pipe only once it is whole.")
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
	if isTerminal(c.stdout) && !*asJSON { // a pipe's reader would take a part for the whole
		q.Stream = stream.add
	}
	answer, err := new(ask.Client).Ask(ctx, config, q)
	if stream.eraseStatus(); err != nil {
		return stream.fail(err)
	}
	defer c.warn(answer.Warnings...)
	if *asJSON {
		return c.printJSON(answer)
	}
	if isTerminal(c.stderr) {
		p := newPage(c.stderr)
		p.sentence("("+answer.Summary()+")", dim)
		defer fmt.Fprint(c.stderr, p.String())
	}
	if q.Stream != nil {
		return stream.finish(answer.Text)
	}
	return c.print(answer.Text)
}

// An answerStream prints an answer to a terminal as it arrives, and keeps the
// status line out of its way.
type answerStream struct {
	console     *console
	showStatus  func(string)
	eraseStatus func()

	mu      sync.Mutex      // text and progress come from two goroutines
	text    strings.Builder // all that has arrived, as it came
	midLine bool            // the cursor is after some of it
	err     error           // of the first write that failed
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

// add prints the next piece. An escape sequence cannot be split over two pieces,
// since each holds whole characters and printable drops every ESC. CR LF can be.
func (s *answerStream) add(piece string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	afterReturn := strings.HasSuffix(s.text.String(), "\r")
	s.text.WriteString(piece)
	if afterReturn {
		piece = strings.TrimPrefix(piece, "\n")
	}
	if piece = printable(piece); piece != "" {
		s.eraseStatus()
		s.err = cmp.Or(s.err, s.console.write(piece))
		s.midLine = !strings.HasSuffix(piece, "\n")
	}
}

// finish prints whatever of the whole answer has not been streamed. What a service
// streams is only a draft of that, and may start with a preamble.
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
		start, _ := cutAt(strings.Join(strings.Fields(answer), " "), 30)
		s.remark(`Grok began with a preamble. Its answer starts at "` + start + `".`)
	default:
		s.remark("Grok's final answer differs from the text above, and follows.")
		return cmp.Or(s.err, s.console.print(answer))
	}
	return s.err
}

// fail disowns what was printed, and returns err without its copy of that text.
func (s *answerStream) fail(err error) error {
	if s.text.Len() == 0 {
		return err
	}
	s.remark("The text above is not an answer: the run failed.")
	if failure, ok := errors.AsType[*ask.Error](err); ok {
		bare := *failure
		bare.Partial = ""
		return &bare
	}
	return err
}

// remark goes where the text that it is about went, since stderr may be elsewhere.
func (s *answerStream) remark(text string) {
	s.endLine()
	p := newPage(s.console.stdout)
	p.newline()
	p.labelled("Warning:", boldYellow, text, plain)
	s.err = cmp.Or(s.err, s.console.write(p.String()))
}

func (s *answerStream) endLine() {
	if s.midLine {
		s.err, s.midLine = cmp.Or(s.err, s.console.write("\n")), false
	}
}
