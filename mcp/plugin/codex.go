package plugin

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// InstallCodex installs or refreshes the plugin, with exactly the tools in
// approve pre-approved, and checks that Codex will run it. Another server of the
// same name is an error unless replace is set; then it is removed, and named in
// the result even if a later step fails.
func InstallCodex(ctx context.Context, s Server, approve []string, replace bool) (removed []string, err error) {
	codex, err := findCodex()
	if err != nil {
		return nil, err
	}
	if err := s.writeMarketplace(approve); err != nil {
		return nil, failure("SETUP_FAILED", "The plugin could not be written: %w. Fix that and run setup again.", err)
	}
	if err := codex.addMarketplace(ctx, s.marketplaceDir()); err != nil {
		return nil, err
	}
	if _, err := codex.run(ctx, "plugin", "add", pluginID); err != nil {
		return nil, err
	}

	status, err := codex.inspect(ctx, s)
	if err == nil && replace && len(status.Rivals) > 0 {
		if removed, err = codex.removeRivals(ctx); err == nil {
			status, err = codex.inspect(ctx, s)
		}
	}
	switch {
	case err != nil || status.Current:
		return removed, err
	case len(status.Rivals) > 0 && !replace:
		return nil, codex.rivalFailure(status.Rivals)
	default:
		return removed, failure("SETUP_FAILED", "The plugin is installed, but Codex does not run it as its %q server. See `%s`, and check for a project or managed config.toml that defines or disables that server.",
			serverName, codex.commandLine([]string{"mcp", "get", serverName}))
	}
}

// RemoveCodex uninstalls the plugin and its marketplace, if they are there.
func RemoveCodex(ctx context.Context, s Server) error {
	codex, err := findCodex()
	if err != nil {
		return err
	}
	if _, err := codex.run(ctx, "plugin", "remove", pluginID); err != nil {
		return err
	}
	_, err = codex.run(ctx, "plugin", "marketplace", "remove", marketplaceName)
	if err != nil && !failedWith(err, "is not configured") {
		return err
	}
	if err := os.RemoveAll(s.marketplaceDir()); err != nil {
		return failure("SETUP_FAILED", "The plugin is uninstalled, but its files remain: %w. Delete them yourself.", err)
	}
	return nil
}

func findCodex() (client, error) { return findCodexOn(runtime.GOOS) }

func findCodexOn(system string) (client, error) {
	candidates := []string{"codex"}
	if system == "darwin" {
		candidates = append(candidates, appCommands(os.Getenv("HOME"))...)
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return client{"Codex", path, "--replace"}, nil
		}
	}
	return client{}, failure("CODEX_NOT_FOUND", "Codex is not on PATH or in a macOS app. Install it (npm install -g @openai/codex), then run `codex-grok-mcp setup`.")
}

// appCommands lists where the macOS desktop apps keep their copy of the CLI.
func appCommands(home string) (paths []string) {
	for _, root := range []string{"/", home} {
		for _, app := range []string{"Codex.app", "ChatGPT.app"} {
			resources := filepath.Join("/", root, "Applications", app, "Contents/Resources")
			paths = append(paths, filepath.Join(resources, "codex-cli/bin/codex"), filepath.Join(resources, "codex"))
		}
	}
	return paths
}

func (codex client) addMarketplace(ctx context.Context, dir string) error {
	_, err := codex.run(ctx, "plugin", "marketplace", "add", dir)
	if failedWith(err, "already added") {
		// The state directory has moved, and Codex ties our name to the old one.
		if _, err = codex.run(ctx, "plugin", "marketplace", "remove", marketplaceName); err == nil {
			_, err = codex.run(ctx, "plugin", "marketplace", "add", dir)
		}
	}
	return err
}
