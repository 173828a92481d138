package ask

import (
	"errors"
	"net/http"
	"time"

	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/xai"
)

// DefaultModel is used when no setting or input names one.
const DefaultModel = "grok-4.6"

// The ways to reach Grok.
const (
	BackendCLI = "cli"
	BackendAPI = "api"
)

// The accounts that the backends bill.
const allowance, apiCredit = "grok_account_allowance", "xai_api_credit"

// Efforts lists the reasoning efforts that some Grok model takes.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh"} }

// IsModel reports whether id has the form of a Grok model id.
func IsModel(id string) bool { return model.IsGrok(id) }

// Settings is all that this package knows of its surroundings. It reads no
// environment variable or settings file itself.
type Settings struct {
	Backend       string
	Model, Effort string
	Timeout       time.Duration // for a whole question
	IdleTimeout   time.Duration // between two signs of life; 0 for a limit that grows with effort

	Profile    string // for jobs; empty for Model at low effort
	JobTimeout time.Duration
	MaxJobs    int
	MaxCostUSD float64 // after which a job starts no further round; 0 for no limit
	StateDir   string
	// Worker is the command that calls Work, with a job's id as one more argument.
	Worker []string

	Binary   string // the Grok CLI; empty to search for it
	AuthPath string // its login file; empty for the usual place
	KeyFile  string // the API key, unless Environ has one

	Proxy  string // the URL of a proxy for https; empty for the one in HTTPS_PROXY
	CAFile string // PEM certificates to trust beside the system's

	Home, TempDir string
	Environ       []string

	cacheKey string // a worker's, for its conversation
}

// IsProxy reports whether text will do for Settings.Proxy.
func IsProxy(text string) bool {
	_, ok := network.ParseProxy(text)
	return ok
}

// Transport returns a new transport that uses Proxy and CAFile, or nil if
// net/http's defaults would do the same.
func (s Settings) Transport() (*http.Transport, error) {
	if s.network().IsDefault() {
		return nil, nil
	}
	return s.network().Transport()
}

func (s Settings) network() network.Config {
	return network.Config{Proxy: s.Proxy, CAFile: s.CAFile, Environ: s.Environ}
}

func (s Settings) cli() grokcli.Config {
	return grokcli.Config{
		Binary: s.Binary, AuthPath: s.AuthPath, Home: s.Home, TempDir: s.TempDir, Environ: s.Environ,
		Proxy: s.Proxy, CAFile: s.CAFile, CacheKey: s.cacheKey,
	}
}

func (s Settings) api() xai.Config {
	return xai.Config{KeyFile: s.KeyFile, Environ: s.Environ, Network: s.network(), CacheKey: s.cacheKey}
}

func (s Settings) host() repo.Host { return repo.Host{Environ: s.Environ, TempDir: s.TempDir} }

func (s Settings) usageBoundary() string {
	if s.Backend == BackendAPI {
		return apiCredit
	}
	return allowance
}

// open never falls back from one backend to the other: they bill different accounts.
func (s Settings) open() (model.Backend, error) {
	if s.Backend == BackendAPI {
		return xai.Open(s.api())
	}
	backend, err := grokcli.Open(s.cli())
	return backend, s.mentionAPI(err)
}

// mentionAPI tells someone who has a key and no CLI how to use it.
func (s Settings) mentionAPI(err error) error {
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code == model.CodeCLINotFound && xai.HasKey(s.api()) {
		return model.Fail(failure.Code, failure.Message+" An API key is set: to bill that instead, set GROK_MCP_BACKEND=api.")
	}
	return err
}

// Variables names what this package reads of Environ for the API.
func Variables() []string { return append(xai.KeyVariables(), "GROK_BASE_URL") }
