package campaign

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// A letter is one message of a campaign, and all that was said about it.
type letter struct {
	id, botID, text string
	circumstances   string
	calls           int

	mu      sync.Mutex
	reports []deliveryReport
}

// A deliveryReport is what one call said.
type deliveryReport struct {
	tool, status string
	began, ended time.Time
	// partial means that the call did not read the transcript.
	partial bool
	// final marks a check made when no send could arrive any more.
	final bool
	// gatewayKnew is the acceptance query's answer just after a check.
	gatewayKnew string
}

func (r deliveryReport) String() string { return r.tool + ":" + r.status }

// progress orders the statuses that a message can pass through.
var progress = map[string]int{
	"outcome_unknown": 0, "not_delivered": 1, "accepted": 2, "observed": 3, "replied": 4,
}

// brokenBridge matches the failures that a mishap may cause in a check.
var brokenBridge = regexp.MustCompile(`^\[(UNAVAILABLE|CONFIG_INVALID)\]`)

// Two ways for a call to end that are not a status of the product's.
const (
	callRefused = "refused" // this call sent nothing, though another with its id may
	callLost    = "lost"    // the server died without answering
)

func (c *campaign) send(server *harness.Client, tool string, l *letter) {
	arguments := harness.Object{"bot_id": l.botID, "message": l.text, "request_id": l.id}
	if tool == botrig.AskBot {
		arguments["timeout_seconds"] = 1
	}
	report := deliveryReport{tool: tool, began: time.Now()}
	result, err := server.Call(c.T.Context(), tool, arguments)
	text := result.Text()
	report.partial = tool == botrig.MessageBot || result.Structured["warning"] != nil
	switch {
	case err != nil:
		report.status = callLost
		if !strings.Contains(fmt.Sprint(server.Wait()), "killed") {
			c.T.Errorf("%s failed, and its server had not been killed: %v", tool, err)
		}
	case !result.IsError && result.Structured["accepted"] == true:
		report.status = "accepted"
	case !result.IsError:
		report.status = c.statusIn(result, l)
	case strings.Contains(text, "The outcome is unknown"):
		report.status = "outcome_unknown"
	case strings.HasPrefix(text, "[REQUEST_ID_RETIRED]"), strings.Contains(text, "confirms that the message was not delivered"):
		report.status = "not_delivered"
	case strings.HasPrefix(text, "[UNAVAILABLE]"), strings.HasPrefix(text, "[BOT_BUSY]"), strings.HasPrefix(text, "[CONFIG_INVALID]"):
		report.status = callRefused
	default:
		c.T.Errorf("%s of %q, with the %s: %s", tool, l.text, l.circumstances, text)
		return
	}
	l.note(report)
}

func (l *letter) note(r deliveryReport) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r.ended = time.Now()
	l.reports = append(l.reports, r)
}

// statusIn also checks that whatever is claimed as the reply is the reply.
func (c *campaign) statusIn(result harness.Result, l *letter) string {
	messages, _ := result.Structured["messages"].([]any)
	for _, m := range messages {
		if text := m.(harness.Object)["text"]; result.Structured["correlation"] != "not_claimed" && text != "re: "+l.text {
			c.T.Errorf("%q was given as the reply to %q", text, l.text)
		}
	}
	return fmt.Sprint(result.Structured["status"])
}

// check must run while nothing is sent, so that the gateway's memory stands still.
func (c *campaign) check(letters []*letter, final bool) {
	harness.Eventually(c.T, "the bridge to recover", func() bool {
		result, err := c.other.Call(c.T.Context(), "grok_list_bots", nil)
		return err == nil && !result.IsError
	})
	for some := range slices.Chunk(letters, 64) {
		var checks sync.WaitGroup
		for _, l := range some {
			checks.Go(func() {
				if failure := c.checkOne(l, final); failure != "" {
					c.T.Errorf("checking %q: %s", l.text, failure)
				}
			})
		}
		checks.Wait()
	}
}

