package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// This file installs two things into Claude Code. The server is an entry in the user
// scope. It is not part of the plugin, since Claude Code would then rename its tools,
// and users' saved permissions name them mcp__grok__…. The plugin holds the slash
// commands, the skill and the stop gate.
//
// Claude Code uses the entry from the narrowest scope that has one: local, then project,
// then user. `claude mcp get` shows only that entry, so installEntry finds conflicts one
// at a time.

// InstallClaude registers the server for all of the user's projects. It treats another
// server of the same name as [InstallCodex] does.
func InstallClaude(ctx context.Context, s Server, replace bool) (removed []string, err error) {
	claude, err := findClaude()
	if err != nil {
		return nil, err
	}
	return claude.installEntry(ctx, s, replace)
}

// InstallClaudePlugin installs the plugin, with the Stop hook if stopGate is set. Call it
// after [InstallClaude]. If it fails, the server still works.
func InstallClaudePlugin(ctx context.Context, s Server, stopGate bool) error {
	claude, err := findClaude()
	if err != nil {
		return err
	}
	if market, err := claude.marketplace(ctx); err != nil {
		return err
	} else if market != nil && !market.isOurs() {
		return failure("SERVER_CONFLICT",
			"Claude Code has the server, but not the /grok: commands: "+
				"another marketplace is named %q. Remove it with `%s`, and run setup again.",
			marketplaceName,
			claude.commandLine([]string{"plugin", "marketplace", "remove", marketplaceName}))
	}
	if err := syncFiles(s.claudeDir(), s.claudeFiles(stopGate)); err != nil {
		return writeFailure(err)
	}
	// Each command is idempotent. Only update picks up a new version of the plugin.
	for _, args := range [][]string{
		{"plugin", "marketplace", "add", s.claudeDir()},
		{"plugin", "install", pluginID},
		{"plugin", "update", pluginID},
	} {
		if _, err := claude.run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

// RemoveClaude removes the entry that [InstallClaude] made, and no other.
func RemoveClaude(ctx context.Context) error {
	claude, err := findClaude()
	if err != nil {
		return err
	}
	return claude.removeEntry(ctx)
}

// RemoveClaudePlugin removes what [InstallClaudePlugin] made, and nothing else.
func RemoveClaudePlugin(ctx context.Context, s Server) error {
	claude, err := findClaude()
	if err != nil {
		return err
	}
	market, err := claude.marketplace(ctx)
	if err != nil && !s.HasClaudePlugin() {
		return nil // never installed, and this Claude Code may not know of plugins
	} else if err != nil {
		return err
	}
	if market != nil && market.isOurs() {
		_, err := claude.run(ctx, "plugin", "uninstall", pluginID)
		if err != nil && !failedWith(err, "not found") {
			return err
		}
		_, err = claude.run(ctx, "plugin", "marketplace", "remove", marketplaceName)
		if err != nil {
			return err
		}
	}
	return removeFiles(s.claudeDir())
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
	status.Dead = isMissingProgram(entry.command)
	status.Ours = entry.isOurs() && entry.command == s.Binary
	if !entry.isOurs() {
		status.Rival = entry.String()
	}
	status.Current = entry.matches(s) &&
		hasFiles(s.claudeDir(), s.claudeFiles(s.HasStopGate())) && claude.listsPlugin(ctx, true)
	return status, nil
}

func findClaude() (client, error) {
	path, err := exec.LookPath("claude")
	if err != nil {
		return client{}, failure("CLAUDE_NOT_FOUND", "Claude Code is not on PATH. "+
			"Install it, then run `codex-grok-mcp setup --client claude`.")
	}
	return client{"Claude Code", path, "--client claude --replace"}, nil
}

type claudeMarketplace struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// isOurs reports whether setup added the marketplace. It ignores the path, so that it
// still holds after the state directory moves.
func (m claudeMarketplace) isOurs() bool { return m.Source == "directory" }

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
	return claude.query(ctx, &all, "plugin", "list") == nil &&
		slices.Contains(all, listed{pluginID, enabled})
}

// A claudeEntry is a "grok" server in Claude Code's configuration.
type claudeEntry struct {
	scope, command, args string
	// fixedEnv holds only the variables that setup sets. Others may be secrets.
	fixedEnv map[string]string
}

func (e claudeEntry) String() string {
	return fmt.Sprintf("an entry in Claude Code's %q scope", e.scope)
}

// isOurs reports whether setup made the entry. It compares the arguments and not the
// command, so that it still holds after the binary moves.
func (e claudeEntry) isOurs() bool {
	return e.scope == "user" && e.args == strings.Join(serveArgs(), " ")
}

// matches reports whether the entry is the one that setup would make for s.
func (e claudeEntry) matches(s Server) bool {
	return e.isOurs() && e.command == s.Binary && maps.Equal(e.fixedEnv, s.fixedEnv())
}

// entry returns the "grok" server in force, or nil if there is none. It reads the
// text of `claude mcp get`, which has no JSON form.
func (claude client) entry(ctx context.Context) (*claudeEntry, error) {
	out, err := claude.run(ctx, "mcp", "get", serverName)
	if failedWith(err, "No MCP server") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry := &claudeEntry{fixedEnv: map[string]string{}}
	for line := range strings.Lines(string(out)) {
		line = strings.TrimSpace(line)
		name, value, _ := strings.Cut(line, "=")
		if name == "XDG_CONFIG_HOME" || name == "XDG_STATE_HOME" {
			entry.fixedEnv[name] = value
		}
		switch field, value, _ := strings.Cut(line, ": "); field {
		case "Scope": // such as "User config (…)"
			entry.scope, _, _ = strings.Cut(strings.ToLower(value), " ")
		case "Command":
			entry.command = value
		case "Args":
			entry.args = value
		}
	}
	return entry, nil
}

// installEntry makes s the "grok" server, and returns the conflicting entries that it
// removed. Claude Code refuses to overwrite an entry, and one in a narrower scope hides
// ours, so the name has to be freed in each scope.
func (claude client) installEntry(ctx context.Context,
	s Server, replace bool) (removed []string, err error) {
	for range 3 { // local, project, user
		entry, err := claude.entry(ctx)
		switch {
		case err != nil:
			return removed, err
		case entry == nil:
			return removed, claude.addEntry(ctx, s.Binary, s.fixedEnv())
		case entry.matches(s):
			return removed, nil
		case entry.isOurs():
			return removed, claude.updateEntry(ctx, *entry, s)
		case !replace:
			return nil, claude.conflictError([]string{entry.String()})
		}
		_, err = claude.run(ctx, "mcp", "remove", "--scope", entry.scope, serverName)
		if err != nil {
			return removed, err
		}
		removed = append(removed, entry.String())
	}
	return removed, claude.addEntry(ctx, s.Binary, s.fixedEnv())
}

// updateEntry replaces our old entry, and restores it if the new one cannot be added. It
// ignores cancellation, which could otherwise leave no entry at all.
func (claude client) updateEntry(ctx context.Context, old claudeEntry, s Server) error {
	ctx = context.WithoutCancel(ctx)
	if _, err := claude.run(ctx, "mcp", "remove", "--scope", "user", serverName); err != nil {
		return err
	}
	err := claude.addEntry(ctx, s.Binary, s.fixedEnv())
	if err != nil && claude.addEntry(ctx, old.command, old.fixedEnv) != nil {
		return errors.Join(err,
			failure("SETUP_FAILED", "The earlier entry could not be put back either, "+
				"so Claude Code has no %q server. Run setup again.", serverName))
	}
	return err
}

func (claude client) addEntry(ctx context.Context,
	binary string, fixedEnv map[string]string) error {
	args := []string{"mcp", "add", "--scope", "user", serverName}
	for _, name := range slices.Sorted(maps.Keys(fixedEnv)) {
		args = append(args, "--env", name+"="+fixedEnv[name])
	}
	_, err := claude.run(ctx, slices.Concat(args, []string{"--", binary}, serveArgs())...)
	return err
}

// removeEntry removes our entry, and no other.
func (claude client) removeEntry(ctx context.Context) error {
	entry, err := claude.entry(ctx)
	switch {
	case err != nil || entry == nil:
		return err
	case entry.isOurs():
		_, err = claude.run(ctx, "mcp", "remove", "--scope", "user", serverName)
		return err
	case entry.scope != "user":
		return failure("SERVER_CONFLICT",
			"An entry in Claude Code's %q scope hides the user's %q server here. "+
				"Run this again outside the project.", entry.scope, serverName)
	}
	return nil
}
