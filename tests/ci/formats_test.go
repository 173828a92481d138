package ci

import (
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

var (
	alertFormats = []string{"sarif", "github", "gitlab"}
	allFormats   = append([]string{"text", "json", "markdown"}, alertFormats...)

	// unsendable is content that makes a source file missed.
	unsendable = strings.Repeat("\x00", 4096)
)

// A ciAlert is what a consumer reads from one of alertFormats.
type ciAlert struct {
	rule, path           string
	line                 int
	message, fingerprint string
}

func readAlerts(t *testing.T, format, document string) (alerts []ciAlert) {
	t.Helper()
	switch format {
	case "sarif":
		var log struct {
			Runs []struct {
				Results []struct {
					RuleID              string
					Message             struct{ Text string }
					PartialFingerprints struct{ PrimaryLocationLineHash string }
					Locations           []struct {
						PhysicalLocation struct {
							ArtifactLocation struct{ URI string }
							Region           struct{ StartLine int }
						}
					}
				}
			}
		}
		if json.Unmarshal([]byte(document), &log) != nil || len(log.Runs) != 1 || log.Runs[0].Results == nil {
			t.Fatalf("not SARIF with one run: %s", document)
		}
		for _, r := range log.Runs[0].Results {
			at := r.Locations[0].PhysicalLocation
			uri, err := url.Parse(at.ArtifactLocation.URI)
			harness.Must(t, err)
			alerts = append(alerts, ciAlert{r.RuleID, uri.Path, at.Region.StartLine, r.Message.Text, r.PartialFingerprints.PrimaryLocationLineHash})
		}
	case "gitlab":
		var issues []struct {
			Description, Fingerprint string
			Check                    string `json:"check_name"`
			Location                 struct {
				Path  string
				Lines struct{ Begin int }
			}
		}
		if json.Unmarshal([]byte(document), &issues) != nil || issues == nil {
			t.Fatalf("not a Code Quality report: %s", document)
		}
		for _, i := range issues {
			alerts = append(alerts, ciAlert{i.Check, i.Location.Path, i.Location.Lines.Begin, i.Description, i.Fingerprint})
		}
	case "github":
		command := regexp.MustCompile(`^::(?:error|warning|notice) title=([^,:]+)(?:,file=([^,:]+),line=(\d+))?::(.+)$`)
		for line := range strings.SplitSeq(strings.TrimSuffix(document, "\n"), "\n") {
			m := command.FindStringSubmatch(line)
			if m == nil {
				t.Fatalf("not an annotation: %q", line)
			} else if m[2] == "" {
				m[2], m[3] = ".", "1"
			}
			file, err := url.PathUnescape(m[2])
			harness.Must(t, err)
			if number, _ := strconv.Atoi(m[3]); strings.HasPrefix(m[1], "grok/") {
				alerts = append(alerts, ciAlert{rule: m[1], path: file, line: number, message: m[4]})
			}
		}
	}
	return alerts
}

// wantAlerts checks a document's alerts, as "KIND PATH:LINE", in order.
func wantAlerts(t *testing.T, format, document string, want ...string) []ciAlert {
	t.Helper()
	alerts, got := readAlerts(t, format, document), []string(nil)
	for _, a := range alerts {
		got = append(got, fmt.Sprintf("%s %s:%d", strings.TrimPrefix(a.rule, "grok/"), a.path, a.line))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s has the alerts %q, want %q: %s", format, got, want, document)
	}
	return alerts
}

// inEveryFormat runs a command for each format. Each stdout must have all of
// words, and in alertFormats exactly these alerts.
func inEveryFormat(t *testing.T, home *harness.Home, command string, code int, alerts []string, words ...string) {
	t.Helper()
	for _, format := range allFormats {
		out := home.Run(strings.Fields(command + " --format " + format)...)
		// JSON, like text, has only stderr for a review that never became a job.
		if check.Exit(t, out, code); format == "text" || format == "json" && out.Stdout == "" && out.Stderr != "" {
			out.Stdout += out.Stderr
		} else if slices.Contains(alertFormats, format) {
			wantAlerts(t, format, out.Stdout, alerts...)
		} else if format == "json" && !json.Valid([]byte(out.Stdout)) {
			t.Errorf("not JSON: %q", out.Stdout)
		}
		check.Text(t, out.Stdout, words...)
	}
}

func TestFormatsShowOpenFindingsAndMissedFilesAndNoClosedOne(t *testing.T) {
	s := grokrig.NewShop(t)
	first := s.Review("", grokrig.InShop("high", grokrig.BadTotal), grokrig.InShop("high", grokrig.BadRefund), grokrig.InShop("medium", grokrig.BadLog))
	s.Dismiss(first.Of(grokrig.BadRefund).ID)
	s.Edit("shop.go", grokrig.BadTotal, "return price * count")
	s.Repo.Write("odd name.go", unsendable)
	if second := s.Review(""); len(second.Closed) != 2 {
		t.Fatalf("want one fixed and one dismissed: %s", second.Shown)
	}

	id, want := first.Of(grokrig.BadLog).ID, []string{"incomplete .:1", "medium shop.go:17", "missed odd name.go:1"}
	inEveryFormat(t, s.Home, "jobs last", 0, want, "odd name.go", "About "+grokrig.BadLog, id)
	for _, format := range []string{"sarif", "gitlab"} {
		if got := readAlerts(t, format, s.Home.Run("jobs", "last", "--format", format).Stdout)[1].fingerprint; got != id {
			t.Errorf("the fingerprint in %s is %q, want %q", format, got, id)
		}
	}
	s.WantPrompts(2)
}

func TestFormatsPlaceFindingsThatHaveNoGoodLine(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention",
		grokrig.FaultAt("critical", "till.go", 4, "audit(price)"), grokrig.FaultAt("high", "till.go", 1<<40, "invented()"),
		grokrig.FaultAt("medium", "../../outside.go", 3, "one()"), grokrig.FaultAt("medium", "/abs/outside.go", 3, "two()"),
		grokrig.FaultAt("medium", "a\tb.go", 3, "three()"),
		grokrig.FaultAt("medium", "", 0, ""), grokrig.FaultAt("low", "a:b, 100% é.go", 0, "var spaced = 1"), grokrig.FaultAt("low", `caf\xe9.go`, 1, "var latin = 1")))
	d.Repo.Write("a:b, 100% é.go", "package shop\nvar spaced = 1\n")
	if runtime.GOOS == "linux" { // macOS refuses such a name
		d.Repo.Write("caf\xe9.go", "var latin = 1\n")
	}
	check.Exit(t, d.Home.Run("review"), 0)
	want := []string{"critical till.go:1", "high till.go:1", "medium .:1", "medium .:1", "medium .:1", "medium .:1", "low a:b, 100% é.go:2", "low .:1"}
	inEveryFormat(t, d.Home, "jobs last", 0, want, "removed", "../../outside.go", "xe9.go")
	check.Text(t, d.Home.Run("jobs", "last", "--format", "gitlab").Stdout, "at till.go:4; in removed code", "UNVERIFIED")
}

