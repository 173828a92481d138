package bench

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	legDelay  = 25 * time.Millisecond // each way, on each of the two legs
	fleetSize = 50
)

// A distantFleet is Bots that a server reaches over two slow legs.
type distantFleet struct {
	server *harness.Client
	leg    *harness.DelayProxy // the workstation's
	ids    []string
}

func newDistantFleet(b *testing.B, mode string) distantFleet {
	var f distantFleet
	home := harness.NewHome(b)
	rig := home.NewRig()
	for i := range fleetSize {
		id := fmt.Sprintf("bot-%02d", i)
		f.ids = append(f.ids, id)
		rig.Gateway.Add(gateway.Bot{ID: id, Name: id})
	}
	for range 20 {
		rig.Gateway.Say(f.ids[0], "The nightly build passed, and the report is in the usual place.")
	}
	rig.Tap.StripSubprotocols(mode == "classic")
	_, err := rig.Pair()
	harness.Must(b, err)
	f.leg = rig.DelayLeg(b, rig.Workstation, legDelay)
	rig.DelayLeg(b, rig.VM, legDelay)
	harness.Must(b, rig.StartCompanion())
	f.server = home.Serve(harness.Options{Form: func(harness.Form) harness.Answer {
		return harness.Answer{Action: "accept", Content: harness.Object{"confirm": true}}
	}})
	if got := f.call(b, "grok_bridge_status", nil)["link_mode"]; got != mode {
		b.Fatalf("the link is in %v mode, want %s", got, mode)
	}
	return f
}

func (f distantFleet) call(b *testing.B, tool string, arguments harness.Object) harness.Object {
	result, err := f.server.Call(b.Context(), tool, arguments)
	if err != nil || result.IsError {
		b.Fatalf("%s: %v %s", tool, err, result.Text())
	}
	return result.Structured
}

// bareRoundTrip times the echo of one byte over two such legs, with no relay.
func bareRoundTrip(b *testing.B) func() float64 {
	echo, err := net.Listen("tcp4", "127.0.0.1:0")
	harness.Must(b, err)
	b.Cleanup(func() { echo.Close() })
	go func() {
		if conn, err := echo.Accept(); err == nil {
			defer conn.Close()
			io.Copy(conn, conn)
		}
	}()
	farLeg := harness.NewDelayProxy(b, echo.Addr().String(), legDelay)
	conn, err := net.Dial("tcp4", harness.NewDelayProxy(b, farLeg.Address, legDelay).Address)
	harness.Must(b, err)
	b.Cleanup(func() { conn.Close() })
	return func() float64 {
		start, one := time.Now(), []byte{0}
		_, err := conn.Write(one)
		harness.Must(b, err)
		_, err = io.ReadFull(conn, one)
		harness.Must(b, err)
		return millisecondsSince(start)
	}
}

// The baseline is the bare round trip, and the target on a session is a ratio
// of at most 1.15. There is no TLS, which flatters classic mode's many dials.
func BenchmarkWarmBotCall(b *testing.B) {
	for _, mode := range []string{"session", "classic"} {
		f := newDistantFleet(b, mode)
		measure := func(tool string, arguments harness.Object) func(*testing.B) {
			return func(b *testing.B) {
				compare(b, "ms", func() float64 {
					start := time.Now()
					f.call(b, tool, arguments)
					return millisecondsSince(start)
				}, bareRoundTrip(b))
			}
		}
		b.Run(mode+"/read", measure("grok_read_bot", harness.Object{"bot_id": f.ids[0]}))
		b.Run(mode+"/send", measure("grok_send_bot_message", harness.Object{"bot_id": f.ids[1], "message": "Did the build pass?"}))
	}
}

// The target on a session is one connection in the server's whole life. For
// classic mode the count is of one preview and ping.
func BenchmarkPingAll(b *testing.B) {
	for _, mode := range []string{"session", "classic"} {
		b.Run(mode, func(b *testing.B) {
			f := newDistantFleet(b, mode)
			var times []float64
			for b.Loop() {
				start := time.Now()
				preview := f.call(b, "grok_ping_all_bots", nil)
				pinged := f.call(b, "grok_ping_all_bots", harness.Object{"roster_fingerprint": preview["roster_fingerprint"], "bot_ids": f.ids, "confirmation": "PING_ALL"})
				times = append(times, millisecondsSince(start))
				if pinged["accepted_count"] != float64(fleetSize) {
					b.Fatalf("not every Bot was pinged: %v", pinged)
				}
			}
			connections := float64(f.leg.Connections())
			if mode == "classic" {
				connections = (connections - 1) / float64(len(times)) // one was for the status
			} else if connections != 1 {
				b.Errorf("the server made %v connections, want 1", connections)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times), "ms")
			b.ReportMetric(connections, "connections")
		})
	}
}
