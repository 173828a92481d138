module codex-grok-mcp

go 1.26.0

toolchain go1.26.8

require (
	golang.org/x/crypto v0.62.0
	golang.org/x/sys v0.51.0
	golang.org/x/term v0.49.0
)
