package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

// This file installs the server into Codex, as a plugin from a local marketplace.
//
// Codex copies a plugin into its cache and runs the copy. If several places define a
// "grok" server, a direct entry in config.toml wins, and then the enabled plugin whose
// id sorts first. So a successful `codex plugin add` does not prove that Codex will run
// our server. InstallCodex checks afterwards with inspect, which matches the active
// server against the cached plugins.

// InstallCodex installs or refreshes the plugin, with exactly the tools in
// approve pre-approved, and checks that Codex will run it. Another server of the
// same name is an error unless replace is set; then it is removed, and named in
// the result even if a later step fails.
func InstallCodex(ctx context.Context, s Server, approve []string,
	replace bool) (removed []string, err error) {
	codex, err := findCodex()
	if err != nil {
		return nil, err
	}
	if err := s.writeCodexFiles(approve); err != nil {
		return nil, writeFailure(err)
	}
	if err := codex.addMarketplace(ctx, s.codexDir()); err != nil {
		return nil, err
	}
	if _, err := codex.run(ctx, "plugin", "add", pluginID); err != nil {
		return nil, err
	}

	status, err := codex.inspect(ctx, s)
	if err == nil && replace && len(status.Rivals) > 0 {
		if removed, err = codex.removeConflicts(ctx); err == nil {
			status, err = codex.inspect(ctx, s)
		}
	}
	switch {
	case err != nil || status.Current:
		return removed, err
	case len(status.Rivals) > 0 && !replace:
		return nil, codex.conflictError(status.Rivals)
	default:
		return removed, failure("SETUP_FAILED", "The plugin is installed, "+
			"but Codex does not run it as its %q server. See `%s`, "+
			"and check for a project or managed config.toml that defines or disables that server.",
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
	return removeFiles(s.codexDir())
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
	return client{}, failure("CODEX_NOT_FOUND", "Codex is not on PATH or in a macOS app. "+
		"Install it (npm install -g --prefix ~/.local @openai/codex), "+
		"then run `codex-grok-mcp setup`.")
}

// appCommands lists where the macOS desktop apps keep their copy of the CLI.
func appCommands(home string) (paths []string) {
	for _, root := range []string{"/", home} {
		for _, app := range []string{"Codex.app", "ChatGPT.app"} {
			resources := filepath.Join("/", root, "Applications", app, "Contents/Resources")
			paths = append(paths, filepath.Join(resources, "codex-cli/bin/codex"),
				filepath.Join(resources, "codex"))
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

const directEntry = "a direct entry in Codex's config.toml"

// Status is what Codex would start as its "grok" server.
type Status struct {
	// Codex is the path of the Codex CLI, or empty if there is none.
	Codex string

	// Ours is set if the server is this binary, started by our plugin.
	// Current is set if, besides, setup would change nothing.
	Ours    bool
	Current bool

	// Dead is set if the server is enabled and its program is gone.
	Dead bool

	// Rivals describes the servers that Codex prefers to ours.
	Rivals []string

	// Pinned holds the variables that the plugin sets for the server, and Forwarded
	// names those that Codex passes on from its own environment. They are filled only
	// if Ours, since another server's variables may hold secrets.
	Pinned    map[string]string
	Forwarded []string
}

// Environ returns the environment that Codex would give the server if Codex
// itself ran in environ.
func (s Status) Environ(environ []string) (passed []string) {
	basics := strings.Fields("HOME PATH SHELL USER LOGNAME LANG LC_ALL TERM " +
		"TMPDIR TZ SSL_CERT_FILE NODE_EXTRA_CA_CERTS __CF_USER_TEXT_ENCODING")
	for _, entry := range environ {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains(basics, name) || slices.Contains(s.Forwarded, name) {
			passed = append(passed, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Pinned)) {
		passed = append(passed, name+"="+s.Pinned[name])
	}
	return passed
}

// InspectCodex asks Codex about its "grok" server, changing and starting
// nothing. A machine without Codex gives the zero Status and no error.
func InspectCodex(ctx context.Context, s Server) (Status, error) {
	codex, err := findCodex()
	if err != nil {
		return Status{}, nil
	}
	return codex.inspect(ctx, s)
}

func (codex client) inspect(ctx context.Context, s Server) (Status, error) {
	status := Status{Codex: codex.path}
	var active struct {
		Enabled     bool         `json:"enabled"`
		Transport   launchConfig `json:"transport"`
		ToolTimeout float64      `json:"tool_timeout_sec"`
	}
	err := codex.query(ctx, &active, "mcp", "get", serverName)
	if failedWith(err, "No MCP server named") {
		return status, nil
	} else if err != nil {
		return status, err
	}

	status.Dead = active.Enabled && isMissingProgram(active.Transport.Command)

	// Codex does not say where a server came from. One that no plugin
	// defines must be a direct entry.
	plugins := cachedPlugins()
	source := slices.IndexFunc(plugins, func(p cachedPlugin) bool {
		return p.server.Command == active.Transport.Command &&
			slices.Equal(p.server.Args, active.Transport.Args) &&
			p.server.ToolTimeout == active.ToolTimeout
	})
	if source < 0 {
		status.Rivals = []string{directEntry}
	}
	if source < 0 || plugins[source].id != pluginID {
		for _, id := range codex.conflictingPlugins(ctx, plugins) {
			status.Rivals = append(status.Rivals, describePlugin(id))
		}
		return status, nil
	}
	if !active.Enabled || active.Transport.Command != s.Binary {
		return status, nil
	}

	prefix, err := s.versionPrefix()
	if err != nil {
		return status, failure("SETUP_FAILED",
			"This program's file cannot be read: %w. Install it again.", err)
	}
	status.Ours = true
	status.Current = strings.HasPrefix(plugins[source].version, prefix) &&
		reflect.DeepEqual(active.Transport, s.serverConfig(nil).launchConfig)
	status.Pinned = active.Transport.Env
	for _, name := range active.Transport.EnvVars {
		status.Forwarded = append(status.Forwarded, fmt.Sprint(name))
	}
	return status, nil
}

// cachedPlugin is a plugin in Codex's cache that defines a "grok" server.
type cachedPlugin struct {
	id      string // PLUGIN@MARKETPLACE
	version string
	server  serverConfig
}

// cachedPlugins reads the copies that Codex runs, in its order of preference.
// A plugin that cannot be read here is one that Codex cannot run either.
func cachedPlugins() (plugins []cachedPlugin) {
	home := cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(os.Getenv("HOME"), ".codex"))
	cache := os.DirFS(filepath.Join(home, "plugins", "cache"))
	paths, _ := fs.Glob(cache, "*/*/*/.mcp.json") // MARKETPLACE/PLUGIN/VERSION
	for _, path := range paths {
		var file mcpFile
		data, err := fs.ReadFile(cache, path)
		if err != nil || json.Unmarshal(data, &file) != nil {
			continue
		}
		if server, ok := file.Servers[serverName]; ok {
			parts := strings.Split(path, "/")
			plugins = append(plugins, cachedPlugin{parts[1] + "@" + parts[0], parts[2], server})
		}
	}
	slices.SortFunc(plugins, func(a, b cachedPlugin) int { return cmp.Compare(a.id, b.id) })
	return plugins
}

// conflictingPlugins returns the ids of the plugins that win over ours: Codex runs the
// alphabetically first that is enabled.
func (codex client) conflictingPlugins(ctx context.Context, plugins []cachedPlugin) (ids []string) {
	for _, p := range plugins {
		if p.id < pluginID && !codex.disabled(ctx, p.id) {
			ids = append(ids, p.id)
		}
	}
	return slices.Compact(ids)
}

// disabled reports whether Codex lists a plugin as turned off. A plugin whose
// marketplace is gone cannot be listed, yet still runs.
func (codex client) disabled(ctx context.Context, id string) bool {
	type entry struct {
		ID      string `json:"pluginId"`
		Enabled bool   `json:"enabled"`
	}
	var list struct {
		Installed []entry `json:"installed"`
	}
	_, marketplace, _ := strings.Cut(id, "@")
	err := codex.query(ctx, &list, "plugin", "list", "--marketplace="+marketplace)
	return err == nil && slices.Contains(list.Installed, entry{ID: id, Enabled: false})
}

// removeConflicts removes the direct entry and the plugins that win over ours, and
// describes each one that it removed.
func (codex client) removeConflicts(ctx context.Context) (removed []string, err error) {
	out, err := codex.run(ctx, "mcp", "remove", serverName)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(string(out), "Removed") {
		removed = append(removed, directEntry)
	}
	for _, id := range codex.conflictingPlugins(ctx, cachedPlugins()) {
		if _, err := codex.run(ctx, "plugin", "remove", "--", id); err != nil {
			return removed, err
		}
		removed = append(removed, describePlugin(id))
	}
	return removed, nil
}

func describePlugin(id string) string {
	return fmt.Sprintf("the plugin %q", id)
}
