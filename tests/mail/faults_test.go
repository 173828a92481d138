package mail

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

// plant stores an item as a relay, or anybody with its bearer, could.
func plant(m botrig.MailRig, path string, item []byte) {
	m.T.Helper()
	var saved struct{ RelayToken, Channel string }
	harness.Must(m.T, json.Unmarshal([]byte(m.Home.ReadFile(harness.PairingFile)), &saved))
	url, upload := m.Tap.URL()+"/v1/connect/"+saved.Channel+"/mail"+path, "upload="+strings.Repeat("0", 32)
	for _, step := range []struct {
		method, url string
		body        []byte
	}{{"POST", fmt.Sprintf("%s?size=%d&%s", url, len(item), upload), nil}, {"PUT", url + "/0?" + upload, item}} {
		req, _ := http.NewRequest(step.method, step.url, bytes.NewReader(step.body))
		req.Header.Set("Authorization", "Bearer "+saved.RelayToken)
		resp, err := http.DefaultClient.Do(req)
		harness.Must(m.T, err)
		if resp.Body.Close(); resp.StatusCode != 201 && resp.StatusCode != 204 {
			m.T.Fatalf("%s: HTTP %d", step.method, resp.StatusCode)
		}
	}
}

// placeOf returns "/DIRECTION/BOX/" and the item's id for a part that was stored.
func placeOf(part harness.MailExchange) (box, item string) {
	words := strings.Split(part.Target, "/")
	return "/" + words[1] + "/" + words[2] + "/", words[3]
}

func TestHostileRelayCannotForgeReplayOrRedirectMail(t *testing.T) {
	m := botrig.NewMailRig(t)
	harness.Must(t, m.AddRoutine("Other", m.Webhook.URL, m.Webhook.Key))
	id := m.Send("Shown once.")
	m.Reply(m.WantTaken("Shown once.").ID, "Answered once.")
	m.WantStatus(id, "replied", "Answered once.")
	withdrawn := m.Send("Withdrawn.")
	check.Exit(t, m.TryBots("withdraw", withdrawn), 0)
	check.Exit(t, m.Home.Run("bots", "send", "Other", "Not for Scout."), 0)

	down, up := m.Stored("to-bot"), m.Stored("to-workstation")
	botBox, shownItem := placeOf(down[0])
	_, withdrawnItem := placeOf(down[1])
	_, othersItem := placeOf(down[2])
	ownBox, replyItem := placeOf(up[1])
	altered := slices.Clone(down[1].Body)
	altered[len(altered)-1] ^= 1
	for path, item := range map[string][]byte{
		botBox + shownItem: down[0].Body, botBox + withdrawnItem: altered, botBox + othersItem: down[2].Body, botBox + replyItem: up[1].Body,
		botBox + strings.Repeat("a", 32): down[0].Body, botBox + strings.Repeat("b", 32): []byte("\x01junk"),
		ownBox + replyItem: up[1].Body, ownBox + strings.Repeat("a", 32): up[1].Body, ownBox + shownItem: down[0].Body,
	} {
		plant(m, path, item)
	}
	next := m.Send("Behind all that.")
	out := m.RunInbox("take", botrig.MailBot)
	if check.Exit(t, out, 0, "Behind all that."); strings.Count(out.Stderr, "was refused") != 5 {
		t.Errorf("warned: %s", out.Stderr)
	}
	if out := m.RunInbox("take", botrig.MailBot, "--json"); out != (harness.Outcome{Stdout: "{}\n"}) {
		t.Errorf("then: %+v", out)
	}
	m.Reply(next, "Fine.")
	m.WantStatus(id, "replied", "Answered once.")
	m.WantStatus(next, "replied", "Fine.")
	m.WantStatus(withdrawn, "outcome_unknown", "")
}

// spoilDownloads changes one byte of the next few parts that are fetched.
func spoilDownloads(m botrig.MailRig, count int32, spoil func(part []byte)) {
	var spoiled atomic.Int32
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if pass(); x.Method == "GET" && strings.HasSuffix(x.Target, "/0") && spoiled.Add(1) <= count {
			spoil(x.Answer)
		}
	})
}

