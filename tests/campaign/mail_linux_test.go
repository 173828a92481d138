package campaign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// mailsInFlight is how many mails a round sends at once.
const mailsInFlight = 8

// A mailCampaign sends mail while every part of the route fails. It notes what
// each command prints, and at the end holds that against what the relay, the
// webhooks and the Bots did.
type mailCampaign struct {
	botrig.MailRig
	bots    []*campaignBot
	parcels []*parcel

	// Each process is given a copy of its machine's configuration, by file name.
	workstationConfig, vmConfig map[string]string

	relayMu sync.Mutex // held while the relay is replaced

	mu        sync.Mutex         // guards the rest, and what is noted in each parcel
	byAddress map[string]*parcel // by path on the relay
	struck    map[string]int     // by kind of fault
	struckAt  map[string]int     // by step
	runsDue   int                // the runs that the webhooks were told to start, less those begun
}

// A parcel is one mail: its plan, which the seed fixes, and what became of it.
type parcel struct {
	id, text string
	bot      *campaignBot
	files    []campaignFile
	calls    []plannedCall // what the workstation does, in order
	rival    *plannedCall  // a second sender of the same id, at the same time
	revisit  plannedCall   // made in a later round
	answers  []*plannedAnswer

	takeHazard hazard // for a drill: it passes to the first take that fetches this mail

	parcelHistory
}

// A plannedCall is one `bots` command.
type plannedCall struct {
	command string
	pause   time.Duration // before it starts
	wait    bool          // a check waits for the reply
	hazard  hazard
	ring    routine.Answer // what the webhook says, if it is called
}

// A campaignFile's content follows from its name, so that none is kept in memory.
type campaignFile struct {
	name string
	size int
}

func (f campaignFile) content() string {
	var seed [32]byte
	copy(seed[:], f.name)
	data := make([]byte, f.size)
	rand.NewChaCha8(seed).Read(data)
	return string(data)
}

// Half of the rings go well. The rest are double, lost, doubtful or refused.
var campaignRings = []routine.Answer{
	routine.Started, routine.Started, routine.Started, routine.Started, routine.Started,
	routine.Started, routine.Started, routine.Started, routine.Started, routine.Started,
	routine.TwoRuns, routine.TwoRuns, routine.TwoRuns, routine.NoRun,
	routine.Dropped, routine.BadGateway, routine.NotJSON, routine.Unsuccessful,
	routine.Paused, routine.RateLimited,
}

// drills are the faults that strike with certainty, one to a mail and with nothing
// else under way, so that even a short run has every kind. Each strikes where
// the relay's state and a machine's own record can come to differ.
func drills() (all []drill) {
	for _, blow := range []string{killProcess, killRelay, cutRequest} {
		all = append(all,
			drill{"send", hazard{blow: blow, timing: afterStep, step: "last part"}},
			drill{"take", hazard{blow: blow, timing: beforeStep, step: "delete message"}},
			drill{"reply", hazard{blow: blow, timing: afterStep, step: "last part"}},
			drill{"check", hazard{blow: blow, timing: afterStep, step: "delete reply"}},
			drill{"withdraw", hazard{blow: blow, timing: afterStep, step: "delete message"}},
		)
	}
	return all
}

type drill struct {
	command string
	hazard  hazard
}

func TestMailCampaign(t *testing.T) {
	c := newMailCampaign(t)
	random, opening, began := rand.New(rand.NewPCG(*campaignSeed, 0)), drills(), time.Now()
	for n := range max(*campaignSends, len(opening)) {
		c.parcels = append(c.parcels, planParcel(random, n, pickOne(random, c.bots)))
	}
	for n, d := range opening {
		c.runDrill(c.parcels[n], d)
	}
	for _, bot := range c.bots {
		bot.isUnlucky = true
	}
	var older, previous []*parcel
	for fresh := range slices.Chunk(c.parcels[len(opening):], mailsInFlight) {
		if t.Failed() {
			return
		}
		c.round(fresh, older)
		older, previous = previous, fresh
	}
	c.round(nil, slices.Concat(older, previous))
	c.finish()
	c.judge(time.Since(began))
}

func newMailCampaign(t *testing.T) *mailCampaign {
	c := &mailCampaign{MailRig: botrig.NewMailRig(t), byAddress: map[string]*parcel{}, struck: map[string]int{}, struckAt: map[string]int{}}
	second := routine.Start()
	t.Cleanup(second.Close)
	harness.Must(t, c.AddRoutine("Second", second.URL, second.Key))
	c.addBot(botrig.MailBot, c.Webhook)
	c.addBot("Second", second)
	c.workstationConfig, c.vmConfig = readConfigTree(t, c.Workstation), readConfigTree(t, c.VM)
	return c
}

