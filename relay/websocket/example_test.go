package websocket_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"codex-grok-mcp/relay/websocket"
)

// In this example the server echoes one message, and then closes the connection.
func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, websocket.AcceptOptions{MaxMessage: 1024})
		if err != nil {
			return // Accept has already responded
		}
		defer conn.Close(websocket.CloseNormal, "")
		if message, err := conn.Read(); err == nil {
			conn.Write(message)
		}
	}))
	defer server.Close()

	url := "ws://" + server.Listener.Addr().String()
	conn, err := websocket.Dial(context.Background(), url, websocket.DialOptions{MaxMessage: 1024})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Abort()
	if err := conn.Write(websocket.Message{Data: []byte("hello")}); err != nil {
		log.Fatal(err)
	}
	for {
		message, err := conn.Read()
		if closed, ok := errors.AsType[*websocket.CloseError](err); ok {
			fmt.Println("closed with code", closed.Code)
			return
		} else if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", message.Data)
	}
	// Output:
	// hello
	// closed with code 1000
}
