package companion

import (
	"log"
	"sync"

	"codex-grok-mcp/bridge/internal/wire"
)

// state is how the relay and the gateway were last found. Only a change is
// logged, so an outage of any length costs one line.
type state struct {
	log *log.Logger

	mu             sync.Mutex
	relay, gateway string
}

func (s *state) setRelay(err error) { s.set("relay", &s.relay, "connected", err) }

func (s *state) setGateway(err error) { s.set("gateway", &s.gateway, "verified", err) }

func (s *state) set(part string, field *string, text string, err error) {
	if err != nil {
		text = describe(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if *field != text {
		*field = text
		s.log.Printf("%s: %s", part, text)
	}
}

// describe leaves out the request id, which would make every failure a change.
func describe(err error) string {
	failure := wire.AsError(err)
	return "[" + failure.Code + "] " + failure.Detail
}
