package botrig

import (
	"context"
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// Bridge is one test's workstation and rig. The roster is two Bots, out of
// order, and a group room.
type Bridge struct {
	*harness.Rig
	T      *testing.T
	Home   *harness.Home
	Client *harness.Client
	Code   string
}

// Which relay the two ends believe that they are on.
type RelayKind bool

const (
	OurRelay     RelayKind = false
	ClassicRelay RelayKind = true
)

// UnpairedBridge has a relay and a gateway, but no pairing, companion or server.
func UnpairedBridge(t *testing.T) *Bridge {
	t.Helper()
	home := harness.NewHome(t)
	return &Bridge{T: t, Home: home, Rig: home.NewRig(
		gateway.Bot{ID: "bob", Name: "Bob", Running: true},
		gateway.Bot{ID: "ada", Name: "Ada"},
		gateway.Bot{ID: "room", Name: "Everyone", Group: true},
	)}
}

// PairedBridge is ready for calls: its companion and its server are running.
func PairedBridge(t *testing.T, kind RelayKind) *Bridge {
	t.Helper()
	b := UnpairedBridge(t)
	b.Tap.StripSubprotocols(kind == ClassicRelay)
	var err error
	b.Code, err = b.Pair()
	harness.Must(t, err)
	harness.Must(t, b.StartCompanion())
	b.Client = b.Home.Serve(harness.Options{})
	return b
}

// OnBothRelays runs a test that must hold whatever the two ends negotiate.
func OnBothRelays(t *testing.T, test func(*testing.T, *Bridge)) {
	t.Parallel()
	for name, kind := range map[string]RelayKind{"ours": OurRelay, "classic": ClassicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := PairedBridge(t, kind)
			test(t, b)
			// A silent fallback would test classic mode twice.
			if kind == OurRelay {
				b.WantNoClassicFrame(channel.Codex)
			} else {
				b.WantSessions(0)
			}
		})
	}
}

func (b *Bridge) Call(tool string, arguments harness.Object) harness.Result {
	b.T.Helper()
	result, err := b.Client.Call(b.T.Context(), tool, arguments)
	harness.Must(b.T, err)
	return result
}

// OK makes a call that must succeed, with at least the fields of the JSON want.
func (b *Bridge) OK(tool string, arguments harness.Object, want string) harness.Result {
	b.T.Helper()
	result := b.Call(tool, arguments)
	if result.IsError {
		b.T.Fatalf("%s failed: %s", tool, result.Text())
	}
	var fields harness.Object
	harness.Must(b.T, json.Unmarshal([]byte(want), &fields))
	for name, value := range fields {
		if got, ok := result.Structured[name]; !ok || !reflect.DeepEqual(got, value) {
			b.T.Errorf("%s: %s is %v, want %v", tool, name, got, value)
		}
	}
	return result
}

// Fails makes a call that must fail, with each part in its text.
func (b *Bridge) Fails(tool string, arguments harness.Object, parts ...string) string {
	b.T.Helper()
	result := b.Call(tool, arguments)
	if !result.IsError || result.Structured != nil {
		b.T.Fatalf("%s did not fail cleanly: %+v", tool, result)
	}
	check.Text(b.T, result.Text(), parts...)
	return result.Text()
}

// SendLater starts a send; the function waits for its text.
func (b *Bridge) SendLater(message string) func() string {
	done := make(chan string, 1)
	go func() {
		result, err := b.Client.Call(b.T.Context(), "grok_send_bot_message", ToAda(message))
		if err != nil {
			done <- err.Error()
			return
		}
		done <- result.Text()
	}()
	return func() string { return <-done }
}

func ToAda(message string) harness.Object { return harness.Object{"bot_id": "ada", "message": message} }

// WantDelivered checks every delivery so far, each as "id: text".
func (b *Bridge) WantDelivered(want ...string) {
	b.T.Helper()
	var got []string
	for _, d := range b.Gateway.Deliveries() {
		got = append(got, d.BotID+": "+d.Text)
	}
	if !slices.Equal(got, want) {
		b.T.Errorf("delivered %.200q, want %.200q", got, want)
	}
}

func (b *Bridge) CommandInVM(args ...string) *exec.Cmd {
	b.T.Helper()
	cmd, err := b.InVM(args...)
	harness.Must(b.T, err)
	return cmd
}

func (b *Bridge) AwaitCompanionLog(text string, times int) {
	b.T.Helper()
	harness.Eventually(b.T, "the companion to log "+text, func() bool { return strings.Count(b.Companion.Log(), text) >= times })
}

// Sent returns what an end has given the relay.
func (b *Bridge) Sent(end channel.Role) []harness.Passage {
	return slices.DeleteFunc(b.Tap.Passages(), func(p harness.Passage) bool { return p.End != end || !p.ToRelay })
}

type SavedPairing struct{ RelayURL, RelayToken, Channel, Key string }

func (b *Bridge) Pairing() (p SavedPairing) {
	b.T.Helper()
	harness.Must(b.T, json.Unmarshal([]byte(b.Home.ReadFile(harness.PairingFile)), &p))
	return p
}

const PingAll = "grok_ping_all_bots"

var AgreeToPing = harness.Answer{Action: "accept", Content: harness.Object{"confirm": true}}

// PreviewPing returns the arguments that go ahead with the ping.
func (b *Bridge) PreviewPing(ids ...string) harness.Object {
	b.T.Helper()
	preview := b.OK(PingAll, nil, `{"requires_confirmation":true,"message":"PING"}`)
	return harness.Object{"roster_fingerprint": preview.Structured["roster_fingerprint"], "bot_ids": ids, "confirmation": "PING_ALL"}
}

func (b *Bridge) WantBotTools(want bool) {
	b.T.Helper()
	tools, err := b.Client.Tools(b.T.Context())
	harness.Must(b.T, err)
	for _, name := range []string{"grok_list_bots", "grok_read_bot", "grok_wait_for_bot", "grok_send_bot_message", "grok_ping_all_bots"} {
		if listed := slices.ContainsFunc(tools, func(tool harness.Tool) bool { return tool.Name == name }); listed != want {
			b.T.Errorf("%s listed: %t, want %t", name, listed, want)
		}
	}
}

// Connect runs `connect` on a terminal and types keys at its prompt.
func (b *Bridge) Connect(keys string, args ...string) (*exec.Cmd, *harness.Terminal) {
	b.T.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(b.T, err)
	cmd := b.CommandInVM(append([]string{"connect"}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
	harness.Must(b.T, cmd.Start())
	b.T.Cleanup(func() { cmd.Process.Kill(); cmd.Wait(); terminal.Close() })
	b.AwaitScreen(terminal, "Pairing code")
	harness.Must(b.T, terminal.Type(keys))
	return cmd, terminal
}

func (b *Bridge) AwaitScreen(terminal *harness.Terminal, text string) {
	b.T.Helper()
	harness.Eventually(b.T, text, func() bool { return strings.Contains(terminal.Screen(), text) })
}

// AnotherServer is the same rig, seen from a new server process.
func (b *Bridge) AnotherServer() *Bridge {
	other := *b
	other.Client = b.Home.Serve(harness.Options{})
	return &other
}

// CallLater starts a call. If it gets no result, its error takes that place.
func (b *Bridge) CallLater(ctx context.Context, tool string, arguments harness.Object) <-chan harness.Result {
	done := make(chan harness.Result, 1)
	go func() {
		result, err := b.Client.Call(ctx, tool, arguments)
		if err != nil {
			result = harness.Result{IsError: true, Content: []struct{ Type, Text string }{{"text", err.Error()}}}
		}
		done <- result
	}()
	return done
}
