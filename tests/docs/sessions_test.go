package docs

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/manual"
	"codex-grok-mcp/tests/internal/source"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// A scene is a page's user, with the stand-in that plays Grok for them.
type scene struct {
	*manual.User
	t    *testing.T
	grok *standin.Server
}

// scenes prepares what each page's sessions take for granted. The pages that need
// real Codex, Claude Code or the Grok CLI are in interopSessions instead.
var scenes = map[string]func(*scene){
	"README.md":          func(s *scene) { s.grok.Script(objection(feePaidOut)) },
	"docs/api.md":        func(s *scene) { s.useAPI(); s.grok.Script(retryAdvice) },
	"docs/batch.md":      withBatches,
	"docs/bots.md":       withRoutine,
	"docs/ci.md":         onABranch,
	"docs/commands.md":   func(s *scene) { s.grok.Script(retryAdvice) },
	"docs/context.md":    func(*scene) {},
	"docs/errors.md":     func(*scene) {},
	"docs/gateway.md":    withGateway,
	"docs/glossary.md":   withUnreadableFiles,
	"docs/images.md":     withScreenshot,
	"docs/masking.md":    withPassword,
	"docs/media.md":      func(s *scene) { s.useAPI() },
	"docs/memory.md":     withEditor,
	"docs/patch.md":      withPatch,
	"docs/protocol.md":   withRelay,
	"docs/relay.md":      withRelay,
	"docs/review.md":     withFollowUp,
	"docs/SECURITY.md":   withCredentialFile,
	"docs/terminal.md":   func(s *scene) { s.grok.Script(objection(feePaidOut, inventedLog)) },
	"docs/tools.md":      func(s *scene) { s.grok.Script(retryAdvice, objection(feePaidOut)) },
	"docs/upgrading.md":  func(*scene) {},
	"docs/upstream.md":   withUpstreamRelay,
	"docs/usage.md":      withSpending,
	"docs/vm-install.md": withArchiveInstalled,
}

const interopSessions = "tests/interop/manual_test.go"

func TestManualShowsRealOutput(t *testing.T) {
	t.Parallel()
	for page, prepare := range scenes {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			s := &scene{User: manual.NewUser(t, harness.NewHome(t)), t: t}
			s.grok = s.UseGrok(harness.Binary(t, harness.StandInGrok))
			prepare(s)
			s.Follow(page)
		})
	}
}

func TestEverySessionOfTheManualIsRun(t *testing.T) {
	t.Parallel()
	root, err := harness.Root()
	harness.Must(t, err)
	repository := os.DirFS(root)
	interop, err := fs.ReadFile(repository, interopSessions)
	harness.Must(t, err)
	pages, err := fs.Glob(repository, "docs/*.md")
	harness.Must(t, err)
	for _, page := range append(pages, "README.md") {
		text, err := fs.ReadFile(repository, page)
		harness.Must(t, err)
		isRun := scenes[page] != nil || bytes.Contains(interop, []byte(".Follow("+strconv.Quote(page)))
		if bytes.Contains(text, []byte("```console")) && !isRun {
			t.Errorf("no test runs the console blocks of %s; add it to scenes", page)
		}
	}
}

func TestEveryPageForUsersShowsASession(t *testing.T) {
	t.Parallel()
	// These pages are about the source and its measurements, not about using a program.
	exempt := []string{"architecture.md", "audit.md", "contributing.md", "performance.md"}
	pages, err := fs.Glob(os.DirFS(source.Path(t, "docs")), "*.md")
	harness.Must(t, err)
	for _, page := range pages {
		hasSession := strings.Contains(source.File(t, "docs/"+page), "```console")
		if !hasSession && !slices.Contains(exempt, page) {
			t.Errorf("docs/%s shows no real output; add a console block", page)
		}
	}
}

// Grok's part.
var (
	feePaidOut = harness.Object{
		"severity": "high", "file": "refund.go", "line": 8, "quote": "return paid + fee",
		"problem": "The fee is added to the refund, so the shop pays it out.",
		"fix":     "Subtract the fee.",
	}
	bareLimit = harness.Object{
		"severity": "low", "file": "refund.go", "line": 5, "quote": "if paid < 500 {",
		"problem": "Nothing says what 500 stands for.", "fix": "Name the limit.",
	}
	inventedLog = harness.Object{
		"severity": "medium", "file": "refund.go", "line": 6, "quote": "log.Print(card)",
		"problem": "The card number is logged.", "fix": "Remove the line.",
	}
	retryAdvice = standin.Reply{
		Text: "Only with an idempotency key: the first attempt may have gone through.",
	}
)