func TestFormatsAreValidAndNoAllClearWithoutAResult(t *testing.T) {
	s := grokrig.NewShop(t)
	incomplete := []string{"incomplete .:1"}
	inEveryFormat(t, s.Home, "review --scope staged --fail-on high", 0, nil)
	inEveryFormat(t, s.Home, "review --scope staged", 1, nil)
	page := s.Home.Run("review", "--scope", "staged", "--format", "markdown").Stdout
	check.Text(t, page, "Nothing was reviewed")
	check.Absent(t, "the page", page, "Verdict")
	inEveryFormat(t, s.Home, "review --base nowhere", 1, incomplete, "UNKNOWN_BASE")

	s.Repo.Write("blob.go", unsendable)
	inEveryFormat(t, s.Home, "review --only blob.go", 1, append(incomplete, "missed blob.go:1"), "NOTHING_SENDABLE", "blob.go")

	s.Review("", grokrig.InShop("high", grokrig.BadTotal))
	s.Model.Script(draftOf(grokrig.InShop("medium", grokrig.BadLog)), standin.Reply{Status: 403})
	check.Exit(t, s.Home.Run("review"), 1, "[ACCESS_DENIED]")
	inEveryFormat(t, s.Home, "jobs last", 1, append(incomplete, "high shop.go:9", "medium shop.go:17", "missed blob.go:1"), "ACCESS_DENIED")
	check.Text(t, s.Home.Run("jobs", "last", "--format", "sarif").Stdout, `"executionSuccessful":false`, "a draft", "still open")

	s.Hold(grokrig.Answering("Yes."))
	check.Exit(t, s.Home.Run("review", "--background"), 0)
	wantAlerts(t, "gitlab", s.Home.Run("jobs", "last", "--format", "gitlab").Stdout, incomplete...)
	check.Exit(t, s.Home.Run("consult", "--background", "Is it?"), 0)
	check.Exit(t, s.Home.Run("jobs", "last", "--format", "sarif"), 1, "is a consult")
	wantAlerts(t, "sarif", s.Home.Run("jobs", "job-aaaaaaaaaaaa", "--format", "sarif").Stdout, incomplete...)
}

