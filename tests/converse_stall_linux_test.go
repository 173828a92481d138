package tests

// These tests are about sends whose outcome is in doubt. "Not delivered" invites
// a second send, so it may be said only when the first can no longer arrive.

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func (d dialogue) wantStatus(n int, status string) {
	d.t.Helper()
	d.do(checkMessage, forAda("request_id", nthRequestID(n))).has(harness.Object{"status": status})
}

func receiptFile(n int) string { return path.Join(storedReceipts, nthRequestID(n)) }

// version1Receipt is the first stored form of a receipt of now. Without a
// textHash, it is that of an id that a check has retired.
func version1Receipt(n int, textHash, status string) string {
	return fmt.Sprintf("\n"+`{"id":%q,"bot_id":"ada","text_hash":%q,"at":%q,"status":%q}`,
		nthRequestID(n), textHash, time.Now().UTC().Format(time.RFC3339Nano), status)
}

var someTextHash = fmt.Sprintf("sha256:%x", sha256.Sum256(nil))

// leaveInDoubt makes a send that is lost, with nothing to tell the companion so.
func (d dialogue) leaveInDoubt(n int) {
	d.t.Helper()
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Drop: true, Times: 1})
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Status: 500})
	d.fails(messageBot, numbered(n), "outcome is unknown")
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{})
}

func TestStalledSendStaysUnknownThroughARestart(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{messageBot, askBot} {
		t.Run(tool, func(t *testing.T) {
			d := fullDialogue(t)
			arrived, admit := d.Gateway.Stall(gateway.Fault{Wait: t.Context().Done(), Drop: true})
			sent := d.callLater(t.Context(), tool, numbered(1))
			<-arrived
			d.restartCompanion()
			d.wantStatus(1, "outcome_unknown")
			d.fails(messageBot, numbered(1), "outcome is unknown")
			d.ageReceipts(time.Minute)
			d.wantStatus(1, "outcome_unknown")

			d.Gateway.SetReply(func(gateway.Delivery) string { return "at last" })
			admit()
			d.wantStatus(1, "replied")
			wantAbsent(t, "the first answer", (<-sent).Text(), "not delivered", "not_delivered")
			d.ok(messageBot, numbered(1), `{"repeated":true}`)
			d.wantNumbersDelivered(1)
		})
	}
}

func TestSendStaysUnknownWhenOnlyItsConnectionFailed(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]gateway.Fault{
		"dropped": {Drop: true},
		"502":     {Status: 502, Body: "<html>Bad Gateway</html>"},
		"202":     {Status: 202, Body: `{"queued":true}`},
		"503":     {Status: 503},
		"504":     {Status: 504},
	} {
		t.Run(name, func(t *testing.T) {
			d := fullDialogue(t)
			_, admit := d.Gateway.Stall(answer)
			d.fails(messageBot, numbered(1), "outcome is unknown")
			d.wantStatus(1, "outcome_unknown")
			d.ageReceipts(30 * time.Second)
			d.wantStatus(1, "outcome_unknown")
			admit()
			d.wantStatus(1, "observed")
			d.wantNumbersDelivered(1)
		})
	}
}

func TestLostSendIsNotDeliveredOnceItCannotArrive(t *testing.T) {
	t.Parallel()
	losses := map[string]func(dialogue){
		"new receipt": func(d dialogue) { d.leaveInDoubt(1) },
		"version 1 receipt": func(d dialogue) {
			receipt := version1Receipt(1, someTextHash, "outcome_unknown")
			d.restartCompanion(func() { background{d.bridged}.write(receiptFile(1), receipt) })
		},
	}
	proofs := map[string]func(dialogue){
		"old enough": func(d dialogue) {
			for _, tooYoung := range []time.Duration{-time.Hour, time.Minute} {
				d.ageReceipts(tooYoung)
				d.wantStatus(1, "outcome_unknown")
			}
			d.ageReceipts(76 * time.Second)
		},
		"rejected": func(d dialogue) {
			d.Gateway.SetAcceptance("ada", nthRequestID(1), gateway.Rejected)
		},
	}
	for receipt, lose := range losses {
		for proof, prove := range proofs {
			t.Run(receipt+", "+proof, func(t *testing.T) {
				d := fullDialogue(t)
				lose(d)
				d.wantStatus(1, "outcome_unknown")
				prove(d)
				d.wantStatus(1, "not_delivered")
				d.restartCompanion(d.Gateway.ForgetAcceptances)
				d.wantStatus(1, "not_delivered")
				d.wantDelivered()
			})
		}
	}
}

func TestSendThatTheGatewayItselfFailedNeedsOnlyAMoment(t *testing.T) {
	d := fullDialogue(t)
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Status: 500})
	statuses := []int{400, 409, 500}
	for n, status := range statuses {
		d.Gateway.SetFault(gateway.Send, gateway.Fault{Status: status})
		d.fails(messageBot, numbered(n), "outcome is unknown")
	}
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{})
	for n := range statuses {
		d.wantStatus(n, "not_delivered")
	}
}

