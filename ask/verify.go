package ask

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/patch"
	"codex-grok-mcp/ask/internal/repo"
)

const (
	verifyFile = "verify.txt" // in a job's directory: the output of a check that failed

	// maxSavedOutput leaves room in a task for the person's own words.
	maxSavedOutput = 32 << 10
	// maxHeldOutput is what is masked before that cut. It is far more, since a
	// private key is recognised only from its first line.
	maxHeldOutput = 1 << 20
)

// A check is the command of apply --verify. It keeps the end of what that prints.
type check struct {
	command, dir string
	shown        io.Writer // may be nil
	masker       patch.OutputMasker

	output []byte
}

// run gives the command the person's environment and stdin, as their shell would.
func (c *check) run(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", c.command)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, os.Stdin, c, c
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil // it passed, and left a daemon that holds its output open
}

// Write never fails: a closed terminal must not fail the check.
func (c *check) Write(data []byte) (int, error) {
	if c.shown != nil {
		c.shown.Write(data)
	}
	if c.output = append(c.output, data...); len(c.output) > 2*maxHeldOutput {
		c.output = c.output[len(c.output)-maxHeldOutput:]
	}
	return len(data), nil
}

// offerOutput adds to the error of a failed check the command that gives Grok its output.
func (c *check) offerOutput(store jobs.Store, id string, err error) error {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Code != patch.CodeVerifyFailed {
		return err
	} else if store.Write(id, verifyFile, []byte(c.followUpTask())) != nil {
		return err
	}
	return model.Fail(failure.Code, fmt.Sprintf("%s To give Grok the output, run `codex-grok-mcp patch --continue %s - < %s`.",
		failure.Message, id, repo.ShellWord(store.Path(id, verifyFile))))
}

// followUpTask asks Grok to fix what the check found. The output is masked before
// it is cut, since a cut could part a secret from what gives it away.
func (c *check) followUpTask() string {
	output := c.masker.Mask(string(c.output))
	end := output[max(len(output)-maxSavedOutput, 0):]
	return fmt.Sprintf("Your patch failed this check. Put it right.\n$ %.1000s\n%s",
		strings.TrimSuffix(c.masker.Mask(c.command), "\n"), strings.ToValidUTF8(end, ""))
}