// draftOf is a first round that has a finding, and asks for more.
func draftOf(finding harness.Object) standin.Reply {
	return grokrig.Saying(harness.Object{
		"verdict": "needs_attention", "summary": "So far.", "findings": []any{finding},
		"requests": []harness.Object{{"kind": "read", "path": "lib/tax.go", "start_line": 1}},
	})
}

func TestFormatsFingerprintAFindingThatHasNoID(t *testing.T) {
	t.Parallel()
	const id = "job-qxtweavsw7gq"
	d := grokrig.NewDesk(t)
	for name, content := range fixture.Version1Files(t, "jobs/"+id) {
		d.Home.WriteFile(path.Join(grokrig.JobsDir, id, name), content)
	}
	d.EditRecord(id, "started", time.Now())
	inEveryFormat(t, d.Home, "jobs "+id, 0, []string{"high till.go:4"}, "It is wrong.")
	if got := readAlerts(t, "gitlab", d.Home.Run("jobs", id, "--format", "gitlab").Stdout)[0]; len(got.fingerprint) < 16 {
		t.Errorf("got %+v", got)
	}
}

func TestHostileTextIsInertInEveryFormat(t *testing.T) {
	t.Parallel()
	const hostile = "a\n::error::EVIL\r \u00a0::add-mask::EVIL\n:\u200b:stop-commands::EVIL ##[error]EVIL #\x1b#[group]EVIL %0A::error::EVIL\n" +
		"/close EVIL\n```\n` @EVIL #123 <img src=EVIL> [EVIL](https://evil.example) ![EVIL](1) {0} **EVIL** ``\n# EVIL\\"
	const name, missedName = "::error::EVIL ##[error]`@EVIL<b>.go", "x\n::error::EVIL ##[error][EVIL](1).go"
	finding := harness.Object{"severity": hostile, "id": hostile, "file": hostile, "line": 1, "quote": hostile, "problem": hostile, "fix": hostile}
	d := grokrig.NewDesk(t, grokrig.Saying(harness.Object{"verdict": "needs_attention", "summary": hostile, "findings": []any{finding, grokrig.FaultAt("low", name, 1, "var named = 1")}}))
	d.Home.Setenv("GITHUB_ACTIONS", "true")
	d.Repo.Git("checkout", "--quiet", "-b", "@EVIL/<b>#123")
	d.Repo.Write(name, "var named = 1\n")
	d.Repo.Write(missedName, unsendable)

	command := regexp.MustCompile(`(?m)^[\s\p{Z}]*:\p{Cf}*:|##\[`)
	code := regexp.MustCompile("(?m)^```text\n(\\| .*\n)+```$|`[^`\n]+`")
	check := func(exit int, args ...string) {
		for _, format := range allFormats {
			out := d.Home.Run(append(args, "--format", format)...)
			check.Exit(t, out, exit, "EVIL")
			logged := out.Stdout
			if format == "github" { // readAlerts refuses any line but an annotation of ours
				logged = regexp.MustCompile(`(?m)^::`).ReplaceAllString(logged, "")
				check.Absent(t, format, logged, "%0A")
			}
			if found := command.FindString(logged + "\n" + out.Stderr); found != "" {
				t.Errorf("%s has the command %q: %+v", format, found, out)
			}
			if format == "markdown" {
				check.Absent(t, "the page outside code", code.ReplaceAllString(out.Stdout, ""), "EVIL", "#123", "`", "\n/")
			}
			for _, a := range readAlerts(t, format, out.Stdout) {
				check.Absent(t, format, a.message+a.path+a.fingerprint, "\n", "@EVIL", "#123", "<img", "<b>", "](", "://", "##[")
				if format == "sarif" {
					check.Absent(t, "SARIF outside code", code.ReplaceAllString(a.message, ""), "EVIL")
					check.Absent(t, "SARIF", strings.ReplaceAll(a.message, "{{", ""), "{")
				}
			}
		}
	}
	check(0, "review")
	var exact grokrig.JobReport
	harness.Must(t, json.Unmarshal([]byte(d.Home.Run("jobs", "last", "--json").Stdout), &exact))
	if exact.Text != hostile {
		t.Errorf("JSON changed the summary to %q", exact.Text)
	}
	check(1, "review", "--only", "x*")
	d.Model.Script(standin.Reply{Text: hostile, Ending: standin.Disconnected})
	check(1, "review")
	for _, args := range [][]string{{"review", "--preview"}, {"review", "--preview-text"}, {"consult", "Why?"}} {
		if out := d.Home.Run(args...); command.MatchString(out.Stdout+"\n"+out.Stderr) || !strings.Contains(out.Stdout+out.Stderr, "EVIL") {
			t.Errorf("%s: %+v", args, out)
		}
	}
}

