package plugin

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
)

// InstallClaude registers the server with Claude Code for all of the user's
// projects. It treats another server of the same name as InstallCodex does.
func InstallClaude(ctx context.Context, s Server, replace bool) (removed []string, err error) {
	claude, err := findClaude()
	if err != nil {
		return nil, err
	}

	// Claude Code refuses to add over an entry, and one of a narrower scope
	// hides ours, so the name has to be freed in each scope.
	for range 3 { // local, project, user
		entry, err := claude.entry(ctx)
		if err != nil {
			return removed, err
		}
		if entry == nil {
			break
		}
		rival := fmt.Sprintf("an entry in Claude Code's %q scope", entry.scope())
		if !entry.ours() && !replace {
			return nil, claude.rivalFailure([]string{rival})
		}
		if _, err := claude.run(ctx, "mcp", "remove", "--scope", entry.scope(), serverName); err != nil {
			return removed, err
		}
		if !entry.ours() {
			removed = append(removed, rival)
		}
	}

	args := []string{"mcp", "add", "--scope", "user", serverName}
	pinned := s.pinned()
	for _, name := range slices.Sorted(maps.Keys(pinned)) {
		args = append(args, "--env", name+"="+pinned[name])
	}
	_, err = claude.run(ctx, slices.Concat(args, []string{"--", s.Binary}, serveArgs())...)
	return removed, err
}

// RemoveClaude removes the entry that InstallClaude made, and no other.
func RemoveClaude(ctx context.Context) error {
	claude, err := findClaude()
	if err != nil {
		return err
	}
	entry, err := claude.entry(ctx)
	switch {
	case err != nil || entry == nil:
		return err
	case entry.ours():
		_, err = claude.run(ctx, "mcp", "remove", "--scope", "user", serverName)
		return err
	case entry.scope() != "user":
		return failure("SERVER_CONFLICT", "An entry in Claude Code's %q scope hides the user's %q server here. Run this again outside the project.", entry.scope(), serverName)
	}
	return nil
}

func findClaude() (client, error) {
	path, err := exec.LookPath("claude")
	if err != nil {
		return client{}, failure("CLAUDE_NOT_FOUND", "Claude Code is not on PATH. Install it, then run `codex-grok-mcp setup --client claude`.")
	}
	return client{"Claude Code", path}, nil
}

// claudeEntry holds the "Field: value" lines of `claude mcp get`, which has no
// JSON form.
type claudeEntry map[string]string

// entry returns the "grok" server in force, or nil if there is none.
func (claude client) entry(ctx context.Context) (claudeEntry, error) {
	out, err := claude.run(ctx, "mcp", "get", serverName)
	if failedWith(err, "No MCP server") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry := claudeEntry{}
	for line := range strings.Lines(string(out)) {
		if field, value, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			entry[field] = value
		}
	}
	return entry, nil
}

// scope turns "User config (…)" into "user".
func (e claudeEntry) scope() string {
	word, _, _ := strings.Cut(e["Scope"], " ")
	return strings.ToLower(word)
}

// ours goes by the arguments, so that it still holds after the binary moves.
func (e claudeEntry) ours() bool {
	return e.scope() == "user" && e["Args"] == strings.Join(serveArgs(), " ")
}
