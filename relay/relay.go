// Package relay is the server that connects workstations to companions. It forwards
// their messages unread, holds no pairing key, and logs nothing.
//
// [New] and [NewWithMail] return a [Relay], which is an http.Handler. The caller owns
// the listener, TLS and any limits on clients that have not authenticated, and calls
// [Relay.Close] at the end. The command codex-grok-relay is such a caller.
//
// Each pairing has one channel. A request names the channel in its path, and carries
// the bearer token that [channel.Bearer] derives from the relay's master secret, so the
// relay needs no list of channels. One token opens two services. They share no state,
// so a failing disk does not disturb a socket.
//
// # WebSockets
//
// Sockets connect two ends that are both online, and nothing is stored. A classic
// channel has one socket for each role, and a newer socket replaces the older. If the
// companion offers [channel.Shared], up to [channel.MaxPeers] workstations share its
// socket, and their messages travel in envelopes. The relay never delivers a message
// twice, and closes a reader that falls too far behind.
//
// # Mail
//
// Mail is plain HTTP, for ends that are not online together. The sender uploads a
// sealed item in parts, and the receiver lists, reads and deletes it. An item is listed
// only once all of it is safely on disk. Package mailbox has the limits.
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

// MasterSize is the length in bytes of the master secret, once it is decoded.
const MasterSize = 32

const (
	connectPath   = "/v1/connect/"
	channelIDSize = 16
	maxSockets    = 16384
	challenge     = `Bearer realm="codex-grok-relay"`
)

// A Relay serves /v1/connect/CHANNEL, the mail paths below that, and /healthz.
type Relay struct {
	master     []byte
	maxSockets int
	active     sync.WaitGroup // counts the open sockets, for Close
	mail       *mailService   // nil in a relay without mail

	mu      sync.Mutex
	rooms   map[string]*room // by channel id; only those with a socket
	sockets int
	closed  bool
}

// New returns a relay that has no mail service. It accepts bearer tokens derived from
// master. If master is not MasterSize bytes long, it accepts none.
func New(master []byte) *Relay {
	return &Relay{master: slices.Clone(master), maxSockets: maxSockets, rooms: map[string]*room{}}
}

// NewWithMail is New for a relay that also stores mail.
func NewWithMail(master []byte, options MailOptions) *Relay {
	relay := New(master)
	relay.mail = newMailService(options)
	return relay
}

// ServeHTTP implements http.Handler. It refuses any request that has an Origin header,
// so a web page cannot use the relay.
func (relay *Relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, isConnect := strings.CutPrefix(r.URL.EscapedPath(), connectPath)
	mailID, mailPath, isMail := cutMailPath(r.URL.EscapedPath())
	roles := r.URL.Query()["role"]
	validRole := len(roles) == 1 &&
		(roles[0] == string(channel.Codex) || roles[0] == string(channel.Bridge))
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
	case !isChannelID(id), !validRole:
		w.WriteHeader(http.StatusBadRequest)
	case len(relay.master) != MasterSize:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !relay.authorized(r, id):
		w.Header().Set("WWW-Authenticate", challenge)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		// Clone the strings, or an idle socket would keep its whole request line in
		// memory.
		relay.connect(w, r, strings.Clone(id), channel.Role(strings.Clone(roles[0])))
	}
}

// isChannelID reports whether id is a channel id in canonical base64url. Accepting
// other spellings would give one channel several names.
func isChannelID(id string) bool {
	raw, err := base64.RawURLEncoding.DecodeString(id)
	return err == nil && len(raw) == channelIDSize &&
		base64.RawURLEncoding.EncodeToString(raw) == id
}

func (relay *Relay) authorized(r *http.Request, id string) bool {
	got := strings.Join(r.Header.Values("Authorization"), ",")
	want := "Bearer " + channel.Bearer(relay.master, id)
	return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1
}

// connect upgrades an authorized request, and serves the socket until it ends.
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
	// Serve from a new goroutine, so that the handler returns and frees net/http's
	// buffers and its large stack.
	go func() {
		defer relay.release(id, room)
		room.serve(conn, role)
	}()
}

// admit counts a new socket and returns its channel's room, or nil if the relay is full
// or closed. The caller must call release when the socket ends.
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

// Close refuses new sockets, closes the open ones with code 1001, and waits for them to
// end, which takes about a second at most. It also ends any mail listings that are
// waiting, and unlocks the mail directory.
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
