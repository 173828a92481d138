package grokrig

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// A Checkout is a repository in which commands start.
type Checkout struct {
	*harness.Repo
	T    *testing.T
	Home *harness.Home
}

// EmptyCheckout has no commits. It calls t.Parallel.
func EmptyCheckout(t *testing.T) Checkout {
	t.Parallel()
	home := harness.NewHome(t)
	home.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	home.Setenv("GIT_CEILING_DIRECTORIES", home.Dir)
	return Checkout{home.NewRepo("work"), t, home}
}

// NewCheckout has one commit, with a.txt in it.
func NewCheckout(t *testing.T) Checkout {
	c := EmptyCheckout(t)
	c.Write("a.txt", "one\ntwo\n")
	c.Commit()
	return c
}

type LeftOut struct{ Path, Reason, State, Code string }

type Coverage struct {
	Reviewed, Skipped, Missed int
	Branch, Operation         string
	BaseCommit                string `json:"base_commit"`
	HeadCommit                string `json:"head_commit"`
}

type PartSummary struct {
	Bytes int
	State string
}

// A ReviewPreview is both forms of one preview.
type ReviewPreview struct {
	Repository, Scope, Base string
	Sent                    []struct {
		Path, Part    string
		Bytes, Masked int
		InPart        int `json:"in_part"`
	}
	Parts    []PartSummary
	LeftOut  []LeftOut `json:"left_out"`
	Coverage Coverage
	Warnings []string

	t    *testing.T
	Text string `json:"-"`
}

func (c Checkout) Preview(args ...string) ReviewPreview {
	c.T.Helper()
	list := c.Home.Run(append([]string{"review", "--preview", "--json"}, args...)...)
	text := c.Home.Run(append([]string{"review", "--preview-text"}, args...)...)
	p := ReviewPreview{t: c.T, Text: text.Stdout}
	if list.Code != 0 || text.Code != 0 || json.Unmarshal([]byte(list.Stdout), &p) != nil {
		c.T.Fatalf("review %s: %.500s %s %s", args, list.Stdout, list.Stderr, text.Stderr)
	}
	return p
}

// Refuses runs a real review. No Grok is installed, so a model call would fail otherwise.
func (c Checkout) Refuses(args string, words ...string) {
	c.T.Helper()
	check.Exit(c.T, c.Home.Run(strings.Fields("review "+args)...), 1, words...)
}

