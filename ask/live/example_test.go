package live_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/live"
)

// stateDir must be the Settings.StateDir that the terminal was started with.
var stateDir = os.ExpandEnv("$HOME/.local/state/codex-grok-mcp")

// This example sends a follow-up to each supervised session, and prints Grok's answer.
func Example() {
	ctx := context.Background()
	for _, session := range live.List(ctx, stateDir) {
		sent, err := live.Send(ctx, stateDir, live.SendRequest{
			SessionID: session.SessionID,
			Text:      "Summarise what you have changed so far.",
		}, time.Minute)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(session.Directory, sent.State, sent.Answer)
	}
}

// One program can be both the terminal and its keeper. Run starts it again, with the
// argument "keep" and then the two that Keep needs.
func ExampleRun() {
	home, err := os.UserHomeDir()
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	settings := ask.Settings{StateDir: stateDir, Home: home, Environ: os.Environ()}

	if len(os.Args) == 4 && os.Args[1] == "keep" {
		pid, err := strconv.Atoi(os.Args[2])
		if err == nil {
			err = live.Keep(ctx, settings, pid, os.Args[3])
		}
		if err != nil {
			log.Fatal(err)
		}
		return
	}

	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(live.Run(ctx, settings, []string{self, "keep"}, nil)) // returns only on failure
}

// This example reads a whole conversation, from its newest page to its oldest.
func ExampleRead() {
	const sessionID = "a session's id, from List"
	for cursor := ""; ; {
		view, err := live.Read(context.Background(), stateDir, sessionID, cursor, 0)
		if err != nil {
			log.Fatal(err)
		}
		for _, message := range view.Messages {
			fmt.Printf("%s: %s\n", message.Role, message.Text)
		}
		if cursor = view.NextCursor; cursor == "" {
			break
		}
	}
}

// This example waits for the session to need input, and sends any plan back with feedback.
func ExampleAnswer() {
	const sessionID = "a session's id, from List"
	ctx := context.Background()
	view, err := live.Read(ctx, stateDir, sessionID, "", time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	for _, decision := range view.Decisions {
		if decision.Kind != "plan" {
			continue
		}
		feedback := []string{"Leave the database schema as it is."}
		outcome, err := live.Answer(ctx, stateDir, sessionID, decision.ID, feedback)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(outcome)
	}
}

// A session that no supervised terminal has open is refused, with a stable code.
func ExampleSend_notSupervised() {
	emptyDir, err := os.MkdirTemp("", "live-example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(emptyDir)

	request := live.SendRequest{SessionID: "another-session", Text: "Run the tests."}
	_, err = live.Send(context.Background(), emptyDir, request, 0)
	if failure, ok := errors.AsType[*ask.Error](err); ok {
		fmt.Println(failure.Code)
	}
	// Output: SESSION_NOT_FOUND
}

func ExampleDiagnose() {
	emptyDir, err := os.MkdirTemp("", "live-example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(emptyDir)

	check := live.Diagnose(context.Background(), emptyDir)
	fmt.Printf("%s: %s\n", check.Name, check.Found)
	// Output: Live sessions: none; `codex-grok-mcp live` starts one
}

func ExampleTerminalStatus_String() {
	fmt.Println(live.TerminalStatus{
		PID:       4120,
		SessionID: "5f0c2a1e",
		Activity:  "idle",
		Directory: "/src/shop",
	})
	// Output: pid 4120  5f0c2a1e  idle  /src/shop
}
