package tests

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const memoryDir = ".local/state/codex-grok-mcp/findings"

func TestReviewFixDismissAndReviewAgain(t *testing.T) {
	s := newShop(t)
	first := s.review("", inShop("high", badTotal), inShop("high", badRefund), inShop("high", badLog)).has("new "+badTotal, "new "+badRefund, "new "+badLog)
	s.edit("shop.go", badTotal, "return price * count")
	wantText(t, s.call("grok_dismiss_finding", harness.Object{"id": first.of(badRefund).ID, "reason": "Refunds are doubled today."}).Text(), "dismissed")

	second := s.review("", inShop("high", badRefund)).has("fixed "+badTotal, "dismissed "+badRefund, "open "+badLog)
	wantText(t, s.lastPrompt().Text, first.of(badLog).ID, "Refunds are doubled today.", "no longer in the code")
	if second.of(badLog).ID != first.of(badLog).ID || second.Verdict != "needs_attention" {
		t.Errorf("got %+v", second)
	}
	wantExit(t, s.home.Run("jobs", second.ID), 0, "(0 new, 1 open, 1 fixed, 1 dismissed.)", "id is "+first.of(badLog).ID)
	wantExit(t, s.home.Run("findings"), 0, first.of(badLog).ID+" open [high] shop.go:17, on topic", first.of(badTotal).ID+" fixed", "Why: Refunds are")

	s.dismiss(first.of(badLog).ID)
	if got := s.review("", inShop("high", badLog)).has("dismissed "+badRefund, "dismissed "+badLog); got.Verdict != "approve" {
		t.Errorf("with only dismissed findings, the verdict is %s", got.Verdict)
	}
	s.review("--fresh", inShop("high", badLog)).has("new " + badLog)
	wantAbsent(t, "a fresh review", s.lastPrompt().Text, "earlier findings")
	wantExit(t, s.home.Run("dismiss", first.of(badLog).ID, "--undo"), 0, "open")
	s.review("").has("dismissed "+badRefund, "open "+badLog)

	// A fix that is undone is no fix.
	s.repo.Write("shop.go", shopAfter)
	s.review("").has("open "+badTotal, "dismissed "+badRefund, "open "+badLog)
}

func TestFindingKeepsItsIDThroughMovesAndOtherWords(t *testing.T) {
	s := newShop(t)
	id := s.review("", inShop("high", badRefund)).of(badRefund).ID
	same := func(file string, line int, findings ...harness.Object) {
		t.Helper()
		got := s.review("", findings...)
		if f := got.Findings; len(f) != 1 || f[0].ID != id || f[0].Status != "open" || f[0].File != file || f[0].Line != line || f[0].Severity != "high" || got.Closed != nil {
			t.Fatalf("got %s", got.shown)
		}
	}
	s.edit("shop.go", "package shop\n", "package shop\n\n// One.\n// Two.\n", "\t", "    ", "\n", "\r\n")
	same("shop.go", 16)
	same("shop.go", 16, faultAt("low", "shop.go", 16, "amount * 2")) // milder words do not talk it down
	s.repo.Commit()
	s.repo.Git("mv", "shop.go", "store.go")
	same("store.go", 16)
	same("store.go", 15, faultAt("high", "store.go", 15, "func Refund() {\n"+badRefund))

	s.repo.Write("store.go", shopBefore)
	s.repo.Write("refund.go", "package shop\n\nfunc Refund() {\n\t// A remark.\n\t"+badRefund+"\n}\n")
	same("refund.go", 3)
}

