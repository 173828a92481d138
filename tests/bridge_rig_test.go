package tests

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// bridged is one test's workstation and rig. The roster is two Bots, out of
// order, and a group room.
type bridged struct {
	*harness.Rig
	t      *testing.T
	home   *harness.Home
	client *harness.Client
	code   string
}

// Which relay the two ends believe that they are on.
type relayKind bool

const (
	ourRelay     relayKind = false
	classicRelay relayKind = true
)

func unpairedBridge(t *testing.T) *bridged {
	t.Helper()
	home := harness.NewHome(t)
	return &bridged{t: t, home: home, Rig: home.NewRig(
		gateway.Bot{ID: "bob", Name: "Bob", Running: true},
		gateway.Bot{ID: "ada", Name: "Ada"},
		gateway.Bot{ID: "room", Name: "Everyone", Group: true},
	)}
}

func pairedBridge(t *testing.T, kind relayKind) *bridged {
	t.Helper()
	b := unpairedBridge(t)
	b.Tap.StripSubprotocols(kind == classicRelay)
	var err error
	b.code, err = b.Pair()
	harness.Must(t, err)
	harness.Must(t, b.StartCompanion())
	b.client = b.home.Serve(harness.Options{})
	return b
}

// onBothRelays runs a test that must hold whatever the two ends negotiate.
func onBothRelays(t *testing.T, test func(*testing.T, *bridged)) {
	t.Parallel()
	for name, kind := range map[string]relayKind{"ours": ourRelay, "classic": classicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pairedBridge(t, kind)
			test(t, b)
			// A silent fallback would test classic mode twice.
			if kind == ourRelay {
				b.wantNoClassicFrame(channel.Codex)
			} else {
				b.wantSessions(0)
			}
		})
	}
}

func (b *bridged) call(tool string, arguments harness.Object) harness.Result {
	b.t.Helper()
	result, err := b.client.Call(b.t.Context(), tool, arguments)
	harness.Must(b.t, err)
	return result
}

// ok makes a call that must succeed, with at least the fields of the JSON want.
func (b *bridged) ok(tool string, arguments harness.Object, want string) harness.Result {
	b.t.Helper()
	result := b.call(tool, arguments)
	if result.IsError {
		b.t.Fatalf("%s failed: %s", tool, result.Text())
	}
	var fields harness.Object
	harness.Must(b.t, json.Unmarshal([]byte(want), &fields))
	for name, value := range fields {
		if got, ok := result.Structured[name]; !ok || !reflect.DeepEqual(got, value) {
			b.t.Errorf("%s: %s is %v, want %v", tool, name, got, value)
		}
	}
	return result
}

// fails makes a call that must fail, with each part in its text.
func (b *bridged) fails(tool string, arguments harness.Object, parts ...string) string {
	b.t.Helper()
	result := b.call(tool, arguments)
	if !result.IsError || result.Structured != nil {
		b.t.Fatalf("%s did not fail cleanly: %+v", tool, result)
	}
	wantText(b.t, result.Text(), parts...)
	return result.Text()
}

// sendLater starts a send; the function waits for its text.
func (b *bridged) sendLater(message string) func() string {
	done := make(chan string, 1)
	go func() {
		result, err := b.client.Call(b.t.Context(), "grok_send_bot_message", toAda(message))
		if err != nil {
			done <- err.Error()
			return
		}
		done <- result.Text()
	}()
	return func() string { return <-done }
}

func toAda(message string) harness.Object { return harness.Object{"bot_id": "ada", "message": message} }

// wantDelivered checks every delivery so far, each as "id: text".
func (b *bridged) wantDelivered(want ...string) {
	b.t.Helper()
	var got []string
	for _, d := range b.Gateway.Deliveries() {
		got = append(got, d.BotID+": "+d.Text)
	}
	if !slices.Equal(got, want) {
		b.t.Errorf("delivered %.200q, want %.200q", got, want)
	}
}

func (b *bridged) inVM(args ...string) *exec.Cmd {
	b.t.Helper()
	cmd, err := b.InVM(args...)
	harness.Must(b.t, err)
	return cmd
}

func (b *bridged) awaitCompanionLog(text string, times int) {
	b.t.Helper()
	harness.Eventually(b.t, "the companion to log "+text, func() bool { return strings.Count(b.Companion.Log(), text) >= times })
}

// sent returns what an end has given the relay.
func (b *bridged) sent(end channel.Role) []harness.Passage {
	return slices.DeleteFunc(b.Tap.Passages(), func(p harness.Passage) bool { return p.End != end || !p.ToRelay })
}

type savedPairing struct{ RelayURL, RelayToken, Channel, Key string }

func (b *bridged) pairing() (p savedPairing) {
	b.t.Helper()
	harness.Must(b.t, json.Unmarshal([]byte(b.home.ReadFile(harness.PairingFile)), &p))
	return p
}

func wantAbsent(t *testing.T, where, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s holds %q:\n%.2000s", where, part, text)
		}
	}
}
