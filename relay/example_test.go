package relay_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
)

// This example starts a relay, and passes one message over a classic channel.
func Example() {
	master := make([]byte, relay.MasterSize)
	rand.Read(master)
	handler := relay.New(master)
	defer handler.Close()
	server := httptest.NewServer(handler)
	defer server.Close()

	// A channel's id is any 16 random bytes. The relay need not be told of it.
	random := make([]byte, 16)
	rand.Read(random)
	id := base64.RawURLEncoding.EncodeToString(random)

	dial := func(role channel.Role) *websocket.Conn {
		url := fmt.Sprintf("ws://%s/v1/connect/%s?role=%s", server.Listener.Addr(), id, role)
		conn, err := websocket.Dial(context.Background(), url, websocket.DialOptions{
			Header:     http.Header{"Authorization": {"Bearer " + channel.Bearer(master, id)}},
			MaxMessage: channel.MaxMessage,
		})
		if err != nil {
			log.Fatal(err)
		}
		return conn
	}
	companion, workstation := dial(channel.Bridge), dial(channel.Codex)
	defer companion.Abort()
	defer workstation.Abort()

	// Real clients encrypt their messages, since the relay is not trusted.
	if err := workstation.Write(websocket.Message{Data: []byte("hello")}); err != nil {
		log.Fatal(err)
	}
	message, err := companion.Read()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", message.Data)
	// Output: hello
}
