// Package plugin registers the MCP server, under the name "grok", with the clients that
// run it.
//
// Describe the program in a [Server], and pass it to the functions for a client:
//
//   - Codex: [InstallCodex], [InspectCodex] and [RemoveCodex]. The server is part of a
//     plugin.
//   - Claude Code: [InstallClaude], [InspectClaude] and [RemoveClaude]. The server is an
//     entry in the user scope. [InstallClaudePlugin] and [RemoveClaudePlugin] handle the
//     plugin beside it, which holds the slash commands and the optional stop gate.
//   - Any other client: [Server.Entry] returns the JSON for its configuration.
//
// Installing is idempotent, and is also how to upgrade. The Inspect functions change
// nothing.
//
// # Who owns what
//
// Both clients install plugins from a marketplace, which here is a local directory that
// lists our one plugin. This package owns those two directories, under Server.StateDir,
// and writes nowhere else. A client's configuration belongs to the client, and is
// changed only by running the client's own commands.
//
// Another program may already have the name "grok". The Install functions then fail with
// an error for which [IsConflict] is true, unless they are told to replace it. The
// Remove functions leave such a server alone.
//
// # Errors and secrets
//
// An error reads "[CODE] Cause. Next step." [ClientMissing] recognises the one for a
// client that is not installed.
//
// A client's configuration can hold secrets. So the error for a failed client command
// leaves out its output, a status never holds another server's environment, and the
// variables in Server.Forward are recorded by name only.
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

// fixedEnv returns the variables that every client is told to set for the server.
func (s Server) fixedEnv() map[string]string {
	return map[string]string{"XDG_CONFIG_HOME": s.ConfigHome, "XDG_STATE_HOME": s.StateHome}
}

// release returns the version without its build suffix, which the plugins replace.
func (s Server) release() string {
	release, _, _ := strings.Cut(s.Version, "+")
	return release
}

// Entry returns the server's entry in the JSON form that most MCP clients read.
// It names no client timeout, so the server assumes a short one.
func (s Server) Entry() any {
	entry := map[string]any{"command": s.Binary, "args": []string{"serve"}, "env": s.fixedEnv()}
	return map[string]any{"mcpServers": map[string]any{serverName: entry}}
}

// isMissingProgram reports whether an entry's command is an absolute path that cannot be
// run. It is false for a bare name or a path with a variable, which only the client can
// resolve.
func isMissingProgram(command string) bool {
	if !filepath.IsAbs(command) || strings.Contains(command, "${") {
		return false
	}
	_, err := exec.LookPath(command)
	return err != nil
}

// failure returns an error of the form "[CODE] Cause. Next step."
func failure(code, format string, args ...any) error {
	return fmt.Errorf("[%s] %w", code, fmt.Errorf(format, args...))
}

// ClientMissing reports whether err says that Codex or Claude Code is not installed.
func ClientMissing(err error) bool {
	return hasCode(err, "CODEX_NOT_FOUND") || hasCode(err, "CLAUDE_NOT_FOUND")
}

// IsConflict reports whether err says that another program's server or marketplace has
// our name.
func IsConflict(err error) bool {
	return hasCode(err, "SERVER_CONFLICT")
}

func hasCode(err error, code string) bool {
	return err != nil && strings.HasPrefix(err.Error(), "["+code+"]")
}
