package campaign

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// A campaignBot is one routine. Its runs overlap, and share the inbox with the other's.
type campaignBot struct {
	name    string
	webhook *routine.Server
	// isUnlucky gives its takes hazards. It changes only while no run is going.
	isUnlucky bool

	mu     sync.Mutex // guards random, and keeps a scripted answer with its ring
	random *rand.Rand
}

// A plannedAnswer is one note or reply, and the Bot's attempts to send it.
type plannedAnswer struct {
	text     string
	progress bool
	files    []campaignFile
	attempts []hazard // all are made, so some repeat a reply that was acknowledged

	begun, acknowledged time.Time // the first of each; guarded by the campaign's lock
}

func (c *mailCampaign) addBot(name string, webhook *routine.Server) {
	bot := &campaignBot{name: name, webhook: webhook, random: rand.New(rand.NewPCG(*campaignSeed, uint64(1+len(c.bots))))}
	webhook.OnRun(func(string) {
		c.locked(func() { c.runsDue-- })
		c.runBot(bot)
	})
	c.bots = append(c.bots, bot)
}

func planAnswers(random *rand.Rand, n int) (answers []*plannedAnswer) {
	for i, kind := range pickOne(random, [][]string{{"reply"}, {"reply"}, {"reply"}, {"note", "reply"}, {"reply", "reply"}}) {
		a := &plannedAnswer{text: fmt.Sprintf("The %s %d to %d.", kind, i, n), progress: kind == "note"}
		a.files = planFiles(random, fmt.Sprintf("answer-%d-%d", n, i))
		for range 1 + random.IntN(3) {
			a.attempts = append(a.attempts, planHazard(random, "reply"))
		}
		answers = append(answers, a)
	}
	return answers
}

// runBot takes and answers until there is no mail. An unlucky run may also give
// up after a failure, which leaves its mail to some later run.
func (c *mailCampaign) runBot(bot *campaignBot) {
	for !c.T.Failed() {
		link, givesUp := &campaignLink{c: c, command: "take"}, true
		if bot.isUnlucky {
			bot.mu.Lock()
			link.hazard, givesUp = planHazard(bot.random, "take"), bot.random.IntN(4) == 0
			bot.mu.Unlock()
		}
		began := time.Now()
		out := link.run(c.Inbox("take", bot.name, "--json"), c.vmConfig)
		c.wantExplained("take", out)
		p := c.noteShown(bot, began, out)
		if p == nil && out.Code == -1 && link.claimed != nil {
			c.locked(func() { link.claimed.killedAfterClaim = true })
		}
		if p != nil {
			c.answer(p)
		} else if out.Code == 0 || givesUp {
			return
		}
	}
}

var parcelNumber = regexp.MustCompile(`This is mail (\d+)\.`)

// noteShown counts any output that has a message's text, even from a killed process.
func (c *mailCampaign) noteShown(bot *campaignBot, began time.Time, out harness.Outcome) (p *parcel) {
	for _, match := range parcelNumber.FindAllStringSubmatch(out.Stdout+out.Stderr, -1) {
		n, _ := strconv.Atoi(match[1])
		p = c.parcels[n]
		c.locked(func() {
			if p.shown = append(p.shown, began); len(p.shown) > 1 {
				c.T.Errorf("%q was shown %d times", p.text, len(p.shown))
			}
		})
	}
	if p == nil {
		return nil
	}
	var letter harness.Letter
	if json.Unmarshal([]byte(out.Stdout), &letter) != nil || letter.ID != p.id || letter.Text != p.text || p.bot != bot || !holdFiles(letter.Files, p.files) {
		c.T.Errorf("%s was shown %+v, for %q to %s with %v", bot.name, out, p.text, p.bot.name, p.files)
	}
	return p
}

func (c *mailCampaign) answer(p *parcel) {
	for _, a := range p.answers {
		args := []string{"reply", p.id, a.text}
		if a.progress {
			args = append(args, "--progress")
		}
		for _, f := range a.files {
			args = append(args, "--file", filepath.Join(c.VM, f.name))
		}
		c.noteFirst(&a.begun)
		for _, h := range a.attempts {
			link := &campaignLink{c: c, command: "reply", hazard: h}
			out := link.run(c.Inbox(args...), c.vmConfig)
			if c.wantExplained("reply", out); out.Code == 0 {
				c.noteFirst(&a.acknowledged)
			}
		}
	}
}

// wantExplained allows a command of the inbox only the failure that a hazard causes.
func (c *mailCampaign) wantExplained(command string, out harness.Outcome) {
	if out.Code > 0 && failureCode(out) != "UNAVAILABLE" {
		c.T.Errorf("%s: %+v", command, out)
	}
}
