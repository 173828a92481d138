package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"codex-grok-mcp/mcp/plugin"
)

// A client that is not installed is an error that the caller can tell from a failure.
func ExampleClientMissing() {
	defer os.Setenv("PATH", os.Getenv("PATH"))
	os.Setenv("PATH", "") // as on a machine without Claude Code

	server := plugin.Server{Binary: "/opt/bin/codex-grok-mcp"}
	_, err := plugin.InspectClaude(context.Background(), server)
	fmt.Println("missing:", plugin.ClientMissing(err))
	fmt.Println("conflict:", plugin.IsConflict(err))
	// Output:
	// missing: true
	// conflict: false
}

func ExampleServer_Entry() {
	server := plugin.Server{
		Binary:     "/opt/bin/codex-grok-mcp",
		ConfigHome: "/home/ada/.config",
		StateHome:  "/home/ada/.local/state",
	}
	entry, err := json.MarshalIndent(server.Entry(), "", "  ")
	if err != nil {
		panic(err)
	}
	fmt.Println(string(entry))
	// Output:
	// {
	//   "mcpServers": {
	//     "grok": {
	//       "args": [
	//         "serve"
	//       ],
	//       "command": "/opt/bin/codex-grok-mcp",
	//       "env": {
	//         "XDG_CONFIG_HOME": "/home/ada/.config",
	//         "XDG_STATE_HOME": "/home/ada/.local/state"
	//       }
	//     }
	//   }
	// }
}

// Codex gives a server a few basic variables, those that the plugin forwards, and those
// that it sets. InspectCodex returns a Status like this one.
func ExampleStatus_Environ() {
	status := plugin.Status{
		Pinned:    map[string]string{"XDG_STATE_HOME": "/home/ada/.local/state"},
		Forwarded: []string{"GROK_MCP_MODEL"},
	}
	shell := []string{"HOME=/home/ada", "EDITOR=vi", "GROK_MCP_MODEL=grok-4"}
	for _, variable := range status.Environ(shell) {
		fmt.Println(variable)
	}
	// Output:
	// HOME=/home/ada
	// GROK_MCP_MODEL=grok-4
	// XDG_STATE_HOME=/home/ada/.local/state
}