func pickOne[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func planParcel(random *rand.Rand, n int, bot *campaignBot) *parcel {
	p := &parcel{id: botrig.NthRequestID(n), text: fmt.Sprintf("This is mail %d.", n), bot: bot}
	p.files, p.answers = planFiles(random, fmt.Sprint("mail-", n)), planAnswers(random, n)
	send := func() plannedCall { return planCall(random, pickOne(random, []string{"send", "send", "ask"})) }
	p.calls = []plannedCall{send()}
	if random.IntN(8) == 0 {
		p.rival = new(send())
	}
	for range random.IntN(4) {
		p.calls = append(p.calls, planCall(random, pickOne(random, []string{"send", "send", "send", "ask", "check", "check", "withdraw", "ring"})))
	}
	p.revisit = planCall(random, pickOne(random, []string{"send", "check"}))
	return p
}

func planCall(random *rand.Rand, command string) plannedCall {
	return plannedCall{
		command: command, pause: time.Duration(random.Int64N(int64(30 * time.Millisecond))), wait: random.IntN(3) == 0,
		hazard: planHazard(random, command), ring: pickOne(random, campaignRings),
	}
}

// planFiles gives one in four a small file, and one that takes two or three parts.
func planFiles(random *rand.Rand, stem string) []campaignFile {
	if random.IntN(4) > 0 {
		return nil
	}
	return []campaignFile{{stem + "-a.bin", random.IntN(100)}, {stem + "-b.bin", mailbox.PartSize + random.IntN(mailbox.PartSize*5/4)}}
}

// runDrill replaces a parcel's plan with one fault. Its ring is double, so that a
// second run meets whatever the first has left.
func (c *mailCampaign) runDrill(p *parcel, d drill) {
	send, check := plannedCall{command: "send", ring: routine.TwoRuns}, plannedCall{command: "check"}
	p.calls, p.rival, p.revisit = []plannedCall{send}, nil, check
	for _, a := range p.answers {
		a.attempts = []hazard{{}}
	}
	switch d.command {
	case "send":
		p.calls = []plannedCall{{command: "send", hazard: d.hazard}, check, send}
	case "take":
		p.takeHazard = d.hazard
	case "reply":
		p.answers[0].attempts = []hazard{d.hazard, {}}
	case "check":
		p.revisit.hazard = d.hazard
	case "withdraw": // no run begins, or it might take the mail first
		p.calls = []plannedCall{{command: "send", ring: routine.NoRun}, {command: "withdraw", hazard: d.hazard}}
	}
	c.round([]*parcel{p}, nil)
	c.round(nil, []*parcel{p})
}

// round sends some parcels at once, and repeats or checks some older ones.
func (c *mailCampaign) round(fresh, older []*parcel) {
	var calls sync.WaitGroup
	for _, p := range fresh {
		for _, f := range p.files {
			c.Home.WriteFile("work/"+f.name, f.content())
		}
		for _, a := range p.answers {
			for _, f := range a.files {
				c.WriteInVM(f.name, f.content())
			}
		}
	}
	for _, p := range fresh {
		calls.Go(func() {
			for _, call := range p.calls {
				c.call(p, call)
			}
		})
		if p.rival != nil {
			calls.Go(func() { c.call(p, *p.rival) })
		}
	}
	for _, p := range older {
		calls.Go(func() { c.call(p, p.revisit) })
	}
	calls.Wait()
	for _, bot := range c.bots {
		bot.webhook.AwaitRuns()
	}
}

// finish has each Bot take what is left, and checks every parcel, with no hazards.
func (c *mailCampaign) finish() {
	for _, bot := range c.bots {
		bot.isUnlucky = false
		c.runBot(bot)
	}
	for _, p := range c.parcels {
		c.call(p, plannedCall{command: "check"})
	}
}

// call runs one command on the workstation, and notes what it said.
func (c *mailCampaign) call(p *parcel, call plannedCall) {
	args := []string{"bots", call.command, p.bot.name}
	switch call.command {
	case "send", "ask":
		args = append(args, p.text, "--request-id", p.id, "--json")
		for _, f := range p.files {
			args = append(args, "--file", f.name)
		}
	case "check":
		args = append(args, p.id, "--json")
	case "withdraw":
		args = append(args, p.id)
	}
	if call.command == "ask" {
		args = append(args, "--timeout", "1")
	} else if call.command == "check" && call.wait {
		args = append(args, "--wait", "1")
	}
	time.Sleep(call.pause)
	began := time.Now()
	link := &campaignLink{c: c, command: call.command, hazard: call.hazard, parcel: p, ring: call.ring}
	out := link.run(c.Home.Command(harness.Binary(c.T, harness.Server), args...), c.workstationConfig)
	c.noteReport(p, call, began, out)
}
