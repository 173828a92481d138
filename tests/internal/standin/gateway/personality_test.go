package gateway

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestOnlyTheFullGatewayHasTheExtras(t *testing.T) {
	for name, p := range map[string]Personality{"full": Full, "minimal": Minimal} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.SetPersonality(p)
			post(s, s.Token(), Send, hello)
			s.Turn("b1").Say("hello")
			_, tail := post(s, s.Token(), Tail, `{"id":"b1","limit":9}`)
			_, record := post(s, s.Token(), Acceptance, `{"accountSlot":"host","clientNonce":"n"}`)
			for feature, has := range map[string]bool{
				"nonces":     strings.Contains(tail, `"clientNonce":"n"`),
				"links":      strings.Count(tail, s.Turn("b1").link) == 2,
				"acceptance": strings.Contains(record, `"echoEntryId":"t1u"`),
				"events":     events(t, s).StatusCode == http.StatusOK,
			} {
				if has != (p == Full) {
					t.Errorf("%s: %v", feature, has)
				}
			}
		})
	}
}

func events(t *testing.T, s *Server) *http.Response {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL()+"/events?channels=transcript", nil)
	req.Header.Set("Authorization", "Bearer "+s.Token())
	resp, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func TestStreamCarriesOnlyItsChannels(t *testing.T) {
	s := start(t)
	s.SetPersonality(Full)
	lines := bufio.NewScanner(events(t, s).Body)
	s.Update("b1", func(b *Bot) { b.Running = true })
	s.Say("b1", "hello")
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data:") {
	}
	if !strings.Contains(lines.Text(), `"content":"hello"`) || s.OpenStreams() != 1 {
		t.Errorf("%d streams; first event %s", s.OpenStreams(), lines.Text())
	}
}

func TestAcceptancesAreForgotten(t *testing.T) {
	s := start(t)
	for i := range AcceptancesKept {
		s.deliver(Delivery{"b1", "hi", fmt.Sprint(i)}, "Bearer "+s.Token())
	}
	before := s.AcceptanceOf("0") + " " + s.AcceptanceOf("n")
	s.SetSendStatus(Pending)
	status, _ := post(s, s.Token(), Send, hello)
	after := s.AcceptanceOf("0") + " " + s.AcceptanceOf("n")
	if before != "accepted not-found" || after != "unknown-durability pending" || status != 500 || len(s.Deliveries()) != AcceptancesKept {
		t.Errorf("%s, then %s; status %d, %d deliveries", before, after, status, len(s.Deliveries()))
	}
}

func TestARepeatedMessageIsDeliveredAndAbortsTheTurn(t *testing.T) {
	s := start(t)
	s.SetPersonality(Full)
	post(s, s.Token(), Send, hello)
	first := s.Turn("b1")
	first.Start()
	question := first.Ask("Which?", "A", "B")
	post(s, s.Token(), Send, hello)
	first.Say("too late")
	_, tail := post(s, s.Token(), Tail, `{"id":"b1","limit":9}`)
	_, answer := post(s, s.Token(), Respond, `{"agentId":"b1","value":"A","entryId":"`+question+`"}`)
	if len(s.Deliveries()) != 2 || strings.Contains(tail, "too late") || answer != `{"accepted":false}` || s.health()["isBusy"] == true {
		t.Errorf("%d deliveries; answer %s; transcript %s", len(s.Deliveries()), answer, tail)
	}
}
