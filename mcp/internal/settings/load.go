package settings

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"codex-grok-mcp/ask"
)

// Load returns the settings of a process that has the given environment.
// clientTimeout is how long that process's caller will wait for a result.
//
// The directories and the environment in the result are valid even when Load
// fails, so a command that never calls Grok can ignore the error.
func Load(dirs Dirs, environ []string, clientTimeout time.Duration) (ask.Settings, error) {
	self, _ := os.Executable() // if this fails, starting a job reports the failure
	v := values{Settings: ask.Settings{
		Backend:    ask.BackendCLI,
		Model:      ask.DefaultModel,
		Timeout:    3 * time.Minute,
		JobTimeout: 20 * time.Minute,
		MaxJobs:    4,
		StateDir:   dirs.State,
		Worker:     []string{self, ask.WorkerCommand},
		Home:       dirs.Home,
		TempDir:    os.TempDir(),
		Environ:    environ,
	}}
	if clientTimeout > 10*time.Minute {
		v.Timeout = 10 * time.Minute
	}
	stored, err := ReadFile(dirs.Config)
	if err == nil {
		err = v.load(dirs.Home, environ, stored, All()...)
	}
	return v.Settings, err
}

// SessionsOnly reports whether the Bots must not be reached in classic mode. It
// parses no other setting, so that a wrong model does not cut off the Bots.
func SessionsOnly(dirs Dirs, environ []string) (bool, error) {
	stored, err := ReadFile(dirs.Config)
	if err != nil {
		return false, err
	}
	var v values
	sessionsOnly, _ := Find(sessionsOnlyVariable)
	err = v.load(dirs.Home, environ, stored, sessionsOnly)
	return v.sessionsOnly, err
}

// Transport returns the HTTP transport for the Bots' client, or nil if the default
// one will do. It parses only the proxy and the CA file, and uses the environment
// alone if the settings file cannot be read, so that an unrelated mistake does not
// cut off the Bots.
func Transport(dirs Dirs, environ []string) (*http.Transport, error) {
	v := values{Settings: ask.Settings{Environ: environ}}
	stored, _ := ReadFile(dirs.Config)
	proxy, _ := Find(proxyVariable)
	caFile, _ := Find(caFileVariable)
	if err := v.load(dirs.Home, environ, stored, proxy, caFile); err != nil {
		return nil, err
	}
	return v.Transport()
}

// load parses the given settings into v, and stops at the first wrong value.
func (v *values) load(home string, environ []string, stored Stored, settings ...Setting) error {
	for _, s := range settings {
		text, source := s.Lookup(environ, stored)
		if source == "" {
			continue
		}
		if err := s.parse(v, s.Normalize(text, home)); err != nil {
			return fmt.Errorf("[CONFIG_INVALID] %s in the %s must be %w. Correct it or unset it.",
				s.Variable, source, err)
		}
	}
	return nil
}

// Lookup returns the setting's text and its source, which is "environment" or
// "settings file". Both are empty if the setting is not set.
func (s Setting) Lookup(environ []string, stored Stored) (text, source string) {
	if text = getenv(environ, s.Variable); strings.TrimSpace(text) != "" {
		return text, "environment"
	}
	if text = stored[s.Variable]; strings.TrimSpace(text) != "" {
		return text, "settings file"
	}
	return "", ""
}

func getenv(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// ForwardedVariables lists the environment variables that Codex must be told to
// pass to the server. By default it passes only a few, such as HOME and PATH.
func ForwardedVariables() []string {
	names := []string{
		"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY",
		"https_proxy", "http_proxy", "all_proxy", "no_proxy", "SSL_CERT_DIR",
		"GROK_HOME", "GROK_EXTRA_CA_BUNDLE",
	}
	for _, s := range All() {
		names = append(names, s.Variable)
	}
	return append(names, ask.Variables()...)
}
