package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestMailStatusesFollowTheBot(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Count the logs.")
	m.wantStatus(id, "accepted", "")
	if letter := m.wantTaken("Count the logs."); letter.ID != id {
		t.Errorf("the Bot knows %s as %s", id, letter.ID)
	}
	m.wantStatus(id, "observed", "")
	m.reply(id, "--progress", "Halfway.")
	if o := m.bots("check", id, "--wait", "100ms"); o.Status != "observed" || o.StopReason != "timeout" || o.texts() != "Halfway." {
		t.Errorf("got %+v", o)
	}
	m.reply(id, "- 12 in all")
	m.reply(id, "Sorry, 13.")
	m.reply(id, "--progress", "Tidying up.")
	for range 2 {
		m.wantStatus(id, "replied", "- 12 in all|Sorry, 13.")
	}
	if o := m.bots("read"); o.texts() != "Count the logs.|Halfway.|- 12 in all|Sorry, 13.|Tidying up." || o.Messages[0].Speaker != "user" {
		t.Errorf("read %+v", o)
	}
	if o := m.bots("read", "--limit", "3", "--cursor", m.bots("read", "--limit", "4").NextCursor); o.texts() != "Count the logs." {
		t.Errorf("the older page is %+v", o)
	}
	wantExit(t, m.tryBots("check"), 0, id+"  accepted")
	m.wantTaken("")
	m.wantRings(1)

	// Once collected, a reply needs no relay.
	m.StopRelay()
	wantText(t, m.wantStatus(id, "replied", "- 12 in all|Sorry, 13.").Warning, "unreachable")
}

func TestMailToolsWithFilesBothWays(t *testing.T) {
	m := newMailRig(t)
	const binary = "\x00\xff\r\nghp_ is no reason to change a byte"
	m.home.WriteFile("work/data/in.bin", binary)
	m.answering(func(letter harness.Letter) []string {
		m.wantFile(letter.Files[0], binary)
		return []string{"Done.", "--file", m.writeInVM("a/out.csv", "1\n"), "--file", m.writeInVM("b/out.csv", "")}
	})
	d := &desk{t: t, home: m.home, client: m.home.Serve(harness.Options{}), schemas: map[string]harness.Object{}, workspace: m.home.Path("work")}
	tools, err := d.client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.schemas[tool.Name] = tool.OutputSchema
	}
	wantText(t, d.do("grok_list_bots", nil).shown, "via routine")
	wantText(t, saying(d.call("grok_list_bots", nil).Structured).Text, `"id":"Scout"`, `"via":"routine"`)
	wantText(t, d.do("grok_bridge_status", nil).shown, "keeps mail for 1 Bot")

	d.do("grok_send_bot_message", harness.Object{"bot_id": "scout", "message": "Convert it.", "files": []string{"data/in.bin"}, "request_id": firstMailID})
	d.do("grok_check_message", harness.Object{"bot_id": mailBot, "request_id": firstMailID, "wait_seconds": 60})
	d.do("grok_check_message", harness.Object{"bot_id": mailBot})
	d.do("grok_read_bot", harness.Object{"bot_id": mailBot})
	var o mailOutcome
	asked := d.call("grok_ask_bot", harness.Object{"bot_id": mailBot, "message": "Again.", "files": []string{"data/in.bin"}})
	harness.Must(t, json.Unmarshal([]byte(saying(asked.Structured).Text), &o))
	if o.Status != "replied" || o.StopReason != "settled" || len(o.Files) != 2 || o.Files[1].Name != "out-2.csv" || o.Files[0].Size != 2 {
		t.Fatalf("got %s", asked.Text())
	}
	m.wantFile(o.Files[0].Path, "1\n")

	m.home.WriteFile("work/saved/out.csv", "mine")
	copies := m.bots("check", o.RequestID, "--save", "saved").Files
	m.wantFile(m.home.Path("work/saved/out.csv"), "mine")
	m.wantFile(copies[0].Path, "1\n")
	if again := m.bots("check", o.RequestID, "--save", "saved").Files; again[0] != copies[0] || again[1] != copies[1] {
		t.Errorf("saving again made %+v beside %+v", again, copies)
	}

	for tool, more := range map[string]harness.Object{
		"grok_wait_for_bot": {}, "grok_interrupt_bot": {}, "grok_answer_bot": {"question_id": "q", "answer": "a"},
		"grok_ask_bot": {"message": "Stop.", "interrupt": true},
	} {
		more["bot_id"] = mailBot
		d.fails(tool, more, "NOT_SUPPORTED", "A routine Bot")
	}
	d.fails("grok_ask_bot", harness.Object{"bot_id": "other", "message": "Hi.", "files": []string{"data/in.bin"}}, "NOT_SUPPORTED", "routine Bots only")
	d.fails("grok_ask_bot", harness.Object{"bot_id": "Scuot", "message": "Hi."}, "UNAVAILABLE", "are: Scout")
	d.fails("grok_ping_all_bots", nil, "UNAVAILABLE", "not pinged")
	m.wantRings(2)
}

