package bench

import (
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	classicPoll = 3 * time.Second
	replyPhases = 8
	replyText   = "The build passed."
)

// A distantBot is one Bot on a full gateway, over two slow legs.
type distantBot struct {
	*harness.Rig
	server  *harness.Client
	classic bool

	delays  []float64 // in ms, from the gateway's event to the caller
	traffic int       // messages through the relay while the Bot worked
}

func newDistantBot(b *testing.B, classic bool) *distantBot {
	home := harness.NewHome(b)
	rig := home.NewRig(gateway.Bot{ID: "ada", Name: "Ada"})
	rig.Gateway.SetPersonality(gateway.Full)
	rig.Tap.StripSubprotocols(classic)
	_, err := rig.Pair()
	harness.Must(b, err)
	rig.DelayLeg(b, rig.Workstation, legDelay)
	rig.DelayLeg(b, rig.VM, legDelay)
	harness.Must(b, rig.StartCompanion())
	return &distantBot{Rig: rig, server: home.Serve(harness.Options{}), classic: classic}
}

// converse has the Bot work for a time while the caller waits, and then reply.
func (d *distantBot) converse(b *testing.B, work time.Duration) {
	before := d.Gateway.Turn("ada")
	tool, arguments := "grok_ask_bot", harness.Object{"bot_id": "ada", "message": "Did the build pass?"}
	if d.classic {
		distantFleet{server: d.server}.call(b, "grok_send_bot_message", arguments)
		d.Gateway.Turn("ada").Start() // or the wait would end at once
		tool, arguments = "grok_wait_for_bot", harness.Object{"bot_id": "ada", "limit": 1}
	}
	looks := len(d.Gateway.Requests(gateway.Tail))
	var result harness.Result
	var err error
	arrived := make(chan time.Time, 1)
	go func() {
		result, err = d.server.Call(b.Context(), tool, arguments)
		arrived <- time.Now()
	}()
	harness.Eventually(b, "the wait to begin", func() bool {
		return d.Gateway.Turn("ada") != before && len(d.Gateway.Requests(gateway.Tail)) > looks
	})
	turn, passed := d.Gateway.Turn("ada"), len(d.Tap.Passages())
	turn.Start()
	time.Sleep(work)
	d.traffic += len(d.Tap.Passages()) - passed // the tap does not list pings

	event := time.Now()
	turn.Say(replyText)
	turn.Settle()
	d.delays = append(d.delays, (<-arrived).Sub(event).Seconds()*1000)
	if messages, _ := result.Structured["messages"].([]any); len(messages) != 1 || messages[0].(harness.Object)["text"] != replyText {
		b.Fatalf("%s did not return the reply: %v %s", tool, err, result.Text())
	}
}

// The figures are the time from the gateway's event to the caller, less the
// bare one-way delay, and the target is 50 ms. The baseline is classic polling.
// Replies are spread evenly over its interval, so that the mean is fair to it.
func BenchmarkReply(b *testing.B) {
	session, classic, roundTrip := newDistantBot(b, false), newDistantBot(b, true), bareRoundTrip(b)
	roundTrip() // the first one includes connecting
	var trips []float64
	for b.Loop() {
		for phase := range time.Duration(replyPhases) {
			work := classicPoll * (2*phase + 1) / (2 * replyPhases)
			session.converse(b, work)
			classic.converse(b, work)
			trips = append(trips, roundTrip())
		}
	}
	if session.traffic != 0 {
		b.Errorf("%d messages passed the relay while a session waited, want none", session.traffic)
	}
	oneWay := median(trips) / 2
	ours, baseline := mean(session.delays)-oneWay, mean(classic.delays)-oneWay
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(oneWay, "link-ms")
	b.ReportMetric(ours, "ours-ms")
	b.ReportMetric(slices.Max(session.delays)-oneWay, "ours-worst-ms")
	b.ReportMetric(baseline, "baseline-ms")
	b.ReportMetric(ours/baseline, "ratio")
	b.ReportMetric(float64(session.traffic), "messages-while-waiting")
}

func mean(samples []float64) (sum float64) {
	for _, sample := range samples {
		sum += sample
	}
	return sum / float64(len(samples))
}
