// Codex-grok-mcp is an MCP server, and a command line, for getting a second
// opinion from Grok and for talking to Grok Bots.
package main

import (
	"os"

	"codex-grok-mcp/mcp/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
