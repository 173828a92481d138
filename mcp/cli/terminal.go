package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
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

// readText returns the text that a command's last arguments stand for: TEXT,
// stdin (no argument, or "-"), or both (TEXT -).
func (c *console) readText(ctx context.Context, command string, words []string, limit int) (string, error) {
	switch {
	case len(words) == 0 || len(words) == 1 && words[0] == "-":
		return c.readStdin(ctx, limit)
	case len(words) == 2 && words[1] == "-":
		piped, err := c.readStdin(ctx, limit)
		return words[0] + "\n\n" + piped, err
	case len(words) > 1:
		// Unquoted, a word of the text may have been taken for a flag.
		return "", usagef(command, "Put the text in quotes, as one argument")
	}
	// Reading unasked would hang on a pipe that a script merely inherited.
	if info, err := c.stdin.Stat(); err == nil && (info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0) {
		c.warn("Stdin is not sent. To send it after the text, add - as the last argument.")
	}
	return words[0], nil
}

// readStdin reads just past limit, and leaves the refusal to the limit's owner.
func (c *console) readStdin(ctx context.Context, limit int) (string, error) {
	if isTerminal(c.stdin) {
		fmt.Fprintln(c.stderr, "Type the text, then Ctrl-D on an empty line.")
	}
	const byteOrderMark = "\uFEFF"
	var text []byte
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = io.ReadAll(io.LimitReader(c.stdin, int64(limit+len(byteOrderMark)+1)))
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", errors.New("[CANCELLED] Stopped while reading stdin; nothing was sent.")
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("[INVALID_INPUT] Stdin could not be read: %w", errors.Unwrap(err))
		}
		return strings.TrimPrefix(string(text), byteOrderMark), nil
	}
}

// show prints a result in the form that was asked for.
func (c *console) show(asJSON bool, result any, text string) error {
	if asJSON {
		return c.printJSON(result)
	}
	return c.print(text)
}