func jsonReply(object harness.Object) standin.Reply {
	text, _ := json.Marshal(object) // plain values
	return standin.Reply{Text: string(text)}
}

func objection(findings ...harness.Object) standin.Reply {
	return jsonReply(harness.Object{
		"verdict": "needs_attention", "summary": "Refunds of 500 cents or more are too large.",
		"findings": findings,
	})
}

func approval() standin.Reply {
	return jsonReply(harness.Object{
		"verdict": "approve", "summary": "The fee is now kept.", "findings": []any{},
	})
}

func consultAnswer(text string) standin.Reply {
	return jsonReply(harness.Object{"answer": text, "requests": []any{}})
}

func (s *scene) useAPI() {
	s.grok = s.UseAPI()
	s.Show(s.grok.URL, "https://api.x.ai")
}

func (s *scene) mustRun(args ...string) {
	s.t.Helper()
	if out := s.Run(args...); out.Code != 0 {
		s.t.Fatalf("%q gave %+v", args, out)
	}
}

func withFollowUp(s *scene) {
	s.grok.Script(objection(feePaidOut),
		consultAnswer("Yes. Cancel passes a fee of 150, so it refunds 150 cents more than was paid."),
		consultAnswer("Cancel(1000) should be 850. Test 499 and 500 too, on either side of the limit."))
}

func withEditor(s *scene) {
	fixed := s.WriteFile("fixed.go", strings.Replace(manual.RefundAfter, "+ fee", "- fee", 1))
	s.Setenv("EDITOR", s.WriteScript("bin/editor", "cp "+harness.ShellQuote(fixed)+` "$1"`))
	s.grok.Script(objection(feePaidOut, bareLimit), approval())
}

func withPatch(s *scene) {
	s.grok.Script(objection(feePaidOut), jsonReply(harness.Object{
		"summary": "Subtract the fee from the refund.", "deletes": []any{},
		"edits": []any{harness.Object{"path": "refund.go", "old": "+ fee", "new": "- fee"}},
	}))
	s.Shop.Write("test.sh", "grep -q 'paid - fee' refund.go && echo PASS\n")
	s.Shop.Git("add", "test.sh")
	s.Shop.Git("commit", "--message=Add a test")
	s.mustRun("review")
}

func withBatches(s *scene) {
	s.useAPI()
	s.grok.HookBatches(func(r *http.Request, hasActed bool) {
		if hasActed && r.Method == http.MethodPost {
			s.grok.AnswerBatch(func(standin.Request) map[string]any {
				return objection(feePaidOut).InBatch()
			})
		}
	})
}

func onABranch(s *scene) {
	s.Shop.Git("checkout", "-b", "small-refunds")
	s.Shop.Commit()
	s.grok.Script(objection(feePaidOut))
}

func withUnreadableFiles(s *scene) {
	s.Shop.Write("go.sum", "example.com/money v1.2.0 h1:0000\n")
	s.Shop.Write("rates.txt", strings.Repeat("1\x002\x00\n\x00", 100)) // UTF-16 with no BOM
}

func withScreenshot(s *scene) {
	var shot bytes.Buffer
	harness.Must(s.t, png.Encode(&shot, image.NewGray(image.Rect(0, 0, 640, 480))))
	s.Shop.Write("login.png", shot.String())
	s.Shop.Write("login.css", ".card { height: 120px; overflow: hidden; }\n")
	s.grok.Script(
		consultAnswer("The card has a fixed height and hides what overflows. Use min-height."))
}

func withPassword(s *scene) {
	s.Shop.Git("checkout", "refund.go")
	s.Shop.Write("db.py", "user = \"shop\"\npassword = \""+harness.NewKey()+"\"\n"+
		"api_token = os.environ[\"API_TOKEN\"]\n")
}

func withCredentialFile(s *scene) { s.Shop.Write(".env", "DB_PASSWORD="+harness.NewKey()+"\n") }

func withSpending(s *scene) {
	review := objection(feePaidOut)
	review.CostTicks, review.Cached = 7e7, 60
	s.useAPI()
	s.grok.Script(retryAdvice, retryAdvice, review)
	s.mustRun("ask", "Is it safe to retry?")
	s.mustRun("ask", "Is it safe to retry twice?")
	s.mustRun("review")
}

