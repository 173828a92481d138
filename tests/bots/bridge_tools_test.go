package bots

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestBotTools(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.OK("grok_bridge_status", nil, `{"experimental":true,"state":"connected","mode":"paired_relay","gateway_healthy":true,"non_group_bot_count":2}`)
		b.OK("grok_list_bots", nil, `{"bot_count":2,"bots":[{"id":"ada","name":"Ada","is_running":false},{"id":"bob","name":"Bob","is_running":true}]}`)

		b.Gateway.SetReply(func(gateway.Delivery) string { return "the answer" })
		const message = " a <question>\n\"é\u2028😀\" "
		sent := b.OK("grok_send_bot_message", harness.Object{"bot_id": " ada\n", "message": message},
			`{"bot_id":"ada","bot_name":"Ada","accepted":true,"completion_boundary":"gateway_accepted_not_bot_reply"}`)
		b.WantDelivered("ada: " + message)
		if nonce := b.Gateway.Deliveries()[0].Nonce; sent.Structured["request_id"] != nonce {
			t.Errorf("request_id %v is not the nonce %s", sent.Structured["request_id"], nonce)
		}

		latest := b.OK("grok_read_bot", harness.Object{"bot_id": "ada", "limit": 1}, `{"message_count":1,"has_more":true,"activity_state":"idle",
			"correlation":"not_claimed","content_boundary":"sanitized_text_only","untrusted_external_content":true}`)
		check.Text(t, latest.Text(), "untrusted", `"speaker":"bot","text":"the answer"`)
		cursor := latest.Structured["next_cursor"]
		older := b.OK("grok_read_bot", harness.Object{"bot_id": "ada", "cursor": cursor}, `{"message_count":1,"has_more":false,"next_cursor":null}`)
		check.Text(t, older.Text(), `"speaker":"user"`, "<question>")
		b.Fails("grok_read_bot", harness.Object{"bot_id": "bob", "cursor": cursor}, "[CONFIG_INVALID]", "another Bot")
		b.OK("grok_read_bot", harness.Object{"bot_id": "bob"}, `{"messages":[],"activity_state":"working"}`)

		b.OK("grok_wait_for_bot", harness.Object{"bot_id": "ada"}, `{"stop_reason":"idle","observed_working":false,"message_count":2}`)
		looks := len(b.Gateway.Requests(gateway.Tail))
		var bobStops sync.WaitGroup
		defer bobStops.Wait()
		bobStops.Go(func() {
			harness.Eventually(t, "a look at Bob", func() bool { return len(b.Gateway.Requests(gateway.Tail)) > looks })
			b.Gateway.Update("bob", func(bot *gateway.Bot) { bot.Running, bot.AwaitingUser = false, true })
		})
		b.OK("grok_wait_for_bot", harness.Object{"bot_id": "bob"}, `{"stop_reason":"awaiting_user","observed_working":true}`)
	})
}

func TestWaitForBotTimesOutWithItsLastLook(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.OK("grok_wait_for_bot", harness.Object{"bot_id": "bob", "timeout_seconds": 4}, `{"stop_reason":"timeout","activity_state":"working"}`)
	})
}

func TestOnlyBotsAreReached(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.Gateway.Add(gateway.Bot{ID: "twin", Name: "One"}, gateway.Bot{ID: "twin", Name: "Two"})
		b.Gateway.AddRawRow(`7`)
		b.Gateway.AddRawRow(`{"id":"vague","name":"No isGroup"}`)
		b.Gateway.Update("ada", func(bot *gateway.Bot) { bot.Name = "A\x1b\u202eda" })
		check.Text(t, b.OK("grok_list_bots", nil, `{"bot_count":2}`).Text(), `"Ada"`)
		for _, id := range []string{"room", "twin", "vague", "Bob"} {
			b.Fails("grok_read_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
			b.Fails("grok_wait_for_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
			b.Fails("grok_send_bot_message", harness.Object{"bot_id": id, "message": "hi"}, "[BOT_NOT_FOUND]", "delivered nothing")
		}
		for _, message := range []string{" \n", "a\x00b", strings.Repeat("x", 65537)} {
			b.Fails("grok_send_bot_message", botrig.ToAda(message), "message")
		}
		if got := b.Gateway.Requests(gateway.Tail, gateway.Send); len(got) > 0 {
			t.Errorf("the gateway got %v", got)
		}
		b.Gateway.AddRawEntry("ada", `[null]`)
		b.Gateway.Say("ada", "still readable")
		b.OK("grok_read_bot", harness.Object{"bot_id": "ada"}, `{"message_count":1}`)
	})
}

