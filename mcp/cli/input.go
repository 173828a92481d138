package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

// readText returns the text that a command's last arguments stand for: TEXT,
// stdin (no argument, or "-"), or both (TEXT -).
func (c *console) readText(ctx context.Context, command string,
	words []string, limit int) (string, error) {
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
	// Do not read stdin without "-": it may be an inherited pipe that never closes.
	info, err := c.stdin.Stat()
	if err == nil &&
		(info.Mode()&os.ModeNamedPipe != 0 || info.Mode().IsRegular() && info.Size() > 0) {
		c.warn("Stdin is not sent. To send it after the text, add - as the last argument.")
	}
	return words[0], nil
}

// readStdin reads slightly more than limit bytes, so that the caller can detect and
// refuse an input that is too long. It drops a leading byte order mark.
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
