package plugin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A claudeEntry is a "grok" server in Claude Code's configuration.
type claudeEntry struct {
	scope, command, args string
	// pinned holds only the variables that setup sets. Others may be secrets.
	pinned map[string]string
}

func (e claudeEntry) String() string {
	return fmt.Sprintf("an entry in Claude Code's %q scope", e.scope)
}

// ours goes by the arguments, so that it still holds after the binary moves.
func (e claudeEntry) ours() bool {
	return e.scope == "user" && e.args == strings.Join(serveArgs(), " ")
}

// runs reports whether the entry is the one that setup would make for s.
func (e claudeEntry) runs(s Server) bool {
	return e.ours() && e.command == s.Binary && maps.Equal(e.pinned, s.pinned())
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
	entry := &claudeEntry{pinned: map[string]string{}}
	for line := range strings.Lines(string(out)) {
		line = strings.TrimSpace(line)
		if name, value, _ := strings.Cut(line, "="); name == "XDG_CONFIG_HOME" || name == "XDG_STATE_HOME" {
			entry.pinned[name] = value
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

// installEntry makes s the "grok" server, and returns the rivals that it removed.
// Claude Code refuses to add over an entry, and one of a narrower scope hides
// ours, so the name has to be freed in each scope.
func (claude client) installEntry(ctx context.Context, s Server, replace bool) (removed []string, err error) {
	for range 3 { // local, project, user
		entry, err := claude.entry(ctx)
		switch {
		case err != nil:
			return removed, err
		case entry == nil:
			return removed, claude.addEntry(ctx, s.Binary, s.pinned())
		case entry.runs(s):
			return removed, nil
		case entry.ours():
			return removed, claude.updateEntry(ctx, *entry, s)
		case !replace:
			return nil, claude.rivalFailure([]string{entry.String()})
		}
		if _, err := claude.run(ctx, "mcp", "remove", "--scope", entry.scope, serverName); err != nil {
			return removed, err
		}
		removed = append(removed, entry.String())
	}
	return removed, claude.addEntry(ctx, s.Binary, s.pinned())
}

// updateEntry swaps our old entry for a new one, and puts the old one back if the
// new one cannot be added. An interrupt must not end it between the two steps.
func (claude client) updateEntry(ctx context.Context, old claudeEntry, s Server) error {
	ctx = context.WithoutCancel(ctx)
	if _, err := claude.run(ctx, "mcp", "remove", "--scope", "user", serverName); err != nil {
		return err
	}
	err := claude.addEntry(ctx, s.Binary, s.pinned())
	if err != nil && claude.addEntry(ctx, old.command, old.pinned) != nil {
		return errors.Join(err, failure("SETUP_FAILED", "The earlier entry could not be put back either, so Claude Code has no %q server. Run setup again.", serverName))
	}
	return err
}

func (claude client) addEntry(ctx context.Context, binary string, pinned map[string]string) error {
	args := []string{"mcp", "add", "--scope", "user", serverName}
	for _, name := range slices.Sorted(maps.Keys(pinned)) {
		args = append(args, "--env", name+"="+pinned[name])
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
	case entry.ours():
		_, err = claude.run(ctx, "mcp", "remove", "--scope", "user", serverName)
		return err
	case entry.scope != "user":
		return failure("SERVER_CONFLICT", "An entry in Claude Code's %q scope hides the user's %q server here. Run this again outside the project.", entry.scope, serverName)
	}
	return nil
}
