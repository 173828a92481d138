package bench

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

const mailBot = "Scout"

// A routineBot is one routine Bot, whose part the benchmark plays with the inbox.
type routineBot struct {
	*harness.Rig
	home *harness.Home
	rung chan struct{}
}

func newRoutineBot(b *testing.B) routineBot {
	home, webhook := harness.NewHome(b), routine.Start()
	b.Cleanup(webhook.Close)
	bot := routineBot{Rig: home.NewRig(), home: home, rung: make(chan struct{}, 1)}
	webhook.OnRun(func(string) { bot.rung <- struct{}{} })
	_, err := bot.Pair()
	harness.Must(b, err)
	harness.Must(b, bot.InstallInbox())
	harness.Must(b, bot.AddRoutine(mailBot, webhook.URL, webhook.Key))
	return bot
}

// A mailAnswer is the result of an ask or a check, and when it reached the caller.
type mailAnswer struct {
	Messages []struct{ Text string }
	Files    []struct{ Path string }
	arrived  time.Time
}

// ask returns once the webhook has been rung. Calling answer waits for the reply.
func (bot routineBot) ask(b *testing.B, server *harness.Client, files ...string) (answer func() mailAnswer) {
	arguments := harness.Object{"bot_id": mailBot, "message": "Did the build pass?"}
	if files != nil {
		arguments["files"] = files
	}
	var result harness.Result
	var err error
	arrived := make(chan time.Time, 1)
	go func() {
		result, err = server.Call(b.Context(), "grok_ask_bot", arguments)
		arrived <- time.Now()
	}()
	select {
	case <-bot.rung:
	case <-arrived:
		b.Fatalf("the ask ended before the Bot had run: %v %s", err, result.Text())
	}
	return func() mailAnswer {
		a := mailAnswer{arrived: <-arrived}
		structured, _ := json.Marshal(result.Structured)
		if json.Unmarshal(structured, &a) != nil || len(a.Messages) != 1 || a.Messages[0].Text != replyText {
			b.Fatalf("the ask did not return the reply: %v %s", err, result.Text())
		}
		return a
	}
}

// A mailClock follows the workstation's mail through the tap.
type mailClock struct {
	sync.Mutex
	collected bool // the workstation has deleted an item
	waiting   bool // and has then asked to wait for another
	upload    time.Time
	storing   float64 // in ms, the relay's time over that upload
}

func (c *mailClock) intercept(x *harness.MailExchange, pass func()) {
	start := time.Now()
	c.Lock()
	switch {
	case !strings.HasPrefix(x.Target, "/to-workstation/") || x.Method == http.MethodPost:
	case x.Method == http.MethodPut:
		c.upload = start
		defer func() {
			c.Lock()
			defer c.Unlock()
			c.storing = millisecondsSince(start)
		}()
	default:
		c.waiting = c.collected && strings.Contains(x.Target, "?after=")
		c.collected = c.collected || x.Method == http.MethodDelete
	}
	c.Unlock()
	pass()
}

