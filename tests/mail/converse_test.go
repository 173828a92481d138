package mail

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestMailStatusesFollowTheBot(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Count the logs.")
	m.WantStatus(id, "accepted", "")
	if letter := m.WantTaken("Count the logs."); letter.ID != id {
		t.Errorf("the Bot knows %s as %s", id, letter.ID)
	}
	m.WantStatus(id, "observed", "")
	m.Reply(id, "--progress", "Halfway.")
	if o := m.Bots("check", id, "--wait", "100ms"); o.Status != "observed" || o.StopReason != "timeout" || o.Texts() != "Halfway." {
		t.Errorf("got %+v", o)
	}
	m.Reply(id, "- 12 in all")
	m.Reply(id, "Sorry, 13.")
	m.Reply(id, "--progress", "Tidying up.")
	for range 2 {
		m.WantStatus(id, "replied", "- 12 in all|Sorry, 13.")
	}
	if o := m.Bots("read"); o.Texts() != "Count the logs.|Halfway.|- 12 in all|Sorry, 13.|Tidying up." || o.Messages[0].Speaker != "user" {
		t.Errorf("read %+v", o)
	}
	if o := m.Bots("read", "--limit", "3", "--cursor", m.Bots("read", "--limit", "4").NextCursor); o.Texts() != "Count the logs." {
		t.Errorf("the older page is %+v", o)
	}
	check.Exit(t, m.TryBots("check"), 0, id+"  accepted")
	m.WantTaken("")
	m.WantRings(1)

	// Once collected, a reply needs no relay.
	m.StopRelay()
	check.Text(t, m.WantStatus(id, "replied", "- 12 in all|Sorry, 13.").Warning, "unreachable")
}

func TestMailToolsWithFilesBothWays(t *testing.T) {
	m := botrig.NewMailRig(t)
	const binary = "\x00\xff\r\nghp_ is no reason to change a byte"
	m.Home.WriteFile("work/data/in.bin", binary)
	m.Answering(func(letter harness.Letter) []string {
		m.WantFile(letter.Files[0], binary)
		return []string{"Done.", "--file", m.WriteInVM("a/out.csv", "1\n"), "--file", m.WriteInVM("b/out.csv", "")}
	})
	d := &grokrig.Desk{T: t, Home: m.Home, Client: m.Home.Serve(harness.Options{}), Schemas: map[string]harness.Object{}, Workspace: m.Home.Path("work")}
	tools, err := d.Client.Tools(t.Context())
	harness.Must(t, err)
	for _, tool := range tools {
		d.Schemas[tool.Name] = tool.OutputSchema
	}
	check.Text(t, d.Do("grok_list_bots", nil).Shown, "via routine")
	check.Text(t, grokrig.Saying(d.Call("grok_list_bots", nil).Structured).Text, `"id":"Scout"`, `"via":"routine"`)
	check.Text(t, d.Do("grok_bridge_status", nil).Shown, "keeps mail for 1 Bot")

	d.Do("grok_send_bot_message", harness.Object{"bot_id": "scout", "message": "Convert it.", "files": []string{"data/in.bin"}, "request_id": botrig.FirstMailID})
	d.Do("grok_check_message", harness.Object{"bot_id": botrig.MailBot, "request_id": botrig.FirstMailID, "wait_seconds": 60})
	d.Do("grok_check_message", harness.Object{"bot_id": botrig.MailBot})
	d.Do("grok_read_bot", harness.Object{"bot_id": botrig.MailBot})
	var o botrig.MailOutcome
	asked := d.Call("grok_ask_bot", harness.Object{"bot_id": botrig.MailBot, "message": "Again.", "files": []string{"data/in.bin"}})
	harness.Must(t, json.Unmarshal([]byte(grokrig.Saying(asked.Structured).Text), &o))
	if o.Status != "replied" || o.StopReason != "settled" || len(o.Files) != 2 || o.Files[1].Name != "out-2.csv" || o.Files[0].Size != 2 {
		t.Fatalf("got %s", asked.Text())
	}
	m.WantFile(o.Files[0].Path, "1\n")

	m.Home.WriteFile("work/saved/out.csv", "mine")
	copies := m.Bots("check", o.RequestID, "--save", "saved").Files
	m.WantFile(m.Home.Path("work/saved/out.csv"), "mine")
	m.WantFile(copies[0].Path, "1\n")
	if again := m.Bots("check", o.RequestID, "--save", "saved").Files; again[0] != copies[0] || again[1] != copies[1] {
		t.Errorf("saving again made %+v beside %+v", again, copies)
	}

	for tool, more := range map[string]harness.Object{
		"grok_wait_for_bot": {}, "grok_interrupt_bot": {}, "grok_answer_bot": {"question_id": "q", "answer": "a"},
		"grok_ask_bot": {"message": "Stop.", "interrupt": true},
	} {
		more["bot_id"] = botrig.MailBot
		d.Fails(tool, more, "NOT_SUPPORTED", "A routine Bot")
	}
	d.Fails("grok_ask_bot", harness.Object{"bot_id": "other", "message": "Hi.", "files": []string{"data/in.bin"}}, "NOT_SUPPORTED", "routine Bots only")
	d.Fails("grok_ask_bot", harness.Object{"bot_id": "Scuot", "message": "Hi."}, "UNAVAILABLE", "are: Scout")
	d.Fails("grok_ping_all_bots", nil, "UNAVAILABLE", "not pinged")
	m.WantRings(2)
}

