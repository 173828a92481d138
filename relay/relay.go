// Package relay joins the two ends of each channel and forwards their messages
// unread. It holds no pairing key and logs nothing.
//
// A channel has two services behind one bearer. WebSockets join ends that are
// both online, and nothing of them is stored: see room.go. Mail is plain HTTP
// for ends that are not: mailrequest.go checks a request, mail.go answers it,
// and package mailstore keeps the sealed items on disk. The two share no state,
// so a failing disk does not disturb a socket.
package relay

import (
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync"

	"codex-grok-mcp/relay/channel"
)

// MasterSize is the length of a decoded master in bytes.
const MasterSize = 32

const (
	connectPath   = "/v1/connect/"
	channelIDSize = 16
	maxSockets    = 16384
	challenge     = `Bearer realm="codex-grok-relay"`
)

// Relay serves /v1/connect/CHANNEL, the mail below it, and /healthz.
type Relay struct {
	master     []byte
	maxSockets int
	active     sync.WaitGroup
	mail       *mailService // nil in a relay without mail

	mu      sync.Mutex
	rooms   map[string]*room
	sockets int
	closed  bool
}

// New returns a relay without mail that admits bearers derived from master.
// Unless master is MasterSize bytes long, it admits nobody.
func New(master []byte) *Relay {
	return &Relay{master: slices.Clone(master), maxSockets: maxSockets, rooms: map[string]*room{}}
}

// NewWithMail is New for a relay that also stores mail.
func NewWithMail(master []byte, options MailOptions) *Relay {
	relay := New(master)
	relay.mail = newMailService(options)
	return relay
}

func (relay *Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, isConnect := strings.CutPrefix(r.URL.EscapedPath(), connectPath)
	mailID, mailPath, isMail := cutMailPath(r.URL.EscapedPath())
	roles := r.URL.Query()["role"]
	// The order of these checks is part of the protocol.
	switch {
	case r.Header["Origin"] != nil:
		w.WriteHeader(http.StatusForbidden)
	case r.URL.Path == "/healthz" && (r.Method == http.MethodGet || r.Method == http.MethodHead):
		w.Write([]byte("ok\n"))
	case isMail && relay.mail != nil:
		relay.serveMail(w, r, mailID, mailPath)
	case !isConnect || id == "" || strings.Contains(id, "/"):
		w.WriteHeader(http.StatusNotFound)
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !isChannelID(id), len(roles) != 1, roles[0] != string(channel.Codex) && roles[0] != string(channel.Bridge):
		w.WriteHeader(http.StatusBadRequest)
	case len(relay.master) != MasterSize:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !relay.authorized(r, id):
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		// Clones, or an idle socket would keep its whole request line alive.
		relay.connect(w, r, strings.Clone(id), channel.Role(strings.Clone(roles[0])))
	}
}

// isChannelID accepts only the canonical spelling, so a channel has one name.
func isChannelID(id string) bool {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	return err == nil && len(raw) == channelIDSize && base64.RawURLEncoding.EncodeToString(raw) == id
}

func (relay *Relay) authorized(r *http.Request, id string) bool {
	got := strings.Join(r.Header.Values("Authorization"), ",")
	want := "Bearer " + channel.Bearer(relay.master, id)
	return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}

func (relay *Relay) connect(w http.ResponseWriter, r *http.Request, id string, role channel.Role) {
	room := relay.admit(id)
	if room == nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	conn, err := room.join(w, r, role)
	if err != nil {
		relay.release(id, room)
		return
	}
	// Returning from the handler frees net/http's buffers and its deep stack.
	go func() {
		defer relay.release(id, room)
		room.serve(conn, role)
	}()
}

// admit reserves a place in a channel's room. It returns nil if the relay is
// full or closed.
func (relay *Relay) admit(id string) *room {
	relay.mu.Lock()
	defer relay.mu.Unlock()
	if relay.closed || relay.sockets >= relay.maxSockets {
		return nil
	}
	if relay.rooms[id] == nil {
		relay.rooms[id] = new(room)
	}
	relay.rooms[id].admitted++
	relay.sockets++
	relay.active.Add(1)
	return relay.rooms[id]
}

func (relay *Relay) release(id string, room *room) {
	relay.mu.Lock()
	defer relay.mu.Unlock()
	if room.admitted--; room.admitted == 0 {
		delete(relay.rooms, id)
	}
	relay.sockets--
	relay.active.Done()
}

// Close refuses new sockets, closes the open ones with code 1001 and waits for
// them to end, which takes about a second at most. It also ends the waiting
// listings and frees the mail directory.
func (relay *Relay) Close() {
	if relay.mail != nil {
		relay.mail.close()
	}
	relay.mu.Lock()
	relay.closed = true
	for _, room := range relay.rooms {
		go room.close()
	}
	relay.mu.Unlock()
	relay.active.Wait()
}
