package grokcli

import (
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask/internal/network"
)

// extraCAVariable names a file of authorities that the CLI trusts beside its own.
const extraCAVariable = "GROK_EXTRA_CA_BUNDLE"

// environment returns the CLI's whole environment: a private home in dir, switches that
// turn off all but the one model call, and the few variables that are inherited.
func environment(cfg network.Config, dir, login string) []string {
	env := []string{
		"HOME=" + filepath.Join(dir, "home"),
		"GROK_HOME=" + filepath.Join(dir, "home", ".grok"),
		"TMPDIR=" + dir,
		// Despite its name, this turns the check on: no project file loads.
		"GROK_FOLDER_TRUST=1",
		// A retry is paid for again, and its text is glued to the first try's.
		"GROK_MAX_RETRIES=0", "GROK_TURN_TRANSIENT_RETRY=0",
		// No extra model calls.
		"GROK_TURN_SUMMARY=0", "GROK_TITLE_REFRESH=0", "GROK_WORKFLOWS=0", "GROK_MEMORY=0",
		// Nothing uploaded or attached, whatever the server's settings ask for.
		"GROK_STORAGE_MODE=local", "GROK_SESSION_REGISTRY=0", "GROK_MANAGED_MCPS_ENABLED=0",
		"GROK_TELEMETRY_ENABLED=0", "GROK_TELEMETRY_TRACE_UPLOAD=0", "GROK_FEEDBACK_ENABLED=0",
		"GROK_ERROR_REPORTING=0", "GROK_DISABLE_AUTOUPDATER=1",
	}
	if login != "" {
		env = append(env, "GROK_AUTH_PATH="+login)
	}
	for _, entry := range cfg.Environ {
		if name, _, _ := strings.Cut(entry, "="); inherited(name) {
			env = append(env, entry)
		}
	}
	// Of two entries with one name, os/exec keeps the last.
	if proxy, ok := network.ParseProxy(cfg.Proxy); ok {
		env = append(env, "HTTPS_PROXY="+proxy.String(), "https_proxy="+proxy.String())
	}
	if cfg.CAFile != "" {
		env = append(env, extraCAVariable+"="+cfg.CAFile)
	}
	return env
}

// inherited reports whether the CLI gets a variable from our environment. XAI_API_KEY
// must not be added: if the login had expired, the CLI would silently bill that key.
func inherited(name string) bool {
	switch name {
	case "PATH", "LANG", "LANGUAGE", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"NODE_EXTRA_CA_CERTS", extraCAVariable,
		"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY",
		"https_proxy", "http_proxy", "all_proxy", "no_proxy":
		return true
	}
	return strings.HasPrefix(name, "LC_")
}
