package tests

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

	"codex-grok-mcp/tests/internal/harness"
)

// plant stores an item as a relay, or anybody with its bearer, could.
func (m mailRig) plant(path string, item []byte) {
	m.t.Helper()
	var saved struct{ RelayToken, Channel string }
	harness.Must(m.t, json.Unmarshal([]byte(m.home.ReadFile(harness.PairingFile)), &saved))
	url, upload := m.Tap.URL()+"/v1/connect/"+saved.Channel+"/mail"+path, "upload="+strings.Repeat("0", 32)
	for _, step := range []struct {
		method, url string
		body        []byte
	}{{"POST", fmt.Sprintf("%s?size=%d&%s", url, len(item), upload), nil}, {"PUT", url + "/0?" + upload, item}} {
		req, _ := http.NewRequest(step.method, step.url, bytes.NewReader(step.body))
		req.Header.Set("Authorization", "Bearer "+saved.RelayToken)
		resp, err := http.DefaultClient.Do(req)
		harness.Must(m.t, err)
		if resp.Body.Close(); resp.StatusCode != 201 && resp.StatusCode != 204 {
			m.t.Fatalf("%s: HTTP %d", step.method, resp.StatusCode)
		}
	}
}

// placeOf returns "/DIRECTION/BOX/" and the item's id for a part that was stored.
func placeOf(part harness.MailExchange) (box, item string) {
	words := strings.Split(part.Target, "/")
	return "/" + words[1] + "/" + words[2] + "/", words[3]
}

func TestHostileRelayCannotForgeReplayOrRedirectMail(t *testing.T) {
	m := newMailRig(t)
	harness.Must(t, m.AddRoutine("Other", m.webhook.URL, m.webhook.Key))
	id := m.send("Shown once.")
	m.reply(m.wantTaken("Shown once.").ID, "Answered once.")
	m.wantStatus(id, "replied", "Answered once.")
	withdrawn := m.send("Withdrawn.")
	wantExit(t, m.tryBots("withdraw", withdrawn), 0)
	wantExit(t, m.home.Run("bots", "send", "Other", "Not for Scout."), 0)

	down, up := m.stored("to-bot"), m.stored("to-workstation")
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
		m.plant(path, item)
	}
	next := m.send("Behind all that.")
	out := m.inbox("take", mailBot)
	if wantExit(t, out, 0, "Behind all that."); strings.Count(out.Stderr, "was refused") != 5 {
		t.Errorf("warned: %s", out.Stderr)
	}
	if out := m.inbox("take", mailBot, "--json"); out != (harness.Outcome{Stdout: "{}\n"}) {
		t.Errorf("then: %+v", out)
	}
	m.reply(next, "Fine.")
	m.wantStatus(id, "replied", "Answered once.")
	m.wantStatus(next, "replied", "Fine.")
	m.wantStatus(withdrawn, "outcome_unknown", "")
}

// spoilDownloads changes one byte of the next few parts that are fetched.
func (m mailRig) spoilDownloads(count int32, spoil func(part []byte)) {
	var spoiled atomic.Int32
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if pass(); x.Method == "GET" && strings.HasSuffix(x.Target, "/0") && spoiled.Add(1) <= count {
			spoil(x.Answer)
		}
	})
}

func TestMailThatMayBeSoundIsNotDeleted(t *testing.T) {
	m := newMailRig(t)
	flipLast, raiseVersion := func(part []byte) { part[len(part)-1] ^= 1 }, func(part []byte) { part[0]++ }
	id := m.send("Go.")
	m.spoilDownloads(9, raiseVersion)
	wantText(t, m.inbox("take", mailBot).Stderr, "newer version")
	m.spoilDownloads(1, flipLast)
	m.wantTaken("Go.")

	m.reply(id, "Done.")
	m.spoilDownloads(9, raiseVersion)
	wantText(t, m.wantStatus(id, "accepted", "").Warning, "newer version")
	m.spoilDownloads(1, flipLast)
	m.wantStatus(id, "replied", "Done.")

	m.reply(id, "Altered on the relay.")
	m.spoilDownloads(9, flipLast)
	wantText(t, m.wantStatus(id, "replied", "Done.").Warning, "altered")
}

