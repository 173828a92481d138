package grokcli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// Version returns the version that binary reports, and fails unless it is xAI's CLI.
// The binary is not given the login.
func Version(ctx context.Context, cfg Config, binary string) (string, error) {
	b, err := open(cfg, binary, "")
	if err != nil {
		return "", err
	}
	defer b.Close()
	lines, err := b.query(ctx, "--version")
	const versionPattern = `^grok (\d+\.\d+\.\d+[\w.+-]{0,32} \([0-9a-f]{7,40}\))`
	version := submatch(versionPattern, strings.Join(lines, "\n"))
	if version != "" || ctx.Err() != nil {
		return version, err
	}
	return "", model.Fail(model.CodeCLINotFound,
		"The program named grok does not answer --version as xAI's CLI does. "+
			"Install xAI's ("+installCommand+"), or set GROK_MCP_BIN to its path.")
}

const (
	oldestServed = "1.0.13" // xAI answers HTTP 426 to older versions
	tested       = "1.0.41"
)

// JudgeVersion fails for a version that xAI refuses, and warns of one that is
// older than the one tested.
func JudgeVersion(version string) (warning string, err error) {
	switch {
	case isOlder(version, oldestServed):
		return "", model.Fail(model.CodeCLIFailed,
			"This is grok "+version+", and xAI serves nothing before "+oldestServed+". "+
				updateAdvice)
	case isOlder(version, tested):
		return "This is older than " + tested + ", the version that is tested. " + updateAdvice, nil
	}
	return "", nil
}

func isOlder(version, than string) bool {
	numbers := func(text string) []int {
		n := make([]int, 3)
		fmt.Sscanf(text, "%d.%d.%d", &n[0], &n[1], &n[2]) // Version has checked the form
		return n
	}
	return slices.Compare(numbers(version), numbers(than)) < 0
}

// Models lists the models of the signed-in account.
func (b *Backend) Models(ctx context.Context) ([]model.Info, error) {
	// Ask twice: while the CLI refreshes an expired login, it says that it is signed out.
	for range 2 {
		lines, err := b.query(ctx, "models")
		if err != nil {
			return nil, err
		}
		if len(lines) > 0 && strings.Contains(lines[0], "not authenticated") {
			continue
		}
		var models []model.Info
		for _, line := range lines {
			words := strings.Fields(line)
			isListItem := len(words) > 1 && (words[0] == "*" || words[0] == "-")
			if isListItem && model.IsGrok(words[1]) {
				models = append(models, model.Info{ID: words[1]})
			}
		}
		slices.SortFunc(models, func(a, b model.Info) int { return strings.Compare(a.ID, b.ID) })
		return models, nil
	}
	return nil, classify("not signed in", false)
}

// query runs a command of the CLI that calls no model.
func (b *Backend) query(ctx context.Context, command string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var lines []string
	exit, err := b.run(ctx, []string{command}, func() {}, func(line []byte) error {
		if len(lines) < 1000 {
			lines = append(lines, string(line))
		}
		return nil
	})
	if err != nil || exit != 0 {
		return nil, model.Fail(model.CodeCLIFailed,
			"`grok "+command+"` failed or took over 30 s. Run it yourself to see why.")
	}
	return lines, nil
}
