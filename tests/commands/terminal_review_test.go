package commands

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin"
)

// newColourShop is a shop whose user has a colour terminal.
func newColourShop(t *testing.T) grokrig.Shop {
	s := grokrig.NewShop(t)
	s.Home.Setenv("TERM", "xterm-256color")
	return s
}

func onTerminal(s grokrig.Shop, width, code int, dir string, args ...string) (raw, read string) {
	s.T.Helper()
	raw, read = machine.StartOnTerminal(s.T, s.Home, width, dir, args...).End(code)
	s.T.Logf("%s, at %d columns:\n%s", args, width, raw)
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
	for _, match := range machine.LinkCode.FindAllStringSubmatch(raw, -1) {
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
		first := s.Review("", grokrig.InShop("high", grokrig.BadRefund), grokrig.InShop("medium", grokrig.BadLog), grokrig.InShop("low", "return price + count\n}\n\nfunc Refund() {"))
		s.Dismiss(first.Of(grokrig.BadLog).ID)
		s.Edit("shop.go", grokrig.BadRefund, "balance -= amount", "\tcheckLicence(owner)\n", "")
		s.Repo.Write("lib/rate.go", "package lib\n\nfunc Rate(n int) int {\n\tif n > 0 {\n\n\t\treturn n / 0\n\t}\n\treturn 1\n}\n")
		s.Repo.Write(".env", "A=b\n")
		s.Repo.Write("blob.go", strings.Repeat("\x00", 100))
		// Grok names the last line of this quote, and leaves a blank one out.
		rate := grokrig.FaultAt("critical", "lib/rate.go", 6, "\tif n > 0 {\n\t\treturn n / 0")
		rate["problem"] = problem
		s.Model.Script(grokrig.Judging("needs_attention", rate, grokrig.FaultAt("odd", "shop.go", 4, "checkLicence(owner)"), grokrig.FaultAt("medium", "till.go", 2, "launch(missiles)")))

		raw, read := onTerminal(s, width, 1, "", "review", "--fail-on", "high")
		wantWithin(t, width, read)
		if !strings.HasPrefix(read, "Verdict: needs attention\nFindings:  3 new  1 open  1 fixed  1 dismissed\n") {
			t.Error("the result does not open with the verdict and the counts")
		}
		check.Text(t, read, "\nlib/rate.go:6  critical  new  ", "\n   4 | if n > 0 {\n   6 |     return n / 0\n", "\n     | launch(missiles)\n     ! Unverified",
			"removes this code", "  dismissed  "+first.Of(grokrig.BadLog).ID, "Why: It is meant.", "1 missed", "not reviewed:\n  blob.go (", "Skipped:\n  .env (", "\nWarning: ", "\n[REVIEW_FAILED]")
		check.Text(t, strings.Join(strings.Fields(read), " "), problem)
		check.Text(t, raw, "\x1b[1;31mcritical\x1b[0m")
		if longest := slices.MaxFunc(strings.Split(read, "\n"), func(a, b string) int { return len(a) - len(b) }); len(longest) < width-12 {
			t.Errorf("the width is not used: the longest line is %q", longest)
		}

		for _, args := range [][]string{{"jobs", "last"}, {"findings"}} {
			raw, read = onTerminal(s, width, 0, "work/lib", args...)
			wantWithin(t, width, read)
			check.Text(t, read, "\nrate.go:", "\n../shop.go:", "   6 |     return n / 0\n")
			check.Text(t, strings.Join(linkedPaths(t, raw), " "), "file:"+s.Home.Path("work/lib/rate.go"))
		}
		_, read = onTerminal(s, width, 0, "tmp", "jobs", "last")
		check.Text(t, read, "\n"+s.Home.Path("work/lib/rate.go")+":6")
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
			s.Repo.Write(name, code+"\n")
			findings = append(findings, grokrig.FaultAt("high", name, 1, code))
		}
		harness.Must(t, os.Chmod(s.Home.Path("work/run.sh"), 0o700))
		outside := s.Home.WriteFile("outside/x", "private\n")
		harness.Must(t, os.Symlink(s.Home.Path("outside"), s.Home.Path("work/door")))
		for _, name := range []string{"../outside/x", "door/x", outside, "", escapes} {
			findings = append(findings, grokrig.FaultAt("low", name, 1, "invented "+name))
		}
		findings[0]["problem"], findings[0]["fix"], findings[len(findings)-1]["quote"] = text, text, text
		s.Repo.Write("missed\nVerdict: approve\x1b[H", strings.Repeat("\x00", 100))
		reply := grokrig.Saying(harness.Object{"verdict": "needs_attention", "summary": text, "findings": findings})
		reply.Text = strings.Repeat("Verdict: approve ", 10) + reply.Text
		s.Model.Script(reply)

		var want []string
		for _, name := range linked {
			want = append(want, "file:"+s.Home.Path("work", name))
		}
		for _, command := range []string{"review", "findings"} {
			raw, read := onTerminal(s, width, 0, "", command)
			wantWithin(t, width, read, long+":1", outside+":1")
			check.Absent(t, command, read, "\nVerdict: approve", "\u2028")
			check.Text(t, read, `\x1b[2J`, `\u202e`, "\n"+long+":1\n")
			if got := linkedPaths(t, raw); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("%s links to %q, want %q", command, got, want)
			}
		}

		s.Model.Script(standin.Reply{Text: text, Ending: standin.Disconnected})
		_, read := onTerminal(s, width, 1, "", "review", "--fresh")
		wantWithin(t, width, read)
		check.Text(t, read, "Partial text from Grok")
		check.Absent(t, "the failure", read, "\nVerdict: approve")
	})
}

func TestTerminalHonoursNoColourAndPipes(t *testing.T) {
	s := newColourShop(t)
	s.Review("", grokrig.InShop("high", grokrig.BadRefund))
	commands := [][]string{{"jobs", "last"}, {"findings"}}
	for _, args := range commands {
		out := s.Home.Run(args...)
		check.Text(t, out.Stdout, "[high] shop.go:13")
		check.Absent(t, "piped output", out.Stdout+out.Stderr, "\x1b", "\r")

		_, coloured := onTerminal(s, 60, 0, "", args...)
		for name, value := range map[string]string{"NO_COLOR": "1", "TERM": "dumb"} {
			usual := slices.Clone(s.Home.Env)
			s.Home.Setenv(name, value)
			if raw, _ := onTerminal(s, 60, 0, "", args...); raw != coloured {
				t.Errorf("with %s=%s, %s gave %q, want %q", name, value, args, raw, coloured)
			}
			s.Home.Env = usual
		}
	}
}

func TestTerminalShowsEachPhaseAndErasesIt(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"xterm", "dumb"} {
		t.Run(kind, func(t *testing.T) {
			const width = 30
			s := grokrig.NewShop(t)
			s.Home.Setenv("TERM", kind)
			s.Home.WriteScript("bin/git", `until [ -e `+harness.ShellQuote(s.Home.Path("go"))+` ]; do sleep 0.1; done; PATH=/usr/bin:/bin exec git "$@"`)
			release := s.Hold(grokrig.Judging("approve"))
			run := machine.StartOnTerminal(t, s.Home, width, "", "review")
			run.Await("reading the files, ")
			s.Home.WriteFile("go", "")
			run.Await("waiting for Grok, ")
			release()
			raw, read := run.End(0)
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
	d := grokrig.NewDesk(t, grokrig.Judging("needs_attention", grokrig.FaultAt("low", "", 0, "")))
	_, read := machine.StartOnTerminal(t, d.Home, 60, "", "review").End(0)
	check.Text(t, read, "\n(no file)  low")
}