// startRelay starts a relay, and the stand-in for a VM's gateway.
func (s *scene) startRelay() *harness.Rig {
	rig := s.NewRig(
		gateway.Bot{ID: "bot-7f3a", Name: "Build Watcher"},
		gateway.Bot{ID: "bot-c21e", Name: "Researcher", Running: true})
	s.Setenv("CODEX_GROK_RELAY_TOKEN", rig.Master)
	s.Show(rig.Tap.URL(), "https://relay.example.com")
	s.Show("http://"+rig.Tap.RelayAddress(), "http://127.0.0.1:8787")
	return rig
}

// startVM also installs the inbox and the companion in the VM, without a pairing.
func (s *scene) startVM() *harness.Rig {
	rig := s.startRelay()
	harness.Must(s.t, rig.InstallInbox())
	s.Show(filepath.Join(rig.VM, "workspace"), "/workspace")
	s.Show(rig.VM, "/home/box")
	companionDir := filepath.Dir(harness.Binary(s.t, harness.Companion))
	s.VM = func(script string) *exec.Cmd {
		cmd := s.Command("/bin/sh", "-c", script)
		cmd.Dir, cmd.Env = rig.VM, append(rig.Inbox().Env, "PATH="+companionDir+":/usr/bin:/bin")
		return cmd
	}
	return rig
}

func (s *scene) needCurl() {
	if harness.Run(s.t, s.Command("/bin/sh", "-c", "command -v curl")).Code != 0 {
		s.t.Skip("curl is not installed")
	}
}

func withRelay(s *scene) {
	s.needCurl()
	s.startRelay()
}

// withArchiveInstalled runs the page's own recipe, on an archive of this build.
func withArchiveInstalled(s *scene) {
	s.needCurl()
	rig := s.startVM()
	harness.Must(s.t, os.Remove(rig.InboxPath()))
	pack := `mkdir release && cp "$INBOX" "$COMPANION" release &&
		tar -cf - release | gzip -1 > release.tar.gz &&
		ARCHIVE="file://$PWD/release.tar.gz" SHA256=$(sha256sum release.tar.gz | cut -c1-64)`
	recipe := harness.Recipe(s.t, "--strip-components", "docs/vm-install.md")
	cmd := s.VM(pack + "\n" + strings.ReplaceAll(recipe, " /workspace/", " ~/workspace/"))
	cmd.Env = append(cmd.Env, "INBOX="+harness.Binary(s.t, harness.Inbox),
		"COMPANION="+harness.Binary(s.t, harness.Companion))
	if out := harness.Run(s.t, cmd); out.Code != 0 {
		s.t.Fatalf("the recipe gave %+v", out)
	}
}

func withRoutine(s *scene) {
	rig, webhook := s.startVM(), routine.Start()
	s.t.Cleanup(webhook.Close)
	s.Show(webhook.URL, "https://webhook.example/routine")
	s.Answers = map[string]func() string{
		"Pairing code": s.PairCode,
		"Webhook URL":  func() string { return webhook.URL },
		"Key (":        func() string { return webhook.Key },
	}
	s.Shop.Write("sales.csv", "north,12\nsouth,30\n")
	total := filepath.Join(rig.VM, "total.txt")
	harness.Must(s.t, os.WriteFile(total, []byte("42\n"), 0o600))
	webhook.OnRun(func(string) {
		err := rig.RunRoutine("scout", func(letter harness.Letter) []string {
			if len(letter.Earlier) > 0 {
				return []string{"South, with 30 of the 42."}
			}
			return []string{"The total is attached.", "--file", total}
		})
		if err != nil {
			s.t.Error(err)
		}
	})
}

// startCompanion pairs the two machines, and connects the companion.
func (s *scene) startCompanion(rig *harness.Rig) {
	_, err := rig.Pair()
	harness.Must(s.t, err)
	harness.Must(s.t, rig.StartCompanion())
}

func withGateway(s *scene) {
	rig := s.startVM()
	rig.Gateway.SetPersonality(gateway.Full)
	rig.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		turn.Say("Yes, all 212 tests passed.")
	})
	s.startCompanion(rig)
}

func withUpstreamRelay(s *scene) {
	rig := s.startVM()
	rig.Tap.StripSubprotocols(true)
	s.startCompanion(rig)
}
