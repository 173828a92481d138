package plugin

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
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

// claudeDir is Claude Code's marketplace. The plugin is loaded from there, in place.
func (s Server) claudeDir() string {
	return filepath.Join(s.StateDir, "claude-marketplace")
}

// HasStopGate reports whether the last installation turned the stop gate on.
func (s Server) HasStopGate() bool {
	_, err := os.Stat(filepath.Join(s.claudeDir(), hooksFile))
	return err == nil
}

// claudeFiles returns the marketplace and its one plugin, by path.
func (s Server) claudeFiles(stopGate bool) map[string][]byte {
	type object = map[string]any
	owner := object{"name": marketplaceName}
	files := map[string][]byte{
		".claude-plugin/marketplace.json": indented(object{
			"name": marketplaceName, "description": description, "owner": owner,
			"plugins": []object{{"name": pluginName, "source": "./" + pluginName}},
		}),
		pluginName + "/skills/second-opinion/SKILL.md": skill,
		// Claude Code puts a plugin's bin on the PATH of its shell, for /grok:setup.
		// It does not if the path has a quote or the like, so that command names it too.
		pluginName + "/bin/codex-grok-mcp": []byte("#!/bin/sh\n" + s.shellCommand() + " \"$@\"\n"),
	}
	names, _ := fs.Glob(commands, "commands/*.md") // embedded, so neither call can fail
	for _, name := range names {
		files[pluginName+"/"+name], _ = commands.ReadFile(name)
	}
	if stopGate {
		// Status 2 would send Claude back at every stop, and it is what a crash or an
		// older binary gives. The gate blocks through its output instead.
		command := s.shellCommand() + " " + StopGateCommand + " || exit 1"
		hook := object{"type": "command", "command": command, "timeout": StopGateTimeout.Seconds()}
		files[hooksFile] = indented(object{"hooks": object{"Stop": []object{{"hooks": []object{hook}}}}})
	}
	release, _, _ := strings.Cut(s.Version, "+")
	files[pluginName+"/.claude-plugin/plugin.json"] = indented(object{
		"name": pluginName, "description": description, "author": owner,
		"version": fmt.Sprintf("%s+%.6x", release, sha256.Sum256(indented(files))),
	})
	return files
}

// shellCommand runs the program with the same directories that the server has.
func (s Server) shellCommand() string {
	return "XDG_CONFIG_HOME=" + shellLine(s.ConfigHome) + " XDG_STATE_HOME=" + shellLine(s.StateHome) + " " + shellLine(s.Binary)
}
