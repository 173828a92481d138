package relay

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"codex-grok-mcp/relay/internal/mailstore"
	"codex-grok-mcp/relay/mailbox"
)

// Limits on the mail requests in progress. Each request can hold a connection and a
// file for minutes, and one channel must not be able to use up the total.
const (
	maxMailRequests        = 4096
	maxChannelMailRequests = 256
)

// MailOptions says where a relay keeps mail, and sets hooks for the server around it.
type MailOptions struct {
	// Dir is the mail directory, which is created on first use. While it cannot be
	// used, mail is refused.
	Dir string
	// Admitted, if set, is called for each mail request that has authenticated and now
	// counts towards the relay's own limits. The server can then stop counting it.
	Admitted func(*http.Request)
	// Unusable, if set, is called when a request finds that Dir cannot be opened,
	// unless the error is the same as last time. The error names no channel, box or
	// item.
	Unusable func(error)
}

// A mailService owns the store and counts the requests that use it. It opens the store
// on demand, so a relay with an unusable directory still serves sockets, and starts to
// serve mail as soon as the directory is fixed.
type mailService struct {
	options MailOptions

	countMu   sync.Mutex
	requests  int
	byChannel map[string]int

	storeMu     sync.Mutex       // held across an fsync only to open the store
	store       *mailstore.Store // nil until it has been opened
	lastFailure string           // the error last given to options.Unusable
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

const (
	// mailRequestLimit replaces the server's deadlines once a request has
	// authenticated. It is long enough to move one part at 2 KiB a second.
	mailRequestLimit = 5 * time.Minute
	// mailFinishLimit is the time allowed for flushing a response after the handler
	// returns. It is short because the request no longer counts towards any limit.
	mailFinishLimit = 10 * time.Second
)

var (
	errBadRequest   = errors.New("not a mail request")
	errNoMaster     = errors.New("the relay has no master")
	errUnauthorized = errors.New("wrong bearer")
)

// mailRefusals maps errors to the protocol's reasons and statuses. Any other error is
// reported as not_writable.
var mailRefusals = []struct {
	err    error
	reason string
	status int
}{
	{errNoMaster, "no_master", http.StatusServiceUnavailable},
	{errUnauthorized, "unauthorized", http.StatusUnauthorized},
	{errBadRequest, "bad_request", http.StatusBadRequest},
	{mailstore.ErrBadPart, "bad_request", http.StatusBadRequest},
	{mailstore.ErrNotFound, "not_found", http.StatusNotFound},
	{mailstore.ErrConflict, "conflict", http.StatusConflict},
	{mailstore.ErrClaimed, "claimed", http.StatusConflict},
	{mailstore.ErrMailboxFull, "mailbox_full", http.StatusTooManyRequests},
	{mailstore.ErrBusy, "busy", http.StatusServiceUnavailable},
	{mailstore.ErrStoreFull, "relay_full", http.StatusInsufficientStorage},
	{syscall.ENOSPC, "disk_full", http.StatusInsufficientStorage},
	{syscall.EDQUOT, "disk_full", http.StatusInsufficientStorage},
}

// cutMailPath splits /v1/connect/CHANNEL/mail/MORE into CHANNEL and /MORE.
func cutMailPath(path string) (id, rest string, ok bool) {
	path, isConnect := strings.CutPrefix(path, connectPath)
	id, path, _ = strings.Cut(path, "/")
	rest, isMail := strings.CutPrefix(path, "mail")
	return id, rest, isConnect && id != "" && isMail && (rest == "" || rest[0] == '/')
}

// serveMail answers a request whose path cutMailPath has split.
func (relay *Relay) serveMail(w http.ResponseWriter, r *http.Request, id, path string) {
	w.Header().Set(mailbox.Header, "ok")
	w.Header().Set("Cache-Control", "no-store")
	var err error
	// The order of these checks is part of the protocol.
	switch {
	case !isChannelID(id):
		err = errBadRequest
	case len(relay.master) != MasterSize:
		err = errNoMaster
	case !relay.authorized(r, id):
		w.Header().Set("WWW-Authenticate", challenge)
		err = errUnauthorized
	default:
		raw, _ := base64.RawURLEncoding.DecodeString(id)
		err = relay.mail.serve(w, r, hex.EncodeToString(raw), path)
	}
	if err != nil {
		refuseMail(w, err)
	}
}

func refuseMail(w http.ResponseWriter, err error) {
	reason, status := "not_writable", http.StatusServiceUnavailable
	for _, refusal := range mailRefusals {
		if errors.Is(err, refusal.err) {
			reason, status = refusal.reason, refusal.status
			break
		}
	}
	w.Header().Set(mailbox.Header, reason)
	w.WriteHeader(status)
}

// serve answers an authenticated request, or returns why it is refused.
func (s *mailService) serve(w http.ResponseWriter, r *http.Request, channelHex, path string) error {
	// Read the body even when refusing. Closing a connection with unread data resets
	// it, and the client or a proxy could then lose the response.
	drain := func() { io.CopyN(io.Discard, r.Body, mailbox.PartSize+1) }
	if !s.admit(channelHex) {
		drain()
		return mailstore.ErrBusy
	}
	defer s.release(channelHex)
	s.options.Admitted(r)
	setDeadlines(w, mailRequestLimit)
	defer setDeadlines(w, mailFinishLimit)
	defer drain()

	request, ok := parseMailRequest(r.Method, path, r.URL.RawQuery)
	if !ok || request.action != writePart && hasBody(r) {
		return errBadRequest
	}
	store, err := s.openStore()
	if err != nil {
		return err
	}
	if request.action == checkStorage {
		return acknowledge(w, store.Check())
	}
	address := mailstore.Address{Channel: channelHex, Direction: request.direction}
	return serveMailbox(w, r, store.Mailbox(address), request)
}

// serveMailbox carries out a request on one mailbox. It writes the response on success;
// an error is for the caller to report.
func serveMailbox(
	w http.ResponseWriter, r *http.Request, m *mailstore.Mailbox, request mailRequest,
) error {
	switch request.action {
	case listBox:
		if err := m.Wait(r.Context(), request.after); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		json.NewEncoder(w).Encode(m.List(request.key.Box))
		return nil
	case beginItem:
		complete, err := m.Begin(request.key, request.token, request.size)
		if err == nil && !complete {
			w.WriteHeader(http.StatusCreated)
		}
		return err
	case writePart:
		return acknowledge(w, m.WritePart(request.key, request.token, request.part, r.Body))
	case readPart:
		part, err := m.OpenPart(request.key, request.part)
		if err != nil {
			return err
		}
		defer part.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.FormatInt(part.Size(), 10))
		io.Copy(w, part) // if this fails, the client gets less than Content-Length
		return nil
	case claimItem:
		return acknowledge(w, m.Claim(request.key, request.token))
	case deleteItem:
		return acknowledge(w, m.Delete(request.key, request.token))
	}
	return errBadRequest
}

// acknowledge answers 204 unless there is an error, which it passes on.
func acknowledge(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// hasBody reports whether r has a body. It reads a byte to find out, since a chunked
// body declares no length.
func hasBody(r *http.Request) bool {
	_, err := io.CopyN(io.Discard, r.Body, 1)
	return err != io.EOF
}

func setDeadlines(w http.ResponseWriter, limit time.Duration) {
	control, deadline := http.NewResponseController(w), time.Now().Add(limit)
	control.SetReadDeadline(deadline)
	control.SetWriteDeadline(deadline)
}
