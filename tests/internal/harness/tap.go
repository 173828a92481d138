package harness

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// Well over the relay's limit, so that the tap is never the one to refuse.
const maxTapped = 8 * channel.MaxMessage

// A Tap stands between both ends and the relay, and can do whatever a relay
// could. Its address outlives the relay's restarts.
type Tap struct {
	server *httptest.Server

	mu        sync.Mutex
	relay     string // HOST:PORT, or empty while there is none
	classic   bool
	intercept func(Passage) []websocket.Message
	passages  []Passage
	sockets   map[channel.Role][]*websocket.Conn // the open ones, oldest first

	handleMail func(*MailExchange, func())
	exchanges  []MailExchange
}

// A Passage is a message on its way between one end and the relay.
type Passage struct {
	End     channel.Role // whose socket it is on
	ToRelay bool         // the end sent it; otherwise the end is to receive it
	websocket.Message
}

func newTap() *Tap {
	t := &Tap{sockets: map[channel.Role][]*websocket.Conn{}}
	t.server = httptest.NewServer(http.HandlerFunc(t.serve))
	return t
}

// URL is the relay's bare address, as `pair --relay-url` takes it.
func (t *Tap) URL() string { return t.server.URL }

// Address is the HOST:PORT of URL.
func (t *Tap) Address() string { return t.server.Listener.Addr().String() }

// RelayAddress is the HOST:PORT behind the tap, or empty while no relay runs.
// It changes at each restart.
func (t *Tap) RelayAddress() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.relay
}

// StripSubprotocols makes the relay look like upstream's to later sockets,
// which leaves both ends only classic frames.
func (t *Tap) StripSubprotocols(strip bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.classic = strip
}

// Intercept passes on what replace returns in place of each message: nothing
// drops it, two copies repeat it, and blocking holds it and those behind it.
// Replace is called concurrently. Nil passes everything again.
func (t *Tap) Intercept(replace func(Passage) []websocket.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.intercept = replace
}

// Passages returns every message so far, as it was before any interception.
func (t *Tap) Passages() []Passage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.passages)
}

// Open counts an end's open sockets.
func (t *Tap) Open(end channel.Role) int { return len(t.open(end)) }

// Inject gives a message to an end's newest socket, as if from the relay.
func (t *Tap) Inject(end channel.Role, m websocket.Message) error {
	sockets := t.open(end)
	if len(sockets) == 0 {
		return fmt.Errorf("%s has no socket", end)
	}
	return sockets[len(sockets)-1].Write(m)
}

// Hangup closes an end's sockets with a code, or drops them if it is 0.
func (t *Tap) Hangup(end channel.Role, code int) {
	for _, conn := range t.open(end) {
		if code != 0 {
			conn.Close(code, "")
		}
		conn.Abort()
	}
}

func (t *Tap) open(end channel.Role) []*websocket.Conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.sockets[end])
}

func (t *Tap) setRelay(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.relay = address
}

func (t *Tap) close() {
	t.server.CloseClientConnections() // a wait for mail would hold Close up
	t.server.Close()
	t.Hangup(channel.Codex, 0)
	t.Hangup(channel.Bridge, 0)
}

func (t *Tap) serve(w http.ResponseWriter, r *http.Request) {
	t.mu.Lock()
	address, offer := t.relay, r.Header.Get("Sec-WebSocket-Protocol")
	if t.classic {
		offer = ""
	}
	t.mu.Unlock()
	if address == "" {
		panic(http.ErrAbortHandler)
	} else if r.Header.Get("Upgrade") == "" {
		t.serveMail(w, r, address)
		return
	}
	relay, err := websocket.Dial(r.Context(), "ws://"+address+r.URL.RequestURI(), websocket.DialOptions{
		Header: http.Header{"Authorization": r.Header["Authorization"]}, Subprotocol: offer, MaxMessage: maxTapped,
	})
	if refusal, ok := errors.AsType[*websocket.StatusError](err); ok {
		w.WriteHeader(refusal.Status)
		return
	} else if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer relay.Abort()

	// Locked across the handshake, so that an end which has seen it is listed.
	role := channel.Role(r.URL.Query().Get("role"))
	t.mu.Lock()
	end, err := websocket.Accept(w, r, websocket.AcceptOptions{Subprotocol: relay.Subprotocol(), MaxMessage: maxTapped})
	if err != nil {
		t.mu.Unlock()
		return
	}
	t.sockets[role] = append(t.sockets[role], end)
	t.mu.Unlock()

	var pumps sync.WaitGroup
	pumps.Go(func() { t.pump(relay, end, Passage{End: role}) })
	t.pump(end, relay, Passage{End: role, ToRelay: true})
	t.mu.Lock()
	t.sockets[role] = slices.DeleteFunc(t.sockets[role], func(c *websocket.Conn) bool { return c == end })
	t.mu.Unlock()
	pumps.Wait()
}

// pump copies messages one way, and then the manner of closing.
func (t *Tap) pump(from, to *websocket.Conn, p Passage) {
	defer to.Abort()
	for {
		var err error
		if p.Message, err = from.Read(); err != nil {
			const noCode = 1005
			if closed, ok := errors.AsType[*websocket.CloseError](err); ok && closed.Code != noCode {
				to.Close(closed.Code, closed.Reason)
			}
			return
		}
		t.mu.Lock()
		t.passages = append(t.passages, p)
		intercept := t.intercept
		t.mu.Unlock()
		messages := []websocket.Message{p.Message}
		if intercept != nil {
			messages = intercept(p)
		}
		for _, m := range messages {
			to.Write(m) // a failure ends the other pump
		}
	}
}
