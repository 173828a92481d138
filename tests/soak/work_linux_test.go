package soak

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// The number is odd, so that restarts fall on session and classic rounds in turn.
const roundsPerRestart = 5

// neverAnswered marks a prompt or message that the stand-ins leave hanging.
const neverAnswered = "never answered"

// ballast makes each text large enough to show in a program that keeps them.
var ballast = strings.Repeat(" and so on", 1600)

type soakSetup struct{ backend, restarted string }

// A soak is one user's whole installation, and the work that it is given.
type soak struct {
	*botrig.Bridge
	soakSetup
	office   *office
	programs []*gauged    // those that are never restarted
	hanging  atomic.Int64 // prompts and messages left unanswered so far

	classicChannel bool // the companion last dialled as a classic one

	rounds, calls, cancellations, kills, restarts int
}

func newSoak(t *testing.T, setup soakSetup) *soak {
	s := &soak{Bridge: botrig.UnpairedBridge(t), soakSetup: setup}
	if setup.backend == "api" {
		s.Home.UseAPI().Respond(s.playModel)
	} else {
		s.Home.UseGrok(harness.Binary(t, harness.StandInGrok)).Respond(s.playModel)
	}
	repo := s.Home.NewRepo("work")
	repo.Write("till.go", grokrig.TillBefore)
	repo.Write("lib/tax.go", "package lib\n")
	repo.Commit()
	repo.Write("till.go", grokrig.TillAfter)

	s.Gateway.SetPersonality(gateway.Full)
	s.Gateway.SetScript(s.playBot)
	s.office = newOffice(s.Bridge)
	s.office.startCompanion()
	s.Client = s.Home.Serve(harness.Options{Progress: true, Form: func(harness.Form) harness.Answer { return botrig.AgreeToPing }})

	server := &gauged{name: "server", pid: s.Client.Process().Pid, quit: func() string {
		s.Client.Process().Signal(syscall.SIGQUIT)
		s.Client.Wait()
		return s.Client.Stderr()
	}}
	s.programs = slices.DeleteFunc([]*gauged{server, gaugeDaemon("relay", &s.Relay), gaugeDaemon("companion", &s.Companion)},
		func(g *gauged) bool { return g.name == setup.restarted })
	return s
}

func (s *soak) playModel(r standin.Request) standin.Reply {
	switch {
	case strings.Contains(r.Text, neverAnswered):
		s.hanging.Add(1)
		return standin.Reply{Text: "Well,", Ending: standin.Stalled}
	case r.Schema == nil:
		return standin.Reply{Text: "An answer" + ballast}
	case !strings.Contains(string(r.Schema), `"verdict"`):
		return grokrig.Answering("An answer" + ballast)
	case !strings.Contains(r.Text, "package lib"):
		return grokrig.Requesting("read", "lib/tax.go", "")
	}
	return grokrig.Judging("approve")
}

func (s *soak) playBot(turn *gateway.Turn) {
	turn.Start()
	if turn.Text == neverAnswered {
		s.hanging.Add(1)
		<-turn.Over()
	}
	turn.Say("re: " + turn.Text)
}

// round makes every kind of call once. Each must succeed.
func (s *soak) round() {
	classic := s.rounds%2 == 1
	if s.rounds%roundsPerRestart == 1 {
		s.restart(classic)
	}
	s.consultModel()
	if classic {
		s.Tap.StripSubprotocols(true)
		s.Tap.Hangup(channel.Codex, 0)
		s.awaitMode("classic")
		s.useClassicTools()
	} else {
		s.returnToSessions()
		s.useClassicTools()
		s.useSessionTools()
	}
	s.office.exchangeMail()
	s.rounds++
	for _, p := range s.programs {
		p.sampleMemory(s.T)
	}
}

func (s *soak) returnToSessions() {
	if s.classicChannel {
		s.restart(false)
	}
	s.Tap.StripSubprotocols(false)
	s.awaitMode("session")
}

func (s *soak) restart(classic bool) {
	s.restarts++
	s.classicChannel = classic && s.restarted != "gateway"
	s.Tap.StripSubprotocols(classic)
	switch s.restarted {
	case "gateway":
		harness.Must(s.T, s.Gateway.Restart())
	case "relay":
		s.StopRelay()
		harness.Must(s.T, s.StartRelay())
	case "companion":
		if s.rounds > briefRounds { // where a crash lands is chance, which suits only a long run
			s.Companion.Kill()
		}
		s.office.startCompanion()
	}
}

func (s *soak) awaitMode(mode string) {
	harness.Eventually(s.T, mode+" mode", func() bool {
		s.calls++
		return s.Call("grok_bridge_status", nil).Structured["link_mode"] == mode
	})
}

func (s *soak) do(tool string, arguments harness.Object, want string) harness.Object {
	s.T.Helper()
	s.calls++
	return s.OK(tool, arguments, want).Structured
}

