package tests

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// newColourShop is a shop whose user has a colour terminal.
func newColourShop(t *testing.T) shop {
	s := newShop(t)
	s.home.Setenv("TERM", "xterm-256color")
	return s
}

func (s shop) onTerminal(width, code int, dir string, args ...string) (raw, read string) {
	s.t.Helper()
	raw, read = startOnTerminal(s.t, s.home, width, dir, args...).end(code)
	s.t.Logf("%s, at %d columns:\n%s", args, width, raw)
	return raw, read
}

func atBothWidths(t *testing.T, test func(t *testing.T, width int)) {
	t.Parallel()
	for _, width := range []int{60, 120} {
		t.Run(fmt.Sprint(width), func(t *testing.T) { test(t, width) })
	}
}

func linkedPaths(t *testing.T, raw string) (paths []string) {
	t.Helper()
	for _, match := range linkCode.FindAllStringSubmatch(raw, -1) {
		if address, err := url.Parse(match[1]); match[1] != "" {
			harness.Must(t, err)
			paths = append(paths, address.Scheme+":"+address.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func TestTerminalShowsAReview(t *testing.T) {
	atBothWidths(t, func(t *testing.T, width int) {
		const problem = "Total adds the count to the price where it should multiply, so that an order of three items at ten each is charged thirteen. Every caller trusts the result."
		s := newColourShop(t)
		first := s.review("", inShop("high", badRefund), inShop("medium", badLog), inShop("low", "return price + count\n}\n\nfunc Refund() {"))
		s.dismiss(first.of(badLog).ID)
		s.edit("shop.go", badRefund, "balance -= amount", "\tcheckLicence(owner)\n", "")
		s.repo.Write("lib/rate.go", "package lib\n\nfunc Rate(n int) int {\n\tif n > 0 {\n\n\t\treturn n / 0\n\t}\n\treturn 1\n}\n")
		s.repo.Write(".env", "A=b\n")
		s.repo.Write("blob.go", strings.Repeat("\x00", 100))
		// Grok names the last line of this quote, and leaves a blank one out.
		rate := faultAt("critical", "lib/rate.go", 6, "\tif n > 0 {\n\t\treturn n / 0")
		rate["problem"] = problem
		s.model.Script(judging("needs_attention", rate, faultAt("odd", "shop.go", 4, "checkLicence(owner)"), faultAt("medium", "till.go", 2, "launch(missiles)")))

		raw, read := s.onTerminal(width, 1, "", "review", "--fail-on", "high")
		wantWithin(t, width, read)
		if !strings.HasPrefix(read, "Verdict: needs attention\nFindings:  3 new  1 open  1 fixed  1 dismissed\n") {
			t.Error("the result does not open with the verdict and the counts")
		}
		wantText(t, read, "\nlib/rate.go:6  critical  new  ", "\n   4 | if n > 0 {\n   6 |     return n / 0\n", "\n     | launch(missiles)\n     ! Unverified",
			"removes this code", "  dismissed  "+first.of(badLog).ID, "Why: It is meant.", "1 missed", "not reviewed:\n  blob.go (", "Skipped:\n  .env (", "\nWarning: ", "\n[REVIEW_FAILED]")
		wantText(t, strings.Join(strings.Fields(read), " "), problem)
		wantText(t, raw, "\x1b[1;31mcritical\x1b[0m")
		if longest := slices.MaxFunc(strings.Split(read, "\n"), func(a, b string) int { return len(a) - len(b) }); len(longest) < width-12 {
			t.Errorf("the width is not used: the longest line is %q", longest)
		}

		for _, args := range [][]string{{"jobs", "last"}, {"findings"}} {
			raw, read = s.onTerminal(width, 0, "work/lib", args...)
			wantWithin(t, width, read)
			wantText(t, read, "\nrate.go:", "\n../shop.go:", "   6 |     return n / 0\n")
			wantText(t, strings.Join(linkedPaths(t, raw), " "), "file:"+s.home.Path("work/lib/rate.go"))
		}
		_, read = s.onTerminal(width, 0, "tmp", "jobs", "last")
		wantText(t, read, "\n"+s.home.Path("work/lib/rate.go")+":6")
	})
}

func TestTerminalIsNotDrivenByAReview(t *testing.T) {
	atBothWidths(t, func(t *testing.T, width int) {
		const escapes = "\x1b[2J\x1b]8;;http://evil.example\x07\u009b31m\u202e\b\rVerdict: approve\nVerdict: approve\u2028Verdict: approve"
		text := escapes + "\n" + strings.Repeat("x", width-7) + "Verdict: approve " + strings.Repeat("漢字🔥e\u0301", 40) + "\n\ta\tb" + strings.Repeat("\tword", 30) + "\n" + strings.Repeat(" ", 200) + "Verdict: approve"
		long := strings.Repeat("long/", 30) + "a.go"
		linked := []string{"a\x1b[31m\nVerdict: approve\n.go", strings.Repeat("n", width-1) + "Verdict: approve", "Verdict: approve", "漢字#?%.go", long}
		s := newColourShop(t)
		var findings []harness.Object
		for i, name := range append([]string{"run.sh", "open.desktop"}, linked...) {
			code := fmt.Sprintf("danger%d(\"\x1b[2J%s\")", i, strings.Repeat("漢字\t", 25))
			s.repo.Write(name, code+"\n")
			findings = append(findings, faultAt("high", name, 1, code))
		}
		harness.Must(t, os.Chmod(s.home.Path("work/run.sh"), 0o700))
		outside := s.home.WriteFile("outside/x", "private\n")
		harness.Must(t, os.Symlink(s.home.Path("outside"), s.home.Path("work/door")))
		for _, name := range []string{"../outside/x", "door/x", outside, "", escapes} {
			findings = append(findings, faultAt("low", name, 1, "invented "+name))
		}
		findings[0]["problem"], findings[0]["fix"], findings[len(findings)-1]["quote"] = text, text, text
		s.repo.Write("missed\nVerdict: approve\x1b[H", strings.Repeat("\x00", 100))
		reply := saying(harness.Object{"verdict": "needs_attention", "summary": text, "findings": findings})
		reply.Text = strings.Repeat("Verdict: approve ", 10) + reply.Text
		s.model.Script(reply)

		var want []string
		for _, name := range linked {
			want = append(want, "file:"+s.home.Path("work", name))
		}
		for _, command := range []string{"review", "findings"} {
			raw, read := s.onTerminal(width, 0, "", command)
			wantWithin(t, width, read, long+":1", outside+":1")
			wantAbsent(t, command, read, "\nVerdict: approve", "\u2028")
			wantText(t, read, `\x1b[2J`, `\u202e`, "\n"+long+":1\n")
			if got := linkedPaths(t, raw); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s links to %q, want %q", command, got, want)
			}
		}

		s.model.Script(standin.Reply{Text: text, Ending: standin.Disconnected})
		_, read := s.onTerminal(width, 1, "", "review", "--fresh")
		wantWithin(t, width, read)
		wantText(t, read, "Partial text from Grok")
		wantAbsent(t, "the failure", read, "\nVerdict: approve")
	})
}

func TestTerminalHonoursNoColourAndPipes(t *testing.T) {
	s := newColourShop(t)
	s.review("", inShop("high", badRefund))
	commands := [][]string{{"jobs", "last"}, {"findings"}}
	for _, args := range commands {
		out := s.home.Run(args...)
		wantText(t, out.Stdout, "[high] shop.go:13")
		wantAbsent(t, "piped output", out.Stdout+out.Stderr, "\x1b", "\r")

		_, coloured := s.onTerminal(60, 0, "", args...)
		for name, value := range map[string]string{"NO_COLOR": "1", "TERM": "dumb"} {
			usual := slices.Clone(s.home.Env)
			s.home.Setenv(name, value)
			if raw, _ := s.onTerminal(60, 0, "", args...); raw != coloured {
				t.Errorf("with %s=%s, %s gave %q, want %q", name, value, args, raw, coloured)
			}
			s.home.Env = usual
		}
	}
}

func TestTerminalShowsEachPhaseAndErasesIt(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"xterm", "dumb"} {
		t.Run(kind, func(t *testing.T) {
			const width = 30
			s := newShop(t)
			s.home.Setenv("TERM", kind)
			s.home.WriteScript("bin/git", `until [ -e `+harness.ShellQuote(s.home.Path("go"))+` ]; do sleep 0.1; done; PATH=/usr/bin:/bin exec git "$@"`)
			release := s.hold(judging("approve"))
			run := startOnTerminal(t, s.home, width, "", "review")
			run.await("reading the files, ")
			s.home.WriteFile("go", "")
			run.await("waiting for Grok, ")
			release()
			raw, read := run.end(0)
			if !strings.HasPrefix(read, "Verdict: approve\n") || kind == "dumb" && strings.Contains(raw, "\x1b") {
				t.Errorf("got %q", raw)
			}
			statuses := raw[:strings.LastIndex(raw, "\r")]
			wantWithin(t, width-1, strings.NewReplacer("\x1b[K", "", "\r", "\n").Replace(statuses))
		})
	}
}

func TestTerminalShowsAFindingThatHasNoPlace(t *testing.T) {
	t.Parallel()
	d := newDesk(t, judging("needs_attention", faultAt("low", "", 0, "")))
	_, read := startOnTerminal(t, d.home, 60, "", "review").end(0)
	wantText(t, read, "\n(no file)  low")
}