func TestRoutineAndGatewayBotsAreListedTogether(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Gateway.Add(gateway.Bot{ID: "bot-1", Name: "Builder"})
	harness.Must(t, m.StartCompanion())
	check.Exit(t, m.Home.Run("bots", "list"), 0, `"Scout"  id: Scout  (via routine)`, `"Builder"  id: bot-1`)
	check.Exit(t, m.Home.Run("bots", "send", "bot-1", "Hello."), 0)
	m.StopRelay()
	check.Exit(t, m.Home.Run("bots", "list"), 0, "Scout", "could not be listed", "unreachable")
	m.WantRings(0)
}

func TestFollowUpCarriesTheEarlierTurns(t *testing.T) {
	m := botrig.NewMailRig(t)
	first := m.Send("Pick a colour.")
	m.Reply(m.WantTaken("Pick a colour.").ID, "Green.")
	second := m.Send("Why?", "--continue", first)
	m.Reply(m.WantTaken("Why?").ID, "It is calm.")
	m.Send("Thanks.", "--continue", second)
	check.Exit(t, m.RunInbox("take", botrig.MailBot), 0,
		"from the user:\n> Pick a colour.\n\nEarlier, from the bot:\n> Green.\n\nEarlier, from the user:\n> Why?\n\nEarlier, from the bot:\n> It is calm.\n", "---\nThanks.\n---")

	long := strings.Repeat("x", 65536)
	last := m.Send(long, "--continue", m.Send(long, "--continue", m.Send(long, "--continue", second)))
	m.Send("Last.", "--continue", last)
	for range 3 {
		m.WantTaken(long)
	}
	if earlier := m.WantTaken("Last.").Earlier; len(earlier) != 3 || !strings.Contains(earlier[0].Text, "left out") {
		t.Errorf("%d earlier turns", len(earlier))
	}
	check.Exit(t, m.TryBots("send", "And?", "--continue", botrig.FirstMailID), 1, "[INVALID_INPUT]", "no message with that request_id")
}

func TestLongReplyIsWholeInATerminalAndPagedForAModel(t *testing.T) {
	m := botrig.NewMailRig(t)
	long := strings.Repeat("é line\n", 8000)
	m.Answering(func(harness.Letter) []string { return []string{long} })
	if out := m.TryBots("ask", "Go on.", "--request-id", botrig.FirstMailID); out.Stdout != long {
		t.Errorf("stdout has %d of %d bytes: %s", len(out.Stdout), len(long), out.Stderr)
	}
	client, whole := m.Home.Serve(harness.Options{}), ""
	for tool, arguments := "grok_check_message", (harness.Object{"bot_id": botrig.MailBot, "request_id": botrig.FirstMailID}); ; tool = "grok_read_bot" {
		result, err := client.Call(t.Context(), tool, arguments)
		harness.Must(t, err)
		var o botrig.MailOutcome
		harness.Must(t, json.Unmarshal([]byte(grokrig.Saying(result.Structured).Text), &o))
		if whole = strings.TrimSuffix(whole, "…") + o.Texts(); len(o.Texts()) > 16384 || !o.Truncated {
			break
		}
		arguments = harness.Object{"bot_id": botrig.MailBot, "cursor": o.Messages[0].RestCursor}
	}
	if whole != long {
		t.Errorf("the pieces make %d of %d bytes", len(whole), len(long))
	}
}

