package tests

import (
	"bufio"
	"os"
	"path/filepath"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const storedReceipts = ".local/state/codex-grok-mcp/receipts/v1"

// numbered is a send whose text goes with its request id.
func numbered(n int) harness.Object {
	return forAda("message", nthRequestID(n), "request_id", nthRequestID(n))
}

func (b *bridged) wantNumbersDelivered(numbers ...int) {
	b.t.Helper()
	var want []string
	for _, n := range numbers {
		want = append(want, "ada: "+nthRequestID(n))
	}
	b.wantDelivered(want...)
}

func TestFullDiskInTheVMStopsOnlyNewSends(t *testing.T) {
	t.Parallel()
	disk, b := newSmallDisk(t), background{sessionBridge(t)}
	b.ok(messageBot, numbered(1), `{"accepted":true}`)
	b.Companion.Stop()
	disk.take(b.path(".local"))
	free := disk.fill()

	harness.Must(t, b.StartCompanion())
	b.ok(readBot, forAda(), `{"message_count":1}`)
	b.ok(messageBot, numbered(1), `{"repeated":true}`)
	b.fails(messageBot, numbered(2), noSpace, "delivered nothing")
	b.fails(askBot, numbered(2), noSpace, "delivered nothing")
	// "Not delivered" would be a promise that the id is retired, which needs a write.
	b.fails(checkMessage, forAda("request_id", nthRequestID(3)), noSpace)
	b.Tap.StripSubprotocols(true)
	b.anotherServer().fails(messageBot, toAda("classic"), "could not record the send", "delivered nothing")
	b.wantNumbersDelivered(1)

	free()
	b.ok(messageBot, numbered(1), `{"repeated":true}`)
	b.ok(messageBot, numbered(2), `{"accepted":true}`)
	b.wantNumbersDelivered(1, 2)
}

func TestFullDiskUnderTheLeaseIsNamed(t *testing.T) {
	t.Parallel()
	disk, b := newSmallDisk(t), pairedVM(t, ourRelay)
	disk.take(b.path(".config"))
	free := disk.fill()
	wantExit(t, b.command("start"), 1, noSpace)
	free()
	b.report("start")
	b.wantServing()
}

func TestFullDiskOnTheWorkstationLeavesTheBridgeWorking(t *testing.T) {
	onBothRelays(t, func(t *testing.T, b *bridged) {
		disk := newSmallDisk(t)
		for _, dir := range []string{".config", ".local", "tmp"} {
			disk.take(b.home.Path(dir))
		}
		disk.fill()
		b.wantConversation("hello")
		b.wantDelivered("ada: hello")
	})
}

func TestReceiptThatBreaksOffNeverSendsTwice(t *testing.T) {
	t.Parallel()
	b := background{sessionBridge(t)}
	b.ok(messageBot, numbered(1), `{"accepted":true}`)
	whole := uint64(len(b.read(filepath.Join(storedReceipts, nthRequestID(1)))))

	// A receipt is two lines of about one length: before the send, and after.
	lift := limitFileSize(t, b.Companion.PID(), whole/4)
	b.fails(messageBot, numbered(2), "file too large", "delivered nothing")
	lift()
	limitFileSize(t, b.Companion.PID(), whole*3/4)
	b.ok(messageBot, numbered(3), `{"accepted":true}`)
	b.Companion.Kill()

	harness.Must(t, b.StartCompanion())
	b.ok(messageBot, numbered(1), `{"repeated":true}`)
	b.ok(messageBot, numbered(3), `{"repeated":true}`)
	b.ok(messageBot, numbered(2), `{"accepted":true}`)
	b.wantNumbersDelivered(1, 3, 2)
}

func TestTornReceiptStillBlocksItsID(t *testing.T) {
	t.Parallel()
	b := background{sessionBridge(t)}
	for n := range 3 {
		b.ok(messageBot, numbered(n), `{"accepted":true}`)
	}
	b.Companion.Kill()
	tear(t, b.path(filepath.Join(storedReceipts, nthRequestID(0))), 0)
	tear(t, b.path(filepath.Join(storedReceipts, nthRequestID(1))), 0.25)
	tear(t, b.path(filepath.Join(storedReceipts, "created")), 0.5)

	harness.Must(t, b.StartCompanion())
	for n := range 2 {
		wantAbsent(t, "the refusal", b.fails(messageBot, numbered(n), "receipt is damaged"), "delivered nothing")
		check := b.ok(checkMessage, forAda("request_id", nthRequestID(n)), `{}`)
		wantAbsent(t, "the check", check.Text(), "not_delivered")
	}
	b.ok(messageBot, numbered(2), `{"repeated":true}`)
	b.ok(messageBot, numbered(3), `{"accepted":true}`)
	b.wantNumbersDelivered(0, 1, 2, 3)
}

func TestReadOnlyStateInTheVMStopsOnlySends(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	home, asUser := ordinaryUser(b)
	gateway := asUser("codex-grok-mcp/tests/internal/standin/gateway/serve")
	input, err := gateway.StdinPipe()
	harness.Must(t, err)
	output, err := gateway.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, gateway.Start())
	t.Cleanup(func() { input.Close(); gateway.Wait() })
	_, err = bufio.NewReader(output).ReadString('\n')
	harness.Must(t, err)

	start, companion := asUser(harness.Companion, "start"), asUser(harness.Companion, "run")
	allow := forbidWrites(t, home) // where the state directory is yet to be made
	wantExit(t, harness.Run(t, start), 1, "companion.log", "permission denied")

	// In the foreground it needs no log.
	harness.Must(t, companion.Start())
	t.Cleanup(func() { companion.Process.Signal(os.Interrupt); companion.Wait() })
	harness.Eventually(t, "the companion to serve", func() bool { return !b.call("grok_list_bots", nil).IsError })
	b.fails(messageBot, numbered(1), "permission denied", "delivered nothing")
	b.ok(readBot, forAda(), `{"message_count":0}`)

	allow()
	b.ok(messageBot, numbered(1), `{"accepted":true}`)
	b.ok(readBot, forAda(), `{"message_count":1}`)
}
