package campaign

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/bridge"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// A parcelHistory is what happened to a mail, and all that was said about it.
// A zero time means never.
type parcelHistory struct {
	stored  time.Time   // the relay first said that it had all of it
	rung    time.Time   // the webhook first said that a run began, while it was stored
	removed time.Time   // the workstation deleted it from the relay, and has not stored it since
	rings   int         // calls of the webhook, other than by `bots ring`
	shown   []time.Time // when each take that printed it began
	reports []mailReport

	// These are the only excuses for a stored mail that is never shown.
	triedToRemove    bool // the workstation has asked the relay to delete it, since it was last stored
	killedAfterClaim bool // a take claimed it, and was killed before printing it
}

// A mailReport is what one command said.
type mailReport struct {
	command, status string
	hazard          hazard
	began, ended    time.Time
	texts           []string
	// complete is set if it claims to have every reply so far.
	complete bool
	// wasRemoved is set if the mail was off the relay all the while that it ran.
	wasRemoved bool
}

func (r mailReport) String() string {
	return fmt.Sprintf("\n%s (%v): %s %q", r.command, r.hazard, r.status, r.texts)
}

// callWithdrew is a way for a command to end, like callRefused and callLost.
const callWithdrew = "withdrawn"

func (c *mailCampaign) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *mailCampaign) noteFirst(when *time.Time) {
	c.locked(func() {
		if when.IsZero() {
			*when = time.Now()
		}
	})
}

func (c *mailCampaign) noteRelayed(p *parcel, step string, status int) {
	switch {
	case step == "last part" && status == http.StatusNoContent, step == "begin" && status == http.StatusOK:
		c.noteFirst(&p.stored)
		c.locked(func() { p.removed, p.triedToRemove = time.Time{}, false })
	case step == "delete message" && status == http.StatusNoContent:
		c.noteFirst(&p.removed)
	}
}

// noteRing credits a good ring to its own mail, or for `bots ring` to all of that Bot's.
func (c *mailCampaign) noteRing(ringer *parcel, command string, answer routine.Answer) {
	c.locked(func() {
		switch c.runsDue += answer.Runs; {
		case answer == routine.TwoRuns:
			c.struck["ring doubled"]++
		case answer == routine.NoRun:
			c.struck["ring with no run"]++
		case answer == routine.Started:
		case answer.Status/100 == 4:
			c.struck["ring refused"]++
			return
		default:
			c.struck["ring doubtful"]++
			return
		}
		for _, p := range c.parcels {
			if (p == ringer || command == "ring" && p.bot == ringer.bot) && !p.stored.IsZero() && p.removed.IsZero() && p.rung.IsZero() {
				p.rung = time.Now()
			}
		}
	})
}

var errorCode = regexp.MustCompile(`\[([A-Z_]+)\]`)

// failureCode returns the last code on stderr, since warnings may come before it.
func failureCode(out harness.Outcome) (code string) {
	for _, match := range errorCode.FindAllStringSubmatch(out.Stderr, -1) {
		code = match[1]
	}
	return code
}

// admitsDoubt reports whether a failure says that its message may have been
// delivered. No code or exit status tells that, so the words are taken from the product.
func admitsDoubt(out harness.Outcome) bool {
	return slices.ContainsFunc([]*bridge.Error{{MayHaveDelivered: true}, {Repeatable: true}}, func(e *bridge.Error) bool {
		return strings.Contains(out.Stderr, strings.TrimPrefix(e.Error(), new(bridge.Error).Error()))
	})
}