func TestMailThatMayBeSoundIsNotDeleted(t *testing.T) {
	m := botrig.NewMailRig(t)
	flipLast, raiseVersion := func(part []byte) { part[len(part)-1] ^= 1 }, func(part []byte) { part[0]++ }
	id := m.Send("Go.")
	spoilDownloads(m, 9, raiseVersion)
	check.Text(t, m.RunInbox("take", botrig.MailBot).Stderr, "newer version")
	spoilDownloads(m, 1, flipLast)
	m.WantTaken("Go.")

	m.Reply(id, "Done.")
	spoilDownloads(m, 9, raiseVersion)
	check.Text(t, m.WantStatus(id, "accepted", "").Warning, "newer version")
	spoilDownloads(m, 1, flipLast)
	m.WantStatus(id, "replied", "Done.")

	m.Reply(id, "Altered on the relay.")
	spoilDownloads(m, 9, flipLast)
	check.Text(t, m.WantStatus(id, "replied", "Done.").Warning, "altered")
}

func TestUnfinishedUploadGivesUpItsRoom(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Home.WriteFile("work/big", strings.Repeat("x", 10<<20))
	mend := m.CutLink("PUT", "", false)
	for range 7 { // which together are over a mailbox's 64 MiB
		check.Exit(t, m.TryBots("send", "Go.", "--file", "big"), 1, "[UNAVAILABLE]")
	}
	mend()
	m.Send("Go.", "--file", "big")
}

func TestProgressNotesLeaveRoomForAnswers(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Go.")
	m.WantTaken("Go.")
	box, _ := placeOf(m.Stored("to-workstation")[0])
	for n := range 49 {
		plant(m, fmt.Sprintf("%s%032x", box, n), []byte("filler"))
	}
	check.Exit(t, m.RunInbox("reply", id, "--progress", "Halfway."), 1, "[MAILBOX_FULL]", "room left for the answer")
	m.Reply(id, "Done.")
	m.WantStatus(id, "replied", "Done.")
}

func TestDamageToTheStoreIsContained(t *testing.T) {
	m := botrig.NewMailRig(t)
	const store = ".local/state/codex-grok-mcp/mail/"
	damaged, id := m.Send("First."), m.Send("Second.")
	m.Home.WriteFile(store+id+"/replies/.DS_Store", "")
	m.WantStatus(id, "accepted", "")

	m.Reply(m.WantTaken("First.").ID, "Kept.")
	record := m.Home.ReadFile(store + damaged + "/request.json")
	m.Home.WriteFile(store+damaged+"/request.json", "{")
	if o := m.Bots("check", id, "--wait", "100ms"); o.StopReason != "timeout" || !strings.Contains(o.Warning, "damaged") {
		t.Errorf("got %+v", o)
	}
	m.Home.WriteFile(store+damaged+"/request.json", record)
	m.WantStatus(damaged, "replied", "Kept.")

	m.Reply(m.WantTaken("Second.").ID, "See the file.", "--file", m.WriteInVM("a.txt", "x"))
	harness.Must(t, os.Remove(m.WantStatus(id, "replied", "See the file.").Files[0].Path))
	check.Exit(t, m.TryBots("check", id, "--save", "saved"), 1, "See the file.", "The stored file")
}

func TestCutLinkWhileSending(t *testing.T) {
	m := botrig.NewMailRig(t)
	send := func() harness.Outcome { return m.TryBots("send", "Go.", "--request-id", botrig.FirstMailID) }
	m.CutLink("POST", "size=", true)
	out := send()
	check.Exit(t, out, 1, "[UNAVAILABLE]")
	check.Absent(t, "a send of which nothing left", out.Stderr, "unknown")

	mend := m.CutLink("PUT", "", true)
	out = send()
	check.Exit(t, out, 1, "outcome is unknown", "Repeating the call")
	check.Absent(t, "a send that may be repeated", out.Stderr, "do not send it again")
	m.WantStatus(botrig.FirstMailID, "outcome_unknown", "")
	m.WantRings(0)
	mend()
	check.Exit(t, send(), 0)
	m.WantTaken("Go.")
	m.WantTaken("")
	m.WantRings(1)
}

