package companion

import (
	"encoding/json"
	"log"
	"path/filepath"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

// The healthy values of Status.Relay and Status.Gateway. Any other is an error.
const (
	RelayConnected  = "connected"
	gatewayVerified = "verified"
)

// Status is what a companion says of itself. It holds no secret and no address.
type Status struct {
	Running      bool               `json:"running"`
	PID          int                `json:"pid,omitzero"`
	Version      string             `json:"version,omitzero"`
	Restrictions *bots.Restrictions `json:"restrictions,omitzero"` // nil until it reports
	Hardening    *harden.Report     `json:"hardening,omitzero"`
	Relay        string             `json:"relay,omitzero"`
	// Peers is the number of sessions.
	Peers int `json:"peers"`
	// Gateway is as the last request found it: an idle companion does not look.
	Gateway     string    `json:"gateway,omitzero"`
	LastSend    time.Time `json:"last_send,omitzero"`
	LastError   string    `json:"last_error,omitzero"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`
}

// statusPath is the file that `status` reads, since the companion listens on nothing.
func statusPath(stateDir string) string { return filepath.Join(stateDir, "companion-status.json") }

// ReadStatus returns what the process pid last wrote. If another process wrote the file,
// only the last send and the last error are kept.
func ReadStatus(stateDir string, pid int) Status {
	var status Status
	data, err := private.Read(statusPath(stateDir), 1<<20)
	if err != nil || json.Unmarshal(data, &status) != nil {
		status = Status{}
	}
	if !status.Running || status.PID != pid {
		status = Status{Running: pid != 0, PID: pid,
			LastSend: status.LastSend, LastError: status.LastError, LastErrorAt: status.LastErrorAt}
	}
	return status
}

// state keeps the status file current. It writes in the background, so no request waits.
type state struct {
	log     *log.Logger
	path    string
	changed chan struct{} // closed by close
	saving  sync.WaitGroup

	mu     sync.Mutex
	status Status
}

func newState(stateDir string, logger *log.Logger, status Status) *state {
	s := &state{log: logger, path: statusPath(stateDir), changed: make(chan struct{}, 1), status: status}
	private.MakeDir(stateDir) // if it cannot be, sends will say so
	s.save()
	s.saving.Go(func() {
		for range s.changed {
			s.save()
			time.Sleep(50 * time.Millisecond) // one write for a burst of changes
		}
	})
	return s
}

// save may fail, as on a full disk: serving matters more than reporting.
func (s *state) save() {
	s.mu.Lock()
	data := plain.Marshal(s.status)
	s.mu.Unlock()
	private.Replace(s.path, data)
}

// update changes the status, and has it saved soon.
func (s *state) update(change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// close records that the companion has stopped. No other method may follow it.
func (s *state) close() {
	s.update(func(status *Status) { status.Running = false })
	close(s.changed)
	s.saving.Wait()
}

func (s *state) setRelay(err error) { s.set("relay", &s.status.Relay, RelayConnected, err) }

func (s *state) setGateway(err error) { s.set("gateway", &s.status.Gateway, gatewayVerified, err) }

// set records a part's health: text, or else err. It logs only a change,
// so an outage of any length costs one line.
func (s *state) set(part string, field *string, text string, err error) {
	if err != nil {
		text = wire.Describe(err)
	}
	s.mu.Lock()
	same := *field == text
	s.mu.Unlock()
	if !same {
		s.log.Printf("%s: %s", part, text)
		s.update(func(*Status) { *field = text })
		s.noteError(err)
	}
}

func (s *state) noteError(err error) {
	if err != nil {
		s.update(func(status *Status) {
			status.LastError, status.LastErrorAt = wire.AsError(err).Code, thisSecond()
		})
	}
}

func (s *state) setPeers(n int) { s.update(func(status *Status) { status.Peers = n }) }

func (s *state) noteSend() {
	s.update(func(status *Status) { status.LastSend = thisSecond() })
}

func thisSecond() time.Time { return time.Now().UTC().Truncate(time.Second) }
