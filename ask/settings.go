package ask

import (
	"time"

	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
)

// DefaultModel is used when no setting or input names one.
const DefaultModel = "grok-4.6"

// Efforts lists the reasoning efforts that some Grok model takes.
func Efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh"} }

// IsModel reports whether id has the form of a Grok model id.
func IsModel(id string) bool { return model.IsGrok(id) }

// Settings is all that this package knows of its surroundings. It reads no
// environment variable or settings file itself.
type Settings struct {
	Model, Effort string
	Timeout       time.Duration // for a whole question
	IdleTimeout   time.Duration // between two signs of life

	Profile    string // for jobs; empty for Model at low effort
	JobTimeout time.Duration
	MaxJobs    int
	StateDir   string
	// Worker is the command that calls Work, with a job's id as one more argument.
	Worker []string

	Binary   string // the Grok CLI; empty to search for it
	AuthPath string // its login file; empty for the usual place

	Home, TempDir string
	Environ       []string
}

func (s Settings) cli() grokcli.Config {
	return grokcli.Config{Binary: s.Binary, AuthPath: s.AuthPath, Home: s.Home, TempDir: s.TempDir, Environ: s.Environ}
}

func (s Settings) usageBoundary() string { return "grok_account_allowance" }

func (s Settings) open() (model.Backend, error) { return grokcli.Open(s.cli()) }
