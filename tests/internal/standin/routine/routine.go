// Package routine stands in for the webhook of a Grok Bot's routine, and for
// the runs that it starts. Its answers are those that the vendor documents or
// that others have observed; none was checked against a live account.
package routine

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// An Answer is what the webhook does with one call that has the right key.
type Answer struct {
	Status   int // 0 drops the connection instead
	Body     string
	Location string
	Runs     int // how many runs the call starts
}

// The answers that a webhook is known, or feared, to give.
var (
	Started     = Answer{Status: 200, Body: `{"success":true,"runUuid":"00000000-0000-4000-8000-000000000000"}`, Runs: 1}
	Paused      = Answer{Status: 400, Body: `{"success":false,"error":"Automation 00000000-0000-4000-8000-000000000000 is disabled"}`}
	RateLimited = Answer{Status: 400, Body: `{"success":false,"error":"Automation run rate limit exceeded for this automation"}`}
	Gone        = Answer{Status: 404}
	UsageSpent  = Answer{Status: 402, Body: `{"success":false,"error":"Usage limit reached"}`}

	Unsuccessful = Answer{Status: 200, Body: `{"success":false}`}
	NotJSON      = Answer{Status: 200, Body: "<html>OK</html>", Runs: 1}
	BadGateway   = Answer{Status: 502, Runs: 1}
	// Dropped takes the call, and then closes the connection with no answer.
	Dropped = Answer{Runs: 1}
	NoRun   = Answer{Status: Started.Status, Body: Started.Body}
	TwoRuns = Answer{Status: Started.Status, Body: Started.Body, Runs: 2}

	wrongKey = Answer{Status: 401, Body: `{"code":"error","message":"Invalid API key"}`}
	noHeader = Answer{Status: 401, Body: `{"code":"error","message":"Missing Authorization header"}`}
)

// RedirectTo is an answer that sends the caller elsewhere.
func RedirectTo(url string) Answer { return Answer{Status: 307, Location: url} }

// A Call is one request, as it arrived.
type Call struct {
	Method, Path, Body string
	Header             http.Header
}

// maxEventBytes is where the body that a Bot sees is reported to be cut.
const maxEventBytes = 4096

// A Server is one routine. Set what its Bot does with OnRun.
type Server struct {
	URL, Key string

	server *httptest.Server
	runs   sync.WaitGroup

	mu      sync.Mutex
	script  []Answer
	calls   []Call
	run     func(event string)
	merges  bool
	running int
	frozen  bool
	held    []string // the events of runs that wait for Thaw
}

// Start makes up a key, and listens on loopback.
func Start() *Server {
	secret := make([]byte, 32)
	rand.Read(secret)
	s := &Server{Key: fmt.Sprintf("crsr_%x", secret), run: func(string) {}}
	s.server = httptest.NewServer(http.HandlerFunc(s.serve))
	s.URL = s.server.URL + "/automations/webhook/" + strings.ToLower(rand.Text())
	return s
}

// Close stops listening, and waits for the runs that have begun.
func (s *Server) Close() {
	s.server.Close()
	s.runs.Wait()
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Script sets the answers to the next calls. After them, each call starts a run.
func (s *Server) Script(answers ...Answer) { s.locked(func() { s.script = answers }) }

// OnRun sets what the Bot does in a run, which is given the body of its call.
// Runs overlap, unless MergeRuns has been called.
func (s *Server) OnRun(run func(event string)) { s.locked(func() { s.run = run }) }

// MergeRuns has a call that comes during a run start no other.
func (s *Server) MergeRuns() { s.locked(func() { s.merges = true }) }

// Freeze holds runs back, as for a VM that is slow to wake.
func (s *Server) Freeze() { s.locked(func() { s.frozen = true }) }

// Thaw starts the runs that were held back.
func (s *Server) Thaw() {
	s.locked(func() {
		held := s.held
		s.frozen, s.held = false, nil
		for _, event := range held {
			s.begin(event)
		}
	})
}

// AwaitRuns waits until no run is going.
func (s *Server) AwaitRuns() { s.runs.Wait() }

// Calls returns every request so far.
func (s *Server) Calls() (calls []Call) {
	s.locked(func() { calls = slices.Clone(s.calls) })
	return calls
}

// begin is called with the lock held.
func (s *Server) begin(event string) {
	if s.frozen {
		s.held = append(s.held, event)
		return
	} else if s.merges && s.running > 0 {
		return
	}
	run := s.run
	s.running++
	s.runs.Go(func() {
		run(event)
		s.locked(func() { s.running-- })
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	answer := Started
	s.locked(func() {
		s.calls = append(s.calls, Call{r.Method, r.URL.RequestURI(), string(body), r.Header})
		switch authorization := r.Header.Get("Authorization"); {
		case r.Method != http.MethodPost || s.server.URL+r.URL.RequestURI() != s.URL:
			answer = Gone
		case authorization == "":
			answer = noHeader
		case authorization != "Bearer "+s.Key:
			answer = wrongKey
		case len(s.script) > 0:
			answer, s.script = s.script[0], s.script[1:]
		}
		for range answer.Runs {
			s.begin(string(body[:min(len(body), maxEventBytes)]))
		}
	})
	if answer.Status == 0 {
		panic(http.ErrAbortHandler)
	} else if answer.Location != "" {
		w.Header().Set("Location", answer.Location)
	}
	w.WriteHeader(answer.Status)
	io.WriteString(w, answer.Body)
}
