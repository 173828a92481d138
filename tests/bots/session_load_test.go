package bots

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestManySessionsNeverCrossAnswers(t *testing.T) {
	t.Parallel()
	const servers, lanes, callsPerLane = 20, 5, 10
	b := botrig.PairedBridge(t, botrig.OurRelay)
	// Each lane has a Bot of its own, so any crossed answer shows.
	botOf := func(server, lane int) string { return fmt.Sprintf("bot-%02d-%d", server, lane) }
	var running []*botrig.Bridge
	for server := range servers {
		running = append(running, b.AnotherServer())
		for lane := range lanes {
			id := botOf(server, lane)
			b.Gateway.Add(gateway.Bot{ID: id, Name: "Name of " + id})
			b.Gateway.Say(id, "hello from "+id)
		}
	}
	b.Gateway.SetReply(func(d gateway.Delivery) string { return "re: " + d.Text })

	var accepted sync.Map // request id → "bot: message"
	var sends atomic.Int64
	work := func(s *botrig.Bridge, id string, random *rand.Rand) {
		latest, name := "hello from "+id, `"Name of `+id+`"`
		for i := range callsPerLane {
			message := fmt.Sprint("message ", i, " for ", id)
			calls := []struct {
				tool      string
				arguments harness.Object
				want      []string
			}{
				{"grok_send_bot_message", harness.Object{"bot_id": id, "message": message}, []string{name}},
				{"grok_read_bot", harness.Object{"bot_id": id, "limit": 1}, []string{name, `"` + latest + `"`}},
				{"grok_wait_for_bot", harness.Object{"bot_id": id, "limit": 1}, []string{name, `"` + latest + `"`}},
				{"grok_list_bots", nil, []string{name, `"Ada"`}},
				{"grok_bridge_status", nil, []string{"session mode"}},
			}
			c := calls[random.IntN(len(calls))]
			result := <-s.CallLater(t.Context(), c.tool, c.arguments)
			if result.IsError {
				t.Errorf("%s for %s: %s", c.tool, id, result.Text())
				return
			}
			check.Text(t, result.Text(), c.want...)
			if c.tool == "grok_send_bot_message" {
				accepted.Store(result.Structured["request_id"], id+": "+message)
				sends.Add(1)
				latest = "re: " + message
			}
		}
	}
	var all sync.WaitGroup
	for server, s := range running {
		for lane := range lanes {
			all.Go(func() { work(s, botOf(server, lane), rand.New(rand.NewPCG(uint64(server), uint64(lane)))) })
		}
	}
	all.Wait()

	deliveries := b.Gateway.Deliveries()
	if len(deliveries) != int(sends.Load()) {
		t.Errorf("%d deliveries for %d accepted sends", len(deliveries), sends.Load())
	}
	for _, d := range deliveries {
		if sent, _ := accepted.LoadAndDelete(d.Nonce); sent != d.BotID+": "+d.Text {
			t.Errorf("delivered %+v, but that id was given for %v", d, sent)
		}
	}
	b.WantSessions(servers)
	awaitPeers(b, servers)
}

func TestSessionCarriesTheLongestMessages(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	b := botrig.SessionBridge(t)
	var delivered []string
	// JSON makes a control character six bytes, and may do the same to "<".
	for _, unit := range []string{"\x01", "<", `"`, `\`, "x\u2028", "😀"} {
		message := strings.Repeat(unit, 65536/len(unit))
		b.OK("grok_send_bot_message", botrig.ToAda(message), `{"accepted":true}`)
		delivered = append(delivered, "ada: "+message)
	}
	b.WantDelivered(delivered...)

	text := strings.Repeat(`"`, 16384)
	b.Gateway.Say("bob", text)
	messages := b.OK("grok_read_bot", harness.Object{"bot_id": "bob"}, `{"message_count":1}`).Structured["messages"]
	if got := messages.([]any)[0].(harness.Object)["text"]; got != text {
		t.Errorf("read %.100q", got)
	}
	b.WantSessions(1)
}

func TestSessionCarriesTheLargestRoster(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	b := botrig.SessionBridge(t)
	b.Gateway.Remove("ada")
	b.Gateway.Remove("bob")
	names := map[any]string{}
	for i := range 500 {
		bot := gateway.Bot{ID: fmt.Sprintf("%03d", i) + strings.Repeat(`"`, 509), Name: fmt.Sprintf("%03d", i) + strings.Repeat("😀", 509)}
		b.Gateway.Add(bot)
		names[bot.ID] = bot.Name
	}
	for _, row := range b.OK("grok_list_bots", nil, `{"bot_count":500}`).Structured["bots"].([]any) {
		bot := row.(harness.Object)
		if bot["name"] != names[bot["id"]] {
			t.Fatalf("listed %v", bot)
		}
		delete(names, bot["id"])
	}
	if len(names) > 0 {
		t.Errorf("%d Bots are missing", len(names))
	}
	b.WantSessions(1)
}

func TestPingingFiftyBotsUsesOneSession(t *testing.T) {
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.OurRelay)
	b.Client = b.Home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return botrig.AgreeToPing }})
	ids := []string{"ada", "bob"}
	for i := range 48 {
		id := fmt.Sprintf("extra-%02d", i)
		b.Gateway.Add(gateway.Bot{ID: id, Name: id})
		ids = append(ids, id)
	}
	b.OK(botrig.PingAll, b.PreviewPing(ids...), `{"accepted_count":50}`)
	b.WantSessions(1)
	b.WantNoClassicFrame(channel.Codex)
}

func TestSixtyFifthPeerIsToldTheLimit(t *testing.T) {
	t.Parallel()
	b := botrig.SessionBridge(t)
	p := b.Pairing()
	var idle *websocket.Conn
	for range channel.MaxPeers - 2 {
		var err error
		idle, err = websocket.Dial(t.Context(), p.RelayURL+"/"+p.Channel+"?role=codex", websocket.DialOptions{
			Header: http.Header{"Authorization": {"Bearer " + p.RelayToken}}, Subprotocol: channel.Session, MaxMessage: channel.MaxMessage,
		})
		harness.Must(t, err)
		t.Cleanup(idle.Abort)
	}
	b.AnotherServer().WantMode("session") // the 64th

	extra := b.AnotherServer()
	extra.Fails("grok_send_bot_message", botrig.ToAda("refused"), "[UNAVAILABLE]", "limit of 64", "delivered nothing")
	b.OK("grok_send_bot_message", botrig.ToAda("unharmed"), `{}`)

	idle.Abort()
	harness.Eventually(t, "the free place", func() bool { return !extra.Call("grok_list_bots", nil).IsError })
	extra.OK("grok_send_bot_message", botrig.ToAda("admitted"), `{}`)
	b.WantDelivered("ada: unharmed", "ada: admitted")
	b.WantSessions(3)
}
