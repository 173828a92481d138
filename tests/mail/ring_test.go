package mail

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

func TestCertainRefusalWithdrawsTheMessage(t *testing.T) {
	t.Parallel()
	elsewhere := routine.Start()
	t.Cleanup(elsewhere.Close)
	answering := func(a routine.Answer) func(botrig.MailRig) { return func(m botrig.MailRig) { m.Webhook.Script(a) } }
	for want, refuse := range map[string]func(botrig.MailRig){
		"[ROUTINE_PAUSED] The routine is paused. Resume": answering(routine.Paused),
		"[RATE_LIMITED]":                          answering(routine.RateLimited),
		"[ROUTINE_GONE]":                          answering(routine.Gone),
		"[WEBHOOK_FAILED] The webhook refused":    answering(routine.UsageSpent),
		"[WEBHOOK_FAILED] The webhook redirects":  answering(routine.RedirectTo(elsewhere.URL)),
		"[WEBHOOK_KEY_INVALID]":                   func(m botrig.MailRig) { harness.Must(m.T, m.AddRoutine(botrig.MailBot, m.Webhook.URL, elsewhere.Key)) },
		"[WEBHOOK_FAILED] The webhook could not ": func(m botrig.MailRig) { m.Webhook.Close() },
	} {
		t.Run(want, func(t *testing.T) {
			m := botrig.NewMailRig(t)
			refuse(m)
			result, err := m.Home.Serve(harness.Options{}).Call(t.Context(), "grok_ask_bot", harness.Object{"bot_id": botrig.MailBot, "message": "Go.", "request_id": botrig.FirstMailID})
			harness.Must(t, err)
			check.Text(t, result.Text(), want, "withdrawn")
			check.Absent(t, "the error", result.Text(), "delivered nothing", "do not send", m.Webhook.Key, m.Webhook.URL, "00000000")
			m.WantTaken("")
			m.WantStatus(botrig.FirstMailID, "outcome_unknown", "")
			check.Exit(t, m.TryBots("send", "Go.", "--request-id", botrig.FirstMailID), 1, "[REQUEST_ID_RETIRED]")
			if len(m.Webhook.Calls()) > 1 || len(elsewhere.Calls()) > 0 {
				t.Errorf("called %+v, and elsewhere %+v", m.Webhook.Calls(), elsewhere.Calls())
			}
		})
	}
}

func TestDoubtfulRingLeavesTheMessage(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]routine.Answer{
		"no success": routine.Unsuccessful, "no JSON": routine.NotJSON, "a proxy's error": routine.BadGateway, "dropped": routine.Dropped,
	} {
		t.Run(name, func(t *testing.T) {
			m := botrig.NewMailRig(t)
			m.Webhook.Script(answer)
			for range 2 {
				check.Exit(t, m.TryBots("send", "Go.", "--request-id", botrig.FirstMailID), 1, "stays on the relay", "bots ring Scout", "outcome is unknown", botrig.FirstMailID)
			}
			m.WantRings(1)
			m.WantStatus(botrig.FirstMailID, "outcome_unknown", "")
			check.Exit(t, m.TryBots("ring"), 0)
			m.WantStatus(botrig.FirstMailID, "accepted", "")
			m.WantTaken("Go.")

			// An ask goes on waiting, since a run may have begun.
			m.Webhook.AwaitRuns()
			m.Answering(botrig.Echoing)
			m.Webhook.Script(answer)
			if answer.Runs == 0 {
				check.Exit(t, m.TryBots("ask", "More.", "--timeout", "100ms"), 0, "(outcome_unknown)", "did not say that a run began")
			} else {
				check.Exit(t, m.TryBots("ask", "More."), 0, "Got: More.")
			}
		})
	}
}

func TestEachMessageIsShownOnceWhateverTheRunsDo(t *testing.T) {
	t.Parallel()
	for name, arrange := range map[string]func(*routine.Server){
		"two runs for a call":  func(s *routine.Server) { s.Script(routine.TwoRuns, routine.TwoRuns, routine.TwoRuns) },
		"a lost run":           func(s *routine.Server) { s.Script(routine.NoRun, routine.NoRun) },
		"late and overlapping": func(*routine.Server) {},
		"late and merged":      (*routine.Server).MergeRuns,
	} {
		t.Run(name, func(t *testing.T) {
			m := botrig.NewMailRig(t)
			var shown atomic.Int32
			m.Answering(func(letter harness.Letter) []string { shown.Add(1); return botrig.Echoing(letter) })
			arrange(m.Webhook)
			m.Webhook.Freeze()
			ids := []string{m.Send("0"), m.Send("1"), m.Send("2")}
			m.WantStatus(ids[0], "accepted", "")
			m.Webhook.Thaw()
			m.Webhook.AwaitRuns()
			// The workstation was away throughout, and the VM now sleeps.
			harness.Must(t, os.Remove(m.InboxPath()))
			for i, id := range ids {
				m.WantStatus(id, "replied", "Got: "+string(rune('0'+i)))
			}
			if m.WantRings(3); shown.Load() != 3 {
				t.Errorf("3 messages were shown %d times", shown.Load())
			}
		})
	}
}

