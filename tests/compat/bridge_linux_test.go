package compat

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// fixtureMaster is the token from which the fixture's bearer was derived.
const fixtureMaster = "made-up-master-AAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func TestVersion1PairingStillConnects(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]botrig.RelayKind{"session": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.Background{Bridge: botrig.UnpairedBridge(t)}
			b.Tap.StripSubprotocols(kind == botrig.ClassicRelay)
			b.Master = fixtureMaster
			harness.Must(t, b.StartRelay())
			pairing := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(fixture.Version1(t, "bridge.json"), strings.TrimPrefix(b.Tap.URL(), "http://"))
			b.Home.WriteFile(harness.PairingFile, pairing)
			b.Write(harness.PairingFile, pairing)

			harness.Must(t, b.StartCompanion())
			b.Client = b.Home.Serve(harness.Options{})
			b.OK("grok_bridge_status", nil, `{"state":"connected","link_mode":"`+name+`"}`)
			b.OK(botrig.MessageBot, botrig.ToAda("hello"), `{"accepted":true}`)
			b.WantDelivered("ada: hello")
		})
	}
}

func TestVersion1RestrictionsStillHold(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	file := fixture.Version1(t, "restrictions.json")
	b.Write(botrig.RestrictionsFile, file)
	want := check.ParsedObject(t, file)
	delete(want, "version")
	for _, command := range []string{"start", "restart"} {
		if got := b.Report(command).Restrictions; !holdsAll(check.ParsedObject(t, string(got)), want) {
			t.Errorf("after %s the restrictions are %s, want %v", command, got, want)
		}
	}
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)
	b.Fails(botrig.ReadBot, harness.Object{"bot_id": "bob"}, "[BOT_NOT_FOUND]")
	b.Fails(botrig.MessageBot, botrig.ToAda("hello"), "[NOT_PERMITTED]", "read-only")
	b.WantDelivered()
}

func TestVersion1ReceiptsStillPreventASecondDelivery(t *testing.T) {
	t.Parallel()
	ledger := path.Dir(botrig.StoredReceipts)
	delivered, retired, inDoubt := botrig.NthRequestID(1), botrig.NthRequestID(2), botrig.NthRequestID(3)

	// On this gateway, only the receipt's place in the transcript tells its
	// message from an earlier one in the same words.
	d := botrig.NewDialogue(t, gateway.Minimal)
	for _, reply := range []string{"to the earlier one", "to the recorded one"} {
		d.Gateway.SetScript(func(turn *gateway.Turn) {
			turn.Start()
			turn.Say(reply)
		})
		d.Do(botrig.AskBot, botrig.ToAda("delivered")).Says(reply)
	}
	d.Companion.Stop()
	vm := botrig.Background{Bridge: d.Bridge}
	harness.Must(t, os.RemoveAll(vm.Path(ledger)))
	files := fixture.Version1Files(t, "receipts")
	for name, content := range files {
		vm.Write(path.Join(ledger, name), content)
	}
	harness.Must(t, d.StartCompanion())

	var want []any
	for _, id := range []string{inDoubt, retired, delivered} {
		lines := strings.Fields(files["v1/"+id])
		last := check.ParsedObject(t, lines[len(lines)-1])
		want = append(want, harness.Object{"request_id": id, "at": last["at"], "status": last["status"]})
	}
	if got := d.Do(botrig.CheckMessage, botrig.ForAda()).Has(harness.Object{"since": files["v1/created"]}).Fields["receipts"]; !holdsAll(got, want) {
		t.Errorf("the receipts are %v, want %v", got, want)
	}

	d.Do(botrig.MessageBot, botrig.ForAda("message", "delivered", "request_id", delivered)).Has(harness.Object{"accepted": true, "repeated": true})
	d.Do(botrig.CheckMessage, botrig.ForAda("request_id", delivered)).Says("to the recorded one")
	d.Fails(botrig.MessageBot, botrig.ForAda("message", "other words", "request_id", delivered), "[REQUEST_ID_CONFLICT]")
	d.Fails(botrig.MessageBot, botrig.ForAda("message", "late", "request_id", retired), "[REQUEST_ID_RETIRED]")
	d.Fails(botrig.MessageBot, botrig.ForAda("message", "in doubt", "request_id", inDoubt), "[UNAVAILABLE]", "outcome is unknown")
	d.WantDelivered("ada: delivered", "ada: delivered")
}
