// Package gateway plays the gateway of a Grok Bot VM on loopback. It announces
// itself in a descriptor that passes the companion's trust checks, keeps Bots
// and their transcripts, records all that it receives, and fails on demand.
package gateway

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// The routes, as named in a Request or given a Fault.
const (
	Health    = "health"
	List      = "listAgents"
	Send      = "sendPrompt"
	Tail      = "getAgentTranscriptTail"
	Tasks     = "getAsyncTasks"
	Subagents = "getSubagents"

	Events     = "events"
	Acceptance = "promptAcceptanceStatus"
	Respond    = "respondToWidget"
	Interrupt  = "interruptAgentRun"
)

// A Server is a gateway. It is safe for concurrent use.
type Server struct {
	Root string // the value for SAND_DATA_ROOT

	mu         sync.Mutex
	http       *http.Server // nil while stopped
	port       int
	startedAt  int64 // in Unix ms; each Restart has its own
	token      string
	requests   []Request
	faults     map[string]*Fault
	bots       []*bot
	oddRows    []json.RawMessage
	deliveries []Delivery
	reply      func(Delivery) string

	personality Personality
	script      func(*Turn)
	answers     []Answer
	interrupts  []string
	sendStatus  string
	acceptances []acceptance // oldest first
	kept        int          // how many of them at most
	forgetful   bool         // a record has been dropped
	streamMode  StreamMode
	streams     map[*stream]bool
}

// A Request is one that arrived, whatever became of it.
type Request struct {
	Route  string
	Header http.Header
	Body   string
}

// Start runs a gateway with these Bots, and writes gateway.json into root,
// which it creates if need be.
func Start(root string, bots ...Bot) (*Server, error) {
	s := &Server{
		Root: root, faults: map[string]*Fault{}, streams: map[*stream]bool{},
		personality: Personality{Nonces: true}, sendStatus: Accepted, kept: AcceptancesKept,
	}
	s.Add(bots...)
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	return s, s.Restart()
}

// Restart plays a new process, with its own port, token and start time. Bots,
// faults and records are kept, but no send to the old one is delivered any more.
func (s *Server) Restart() error {
	listener, err := net.Listen("tcp4", "127.0.0.1:0") // before Stop, so that the port differs
	if err != nil {
		return err
	}
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.port, s.token = listener.Addr().(*net.TCPAddr).Port, "gateway-token-"+rand.Text()
	s.startedAt = max(time.Now().UnixMilli(), s.startedAt+1)
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve)}
	go s.http.Serve(listener)

	// Real gateways advertise the wildcard; this one still binds only loopback.
	descriptor := fmt.Appendf(nil, `{"host":"0.0.0.0","port":%d,"pid":%d,"startedAt":%d,"token":%q}`,
		s.port, os.Getpid(), s.startedAt, s.token)
	if err := os.WriteFile(s.Descriptor()+".new", descriptor, 0o600); err != nil {
		return err
	}
	return os.Rename(s.Descriptor()+".new", s.Descriptor())
}

// Stop closes the port and every connection. Like a crash, it leaves the
// descriptor behind.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.http != nil {
		s.http.Close()
		s.http = nil
	}
}

// Descriptor returns the path of gateway.json.
func (s *Server) Descriptor() string { return filepath.Join(s.Root, "gateway.json") }

// Port returns the current port.
func (s *Server) Port() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.port
}

// URL returns the current value for GROKBOT_GATEWAY_URL.
func (s *Server) URL() string { return fmt.Sprintf("http://127.0.0.1:%d", s.Port()) }

// Token returns the current token.
func (s *Server) Token() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.token
}

// Requests returns what has arrived on the given routes, or on all of them.
func (s *Server) Requests(routes ...string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool {
		return len(routes) > 0 && !slices.Contains(routes, r.Route)
	})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	route := path.Base(r.URL.Path)
	fault := s.record(Request{Route: route, Header: r.Header, Body: string(body)})
	answer := sync.OnceValues(func() (int, any) { return s.answer(r, route, body) })
	if fault.After {
		answer()
	} else if fault.stall != nil {
		fault.stall(func() { answer() })
	}
	if fault.apply(w, r) {
		return
	}
	status, value := answer()
	if stream, ok := value.(http.Handler); ok {
		stream.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(value)
}
