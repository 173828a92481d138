// Package plugin registers the MCP server with the clients that run it: Codex,
// as a plugin from a local marketplace, and Claude Code, as a user-level server
// beside a plugin that holds its commands.
//
// A client's configuration is changed only by running that client's own
// commands. The only files written here are those of the two marketplaces.
package plugin

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	serverName  = "grok"
	description = "Get a second opinion from Grok and talk to Grok Bots."

	// toolTimeoutSeconds is how long Codex lets one call run. The server is
	// told too, so that it can give up first and say why.
	toolTimeoutSeconds = 820
)

// Server describes the program to register. All paths are absolute.
type Server struct {
	Binary  string
	Version string

	// ConfigHome and StateHome become the server's XDG_CONFIG_HOME and
	// XDG_STATE_HOME, so that it finds the same files as the command line.
	ConfigHome string
	StateHome  string

	// StateDir is the product's own state directory. The marketplaces are in it.
	StateDir string

	// ClaudeProfile is Claude Code's configuration directory, or "" for its default.
	ClaudeProfile string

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

// Entry returns the server's entry in the JSON form that most MCP clients read.
// It names no client timeout, so the server assumes a short one.
func (s Server) Entry() any {
	entry := map[string]any{"command": s.Binary, "args": []string{"serve"}, "env": s.pinned()}
	return map[string]any{"mcpServers": map[string]any{serverName: entry}}
}

// isDead reports whether an entry's command is an absolute path that cannot be run.
// A bare name or a variable is for the client to resolve, and is not judged.
func isDead(command string) bool {
	if !filepath.IsAbs(command) || strings.Contains(command, "${") {
		return false
	}
	_, err := exec.LookPath(command)
	return err != nil
}

// failure gives an error the product's shape: a code, the cause, the next step.
func failure(code, format string, args ...any) error {
	return fmt.Errorf("[%s] %w", code, fmt.Errorf(format, args...))
}

// ClientMissing reports whether err says that Codex or Claude Code is not installed.
func ClientMissing(err error) bool {
	return err != nil && (strings.HasPrefix(err.Error(), "[CODEX_NOT_FOUND]") || strings.HasPrefix(err.Error(), "[CLAUDE_NOT_FOUND]"))
}

// IsConflict reports whether err says that somebody else's entry is in the way.
func IsConflict(err error) bool {
	return err != nil && strings.HasPrefix(err.Error(), "[SERVER_CONFLICT]")
}
