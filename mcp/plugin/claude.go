package plugin

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
)

// Claude Code gets two things. The server is an entry of the user's scope, since
// a plugin's server would have its tools renamed, and users' saved permissions
// name them mcp__grok__…. The plugin holds the commands, the skill and the stop gate.

// InstallClaude registers the server and the plugin for all of the user's
// projects. It treats another server of the same name as InstallCodex does.
// Each step leaves a working installation, whatever becomes of the next.
func InstallClaude(ctx context.Context, s Server, stopGate, replace bool) (removed []string, err error) {
	claude, err := findClaude()
	if err != nil {
		return nil, err
	}
	if removed, err = claude.installEntry(ctx, s, replace); err != nil {
		return removed, err
	}
	if market, err := claude.marketplace(ctx); err != nil {
		return removed, err
	} else if market != nil && !market.ours() {
		return removed, failure("SERVER_CONFLICT", "Claude Code has the server, but not the /grok: commands: another marketplace is named %q. Remove it with `%s`, and run setup again.",
			marketplaceName, claude.commandLine([]string{"plugin", "marketplace", "remove", marketplaceName}))
	}
	if err := syncFiles(s.claudeDir(), s.claudeFiles(stopGate)); err != nil {
		return removed, failure("SETUP_FAILED", "The plugin could not be written: %w. Fix that and run setup again.", err)
	}
	// Each of these can be repeated. Only update takes note of a new version.
	for _, args := range [][]string{
		{"plugin", "marketplace", "add", s.claudeDir()},
		{"plugin", "install", pluginID},
		{"plugin", "update", pluginID},
	} {
		if _, err := claude.run(ctx, args...); err != nil {
			return removed, err
		}
	}
	return removed, nil
}

// RemoveClaude removes what InstallClaude made, and nothing else.
func RemoveClaude(ctx context.Context, s Server) error {
	claude, err := findClaude()
	if err != nil {
		return err
	}
	return errors.Join(claude.removePlugin(ctx, s), claude.removeEntry(ctx))
}

func (claude client) removePlugin(ctx context.Context, s Server) error {
	market, err := claude.marketplace(ctx)
	if err != nil && !s.HasClaudePlugin() {
		return nil // never installed, and this Claude Code may not know of plugins
	} else if err != nil {
		return err
	}
	if market != nil && market.ours() {
		if _, err := claude.run(ctx, "plugin", "uninstall", pluginID); err != nil && !failedWith(err, "not found") {
			return err
		}
		if _, err := claude.run(ctx, "plugin", "marketplace", "remove", marketplaceName); err != nil {
			return err
		}
	}
	if err := os.RemoveAll(s.claudeDir()); err != nil {
		return failure("SETUP_FAILED", "The plugin is uninstalled, but its files remain: %w. Delete them yourself.", err)
	}
	return nil
}

// ClaudeStatus is what Claude Code would start as its "grok" server.
type ClaudeStatus struct {
	// Ours is set if the server is this binary, under the entry that setup makes.
	// Current is set if, besides, setup would change nothing.
	Ours    bool
	Current bool

	// Dead is set if the server's program is gone.
	Dead bool

	// Rival describes the entry, if setup did not make it.
	Rival string
}

// InspectClaude asks Claude Code about its "grok" server and our plugin.
func InspectClaude(ctx context.Context, s Server) (status ClaudeStatus, err error) {
	claude, err := findClaude()
	if err != nil {
		return status, err
	}
	entry, err := claude.entry(ctx)
	if err != nil || entry == nil {
		return status, err
	}
	status.Dead, status.Ours = isDead(entry.command), entry.ours() && entry.command == s.Binary
	if !entry.ours() {
		status.Rival = entry.String()
	}
	status.Current = entry.runs(s) && hasFiles(s.claudeDir(), s.claudeFiles(s.HasStopGate())) && claude.listsPlugin(ctx, true)
	return status, nil
}

func findClaude() (client, error) {
	path, err := exec.LookPath("claude")
	if err != nil {
		return client{}, failure("CLAUDE_NOT_FOUND", "Claude Code is not on PATH. Install it, then run `codex-grok-mcp setup --client claude`.")
	}
	return client{"Claude Code", path, "--client claude --replace"}, nil
}

type claudeMarketplace struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// ours does not go by the path, so that it still holds after the state directory moves.
func (m claudeMarketplace) ours() bool { return m.Source == "directory" }

// marketplace returns Claude Code's marketplace of our name, whoever added it, or nil.
func (claude client) marketplace(ctx context.Context) (*claudeMarketplace, error) {
	var all []claudeMarketplace
	err := claude.query(ctx, &all, "plugin", "marketplace", "list")
	for _, market := range all {
		if market.Name == marketplaceName {
			return &market, err
		}
	}
	return nil, err
}

// DisabledInClaude reports whether our plugin is installed in Claude Code, but disabled.
func DisabledInClaude(ctx context.Context) bool {
	claude, err := findClaude()
	return err == nil && claude.listsPlugin(ctx, false)
}

// listsPlugin reports whether Claude Code has our plugin, enabled or disabled as given.
func (claude client) listsPlugin(ctx context.Context, enabled bool) bool {
	type listed struct {
		ID      string `json:"id"`
		Enabled bool   `json:"enabled"`
	}
	var all []listed
	return claude.query(ctx, &all, "plugin", "list") == nil && slices.Contains(all, listed{pluginID, enabled})
}
