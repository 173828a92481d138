package relay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

func TestRelayMailOnAFullDisk(t *testing.T) {
	t.Parallel()
	disk := machine.NewSmallDisk(t)
	r := newMailRelay(t, "--mail-dir", filepath.Join(disk.Dir, "mail"))
	b, token, id := r.start(), conformance.NewID(), conformance.NewID()
	content := conformance.RandomBytes(100_000)
	first, second := b.Store(content), b.Store(content)

	disk.Fill()
	b.Check().Want("507 disk_full")
	b.Begin(id, token, len(content)).Want("201 ok")
	b.Put(id, token, 0, content).Want("507 disk_full")
	b.WantIDs(first, second)

	r.kill()
	b.BaseURL = r.start().BaseURL
	b.WantContent(first, content)
	b.Claim(first, token).Want("204 ok")
	b.DeleteBy(first, token).Want("204 ok")

	// A part that half fits must give its space back.
	b.Begin(id, token, mailbox.PartSize).Want("201 ok")
	b.Put(id, token, 0, make([]byte, mailbox.PartSize)).Want("507 disk_full")
	b.WantIDs(second, b.Store(content))
	b.WantContent(second, content)
}

func TestRelayMailAfterAWriteThatBreaksOff(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	b, id := r.start(), conformance.NewID()
	content := conformance.RandomBytes(100_000)
	kept := b.Store(content)
	lift := machine.LimitFileSize(t, r.cmd.Process.Pid, 1000)
	b.Begin(id, id, len(content)).Want("201 ok")
	b.Put(id, id, 0, content).Want("503 not_writable")
	b.WantContent(kept, content)
	lift()
	b.WantIDs(kept, b.Store(content))
}

func TestRelayStreamsMail(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	r := newMailRelay(t)
	b, content := r.start(), conformance.RandomBytes(mailbox.MaxItemSize)
	for range mailbox.MaxBytes / mailbox.MaxItemSize {
		b.WantContent(b.Store(content), content)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.cmd.Process.Pid))
	harness.Must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(peak, &kibibytes)
	harness.Must(t, err)
	t.Logf("peak memory: %d KiB", kibibytes)
	if kibibytes >= 64<<10 {
		t.Error("the relay took 64 MiB or more")
	}
}
