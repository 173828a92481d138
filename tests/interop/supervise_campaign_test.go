package interop

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

var (
	campaignSends = flag.Int("campaign-sends", 8, "how many messages the campaign sends")
	campaignSeed  = flag.Uint64("campaign-seed", 1, "chooses the campaign's mishaps")
)

// A campaignSend is one message, and every state that was reported for it.
type campaignSend struct {
	text   string
	states []string
}

// fault compares the receipts with how often the model saw the message.
func (c campaignSend) fault(seen int) string {
	if seen > 1 {
		return "delivered twice"
	}
	for _, state := range c.states {
		if (state == "observed" || state == "answered") && seen == 0 || (state == "not_delivered" || state == "withdrawn") && seen > 0 {
			return "falsely " + state
		}
	}
	return ""
}

// sendAndKill kills a new server at a random moment of its send.
func (s *supervisor) sendAndKill(arguments harness.Object, after time.Duration) sessionResult {
	server := s.Serve(harness.Options{})
	defer server.Wait()
	time.AfterFunc(after, func() { server.Process().Kill() })
	return s.try(server, "grok_send_to_session", arguments)
}

func TestLiveCampaign(t *testing.T) {
	t.Parallel()
	s, random := newSupervisor(t, ""), rand.New(rand.NewPCG(*campaignSeed, 0))
	var sends []campaignSend
	tally := map[string]int{}
	// The span of the kills follows the time at which a record is written on this machine.
	span := 20 * time.Millisecond
	for i := range *campaignSends {
		id, mode := fmt.Sprint("m", i), []string{"follow_up", "steer"}[random.IntN(2)]
		c := campaignSend{text: fmt.Sprintf("<message %d>", i)}
		endTurn := func() {}
		if during := random.IntN(6); during < 2 {
			run, release := s.hold("held-" + id)
			if endTurn = release; during == 0 {
				endTurn = func() { s.control(harness.Object{"action": "cancel", "run_id": run}, "cancelled") }
			}
		}
		killed := s.sendAndKill(letter(mode, id, c.text, 60), time.Duration(random.Int64N(int64(span))))
		repeat := s.call("grok_send_to_session", letter(mode, id, c.text, 0))
		endTurn()
		last := s.send(letter(mode, id, c.text, 60), "answered", "not_delivered")
		c.states = []string{killed.State, repeat.State, last.State}
		sends = append(sends, c)
		if tally[last.State]++; repeat.Repeated {
			tally["killed after its record, then "+repeat.State]++
			span -= span / 10
		} else {
			tally["killed before its record"]++
			span += span / 4
		}
		s.read(60)
	}
	s.send(letter("follow_up", "last", "<the last message>", 60), "answered")
	for _, c := range sends {
		if fault := c.fault(s.timesSeen(c.text)); fault != "" {
			t.Errorf("%s was %s: %q", c.text, fault, c.states)
		}
	}
	t.Logf("%d sends: %v", len(sends), tally)

	// The same check must notice a server that forgets, and receipts that lie.
	harness.Must(t, os.RemoveAll(s.findInHome("live-receipts")))
	s.send(letter("follow_up", "last", "<the last message>", 60), "answered")
	for want, c := range map[string]campaignSend{
		"twice":         {"<the last message>", []string{"answered"}},
		"observed":      {"<never sent>", []string{"observed"}},
		"not_delivered": {"[Codex m-control]", []string{"not_delivered"}},
	} {
		s.send(letter("follow_up", "m-control", "control", 60), "answered")
		if fault := c.fault(s.timesSeen(c.text)); !strings.HasSuffix(fault, want) {
			t.Errorf("the check gave %q for a message that was wrongly %s", fault, want)
		}
	}
}