// Diffs checks which files' diffs are sent: these and no others.
func (p ReviewPreview) Diffs(want ...string) ReviewPreview {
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

// LeavesOut checks all that is left out, by path and part of the reason.
func (p ReviewPreview) LeavesOut(want map[string]string) ReviewPreview {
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

// Accounts checks all that is left out, as "STATE CODE" by path, and the counts that follow.
func (p ReviewPreview) Accounts(want map[string]string) ReviewPreview {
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

// Warns checks that the warnings have all of parts. With none, there must be no warning.
func (p ReviewPreview) Warns(parts ...string) ReviewPreview {
	p.t.Helper()
	if check.Text(p.t, strings.Join(p.Warnings, "\n"), parts...); parts == nil && p.Warnings != nil {
		p.t.Errorf("warnings: %q", p.Warnings)
	}
	return p
}

func (p ReviewPreview) Shows(parts ...string) ReviewPreview {
	p.t.Helper()
	check.Text(p.t, p.Text, parts...)
	return p
}

func (p ReviewPreview) Hides(parts ...string) ReviewPreview {
	p.t.Helper()
	check.Absent(p.t, "the text", p.Text, parts...)
	return p
}

func (p ReviewPreview) BytesOf(part string) (total int) {
	for _, sent := range p.Sent {
		if sent.Part == part {
			total += sent.Bytes
		}
	}
	return total
}

// WithGrok signs the user in, with a Grok that gives these replies.
func (c Checkout) WithGrok(replies ...standin.Reply) *standin.Server {
	return c.Home.UseGrok(harness.Binary(c.T, harness.StandInGrok), replies...)
}

// Gate runs `review --fail-on high`.
func (c Checkout) Gate(args ...string) harness.Outcome {
	c.T.Helper()
	return c.Home.Run(append([]string{"review", "--fail-on", "high"}, args...)...)
}

// CommitFile writes one file, commits everything and returns the commit.
func (c Checkout) CommitFile(name, content string) string {
	c.T.Helper()
	c.Write(name, content)
	c.Git("add", "--all")
	c.Git("commit", "--quiet", "--message=Write "+name)
	return c.Git("rev-parse", "HEAD")
}

func (c Checkout) Remove(name string) { harness.Must(c.T, os.RemoveAll(c.Path(name))) }

func (c Checkout) Link(name, target string) {
	c.Remove(name)
	harness.Must(c.T, os.Symlink(target, c.Path(name)))
}

// Touch makes git read a file again to learn whether it has changed.
func (c Checkout) Touch(name string) {
	harness.Must(c.T, os.Chtimes(c.Path(name), time.Time{}, time.Unix(1e9, 0)))
}

// Publish moves the repository to where a server would have it, and returns its
// URL. The working directory is left empty.
func (c Checkout) Publish() string {
	c.Git("config", "uploadpack.allowFilter", "true")
	harness.Must(c.T, os.Rename(c.Dir, c.Home.Path("server")))
	harness.Must(c.T, os.Mkdir(c.Dir, 0o700))
	return "file://" + c.Home.Path("server")
}

// Cure runs the command that a failure's message suggests.
func (c Checkout) Cure(failure harness.Outcome) {
	c.T.Helper()
	command := regexp.MustCompile("`(git fetch [^`]*)`").FindStringSubmatch(failure.Stderr)
	if command == nil {
		c.T.Fatalf("no fetch command in %+v", failure)
	}
	check.Exit(c.T, harness.Run(c.T, c.Home.Command("sh", "-c", command[1])), 0)
}

// CodeOf is about size bytes of lines that no other name's code has.
func CodeOf(name string, size int) string {
	var code strings.Builder
	for n := 0; code.Len() < size; n++ {
		fmt.Fprintf(&code, "var line%d = compute(%q, %d) // and a remark\n", n, name, n)
	}
	return code.String()
}

// PartsOf checks what is sent of a file, in order.
func (p ReviewPreview) PartsOf(name string, want ...string) ReviewPreview {
	p.t.Helper()
	var got []string
	for _, sent := range p.Sent {
		if sent.Path == name {
			got = append(got, sent.Part)
		}
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("of %s, sent %q, want %q", name, got, want)
	}
	return p
}

// SendsOf checks that a section about a file holds some text.
func (p ReviewPreview) SendsOf(name, text string) {
	p.t.Helper()
	for section := range strings.SplitSeq(p.Text, "\n=== ") {
		if heading, body, _ := strings.Cut(section, "\n"); strings.Contains(heading, `"`+name+`"`) && strings.Contains(body, text) {
			return
		}
	}
	p.t.Errorf("no section of %s has %q in:\n%.3000s", name, text, p.Text)
}

// Once checks that each of parts is sent exactly once.
func (p ReviewPreview) Once(parts ...string) ReviewPreview {
	p.t.Helper()
	for _, part := range parts {
		if count := strings.Count(p.Text, part); count != 1 {
			p.t.Errorf("%q is sent %d times in:\n%.3000s", part, count, p.Text)
		}
	}
	return p
}

// InOrder checks that the text has all of parts, each after the one before.
func (p ReviewPreview) InOrder(parts ...string) ReviewPreview {
	p.t.Helper()
	rest, found := p.Text, true
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			p.t.Fatalf("%q is missing or out of order in: %.2000s", part, p.Text)
		}
	}
	return p
}

func (p ReviewPreview) AtMost(bytes int) ReviewPreview {
	p.t.Helper()
	if len(p.Text) > bytes {
		p.t.Errorf("%d bytes, want at most %d: %.2000s", len(p.Text), bytes, p.Text)
	}
	return p
}