// The figure is the time from the reply's last part reaching the relay to the
// caller having it, less the bare one-way delay, and the target is 50 ms. It
// includes the relay's own write to disk, which is also given alone. The
// distant workstation has one slow leg to the relay.
func BenchmarkMailReply(b *testing.B) {
	for _, link := range []string{"loopback", "distant"} {
		b.Run(link, func(b *testing.B) {
			bot, oneWay := newRoutineBot(b), func() float64 { return 0 }
			if link == "distant" {
				bot.DelayLeg(b, bot.Workstation, legDelay)
				overTwoLegs := bareRoundTrip(b)
				oneWay = func() float64 { return overTwoLegs() / 4 }
			}
			server := bot.home.Serve(harness.Options{})
			var delays, storing, trips []float64
			for b.Loop() {
				clock := &mailClock{}
				bot.Tap.InterceptMail(clock.intercept)
				answer := bot.ask(b, server)
				letter, err := bot.Take(mailBot)
				harness.Must(b, err)
				harness.Eventually(b, "the ask to wait again after the Bot's note", func() bool {
					clock.Lock()
					defer clock.Unlock()
					return clock.waiting
				})
				time.Sleep(10 * time.Millisecond) // for the wait to get from the tap to the relay
				harness.Must(b, bot.Inbox("reply", letter.ID, replyText).Run())
				arrived := answer().arrived

				clock.Lock()
				delays = append(delays, arrived.Sub(clock.upload).Seconds()*1000)
				storing = append(storing, clock.storing)
				clock.Unlock()
				trips = append(trips, oneWay())
			}
			bare := median(trips)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bare, "link-ms")
			b.ReportMetric(median(delays)-bare, "ours-ms")
			b.ReportMetric(slices.Max(delays)-bare, "ours-worst-ms")
			b.ReportMetric(median(storing), "storing-ms")
		})
	}
}

// peaks holds the most that each program has had resident, in MiB.
type peaks map[string]float64

// run runs a command that must succeed, and decodes its output if into is set.
func (p peaks) run(b *testing.B, name string, cmd *exec.Cmd, into any) {
	out, peakMiB := runMetered(b, cmd)
	if into != nil && json.Unmarshal([]byte(out.Stdout), into) != nil {
		b.Fatalf("%s: %+v", name, out)
	}
	p[name] = max(p[name], peakMiB)
}

// Each round sends the file to the Bot and back twice, by commands and by a
// tool. One server and one relay serve every round, so that what they fail to
// release counts. The target is under 64 MiB for each program, and the baseline
// is a file of 1 KiB.
func BenchmarkMailMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	const targetMiB = 64
	for _, file := range []struct {
		name string
		size int
	}{{"1KiB", 1 << 10}, {"10MiB", 10 << 20}} {
		b.Run(file.name, func(b *testing.B) {
			bot, peak, content := newRoutineBot(b), peaks{}, make([]byte, file.size)
			rand.Read(content)
			path := bot.home.WriteFile("work/data.bin", string(content))
			server := bot.home.Serve(harness.Options{})
			bots := func(command string, args ...string) *exec.Cmd {
				return bot.home.Command(harness.Binary(b, harness.Server), append([]string{"bots", command, mailBot, "--json"}, args...)...)
			}
			sendBack := func() (id string) {
				var letter harness.Letter
				if peak.run(b, "take", bot.Inbox("take", mailBot, "--json"), &letter); len(letter.Files) != 1 {
					b.Fatalf("the Bot took %+v", letter)
				}
				peak.run(b, "reply", bot.Inbox("reply", letter.ID, replyText, "--file", letter.Files[0]), nil)
				return letter.ID
			}
			wantFile := func(a mailAnswer) {
				if len(a.Files) != 1 {
					b.Fatalf("the reply is %+v", a)
				} else if returned, err := os.ReadFile(a.Files[0].Path); !slices.Equal(returned, content) {
					b.Fatalf("the file came back changed, with %d bytes: %v", len(returned), err)
				}
			}
			for b.Loop() {
				peak.run(b, "send", bots("send", "Did the build pass?", "--file", path), nil)
				<-bot.rung
				var checked mailAnswer
				peak.run(b, "check", bots("check", sendBack()), &checked)
				wantFile(checked)

				answer := bot.ask(b, server, path)
				sendBack()
				wantFile(answer())
			}
			peak["server"], peak["relay"] = peakOf(server.Process().Pid)(), peakOf(bot.Relay.PID())()
			b.ReportMetric(0, "ns/op")
			for name, size := range peak {
				b.ReportMetric(size, name+"-MiB")
				if size == 0 || size >= targetMiB {
					b.Errorf("%s peaks at %.1f MiB; the target is under %d", name, size, targetMiB)
				}
			}
		})
	}
}
