package harness

import "codex-grok-mcp/tests/internal/standin"

// UseAPI starts a model stand-in with the given script, and chooses the API
// backend with its address and key.
func (h *Home) UseAPI(replies ...standin.Reply) *standin.Server {
	model := standin.New(replies...)
	h.t.Cleanup(model.Close)
	h.Setenv("GROK_MCP_BACKEND", "api")
	h.Setenv("GROK_BASE_URL", model.URL+"/v1")
	h.Setenv("XAI_API_KEY", standin.APIKey)
	return model
}
