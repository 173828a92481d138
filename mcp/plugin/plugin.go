// Package plugin registers the MCP server with the clients that run it: Codex,
// as a plugin from a local marketplace, and Claude Code, as a user-level server.
//
// A client's configuration is changed only by running that client's own
// commands. The only files written here are the marketplace's.
package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	serverName = "grok"

	// toolTimeoutSeconds is how long Codex lets one call run. The server is
	// told too, so that it can give up first and say why.
	toolTimeoutSeconds = 820

	commandTimeout = time.Minute
)

// Server describes the program to register. All paths are absolute.
type Server struct {
	Binary  string
	Version string

	// ConfigHome and StateHome become the server's XDG_CONFIG_HOME and
	// XDG_STATE_HOME, so that it finds the same files as the command line.
	ConfigHome string
	StateHome  string

	// StateDir is the product's own state directory. The marketplace is in it.
	StateDir string

	// Forward names the variables that Codex should pass on if it has them.
	// Their values are never written down.
	Forward []string
}

func serveArgs() []string {
	return []string{"serve", "--client-timeout", fmt.Sprintf("%ds", toolTimeoutSeconds)}
}

func (s Server) pinned() map[string]string {
	return map[string]string{"XDG_CONFIG_HOME": s.ConfigHome, "XDG_STATE_HOME": s.StateHome}
}

// failure gives an error the product's shape: a code, the cause, the next step.
func failure(code, format string, args ...any) error {
	return fmt.Errorf("[%s] %w", code, fmt.Errorf(format, args...))
}

// ClientMissing reports whether err says that Codex or Claude Code is not installed.
func ClientMissing(err error) bool {
	return err != nil && (strings.HasPrefix(err.Error(), "[CODEX_NOT_FOUND]") || strings.HasPrefix(err.Error(), "[CLAUDE_NOT_FOUND]"))
}

// client is the command-line program of Codex or Claude Code.
type client struct {
	name string
	path string
}

// commandError is a client command that failed. Its text leaves out what the
// command printed, which can quote a configuration file that holds secrets.
type commandError struct {
	command string
	cause   error
	output  string
}

func (e *commandError) Error() string {
	return fmt.Sprintf("[CLIENT_FAILED] `%s` failed (%v). Run that command yourself to see why.", e.command, e.cause)
}

// failedWith reports whether err is a failed command that printed phrase. The
// clients exit 1 for everything, so only their words tell "absent" from "broken".
func failedWith(err error, phrase string) bool {
	failed, ok := errors.AsType[*commandError](err)
	return ok && strings.Contains(failed.output, phrase)
}

// run returns the standard output of one client command.
func (c client) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTimeout, fmt.Errorf("no result within %v", commandTimeout))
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

// commandLine spells a command so that it can be pasted into a shell.
func (c client) commandLine(args []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@+=:,./_-"
	words := append([]string{c.path}, args...)
	for i, word := range words {
		if strings.Trim(word, plain) != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// rivalFailure reports servers that the client would run instead of ours.
func (c client) rivalFailure(rivals []string) error {
	return failure("SERVER_CONFLICT", "%s takes its %q server from %s, not from this program. Run setup again with --replace to remove what is in the way.",
		c.name, serverName, strings.Join(rivals, " and "))
}
