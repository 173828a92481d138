package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask"
)

const (
	settingPrefix       = "GROK_MCP_"
	sessionsOnlySetting = "GROK_MCP_SESSIONS_ONLY"
)

// values is what the settings add up to.
type values struct {
	ask          ask.Settings
	sessionsOnly bool
}

// A setting can come from the environment or, failing that, the settings file.
// None is a secret, but for the password that a proxy's URL may hold.
type setting struct {
	name   string // the variable
	about  string
	isPath bool
	apply  func(v *values, text string) error // the error says what is expected
}

func settingTable() []setting {
	return []setting{
		{name: "GROK_MCP_BACKEND", about: "cli uses the Grok CLI's login, and api an xAI API key (default cli)", apply: func(v *values, text string) error {
			return oneOf(&v.ask.Backend, text, ask.BackendCLI, ask.BackendAPI)
		}},
		{name: "GROK_MCP_MODEL", about: "the model (default " + ask.DefaultModel + ")", apply: func(v *values, text string) error {
			return modelID(&v.ask.Model, text)
		}},
		{name: "GROK_MCP_EFFORT", about: "the reasoning effort of a plain question (default: the model's own)", apply: func(v *values, text string) error {
			return oneOf(&v.ask.Effort, text, ask.Efforts()...)
		}},
		{name: "GROK_MCP_TIMEOUT_MS", about: "time limit of a question (default 180000, or 600000 where the client waits that long)", apply: func(v *values, text string) error {
			return milliseconds(&v.ask.Timeout, text, 5000, 600_000)
		}},
		{name: "GROK_MCP_IDLE_TIMEOUT_MS", about: "how long Grok may be silent (default 180000 to 600000, by effort)", apply: func(v *values, text string) error {
			return milliseconds(&v.ask.IdleTimeout, text, 1000, 3_600_000)
		}},
		{name: "GROK_MCP_PROFILE", about: "fast, thrifty or deep, for reviews and consults (default: the model at low effort)", apply: func(v *values, text string) error {
			return oneOf(&v.ask.Profile, text, ask.Profiles()...)
		}},
		{name: "GROK_MCP_JOB_TIMEOUT_MS", about: "time limit of a review or consult (default 1200000)", apply: func(v *values, text string) error {
			return milliseconds(&v.ask.JobTimeout, text, 1000, 14_400_000)
		}},
		{name: "GROK_MCP_MAX_JOBS", about: "how many reviews and consults run at once (default 4)", apply: func(v *values, text string) (err error) {
			v.ask.MaxJobs, err = strconv.Atoi(text)
			return expect(err == nil && 1 <= v.ask.MaxJobs && v.ask.MaxJobs <= 64, "a number from 1 to 64")
		}},
		{name: "GROK_MCP_MAX_COST_USD", about: "the cost after which a job starts no further round (default: none)", apply: func(v *values, text string) (err error) {
			v.ask.MaxCostUSD, err = strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
			return expect(err == nil && 0 < v.ask.MaxCostUSD && v.ask.MaxCostUSD <= 1e6, "a number of dollars above 0, such as 0.50")
		}},
		{name: "GROK_MCP_API_KEY_FILE", about: "a private file that holds the API key (XAI_API_KEY wins)", isPath: true, apply: func(v *values, text string) error {
			v.ask.KeyFile = text
			looksLikeKey := strings.Contains(text, "xai-") && len(filepath.Base(text)) > 40
			return expect(!looksLikeKey, "the path of a file that holds the key, not the key")
		}},
		{name: "GROK_MCP_BIN", about: "the Grok CLI (default ~/.grok/bin/grok, then PATH)", isPath: true, apply: func(v *values, text string) error {
			v.ask.Binary = text
			return expect(filepath.IsAbs(text), "an absolute path")
		}},
		{name: "GROK_MCP_AUTH_PATH", about: "the Grok CLI's login file (default auth.json in GROK_HOME or ~/.grok)", isPath: true, apply: func(v *values, text string) error {
			v.ask.AuthPath = text
			return nil
		}},
		{name: proxySetting, about: "the proxy for xAI, the relay and webhooks (default HTTPS_PROXY)", apply: func(v *values, text string) error {
			v.ask.Proxy = text
			return expect(ask.IsProxy(text), "http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with a password's punctuation percent-encoded")
		}},
		{name: caFileSetting, about: "a PEM file of certificate authorities to trust beside the system's", isPath: true, apply: func(v *values, text string) error {
			v.ask.CAFile = text
			return expect(filepath.IsAbs(text), "an absolute path")
		}},
		{name: sessionsOnlySetting, about: "1 refuses to reach the Bots in classic mode, which lacks forward secrecy (default 0)", apply: func(v *values, text string) error {
			return boolean(&v.sessionsOnly, text)
		}},
	}
}

func expect(ok bool, what string) error {
	if !ok {
		return errors.New(what)
	}
	return nil
}

func modelID(into *string, text string) error {
	*into = text
	return expect(ask.IsModel(text), "a Grok model id such as "+ask.DefaultModel)
}

func oneOf(into *string, text string, choices ...string) error {
	*into = strings.ToLower(text)
	return expect(slices.Contains(choices, *into), "one of "+strings.Join(choices, ", "))
}

func boolean(into *bool, text string) error {
	text = strings.ToLower(text)
	*into = slices.Contains([]string{"1", "true", "yes", "on"}, text)
	return expect(*into || slices.Contains([]string{"0", "false", "no", "off"}, text), "1 or 0")
}

func milliseconds(into *time.Duration, text string, low, high uint64) error {
	n, err := strconv.ParseUint(text, 10, 32)
	*into = time.Duration(n) * time.Millisecond
	return expect(err == nil && low <= n && n <= high, fmt.Sprintf("a number of milliseconds from %d to %d, in digits only", low, high))
}

// short is the name that `config` shows: GROK_MCP_TIMEOUT_MS is timeout-ms.
func (s setting) short() string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(s.name, settingPrefix), "_", "-"))
}

// shown is a value as it may be printed.
func (s setting) shown(text string) string {
	if s.name == proxySetting {
		return hideLogin(text)
	}
	return text
}

// findSetting takes either name, in any case.
func findSetting(name string) (setting, bool) {
	name = strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	for _, s := range settingTable() {
		if s.name == name || s.name == settingPrefix+name {
			return s, true
		}
	}
	return setting{}, false
}

// clean undoes what typing a value outside a shell leaves in it.
func (s setting) clean(text, home string) string {
	text = strings.TrimSpace(text)
	if rest, ok := strings.CutPrefix(text, "~/"); ok && s.isPath {
		return filepath.Join(home, rest)
	}
	return text
}