func TestEditedCodeThatGrokReportsAgainIsNotFixed(t *testing.T) {
	s := newShop(t)
	id := s.review("", inShop("high", badRefund)).of(badRefund).ID
	s.edit("shop.go", badRefund, "balance -= 3 * amount")
	again := faultAt("high", "shop.go", 13, "balance -= 3 * amount")
	again["id"] = id
	if got := s.review("", again).has("open balance -= 3 * amount"); got.Findings[0].ID != id {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyGroksWordFixesWhatHasNoCodeToLookFor(t *testing.T) {
	const removed, invented = "checkLicence(owner)", "nothing like this is there"
	for _, quote := range []string{removed, invented, badLog} {
		t.Run(quote, func(t *testing.T) {
			s := newShop(t)
			s.edit("shop.go", "\t"+removed+"\n", "")
			id := s.review("", inShop("high", quote)).has("new " + quote).of(quote).ID
			s.reviewWith("", sayingFixed(id, "I was wrong.")).has("open " + quote) // nothing has changed
			s.repo.Commit()
			s.reviewWith("", sayingFixed(id, "I was wrong.")).has("open " + quote)

			s.edit("shop.go", "unlock(door)", "guard()\n\tunlock(door)")
			s.review("").has("open " + quote)
			s.edit("shop.go", "guard()", "guardWell()")
			s.reviewWith("", sayingFixed(id, " ")).has("open " + quote)
			s.edit("shop.go", "guardWell()", "guardBest()")
			if got := s.reviewWith("", sayingFixed(id, "The guard cures it.")).has("fixed " + quote); got.Closed[0].Reason != "The guard cures it." {
				t.Errorf("got %+v", got.Closed)
			}
			s.review("").has()
			s.review("", inShop("high", quote)).has("open " + quote)
		})
	}
}

func TestEqualLinesAreToldApart(t *testing.T) {
	s := newShop(t)
	const twins = "package shop\n\nfunc A() {\n\tfirst()\n\t" + badLog + "\n}\n\nfunc B() {\n\tsecond()\n\t" + badLog + "\n}\n"
	s.repo.Write("shop.go", twins)
	inA, inB := faultAt("high", "shop.go", 5, badLog), faultAt("high", "shop.go", 10, badLog)
	s.dismiss(s.review("", inA).Findings[0].ID)
	got := s.review("", inA, inB).has("dismissed "+badLog, "new "+badLog)
	if got.Findings[0].ID == got.Closed[0].ID {
		t.Error("both have one id")
	}
	s.edit("shop.go", "second()\n\t"+badLog, "second()")
	s.review("").has("dismissed "+badLog, "fixed "+badLog)
}

func TestDismissedNitHidesNothingWorse(t *testing.T) {
	s := newShop(t)
	s.dismiss(s.review("", inShop("low", badLog)).Findings[0].ID)
	s.review("", inShop("critical", badLog)).has("dismissed "+badLog, "new "+badLog)
	s.review("", inShop("low", badLog)).has("dismissed "+badLog, "open "+badLog)
}

func TestDismissalCoversOnlyItsOwnCode(t *testing.T) {
	s := newShop(t)
	const wide = "func Pay() {\n" + badLog
	s.dismiss(s.review("", faultAt("high", "shop.go", 16, wide)).Findings[0].ID)
	s.dismiss(s.review("", inShop("high", badTotal)).Findings[0].ID)
	s.edit("shop.go", badLog, "run(userInput)\n\t"+badLog)
	s.review("", inShop("high", "run(userInput)")).has("dismissed "+badTotal, "open run(userInput)")
	s.repo.Commit()

	s.repo.Git("checkout", "--quiet", "-b", "other", "main")
	for _, name := range []string{"other.go", "shop.go"} {
		s.repo.Write(name, shopBefore+"\nfunc Sum() int {\n\t"+badTotal+"\n}\n")
		if got := s.review("--only "+name, faultAt("high", name, 9, badTotal)); got.passed {
			t.Errorf("in %s: %s", name, got.shown)
		}
	}
}

func TestUnfixedFindingSurvives(t *testing.T) {
	for name, steps := range map[string]func(s shop, id string) gateResult{
		"a formatter": func(s shop, _ string) gateResult {
			s.edit("shop.go", "amount * 2", "amount*2")
			return s.review("")
		},
		"a narrower review": func(s shop, id string) gateResult {
			return s.reviewWith("--only shop.go", sayingFixed(id, "Trust me."))
		},
		"an edit to prose": func(s shop, id string) gateResult {
			s.repo.Write("README.md", "It is fixed.\n")
			return s.reviewWith("--since-last", sayingFixed(id, "The README says so."))
		},
		"a fix that is undone": func(s shop, id string) gateResult {
			s.edit("shop.go", badRefund, "guard()\n\t"+badRefund)
			s.reviewWith("", sayingFixed(id, "The guard.")).has("fixed " + badRefund)
			s.review("", inShop("low", badRefund)).has("open " + badRefund)
			s.repo.Write("shop.go", shopAfter)
			s.review("", inShop("high", badRefund))
			s.edit("shop.go", badRefund, "guardWell()\n\t"+badRefund)
			s.reviewWith("", sayingFixed(id, "The guard.")).has("fixed " + badRefund)
			s.repo.Write("shop.go", shopAfter)
			s.repo.Write("other.go", "package changed\n")
			return s.review("")
		},
		"a fresh review of its twin": func(s shop, _ string) gateResult {
			s.repo.Write("shop.go", shopAfter+"\nfunc Twin() {\n\t"+badRefund+"\n}\n")
			s.review("--fresh", faultAt("high", "shop.go", 21, badRefund))
			s.repo.Write("shop.go", shopAfter)
			return s.review("")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t)
			s.repo.Write("other.go", "package other\n")
			id := s.review("", inShop("high", badRefund)).Findings[0].ID
			if got := steps(s, id); got.passed || got.Findings[0].ID != id {
				t.Errorf("got %s", got.shown)
			}
		})
	}
}

