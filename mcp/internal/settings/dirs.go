package settings

import (
	"errors"
	"path/filepath"
)

// Dirs are the directories that the program uses. All are absolute, and none
// needs to exist.
type Dirs struct {
	Home string
	// ConfigHome and StateHome are the XDG base directories.
	ConfigHome, StateHome string
	// Config and State are our own directories, inside ConfigHome and StateHome.
	Config, State string
}

// FindDirs returns the directories of a process that has the given environment.
// It ignores an XDG variable that is not absolute, as the XDG specification asks.
func FindDirs(environ []string) (Dirs, error) {
	home := getenv(environ, "HOME")
	if !filepath.IsAbs(home) {
		return Dirs{}, errors.New("[CONFIG_INVALID] HOME is not set to an absolute path. Set it.")
	}
	base := func(variable, fallback string) string {
		if dir := getenv(environ, variable); filepath.IsAbs(dir) {
			return filepath.Clean(dir)
		}
		return filepath.Join(home, fallback)
	}
	const ours = "codex-grok-mcp"
	config, state := base("XDG_CONFIG_HOME", ".config"), base("XDG_STATE_HOME", ".local/state")
	return Dirs{
		Home:       home,
		ConfigHome: config,
		StateHome:  state,
		Config:     filepath.Join(config, ours),
		State:      filepath.Join(state, ours),
	}, nil
}
