package mail

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/source"
)

func TestPrintedReplyCommandWorksAsItIs(t *testing.T) {
	m := botrig.NewMailRig(t)
	// The inbox may be installed under any name.
	odd := filepath.Join(m.VM, "it's $HOME", "codex-grok-inbox")
	harness.Must(t, os.Rename(filepath.Dir(m.InboxPath()), filepath.Dir(odd)))
	inShell := func(line string) harness.Outcome {
		cmd := exec.Command("/bin/sh", "-c", line)
		cmd.Env = m.Inbox().Env
		return harness.Run(t, cmd)
	}
	id := m.Send("Go.")
	commands := check.FirstGroups(`(?m)^  (.*)$`, inShell(harness.ShellQuote(odd)+" take scout").Stdout)
	check.Exit(t, inShell(commands[0]+" <<'END'\n--a $line\nand another\nEND"), 0)
	check.Exit(t, inShell(commands[1]), 0, "There is no mail.")
	m.WantStatus(id, "replied", "--a $line\nand another\n")
}

func TestOneOfSeveralRacingRunsGetsTheMessage(t *testing.T) {
	m := botrig.NewMailRig(t)
	// The second inbox shares no state with the first.
	other := harness.Rig{VM: harness.NewHome(t).Dir, Gateway: m.Gateway}
	harness.Must(t, os.Symlink(filepath.Join(m.VM, ".config"), filepath.Join(other.VM, ".config")))
	harness.Must(t, other.InstallInbox())
	want := []string{m.Send("a"), m.Send("b"), m.Send("c")}
	taken := make([]string, 8)
	var runs sync.WaitGroup
	for i := range taken {
		runs.Go(func() {
			letter, err := []*harness.Rig{m.Rig, &other}[i%2].Take(botrig.MailBot)
			if taken[i] = letter.ID; err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	if taken = slices.DeleteFunc(taken, func(id string) bool { return id == "" }); !slices.Equal(slices.Sorted(slices.Values(taken)), slices.Sorted(slices.Values(want))) {
		t.Errorf("took %q of %q", taken, want)
	}
}

func TestMessageThatCouldNotBePrintedIsLeft(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Go.")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	harness.Must(t, err)
	defer full.Close()
	cmd := m.Inbox("take", botrig.MailBot)
	if cmd.Stdout = full; cmd.Run() == nil {
		t.Error("take did not fail")
	}
	m.WantStatus(id, "accepted", "")
	m.WantTaken("Go.")
}

func TestInboxSurvivesARebuiltVM(t *testing.T) {
	m := botrig.NewMailRig(t)
	code, err := m.Pair()
	harness.Must(t, err)
	harness.Must(t, os.RemoveAll(filepath.Join(m.VM, ".config")))
	check.Exit(t, m.RunInbox("take", botrig.MailBot), 1, "[CONFIG_INVALID]", "connect")
	check.Exit(t, m.RunInbox("connect"), 1, "terminal")
	check.Absent(t, "the screen", typeInto(t, m.Inbox("connect"), "Pairing code", code+"\r"), code)
	check.Exit(t, m.RunInbox("connect"), 1, "--force")
	m.Home.WriteFile("work/a.txt", "attached")
	first := m.Send("Before.", "--file", "a.txt")
	file := m.WantTaken("Before.").Files[0]
	m.Send("After.")

	check.Exit(t, harness.Run(t, exec.Command("sh", "-c", `chmod -R 755 "$0" && find "$0" -exec touch -t 200001010000 {} +`, filepath.Join(m.VM, "workspace"))), 0)
	m.WantTaken("After.")
	m.Reply(first, "Late.")
	m.WantStatus(first, "replied", "Late.")
	m.WantFile(file, "attached")
	harness.Must(t, filepath.Walk(m.InboxData(""), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	check.Exit(t, m.RunInbox("status"), 0, `"pairing":"own"`, `"relay":"keeps mail"`)
	check.Exit(t, m.RunInbox("unpair"), 0, `"unpaired":true`)
	check.Exit(t, m.RunInbox("status"), 0, `"paired":false`)
}

func TestInboxForgetsAMessageAfterEightDays(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Home.WriteFile("work/a.txt", "attached")
	m.Send("Old.", "--file", "a.txt")
	letter := m.WantTaken("Old.")
	path := m.InboxData("taken/" + letter.ID + ".json")
	record, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, regexp.MustCompile(`"expires":\d+`).ReplaceAll(record, []byte(`"expires":1`)), 0o600))
	m.WantTaken("")
	check.Exit(t, m.RunInbox("reply", letter.ID, "Late."), 1, "8 days")
	if _, err := os.Stat(letter.Files[0]); err == nil {
		t.Error("its file is kept")
	}
}

func TestInboxBorrowsNoRestrictedPairing(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Send("Go.")
	for _, flags := range [][]string{{"--read-only"}, {"--bot", "x"}, {"--sessions-only"}} {
		harness.Must(t, m.StartCompanion(append(flags, "--reset")...))
		check.Exit(t, m.RunInbox("take", botrig.MailBot), 1, "[NOT_PERMITTED]", "restricted")
	}
	m.WriteInVM(".config/codex-grok-mcp/restrictions.json", `{"version":1,`)
	check.Exit(t, m.RunInbox("take", botrig.MailBot), 1, "[NOT_PERMITTED]")
	harness.Must(t, m.StartCompanion("--reset", "--allow-control"))
	harness.Must(t, os.Chmod(filepath.Join(m.VM, harness.PairingFile), 0o755))
	m.WantTaken("Go.")
}

func TestInboxAttachesNoCredential(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Go.")
	m.WantTaken("Go.")
	refused := []string{m.WriteInVM("elsewhere/bridge.json", "{}"), m.WriteInVM("elsewhere/Gateway.JSON", "{}")}
	for i, credential := range []string{filepath.Join(m.VM, harness.PairingFile), filepath.Join(m.Gateway.Root, "gateway.json"), m.InboxData("secret")} {
		hard, soft := filepath.Join(m.VM, fmt.Sprint("hard", i)), filepath.Join(m.VM, fmt.Sprint("soft", i))
		harness.Must(t, os.Link(credential, hard))
		harness.Must(t, os.Symlink(credential, soft))
		refused = append(refused, credential, hard, soft)
	}
	for _, path := range refused {
		check.Exit(t, m.RunInbox("reply", id, "Here.", "--file", path), 1, "never leaves this machine")
	}
	for args, want := range map[string]string{
		id + " Here. --file /dev/zero": "not a regular file", id + " Here. --file missing": "cannot be read", id: "not blank",
		botrig.FirstMailID + " Here.": "no record", id + " " + strings.Repeat("x", 65537): "65536",
	} {
		check.Exit(t, m.RunInbox(strings.Fields("reply "+args)...), 1, want, "nothing was sent")
	}
	for _, args := range []string{"", "take", "take a b", "reply ../x y", "reply " + id + " two words", "reply " + id + " --fiel x", "status x"} {
		check.Exit(t, m.RunInbox(strings.Fields(args)...), 2, "[USAGE]")
	}
	m.WantStatus(id, "observed", "")
}

func TestInboxIsHardenedBeforeItDials(t *testing.T) {
	harness.WithoutRace(t)
	m := botrig.NewMailRig(t)
	cmd, arrived, release := m.Inbox("take", botrig.MailBot), make(chan struct{}), make(chan struct{})
	m.Tap.InterceptMail(func(_ *harness.MailExchange, pass func()) {
		close(arrived)
		<-release
		pass()
	})
	harness.Must(t, cmd.Start())
	<-arrived
	botrig.WantHardened(t, cmd.Process.Pid)
	close(release)
	harness.Must(t, cmd.Wait())
}

func TestInboxStaysSmall(t *testing.T) {
	t.Parallel()
	ours := []string{"bridge/cmd/codex-grok-inbox", "bridge/internal/harden", "bridge/internal/mail", "bridge/internal/pairing", "bridge/internal/plain", "bridge/internal/private", "relay/mailbox", "relay/release"}
	lines := 0
	for _, name := range source.LinkedFiles(t, harness.Inbox) {
		if !slices.Contains(ours, filepath.Dir(name)) {
			t.Errorf("the inbox links %s", name)
		}
		lines += len(regexp.MustCompile(`(?m)^\s*([^/\s]|/[^/])`).FindAllString(source.File(t, name), -1))
	}
	if t.Logf("%d lines", lines); lines > 1500 {
		t.Error("that is over the limit of 1,500")
	}
	for _, pkg := range source.GoList(t, []string{"linux"}, "-deps", harness.Inbox) {
		if pkg == "os/exec" || pkg == "plugin" {
			t.Errorf("the inbox links %s", pkg)
		}
	}
}

func TestFullDiskLosesNoMail(t *testing.T) {
	m := botrig.NewMailRig(t)
	relayDisk, vmDisk, ownDisk := machine.NewSmallDisk(t), machine.NewSmallDisk(t), machine.NewSmallDisk(t)
	m.MailDir = relayDisk.Dir + "/mail"
	harness.Must(t, m.StartRelay())
	ownDisk.Take(m.Home.Path(".local/state"))
	id := m.Send("Kept.")

	free := relayDisk.Fill()
	check.Exit(t, m.TryBots("send", "Refused."), 1, "[RELAY_DISK_FULL]")
	free()

	m.RunInbox("take", "Nobody")
	vmDisk.Take(m.InboxData("files"))
	m.Home.WriteFile("work/a.txt", "attached")
	m.WantTaken("Kept.")
	m.Send("With a file.", "--file", "a.txt")
	free = vmDisk.Fill()
	check.Exit(t, m.RunInbox("take", botrig.MailBot), 1, "[STATE_UNWRITABLE]", machine.NoSpace)
	free()
	m.WantTaken("With a file.")

	m.Reply(id, "Safe.")
	free = ownDisk.Fill()
	check.Exit(t, m.TryBots("send", "Refused."), 1, "[STATE_UNWRITABLE]", machine.NoSpace)
	check.Exit(t, m.TryBots("check", id, "--wait", "60"), 0, "could not be collected", machine.NoSpace)
	free()
	m.WantStatus(id, "replied", "Safe.")
	m.WantRings(2)
}
