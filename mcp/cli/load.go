package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"codex-grok-mcp/ask"
)

// lookup returns the setting's text and where it came from, or "" for both.
func (s setting) lookup(environ []string, stored map[string]string) (text, source string) {
	if text = getenv(environ, s.name); strings.TrimSpace(text) != "" {
		return text, "environment"
	}
	if text = stored[s.name]; strings.TrimSpace(text) != "" {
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

// load reads the settings as a process with that environment would.
// clientTimeout is how long its caller will wait for a result.
func (c *console) load(environ []string, clientTimeout time.Duration) (values, error) {
	self, _ := os.Executable() // without it, starting a job says so
	v := values{ask: ask.Settings{
		Backend: ask.BackendCLI, Model: ask.DefaultModel, Timeout: 3 * time.Minute,
		JobTimeout: 20 * time.Minute, MaxJobs: 4, StateDir: c.dirs.state, Worker: []string{self, workerCommand},
		Home: c.dirs.home, TempDir: os.TempDir(), Environ: environ,
	}}
	if clientTimeout > 10*time.Minute {
		v.ask.Timeout = 10 * time.Minute
	}
	err := c.apply(&v, environ, settingTable()...)
	return v, err
}

// sessionsOnly reads that setting alone: a wrong model must not cut off the Bots.
func (c *console) sessionsOnly() (bool, error) {
	var v values
	s, _ := findSetting(sessionsOnlySetting)
	err := c.apply(&v, os.Environ(), s)
	return v.sessionsOnly, err
}

func (c *console) apply(v *values, environ []string, settings ...setting) error {
	stored, err := readSettingsFile(c.dirs.config)
	if err != nil {
		return err
	}
	return c.applyStored(v, environ, stored, settings...)
}

func (c *console) applyStored(v *values, environ []string, stored map[string]string, settings ...setting) error {
	for _, s := range settings {
		if text, source := s.lookup(environ, stored); source != "" {
			if err := s.apply(v, s.clean(text, c.dirs.home)); err != nil {
				return fmt.Errorf("[CONFIG_INVALID] %s in the %s must be %w. Correct it or unset it.", s.name, source, err)
			}
		}
	}
	return nil
}

// patient is the client timeout of a person at a terminal.
const patient = 24 * time.Hour

// settings loads the settings for a command.
func (c *console) settings() (values, error) { return c.load(os.Environ(), patient) }

// forwardedVariables names what the server needs of the environment, beyond
// the little that Codex passes on by itself.
func forwardedVariables() []string {
	names := []string{
		"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY",
		"https_proxy", "http_proxy", "all_proxy", "no_proxy", "SSL_CERT_DIR",
		"GROK_HOME", "GROK_EXTRA_CA_BUNDLE",
	}
	for _, s := range settingTable() {
		names = append(names, s.name)
	}
	return append(names, ask.Variables()...)
}