func TestJSONIsPrintedOnlyForAJob(t *testing.T) {
	s := grokrig.NewShop(t)
	for flags, code := range map[string]int{"--base nowhere": 1, "--scope staged": 1, "--scope staged --fail-on high": 0} {
		if out := s.Home.Run(strings.Fields("review --json " + flags)...); out.Code != code || out.Stdout != "" || out.Stderr == "" {
			t.Errorf("%s: %+v", flags, out)
		}
	}
}

func TestEveryCommandIsInertInGitHubActions(t *testing.T) {
	const hostile = "EVIL ##[error]a\n::error::b"
	s := grokrig.NewShop(t)
	s.Home.Setenv("GITHUB_ACTIONS", "true")
	f := grokrig.InShop("high", grokrig.BadTotal)
	f["problem"] = hostile
	id := s.Review("", f).Findings[0].ID
	s.Model.Script(standin.Reply{Text: hostile})
	for _, args := range [][]string{{"findings"}, {"dismiss", id, "--reason", hostile}, {"ask", "Why?"}} {
		for _, args := range [][]string{args, append(args, "--json")} {
			out := s.Home.Run(args...)
			check.Exit(t, out, 0, "EVIL")
			check.Absent(t, strings.Join(args, " "), out.Stdout+"\n"+out.Stderr, "##[", "\n::")
		}
	}
}

func TestCIFlagsRefuseContradictions(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	for line, says := range map[string]string{
		"review --json --format sarif":       "contradicts",
		"jobs last --format text --json":     "contradicts",
		"review --format xml":                "one of text, json, markdown, sarif, github, gitlab",
		"jobs --format sarif":                "Give one ID",
		"review --format sarif --preview":    "needs the findings",
		"review --allow-outage":              "needs --fail-on",
		"review --pre-push --base main":      "cannot go with",
		"review --pre-push origin URL other": "two arguments",
		"review origin URL":                  "takes only flags",
	} {
		check.Exit(t, home.Run(strings.Fields(line)...), 2, "[USAGE]", says)
	}
	check.Exit(t, home.Run("jobs", "--json", "--format", "json"), 0, `{"jobs":[]}`)
}
