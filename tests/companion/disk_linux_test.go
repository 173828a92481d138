package companion

import (
	"bufio"
	"os"
	"path/filepath"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

func TestFullDiskInTheVMStopsOnlyNewSends(t *testing.T) {
	t.Parallel()
	disk, b := machine.NewSmallDisk(t), botrig.Background{Bridge: botrig.SessionBridge(t)}
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"accepted":true}`)
	b.Companion.Stop()
	disk.Take(b.Path(".local"))
	free := disk.Fill()

	harness.Must(t, b.StartCompanion())
	b.OK(botrig.ReadBot, botrig.ForAda(), `{"message_count":1}`)
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"repeated":true}`)
	b.Fails(botrig.MessageBot, botrig.Numbered(2), machine.NoSpace, "delivered nothing")
	b.Fails(botrig.AskBot, botrig.Numbered(2), machine.NoSpace, "delivered nothing")
	// "Not delivered" would be a promise that the id is retired, which needs a write.
	b.Fails(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(3)), machine.NoSpace)
	b.Tap.StripSubprotocols(true)
	b.AnotherServer().Fails(botrig.MessageBot, botrig.ToAda("classic"), "could not record the send", "delivered nothing")
	b.WantNumbersDelivered(1)

	free()
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"repeated":true}`)
	b.OK(botrig.MessageBot, botrig.Numbered(2), `{"accepted":true}`)
	b.WantNumbersDelivered(1, 2)
}

func TestFullDiskUnderTheLeaseIsNamed(t *testing.T) {
	t.Parallel()
	disk, b := machine.NewSmallDisk(t), botrig.PairedVM(t, botrig.OurRelay)
	disk.Take(b.Path(".config"))
	free := disk.Fill()
	check.Exit(t, b.Command("start"), 1, machine.NoSpace)
	free()
	b.Report("start")
	b.WantServing()
}

func TestFullDiskOnTheWorkstationLeavesTheBridgeWorking(t *testing.T) {
	botrig.OnBothRelays(t, func(t *testing.T, b *botrig.Bridge) {
		disk := machine.NewSmallDisk(t)
		for _, dir := range []string{".config", ".local", "tmp"} {
			disk.Take(b.Home.Path(dir))
		}
		disk.Fill()
		b.WantConversation("hello")
		b.WantDelivered("ada: hello")
	})
}

func TestReceiptThatBreaksOffNeverSendsTwice(t *testing.T) {
	t.Parallel()
	b := botrig.Background{Bridge: botrig.SessionBridge(t)}
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"accepted":true}`)
	whole := uint64(len(b.Read(filepath.Join(botrig.StoredReceipts, botrig.NthRequestID(1)))))

	// A receipt is two lines of about one length: before the send, and after.
	lift := machine.LimitFileSize(t, b.Companion.PID(), whole/4)
	b.Fails(botrig.MessageBot, botrig.Numbered(2), "file too large", "delivered nothing")
	lift()
	machine.LimitFileSize(t, b.Companion.PID(), whole*3/4)
	b.OK(botrig.MessageBot, botrig.Numbered(3), `{"accepted":true}`)
	b.Companion.Kill()

	harness.Must(t, b.StartCompanion())
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"repeated":true}`)
	b.OK(botrig.MessageBot, botrig.Numbered(3), `{"repeated":true}`)
	b.OK(botrig.MessageBot, botrig.Numbered(2), `{"accepted":true}`)
	b.WantNumbersDelivered(1, 3, 2)
}

func TestTornReceiptStillBlocksItsID(t *testing.T) {
	t.Parallel()
	b := botrig.Background{Bridge: botrig.SessionBridge(t)}
	for n := range 3 {
		b.OK(botrig.MessageBot, botrig.Numbered(n), `{"accepted":true}`)
	}
	b.Companion.Kill()
	machine.Tear(t, b.Path(filepath.Join(botrig.StoredReceipts, botrig.NthRequestID(0))), 0)
	machine.Tear(t, b.Path(filepath.Join(botrig.StoredReceipts, botrig.NthRequestID(1))), 0.25)
	machine.Tear(t, b.Path(filepath.Join(botrig.StoredReceipts, "created")), 0.5)

	harness.Must(t, b.StartCompanion())
	for n := range 2 {
		check.Absent(t, "the refusal", b.Fails(botrig.MessageBot, botrig.Numbered(n), "receipt is damaged"), "delivered nothing")
		checked := b.OK(botrig.CheckMessage, botrig.ForAda("request_id", botrig.NthRequestID(n)), `{}`)
		check.Absent(t, "the check", checked.Text(), "not_delivered")
	}
	b.OK(botrig.MessageBot, botrig.Numbered(2), `{"repeated":true}`)
	b.OK(botrig.MessageBot, botrig.Numbered(3), `{"accepted":true}`)
	b.WantNumbersDelivered(0, 1, 2, 3)
}

func TestReadOnlyStateInTheVMStopsOnlySends(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	home, asUser := b.OrdinaryUser()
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
	allow := machine.ForbidWrites(t, home) // where the state directory is yet to be made
	check.Exit(t, harness.Run(t, start), 1, "companion.log", "permission denied")

	// In the foreground it needs no log.
	harness.Must(t, companion.Start())
	t.Cleanup(func() { companion.Process.Signal(os.Interrupt); companion.Wait() })
	harness.Eventually(t, "the companion to serve", func() bool { return !b.Call("grok_list_bots", nil).IsError })
	b.Fails(botrig.MessageBot, botrig.Numbered(1), "permission denied", "delivered nothing")
	b.OK(botrig.ReadBot, botrig.ForAda(), `{"message_count":0}`)

	allow()
	b.OK(botrig.MessageBot, botrig.Numbered(1), `{"accepted":true}`)
	b.OK(botrig.ReadBot, botrig.ForAda(), `{"message_count":1}`)
}
