package tests

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

func TestCertainRefusalWithdrawsTheMessage(t *testing.T) {
	t.Parallel()
	elsewhere := routine.Start()
	t.Cleanup(elsewhere.Close)
	answering := func(a routine.Answer) func(mailRig) { return func(m mailRig) { m.webhook.Script(a) } }
	for want, refuse := range map[string]func(mailRig){
		"[ROUTINE_PAUSED] The routine is paused. Resume": answering(routine.Paused),
		"[RATE_LIMITED]":                          answering(routine.RateLimited),
		"[ROUTINE_GONE]":                          answering(routine.Gone),
		"[WEBHOOK_FAILED] The webhook refused":    answering(routine.UsageSpent),
		"[WEBHOOK_FAILED] The webhook redirects":  answering(routine.RedirectTo(elsewhere.URL)),
		"[WEBHOOK_KEY_INVALID]":                   func(m mailRig) { harness.Must(m.t, m.AddRoutine(mailBot, m.webhook.URL, elsewhere.Key)) },
		"[WEBHOOK_FAILED] The webhook could not ": func(m mailRig) { m.webhook.Close() },
	} {
		t.Run(want, func(t *testing.T) {
			m := newMailRig(t)
			refuse(m)
			result, err := m.home.Serve(harness.Options{}).Call(t.Context(), "grok_ask_bot", harness.Object{"bot_id": mailBot, "message": "Go.", "request_id": firstMailID})
			harness.Must(t, err)
			wantText(t, result.Text(), want, "withdrawn")
			wantAbsent(t, "the error", result.Text(), "delivered nothing", "do not send", m.webhook.Key, m.webhook.URL, "00000000")
			m.wantTaken("")
			m.wantStatus(firstMailID, "outcome_unknown", "")
			wantExit(t, m.tryBots("send", "Go.", "--request-id", firstMailID), 1, "[REQUEST_ID_RETIRED]")
			if len(m.webhook.Calls()) > 1 || len(elsewhere.Calls()) > 0 {
				t.Errorf("called %+v, and elsewhere %+v", m.webhook.Calls(), elsewhere.Calls())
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
			m := newMailRig(t)
			m.webhook.Script(answer)
			for range 2 {
				wantExit(t, m.tryBots("send", "Go.", "--request-id", firstMailID), 1, "stays on the relay", "bots ring Scout", "outcome is unknown", firstMailID)
			}
			m.wantRings(1)
			m.wantStatus(firstMailID, "outcome_unknown", "")
			wantExit(t, m.tryBots("ring"), 0)
			m.wantStatus(firstMailID, "accepted", "")
			m.wantTaken("Go.")

			// An ask goes on waiting, since a run may have begun.
			m.webhook.AwaitRuns()
			m.answering(echoing)
			m.webhook.Script(answer)
			if answer.Runs == 0 {
				wantExit(t, m.tryBots("ask", "More.", "--timeout", "100ms"), 0, "(outcome_unknown)", "did not say that a run began")
			} else {
				wantExit(t, m.tryBots("ask", "More."), 0, "Got: More.")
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
			m := newMailRig(t)
			var shown atomic.Int32
			m.answering(func(letter harness.Letter) []string { shown.Add(1); return echoing(letter) })
			arrange(m.webhook)
			m.webhook.Freeze()
			ids := []string{m.send("0"), m.send("1"), m.send("2")}
			m.wantStatus(ids[0], "accepted", "")
			m.webhook.Thaw()
			m.webhook.AwaitRuns()
			// The workstation was away throughout, and the VM now sleeps.
			harness.Must(t, os.Remove(m.InboxPath()))
			for i, id := range ids {
				m.wantStatus(id, "replied", "Got: "+string(rune('0'+i)))
			}
			if m.wantRings(3); shown.Load() != 3 {
				t.Errorf("3 messages were shown %d times", shown.Load())
			}
		})
	}
}

func TestRingSaysNothingAndFitsAnyEvent(t *testing.T) {
	m := newMailRig(t)
	events := make(chan string, 2)
	m.webhook.OnRun(func(event string) { events <- event })
	m.send("Short.")
	m.send(strings.Repeat("Long. ", 10_000))
	for _, call := range m.webhook.Calls() {
		if event := <-events; call.Body != `{"event":"mail"}` || event != call.Body || call.Header.Get("Content-Type") != "application/json" {
			t.Errorf("rang with %+v, and the Bot saw %q", call, event)
		}
	}
}

func TestRefusedRingAfterAnotherRunTookTheMessage(t *testing.T) {
	m := newMailRig(t)
	m.webhook.Script(routine.RateLimited)
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if x.Method == "DELETE" && strings.HasPrefix(x.Target, "/to-bot/") && !strings.Contains(x.Target, "?by=") {
			m.Take(mailBot)
		}
		pass()
	})
	m.wantStatus(m.send("Go."), "observed", "")
}