// checkOne notes what a check says of a letter, or returns why it failed.
func (c *campaign) checkOne(l *letter, final bool) (failure string) {
	report := deliveryReport{tool: botrig.CheckMessage, began: time.Now(), final: final}
	arguments := harness.Object{"bot_id": l.botID, "request_id": l.id}
	result, err := c.other.Call(c.T.Context(), botrig.CheckMessage, arguments)
	if err != nil {
		return err.Error()
	} else if result.IsError {
		return result.Text()
	}
	report.status, report.gatewayKnew = c.statusIn(result, l), c.Gateway.AcceptanceOf(l.id)
	report.partial = result.Structured["warning"] != nil
	l.note(report)
	return ""
}

func (c *campaign) judge() {
	copies := map[gateway.Delivery]int{}
	for _, d := range c.Gateway.Deliveries() {
		copies[d]++
	}
	calls, finally, unknown := map[string]int{}, map[string]int{}, map[string]int{}
	for _, l := range c.letters {
		delivery := gateway.Delivery{BotID: l.botID, Text: l.text, Nonce: l.id}
		n := copies[delivery]
		delete(copies, delivery)
		for _, r := range l.reports {
			if fault := c.faultIn(r, l, n); fault != "" {
				c.T.Errorf("%q, sent with the %s, %s: %v", l.text, l.circumstances, fault, l.reports)
				break
			}
			if r.tool != botrig.CheckMessage {
				calls[r.status]++
			}
		}
		if len(l.reports) == 0 {
			continue // each of its calls has failed the test already
		}
		last := l.reports[len(l.reports)-1]
		finally[last.status]++
		if last.status == "outcome_unknown" && c.Full {
			unknown[last.gatewayKnew]++
		} else if last.status == "outcome_unknown" {
			unknown[fmt.Sprintf("delivered=%t", n > 0)]++
		}
	}
	if len(copies) > 0 {
		c.T.Errorf("nobody sent these: %v", copies)
	}
	if finally["replied"] == 0 || calls["outcome_unknown"]+calls["not_delivered"]+calls[callLost] == 0 {
		c.T.Error("the campaign shows nothing unless some messages get through and some calls are hurt")
	}
	c.T.Logf("seed %d: %d messages, %d delivered\nmishaps: %v\nsends and asks: %v\nat the last check: %v\nstill unknown: %v",
		*campaignSeed, len(c.letters), len(c.Gateway.Deliveries()), c.struck, calls, finally, unknown)
}

// faultIn says how a report is at odds with the copies that were delivered.
func (c *campaign) faultIn(r deliveryReport, l *letter, copies int) string {
	undecided := r.gatewayKnew == gateway.Pending || r.gatewayKnew == "unknown-durability"
	switch {
	case copies > 1:
		return fmt.Sprintf("was delivered %d times", copies)
	case copies == 0 && slices.Contains([]string{"accepted", "observed", "replied"}, r.status):
		return "was called " + r.status + ", but never delivered"
	case copies == 1 && (r.status == "not_delivered" || r.status == callRefused && l.calls == 1):
		return "was called " + r.status + ", but delivered"
	case slices.ContainsFunc(l.reports, r.fallsBehind):
		return "moved back to " + r.status
	case c.Full && r.final && r.status == "outcome_unknown" && (copies == 1 || !undecided):
		return "stayed unknown, though the gateway could tell"
	}
	return ""
}

// fallsBehind reports whether r says less than a call that had ended before r began.
func (r deliveryReport) fallsBehind(earlier deliveryReport) bool {
	now, isStatus := progress[r.status]
	before := progress[earlier.status]
	// A send whose link broke says "unknown" without having seen the receipt.
	blind := r.tool != botrig.CheckMessage && r.status == "outcome_unknown"
	if r.partial {
		before = min(before, progress["accepted"])
	}
	return isStatus && !blind && earlier.ended.Before(r.began) && now < before
}
