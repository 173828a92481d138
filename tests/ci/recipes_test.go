package ci

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A pipeline runs a YAML recipe of docs/ci.md on a request to merge topic into main.
// Each run has a new home and checkout, and of the last only what the recipe caches.
type pipeline struct {
	manualReader
	recipe string
	cache  string
}

func newPipeline(t *testing.T, marker string) *pipeline {
	t.Parallel()
	m := newManualReader(t)
	m.repo.Write(".gitignore", ".grok-state/\ngrok-quality.json\n")
	m.repo.Commit()
	m.repo.Git("checkout", "--quiet", "-b", "topic")
	return &pipeline{manualReader: m, recipe: harness.Recipe(t, marker, "docs/ci.md")}
}

// checkOut makes a runner with all branches under origin, and ref checked out detached.
func (p *pipeline) checkOut(ref, as string) *harness.Home {
	runner := harness.NewHome(p.t)
	harness.Must(p.t, os.Symlink(harness.Binary(p.t, harness.Server), runner.Path("bin/codex-grok-mcp")))
	runner.Setenv("GROK_BASE_URL", p.model.URL+"/v1")
	runner.Setenv("XAI_API_KEY", standin.APIKey)
	clone := runner.NewRepo("work")
	clone.Git("remote", "add", "origin", "file://"+p.repo.Dir)
	clone.Git("fetch", "--quiet", "origin", "+refs/heads/*:refs/remotes/origin/*", "+"+ref+":"+as)
	clone.Git("checkout", "--quiet", "--detach", as)
	for _, m := range regexp.MustCompile(`(?m)^ +((?:GROK|XDG)_\w+): (.*)$`).FindAllStringSubmatch(p.recipe, -1) {
		runner.Setenv(m[1], strings.ReplaceAll(m[2], "$CI_PROJECT_DIR", clone.Dir))
	}
	return runner
}

// runScripts runs each block of shell in the recipe, between restoring and saving a directory.
func (p *pipeline) runScripts(runner *harness.Home, cached string) (steps []harness.Outcome) {
	if p.cache != "" {
		harness.Must(p.t, os.CopyFS(cached, os.DirFS(p.cache)))
	}
	for _, script := range check.FirstGroups(`(?m)(?:run:|-) \|\n((?: {6,}(?:codex-grok-mcp|--|#).*\n)+)`, p.recipe) {
		steps = append(steps, harness.Run(p.t, runner.Command("bash", "-e", "-c", script)))
	}
	if _, err := os.Stat(cached); err == nil {
		p.cache = cached
	}
	return steps
}

// story takes a pipeline through a request's life. run returns the gate's outcome and its file.
func (p *pipeline) story(format string, run func() (harness.Outcome, string)) {
	expect := func(code, prompts int, alerts ...string) {
		p.t.Helper()
		p.repo.Commit()
		gate, document := run()
		check.Exit(p.t, gate, code)
		check.Absent(p.t, "the log", gate.Stderr, "uncommitted")
		if wantAlerts(p.t, format, document, alerts...); len(p.model.Prompts()) != prompts {
			p.t.Fatalf("%d model calls so far, want %d", len(p.model.Prompts()), prompts)
		}
	}
	p.repo.Write("go.sum", "only a lockfile\n")
	expect(0, 0)
	p.repo.Write("till.go", grokrig.TillAfter)
	p.model.Script(serviceDown, grokrig.Judging("needs_attention", grokrig.FaultAt("high", "till.go", 4, "return price + count")), grokrig.Judging("approve"))
	expect(0, 1, "incomplete .:1")
	expect(1, 2, "high till.go:4")
	p.repo.Write("note.txt", "Grok now forgets the fault.\n")
	expect(1, 3, "high till.go:4")
	p.repo.Write("till.go", grokrig.TillBefore)
	expect(0, 4)
}

