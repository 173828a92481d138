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

// This file writes results, warnings, errors and the status line. See the package
// comment for the rules on untrusted text.

// isTerminal reports whether f is a terminal. In GitHub Actions it is always false for
// stdout and stderr, so that all output passes through sanitize.
func isTerminal(f *os.File) bool {
	return term.IsTerminal(int(f.Fd())) && (f == os.Stdin || !inGitHubActions())
}

// isTerminalControl reports whether r can move the cursor, start an escape
// sequence or reorder text.
func isTerminalControl(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// stripControls removes the characters that could control a terminal. Piped output needs
// this too, since a pipe often ends at a terminal.
func stripControls(text string) string {
	return strings.Map(func(r rune) rune {
		if isTerminalControl(r) {
			return -1
		}
		return r
	}, unixNewlines(text))
}

func unixNewlines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// print sanitizes text and writes it to stdout, ending in a newline.
func (c *console) print(text string) error {
	return c.write(strings.TrimSuffix(sanitize(text), "\n") + "\n")
}

// write writes text to stdout unchanged. The text must already be safe: a screen, a
// rendered format, or the result of stripControls.
func (c *console) write(text string) error {
	if _, err := io.WriteString(c.stdout, text); err != nil {
		return fmt.Errorf("[OUTPUT_FAILED] The result could not be written to stdout: %w",
			errors.Unwrap(err))
	}
	return nil
}

// printJSON writes value as one line of JSON. It escapes the characters that print would
// remove.
func (c *console) printJSON(value any) error {
	return c.write(format.JSONLine(value))
}

// show prints result as JSON if asJSON is set, and otherwise prints text.
func (c *console) show(asJSON bool, result any, text string) error {
	if asJSON {
		return c.printJSON(result)
	}
	return c.print(text)
}

func inGitHubActions() bool { return os.Getenv("GITHUB_ACTIONS") != "" }

// sanitize makes untrusted text safe for a terminal and, in GitHub Actions, for the
// runner, which reads workflow commands from both stdout and stderr. All plain results,
// warnings and errors pass through it.
func sanitize(text string) string {
	if inGitHubActions() {
		text = format.Defuse(text)
	}
	return stripControls(text)
}

// printError writes a command's failure to stderr.
func (c *console) printError(err error) {
	if !isTerminal(c.stderr) {
		fmt.Fprintln(c.stderr, sanitize(err.Error()))
		return
	}
	p := newScreen(c.stderr)
	if job, ok := err.(failedJob); ok { // errors.As would drop the text of a wrapping error
		p.report(job.report)
	} else if text := err.Error(); containsCommand(text) {
		p.writeError(stripControls(text) + "\n")
	} else {
		p.failure(text)
	}
	fmt.Fprint(c.stderr, p.String())
}

func (c *console) warn(warnings ...string) {
	for _, text := range warnings {
		if !isTerminal(c.stderr) {
			fmt.Fprintln(c.stderr, "Warning:", sanitize(text))
			continue
		}
		p := newScreen(c.stderr)
		if containsCommand(text) {
			p.write(span{text: "Warning: ", style: boldYellow})
			p.WriteString(stripControls(text) + "\n")
		} else {
			p.warnings(text)
		}
		fmt.Fprint(c.stderr, p.String())
	}
}

// containsCommand reports whether a message is one line with a command in it. Such a
// line is left for the terminal to wrap, since a command with a newline in it cannot be
// pasted.
func containsCommand(message string) bool {
	return strings.Contains(message, "`") && !strings.ContainsAny(message, "\r\n")
}

// failure writes an error message, wrapped to the screen's width.
func (p *screen) failure(message string) {
	folded := screen{width: p.width}
	folded.sentence(message, plain)
	p.writeError(folded.String())
}

// writeError writes an error message with its [CODE] coloured. The text must already be
// safe.
func (p *screen) writeError(text string) {
	if end := strings.IndexByte(text, ']'); end > 0 && text[0] == '[' {
		p.write(span{text: text[:end+1], style: boldRed})
		text = text[end+1:]
	}
	p.WriteString(text)
}

// statusLine returns functions that redraw and erase one line on stderr. They do nothing
// unless stderr is a terminal, and are not safe for concurrent use.
func (c *console) statusLine() (show func(string), erase func()) {
	if !isTerminal(c.stderr) {
		return func(string) {}, func() {}
	}
	shown := ""
	show = func(text string) {
		// The last column stays free: a line that wraps cannot be erased.
		text = fitStatus(strings.Join(strings.Fields(stripControls(text)), " "),
			terminalWidth(c.stderr)-1)
		if text == shown {
			return
		}
		wipe := "\r\x1b[K"
		if os.Getenv("TERM") == "dumb" {
			wipe = "\r" + strings.Repeat(" ", displayWidth(shown)) + "\r"
		}
		fmt.Fprint(c.stderr, wipe, text)
		shown = text
	}
	return show, func() { show("") }
}

// fitStatus shortens a status to width. It drops words from the front, since the phase
// and the elapsed time are at the end.
func fitStatus(text string, width int) string {
	for displayWidth(text) > width {
		_, rest, found := strings.Cut(text, " ")
		if !found {
			text, _ = cutAtWidth(text, width)
			break
		}
		text = rest
	}
	return text
}

// showPhase shows phase and the elapsed time on the status line until erase is called.
// It is for work that reports no progress of its own. Nothing shows in the first second.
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
