// Package settings reads and stores the settings of codex-grok-mcp. No other
// package reads them: the commands load them here, and hand each part of the
// program what it needs.
//
// FindDirs locates our directories, and Load returns the settings for one call.
// Load takes each setting in the table that All returns from the first of these
// places where it is not blank:
//
//  1. The environment, such as GROK_MCP_MODEL.
//  2. The settings file, which UpdateFile writes. The file exists because Codex
//     may start the server with almost none of the user's environment.
//  3. The setting's default.
//
// Nothing is cached, so a server that runs for days sees a change at its next
// call. A wrong value is an error, and never falls back to the default.
//
// The only secret in a setting is the password that a proxy's URL may hold, and
// that URL can be pasted into the wrong setting. Errors therefore say what is
// expected without quoting the value, and Setting.Redact masks a value for display.
package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask"
)

const (
	variablePrefix       = "GROK_MCP_"
	proxyVariable        = "GROK_MCP_PROXY"
	caFileVariable       = "GROK_MCP_CA_FILE"
	sessionsOnlyVariable = "GROK_MCP_SESSIONS_ONLY"
)

// values holds the parsed value of every setting.
type values struct {
	ask.Settings
	sessionsOnly bool
}

// A Setting is one row of the table of settings.
type Setting struct {
	// Variable is the environment variable, and also the key in the settings file.
	Variable string
	// About describes the setting and its default, for `config`.
	About string
	// IsPath is true if the value names a file.
	IsPath bool

	// parse stores text in v. Its error completes the sentence "NAME must be ...".
	parse func(v *values, text string) error
}

// All returns the table of settings, in the order in which `config` lists them.
func All() []Setting {
	return []Setting{{
		Variable: "GROK_MCP_BACKEND",
		About:    "cli uses the Grok CLI's login, and api an xAI API key (default cli)",
		parse: func(v *values, text string) error {
			return ParseChoice(&v.Backend, text, ask.BackendCLI, ask.BackendAPI)
		},
	}, {
		Variable: "GROK_MCP_MODEL",
		About:    "the model (default " + ask.DefaultModel + ")",
		parse:    func(v *values, text string) error { return ParseModel(&v.Model, text) },
	}, {
		Variable: "GROK_MCP_EFFORT",
		About:    "the reasoning effort of a plain question (default: the model's own)",
		parse: func(v *values, text string) error {
			return ParseChoice(&v.Effort, text, ask.Efforts()...)
		},
	}, {
		Variable: "GROK_MCP_TIMEOUT_MS",
		About: "time limit of a question " +
			"(default 180000, or 600000 where the client waits that long)",
		parse: func(v *values, text string) error {
			return parseMilliseconds(&v.Timeout, text, 5000, 600_000)
		},
	}, {
		Variable: "GROK_MCP_IDLE_TIMEOUT_MS",
		About:    "how long Grok may be silent (default 180000 to 600000, by effort)",
		parse: func(v *values, text string) error {
			return parseMilliseconds(&v.IdleTimeout, text, 1000, 3_600_000)
		},
	}, {
		Variable: "GROK_MCP_PROFILE",
		About: "fast, thrifty or deep, for reviews, consults and patches " +
			"(default: the model at low effort)",
		parse: func(v *values, text string) error {
			return ParseChoice(&v.Profile, text, ask.Profiles()...)
		},
	}, {
		Variable: "GROK_MCP_JOB_TIMEOUT_MS",
		About:    "time limit of a review, consult or patch (default 1200000)",
		parse: func(v *values, text string) error {
			return parseMilliseconds(&v.JobTimeout, text, 1000, 14_400_000)
		},
	}, {
		Variable: "GROK_MCP_MAX_JOBS",
		About:    "how many reviews, consults and patches run at once (default 4)",
		parse: func(v *values, text string) (err error) {
			v.MaxJobs, err = strconv.Atoi(text)
			return Expect(err == nil && 1 <= v.MaxJobs && v.MaxJobs <= 64, "a number from 1 to 64")
		},
	}, {
		Variable: "GROK_MCP_MAX_COST_USD",
		About:    "the cost after which a job starts no further round (default: none)",
		parse: func(v *values, text string) (err error) {
			v.MaxCostUSD, err = strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
			inRange := 0 < v.MaxCostUSD && v.MaxCostUSD <= 1e6
			return Expect(err == nil && inRange, "a number of dollars above 0, such as 0.50")
		},
	}, {
		Variable: "GROK_MCP_API_KEY_FILE",
		About:    "a private file that holds the API key (XAI_API_KEY wins)",
		IsPath:   true,
		parse: func(v *values, text string) error {
			v.KeyFile = text
			looksLikeKey := strings.Contains(text, "xai-") && len(filepath.Base(text)) > 40
			return Expect(!looksLikeKey, "the path of a file that holds the key, not the key")
		},
	}, {
		Variable: "GROK_MCP_BIN",
		About:    "the Grok CLI (default ~/.grok/bin/grok, then PATH)",
		IsPath:   true,
		parse: func(v *values, text string) error {
			v.Binary = text
			return Expect(filepath.IsAbs(text), "an absolute path")
		},
	}, {
		Variable: "GROK_MCP_AUTH_PATH",
		About:    "the Grok CLI's login file (default auth.json in GROK_HOME or ~/.grok)",
		IsPath:   true,
		parse: func(v *values, text string) error {
			v.AuthPath = text
			return nil
		},
	}, {
		Variable: proxyVariable,
		About:    "the proxy for xAI, the relay and webhooks (default HTTPS_PROXY)",
		parse: func(v *values, text string) error {
			v.Proxy = text
			return Expect(ask.IsProxy(text), "http://HOST:PORT or "+
				"http://USER:PASSWORD@HOST:PORT, with a password's punctuation percent-encoded")
		},
	}, {
		Variable: caFileVariable,
		About:    "a PEM file of certificate authorities to trust beside the system's",
		IsPath:   true,
		parse: func(v *values, text string) error {
			v.CAFile = text
			return Expect(filepath.IsAbs(text), "an absolute path")
		},
	}, {
		Variable: sessionsOnlyVariable,
		About: "1 refuses to reach the Bots in classic mode, " +
			"which lacks forward secrecy (default 0)",
		parse: func(v *values, text string) error { return parseBool(&v.sessionsOnly, text) },
	}}
}