func TestRepeatedRequestIDDeliversAndRingsNothingMore(t *testing.T) {
	m := botrig.NewMailRig(t)
	var senders sync.WaitGroup
	for range 4 {
		senders.Go(func() { check.Exit(t, m.TryBots("send", "Once.", "--request-id", botrig.FirstMailID), 0) })
	}
	senders.Wait()
	m.Reply(m.WantTaken("Once.").ID, "Done.")
	if o := m.Bots("ask", "Once.", "--request-id", botrig.FirstMailID); o.Texts() != "Done." || !m.Bots("send", "Once.", "--request-id", botrig.FirstMailID).Repeated {
		t.Errorf("got %+v", o)
	}
	check.Exit(t, m.TryBots("send", "Other.", "--request-id", botrig.FirstMailID), 1, "[REQUEST_ID_CONFLICT]")
	m.WantStatus(botrig.SecondMailID, "not_delivered", "")
	check.Exit(t, m.TryBots("send", "Late.", "--request-id", botrig.SecondMailID), 1, "[REQUEST_ID_RETIRED]")
	m.WantTaken("")
	m.WantRings(1)
}

func TestWaitersEachGetTheirOwnReplyWithoutPolling(t *testing.T) {
	m := botrig.NewMailRig(t)
	// A second workstation has the pairing and the routine, and a state of its own.
	other := m
	other.Home = harness.NewHome(t)
	harness.Must(t, os.CopyFS(other.Home.Path(".config"), os.DirFS(m.Home.Path(".config"))))
	check.Exit(t, harness.Run(t, m.Home.Command("chmod", "-R", "go=", other.Home.Path(".config"))), 0)

	m.Webhook.Freeze()
	m.Answering(botrig.Echoing)
	var askers sync.WaitGroup
	for i, from := range []botrig.MailRig{m, m, m, other, other} {
		askers.Go(func() {
			question := strings.Repeat("?", i+1)
			if out := from.TryBots("ask", question); out.Stdout != "Got: "+question+"\n" {
				t.Errorf("%q got %+v", question, out)
			}
		})
	}
	harness.Eventually(t, "every ring", func() bool { return len(m.Webhook.Calls()) == 5 })
	m.Webhook.Thaw()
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
	m := botrig.NewMailRig(t)
	id := m.Send("Slowly.")
	waiting := make(chan struct{}, 100)
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if strings.Contains(x.Target, "?after=") {
			waiting <- struct{}{}
		}
		pass()
	})
	var checker sync.WaitGroup
	checker.Go(func() { check.Exit(t, m.TryBots("check", id, "--wait", "60"), 0, "Here.") })
	<-waiting
	m.StopRelay()
	harness.Must(t, m.StartRelay())
	m.Reply(m.WantTaken("Slowly.").ID, "Here.")
	checker.Wait()
}

func TestFilesForABotObeyAConsultsRules(t *testing.T) {
	m := botrig.NewMailRig(t)
	repo := m.Home.NewRepo("work")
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
		check.Exit(t, m.TryBots("send", "Look.", "--file", "most", "--file", file), 1, want, "nothing was sent")
	}
	var many []string
	for n := range 21 {
		many = append(many, "--file", m.Home.WriteFile("work/"+strings.Repeat("f", n+1), ""))
	}
	check.Exit(t, m.TryBots("send", append(many, "Look.")...), 1, "limit of 20 files")
	check.Exit(t, m.TryBots("send", strings.Repeat("x", 65537)), 1, "65536")
	m.WantRings(0)

	m.Send("Look.", "--file", "most", "--file", "one")
	letter := m.WantTaken("Look.")
	m.WantFile(letter.Files[0], strings.Repeat("x", 10<<20-1))
	m.Reply(letter.ID, "--file", letter.Files[0], "--file", letter.Files[1])
	if o := m.WantStatus(letter.ID, "replied", ""); len(o.Files) != 2 || o.Files[0].Size != 10<<20-1 || filepath.Base(o.Files[1].Path) != "one" {
		t.Errorf("got %+v", o)
	}
}
