package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
)

// maxPastedBytes bounds a webhook's URL and key together.
const maxPastedBytes = 8 << 10

func runBotsAdd(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots add", "NAME [--webhook-url URL]",
		"Set up a Bot that is reached through a routine, under a NAME of your choice.\n"+
			"It prints what to paste into the Bot's app, and asks for the URL and key.\n"+
			"From a pipe it reads the URL, unless that is given, and then the key.")
	url := f.String("webhook-url", "", "the routine's `URL`; the key is never an argument")
	words, err := f.parse(args)
	if err != nil {
		return err
	} else if len(words) != 1 { // do not echo the arguments: one may be the key
		return usagef(f.Name(),
			"Give one NAME, with no spaces. The key is asked for, or read from stdin")
	}
	name := strings.TrimSpace(words[0])
	instruction, allowRule, err := bridge.RoutineSetup(name)
	if err == nil && *url != "" {
		err = bridge.CheckWebhookURL(*url)
	}
	if err != nil {
		return err
	}
	steps := "1. Paste this into the Bot's chat:\n\n" + instruction + "\n\n" +
		"2. In Settings > General > Bot > Custom Rules, add this as \"Allow automatically\":\n\n" +
		allowRule + "\n\n" +
		"3. On the desktop, open the Bot's details and the routine, " +
		"and copy \"POST to\" and \"key\".\n\n"
	if err := c.print(steps); err != nil {
		return err
	}
	read := c.readWebhook
	if isTerminal(c.stdin) {
		read = c.promptForWebhook
	}
	key, err := read(ctx, url)
	if err != nil {
		return err
	}
	replaced, err := c.bridge().AddRoutine(name, *url, key)
	if err != nil {
		return err
	} else if !c.bridge().Ready() {
		c.warn("This machine is not paired yet. Run `" + program + " pair --relay-url URL`.")
	}
	done := "Added " + name
	if replaced {
		done = "Replaced the webhook of " + name
	}
	return c.print(fmt.Sprintf(
		"%s. It has not been called: each run draws on your allowance. To try it:\n"+
			"  %s bots ask %s \"Are you there?\"", done, program, name))
}

// readWebhook takes the key from stdin, after the URL if that is still empty.
func (c *console) readWebhook(ctx context.Context, url *string) (key string, err error) {
	if key, err = c.readStdin(ctx, maxPastedBytes); *url == "" {
		*url, key, _ = strings.Cut(strings.TrimSpace(strings.ReplaceAll(key, "\r", "\n")), "\n")
	}
	return key, err
}

// promptForWebhook asks for the URL, if that is still empty, and for the key.
// Neither is echoed, since the key may be pasted first by mistake.
func (c *console) promptForWebhook(ctx context.Context, url *string) (key string, err error) {
	saved, err := term.MakeRaw(int(c.stdin.Fd()))
	if err != nil {
		return "", errors.New("[INVALID_INPUT] The terminal's echo cannot be turned off. " +
			"Pipe the key to stdin instead.")
	}
	defer term.Restore(int(c.stdin.Fd()), saved)
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{c.stdin, c.stderr}, "")
	// ask returns "" if the user cancels. It skips empty lines, which a paste may contain.
	ask := func(prompt string) string {
		lines := make(chan string, 1)
		go func() {
			line, err := "", error(nil)
			for strings.TrimSpace(line) == "" &&
				(err == nil || errors.Is(err, term.ErrPasteIndicator)) {
				line, err = terminal.ReadPassword(prompt)
			}
			lines <- strings.TrimSpace(line)
		}()
		select {
		case line := <-lines:
			return line
		case <-ctx.Done():
			return ""
		}
	}
	errGaveUp := errors.New("[CANCELLED] No webhook was given; nothing changed.")
	// Ask again after a wrong URL. If the command exited, a key pasted next would reach the shell.
	for *url == "" {
		if *url = ask("Webhook URL (it will not show): "); *url == "" {
			return "", errGaveUp
		} else if err := bridge.CheckWebhookURL(*url); err != nil {
			fmt.Fprintln(terminal, err)
			*url = ""
		}
	}
	if key = ask("Key (it will not show): "); key == "" {
		return "", errGaveUp
	}
	return key, nil
}

// parseName parses the arguments of a command that takes one routine Bot's name.
func (f *flags) parseName(args []string) (string, error) {
	words, err := f.parse(args)
	if err == nil && len(words) != 1 {
		err = usagef(f.Name(), "Give one NAME from `%s bots list`", program)
	}
	return strings.Join(words, ""), err
}

func runBotsRemove(_ context.Context, c *console, args []string) error {
	f := c.newFlags("bots remove", "NAME", "Forget a routine Bot's webhook and key.")
	name, err := f.parseName(args)
	if err != nil {
		return err
	} else if err := c.bridge().RemoveRoutine(name); err != nil {
		return err
	}
	return c.print("Removed. " +
		"The routine itself, and its key, stay valid until you delete it in the Bot's app.")
}

func runBotsRing(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots ring", "NAME",
		"Start another run of a Bot's routine, for mail that it has not taken. No message\n"+
			"is shown twice, but each run draws on your allowance.")
	name, err := f.parseName(args)
	if err != nil {
		return err
	} else if err := c.bridge().Ring(ctx, name); err != nil {
		return err
	}
	return c.print("Rung: a run has begun. That is not a reply.")
}

func runBotsWithdraw(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("bots withdraw", "REQUEST_ID, or NAME REQUEST_ID",
		"Take back a message that a routine Bot has not yet taken.")
	words, err := f.parse(args)
	if err != nil {
		return err
	} else if len(words) != 1 && len(words) != 2 {
		return usagef(f.Name(), "Give a REQUEST_ID from `%s bots check NAME`", program)
	}
	last := len(words) - 1
	if err := c.bridge().Withdraw(ctx, strings.Join(words[:last], ""), words[last]); err != nil {
		return err
	}
	return c.print("Withdrawn, the relay says. " +
		"That cannot be proved, so a check reports the outcome as unknown.")
}

func (f *flags) extras() *bridge.Extras {
	extras := new(bridge.Extras)
	f.repeated("file", &extras.Files,
		"send a routine Bot the file at `PATH`, unchanged; repeat for more")
	f.Func("continue", "follow up the `REQUEST_ID` of an earlier message to a routine Bot",
		func(text string) error {
			extras.Continue = strings.TrimSpace(text)
			return settings.Expect(extras.Continue != "", "a request's id")
		})
	return extras
}

func (f *flags) saveDir() *string {
	return f.String("save", "", "copy a routine Bot's files into `DIR`, replacing nothing")
}

// saveFiles copies files into dir and returns the copies. If dir is "", it returns
// files.
func saveFiles(files []bridge.File, dir string) ([]bridge.File, error) {
	if dir == "" {
		return files, nil
	}
	absolute, _ := filepath.Abs(dir)
	return bridge.SaveFiles(files, cmp.Or(absolute, dir))
}