// Find returns the setting with that name or variable, in upper or lower case.
func Find(name string) (Setting, bool) {
	name = strings.ToUpper(strings.ReplaceAll(strings.TrimSpace(name), "-", "_"))
	for _, s := range All() {
		if s.Variable == name || s.Variable == variablePrefix+name {
			return s, true
		}
	}
	return Setting{}, false
}

// Name is what `config` calls the setting: GROK_MCP_TIMEOUT_MS is timeout-ms.
func (s Setting) Name() string {
	name := strings.TrimPrefix(s.Variable, variablePrefix)
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

// Normalize trims a value and expands "~/" in a path. No shell has done that for
// a value that was typed into a file or a client's form.
func (s Setting) Normalize(text, home string) string {
	text = strings.TrimSpace(text)
	if rest, ok := strings.CutPrefix(text, "~/"); ok && s.IsPath {
		return filepath.Join(home, rest)
	}
	return text
}

// Check returns nil if text is fit to be stored. Otherwise its error completes the
// sentence "NAME must be ...". It refuses a URL with a password as a path, which
// would otherwise be saved as a file's name in the working directory.
func (s Setting) Check(text string) error {
	if s.IsPath && mayHoldPassword(text) {
		if _, err := os.Stat(text); err != nil { // a real file may have ":" and "@" in its path
			return errors.New("the path of a file, not a URL")
		}
	}
	return s.parse(new(values), text)
}

// Redact returns a value of the setting as it may be printed.
func (s Setting) Redact(text string) string {
	if s.Variable == proxyVariable || mayHoldPassword(text) {
		return RedactURL(text)
	}
	return text
}

// mayHoldPassword reports whether text has the ":" and the later "@" of
// USER:PASSWORD@HOST. It requires no scheme, since people leave that out, and
// since making a URL into an absolute path destroys its "://".
func mayHoldPassword(text string) bool {
	_, afterColon, _ := strings.Cut(text, ":")
	return strings.Contains(afterColon, "@")
}

// RedactURL masks the user name and password of a URL. It does not parse the URL,
// because a malformed one must be masked as well.
func RedactURL(url string) string {
	at := strings.LastIndex(url, "@")
	if at < 0 {
		return url
	}
	for _, scheme := range []string{"http://", "https://"} {
		if strings.HasPrefix(url, scheme) {
			return scheme + "[masked]" + url[at:]
		}
	}
	return "[masked]" + url[at:]
}

// Expect returns nil if ok is true. Otherwise it returns the error of a setting's
// or a flag's parser, in which what completes the sentence "NAME must be ...".
func Expect(ok bool, what string) error {
	if !ok {
		return errors.New(what)
	}
	return nil
}

// ParseModel stores text, and fails unless it has the form of a Grok model's id.
func ParseModel(into *string, text string) error {
	*into = text
	return Expect(ask.IsModel(text), "a Grok model id such as "+ask.DefaultModel)
}

// ParseChoice stores text in lower case, and fails unless it is one of the choices.
func ParseChoice(into *string, text string, choices ...string) error {
	*into = strings.ToLower(text)
	return Expect(slices.Contains(choices, *into), "one of "+strings.Join(choices, ", "))
}

func parseBool(into *bool, text string) error {
	text = strings.ToLower(text)
	*into = slices.Contains([]string{"1", "true", "yes", "on"}, text)
	return Expect(*into || slices.Contains([]string{"0", "false", "no", "off"}, text), "1 or 0")
}

func parseMilliseconds(into *time.Duration, text string, low, high uint64) error {
	n, err := strconv.ParseUint(text, 10, 32)
	*into = time.Duration(n) * time.Millisecond
	return Expect(err == nil && low <= n && n <= high,
		fmt.Sprintf("a number of milliseconds from %d to %d, in digits only", low, high))
}
