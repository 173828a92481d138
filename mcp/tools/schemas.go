package tools

import (
	_ "embed"
	"strings"

	"codex-grok-mcp/mcp"
)

//go:generate go test -run ^TestStoredSchemasMatchTheTypes$ -update

// storedSchemas holds the schemas that package mcp derives from the tools' types.
// Deriving them would take longer than all the rest of a server's start, so it is
// done ahead of time. A line has a tool's name, its input schema and its output
// schema, with tabs between them.
//
// The types remain the only declaration: calls are validated against them, and a
// test fails when this file differs from them. Run `go generate ./mcp/tools` then.
//
//go:embed schemas.tsv
var storedSchemas string

// withStoredSchemas sets the schemas of each tool that has a line in storedSchemas.
func withStoredSchemas(tools []mcp.Tool) []mcp.Tool {
	for line := range strings.Lines(storedSchemas) {
		name, schemas, _ := strings.Cut(strings.TrimSpace(line), "\t")
		for i := range tools {
			if tool := &tools[i]; tool.Name == name {
				tool.InputSchema, tool.OutputSchema, _ = strings.Cut(schemas, "\t")
			}
		}
	}
	return tools
}
