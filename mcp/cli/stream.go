package cli

import (
	"cmp"
	"errors"
	"strings"
	"sync"

	"codex-grok-mcp/ask"
)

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
