package relay

import (
	"net/http"
	"sync"

	"codex-grok-mcp/relay/internal/mailstore"
)

// Limits on the mail requests in progress. Each can hold a connection and a
// file for minutes, and one channel must not take every place.
const (
	maxMailRequests        = 4096
	maxChannelMailRequests = 256
)

// MailOptions says where a relay keeps mail, and what it tells its server.
type MailOptions struct {
	// Dir is made on first use. While it cannot be used, mail is refused.
	Dir string
	// Admitted, if set, is called for each mail request that has shown its
	// bearer and now counts towards the relay's own limits.
	Admitted func(*http.Request)
	// Unusable, if set, is called when a request finds a new reason why Dir
	// cannot be opened. The error names no channel, box or item.
	Unusable func(error)
}

// mailService owns the store and counts the requests that use it. It opens the
// store on demand, so a relay that cannot have one still relays, and takes up
// mail as soon as the cause is gone.
type mailService struct {
	options MailOptions

	countMu   sync.Mutex
	requests  int
	byChannel map[string]int

	storeMu     sync.Mutex       // held across an fsync only to open the store
	store       *mailstore.Store // nil until it has been opened
	lastFailure string
	closed      bool
}

func newMailService(options MailOptions) *mailService {
	if options.Admitted == nil {
		options.Admitted = func(*http.Request) {}
	}
	if options.Unusable == nil {
		options.Unusable = func(error) {}
	}
	s := &mailService{options: options, byChannel: map[string]int{}}
	if mailstore.Exists(options.Dir) {
		// Old mail must expire even if nobody asks. If this fails, the first
		// request tries again and reports why.
		s.store, _ = mailstore.Open(options.Dir)
	}
	return s
}

// admit reserves a place for a request, and reports whether there was one.
func (s *mailService) admit(channel string) bool {
	s.countMu.Lock()
	defer s.countMu.Unlock()
	if s.requests == maxMailRequests || s.byChannel[channel] == maxChannelMailRequests {
		return false
	}
	s.requests++
	s.byChannel[channel]++
	return true
}

func (s *mailService) release(channel string) {
	s.countMu.Lock()
	defer s.countMu.Unlock()
	s.requests--
	if s.byChannel[channel]--; s.byChannel[channel] == 0 {
		delete(s.byChannel, channel)
	}
}

// openStore returns the store, opening it if it is not open or if its
// directory has been deleted.
func (s *mailService) openStore() (*mailstore.Store, error) {
	s.storeMu.Lock()
	defer s.storeMu.Unlock()
	if s.closed {
		return nil, mailstore.ErrBusy
	}
	if s.store != nil {
		if !s.store.Moved() {
			return s.store, nil
		}
		s.store.Close()
	}
	var err error
	if s.store, err = mailstore.Open(s.options.Dir); err == nil {
		s.lastFailure = ""
	} else if err.Error() != s.lastFailure {
		s.lastFailure = err.Error()
		s.options.Unusable(err)
	}
	return s.store, err
}

func (s *mailService) close() {
	s.storeMu.Lock()
	defer s.storeMu.Unlock()
	if s.store != nil {
		s.store.Close()
	}
	s.store, s.closed = nil, true
}
