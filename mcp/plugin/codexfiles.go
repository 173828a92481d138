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
)

const (
	marketplaceName = "codex-grok-mcp"
	pluginName      = "grok"
	pluginID        = pluginName + "@" + marketplaceName
)

//go:embed SKILL.md
var skill []byte

// A launchConfig is the part of a serverConfig that says how the server is started.
// Codex reports it with the same field names that .mcp.json uses.
type launchConfig struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	EnvVars []any             `json:"env_vars"` // names; Codex also allows objects
}

// A serverConfig is one server in a plugin's .mcp.json.
type serverConfig struct {
	launchConfig
	ToolTimeout   float64                 `json:"tool_timeout_sec"`
	ParallelCalls bool                    `json:"supports_parallel_tool_calls"`
	Tools         map[string]toolSettings `json:"tools,omitempty"`
}

type toolSettings struct {
	ApprovalMode string `json:"approval_mode"`
}

type mcpFile struct {
	Servers map[string]serverConfig `json:"mcpServers"`
}

// codexDir returns the directory of Codex's marketplace. It must not vary between
// versions, since Codex ties a marketplace's name to one directory.
func (s Server) codexDir() string {
	return filepath.Join(s.StateDir, "marketplace")
}

// Approvals lists the tools that the last installation pre-approved.
func (s Server) Approvals() []string {
	var installed mcpFile
	data, err := os.ReadFile(filepath.Join(s.codexDir(), "plugins", pluginName, ".mcp.json"))
	if err != nil || json.Unmarshal(data, &installed) != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(installed.Servers[serverName].Tools))
}

func (s Server) serverConfig(approve []string) serverConfig {
	d := serverConfig{
		launchConfig: launchConfig{
			Command: s.Binary, Args: serveArgs(), Env: s.fixedEnv(), EnvVars: []any{},
		},
		ToolTimeout:   toolTimeoutSeconds,
		ParallelCalls: true,
		Tools:         map[string]toolSettings{},
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Forward))) {
		if _, isFixed := d.Env[name]; !isFixed {
			d.EnvVars = append(d.EnvVars, name)
		}
	}
	for _, tool := range approve {
		d.Tools[tool] = toolSettings{ApprovalMode: "approve"}
	}
	return d
}

// versionPrefix returns the plugin's version up to its last part. The version is
// VERSION+BINARY.CONFIG, where the last two are digests of the program and of .mcp.json.
// A running Codex starts a new server only when that version changes.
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
	return fmt.Sprintf("%s+%.6x.", s.release(), digest.Sum(nil)), nil
}

// writeCodexFiles writes Codex's marketplace and its one plugin.
func (s Server) writeCodexFiles(approve []string) error {
	prefix, err := s.versionPrefix()
	if err != nil {
		return err
	}
	servers := indentedJSON(mcpFile{map[string]serverConfig{serverName: s.serverConfig(approve)}})

	const root = "./plugins/" + pluginName
	files := map[string][]byte{
		".agents/plugins/marketplace.json": indentedJSON(object{
			"name": marketplaceName,
			"plugins": []object{{
				"name": pluginName, "source": object{"source": "local", "path": root},
			}},
		}),
		root + "/.codex-plugin/plugin.json": indentedJSON(object{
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
	if err := os.RemoveAll(filepath.Join(s.codexDir(), root)); err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(s.codexDir(), name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