func TestBotToolsNeedAPairingOrDirectMode(t *testing.T) {
	t.Parallel()
	b := botrig.UnpairedBridge(t)
	b.Client = b.Home.Serve(harness.Options{})
	b.WantBotTools(false)
	b.OK("grok_bridge_status", nil, `{"state":"not_paired","mode":"unpaired"}`)
	_, err := b.Pair()
	harness.Must(t, err)
	b.WantBotTools(true)
	check.Exit(t, b.Home.Run("unpair"), 0)
	b.WantBotTools(false)

	b.Home.Setenv("GROKBOT_GATEWAY_URL", b.Gateway.URL())
	b.Client = b.Home.Serve(harness.Options{})
	b.WantBotTools(false)
	check.Text(t, b.OK("grok_bridge_status", nil, `{"state":"not_paired"}`).Text(), "SAND_GATEWAY_TOKEN")

	b.Home.Setenv("SAND_GATEWAY_TOKEN", b.Gateway.Token())
	b.Client = b.Home.Serve(harness.Options{})
	b.WantBotTools(true)
	b.OK("grok_bridge_status", nil, `{"state":"configured","mode":"legacy_direct"}`)
	b.OK("grok_send_bot_message", botrig.ToAda("direct"), `{"accepted":true}`)
	b.Fails("grok_send_bot_message", harness.Object{"bot_id": "room", "message": "hi"}, "[BOT_NOT_FOUND]")
	b.Gateway.Say("ada", b.Gateway.Token())
	check.Absent(t, "the result", b.OK("grok_read_bot", harness.Object{"bot_id": "ada"}, `{"message_count":2}`).Text(), b.Gateway.Token())

	// A broken pairing must not send a message by a way that nobody chose.
	b.Home.WriteFile(harness.PairingFile, "{}")
	check.Exit(t, b.Home.Run("bots", "send", "ada", "astray"), 1, "damaged")
	b.WantDelivered("ada: direct")
}

func TestBotsCommands(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.OurRelay)
	check.Exit(t, b.Home.Run("bots", "status"), 0, "Connected", "Bots: 2")
	check.Exit(t, b.Home.Run("bots", "status", "--json"), 0, `"connected"`, `"non_group_bot_count"`)
	check.Exit(t, b.Home.Run("bots", "list"), 0, `"Ada"  id: ada`, `"Bob"  id: bob  (busy)`)
	check.Exit(t, b.Home.Run("bots", "list", "--json"), 0, `"roster_fingerprint"`)
	check.Exit(t, b.Home.Run("bots", "send", "ada", "two words"), 0, "Accepted", "not a reply")
	piped := b.Home.Command(harness.Binary(t, harness.Server), "bots", "send", "--json", "ada")
	piped.Stdin = strings.NewReader("from stdin")
	check.Exit(t, harness.Run(t, piped), 0, `"request_id"`)
	check.Exit(t, b.Home.Run("bots", "send", "room", "hi"), 1, "[BOT_NOT_FOUND]")
	b.WantDelivered("ada: two words", "ada: from stdin")

	b.Gateway.Say("ada", "in \x1b[31mred\u202e")
	out := b.Home.Run("bots", "read", "ada", "--limit", "1")
	check.Exit(t, out, 0, "red", "idle", "--cursor ")
	check.Absent(t, "the page", out.Stdout, "\x1b", "\u202e", "from stdin")
	_, cursor, _ := strings.Cut(out.Stdout, "--cursor ")
	check.Exit(t, b.Home.Run("bots", "read", "--cursor", cursor, "ada"), 0, "two words", "from stdin")
	for _, args := range [][]string{{"bots"}, {"bots", "read"}, {"bots", "read", "ada", "--limit", "51"}, {"bots", "send"}} {
		check.Exit(t, b.Home.Run(args...), 2)
	}
}

func TestDoctorChecksTheBridgeInTurn(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		b.Home.UseGrok(harness.Binary(t, harness.StandInGrok))
		check.Exit(t, b.Home.Run("doctor"), 0, "Pairing: valid", "Relay: reachable", "Companion: online", "Gateway: healthy, 2 Bots")
		b.Gateway.Stop()
		check.Exit(t, b.Home.Run("doctor"), 1, "Companion: online", "Gateway: FAILED")
		b.Companion.Stop()
		check.Exit(t, b.Home.Run("doctor"), 1, "Relay: reachable", "Companion: FAILED", "offline", "codex-grok-bridge start")
		b.StopRelay()
		out := b.Home.Run("doctor")
		check.Exit(t, out, 1, "Pairing: valid", "Relay: FAILED", "unreachable")
		check.Absent(t, "the report", out.Stdout, "Companion:", "Gateway:")
		harness.Must(t, os.Remove(b.Home.Path(harness.PairingFile)))
		check.Exit(t, b.Home.Run("doctor"), 0, "Pairing: none")
	})
}

func TestServerProcessesShareTheChannel(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		const servers, sends = 4, 3
		var calls sync.WaitGroup
		for i := range servers {
			client := b.Home.Serve(harness.Options{})
			for j := range sends {
				calls.Go(func() {
					if result, err := client.Call(t.Context(), "grok_send_bot_message", botrig.ToAda(fmt.Sprint(i, j))); err != nil || result.IsError {
						t.Errorf("server %d: %s %v", i, result.Text(), err)
					}
				})
			}
		}
		calls.Wait()
		texts := map[string]bool{}
		for _, d := range b.Gateway.Deliveries() {
			texts[d.Text] = true
		}
		if got := b.Gateway.Deliveries(); len(got) != servers*sends || len(texts) != len(got) {
			t.Errorf("delivered %v", got)
		}
	})
}