func TestCutLinkWhileTakingLosesNothing(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Home.WriteFile("work/a.txt", "attached")
	id := m.Send("Go.", "--file", "a.txt")
	for _, afterRelay := range []bool{false, true} {
		m.CutLink("POST", "/claim", afterRelay)
		out := m.RunInbox("take", botrig.MailBot)
		if check.Exit(t, out, 1, "[UNAVAILABLE]"); out.Stdout != "" {
			t.Errorf("an unclaimed message was shown: %s", out.Stdout)
		}
	}
	check.Exit(t, m.TryBots("withdraw", id), 1, "[ALREADY_TAKEN]")
	mend := m.CutLink("DELETE", "", false)
	if files := m.WantTaken("Go.").Files; len(files) != 1 || !strings.HasSuffix(files[0], "/a.txt") {
		t.Errorf("saved %q", files)
	}
	mend()
	m.WantTaken("")
}

func TestRepeatedReplySendsNoSecondCopy(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Go.")
	m.WantTaken("Go.")
	for _, collectedMeanwhile := range []bool{false, true} {
		text := fmt.Sprint("Collected meanwhile: ", collectedMeanwhile)
		mend := m.CutLink("PUT", "", true)
		check.Exit(t, m.RunInbox("reply", id, text), 1, "can be run again")
		if mend(); collectedMeanwhile {
			m.Bots("check", id)
		}
		before := len(m.Stored("to-workstation"))
		m.Reply(id, text)
		check.Exit(t, m.RunInbox("reply", id, text), 0, "Already sent")
		if again := len(m.Stored("to-workstation")) - before; !collectedMeanwhile && again > 0 {
			t.Errorf("%d more parts were stored", again)
		}
	}
	m.WantStatus(id, "replied", "Collected meanwhile: false|Collected meanwhile: true")
}

func TestRelayThatCannotTakeMailSaysWhy(t *testing.T) {
	m := botrig.NewMailRig(t)
	kept := m.Send("Kept.")
	refused := func(want ...string) {
		t.Helper()
		out := m.TryBots("send", "Refused.", "--request-id", botrig.FirstMailID)
		check.Exit(t, out, 1, want...)
		check.Absent(t, "a certain refusal", out.Stderr, "unknown")
	}
	for status, want := range map[int]string{404: "[MAIL_UNSUPPORTED]", 502: "HTTP 502"} {
		m.Tap.InterceptMail(func(x *harness.MailExchange, _ func()) { x.Status = status })
		refused(want)
		check.Exit(t, m.RunInbox("take", botrig.MailBot), 1, want)
	}
	m.Tap.InterceptMail(nil)

	dir := m.MailDir
	m.MailDir = m.WriteInVM("a-file", "") + "/mail"
	harness.Must(t, m.StartRelay())
	refused("[RELAY_UNWRITABLE]", "--mail-dir")
	m.MailDir = dir
	harness.Must(t, m.StartRelay())

	box, _ := placeOf(m.Stored("to-bot")[0])
	for n := range 99 {
		plant(m, fmt.Sprintf("%s%032x", box, n), []byte("filler"))
	}
	refused("[MAILBOX_FULL]", "100 items")
	m.WantRings(1)
	m.WantTaken("Kept.")
	m.WantStatus(kept, "observed", "")
	check.Exit(t, m.TryBots("send", "Refused.", "--request-id", botrig.FirstMailID), 0)
}

func TestNamesAndTextFromEitherSideStayHarmless(t *testing.T) {
	m := botrig.NewMailRig(t)
	const name = "-a\x1b[2J\u202e\nb.txt"
	m.Home.WriteFile("work/"+name, "x")
	id := m.Send("Clear\x1b[2J\u202e it.", "--file", "./"+name)
	taken := m.RunInbox("take", botrig.MailBot)
	check.Exit(t, taken, 0, "/file-a[2Jb.txt\n")

	pairing, err := os.ReadFile(m.Home.Path(harness.PairingFile))
	harness.Must(t, err)
	m.Reply(id, "Mine\x1b[2J: "+string(pairing), "--file", m.WriteInVM(name, "x"), "--file", m.WriteInVM(`..\..\up`, "x"), "--file", m.WriteInVM(".envrc", "x"))
	checked := m.TryBots("check", id, "--save", "saved")
	check.Exit(t, checked, 0, "[redacted]", "/saved/file-a[2Jb.txt", "/saved/up", "/saved/file.envrc")
	check.Absent(t, "the output", taken.Stdout+checked.Stdout+checked.Stderr, "\x1b", "\u202e", check.ParsedObject(t, string(pairing))["key"].(string))
}