func TestRoutineAndGatewayBotsAreListedTogether(t *testing.T) {
	m := newMailRig(t)
	m.Gateway.Add(gateway.Bot{ID: "bot-1", Name: "Builder"})
	harness.Must(t, m.StartCompanion())
	wantExit(t, m.home.Run("bots", "list"), 0, `"Scout"  id: Scout  (via routine)`, `"Builder"  id: bot-1`)
	wantExit(t, m.home.Run("bots", "send", "bot-1", "Hello."), 0)
	m.StopRelay()
	wantExit(t, m.home.Run("bots", "list"), 0, "Scout", "could not be listed", "unreachable")
	m.wantRings(0)
}

func TestFollowUpCarriesTheEarlierTurns(t *testing.T) {
	m := newMailRig(t)
	first := m.send("Pick a colour.")
	m.reply(m.wantTaken("Pick a colour.").ID, "Green.")
	second := m.send("Why?", "--continue", first)
	m.reply(m.wantTaken("Why?").ID, "It is calm.")
	m.send("Thanks.", "--continue", second)
	wantExit(t, m.inbox("take", mailBot), 0,
		"from the user:\n> Pick a colour.\n\nEarlier, from the bot:\n> Green.\n\nEarlier, from the user:\n> Why?\n\nEarlier, from the bot:\n> It is calm.\n", "---\nThanks.\n---")

	long := strings.Repeat("x", 65536)
	last := m.send(long, "--continue", m.send(long, "--continue", m.send(long, "--continue", second)))
	m.send("Last.", "--continue", last)
	for range 3 {
		m.wantTaken(long)
	}
	if earlier := m.wantTaken("Last.").Earlier; len(earlier) != 3 || !strings.Contains(earlier[0].Text, "left out") {
		t.Errorf("%d earlier turns", len(earlier))
	}
	wantExit(t, m.tryBots("send", "And?", "--continue", firstMailID), 1, "[INVALID_INPUT]", "no message with that request_id")
}

func TestLongReplyIsWholeInATerminalAndPagedForAModel(t *testing.T) {
	m := newMailRig(t)
	long := strings.Repeat("é line\n", 8000)
	m.answering(func(harness.Letter) []string { return []string{long} })
	if out := m.tryBots("ask", "Go on.", "--request-id", firstMailID); out.Stdout != long {
		t.Errorf("stdout has %d of %d bytes: %s", len(out.Stdout), len(long), out.Stderr)
	}
	client, whole := m.home.Serve(harness.Options{}), ""
	for tool, arguments := "grok_check_message", (harness.Object{"bot_id": mailBot, "request_id": firstMailID}); ; tool = "grok_read_bot" {
		result, err := client.Call(t.Context(), tool, arguments)
		harness.Must(t, err)
		var o mailOutcome
		harness.Must(t, json.Unmarshal([]byte(saying(result.Structured).Text), &o))
		if whole = strings.TrimSuffix(whole, "…") + o.texts(); len(o.texts()) > 16384 || !o.Truncated {
			break
		}
		arguments = harness.Object{"bot_id": mailBot, "cursor": o.Messages[0].RestCursor}
	}
	if whole != long {
		t.Errorf("the pieces make %d of %d bytes", len(whole), len(long))
	}
}

func TestRepeatedRequestIDDeliversAndRingsNothingMore(t *testing.T) {
	m := newMailRig(t)
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() { wantExit(t, m.tryBots("send", "Once.", "--request-id", firstMailID), 0) })
	}
	senders.Wait()
	m.reply(m.wantTaken("Once.").ID, "Done.")
	if o := m.bots("ask", "Once.", "--request-id", firstMailID); o.texts() != "Done." || !m.bots("send", "Once.", "--request-id", firstMailID).Repeated {
		t.Errorf("got %+v", o)
	}
	wantExit(t, m.tryBots("send", "Other.", "--request-id", firstMailID), 1, "[REQUEST_ID_CONFLICT]")
	m.wantStatus(secondMailID, "not_delivered", "")
	wantExit(t, m.tryBots("send", "Late.", "--request-id", secondMailID), 1, "[REQUEST_ID_RETIRED]")
	m.wantTaken("")
	m.wantRings(1)
}

