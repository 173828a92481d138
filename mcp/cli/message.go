package cli

import (
	"fmt"
	"strings"
)

// printError writes a command's failure to stderr.
func (c *console) printError(err error) {
	if !isTerminal(c.stderr) {
		fmt.Fprintln(c.stderr, inert(err.Error()))
		return
	}
	p := newPage(c.stderr)
	if job, ok := err.(failedJob); ok { // not errors.As: a wrapper has words of its own
		p.report(job.report)
	} else if text := err.Error(); hasCommand(text) {
		p.writeError(printable(text) + "\n")
	} else {
		p.failure(text)
	}
	fmt.Fprint(c.stderr, p.String())
}

func (c *console) warn(warnings ...string) {
	for _, text := range warnings {
		if !isTerminal(c.stderr) {
			fmt.Fprintln(c.stderr, "Warning:", inert(text))
			continue
		}
		p := newPage(c.stderr)
		if hasCommand(text) {
			p.write(span{text: "Warning: ", style: boldYellow})
			p.WriteString(printable(text) + "\n")
		} else {
			p.labelled("Warning:", boldYellow, text, plain)
		}
		fmt.Fprint(c.stderr, p.String())
	}
}

// hasCommand reports whether a message is one line with a command in it. Such a
// line is left for the terminal to wrap, since a folded command cannot be pasted.
func hasCommand(message string) bool {
	return strings.Contains(message, "`") && !strings.ContainsAny(message, "\r\n")
}

// failure folds an error to the width.
func (p *page) failure(message string) {
	folded := page{width: p.width}
	folded.sentence(message, plain)
	p.writeError(folded.String())
}

// writeError colours the [CODE] of an error whose text is safe to show.
func (p *page) writeError(text string) {
	if end := strings.IndexByte(text, ']'); end > 0 && text[0] == '[' {
		p.write(span{text: text[:end+1], style: boldRed})
		text = text[end+1:]
	}
	p.WriteString(text)
}
