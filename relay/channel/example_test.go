package channel_test

import (
	"crypto/rand"
	"fmt"

	"codex-grok-mcp/relay/channel"
)

// A token opens one channel only, so a leaked pairing does not expose the others.
func ExampleBearer() {
	master := make([]byte, 32)
	rand.Read(master)

	first := channel.Bearer(master, "AAAAAAAAAAAAAAAAAAAAAA")
	second := channel.Bearer(master, "BBBBBBBBBBBBBBBBBBBBBA")
	fmt.Println(len(first), first == second)
	// Output: 43 false
}

func ExampleEnvelope() {
	data := channel.Envelope{Kind: channel.Text, Peer: 7, Payload: []byte("hi")}.Bytes()
	fmt.Printf("% x\n", data)

	if envelope, ok := channel.ParseEnvelope(data); ok {
		fmt.Printf("peer %d: %s\n", envelope.Peer, envelope.Payload)
	}
	// Output:
	// 01 00 00 00 07 68 69
	// peer 7: hi
}

func ExampleClosing() {
	envelope := channel.Closing(7, channel.ClosePeerRejected)
	fmt.Println(envelope.Kind == channel.Close, envelope.Peer, envelope.Code())
	// Output: true 7 4400
}
