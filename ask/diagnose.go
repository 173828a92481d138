package ask

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/grokcli"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/xai"
)

// A Check is one line of a diagnosis. Found says what was found under that Name.
// Warning or Err is set if something is wrong with it.
type Check struct {
	Name    string
	Found   string
	Warning string
	Err     error
}

// Diagnose checks the backend, its credential, the model and git. It sends no prompt.
func Diagnose(ctx context.Context, s Settings) []Check {
	return append(checkBackend(ctx, s), checkGit(ctx, s))
}

// checkGit reports git's version. A missing git is only a warning, since questions and
// the Bots work without it.
func checkGit(ctx context.Context, s Settings) Check {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	version, err := repo.GitVersion(ctx, s.host())
	check := Check{Name: "Git", Found: cmp.Or(version, "not usable")}
	if err != nil {
		check.Warning = "Reviews and consults will fail. " + err.Error()
	}
	return check
}

// checkBackend checks the backend, then the credential, then the model, until one fails.
func checkBackend(ctx context.Context, s Settings) []Check {
	access := checkCLI
	if s.Backend == BackendAPI {
		access = checkKey
	}
	checks := access(ctx, s)
	if slices.ContainsFunc(checks, func(c Check) bool { return c.Err != nil }) {
		return checks
	}
	models, err := Models(ctx, s)
	if checks = append(checks, Check{Name: "Auth", Found: "available", Err: err}); err != nil {
		return checks
	}
	chosen := Check{Name: "Model", Found: s.Model}
	isChosen := func(m Model) bool { return m.ID == s.Model || slices.Contains(m.Aliases, s.Model) }
	if !slices.ContainsFunc(models, isChosen) {
		chosen.Err = model.Fail(model.CodeModelUnavailable,
			"This account has no model "+s.Model+". "+
				"Choose one with `codex-grok-mcp config set model ID`.")
	}
	return append(checks, chosen, Check{Name: "Available", Found: model.IDs(models)})
}

func checkKey(ctx context.Context, s Settings) []Check {
	check := Check{Name: "API key"}
	backend, err := xai.Open(s.apiConfig())
	if check.Err = err; err == nil {
		defer backend.Close()
		check.Found, check.Err = backend.DescribeKey(ctx)
	}
	return []Check{check}
}

func checkCLI(ctx context.Context, s Settings) []Check {
	binary, err := grokcli.Find(s.cliConfig())
	if err != nil {
		return []Check{{Name: "Grok CLI", Err: s.mentionAPI(err)}}
	}
	version, err := grokcli.Version(ctx, s.cliConfig(), binary)
	checks := []Check{
		{Name: "Grok CLI", Found: "grok " + version, Err: s.mentionAPI(err)},
		{Name: "Grok CLI path", Found: binary},
	}
	if err != nil {
		return checks
	}
	checks[0].Warning, checks[0].Err = grokcli.JudgeVersion(version)
	if isNodeScript(binary) {
		checks[1].Warning = "This is npm's shim, which adds seconds to every question. " +
			"Run `grok --version` once, which unpacks the native binary into ~/.grok/bin, " +
			"and unset GROK_MCP_BIN."
	}
	policies := []string{"/etc/grok/managed_config.toml", "/etc/claude-code/managed-settings.json"}
	for _, policy := range policies {
		if _, err := os.Stat(policy); err == nil {
			checks = append(checks, Check{
				Name: "Administrator policy", Found: policy,
				Warning: "The Grok CLI obeys this file even in its private home, " +
					"hooks and MCP servers included. Review it.",
			})
		}
	}
	return checks
}

// A Model describes a model that a backend offers. Only its ID is always known.
type Model = model.Info

// Models lists the models that the account can use on s.Backend. It sends no prompt.
func Models(ctx context.Context, s Settings) ([]Model, error) {
	backend, err := s.openBackend()
	if err != nil {
		return nil, err
	}
	defer backend.Close()
	return backend.Models(ctx)
}

func isNodeScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 128))
	first, _, _ := strings.Cut(string(start), "\n")
	return strings.HasPrefix(first, "#!") && strings.Contains(first, "node")
}
