package ask

import (
	"context"
	"errors"
	"net/http"
	"time"

	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/xai"
)

// DefaultModel is the model for Settings.Model when the user has not chosen one.
const DefaultModel = "grok-4.6"

// Values of Settings.Backend.
const (
	BackendCLI = "cli" // xAI's Grok CLI, with the user's login
	BackendAPI = "api" // xAI's API, with a key
)

// Values of UsageBoundary: the accounts that the two backends bill.
const allowance, apiCredit = "grok_account_allowance", "xai_api_credit"

// Efforts lists the reasoning efforts, lowest first. Not every model accepts all of them.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh"} }

// IsModel reports whether id has the form of a Grok model id.
func IsModel(id string) bool { return model.IsGrok(id) }

// Settings configure the package. It reads no settings file, and takes its variables
// from Environ, except that net/http finds HTTPS_PROXY in the process's own
// environment.
type Settings struct {
	Backend       string        // BackendCLI or BackendAPI
	Model, Effort string        // an empty Effort leaves it to the model; jobs do not use Effort
	Timeout       time.Duration // the limit on a whole question
	IdleTimeout   time.Duration // the limit on silence; 0 for one that grows with the effort

	Profile    string        // the default for jobs; empty for Model at low effort
	JobTimeout time.Duration // the limit on a whole job
	MaxJobs    int           // how many jobs may run at once
	MaxCostUSD float64       // a job starts no round once it has cost this much; 0 for no limit
	StateDir   string        // where jobs, findings and the ledger are stored
	// Worker is the command that calls Work. A job's id is added as its last argument.
	Worker []string

	Binary   string // the path of the Grok CLI; empty to search for it
	AuthPath string // the CLI's login file; empty for the usual place
	KeyFile  string // a file that holds the API key, used if Environ has none

	Proxy  string // the URL of a proxy for https; empty for the one in HTTPS_PROXY
	CAFile string // a file of PEM certificates to trust beside the system's

	Home, TempDir string   // the user's home, and a directory for temporary files
	Environ       []string // the environment, as from os.Environ

	cacheKey string // set by a worker, so that its calls share the service's prompt cache
}

// IsProxy reports whether text is a valid value for Settings.Proxy.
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

func (s Settings) cliConfig() grokcli.Config {
	return grokcli.Config{
		Binary: s.Binary, AuthPath: s.AuthPath, Home: s.Home,
		TempDir: s.TempDir, Environ: s.Environ,
		Proxy: s.Proxy, CAFile: s.CAFile, CacheKey: s.cacheKey,
	}
}

func (s Settings) apiConfig() xai.Config {
	return xai.Config{
		KeyFile:  s.KeyFile,
		Environ:  s.Environ,
		Network:  s.network(),
		CacheKey: s.cacheKey,
	}
}

func (s Settings) host() repo.Host { return repo.Host{Environ: s.Environ, TempDir: s.TempDir} }

func (s Settings) usageBoundary() string {
	if s.Backend == BackendAPI {
		return apiCredit
	}
	return allowance
}

// apiLimit bounds a call to the API that streams nothing, and so shows no sign of life:
// making an image, submitting a video, or one step of a batch.
const apiLimit = 5 * time.Minute

func withAPILimit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, apiLimit, model.Fail(model.CodeTimeout,
		"xAI did not answer within the limit of 5 minutes. Check the network and any proxy."))
}

// openBackend opens s.Backend. It never falls back to the other backend, which would bill
// a different account.
func (s Settings) openBackend() (model.Backend, error) {
	if s.Backend == BackendAPI {
		return xai.Open(s.apiConfig())
	}
	backend, err := grokcli.Open(s.cliConfig())
	return backend, s.mentionAPI(err)
}

// mentionAPI adds a hint to the error for a missing Grok CLI, if the user has an API key.
func (s Settings) mentionAPI(err error) error {
	failure, ok := errors.AsType[*Error](err)
	if ok && failure.Code == model.CodeCLINotFound && xai.HasKey(s.apiConfig()) {
		return model.Fail(failure.Code,
			failure.Message+" An API key is set: to bill that instead, set GROK_MCP_BACKEND=api.")
	}
	return err
}

// Variables returns the names of the variables in Environ that hold the API's key and URL.
func Variables() []string { return append(xai.KeyVariables(), "GROK_BASE_URL") }