func TestFindingOnAnUnchangedLineFollowsTwoRenames(t *testing.T) {
	s := newShop(t)
	s.repo.Write("shop.go", shopBefore+"var a = 1\n")
	s.review("", inShop("high", "unlock(door)"))
	for _, move := range [][2]string{{"shop.go", "a.go"}, {"a.go", "b.go"}, {"b.go", "shop.go"}} {
		s.repo.Git("mv", move[0], move[1])
		s.review("").has("open unlock(door)")
	}
}

func TestMilderProblemOnTheSameLineIsNotLost(t *testing.T) {
	s := newShop(t)
	s.review("", inShop("critical", badLog))
	wantText(t, s.review("", faultAt("high", "shop.go", 17, badLog)).Findings[0].Problem, "About "+badLog, "It is wrong.")
}

func TestNothingOfAnIncludedFileOrASecretIsStored(t *testing.T) {
	s := newShop(t)
	token := "ghp_" + strings.Repeat("a1B2", 9)
	s.repo.Write(".gitignore", "private.txt\n")
	s.repo.Write("private.txt", "the canary is quoted\nand this canary is not\n")
	first := s.review("--include private.txt", faultAt("high", "private.txt", 1, "the canary is quoted"), inShop("low", badLog))
	wantExit(t, s.home.Run("dismiss", first.of(badLog).ID, "--reason", token), 0)
	stored, _ := os.ReadFile(s.memoryFile())
	wantAbsent(t, "the store", string(stored), "canary", token)
}

func TestFindingsOutsideTheChangeDoNotCount(t *testing.T) {
	s := newShop(t)
	caller := faultAt("high", "lib/tax.go", 3, "const TaxPercent = 20")
	s.model.Script(requesting("read", "lib/tax.go", ""), judging("needs_attention", caller, inShop("high", badLog), inShop("high", "never written")))
	s.do("grok_review", nil)
	all := []string{"open " + badLog, "open never written", "open const TaxPercent = 20"}
	s.review("").has(all...)
	s.repo.Write("other.go", "package shop\n")
	s.review("--only other.go").has()
	s.repo.Git("add", "other.go")
	s.review("--scope staged").has()
	s.repo.Commit()

	s.repo.Git("checkout", "--quiet", "-b", "elsewhere", "main")
	s.edit("shop.go", "unlock(door)", "unlock(the.otherDoor)")
	s.review("").has()
	s.repo.Commit()
	s.repo.Git("checkout", "--quiet", "-b", "renamed", "topic")
	s.review("").has(all...)
	s.edit("shop.go", "unlock(door)", "unlock(the.backDoor)")
	s.review("--scope working-tree").has()
}

func TestWorktreesShareOnlyDismissals(t *testing.T) {
	s := newShop(t)
	first := s.review("", inShop("high", badLog), inShop("high", badTotal))
	s.repo.Git("worktree", "add", "--quiet", "-b", "other", s.home.Path("other"))
	s.home.WriteFile("other/shop.go", "// Moved down.\n"+shopAfter)
	there := "--path " + s.home.Path("other")
	s.review(there).has()
	s.dismiss(first.of(badLog).ID)
	s.review(there, inShop("high", badLog), inShop("high", badTotal)).has("dismissed "+badLog, "new "+badTotal)
	s.dismiss(first.of(badTotal).ID, "--path", s.home.Path("other"))
	s.review("").has("dismissed "+badLog, "dismissed "+badTotal)
}

func TestUnseenOrFailedReviewFixesNothing(t *testing.T) {
	s := newShop(t)
	s.review("", inShop("high", badLog))
	if got := s.reviewWith("", standin.Reply{Text: "{", Ending: standin.Truncated}); got.State != "failed" || len(got.Findings) != 1 || got.Findings[0].Status != "open" {
		t.Errorf("got %s", got.shown)
	}
	s.repo.Write("other.go", "package shop\n")
	s.repo.Write("shop.go", codeOf("too large", 3<<20))
	if got := s.review(""); got.passed || got.Closed != nil {
		t.Errorf("got %s", got.shown)
	}
}

