package gateway

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
)

const hello = `{"agentId":"b1","prompt":"hi","clientNonce":"n"}`

func start(t *testing.T) *Server {
	t.Parallel()
	s, err := Start(t.TempDir(), Bot{ID: "b1", Name: "Ada"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// post returns status 0 if there was no answer.
func post(s *Server, token, route, body string) (int, string) {
	req, _ := http.NewRequest(http.MethodPost, s.URL()+"/api/"+route, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return 0, ""
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, strings.TrimSpace(string(answer))
}

func TestFaultsDeliverOnlyWhenToldTo(t *testing.T) {
	s := start(t)
	for i, step := range []struct {
		fault              *Fault
		status, deliveries int
	}{
		{&Fault{Drop: true}, 0, 0},
		{&Fault{Drop: true, After: true}, 0, 1},
		{&Fault{Status: 429, Skip: 1, Times: 1}, 200, 2}, {nil, 429, 2}, {nil, 200, 3},
	} {
		if step.fault != nil {
			s.SetFault(Send, *step.fault)
		}
		if status, _ := post(s, s.Token(), Send, hello); status != step.status || len(s.Deliveries()) != step.deliveries || len(s.Requests(Send)) != i+1 {
			t.Fatalf("step %d: status %d, %d deliveries", i, status, len(s.Deliveries()))
		}
	}
}

func TestHold(t *testing.T) {
	s := start(t)
	arrived, release := s.Hold(Send, false)
	early := make(chan int, 1)
	go func() {
		<-arrived
		early <- len(s.Deliveries())
		release()
	}()
	if status, _ := post(s, s.Token(), Send, hello); status != 200 || <-early != 0 || len(s.Deliveries()) != 1 {
		t.Errorf("status %d, %d deliveries", status, len(s.Deliveries()))
	}
}

func TestPaging(t *testing.T) {
	s := start(t)
	for _, entry := range []string{"1", "2", "3"} {
		s.AddRawEntry("b1", entry)
	}
	for args, want := range map[string]string{
		`{"id":"b1","limit":2}`:               `{"entries":[2,3],"nextBeforeSeq":2}`,
		`{"id":"b1","limit":2,"beforeSeq":2}`: `{"entries":[1]}`,
	} {
		if _, got := post(s, s.Token(), Tail, args); got != want {
			t.Errorf("%s gave %s", args, got)
		}
	}
}

func TestRestartChangesPortAndToken(t *testing.T) {
	s := start(t)
	port, token := s.Port(), s.Token()
	if err := s.Restart(); err != nil {
		t.Fatal(err)
	}
	descriptor, _ := os.ReadFile(s.Descriptor())
	if status, _ := post(s, token, List, "{}"); status != 401 || s.Port() == port || !strings.Contains(string(descriptor), s.Token()) {
		t.Errorf("status %d with the old token; descriptor %s", status, descriptor)
	}
}
