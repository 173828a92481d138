package bridge_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"codex-grok-mcp/bridge"
)

// This example asks a Bot by name, and keeps waiting if the reply is slow. It needs a
// pairing, and a companion running in the VM.
func Example() {
	ctx := context.Background()
	client := &bridge.Client{
		ConfigDir:    os.ExpandEnv("$HOME/.config/codex-grok-mcp"),
		Getenv:       os.Getenv,
		WholeReplies: true,
	}

	var outcome bridge.Outcome
	err := client.WithBot(ctx, "Researcher", func(botID string) (err error) {
		outcome, err = client.Ask(ctx, bridge.Ask{
			BotID: botID, Message: "What did you find?", Timeout: time.Minute,
		})
		return err
	})
	if failure, ok := errors.AsType[*bridge.Error](err); ok && failure.MayHaveDelivered {
		log.Fatalf("check request %s before sending it again: %v", failure.RequestID, err)
	} else if err != nil {
		log.Fatal(err)
	}

	if outcome.StopReason == "timeout" {
		outcome, err = client.Check(ctx, outcome.BotID, outcome.RequestID, bridge.MaxWait)
		if err != nil {
			log.Fatal(err)
		}
	}
	for _, message := range outcome.Messages {
		fmt.Println(message.Text)
	}
}

func ExampleClient_Pair() {
	configDir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(configDir)
	client := &bridge.Client{ConfigDir: configDir, Getenv: func(string) string { return "" }}
	fmt.Println("ready:", client.Ready())

	// A real master token comes from `codex-grok-relay keygen`.
	master := make([]byte, 32)
	rand.Read(master)
	token := base64.RawURLEncoding.EncodeToString(master)

	// The first result is the pair code for the VM. It is a secret, so do not log it.
	if _, err := client.Pair("https://relay.example", token, false); err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready:", client.Ready())
	// Output:
	// ready: false
	// ready: true
}

func ExampleCheckWebhookURL() {
	fmt.Println(bridge.CheckWebhookURL(`POST to "https://hooks.example/run"`))

	err := bridge.CheckWebhookURL("http://hooks.example/run")
	if failure, ok := errors.AsType[*bridge.Error](err); ok {
		fmt.Println(failure.Code)
	}
	// Output:
	// <nil>
	// INVALID_INPUT
}
