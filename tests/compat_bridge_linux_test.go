package tests

import (
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// fixtureMaster is the token from which the fixture's bearer was derived.
const fixtureMaster = "made-up-master-AAAAAAAAAAAAAAAAAAAAAAAAAAAA"

func TestVersion1PairingStillConnects(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]relayKind{"session": ourRelay, "classic": classicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := background{unpairedBridge(t)}
			b.Tap.StripSubprotocols(kind == classicRelay)
			b.Master = fixtureMaster
			harness.Must(t, b.StartRelay())
			pairing := regexp.MustCompile(`127\.0\.0\.1:\d+`).ReplaceAllString(version1(t, "bridge.json"), strings.TrimPrefix(b.Tap.URL(), "http://"))
			b.home.WriteFile(harness.PairingFile, pairing)
			b.write(harness.PairingFile, pairing)

			harness.Must(t, b.StartCompanion())
			b.client = b.home.Serve(harness.Options{})
			b.ok("grok_bridge_status", nil, `{"state":"connected","link_mode":"`+name+`"}`)
			b.ok(messageBot, toAda("hello"), `{"accepted":true}`)
			b.wantDelivered("ada: hello")
		})
	}
}

func TestVersion1RestrictionsStillHold(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	file := version1(t, "restrictions.json")
	b.write(restrictionsFile, file)
	want := parsedObject(t, file)
	delete(want, "version")
	for _, command := range []string{"start", "restart"} {
		if got := b.report(command).Restrictions; !holdsAll(parsedObject(t, string(got)), want) {
			t.Errorf("after %s the restrictions are %s, want %v", command, got, want)
		}
	}
	b.ok("grok_list_bots", nil, `{"bot_count":1}`)
	b.fails(readBot, harness.Object{"bot_id": "bob"}, "[BOT_NOT_FOUND]")
	b.fails(messageBot, toAda("hello"), "[NOT_PERMITTED]", "read-only")
	b.wantDelivered()
}

func TestVersion1ReceiptsStillPreventASecondDelivery(t *testing.T) {
	t.Parallel()
	ledger := path.Dir(storedReceipts)
	delivered, retired, inDoubt := nthRequestID(1), nthRequestID(2), nthRequestID(3)

	// On this gateway, only the receipt's place in the transcript tells its
	// message from an earlier one in the same words.
	d := newDialogue(t, gateway.Minimal)
	for _, reply := range []string{"to the earlier one", "to the recorded one"} {
		d.Gateway.SetScript(func(turn *gateway.Turn) {
			turn.Start()
			turn.Say(reply)
		})
		d.do(askBot, toAda("delivered")).says(reply)
	}
	d.Companion.Stop()
	vm := background{d.bridged}
	harness.Must(t, os.RemoveAll(vm.path(ledger)))
	files := version1Files(t, "receipts")
	for name, content := range files {
		vm.write(path.Join(ledger, name), content)
	}
	harness.Must(t, d.StartCompanion())

	var want []any
	for _, id := range []string{inDoubt, retired, delivered} {
		lines := strings.Fields(files["v1/"+id])
		last := parsedObject(t, lines[len(lines)-1])
		want = append(want, harness.Object{"request_id": id, "at": last["at"], "status": last["status"]})
	}
	if got := d.do(checkMessage, forAda()).has(harness.Object{"since": files["v1/created"]}).fields["receipts"]; !holdsAll(got, want) {
		t.Errorf("the receipts are %v, want %v", got, want)
	}

	d.do(messageBot, forAda("message", "delivered", "request_id", delivered)).has(harness.Object{"accepted": true, "repeated": true})
	d.do(checkMessage, forAda("request_id", delivered)).says("to the recorded one")
	d.fails(messageBot, forAda("message", "other words", "request_id", delivered), "[REQUEST_ID_CONFLICT]")
	d.fails(messageBot, forAda("message", "late", "request_id", retired), "[REQUEST_ID_RETIRED]")
	d.fails(messageBot, forAda("message", "in doubt", "request_id", inDoubt), "[UNAVAILABLE]", "outcome is unknown")
	d.wantDelivered("ada: delivered", "ada: delivered")
}
