package plugin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	marketplaceName = "codex-grok-mcp"
	pluginName      = "grok"
	pluginID        = pluginName + "@" + marketplaceName
)

//go:embed SKILL.md
var skill []byte

// launch is the part of a server's definition that says how it is started.
// Codex reports it with the same field names that .mcp.json uses.
type launch struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	EnvVars []any             `json:"env_vars"` // names; Codex also allows objects
}

// definition is one server in a plugin's .mcp.json.
type definition struct {
	launch
	ToolTimeout   float64                 `json:"tool_timeout_sec"`
	ParallelCalls bool                    `json:"supports_parallel_tool_calls"`
	Tools         map[string]toolSettings `json:"tools,omitempty"`
}

type toolSettings struct {
	ApprovalMode string `json:"approval_mode"`
}

type mcpFile struct {
	Servers map[string]definition `json:"mcpServers"`
}

// marketplaceDir must not vary between versions: Codex ties a marketplace's
// name to one directory.
func (s Server) marketplaceDir() string {
	return filepath.Join(s.StateDir, "marketplace")
}

// Approvals lists the tools that the last installation pre-approved.
func (s Server) Approvals() []string {
	var installed mcpFile
	data, err := os.ReadFile(filepath.Join(s.marketplaceDir(), "plugins", pluginName, ".mcp.json"))
	if err != nil || json.Unmarshal(data, &installed) != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(installed.Servers[serverName].Tools))
}

func (s Server) definition(approve []string) definition {
	d := definition{
		launch:        launch{Command: s.Binary, Args: serveArgs(), Env: s.pinned(), EnvVars: []any{}},
		ToolTimeout:   toolTimeoutSeconds,
		ParallelCalls: true,
		Tools:         map[string]toolSettings{},
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Forward))) {
		if _, pinned := d.Env[name]; !pinned {
			d.EnvVars = append(d.EnvVars, name)
		}
	}
	for _, tool := range approve {
		d.Tools[tool] = toolSettings{ApprovalMode: "approve"}
	}
	return d
}

// versionPrefix is the start of the plugin's version, which is
// VERSION+BINARY.DEFINITION with a digest for each of the last two. A running
// Codex starts a new server only when that version changes.
func (s Server) versionPrefix() (string, error) {
	binary, err := os.Open(s.Binary)
	if err != nil {
		return "", err
	}
	defer binary.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, binary); err != nil {
		return "", err
	}
	release, _, _ := strings.Cut(s.Version, "+")
	return fmt.Sprintf("%s+%.6x.", release, digest.Sum(nil)), nil
}

// writeMarketplace lays out the marketplace and its one plugin.
func (s Server) writeMarketplace(approve []string) error {
	prefix, err := s.versionPrefix()
	if err != nil {
		return err
	}
	servers := indented(mcpFile{map[string]definition{serverName: s.definition(approve)}})

	type object = map[string]any
	const root = "./plugins/" + pluginName
	files := map[string][]byte{
		".agents/plugins/marketplace.json": indented(object{
			"name":    marketplaceName,
			"plugins": []object{{"name": pluginName, "source": object{"source": "local", "path": root}}},
		}),
		root + "/.codex-plugin/plugin.json": indented(object{
			"name":        pluginName,
			"version":     fmt.Sprintf("%s%.4x", prefix, sha256.Sum256(servers)),
			"description": description,
			"mcpServers":  "./.mcp.json",
			"skills":      "./skills/",
		}),
		root + "/.mcp.json":                      servers,
		root + "/skills/second-opinion/SKILL.md": skill,
	}

	// Codex copies the whole plugin, so no file of an older version may stay.
	if err := os.RemoveAll(filepath.Join(s.marketplaceDir(), root)); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(s.marketplaceDir(), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
