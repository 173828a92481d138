package mcp

import (
	"context"
	"encoding/json"
	"slices"
)

// Protocol versions are dates, so they compare as strings.
const (
	statelessVersion       = "2026-07-28"
	versionWithBatches     = "2025-03-26"
	versionWithAnnotations = "2025-03-26"
	versionWithStructure   = "2025-06-18" // structured results, titles and forms
)

// The keys of _meta in the stateless era.
const (
	metaPrefix       = "io.modelcontextprotocol/"
	metaVersion      = metaPrefix + "protocolVersion"
	metaCapabilities = metaPrefix + "clientCapabilities"
	metaServerInfo   = metaPrefix + "serverInfo"
)

// legacyVersions are the versions that open with initialize, newest first.
var legacyVersions = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// peer is what is known of the client that sent a request.
type peer struct {
	version      string
	capabilities object
}

func (p peer) stateless() bool { return p.version == statelessVersion }

// showsForms reports whether the client can show a form. In the protocol, an empty
// elicitation capability stands for forms alone.
func (p peer) showsForms() bool {
	elicitation := p.capabilities.child("elicitation")
	return p.version >= versionWithStructure && elicitation != nil &&
		(len(elicitation) == 0 || elicitation.has("form"))
}

// identify returns the version and capabilities that apply to a request: those in its
// _meta if it is stateless, and otherwise those that initialize gave.
func (c *conn) identify(m message) (peer, *response) {
	meta := m.params.child("_meta")
	if meta[metaVersion] == nil && m.method != "server/discover" {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.legacy, nil
	}
	p := peer{meta.text(metaVersion), meta.child(metaCapabilities)}
	if p.version != "" && !p.stateless() {
		const text = "unsupported protocol version; earlier ones open with initialize"
		refusal := failure(m.id, codeUnsupportedVersion, text)
		refusal.Error.Data = fields{"supported": supportedVersions(), "requested": p.version}
		return p, refusal
	}
	if p.version == "" || p.capabilities == nil {
		const text = "_meta needs " + metaVersion + " and " + metaCapabilities
		return p, failure(m.id, codeInvalidParams, text)
	}
	return p, nil
}

func supportedVersions() []any {
	versions := []any{statelessVersion}
	for _, version := range legacyVersions {
		versions = append(versions, version)
	}
	return versions
}

func (c *conn) handleRequest(ctx context.Context, m message, reply func(*response)) {
	p, refusal := c.identify(m)
	switch {
	case refusal != nil:
		reply(refusal)
	case m.method == "initialize" && !p.stateless():
		reply(c.success(p, m.id, c.initialize(m.params)))
	case m.method == "ping" && !p.stateless():
		reply(c.success(p, m.id, fields{}))
	case m.method == "server/discover":
		result := c.introduction()
		result["supportedVersions"] = supportedVersions()
		reply(c.success(p, m.id, uncached(p, result)))
	case m.method == "tools/list":
		var tools []any
		for _, tool := range c.server.Tools() {
			tools = append(tools, tool.describe(p.version))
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

// introduction returns the fields that initialize and server/discover have in common.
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

// success wraps a result in a response, adding the fields that the stateless era requires.
func (c *conn) success(p peer, id json.RawMessage, result fields) *response {
	if p.stateless() {
		if result["resultType"] == nil {
			result["resultType"] = "complete"
		}
		result["_meta"] = fields{metaServerInfo: c.serverInfo()}
	}
	return &response{JSONRPC: "2.0", ID: id, Result: result}
}

// uncached tells a stateless client not to cache a result. Codex loads no tools from
// a list that lacks these fields.
func uncached(p peer, result fields) fields {
	if p.stateless() {
		result["ttlMs"], result["cacheScope"] = 0, "private"
	}
	return result
}
