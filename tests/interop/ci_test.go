package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// goTool returns a program that the Makefile has installed.
func goTool(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs("../../.tools/bin/" + name)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		t.Fatalf("%s is not installed; run `make interop`", name)
	}
	return path
}

// branchToReview returns a user on a branch that changes "a b.go".
func branchToReview(t *testing.T) (*harness.Home, *harness.Repo) {
	t.Parallel()
	home := harness.NewHome(t)
	repo := home.NewRepo("work")
	repo.Write("a b.go", "package shop\nvar audited = true\n")
	repo.Commit()
	repo.Git("checkout", "--quiet", "-b", "topic")
	repo.Write("a b.go", "package shop\n\nvar total = price + count\n")
	repo.Commit()
	return home, repo
}

// awkwardReview has hostile words, and findings in every kind of place.
func awkwardReview() standin.Reply {
	const hostile = "Wrong {0} [x](1) @user <b>\n::error::x ##[error]x \\"
	finding := func(severity, file, quote string) harness.Object {
		return harness.Object{"severity": severity, "file": file, "line": 0, "quote": quote, "problem": hostile, "fix": ""}
	}
	data, _ := json.Marshal(harness.Object{"verdict": "needs_attention", "summary": hostile, "findings": []any{
		finding("critical", "a b.go", "var total = price + count"), finding("high", "a b.go", "var audited = true"),
		finding("medium", "../up.go", "one"), finding("medium", "/abs.go", "two"), finding("odd", hostile, ""),
		finding("low", "c:é [1]#?%.go", "three"), finding("low", `caf\xe9.go`, "four"),
	}})
	return standin.Reply{Text: string(data)}
}

func TestMicrosoftsValidatorAcceptsTheSARIF(t *testing.T) {
	home, repo := branchToReview(t)
	repo.Write("missed.go", strings.Repeat("\x00", 4096))
	repo.Commit()
	home.UseAPI(standin.Reply{Status: 503}, awkwardReview(), standin.Reply{Status: 401})
	home.Setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
	home.Setenv("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
	// The validator exits 0 whatever it finds.
	validate := func(log string) (said string, isValid bool) {
		validator := peer(t, "@microsoft/sarif-multitool-linux/Sarif.Multitool")
		out := harness.Run(t, home.Command(validator, "validate", home.WriteFile("log.sarif", log), "--rule-kind", "Sarif;Gh"))
		if said = out.Stdout + out.Stderr; out.Code != 0 || !strings.Contains(said, "Analysis completed successfully") {
			t.Fatalf("the validator did not run: %+v", out)
		}
		return said, !strings.Contains(said, ": error")
	}
	var log string
	for _, tc := range []struct{ flags, has string }{
		{"--scope staged", `"results":[]`},
		{"--base nowhere", "UNKNOWN_BASE"},
		{"--exclude missed.go --fail-on high --allow-outage", "NOT REVIEWED"},
		{"", `"ruleId":"grok/missed"`},
		{"", "API_KEY_INVALID"},
	} {
		log = home.Run(strings.Fields("review --format sarif " + tc.flags)...).Stdout
		if said, isValid := validate(log); !isValid || !strings.Contains(log, tc.has) {
			t.Errorf("want a valid log with %s: %s\n%s", tc.has, log, said)
		}
	}
	// The first breaks the schema, and the second only GitHub's rules.
	for old, broken := range map[string]string{`"startLine":1`: `"startLine":0`, `"locations":`: `"relatedLocations":`} {
		if said, isValid := validate(strings.ReplaceAll(log, old, broken)); isValid {
			t.Errorf("the validator accepts %s: %s", broken, said)
		}
	}
}

func TestReviewdogRecipe(t *testing.T) {
	home, _ := branchToReview(t)
	harness.Must(t, os.Symlink(harness.Binary(t, harness.Server), home.Path("bin/codex-grok-mcp")))
	harness.Must(t, os.Symlink(goTool(t, "reviewdog"), home.Path("bin/reviewdog")))
	home.UseAPI(standin.Reply{Text: `{"verdict":"approve","findings":[]}`}, standin.Reply{Status: 401}, awkwardReview())
	for _, tc := range []struct {
		code, lines int
		has         string
	}{{0, 0, ""}, {1, 1, "API_KEY_INVALID"}, {1, 7, "a b.go:3"}} {
		out := harness.Run(t, home.Command("/bin/sh", "-c", harness.Recipe(t, "reviewdog -f", "docs/ci.md")))
		if out.Code != tc.code || strings.Count(out.Stdout, "\n") != tc.lines || !strings.Contains(out.Stdout, tc.has) || strings.Contains(out.Stdout, "##[") {
			t.Errorf("want %+v, got %+v", tc, out)
		}
	}
	// The local reporter echoes each result. This one shows what reviewdog understood.
	parsed := strings.Replace(harness.Recipe(t, "reviewdog -f", "docs/ci.md"), "=local", "=rdjsonl", 1)
	first, _, _ := strings.Cut(harness.Run(t, home.Command("/bin/sh", "-c", parsed)).Stdout, "\n")
	var got struct {
		Severity string
		Location struct {
			Path  string
			Range struct{ Start struct{ Line int } }
		}
	}
	if json.Unmarshal([]byte(first), &got); got.Severity != "ERROR" || got.Location.Path != "a b.go" || got.Location.Range.Start.Line != 3 {
		t.Errorf("reviewdog read %s", first)
	}
}

func TestActionlintAcceptsTheWorkflowRecipe(t *testing.T) {
	t.Parallel()
	home, workflow := harness.NewHome(t), harness.Recipe(t, "upload-sarif", "docs/ci.md")
	lint := func(text string) harness.Outcome {
		return harness.Run(t, home.Command(goTool(t, "actionlint"), home.WriteFile("review.yml", text)))
	}
	if out := lint(workflow); out.Code != 0 {
		t.Errorf("got %+v", out)
	}
	if out := lint(strings.Replace(workflow, "runner.temp", "runner.tmp", 1)); out.Code != 1 {
		t.Errorf("a broken workflow got %+v", out)
	}
}

func TestOutagesAreKnownThroughTheRealCLI(t *testing.T) {
	for name, tc := range map[string]struct{ status, code int }{"down": {503, 0}, "rate-limited": {429, 0}, "refused": {400, 1}} {
		t.Run(name, func(t *testing.T) {
			home, _ := branchToReview(t)
			home.UseGrok(grokBinary(t), standin.Reply{Status: tc.status})
			out := home.Run("review", "--fail-on", "high", "--allow-outage")
			if out.Code != tc.code || strings.Contains(out.Stderr, "NOT REVIEWED") != (tc.code == 0) {
				t.Errorf("got %+v", out)
			}
		})
	}
}