func TestWaitersEachGetTheirOwnReplyWithoutPolling(t *testing.T) {
	m := newMailRig(t)
	// A second workstation has the pairing and the routine, and a state of its own.
	other := m
	other.home = harness.NewHome(t)
	harness.Must(t, os.CopyFS(other.home.Path(".config"), os.DirFS(m.home.Path(".config"))))
	wantExit(t, harness.Run(t, m.home.Command("chmod", "-R", "go=", other.home.Path(".config"))), 0)

	m.webhook.Freeze()
	m.answering(echoing)
	var askers sync.WaitGroup
	for i, from := range []mailRig{m, m, m, other, other} {
		askers.Go(func() {
			question := strings.Repeat("?", i+1)
			if out := from.tryBots("ask", question); out.Stdout != "Got: "+question+"\n" {
				t.Errorf("%q got %+v", question, out)
			}
		})
	}
	harness.Eventually(t, "every ring", func() bool { return len(m.webhook.Calls()) == 5 })
	m.webhook.Thaw()
	askers.Wait()
	// Each asker lists twice before it waits, and again only as one of the 10 items arrives.
	listings := 0
	for _, x := range m.Tap.MailExchanges() {
		if x.Method == "GET" && strings.HasPrefix(x.Target, "/to-workstation/") && strings.Count(x.Target, "/") == 2 {
			listings++
		}
	}
	if listings > 5*12 {
		t.Errorf("%d listings", listings)
	}
}

func TestWaitOutlastsARestartOfTheRelay(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Slowly.")
	waiting := make(chan struct{}, 100)
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if strings.Contains(x.Target, "?after=") {
			waiting <- struct{}{}
		}
		pass()
	})
	var checker sync.WaitGroup
	checker.Go(func() { wantExit(t, m.tryBots("check", id, "--wait", "60"), 0, "Here.") })
	<-waiting
	m.StopRelay()
	harness.Must(t, m.StartRelay())
	m.reply(m.wantTaken("Slowly.").ID, "Here.")
	checker.Wait()
}

func TestFilesForABotObeyAConsultsRules(t *testing.T) {
	m := newMailRig(t)
	repo := m.home.NewRepo("work")
	repo.Git("config", "filter.public.clean", "sed /private/d")
	for name, content := range map[string]string{
		".gitignore": "*.log\n", ".gitattributes": "*.ini filter=public\n", "a.log": "x", ".env": "x", "a.ini": "x", "../outside": "x",
		"most": strings.Repeat("x", 10<<20-1), "one": "1", "two": "22",
	} {
		repo.Write(name, content)
	}
	harness.Must(t, os.Symlink(".env", repo.Path("link")))
	for file, want := range map[string]string{
		"a.log": "ignored", ".env": "credential", "a.ini": "not to store", "link": "symbolic link", ".git/config": "credential",
		"../outside": "[OUTSIDE_WORKSPACE]", "missing": "There is no file", "two": "limit of 10 MiB",
	} {
		wantExit(t, m.tryBots("send", "Look.", "--file", "most", "--file", file), 1, want, "nothing was sent")
	}
	var many []string
	for n := range 21 {
		many = append(many, "--file", m.home.WriteFile("work/"+strings.Repeat("f", n+1), ""))
	}
	wantExit(t, m.tryBots("send", append(many, "Look.")...), 1, "limit of 20 files")
	wantExit(t, m.tryBots("send", strings.Repeat("x", 65537)), 1, "65536")
	m.wantRings(0)

	m.send("Look.", "--file", "most", "--file", "one")
	letter := m.wantTaken("Look.")
	m.wantFile(letter.Files[0], strings.Repeat("x", 10<<20-1))
	m.reply(letter.ID, "--file", letter.Files[0], "--file", letter.Files[1])
	if o := m.wantStatus(letter.ID, "replied", ""); len(o.Files) != 2 || o.Files[0].Size != 10<<20-1 || filepath.Base(o.Files[1].Path) != "one" {
		t.Errorf("got %+v", o)
	}
}
