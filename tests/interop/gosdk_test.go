package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestGoSDKOnEveryProtocolVersion(t *testing.T) {
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			model := home.UseGrok(grokBinary(t))
			client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, nil)
			transport := &mcp.CommandTransport{Command: home.Command(harness.Binary(t, harness.Server))}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer session.Close()
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Fatalf("negotiated %s", got)
			}

			list, err := session.ListTools(t.Context(), nil)
			if err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"grok_ask", "grok_bridge_status"} {
				if !slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == name }) {
					t.Errorf("%s is not listed", name)
				}
			}

			if blank, text := askThroughSDK(t, session, " "); !blank.IsError || blank.StructuredContent != nil {
				t.Errorf("a blank prompt gave %q, %+v", text, blank)
			}
			answer, text := askThroughSDK(t, session, "Say hello.")
			if answer.IsError || !strings.Contains(text, standin.Greeting) {
				t.Errorf("answer = %q", text)
			}
			structured, _ := answer.StructuredContent.(map[string]any)
			if version >= "2025-06-18" && structured["text"] != standin.Greeting {
				t.Errorf("structuredContent = %v", structured)
			}
			if got := len(model.Prompts()); got != 1 {
				t.Errorf("the model got %d prompts, want 1", got)
			}
			if err := session.Close(); err != nil {
				t.Errorf("the server did not exit cleanly: %v", err)
			}
		})
	}
}

func askThroughSDK(t *testing.T, session *mcp.ClientSession, prompt string) (result *mcp.CallToolResult, text string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "grok_ask", Arguments: harness.Object{"prompt": prompt}})
	if err != nil {
		t.Fatal(err)
	}
	for _, item := range result.Content {
		text += item.(*mcp.TextContent).Text
	}
	return result, text
}
