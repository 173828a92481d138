package plugin

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	// StopGateCommand is the hidden command that the Stop hook runs.
	StopGateCommand = "stop-gate"
	// StopGateTimeout is how long Claude Code waits for it.
	StopGateTimeout = 15 * time.Minute

	hooksFile = pluginName + "/hooks/hooks.json"
)

// commands holds the slash commands. No path is written into them, since Claude
// Code would read its "$" and "!" as its own syntax.
//
//go:embed commands/*.md
var commands embed.FS

// claudeDir returns the directory of Claude Code's marketplace, from which the plugin is
// loaded in place. Each profile has its own, so that a stop gate or a removal in one
// does not affect another.
func (s Server) claudeDir() string {
	name := "claude-marketplace"
	if s.ClaudeProfile != "" {
		name += fmt.Sprintf("-%.6x", sha256.Sum256([]byte(s.ClaudeProfile)))
	}
	return filepath.Join(s.StateDir, name)
}

// HasClaudePlugin reports whether setup has written the plugin for Claude Code.
func (s Server) HasClaudePlugin() bool {
	_, err := os.Stat(s.claudeDir())
	return err == nil
}

// RemoveStopGate turns the stop gate off. It does not need a working Claude Code.
func (s Server) RemoveStopGate() error {
	err := os.Remove(filepath.Join(s.claudeDir(), hooksFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return failure("SETUP_FAILED",
			"The stop gate could not be turned off: %w. Delete that file yourself.", err)
	}
	return nil
}

// HasStopGate reports whether the last installation turned the stop gate on.
func (s Server) HasStopGate() bool {
	_, err := os.Stat(filepath.Join(s.claudeDir(), hooksFile))
	return err == nil
}

// claudeFiles returns the marketplace and its one plugin, by path.
func (s Server) claudeFiles(stopGate bool) map[string][]byte {
	owner := object{"name": marketplaceName}
	files := map[string][]byte{
		".claude-plugin/marketplace.json": indentedJSON(object{
			"name": marketplaceName, "description": description, "owner": owner,
			"plugins": []object{{"name": pluginName, "source": "./" + pluginName}},
		}),
		pluginName + "/skills/second-opinion/SKILL.md": skill,
		// Claude Code puts a plugin's bin on the PATH of its shell, for /grok:setup.
		// It skips a path with a quote or the like, so /grok:setup also gives the full path.
		pluginName + "/bin/codex-grok-mcp": []byte("#!/bin/sh\n" + s.shellCommand() + " \"$@\"\n"),
	}
	names, _ := fs.Glob(commands, "commands/*.md") // embedded, so neither call can fail
	for _, name := range names {
		files[pluginName+"/"+name], _ = commands.ReadFile(name)
	}
	if stopGate {
		// Exit status 2 from a hook keeps Claude from stopping. A crash or an older binary
		// would exit 2 at every stop, so map each failure to 1. The gate blocks through
		// its output instead.
		command := s.shellCommand() + " " + StopGateCommand + " || exit 1"
		hook := object{"type": "command", "command": command, "timeout": StopGateTimeout.Seconds()}
		onStop := []object{{"hooks": []object{hook}}}
		files[hooksFile] = indentedJSON(object{"hooks": object{"Stop": onStop}})
	}
	files[pluginName+"/.claude-plugin/plugin.json"] = indentedJSON(object{
		"name": pluginName, "description": description, "author": owner,
		"version": fmt.Sprintf("%s+%.6x", s.release(), sha256.Sum256(indentedJSON(files))),
	})
	return files
}

// shellCommand returns a shell command that runs the program with the server's
// directories.
func (s Server) shellCommand() string {
	return "XDG_CONFIG_HOME=" + shellQuote(s.ConfigHome) +
		" XDG_STATE_HOME=" + shellQuote(s.StateHome) + " " + shellQuote(s.Binary)
}
