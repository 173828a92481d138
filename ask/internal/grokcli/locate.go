package grokcli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

// installCommand installs or updates the CLI. Without the prefix, npm may need root.
const installCommand = "npm install -g --prefix ~/.local @xai-official/grok"

// Find returns the path of the CLI. It looks where xAI's installers put the native
// binary before it looks on PATH. PATH may be nearly empty under a desktop app, may
// hold another program named grok, or may hold npm's shim, which unpacks 166 MB into
// every fresh home.
func Find(cfg Config) (string, error) {
	if cfg.Binary != "" {
		if !isExecutable(cfg.Binary) {
			return "", model.Fail(model.CodeCLINotFound,
				"GROK_MCP_BIN does not name an executable file. Correct it or unset it.")
		}
		return cfg.Binary, nil
	}
	dirs := []string{filepath.Join(cfg.grokHome(), "bin"), filepath.Join(cfg.Home, ".grok", "bin")}
	for _, entry := range cfg.Environ {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = append(dirs, filepath.SplitList(path)...)
		}
	}
	for _, dir := range dirs {
		// A relative entry would run a file from the user's project.
		if path := filepath.Join(dir, "grok"); filepath.IsAbs(path) && isExecutable(path) {
			return path, nil
		}
	}
	return "", model.Fail(model.CodeCLINotFound,
		"The Grok CLI is not in ~/.grok/bin or on PATH. "+
			"Install it ("+installCommand+"), or set GROK_MCP_BIN to its path.")
}

// grokHome returns the CLI's directory in the user's real home. A relative GROK_HOME is
// ignored, since it would lead into the user's project.
func (cfg Config) grokHome() string {
	if home := network.Getenv(cfg.Environ, "GROK_HOME"); filepath.IsAbs(home) {
		return home
	}
	return filepath.Join(cfg.Home, ".grok")
}

// usualLogin returns the path of the login in GROK_HOME, or else of the one in ~/.grok.
func (cfg Config) usualLogin() string {
	path := filepath.Join(cfg.grokHome(), "auth.json")
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return filepath.Join(cfg.Home, ".grok", "auth.json")
	}
	return path
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil
}

// findLogin returns the real path of the user's login file, which we never
// read. The CLI renames a refreshed login over that path; given a link or a
// copy, it would leave the user holding a spent refresh token.
func findLogin(cfg Config) (string, error) {
	path := cfg.AuthPath
	if path == "" {
		path = cfg.usualLogin()
	}
	missing := model.Fail(model.CodeAuthRequired,
		"There is no readable Grok login. "+
			"Run `grok login`, or point GROK_MCP_AUTH_PATH at your auth.json.")
	path, err := filepath.Abs(path)
	if err != nil {
		return "", missing
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", missing
	}
	info, err := os.Stat(path)
	switch {
	case err != nil || !info.Mode().IsRegular() || unix.Access(path, unix.R_OK) != nil:
		return "", missing
	case info.Mode().Perm()&0o077 != 0:
		return "", model.Fail(model.CodeConfigInvalid,
			"Other users have access to the Grok login file. "+
				"Run `chmod 600` on it (by default auth.json in GROK_HOME or ~/.grok).")
	case unix.Access(filepath.Dir(path), unix.W_OK) != nil:
		return "", model.Fail(model.CodeConfigInvalid,
			"The Grok login file is in a read-only directory, "+
				"where a refreshed login would be lost. Make that directory writable.")
	}
	return path, nil
}