func TestRingSaysNothingAndFitsAnyEvent(t *testing.T) {
	m := botrig.NewMailRig(t)
	events := make(chan string, 2)
	m.Webhook.OnRun(func(event string) { events <- event })
	m.Send("Short.")
	m.Send(strings.Repeat("Long. ", 10_000))
	for _, call := range m.Webhook.Calls() {
		if event := <-events; call.Body != `{"event":"mail"}` || event != call.Body || call.Header.Get("Content-Type") != "application/json" {
			t.Errorf("rang with %+v, and the Bot saw %q", call, event)
		}
	}
}

func TestRefusedRingAfterAnotherRunTookTheMessage(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Webhook.Script(routine.RateLimited)
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if x.Method == "DELETE" && strings.HasPrefix(x.Target, "/to-bot/") && !strings.Contains(x.Target, "?by=") {
			m.Take(botrig.MailBot)
		}
		pass()
	})
	m.WantStatus(m.Send("Go."), "observed", "")
}

func TestRefusedRingAfterAnEarlierUploadWasTaken(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.CutLink("PUT", "", true)
	check.Exit(t, m.TryBots("send", "Go.", "--request-id", botrig.FirstMailID), 1, "outcome is unknown")
	mend := m.CutLink("POST", "/to-workstation/", false) // the note that it is taken
	m.WantTaken("Go.")
	mend()
	m.Webhook.Script(routine.RateLimited)
	out := m.TryBots("send", "Go.", "--request-id", botrig.FirstMailID)
	check.Exit(t, out, 1, "[RATE_LIMITED]", "outcome is unknown")
	check.Absent(t, "a doubtful send", out.Stderr, "new request_id")
	check.Exit(t, m.TryBots("check", botrig.FirstMailID), 0, "(outcome_unknown)", "or taken")
}

func TestWithdrawalWhoseAnswerIsLost(t *testing.T) {
	m := botrig.NewMailRig(t)
	deleted, kept := m.Send("Deleted."), m.Send("Kept.")
	m.CutLink("DELETE", "", true)
	check.Exit(t, m.TryBots("withdraw", deleted), 1, "[UNAVAILABLE]")
	mend := m.CutLink("DELETE", "", false)
	check.Exit(t, m.TryBots("withdraw", kept), 1, "[UNAVAILABLE]")
	mend()
	check.Exit(t, m.TryBots("ring"), 0)
	for _, id := range []string{deleted, kept} {
		check.Exit(t, m.TryBots("check", id), 0, "(outcome_unknown)", "may have been withdrawn")
	}
	check.Exit(t, m.TryBots("remove"), 0)
	check.Exit(t, m.Home.Run("bots", "withdraw", kept), 0)
	m.WantTaken("")
}

func TestWithdrawingAndRingingByHand(t *testing.T) {
	m := botrig.NewMailRig(t)
	first, second := m.Send("First."), m.Send("Second.")
	for range 2 {
		check.Exit(t, m.Home.Run("bots", "withdraw", first), 0, "Withdrawn")
	}
	check.Exit(t, m.TryBots("check", first, "--wait", "60"), 0, "(outcome_unknown)", "withdrawn")
	m.Webhook.Script(routine.Paused)
	check.Exit(t, m.TryBots("ring"), 1, "[ROUTINE_PAUSED]", "stays on the relay")
	m.WantTaken("Second.")
	check.Exit(t, m.TryBots("withdraw", second), 1, "[ALREADY_TAKEN]")
	check.Exit(t, m.TryBots("withdraw", botrig.FirstMailID), 1, "[INVALID_INPUT]")

	// A relay that lies about a withdrawal is found out by the Bot's own note.
	third := m.Send("Third.")
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if x.Method == "DELETE" {
			x.Method, x.Target = "GET", ""
		}
		pass()
	})
	check.Exit(t, m.TryBots("withdraw", third), 0)
	m.Tap.InterceptMail(nil)
	m.WantTaken("Third.")
	m.WantStatus(third, "observed", "")
}

func TestExpiredMessageIsNeverCalledUndelivered(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Old.")
	name := ".local/state/codex-grok-mcp/mail/" + id + "/request.json"
	record := check.ParsedObject(t, m.Home.ReadFile(name))
	record["created"] = "2020-01-01T00:00:00Z"
	m.Home.WriteFile(name, grokrig.Saying(record).Text)
	check.Exit(t, m.TryBots("check", id, "--wait", "60"), 0, "(outcome_unknown)", "expired")
}
