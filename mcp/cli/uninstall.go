package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/live"
	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/plugin"
)

// uninstall takes the server out of a client, or out of all if client is empty,
// and lists what is left on disk.
func (c *console) uninstall(ctx context.Context, client string, server plugin.Server, purge bool) error {
	report, err := c.removeFromClients(ctx, client, server)
	if err != nil {
		return err
	}
	if purge {
		paired, err := c.purge()
		if err != nil {
			return fmt.Errorf("[SETUP_FAILED] %s Not all the data could be deleted: %w", report, err)
		}
		if report += "\nJobs, settings and the pairing are deleted. So are the record of usage and the memory of findings, and no Grok terminal is supervised any more."; paired {
			report += " " + oldCodeWarning
		}
	} else {
		report += "\nAny jobs, settings and pairing are kept; --purge deletes them."
	}
	return c.print(report + "\nThese remain, for you to keep or delete:\n  " + strings.Join(c.remains(server.Binary), "\n  "))
}

// purge names each thing that it deletes. The Grok CLI's login and an API key
// file are not ours, and a companion's receipts are not the workstation's.
func (c *console) purge() (wasPaired bool, err error) {
	if err := errors.Join(ask.PurgeJobs(c.dirs.State), ask.PurgeFindings(c.dirs.State), live.Purge(c.dirs.State)); err != nil {
		return false, err
	}
	if err := c.bridge().PurgeRoutines(); err != nil {
		return false, err
	}
	if wasPaired, err = c.bridge().Unpair(); err != nil {
		return false, err
	}
	for _, name := range []string{settings.FileName, "bridge.turn"} {
		if err := os.Remove(filepath.Join(c.dirs.Config, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	os.Remove(c.dirs.Config) // these two go only if they are empty
	os.Remove(c.dirs.State)
	return wasPaired, nil
}

func (c *console) remains(binary string) (paths []string) {
	beside := filepath.Dir(binary)
	for _, path := range []string{binary, filepath.Join(beside, "codex-grok-bridge"), filepath.Join(beside, "codex-grok-inbox"), filepath.Join(beside, "codex-grok-relay"), c.dirs.Config, c.dirs.State} {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
