package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
)

func runApply(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("apply", "JOB [--verify CMD] [--undo]", "Write a patch from Grok to its repository: all of it, or none if any of its\nfiles has changed. The index is left alone. The JOB last means the newest.")
	f.arguments[""] = []string{"last"}
	output := &lineWriter{to: c.stderr}
	o := ask.ApplyOptions{Output: output, Warn: func(text string) { c.warn(text) }}
	f.BoolVar(&o.Undo, "undo", false, "reverse the patch, if its files have not changed since")
	f.Func("verify", "run the shell command `CMD` afterwards, and take the patch back if it fails", func(text string) error {
		o.Verify = strings.TrimSpace(text)
		return settings.Expect(o.Verify != "", "a command") // an unset variable must not pass for a check
	})
	words, err := f.parse(args)
	switch {
	case err != nil:
		return err
	case len(words) != 1:
		return usagef("apply", "Give one JOB from `%s jobs`, and put the command of --verify in quotes", program)
	case o.Undo && o.Verify != "":
		return usagef("apply", "Give either --verify or --undo")
	}
	config, _ := c.loadSettings() // an error in them is about Grok, which is not called
	done, err := ask.Apply(ctx, config, words[0], o)
	if output.flush(); err != nil {
		return err
	}
	return c.print(done)
}

// A lineWriter shows a check's output safely, since the check runs Grok's code.
type lineWriter struct {
	to   io.Writer
	line []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	const maxLine = 64 << 10
	for piece := range bytes.Lines(data) {
		if w.line = append(w.line, piece...); bytes.HasSuffix(piece, []byte("\n")) || len(w.line) > maxLine {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *lineWriter) flush() {
	if len(w.line) > 0 {
		fmt.Fprintln(w.to, strings.TrimSuffix(inert(string(w.line)), "\n"))
		w.line = w.line[:0]
	}
}
