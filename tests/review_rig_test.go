package tests

import (
	"encoding/json"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A checkout is a repository in which commands start.
type checkout struct {
	*harness.Repo
	t    *testing.T
	home *harness.Home
}

func emptyCheckout(t *testing.T) checkout {
	t.Parallel()
	home := harness.NewHome(t)
	home.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	home.Setenv("GIT_CEILING_DIRECTORIES", home.Dir)
	return checkout{home.NewRepo("work"), t, home}
}

// newCheckout has one commit, with a.txt in it.
func newCheckout(t *testing.T) checkout {
	c := emptyCheckout(t)
	c.Write("a.txt", "one\ntwo\n")
	c.Commit()
	return c
}

type leftOut struct{ Path, Reason, State, Code string }

type coverage struct {
	Reviewed, Skipped, Missed int
	Branch, Operation         string
	BaseCommit                string `json:"base_commit"`
	HeadCommit                string `json:"head_commit"`
}

type partSummary struct {
	Bytes int
	State string
}

// A reviewPreview is both forms of one preview.
type reviewPreview struct {
	Repository, Scope, Base string
	Sent                    []struct {
		Path, Part    string
		Bytes, Masked int
		InPart        int `json:"in_part"`
	}
	Parts    []partSummary
	LeftOut  []leftOut `json:"left_out"`
	Coverage coverage
	Warnings []string

	t    *testing.T
	text string
}

func (c checkout) preview(args ...string) reviewPreview {
	c.t.Helper()
	list := c.home.Run(append([]string{"review", "--preview", "--json"}, args...)...)
	text := c.home.Run(append([]string{"review", "--preview-text"}, args...)...)
	p := reviewPreview{t: c.t, text: text.Stdout}
	if list.Code != 0 || text.Code != 0 || json.Unmarshal([]byte(list.Stdout), &p) != nil {
		c.t.Fatalf("review %s: %.500s %s %s", args, list.Stdout, list.Stderr, text.Stderr)
	}
	return p
}

// refuses runs a real review. No Grok is installed, so a model call would fail otherwise.
func (c checkout) refuses(args string, words ...string) {
	c.t.Helper()
	wantExit(c.t, c.home.Run(strings.Fields("review "+args)...), 1, words...)
}

// diffs checks which files' diffs are sent: these and no others.
func (p reviewPreview) diffs(want ...string) reviewPreview {
	p.t.Helper()
	var got []string
	for _, sent := range p.Sent {
		if sent.Part == "diff" {
			got = append(got, sent.Path)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		p.t.Errorf("diffs of %q, want %q; left out: %q", got, want, p.LeftOut)
	}
	return p
}

// leavesOut checks all that is left out, by path and part of the reason.
func (p reviewPreview) leavesOut(want map[string]string) reviewPreview {
	p.t.Helper()
	got := map[string]string{}
	for _, out := range p.LeftOut {
		got[out.Path] = out.Reason
	}
	if !maps.EqualFunc(got, want, strings.Contains) {
		p.t.Errorf("left out %q, want %q", got, want)
	}
	return p
}

// accounts checks all that is left out, as "STATE CODE" by path, and the counts that follow.
func (p reviewPreview) accounts(want map[string]string) reviewPreview {
	p.t.Helper()
	got, states := map[string]string{}, map[string]int{}
	for _, out := range p.LeftOut {
		got[out.Path] = out.State + " " + out.Code
		states[out.State]++
	}
	if !maps.Equal(got, want) || p.Coverage.Skipped != states["skipped"] || p.Coverage.Missed != states["missed"] {
		p.t.Errorf("in the scope %s, left out %q with %+v, want %q", p.Scope, got, p.Coverage, want)
	}
	return p
}

// warns checks that the warnings have all of parts. With none, there must be no warning.
func (p reviewPreview) warns(parts ...string) reviewPreview {
	p.t.Helper()
	if wantText(p.t, strings.Join(p.Warnings, "\n"), parts...); parts == nil && p.Warnings != nil {
		p.t.Errorf("warnings: %q", p.Warnings)
	}
	return p
}

func (p reviewPreview) shows(parts ...string) reviewPreview {
	p.t.Helper()
	wantText(p.t, p.text, parts...)
	return p
}

func (p reviewPreview) hides(parts ...string) reviewPreview {
	p.t.Helper()
	wantAbsent(p.t, "the text", p.text, parts...)
	return p
}

func (p reviewPreview) bytesOf(part string) (total int) {
	for _, sent := range p.Sent {
		if sent.Part == part {
			total += sent.Bytes
		}
	}
	return total
}

// withGrok signs the user in, with a Grok that gives these replies.
func (c checkout) withGrok(replies ...standin.Reply) *standin.Server {
	return c.home.UseGrok(harness.Binary(c.t, harness.StandInGrok), replies...)
}

// gate runs `review --fail-on high`.
func (c checkout) gate(args ...string) harness.Outcome {
	c.t.Helper()
	return c.home.Run(append([]string{"review", "--fail-on", "high"}, args...)...)
}

// commit writes one file, commits everything and returns the commit.
func (c checkout) commit(name, content string) string {
	c.t.Helper()
	c.Write(name, content)
	c.Git("add", "--all")
	c.Git("commit", "--quiet", "--message=Write "+name)
	return c.Git("rev-parse", "HEAD")
}

func (c checkout) remove(name string) { harness.Must(c.t, os.RemoveAll(c.Path(name))) }

func (c checkout) link(name, target string) {
	c.remove(name)
	harness.Must(c.t, os.Symlink(target, c.Path(name)))
}

// touch makes git read a file again to learn whether it has changed.
func (c checkout) touch(name string) {
	harness.Must(c.t, os.Chtimes(c.Path(name), time.Time{}, time.Unix(1e9, 0)))
}

// publish moves the repository to where a server would have it, and returns its
// URL. The working directory is left empty.
func (c checkout) publish() string {
	c.Git("config", "uploadpack.allowFilter", "true")
	harness.Must(c.t, os.Rename(c.Dir, c.home.Path("server")))
	harness.Must(c.t, os.Mkdir(c.Dir, 0o700))
	return "file://" + c.home.Path("server")
}

// cure runs the command that a failure's message suggests.
func (c checkout) cure(failure harness.Outcome) {
	c.t.Helper()
	command := regexp.MustCompile("`(git fetch [^`]*)`").FindStringSubmatch(failure.Stderr)
	if command == nil {
		c.t.Fatalf("no fetch command in %+v", failure)
	}
	wantExit(c.t, harness.Run(c.t, c.home.Command("sh", "-c", command[1])), 0)
}