// noteReport believes whatever a command printed, even if it was then killed.
func (c *mailCampaign) noteReport(p *parcel, call plannedCall, began time.Time, out harness.Outcome) {
	r := mailReport{command: call.command, hazard: call.hazard, began: began, ended: time.Now()}
	failedWith := func(codes ...string) bool { return slices.Contains(codes, failureCode(out)) }
	ringFailed := failedWith("WEBHOOK_FAILED", "ROUTINE_PAUSED", "RATE_LIMITED")
	var o botrig.MailOutcome
	switch isJSON := json.Unmarshal([]byte(out.Stdout), &o) == nil; {
	case isJSON && call.command == "send" && o.Accepted:
		r.status = "accepted"
	case isJSON:
		r.status, r.complete, r.texts = o.Status, o.Warning == "", c.checkedTexts(p, o)
	case call.command == "ring" && (out.Code <= 0 || ringFailed):
		return
	case admitsDoubt(out):
		r.status = "outcome_unknown"
	case ringFailed, call.command == "withdraw" && out.Code == 0:
		r.status = callWithdrew
	case out.Code == -1:
		r.status = callLost
	case failedWith("UNAVAILABLE", "REQUEST_ID_RETIRED"), call.command == "withdraw" && failedWith("ALREADY_TAKEN", "INVALID_INPUT"):
		r.status = callRefused
	default:
		c.T.Errorf("%s of %q, with %v: %+v", call.command, p.text, call.hazard, out)
		return
	}
	c.locked(func() {
		r.wasRemoved = happenedBy(p.removed, began)
		p.reports = append(p.reports, r)
	})
}

// checkedTexts returns an outcome's texts, and checks that it has exactly their files.
func (c *mailCampaign) checkedTexts(p *parcel, o botrig.MailOutcome) (texts []string) {
	var paths []string
	var want []campaignFile
	for _, m := range o.Messages {
		texts = append(texts, m.Text)
	}
	for _, f := range o.Files {
		paths = append(paths, f.Path)
	}
	for _, a := range p.answers {
		if slices.Contains(texts, a.text) {
			want = append(want, a.files...)
		}
	}
	if o.RequestID != p.id || !holdFiles(paths, want) {
		c.T.Errorf("%q has the outcome %+v, want the files %v", p.text, o, want)
	}
	return texts
}

func holdFiles(paths []string, want []campaignFile) bool {
	return slices.EqualFunc(paths, want, func(path string, f campaignFile) bool {
		data, err := os.ReadFile(path)
		return err == nil && filepath.Base(path) == f.name && string(data) == f.content()
	})
}

func happenedBy(event, limit time.Time) bool { return !event.IsZero() && event.Before(limit) }

func (p *parcel) hasLeft() bool { return len(p.shown) > 0 || !p.stored.IsZero() }

// fault says how a mail's history breaks a promise. A second showing is
// reported as it happens, by noteShown.
func (p *parcel) fault() string {
	if p.rings > 1 {
		return fmt.Sprintf("rang %d times", p.rings)
	} else if len(p.reports) == 0 || !p.reports[len(p.reports)-1].complete {
		return "could not be checked at the end"
	}
	sends := slices.DeleteFunc(slices.Clone(p.reports), func(r mailReport) bool { return r.command != "send" && r.command != "ask" })
	if p.hasLeft() && !slices.ContainsFunc(sends, func(r mailReport) bool { return r.status != callRefused }) {
		return "was stored or shown, though every call said that it had sent nothing"
	} else if p.hasLeft() && len(p.shown) == 0 && !p.triedToRemove && !p.killedAfterClaim {
		return "was stored, and never shown"
	}
	for _, r := range p.reports {
		if fault := p.faultInStatus(r); fault != "" {
			return "was called " + r.status + ", but " + fault
		} else if fault := p.faultInReplies(r); fault != "" {
			return fault
		}
	}
	return ""
}

// faultInStatus holds a status against what had happened when it was printed.
func (p *parcel) faultInStatus(r mailReport) string {
	shown := len(p.shown) > 0 && happenedBy(p.shown[0], r.ended)
	switch r.status {
	case "not_delivered":
		if p.hasLeft() {
			return "was stored or shown"
		}
	case "accepted":
		if !shown && !happenedBy(p.rung, r.ended) {
			return "was neither shown, nor rung while the relay had it"
		} else if !shown && r.wasRemoved {
			return "the workstation had deleted it from the relay, and it was never shown"
		}
	case "observed", "replied":
		if !shown {
			return "had not been shown"
		}
	case callWithdrew:
		if len(p.shown) > 0 {
			return "was shown"
		}
	case "outcome_unknown", callRefused, callLost:
	default:
		return "there is no such status"
	}
	return ""
}