func TestUnfinishedUploadGivesUpItsRoom(t *testing.T) {
	m := newMailRig(t)
	m.home.WriteFile("work/big", strings.Repeat("x", 10<<20))
	mend := m.cutLink("PUT", "", false)
	for range 7 { // which together are over a mailbox's 64 MiB
		wantExit(t, m.tryBots("send", "Go.", "--file", "big"), 1, "[UNAVAILABLE]")
	}
	mend()
	m.send("Go.", "--file", "big")
}

func TestProgressNotesLeaveRoomForAnswers(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Go.")
	m.wantTaken("Go.")
	box, _ := placeOf(m.stored("to-workstation")[0])
	for n := range 49 {
		m.plant(fmt.Sprintf("%s%032x", box, n), []byte("filler"))
	}
	wantExit(t, m.inbox("reply", id, "--progress", "Halfway."), 1, "[MAILBOX_FULL]", "room left for the answer")
	m.reply(id, "Done.")
	m.wantStatus(id, "replied", "Done.")
}

func TestDamageToTheStoreIsContained(t *testing.T) {
	m := newMailRig(t)
	const store = ".local/state/codex-grok-mcp/mail/"
	damaged, id := m.send("First."), m.send("Second.")
	m.home.WriteFile(store+id+"/replies/.DS_Store", "")
	m.wantStatus(id, "accepted", "")

	m.reply(m.wantTaken("First.").ID, "Kept.")
	record := m.home.ReadFile(store + damaged + "/request.json")
	m.home.WriteFile(store+damaged+"/request.json", "{")
	if o := m.bots("check", id, "--wait", "100ms"); o.StopReason != "timeout" || !strings.Contains(o.Warning, "damaged") {
		t.Errorf("got %+v", o)
	}
	m.home.WriteFile(store+damaged+"/request.json", record)
	m.wantStatus(damaged, "replied", "Kept.")

	m.reply(m.wantTaken("Second.").ID, "See the file.", "--file", m.writeInVM("a.txt", "x"))
	harness.Must(t, os.Remove(m.wantStatus(id, "replied", "See the file.").Files[0].Path))
	wantExit(t, m.tryBots("check", id, "--save", "saved"), 1, "See the file.", "The stored file")
}

func TestCutLinkWhileSending(t *testing.T) {
	m := newMailRig(t)
	send := func() harness.Outcome { return m.tryBots("send", "Go.", "--request-id", firstMailID) }
	m.cutLink("POST", "size=", true)
	out := send()
	wantExit(t, out, 1, "[UNAVAILABLE]")
	wantAbsent(t, "a send of which nothing left", out.Stderr, "unknown")

	mend := m.cutLink("PUT", "", true)
	out = send()
	wantExit(t, out, 1, "outcome is unknown", "Repeating the call")
	wantAbsent(t, "a send that may be repeated", out.Stderr, "do not send it again")
	m.wantStatus(firstMailID, "outcome_unknown", "")
	m.wantRings(0)
	mend()
	wantExit(t, send(), 0)
	m.wantTaken("Go.")
	m.wantTaken("")
	m.wantRings(1)
}

func TestCutLinkWhileTakingLosesNothing(t *testing.T) {
	m := newMailRig(t)
	m.home.WriteFile("work/a.txt", "attached")
	id := m.send("Go.", "--file", "a.txt")
	for _, afterRelay := range []bool{false, true} {
		m.cutLink("POST", "/claim", afterRelay)
		out := m.inbox("take", mailBot)
		if wantExit(t, out, 1, "[UNAVAILABLE]"); out.Stdout != "" {
			t.Errorf("an unclaimed message was shown: %s", out.Stdout)
		}
	}
	wantExit(t, m.tryBots("withdraw", id), 1, "[ALREADY_TAKEN]")
	mend := m.cutLink("DELETE", "", false)
	if files := m.wantTaken("Go.").Files; len(files) != 1 || !strings.HasSuffix(files[0], "/a.txt") {
		t.Errorf("saved %q", files)
	}
	mend()
	m.wantTaken("")
}

