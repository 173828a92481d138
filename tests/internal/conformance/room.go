package conformance

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// patience only decides how long a failing test takes.
const patience = 2 * time.Minute

// room is a channel that no other test uses.
type room struct {
	baseURL, id string
	master      []byte
	pause       func()
}

func newRoom(baseURL string, master []byte) room {
	id := make([]byte, 16)
	rand.Read(id)
	return room{baseURL, base64.RawURLEncoding.EncodeToString(id), master, func() {}}
}

func (r room) dial(t testing.TB, role channel.Role) *websocket.Conn {
	t.Helper()
	return r.offer(t, role, "", "")
}

func (r room) companion(t testing.TB) *websocket.Conn {
	t.Helper()
	return r.offer(t, channel.Bridge, channel.Shared, channel.Shared)
}

func (r room) session(t testing.TB) *websocket.Conn {
	t.Helper()
	return r.offer(t, channel.Codex, channel.Session, channel.Session)
}

// offer dials with a subprotocol, and checks which one the relay selects.
func (r room) offer(t testing.TB, role channel.Role, offered, want string) *websocket.Conn {
	t.Helper()
	options := websocket.DialOptions{
		Header:      http.Header{"Authorization": {"Bearer " + channel.Bearer(r.master, r.id)}},
		Subprotocol: offered,
		MaxMessage:  channel.MaxMessage,
	}
	if want == channel.Shared {
		options.MaxMessage = channel.MaxEnvelope
	}
	url := fmt.Sprintf("ws%s/v1/connect/%s?role=%s", strings.TrimPrefix(r.baseURL, "http"), r.id, role)
	conn, err := websocket.Dial(t.Context(), url, options)
	if err != nil {
		t.Fatal(err)
	}
	timer := time.AfterFunc(patience, conn.Abort)
	t.Cleanup(func() {
		timer.Stop()
		conn.Abort()
	})
	if got := conn.Subprotocol(); got != want {
		t.Fatalf("%s offered %q: the relay selected %q, want %q", role, offered, got, want)
	}
	return conn
}