func TestGitHubActionsRecipe(t *testing.T) {
	p := newPipeline(t, "upload-sarif")
	p.story("sarif", func() (harness.Outcome, string) {
		merge := p.repo.Git("commit-tree", "-p", "main", "-p", "topic", "-m", "Merge", "topic^{tree}")
		p.repo.Git("update-ref", "refs/pull/1/merge", merge)
		runner := p.checkOut("refs/pull/1/merge", "refs/remotes/pull/1/merge")
		event := runner.WriteFile("event.json", `{"pull_request":{"base":{"ref":"main","sha":"`+p.repo.Git("rev-parse", "main")+`"}}}`)
		runner.Env = append(runner.Env, "GITHUB_ACTIONS=true", "GITHUB_BASE_REF=main", "GITHUB_HEAD_REF=topic", "GITHUB_REF_NAME=1/merge",
			"GITHUB_REPOSITORY=shop/till", "GITHUB_WORKSPACE="+runner.Path("work"), "GITHUB_EVENT_PATH="+event,
			"RUNNER_TEMP="+runner.Path("tmp"), "GITHUB_STEP_SUMMARY="+runner.WriteFile("summary.md", ""))
		steps := p.runScripts(runner, runner.Path(check.FirstGroups(`path: ~/(.*)`, p.recipe)[0]))
		log := runner.ReadFile("tmp/" + check.FirstGroups(`sarif_file: \$\{\{ runner.temp }}/(.*)`, p.recipe)[0])

		if check.Exit(t, steps[1], 0); len(p.model.Prompts()) > 0 {
			check.Text(t, runner.ReadFile("summary.md"), "## Grok review")
			if got, want := readAlerts(t, "github", steps[1].Stdout), readAlerts(t, "sarif", log); len(got) != len(want) {
				t.Errorf("the annotations are %v, and the alerts %v", got, want)
			}
		}
		return steps[0], log
	})
}

func TestGitLabRecipe(t *testing.T) {
	p := newPipeline(t, "codequality:")
	p.story("gitlab", func() (harness.Outcome, string) {
		runner := p.checkOut("refs/heads/topic", "refs/pipelines/1")
		runner.Env = append(runner.Env, "CI_PROJECT_PATH=shop/till", "CI_PROJECT_DIR="+runner.Path("work"), "CI_COMMIT_REF_NAME=topic",
			"CI_DEFAULT_BRANCH=main", "CI_COMMIT_BEFORE_SHA="+strings.Repeat("0", 40),
			"CI_MERGE_REQUEST_TARGET_BRANCH_NAME=main", "CI_MERGE_REQUEST_DIFF_BASE_SHA="+p.repo.Git("rev-parse", "main"))
		steps := p.runScripts(runner, runner.Path("work", check.FirstGroups(`paths: \[(.*)]`, p.recipe)[0]))
		return steps[0], runner.ReadFile("work/" + check.FirstGroups(`codequality: (.*)`, p.recipe)[0])
	})
}

func TestNightlyRecipe(t *testing.T) {
	t.Parallel()
	m := newManualReader(t)
	harness.Must(t, os.MkdirAll(m.home.Path(".local"), 0o700))
	harness.Must(t, os.Rename(m.home.Path("bin"), m.home.Path(".local/bin"))) // which is not on cron's PATH
	m.repo.Git("clone", "--quiet", ".", m.home.Path("nightly"))
	command := strings.SplitN(harness.Recipe(t, "* * *", "docs/ci.md"), " ", 6)[5]
	night := func(code, prompts int, words ...string) {
		t.Helper()
		if check.Exit(t, harness.Run(t, m.home.Command("/bin/sh", "-c", command)), code, words...); len(m.model.Prompts()) != prompts {
			t.Fatalf("%d model calls so far, want %d", len(m.model.Prompts()), prompts)
		}
	}
	night(0, 0)
	m.repo.Write("till.go", grokrig.TillAfter)
	m.repo.Commit()
	night(1, 1, "till.go:4")
	night(1, 1, "1 open")
	m.model.Script(grokrig.Judging("approve"))
	m.repo.Write("till.go", grokrig.TillBefore)
	m.repo.Commit()
	night(0, 2, "1 fixed")
}
