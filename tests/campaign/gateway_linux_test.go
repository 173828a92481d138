package campaign

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

var (
	campaignSends = flag.Int("campaign-sends", 32, "how many messages a campaign sends by each route")
	campaignSeed  = flag.Uint64("campaign-seed", 1, "the seed of a campaign's plan; timing still varies")
)

// A round has one mishap, and a message for each Bot, begun within the spread.
const (
	campaignBots   = 8
	campaignSpread = 120 * time.Millisecond
)

// A campaign sends messages while parts of the bridge fail. It notes all that
// callers are told, and at the end holds that against what the gateway got.
type campaign struct {
	botrig.Dialogue
	other   *harness.Client // a second server, which repeats ids and checks them
	random  *rand.Rand
	letters []*letter
	struck  map[string]int // by mishap and by moment
	admit   func()         // lets in the sends that this round has stalled
}

// A mishap strikes while calls are under way. Its repair, if it needs one,
// comes after they have ended.
type mishap struct {
	name           string
	strike, repair func(*campaign)
}

// A companion that keeps losing its link backs off for up to 15 s, so it is
// replaced after each loss. The short run has only the first four.
var mishaps = []mishap{
	{"relay killed", func(c *campaign) { c.StopRelay(); harness.Must(c.T, c.StartRelay()) }, (*campaign).crashCompanion},
	{"companion killed", (*campaign).crashCompanion, nil},
	{"server killed",
		func(c *campaign) { harness.Must(c.T, c.Client.Process().Kill()) },
		func(c *campaign) { c.Client = c.Home.Serve(harness.Options{}) }},
	{"workstation's link cut", func(c *campaign) { c.Tap.Hangup(channel.Codex, 0) }, nil},
	{"companion's link cut", func(c *campaign) { c.Tap.Hangup(channel.Bridge, 0) }, (*campaign).crashCompanion},
	{"gateway replaced", func(c *campaign) { harness.Must(c.T, c.Gateway.Restart()) }, nil},
	{"gateway undecided",
		func(c *campaign) { c.Gateway.SetSendStatus(gateway.Pending) },
		func(c *campaign) { c.Gateway.SetSendStatus(gateway.Accepted) }},
}

func (c *campaign) crashCompanion() {
	c.Companion.Kill()
	harness.Must(c.T, c.StartCompanion())
}

// A moment is when a mishap strikes. Arming it holds up whatever has got that
// far, until release.
type moment struct {
	name string
	arm  func(*campaign) (reached <-chan struct{}, release func())
}

var moments = []moment{
	{"as the gateway is called", func(c *campaign) (<-chan struct{}, func()) { return c.Gateway.Hold(gateway.Send, false) }},
	{"during a stall in the gateway", (*campaign).stall},
	{"before the gateway answers", func(c *campaign) (<-chan struct{}, func()) { return c.Gateway.Hold(gateway.Send, true) }},
	{"with a message on the wire", (*campaign).holdPassage},
	{"at any time", func(c *campaign) (<-chan struct{}, func()) {
		reached := make(chan struct{})
		close(reached)
		return reached, func() {}
	}},
}

// stall keeps sends inside the gateway, unrecorded. Release only breaks their
// connections: they are let in after the round's calls and checks have ended.
func (c *campaign) stall() (reached <-chan struct{}, release func()) {
	cut := make(chan struct{})
	reached, c.admit = c.Gateway.Stall(gateway.Fault{Wait: cut, Drop: true})
	return reached, func() { close(cut) }
}

func (c *campaign) holdPassage() (<-chan struct{}, func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	var left atomic.Int64
	left.Store(1 + c.random.Int64N(campaignBots))
	c.Tap.Intercept(func(p harness.Passage) []websocket.Message {
		if left.Add(-1) == 0 {
			close(reached)
			<-released
		}
		return []websocket.Message{p.Message}
	})
	return reached, func() { close(released) }
}

func (c *campaign) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit)))
}

