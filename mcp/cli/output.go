package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"codex-grok-mcp/mcp/cli/internal/format"
)

// isTerminal reports whether a person is at f. In GitHub Actions it is false for
// stdout and stderr, so that output takes the plain path, which inert protects.
func isTerminal(f *os.File) bool {
	return term.IsTerminal(int(f.Fd())) && (f == os.Stdin || !inGitHubActions())
}

// steersTerminal reports whether r can move the cursor, start an escape
// sequence or reorder text.
func steersTerminal(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// printable makes outside text safe to show. Piped output gets it too, since a
// pipe often ends at a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if steersTerminal(r) {
			return -1
		}
		return r
	}, unixNewlines(text))
}

func unixNewlines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// print writes text to stdout as whole lines.
func (c *console) print(text string) error {
	return c.write(strings.TrimSuffix(inert(text), "\n") + "\n")
}

// write takes only text that is already safe: a page, a rendered format, or what
// printable returned.
func (c *console) write(text string) error {
	if _, err := io.WriteString(c.stdout, text); err != nil {
		return fmt.Errorf("[OUTPUT_FAILED] The result could not be written to stdout: %w", errors.Unwrap(err))
	}
	return nil
}

// printJSON keeps every character, escaping those that print would change.
func (c *console) printJSON(value any) error {
	return c.write(format.JSONLine(value))
}

// show prints a result in the form that was asked for.
func (c *console) show(asJSON bool, result any, text string) error {
	if asJSON {
		return c.printJSON(result)
	}
	return c.print(text)
}

func inGitHubActions() bool { return os.Getenv("GITHUB_ACTIONS") != "" }

// inert makes outside text safe for a terminal and, in GitHub Actions, for the
// runner. All plain results, warnings and errors pass through it.
func inert(text string) string {
	if inGitHubActions() {
		text = format.Defuse(text)
	}
	return printable(text)
}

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

// statusLine returns functions that redraw and erase one line on stderr. Away
// from a terminal they do nothing. They must not be called at the same time.
func (c *console) statusLine() (show func(string), erase func()) {
	if !isTerminal(c.stderr) {
		return func(string) {}, func() {}
	}
	shown := ""
	show = func(text string) {
		// The last column stays free: a line that wraps cannot be erased.
		text = fitStatus(strings.Join(strings.Fields(printable(text)), " "), terminalWidth(c.stderr)-1)
		if text == shown {
			return
		}
		wipe := "\r\x1b[K"
		if os.Getenv("TERM") == "dumb" {
			wipe = "\r" + strings.Repeat(" ", columns(shown)) + "\r"
		}
		fmt.Fprint(c.stderr, wipe, text)
		shown = text
	}
	return show, func() { show("") }
}

// fitStatus cuts from the front, since a status ends with its phase and its time.
func fitStatus(text string, width int) string {
	for columns(text) > width {
		_, rest, found := strings.Cut(text, " ")
		if !found {
			text, _ = cutAt(text, width)
			break
		}
		text = rest
	}
	return text
}

// showPhase times work that reports no progress of its own, until erase is
// called. Work that takes under a second shows nothing.
func (c *console) showPhase(phase string) (erase func()) {
	show, eraseLine := c.statusLine()
	var ticking sync.WaitGroup
	done, started := make(chan struct{}), time.Now()
	ticking.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				show(fmt.Sprintf("%s, %d s", phase, time.Since(started)/time.Second))
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
		eraseLine()
	}
}