// faultInReplies wants the Bot's texts in its order, each at most once, with all
// that were acknowledged before the command began. A reply hides the notes that
// have no files, which wantAllRead finds.
func (p *parcel) faultInReplies(r mailReport) string {
	rest, answered := r.texts, false
	for _, a := range p.answers {
		isHidden := r.status == "replied" && a.progress && a.files == nil
		if len(rest) > 0 && rest[0] == a.text && happenedBy(a.begun, r.ended) {
			rest, answered = rest[1:], answered || !a.progress
		} else if r.complete && !isHidden && happenedBy(a.acknowledged, r.began) {
			return fmt.Sprintf("lost %q, which was acknowledged", a.text)
		}
	}
	if len(rest) > 0 {
		return fmt.Sprintf("has %q twice, out of order, or though the Bot had not said it", rest[0])
	} else if answered != (r.status == "replied") {
		return fmt.Sprintf("was called %s, with %q", r.status, r.texts)
	}
	return ""
}

// wantAllRead pages through `bots read`, which must have each acknowledged note
// and reply once.
func (c *mailCampaign) wantAllRead() {
	copies := map[string]int{}
	for _, bot := range c.bots {
		for cursor := []string{}; cursor != nil; {
			var page botrig.MailOutcome
			out := c.Home.Run(append([]string{"bots", "read", bot.name, "--limit", "50", "--json"}, cursor...)...)
			if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &page) != nil {
				c.T.Fatalf("bots read: %+v", out)
			}
			for _, m := range page.Messages {
				copies[m.Text]++
			}
			if cursor = nil; page.NextCursor != "" {
				cursor = []string{"--cursor", page.NextCursor}
			}
		}
	}
	for _, p := range c.parcels {
		for _, a := range p.answers {
			if n := copies[a.text]; n > 1 || n == 0 && !a.acknowledged.IsZero() {
				c.T.Errorf("bots read has %q %d times, want once", a.text, n)
			}
		}
	}
}

func (c *mailCampaign) judge(took time.Duration) {
	said, finally, counts, faults := map[string]int{}, map[string]int{}, map[string]int{}, 0
	for _, p := range c.parcels {
		if fault := p.fault(); fault != "" {
			faults++
			c.T.Errorf("%q %s:%v", p.text, fault, p.reports)
		}
		for i, r := range p.reports {
			if said[r.status]++; i == len(p.reports)-1 {
				finally[r.status]++
			}
		}
		p.tally(counts)
	}
	c.wantAllRead()
	c.wantEveryFault()
	if finally["replied"] == 0 || said[callLost] == 0 || said["outcome_unknown"] == 0 {
		c.T.Error("the campaign shows nothing unless some mail gets through and some calls are hurt")
	}
	c.T.Logf("seed %d: %d mails in %v, %d with a broken promise\nfaults: %v\nby step: %v\nmail: %v\ncommands said: %v\nat the last check: %v",
		*campaignSeed, len(c.parcels), took.Round(time.Second), faults, c.struck, c.struckAt, counts, said, finally)
}

// wantEveryFault asks of a short run only what the drills make certain.
func (c *mailCampaign) wantEveryFault() {
	kinds := []string{"workstation killed", "inbox killed", killRelay, "workstation's link cut", "inbox's link cut", "ring doubled", "ring with no run"}
	var steps []string
	if len(c.parcels) >= 1000 {
		kinds = append(kinds, "ring refused", "ring doubtful")
		steps = slices.Concat(slices.Collect(maps.Values(hazardSteps))...)
	}
	for _, kind := range kinds {
		if c.struck[kind] == 0 {
			c.T.Errorf("this fault never occurred: %s", kind)
		}
	}
	for _, step := range steps {
		if c.struckAt[step] == 0 {
			c.T.Errorf("no fault struck at the step %q", step)
		}
	}
	if c.runsDue != 0 {
		c.T.Errorf("the rings started %d runs fewer than planned", c.runsDue)
	}
}

// tally says where each mail ended, and counts the answers that the inbox acknowledged.
func (p *parcel) tally(counts map[string]int) {
	for _, a := range p.answers {
		if !a.acknowledged.IsZero() {
			counts["acknowledged notes and replies"]++
		}
	}
	switch {
	case len(p.shown) > 0:
		counts["shown"]++
	case p.killedAfterClaim:
		counts["not shown: inbox killed after its claim"]++
	case p.hasLeft():
		counts["not shown: withdrawn"]++
	default:
		counts["not shown: never stored"]++
	}
}
