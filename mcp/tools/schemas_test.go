package tools

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/mcp"
)

var update = flag.Bool("update", false, "rewrite schemas.tsv from the tools' types")

// listTools returns a server's reply to tools/list in one version of the protocol.
func listTools(t *testing.T, version string, tools []mcp.Tool) []byte {
	t.Helper()
	requests := `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":%q}}
		{"jsonrpc":"2.0","id":2,"method":"tools/list"}`
	if version == "2026-07-28" {
		requests = `{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{"_meta":{` +
			`"io.modelcontextprotocol/protocolVersion":%q,` +
			`"io.modelcontextprotocol/clientCapabilities":{}}}}`
	}
	server := mcp.Server{Tools: func() []mcp.Tool { return tools }}
	var out bytes.Buffer
	in := strings.NewReader(fmt.Sprintf(requests, version))
	if err := server.Serve(t.Context(), in, &out); err != nil {
		t.Fatal(err)
	}
	replies := bytes.Split(bytes.TrimSpace(out.Bytes()), []byte("\n"))
	list := replies[len(replies)-1]
	if !bytes.Contains(list, []byte(`"inputSchema":{`)) {
		t.Fatalf("version %s listed no tools: %s", version, list)
	}
	return list
}

func everyTool() []mcp.Tool { return new(toolbox).tools(true, true) }

func TestStoredSchemasMatchTheTypes(t *testing.T) {
	var reply struct {
		Result struct {
			Tools []struct {
				Name                      string
				InputSchema, OutputSchema json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(listTools(t, "2025-11-25", everyTool()), &reply); err != nil {
		t.Fatal(err)
	}
	var derived bytes.Buffer
	for _, tool := range reply.Result.Tools {
		fmt.Fprintf(&derived, "%s\t%s\t%s\n", tool.Name, tool.InputSchema, tool.OutputSchema)
	}
	if *update {
		if err := os.WriteFile("schemas.tsv", derived.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if derived.String() != storedSchemas {
		t.Error("schemas.tsv differs from the tools' types. Run: go generate ./mcp/tools")
	}
}

func TestStoredSchemasChangeNoToolList(t *testing.T) {
	stored := withStoredSchemas(everyTool())
	for _, tool := range stored {
		if tool.InputSchema == "" || tool.OutputSchema == "" {
			t.Errorf("%s lacks a stored schema", tool.Name)
		}
	}
	versions := []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"}
	for _, version := range versions {
		if !bytes.Equal(listTools(t, version, stored), listTools(t, version, everyTool())) {
			t.Errorf("version %s gets another list with the stored schemas", version)
		}
	}
}