// hang makes a call that a stand-in leaves unanswered, and returns once it has
// got that far. The function cancels it.
func (s *soak) hang(caller *botrig.Bridge, tool string, arguments harness.Object) (cancel func()) {
	s.T.Helper()
	s.calls++
	before := s.hanging.Load()
	ctx, stop := context.WithCancel(s.T.Context())
	done := caller.CallLater(ctx, tool, arguments)
	harness.Eventually(s.T, tool+" to arrive", func() bool {
		if len(done) > 0 {
			s.T.Fatalf("%s ended by itself: %s", tool, (<-done).Text())
		}
		return s.hanging.Load() > before
	})
	return func() { stop(); <-done; s.cancellations++ }
}

func (s *soak) consultModel() {
	// This server dies with its CLI running, which the next ask must clear away.
	visitor := s.AnotherServer()
	s.hang(visitor, "grok_ask", harness.Object{"prompt": neverAnswered})
	s.kill(visitor)

	s.hang(s.Bridge, "grok_ask", harness.Object{"prompt": neverAnswered})()
	s.do("grok_ask", harness.Object{"prompt": "Why" + ballast}, `{"truncated":false}`)
	s.do("grok_review", nil, `{"verdict":"approve","rounds":2}`)
	s.do("grok_consult", harness.Object{"question": "Why" + ballast, "files": []string{"till.go"}}, `{"state":"done"}`)

	s.hang(s.Bridge, "grok_consult", harness.Object{"question": neverAnswered})()
	newest := s.do("grok_jobs", nil, `{}`)["jobs"].([]any)[0].(harness.Object)
	s.do("grok_cancel_job", harness.Object{"job_id": newest["job_id"]}, `{"state":"cancelled"}`)
}

func (s *soak) kill(visitor *botrig.Bridge) {
	s.kills++
	harness.Must(s.T, visitor.Client.Process().Kill())
	visitor.Client.Wait()
}

func (s *soak) useClassicTools() {
	s.do("grok_list_bots", nil, `{"bot_count":2}`)
	s.do(botrig.MessageBot, botrig.ToAda(fmt.Sprint("Message ", s.rounds, ballast)), `{"accepted":true}`)
	s.do(botrig.ReadBot, botrig.ForAda("limit", 2), `{"bot_name":"Ada"}`)
	s.do(botrig.PingAll, s.PreviewPing("ada", "bob"), `{"accepted_count":2}`)
	s.awaitIdleBot()
	s.do(botrig.WaitForBot, botrig.ForAda("limit", 2), `{"stop_reason":"idle"}`)

	arrived, release := s.Gateway.Hold(gateway.Tail, false)
	ctx, cancel := context.WithCancel(s.T.Context())
	done := s.CallLater(ctx, botrig.ReadBot, botrig.ForAda())
	select {
	case <-arrived:
	case result := <-done:
		s.T.Errorf("a held read ended: %s", result.Text())
	}
	cancel()
	release()
	s.calls++
	s.cancellations++
}

func (s *soak) awaitIdleBot() { <-s.Gateway.Turn("ada").Over() }

func (s *soak) useSessionTools() {
	asked := s.do(botrig.AskBot, botrig.ToAda(fmt.Sprint("Question ", s.rounds, ballast)), `{"status":"replied"}`)
	s.do(botrig.CheckMessage, botrig.ForAda("request_id", asked["request_id"]), `{"status":"replied"}`)
	s.do(botrig.CheckMessage, botrig.ForAda(), `{}`)

	s.hang(s.Bridge, botrig.AskBot, botrig.ToAda(neverAnswered))()
	s.do(botrig.InterruptBot, botrig.ForAda(), `{"had_active_run":true}`)
	visitor := s.AnotherServer()
	// The cancelled ask keeps the Bot busy until the companion has wound it up.
	s.hang(visitor, botrig.AskBot, botrig.ForAda("message", neverAnswered, "interrupt", true))
	s.kill(visitor)
	s.do(botrig.InterruptBot, botrig.ForAda(), `{"had_active_run":true}`)

	s.Gateway.Ask("ada", "Sure?", "Yes")
	question := s.do(botrig.ReadBot, botrig.ForAda("limit", 1), `{}`)["question"].(harness.Object)
	s.do(botrig.AnswerBot, botrig.ForAda("question_id", question["question_id"], "answer", "Yes"), `{}`)
}

// finish lets the programs come to rest on a session, checks that they have
// left nothing behind, and ends them.
func (s *soak) finish() map[string]holdings {
	s.returnToSessions()
	var left []string
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		left = slices.Concat(strayProcesses(s.Home.Dir, s.programs), machine.TemporaryFiles(s.Home.Dir), machine.TemporaryFiles(s.VM))
		if len(left) == 0 {
			break
		}
	}
	if len(left) > 0 {
		s.T.Errorf("%d processes and files are left: %.2000s", len(left), strings.Join(left, "; "))
	}
	held := map[string]holdings{}
	for _, p := range s.programs {
		held[p.name] = p.end(s.T)
	}
	return held
}