func TestAgeAndANewGatewayProveNothingWithoutNotFound(t *testing.T) {
	d := fullDialogue(t)
	d.leaveInDoubt(1)
	harness.Must(t, d.Gateway.Restart())
	d.ageReceipts(time.Hour)
	for _, answer := range []gateway.Fault{
		{Status: 404},
		{Body: `{"outcome":"unknown-durability"}`},
		{Body: `{"outcome":"something new"}`},
		{Body: `{"outcome":"found","record":{"status":"pending","agentId":"ada"}}`},
		{Body: `{"outcome":"found","record":{"status":"rejected","agentId":"bob"}}`},
	} {
		d.Gateway.SetFault(gateway.Acceptance, answer)
		d.wantStatus(1, "outcome_unknown")
	}
}

// A service behind the gateway can hold a request through the gateway's restart.
func TestGatewayRestartProvesNothing(t *testing.T) {
	d := fullDialogue(t)
	d.leaveInDoubt(1)
	harness.Must(t, d.Gateway.Restart())
	d.wantStatus(1, "outcome_unknown")
	d.restartCompanion()
	d.wantStatus(1, "outcome_unknown")
}

func TestOurTextInTheTranscriptIsNeverCalledUndelivered(t *testing.T) {
	d := fullDialogue(t)
	d.leaveInDoubt(1)
	d.Gateway.Type("ada", numbered(1)["message"].(string)) // as a gateway without nonces shows it
	d.ageReceipts(time.Hour)
	d.wantStatus(1, "outcome_unknown")
}

func TestAcceptedIsFinalWhenChecksRace(t *testing.T) {
	t.Parallel()
	for _, slowAt := range []string{gateway.Acceptance, gateway.Tail} {
		for _, stale := range []string{"not found", gateway.Rejected} {
			t.Run(stale+" held at "+slowAt, func(t *testing.T) {
				d, id := fullDialogue(t), nthRequestID(1)
				d.leaveInDoubt(1)
				d.ageReceipts(time.Hour)
				if stale == gateway.Rejected {
					d.Gateway.SetAcceptance("ada", id, stale)
				}
				arrived, release := d.Gateway.Hold(slowAt, true)
				slow := d.begin(checkMessage, forAda("request_id", id))
				<-arrived
				d.Gateway.SetFault(slowAt, gateway.Fault{})
				d.Gateway.SetAcceptance("ada", id, gateway.Accepted)
				d.wantStatus(1, "accepted")
				release()
				slow().has(harness.Object{"status": "accepted"})

				d.Gateway.SetAcceptance("ada", id, gateway.Rejected)
				d.wantStatus(1, "accepted")
				d.restartCompanion()
				d.wantStatus(1, "accepted")
				d.ok(messageBot, numbered(1), `{"repeated":true}`)
			})
		}
	}
}

func TestDamagedReceiptBlocksItsIDWhateverTheGatewaySays(t *testing.T) {
	d := fullDialogue(t)
	vm := background{d.bridged}
	damaged := []string{
		"", "\x00\x00\x00\x00", "null", "{}",
		version1Receipt(4, someTextHash, "accepted")[:90],
		version1Receipt(5, someTextHash, "acceptec"),
		version1Receipt(99, someTextHash, "not_delivered"), // another id's
	}
	d.restartCompanion(func() {
		longAgo := time.Now().Add(-time.Hour)
		for n, content := range damaged {
			vm.write(receiptFile(n), content)
			harness.Must(t, os.Chtimes(vm.path(receiptFile(n)), longAgo, longAgo))
		}
		harness.Must(t, d.Gateway.Restart())
	})
	refused := func() {
		t.Helper()
		for n := range damaged {
			d.fails(messageBot, numbered(n), "[REQUEST_ID_")
			d.fails(askBot, numbered(n), "[REQUEST_ID_")
		}
	}
	refused()
	for n := range damaged {
		d.do(checkMessage, forAda("request_id", nthRequestID(n)))
	}
	d.restartCompanion()
	refused()
	d.wantDelivered()
}

func TestChecksOfNoBotLeaveNoReceipt(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--read-only"}, {"--bot", "ada", "--bot", "nobody"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			d := newDialogue(t, gateway.Full, flags...)
			for n, id := range []string{"nobody", "Ada", "room"} {
				check := harness.Object{"bot_id": id, "request_id": nthRequestID(n)}
				d.fails(checkMessage, check, "[BOT_NOT_FOUND]")
				if _, err := os.Stat(path.Join(d.VM, receiptFile(n))); err == nil {
					t.Errorf("a check of %q left a receipt", id)
				}
			}
			harness.Must(t, d.StartCompanion("--reset"))
			d.ok(messageBot, numbered(0), `{"accepted":true}`)
		})
	}
}

func TestRetiredIDsNeverBlockASend(t *testing.T) {
	const limit = 10_000
	d := fullDialogue(t)
	vm := background{d.bridged}
	d.restartCompanion(func() {
		for n := range limit - 1 {
			vm.write(receiptFile(n), version1Receipt(n, someTextHash, "accepted"))
		}
		vm.write(receiptFile(limit), version1Receipt(limit, "", "not_delivered"))
	})
	d.wantStatus(limit+1, "not_delivered")
	d.ok(messageBot, numbered(limit+2), `{"accepted":true}`)
	d.fails(messageBot, numbered(limit+3), "[RECEIPTS_FULL]", "delivered nothing")
	d.fails(messageBot, numbered(limit), "[REQUEST_ID_RETIRED]")
	d.fails(messageBot, numbered(limit+1), "[REQUEST_ID_RETIRED]")
	d.wantNumbersDelivered(limit + 2)
}
