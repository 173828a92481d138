package compat

// These tests open what release 1.1.0 stored, from tests/testdata/v1.1. The fixtures
// hold no key: a word in capitals stands in for each, and the tests make one up.

import (
	"crypto/ecdh"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/source"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	stateDir                      = ".local/state/codex-grok-mcp"
	reviewJob, patchJob, batchJob = "job-pnnas3unoiyc", "job-fko6n45clrxk", "job-bsslkdp5wdt5"
	// These stand in the fixtures for the worktree that they were made in, and its commit.
	storedWorktree, storedCommit = "8b6e99fac360c25b", "989a9ffdee0e412c72aaf741eff08a44318cc4ed"
)

// restore writes a fixture, or a directory of them, to target. It moves their times to
// an hour or two ago, and makes the replacements, which are pairs of old and new text.
func restore(t *testing.T, name, target string, replacements ...string) {
	t.Helper()
	root := source.Path(t, path.Join("tests/testdata/v1.1", name))
	hour := time.Now().UTC().Add(-2 * time.Hour).Format("2006-01-02T15")
	harness.Must(t, filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(file)
		harness.Must(t, err)
		text := regexp.MustCompile(`2026-12-29T\d\d`).ReplaceAllString(string(data), hour)
		copied := target + strings.TrimPrefix(file, root)
		harness.Must(t, os.MkdirAll(filepath.Dir(copied), 0o700))
		return os.WriteFile(copied, []byte(strings.NewReplacer(replacements...).Replace(text)), 0o600)
	}))
}

func head(s grokrig.Shop) string { return strings.TrimSpace(s.Repo.Git("rev-parse", "HEAD")) }

func restoreJob(s grokrig.Shop, id string) {
	restore(s.T, "jobs/"+id, s.Home.Path(grokrig.JobsDir, id), fixture.FixtureHome, s.Home.Dir, storedCommit, head(s))
}

// onlyFile returns the one file that a pattern in the state directory matches.
func onlyFile(s grokrig.Shop, pattern string) string {
	s.T.Helper()
	files, _ := filepath.Glob(s.Home.Path(stateDir, pattern))
	if len(files) != 1 {
		s.T.Fatalf("%s matches %q", pattern, files)
	}
	return files[0]
}

func TestRelease11ReviewIsShownAndContinued(t *testing.T) {
	s := grokrig.NewShop(t)
	restoreJob(s, reviewJob)
	if got := s.Look(reviewJob).Want(t, "done", ""); len(got.Findings) != 2 || got.Findings[0].Line != 9 {
		t.Errorf("got %s", got.Shown)
	}
	s.Model.Script(grokrig.Answering("Multiply."))
	s.Do("grok_consult", harness.Object{"question": "The fix?", "continue": reviewJob}).Want(t, "done", "")
	check.Text(t, s.LastPrompt().Text, s.Home.ReadFile(path.Join(grokrig.JobsDir, reviewJob, "sent.txt")))
}

func TestRelease11PatchIsAppliedAndItsJournalRolledBack(t *testing.T) {
	s := grokrig.NewShop(t)
	restoreJob(s, patchJob)
	check.Exit(t, s.Home.Run("apply", patchJob), 0)
	check.Text(t, s.Home.ReadFile("work/shop.go"), "price * count")

	// A journal that is still there means that apply was killed, so the next takes it back.
	restore(t, "journal.json", strings.TrimSuffix(onlyFile(s, "apply/*.lock"), ".lock")+".json")
	s.Home.Run("apply", patchJob, "--verify", "false")
	if got := s.Home.ReadFile("work/shop.go"); got != grokrig.ShopAfter {
		t.Errorf("shop.go was left as\n%s", got)
	}
}

func TestRelease11BatchIsCollected(t *testing.T) {
	s := grokrig.NewShop(t)
	grokrig.WithBatchKey(s.Desk)
	// The service must know the batch, so submit its twin and put the fixture in its place.
	twin := s.Submit("consult", "Is the total right?", "--file", "shop.go")
	harness.Must(t, os.RemoveAll(s.Home.Path(grokrig.JobsDir, twin)))
	restore(t, "jobs/"+batchJob, s.Home.Path(grokrig.JobsDir, twin), fixture.FixtureHome, s.Home.Dir, batchJob, twin)
	s.Model.AnswerBatch(func(standin.Request) map[string]any { return grokrig.Answering("It adds.").InBatch() })
	check.Text(t, s.Await(twin).Want(t, "done", "").Text, "It adds.")
}