func TestRepeatedReplySendsNoSecondCopy(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Go.")
	m.wantTaken("Go.")
	for _, collectedMeanwhile := range []bool{false, true} {
		text := fmt.Sprint("Collected meanwhile: ", collectedMeanwhile)
		mend := m.cutLink("PUT", "", true)
		wantExit(t, m.inbox("reply", id, text), 1, "can be run again")
		if mend(); collectedMeanwhile {
			m.bots("check", id)
		}
		before := len(m.stored("to-workstation"))
		m.reply(id, text)
		wantExit(t, m.inbox("reply", id, text), 0, "Already sent")
		if again := len(m.stored("to-workstation")) - before; !collectedMeanwhile && again > 0 {
			t.Errorf("%d more parts were stored", again)
		}
	}
	m.wantStatus(id, "replied", "Collected meanwhile: false|Collected meanwhile: true")
}

func TestRelayThatCannotTakeMailSaysWhy(t *testing.T) {
	m := newMailRig(t)
	kept := m.send("Kept.")
	refused := func(want ...string) {
		t.Helper()
		out := m.tryBots("send", "Refused.", "--request-id", firstMailID)
		wantExit(t, out, 1, want...)
		wantAbsent(t, "a certain refusal", out.Stderr, "unknown")
	}
	for status, want := range map[int]string{404: "[MAIL_UNSUPPORTED]", 502: "HTTP 502"} {
		m.Tap.InterceptMail(func(x *harness.MailExchange, _ func()) { x.Status = status })
		refused(want)
		wantExit(t, m.inbox("take", mailBot), 1, want)
	}
	m.Tap.InterceptMail(nil)

	dir := m.MailDir
	m.MailDir = m.writeInVM("a-file", "") + "/mail"
	harness.Must(t, m.StartRelay())
	refused("[RELAY_UNWRITABLE]", "--mail-dir")
	m.MailDir = dir
	harness.Must(t, m.StartRelay())

	box, _ := placeOf(m.stored("to-bot")[0])
	for n := range 99 {
		m.plant(fmt.Sprintf("%s%032x", box, n), []byte("filler"))
	}
	refused("[MAILBOX_FULL]", "100 items")
	m.wantRings(1)
	m.wantTaken("Kept.")
	m.wantStatus(kept, "observed", "")
	wantExit(t, m.tryBots("send", "Refused.", "--request-id", firstMailID), 0)
}

func TestNamesAndTextFromEitherSideStayHarmless(t *testing.T) {
	m := newMailRig(t)
	const name = "-a\x1b[2J\u202e\nb.txt"
	m.home.WriteFile("work/"+name, "x")
	id := m.send("Clear\x1b[2J\u202e it.", "--file", "./"+name)
	taken := m.inbox("take", mailBot)
	wantExit(t, taken, 0, "/file-a[2Jb.txt\n")

	pairing, err := os.ReadFile(m.home.Path(harness.PairingFile))
	harness.Must(t, err)
	m.reply(id, "Mine\x1b[2J: "+string(pairing), "--file", m.writeInVM(name, "x"), "--file", m.writeInVM(`..\..\up`, "x"), "--file", m.writeInVM(".envrc", "x"))
	checked := m.tryBots("check", id, "--save", "saved")
	wantExit(t, checked, 0, "[redacted]", "/saved/file-a[2Jb.txt", "/saved/up", "/saved/file.envrc")
	wantAbsent(t, "the output", taken.Stdout+checked.Stdout+checked.Stderr, "\x1b", "\u202e", parsedObject(t, string(pairing))["key"].(string))
}
