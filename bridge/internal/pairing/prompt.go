package pairing

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"codex-grok-mcp/bridge/internal/plain"
)

const maxPastedBytes = 16 << 10

// Prompt reads a pair code without echo. It insists on a terminal,
// so that the code stays out of arguments, scripts and shell history. If ctx
// ends first it returns nothing, and no error.
func Prompt(ctx context.Context) (Pairing, error) {
	stdin := int(os.Stdin.Fd())
	saved, err := term.MakeRaw(stdin)
	if err == nil {
		defer term.Restore(stdin, saved)
	}
	if err != nil || !term.IsTerminal(int(os.Stderr.Fd())) {
		return Pairing{}, errors.New("The pair code must be pasted into a terminal. Run connect in one, without redirection.")
	}

	var p Pairing
	done := make(chan error, 1)
	go func() {
		var err error
		p, err = readCode(term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{os.Stdin, os.Stderr}, ""))
		done <- err
	}()
	select {
	case err := <-done:
		return p, err
	case <-ctx.Done():
		return Pairing{}, nil
	}
}

// readCode joins lines until they make a code, since copying often wraps it.
// One empty line may be part of the paste, and giving up there would leave the
// rest of the code, which holds the key, for the shell to read.
func readCode(terminal *term.Terminal) (Pairing, error) {
	prompt, pasted, previous := "Pairing code (it will not show): ", "", ""
	for {
		line, err := terminal.ReadPassword(prompt)
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return Pairing{}, errors.New("No pair code was given; nothing changed.")
		}
		if strings.Contains(line, PairCodePrefix) { // the first try went wrong
			pasted = ""
		}
		pasted += line
		p, err := ParseCode(plain.NewSecret(pasted))
		gaveUp := pasted != "" && previous == "" && line == ""
		if err == nil || gaveUp || len(pasted) > maxPastedBytes {
			return p, err
		}
		previous = line
		if pasted != "" {
			prompt = "The rest of it, or all of it again (Enter twice gives up): "
		}
	}
}
