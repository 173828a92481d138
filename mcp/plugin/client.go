package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const commandTimeout = time.Minute

// A client is the command-line program of Codex or Claude Code.
type client struct {
	name string
	path string
	// replaceFlags are those with which setup removes a conflicting server from this client.
	replaceFlags string
}

// commandError is a client command that failed. Its text leaves out what the
// command printed, which can quote a configuration file that holds secrets.
type commandError struct {
	command string
	cause   error
	output  string
}

func (e *commandError) Error() string {
	return fmt.Sprintf("[CLIENT_FAILED] `%s` failed (%v). Run that command yourself to see why.",
		e.command, e.cause)
}

// failedWith reports whether err is a failed command that printed phrase. The clients
// exit 1 for every failure, so only their output tells "not there" from "broken".
func failedWith(err error, phrase string) bool {
	failed, ok := errors.AsType[*commandError](err)
	return ok && strings.Contains(failed.output, phrase)
}

// run returns the standard output of one client command.
func (c client) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout,
		fmt.Errorf("no result within %v", commandTimeout))
	defer cancel()

	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.path, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, &commandError{c.commandLine(args), err, stdout.String() + stderr.String()}
	}
	return stdout.Bytes(), nil
}

// query runs a command with --json and decodes its output into result.
func (c client) query(ctx context.Context, result any, args ...string) error {
	args = append(args, "--json")
	out, err := c.run(ctx, args...)
	if err == nil && json.Unmarshal(out, result) != nil {
		return failure("CLIENT_FAILED", "`%s` did not print the expected JSON. "+
			"Update %s and try again.", c.commandLine(args), c.name)
	}
	return err
}

// commandLine returns a client command, quoted for pasting into a shell.
func (c client) commandLine(args []string) string {
	return shellQuote(append([]string{c.path}, args...)...)
}

// shellQuote joins words into a shell command line, quoting each as needed.
func shellQuote(words ...string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@+=:,./_-"
	var quoted []string
	for _, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted = append(quoted, word)
	}
	return strings.Join(quoted, " ")
}

// conflictError reports the servers that the client would run instead of ours.
func (c client) conflictError(conflicts []string) error {
	return failure("SERVER_CONFLICT", "%s takes its %q server from %s, not from this program. "+
		"Run setup again with %s to remove what is in the way.",
		c.name, serverName, strings.Join(conflicts, " and "), c.replaceFlags)
}
