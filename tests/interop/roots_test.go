//lint:file-ignore SA1019 The SDK has deprecated roots, which Claude Code and Gemini CLI still offer.

package interop

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestRootsThroughTheGoSDK(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			home := harness.NewHome(t)
			home.UseAPI(standin.Reply{Text: `{"answer":"Read."}`})
			repos := map[string]*harness.Repo{}
			for _, name := range []string{"work", "first root", "added"} {
				repos[name] = home.NewRepo(name)
				repos[name].Write("file.go", "package a\n")
			}
			uri := func(name string) string { return "file://" + strings.ReplaceAll(repos[name].Dir, " ", "%20") }
			client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, nil)
			client.AddRoots(&mcp.Root{URI: uri("first root")})
			transport := &mcp.CommandTransport{Command: home.Command(harness.Binary(t, harness.Server))}
			session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			harness.Must(t, err)
			defer session.Close()
			want := func(tool string, arguments harness.Object, part string) {
				t.Helper()
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
				harness.Must(t, err)
				if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, part) {
					t.Errorf("%s %v: want %q in %s", tool, arguments, part, text)
				}
			}
			preview := func(path string) harness.Object { return harness.Object{"preview": true, "path": path} }
			want("grok_review", preview(""), repos["first root"].Dir)
			want("grok_review", preview(repos["added"].Dir), "[OUTSIDE_WORKSPACE]")

			client.AddRoots(&mcp.Root{URI: uri("work")}) // the SDK lists them in order of their URIs
			want("grok_review", preview(repos["work"].Dir), repos["work"].Dir)
			want("grok_consult", harness.Object{"question": "Why?", "files": []string{repos["work"].Path("file.go")}}, "Read.")
			want("grok_consult", harness.Object{"question": "Why?", "files": []string{repos["added"].Path("file.go")}}, "[OUTSIDE_WORKSPACE]")

			client.RemoveRoots(uri("first root"), uri("work"))
			want("grok_review", preview(repos["added"].Dir), repos["added"].Dir)
		})
	}
}