func TestCampaign(t *testing.T) {
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		c := &campaign{Dialogue: d, other: d.Home.Serve(harness.Options{}), random: rand.New(rand.NewPCG(*campaignSeed, 0)), struck: map[string]int{}}
		for i := range campaignBots {
			c.Gateway.Add(gateway.Bot{ID: fmt.Sprint("bot-", i), Name: fmt.Sprint("Bot ", i)})
		}
		c.Echo()
		// A gateway that has forgotten a send never says "not found" again, and
		// that answer is the risky one. So it begins to forget only late.
		c.Gateway.KeepAcceptances(max(gateway.AcceptancesKept, *campaignSends/2))
		// The lengths have no common factor, so every pairing comes up in turn.
		for i := 0; len(c.letters) < *campaignSends; i++ {
			c.round(mishaps[i%len(mishaps)], moments[i%len(moments)])
		}
		// Nothing can arrive any more, so all that the gateway knows must be told.
		harness.Must(t, c.Gateway.Restart())
		c.AgeReceipts(time.Hour) // older than the campaign, however slowly it ran
		c.check(c.letters, true)
		c.judge()
	})
}

func (c *campaign) round(m mishap, at moment) {
	// Long enough, at times, for a check to overtake what was held up.
	lag, checkAtOnce := c.upTo(600*time.Millisecond), c.random.IntN(3) == 0
	fresh, ended := c.post(m.name + " " + at.name)
	time.Sleep(c.upTo(campaignSpread * 3 / 4))
	c.admit = func() {}
	reached, release := at.arm(c)
	select {
	case <-reached:
		m.strike(c)
		c.struck[m.name]++
		c.struck[at.name]++
	case <-ended:
	}
	checks := c.raceChecks(fresh, lag)
	select {
	case <-time.After(lag):
	case <-ended:
	}
	release()
	<-ended
	c.Tap.Intercept(nil)
	if m.repair != nil {
		m.repair(c)
	}
	checks.Wait()
	checks = c.raceChecks(fresh, 0) // with each other, and with the stalled sends
	c.admit()
	checks.Wait()
	c.Gateway.SetFault(gateway.Send, gateway.Fault{})
	// The others wait for the end, when the gateway may have forgotten them.
	if checkAtOnce {
		c.check(fresh, false)
	}
}

// raceChecks starts two checks each of two letters, at times within the spread.
func (c *campaign) raceChecks(letters []*letter, spread time.Duration) *sync.WaitGroup {
	var checks sync.WaitGroup
	for range 2 {
		l := letters[c.random.IntN(len(letters))]
		for range 2 {
			delay := c.upTo(spread/2 + 1)
			checks.Go(func() {
				time.Sleep(delay)
				failure := c.checkOne(l, false)
				if failure != "" && !brokenBridge.MatchString(failure) {
					c.T.Errorf("checking %q, with the %s: %s", l.text, l.circumstances, failure)
				}
			})
		}
	}
	return &checks
}

// post starts a round's calls: new messages, a racing copy of some, and a
// repeat of one from the round before and of one from any.
func (c *campaign) post(circumstances string) (fresh []*letter, ended <-chan struct{}) {
	var calls sync.WaitGroup
	start := func(server *harness.Client, l *letter) {
		delay, tool := c.upTo(campaignSpread), []string{botrig.MessageBot, botrig.AskBot}[c.random.IntN(2)]
		l.calls++
		calls.Go(func() {
			time.Sleep(delay)
			c.send(server, tool, l)
		})
	}
	earlier := len(c.letters)
	for i := range min(campaignBots, *campaignSends-earlier) {
		n := earlier + i
		l := &letter{id: botrig.NthRequestID(n), botID: fmt.Sprint("bot-", i), text: fmt.Sprint("message ", n), circumstances: circumstances}
		c.letters = append(c.letters, l)
		start(c.Client, l)
		if c.random.IntN(8) == 0 {
			start(c.other, l)
		}
	}
	if earlier > 0 {
		start(c.other, c.letters[earlier-1-c.random.IntN(campaignBots)])
		start(c.Client, c.letters[c.random.IntN(earlier)])
	}
	done := make(chan struct{})
	go func() {
		calls.Wait()
		close(done)
	}()
	return c.letters[earlier:], done
}