func TestRelease11FindingsAndDismissalsHold(t *testing.T) {
	s := grokrig.NewShop(t)
	// The file's name and the worktree's id are hashes of paths, so let a review make them.
	s.Review("", grokrig.InShop("low", grokrig.BadRefund))
	file := onlyFile(s, "findings/*.json")
	made, err := os.ReadFile(file)
	harness.Must(t, err)
	worktree := check.FirstGroups(`"worktree":"(\w+)"`, string(made))[0]
	restore(t, "findings.json", file, storedWorktree, worktree, storedCommit, head(s))
	s.Edit("shop.go", "amount * 2", "amount")
	s.Review("", grokrig.InShop("low", grokrig.BadLog)).Has("open "+grokrig.BadTotal, "dismissed "+grokrig.BadLog)
}

func TestRelease11UsageIsCounted(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	restore(t, "usage.jsonl", home.Path(stateDir, "usage.jsonl"), "1798531572", fmt.Sprint(time.Now().Unix()))
	total := check.ParsedObject(t, home.Run("usage", "--json").Stdout)["total"]
	if !holdsAll(total, harness.Object{"calls": 2.0}) {
		t.Errorf("the total is %v", total)
	}
}

func TestRelease11RoutineAndItsMailOpen(t *testing.T) {
	m := botrig.NewMailRig(t)
	key, err := ecdh.X25519().GenerateKey(rand.Reader)
	harness.Must(t, err)
	answered := botrig.NthRequestID(1)
	restore(t, "routines", m.Home.Path(".config/codex-grok-mcp/routines"),
		"WEBHOOK_URL", m.Webhook.URL, "WEBHOOK_KEY", m.Webhook.Key)
	restore(t, "mail", m.Home.Path(stateDir, "mail"), "PRIVATE_KEY", base64.StdEncoding.EncodeToString(key.Bytes()))
	restore(t, "inbox", m.InboxData(""), "1798617973", fmt.Sprint(time.Now().Unix()),
		"PUBLIC_KEY", base64.RawURLEncoding.EncodeToString(key.PublicKey().Bytes()))

	m.WantFile(m.WantStatus(answered, "replied", "Here it is.").Files[0].Path, "a chart\n")
	// The inbox's record still lets the Bot answer, and the workstation's still opens that.
	m.Reply(answered, "One more thing.")
	m.WantStatus(answered, "replied", "Here it is.|One more thing.")
	m.Send("Next.")
	m.WantRings(1)
}

func TestRelease11RelayMailIsServed(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Send("Waiting.")
	m.StopRelay()
	// An item's content is sealed under this test's pairing, so only its name is a fixture.
	files, _ := filepath.Glob(filepath.Join(m.MailDir, "*", "*to-bot*"))
	own := strings.Split(filepath.Base(files[0]), ".")
	stored := strings.Split(strings.TrimSpace(source.File(t, "tests/testdata/v1.1/relay-mail/name.txt")), ".")
	stored[0], stored[2], stored[3] = path.Join(path.Dir(stored[0]), own[0]), own[2], own[3]
	stored[5] = fmt.Sprint(time.Now().Add(time.Hour).UnixMilli())
	harness.Must(t, os.Rename(files[0], filepath.Join(m.MailDir, strings.Join(stored, "."))))
	harness.Must(t, m.StartRelay())
	m.WantTaken("Waiting.")
}

func TestRelease11ReceiptRemembersARefusal(t *testing.T) {
	t.Parallel()
	d, id := botrig.NewDialogue(t, gateway.Full), botrig.NthRequestID(1)
	d.RestartCompanion(func() { restore(t, "receipt.jsonl", filepath.Join(d.VM, botrig.StoredReceipts, id)) })
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(harness.Object{"status": "not_delivered"})
	check.Text(t, d.Call("grok_bridge_status", nil).Text(), "SENDS_REFUSED")
}