func TestRefusedRingAfterAnEarlierUploadWasTaken(t *testing.T) {
	m := newMailRig(t)
	m.cutLink("PUT", "", true)
	wantExit(t, m.tryBots("send", "Go.", "--request-id", firstMailID), 1, "outcome is unknown")
	mend := m.cutLink("POST", "/to-workstation/", false) // the note that it is taken
	m.wantTaken("Go.")
	mend()
	m.webhook.Script(routine.RateLimited)
	out := m.tryBots("send", "Go.", "--request-id", firstMailID)
	wantExit(t, out, 1, "[RATE_LIMITED]", "outcome is unknown")
	wantAbsent(t, "a doubtful send", out.Stderr, "new request_id")
	wantExit(t, m.tryBots("check", firstMailID), 0, "(outcome_unknown)", "or taken")
}

func TestWithdrawalWhoseAnswerIsLost(t *testing.T) {
	m := newMailRig(t)
	deleted, kept := m.send("Deleted."), m.send("Kept.")
	m.cutLink("DELETE", "", true)
	wantExit(t, m.tryBots("withdraw", deleted), 1, "[UNAVAILABLE]")
	mend := m.cutLink("DELETE", "", false)
	wantExit(t, m.tryBots("withdraw", kept), 1, "[UNAVAILABLE]")
	mend()
	wantExit(t, m.tryBots("ring"), 0)
	for _, id := range []string{deleted, kept} {
		wantExit(t, m.tryBots("check", id), 0, "(outcome_unknown)", "may have been withdrawn")
	}
	wantExit(t, m.tryBots("remove"), 0)
	wantExit(t, m.home.Run("bots", "withdraw", kept), 0)
	m.wantTaken("")
}

func TestWithdrawingAndRingingByHand(t *testing.T) {
	m := newMailRig(t)
	first, second := m.send("First."), m.send("Second.")
	for range 2 {
		wantExit(t, m.home.Run("bots", "withdraw", first), 0, "Withdrawn")
	}
	wantExit(t, m.tryBots("check", first, "--wait", "60"), 0, "(outcome_unknown)", "withdrawn")
	m.webhook.Script(routine.Paused)
	wantExit(t, m.tryBots("ring"), 1, "[ROUTINE_PAUSED]", "stays on the relay")
	m.wantTaken("Second.")
	wantExit(t, m.tryBots("withdraw", second), 1, "[ALREADY_TAKEN]")
	wantExit(t, m.tryBots("withdraw", firstMailID), 1, "[INVALID_INPUT]")

	// A relay that lies about a withdrawal is found out by the Bot's own note.
	third := m.send("Third.")
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		if x.Method == "DELETE" {
			x.Method, x.Target = "GET", ""
		}
		pass()
	})
	wantExit(t, m.tryBots("withdraw", third), 0)
	m.Tap.InterceptMail(nil)
	m.wantTaken("Third.")
	m.wantStatus(third, "observed", "")
}

func TestExpiredMessageIsNeverCalledUndelivered(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Old.")
	name := ".local/state/codex-grok-mcp/mail/" + id + "/request.json"
	record := parsedObject(t, m.home.ReadFile(name))
	record["created"] = "2020-01-01T00:00:00Z"
	m.home.WriteFile(name, saying(record).Text)
	wantExit(t, m.tryBots("check", id, "--wait", "60"), 0, "(outcome_unknown)", "expired")
}
