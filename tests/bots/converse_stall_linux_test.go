package bots

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func wantStatus(d botrig.Dialogue, n int, status string) {
	d.T.Helper()
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(n))).Has(harness.Object{"status": status})
}

func receiptFile(n int) string { return path.Join(botrig.StoredReceipts, botrig.NthRequestID(n)) }

// version1Receipt is the first stored form of a receipt of now. Without a
// textHash, it is that of an id that a check has retired.
func version1Receipt(n int, textHash, status string) string {
	return fmt.Sprintf("\n"+`{"id":%q,"bot_id":"ada","text_hash":%q,"at":%q,"status":%q}`,
		botrig.NthRequestID(n), textHash, time.Now().UTC().Format(time.RFC3339Nano), status)
}

var someTextHash = fmt.Sprintf("sha256:%x", sha256.Sum256(nil))

// leaveInDoubt makes a send that is lost, with nothing to tell the companion so.
func leaveInDoubt(d botrig.Dialogue, n int) {
	d.T.Helper()
	d.Gateway.SetFault(gateway.Send, gateway.Fault{Drop: true, Times: 1})
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{Status: 500})
	d.Fails(botrig.MessageBot, botrig.Numbered(n), "outcome is unknown")
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{})
}

func TestStalledSendStaysUnknownThroughARestart(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{botrig.MessageBot, botrig.AskBot} {
		t.Run(tool, func(t *testing.T) {
			d := fullDialogue(t)
			arrived, admit := d.Gateway.Stall(gateway.Fault{Wait: t.Context().Done(), Drop: true})
			sent := d.CallLater(t.Context(), tool, botrig.Numbered(1))
			<-arrived
			d.RestartCompanion()
			wantStatus(d, 1, "outcome_unknown")
			d.Fails(botrig.MessageBot, botrig.Numbered(1), "outcome is unknown")
			d.AgeReceipts(time.Minute)
			wantStatus(d, 1, "outcome_unknown")

			d.Gateway.SetReply(func(gateway.Delivery) string { return "at last" })
			admit()
			wantStatus(d, 1, "replied")
			check.Absent(t, "the first answer", (<-sent).Text(), "not delivered", "not_delivered")
			d.OK(botrig.MessageBot, botrig.Numbered(1), `{"repeated":true}`)
			d.WantNumbersDelivered(1)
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
			d.Fails(botrig.MessageBot, botrig.Numbered(1), "outcome is unknown")
			wantStatus(d, 1, "outcome_unknown")
			d.AgeReceipts(30 * time.Second)
			wantStatus(d, 1, "outcome_unknown")
			admit()
			wantStatus(d, 1, "observed")
			d.WantNumbersDelivered(1)
		})
	}
}

