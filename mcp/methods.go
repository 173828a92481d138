package mcp

import (
	"context"
	"encoding/json"
	"slices"
)

// Versions are dates, so they compare as strings.
const (
	modernVersion          = "2026-07-28"
	versionWithBatches     = "2025-03-26"
	versionWithAnnotations = "2025-03-26"
	versionWithStructure   = "2025-06-18" // also titles and forms

	metaPrefix = "io.modelcontextprotocol/"
)

var legacyVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// fields is a JSON object under construction.
type fields = map[string]any

// peer is what is known of the client that sent a request.
type peer struct {
	version      string
	capabilities object
}

func (p peer) modern() bool { return p.version == modernVersion }

func (p peer) showsForms() bool {
	elicitation := p.capabilities.child("elicitation")
	return p.version >= versionWithStructure && elicitation != nil &&
		(len(elicitation) == 0 || elicitation.has("form"))
}

// identify picks the era for one request.
func (c *conn) identify(m message) (peer, *response) {
	meta := m.params.child("_meta")
	if meta[metaPrefix+"protocolVersion"] == nil && m.method != "server/discover" {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.legacy, nil
	}
	p := peer{meta.text(metaPrefix + "protocolVersion"), meta.child(metaPrefix + "clientCapabilities")}
	if p.version != "" && !p.modern() {
		refusal := failure(m.id, codeUnsupportedVersion, "unsupported protocol version; earlier ones open with initialize")
		refusal.Error.Data = fields{"supported": supportedVersions(), "requested": p.version}
		return p, refusal
	}
	if p.version == "" || p.capabilities == nil {
		return p, failure(m.id, codeInvalidParams, "_meta needs "+metaPrefix+"protocolVersion and "+metaPrefix+"clientCapabilities")
	}
	return p, nil
}

func supportedVersions() []string { return append([]string{modernVersion}, legacyVersions...) }

func (c *conn) handleRequest(ctx context.Context, m message, reply func(*response)) {
	p, refusal := c.identify(m)
	switch {
	case refusal != nil:
		reply(refusal)
	case m.method == "initialize" && !p.modern():
		reply(c.success(p, m.id, c.initialize(m.params)))
	case m.method == "ping" && !p.modern():
		reply(c.success(p, m.id, fields{}))
	case m.method == "server/discover":
		result := c.introduction()
		result["supportedVersions"] = supportedVersions()
		reply(c.success(p, m.id, uncached(p, result)))
	case m.method == "tools/list":
		tools, outputs := []fields{}, outputSchemas{}
		for _, tool := range c.server.Tools() {
			tools = append(tools, tool.describe(p.version, outputs))
		}
		reply(c.success(p, m.id, uncached(p, fields{"tools": tools})))
	case m.method == "tools/call":
		c.startCall(ctx, p, m, reply)
	case m.method == "prompts/list":
		reply(c.success(p, m.id, uncached(p, c.listPrompts(p))))
	case m.method == "prompts/get":
		reply(c.getPrompt(p, m))
	default:
		reply(failure(m.id, codeUnknownMethod, "unknown method "+excerpt(m.method)))
	}
}

func (c *conn) initialize(params object) fields {
	p := peer{params.text("protocolVersion"), params.child("capabilities")}
	if !slices.Contains(legacyVersions, p.version) {
		p.version = legacyVersions[0]
	}
	c.mu.Lock()
	c.legacy = p
	c.mu.Unlock()
	result := c.introduction()
	result["protocolVersion"] = p.version
	result["serverInfo"] = c.serverInfo()
	return result
}

func (c *conn) introduction() fields {
	capabilities := fields{"tools": fields{}, "experimental": fields{sandboxMeta: fields{}}}
	if len(c.server.Prompts) > 0 {
		capabilities["prompts"] = fields{}
	}
	return fields{"capabilities": capabilities, "instructions": c.server.Instructions}
}

func (c *conn) serverInfo() fields {
	return fields{"name": c.server.Name, "version": c.server.Version}
}

func (c *conn) success(p peer, id json.RawMessage, result fields) *response {
	if p.modern() {
		if result["resultType"] == nil {
			result["resultType"] = "complete"
		}
		result["_meta"] = fields{metaPrefix + "serverInfo": c.serverInfo()}
	}
	return &response{JSONRPC: "2.0", ID: id, Result: result}
}

// uncached adds the caching fields without which Codex loads no tools.
func uncached(p peer, result fields) fields {
	if p.modern() {
		result["ttlMs"], result["cacheScope"] = 0, "private"
	}
	return result
}