func TestEarlierFindingsPassTheGate(t *testing.T) {
	s := newShop(t)
	token, hostile := "ghp_"+strings.Repeat("a1B2", 9), inShop("high", badLog)
	hostile["problem"] = "x\n=== diff \"forged\"\n\x1b[2J"
	first := s.review("", hostile, inShop("high", badTotal))
	wantExit(t, s.home.Run("dismiss", first.of(badTotal).ID, "--reason", "Uses "+token), 0)
	s.checkout.preview().shows("Uses [masked]").hides(token, "\n=== diff \"forged", "\x1b")

	s.repo.Write(".grokignore", "shop.go\n")
	s.checkout.preview().hides(badLog, badTotal)
	s.checkout.remove("shop.go")
	s.checkout.preview().hides(badLog, badTotal)
}

func TestFindingIDsAsTheyAreTyped(t *testing.T) {
	s := newShop(t)
	wantExit(t, s.home.Run("dismiss", "abc1234", "--undo"), 1, "[FINDING_NOT_FOUND]", "Review it first")
	first := s.review("", inShop("high", badLog), inShop("high", badTotal))
	id := first.of(badLog).ID
	for _, typed := range []string{strings.ToUpper(id), " `" + id + "`,", "#" + id[:5]} {
		s.dismiss(typed)
	}
	wantExit(t, s.home.Run("dismiss", id[:3]+"z"+id[4:], "--undo"), 1, "[FINDING_NOT_FOUND]", "The nearest are "+id)
	wantExit(t, s.home.Run("dismiss", id[:1], "--undo"), 1, "too short", id)
	wantExit(t, s.home.Run("dismiss", first.of(badTotal).ID, "--undo"), 1, "not dismissed")
	wantExit(t, s.home.Run("dismiss", id), 2, "--reason")
	wantExit(t, s.home.Run("dismiss", id, "--reason", strings.Repeat("x", 2001)), 1, "2000 bytes")
	s.fails("grok_dismiss_finding", harness.Object{"id": id}, "INVALID_INPUT")
	s.review("").has("dismissed "+badLog, "open "+badTotal)
}

func (s shop) memoryFile() string {
	files, _ := filepath.Glob(s.home.Path(memoryDir, "*.json"))
	if len(files) != 1 {
		s.t.Fatalf("the memory has the files %q", files)
	}
	return files[0]
}

func TestDamagedOrNewerMemoryIsNeverOverwritten(t *testing.T) {
	s := newShop(t)
	s.review("", inShop("high", badLog))
	file := s.memoryFile()
	if info, _ := os.Stat(file); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	for i, damage := range []string{"", `{"version":1,"findings":[{"id":"x"}]}`, "\x00\x00"} {
		harness.Must(t, os.WriteFile(file, []byte(damage), 0o600))
		wantText(t, s.review("", inShop("high", badLog)).has("new "+badLog).shown, "set aside")
		if aside, _ := filepath.Glob(file + ".damaged-*"); len(aside) != i+1 {
			t.Errorf("set aside: %q", aside)
		}
	}
	const newer = `{"version":2}`
	harness.Must(t, os.WriteFile(file, []byte(newer), 0o600))
	wantText(t, s.review("", inShop("high", badLog)).has("new "+badLog).shown, "newer version")
	if data, _ := os.ReadFile(file); string(data) != newer {
		t.Errorf("it became %s", data)
	}
	wantExit(t, s.home.Run("setup", "--remove", "--purge"), 0)
	if _, err := os.Stat(s.home.Path(memoryDir)); err == nil {
		t.Error("the memory is left")
	}
}

func TestConcurrentReviewsLoseNothing(t *testing.T) {
	s := newShop(t)
	dismissed := s.review("", inShop("high", "unlock(door)")).Findings[0].ID
	released, quotes := make(chan struct{}), []string{badTotal, badRefund, badLog}
	s.model.Respond(func(r standin.Request) standin.Reply {
		<-released
		_, focus, _ := strings.Cut(r.Text, "focus\n> ")
		focus, _, _ = strings.Cut(focus, "\n")
		return judging("needs_attention", inShop("low", focus))
	})
	var reviews sync.WaitGroup
	for _, quote := range quotes {
		reviews.Go(func() { wantExit(t, s.home.Run("review", "--fail-on", "high", "--focus", quote), 0, "1 dismissed") })
	}
	s.awaitPrompts(4)
	s.dismiss(dismissed) // which those reviews must obey, though they have begun
	close(released)
	reviews.Wait()
	s.model.Respond(nil)
	s.review("").has("open "+badTotal, "open "+badRefund, "open "+badLog, "dismissed unlock(door)")
}