func TestLostSendIsNotDeliveredOnceItCannotArrive(t *testing.T) {
	t.Parallel()
	losses := map[string]func(botrig.Dialogue){
		"new receipt": func(d botrig.Dialogue) { leaveInDoubt(d, 1) },
		"version 1 receipt": func(d botrig.Dialogue) {
			receipt := version1Receipt(1, someTextHash, "outcome_unknown")
			d.RestartCompanion(func() { botrig.Background{Bridge: d.Bridge}.Write(receiptFile(1), receipt) })
		},
	}
	proofs := map[string]func(botrig.Dialogue){
		"old enough": func(d botrig.Dialogue) {
			for _, tooYoung := range []time.Duration{-time.Hour, time.Minute} {
				d.AgeReceipts(tooYoung)
				wantStatus(d, 1, "outcome_unknown")
			}
			d.AgeReceipts(76 * time.Second)
		},
		"rejected": func(d botrig.Dialogue) {
			d.Gateway.SetAcceptance("ada", botrig.NthRequestID(1), gateway.Rejected)
		},
	}
	for receipt, lose := range losses {
		for proof, prove := range proofs {
			t.Run(receipt+", "+proof, func(t *testing.T) {
				d := fullDialogue(t)
				lose(d)
				wantStatus(d, 1, "outcome_unknown")
				prove(d)
				wantStatus(d, 1, "not_delivered")
				d.RestartCompanion(d.Gateway.ForgetAcceptances)
				wantStatus(d, 1, "not_delivered")
				d.WantDelivered()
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
		d.Fails(botrig.MessageBot, botrig.Numbered(n), "outcome is unknown")
	}
	d.Gateway.SetFault(gateway.Acceptance, gateway.Fault{})
	for n := range statuses {
		wantStatus(d, n, "not_delivered")
	}
}

func TestAgeAndANewGatewayProveNothingWithoutNotFound(t *testing.T) {
	d := fullDialogue(t)
	leaveInDoubt(d, 1)
	harness.Must(t, d.Gateway.Restart())
	d.AgeReceipts(time.Hour)
	for _, answer := range []gateway.Fault{
		{Status: 404},
		{Body: `{"outcome":"unknown-durability"}`},
		{Body: `{"outcome":"something new"}`},
		{Body: `{"outcome":"found","record":{"status":"pending","agentId":"ada"}}`},
		{Body: `{"outcome":"found","record":{"status":"rejected","agentId":"bob"}}`},
	} {
		d.Gateway.SetFault(gateway.Acceptance, answer)
		wantStatus(d, 1, "outcome_unknown")
	}
}

// A service behind the gateway can hold a request through the gateway's restart.
func TestGatewayRestartProvesNothing(t *testing.T) {
	d := fullDialogue(t)
	leaveInDoubt(d, 1)
	harness.Must(t, d.Gateway.Restart())
	wantStatus(d, 1, "outcome_unknown")
	d.RestartCompanion()
	wantStatus(d, 1, "outcome_unknown")
}

func TestOurTextInTheTranscriptIsNeverCalledUndelivered(t *testing.T) {
	d := fullDialogue(t)
	leaveInDoubt(d, 1)
	d.Gateway.Type("ada", botrig.Numbered(1)["message"].(string)) // as a gateway without nonces shows it
	d.AgeReceipts(time.Hour)
	wantStatus(d, 1, "outcome_unknown")
}

func TestAcceptedIsFinalWhenChecksRace(t *testing.T) {
	t.Parallel()
	for _, slowAt := range []string{gateway.Acceptance, gateway.Tail} {
		for _, stale := range []string{"not found", gateway.Rejected} {
			t.Run(stale+" held at "+slowAt, func(t *testing.T) {
				d, id := fullDialogue(t), botrig.NthRequestID(1)
				leaveInDoubt(d, 1)
				d.AgeReceipts(time.Hour)
				if stale == gateway.Rejected {
					d.Gateway.SetAcceptance("ada", id, stale)
				}
				arrived, release := d.Gateway.Hold(slowAt, true)
				slow := d.Begin(botrig.CheckMessage, botrig.ForAda("request_id", id))
				<-arrived
				d.Gateway.SetFault(slowAt, gateway.Fault{})
				d.Gateway.SetAcceptance("ada", id, gateway.Accepted)
				wantStatus(d, 1, "accepted")
				release()
				slow().Has(harness.Object{"status": "accepted"})

				d.Gateway.SetAcceptance("ada", id, gateway.Rejected)
				wantStatus(d, 1, "accepted")
				d.RestartCompanion()
				wantStatus(d, 1, "accepted")
				d.OK(botrig.MessageBot, botrig.Numbered(1), `{"repeated":true}`)
			})
		}
	}
}

func TestDamagedReceiptBlocksItsIDWhateverTheGatewaySays(t *testing.T) {
	d := fullDialogue(t)
	vm := botrig.Background{Bridge: d.Bridge}
	damaged := []string{
		"", "\x00\x00\x00\x00", "null", "{}",
		version1Receipt(4, someTextHash, "accepted")[:90],
		version1Receipt(5, someTextHash, "acceptec"),
		version1Receipt(99, someTextHash, "not_delivered"), // another id's
	}
	d.RestartCompanion(func() {
		longAgo := time.Now().Add(-time.Hour)
		for n, content := range damaged {
			vm.Write(receiptFile(n), content)
			harness.Must(t, os.Chtimes(vm.Path(receiptFile(n)), longAgo, longAgo))
		}
		harness.Must(t, d.Gateway.Restart())
	})
	refused := func() {
		t.Helper()
		for n := range damaged {
			d.Fails(botrig.MessageBot, botrig.Numbered(n), "[REQUEST_ID_")
			d.Fails(botrig.AskBot, botrig.Numbered(n), "[REQUEST_ID_")
		}
	}
	refused()
	for n := range damaged {
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(n)))
	}
	d.RestartCompanion()
	refused()
	d.WantDelivered()
}

func TestChecksOfNoBotLeaveNoReceipt(t *testing.T) {
	t.Parallel()
	for _, flags := range [][]string{nil, {"--read-only"}, {"--bot", "ada", "--bot", "nobody"}} {
		t.Run(fmt.Sprint(flags), func(t *testing.T) {
			t.Parallel()
			d := botrig.NewDialogue(t, gateway.Full, flags...)
			for n, id := range []string{"nobody", "Ada", "room"} {
				check := harness.Object{"bot_id": id, "request_id": botrig.NthRequestID(n)}
				d.Fails(botrig.CheckMessage, check, "[BOT_NOT_FOUND]")
				if _, err := os.Stat(path.Join(d.VM, receiptFile(n))); err == nil {
					t.Errorf("a check of %q left a receipt", id)
				}
			}
			harness.Must(t, d.StartCompanion("--reset"))
			d.OK(botrig.MessageBot, botrig.Numbered(0), `{"accepted":true}`)
		})
	}
}

func TestRetiredIDsNeverBlockASend(t *testing.T) {
	harness.WithoutRace(t)
	const limit = 10_000
	d := fullDialogue(t)
	vm := botrig.Background{Bridge: d.Bridge}
	d.RestartCompanion(func() {
		for n := range limit - 1 {
			vm.Write(receiptFile(n), version1Receipt(n, someTextHash, "accepted"))
		}
		vm.Write(receiptFile(limit), version1Receipt(limit, "", "not_delivered"))
	})
	wantStatus(d, limit+1, "not_delivered")
	d.OK(botrig.MessageBot, botrig.Numbered(limit+2), `{"accepted":true}`)
	d.Fails(botrig.MessageBot, botrig.Numbered(limit+3), "[RECEIPTS_FULL]", "delivered nothing")
	d.Fails(botrig.MessageBot, botrig.Numbered(limit), "[REQUEST_ID_RETIRED]")
	d.Fails(botrig.MessageBot, botrig.Numbered(limit+1), "[REQUEST_ID_RETIRED]")
	d.WantNumbersDelivered(limit + 2)
}
