package tests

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

	"codex-grok-mcp/tests/internal/harness"
)

func (m mailRig) inboxData(name string) string {
	return filepath.Join(filepath.Dir(m.InboxPath()), "codex-grok-inbox-data", name)
}

func TestPrintedReplyCommandWorksAsItIs(t *testing.T) {
	m := newMailRig(t)
	// The inbox may be installed under any name.
	odd := filepath.Join(m.VM, "it's $HOME", "codex-grok-inbox")
	harness.Must(t, os.Rename(filepath.Dir(m.InboxPath()), filepath.Dir(odd)))
	inShell := func(line string) harness.Outcome {
		cmd := exec.Command("/bin/sh", "-c", line)
		cmd.Env = m.Inbox().Env
		return harness.Run(t, cmd)
	}
	id := m.send("Go.")
	commands := firstGroups(`(?m)^  (.*)$`, inShell(harness.ShellQuote(odd)+" take scout").Stdout)
	wantExit(t, inShell(commands[0]+" <<'END'\n--a $line\nand another\nEND"), 0)
	wantExit(t, inShell(commands[1]), 0, "There is no mail.")
	m.wantStatus(id, "replied", "--a $line\nand another\n")
}

func TestOneOfSeveralRacingRunsGetsTheMessage(t *testing.T) {
	m := newMailRig(t)
	// The second inbox shares no state with the first.
	other := harness.Rig{VM: harness.NewHome(t).Dir, Gateway: m.Gateway}
	harness.Must(t, os.Symlink(filepath.Join(m.VM, ".config"), filepath.Join(other.VM, ".config")))
	harness.Must(t, other.InstallInbox())
	want := []string{m.send("a"), m.send("b"), m.send("c")}
	taken := make([]string, 8)
	var runs sync.WaitGroup
	for i := range taken {
		runs.Go(func() {
			letter, err := []*harness.Rig{m.Rig, &other}[i%2].Take(mailBot)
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
	m := newMailRig(t)
	id := m.send("Go.")
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	harness.Must(t, err)
	defer full.Close()
	cmd := m.Inbox("take", mailBot)
	if cmd.Stdout = full; cmd.Run() == nil {
		t.Error("take did not fail")
	}
	m.wantStatus(id, "accepted", "")
	m.wantTaken("Go.")
}

func TestInboxSurvivesARebuiltVM(t *testing.T) {
	m := newMailRig(t)
	code, err := m.Pair()
	harness.Must(t, err)
	harness.Must(t, os.RemoveAll(filepath.Join(m.VM, ".config")))
	wantExit(t, m.inbox("take", mailBot), 1, "[CONFIG_INVALID]", "connect")
	wantExit(t, m.inbox("connect"), 1, "terminal")
	wantAbsent(t, "the screen", typeInto(t, m.Inbox("connect"), "Pairing code", code+"\r"), code)
	wantExit(t, m.inbox("connect"), 1, "--force")
	m.home.WriteFile("work/a.txt", "attached")
	first := m.send("Before.", "--file", "a.txt")
	file := m.wantTaken("Before.").Files[0]
	m.send("After.")

	wantExit(t, harness.Run(t, exec.Command("sh", "-c", `chmod -R 755 "$0" && find "$0" -exec touch -t 200001010000 {} +`, filepath.Join(m.VM, "workspace"))), 0)
	m.wantTaken("After.")
	m.reply(first, "Late.")
	m.wantStatus(first, "replied", "Late.")
	m.wantFile(file, "attached")
	harness.Must(t, filepath.Walk(m.inboxData(""), func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	wantExit(t, m.inbox("status"), 0, `"pairing":"own"`, `"relay":"keeps mail"`)
	wantExit(t, m.inbox("unpair"), 0, `"unpaired":true`)
	wantExit(t, m.inbox("status"), 0, `"paired":false`)
}

func TestInboxForgetsAMessageAfterEightDays(t *testing.T) {
	m := newMailRig(t)
	m.home.WriteFile("work/a.txt", "attached")
	m.send("Old.", "--file", "a.txt")
	letter := m.wantTaken("Old.")
	path := m.inboxData("taken/" + letter.ID + ".json")
	record, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, regexp.MustCompile(`"expires":\d+`).ReplaceAll(record, []byte(`"expires":1`)), 0o600))
	m.wantTaken("")
	wantExit(t, m.inbox("reply", letter.ID, "Late."), 1, "8 days")
	if _, err := os.Stat(letter.Files[0]); err == nil {
		t.Error("its file is kept")
	}
}

func TestInboxBorrowsNoRestrictedPairing(t *testing.T) {
	m := newMailRig(t)
	m.send("Go.")
	for _, flags := range [][]string{{"--read-only"}, {"--bot", "x"}, {"--sessions-only"}} {
		harness.Must(t, m.StartCompanion(append(flags, "--reset")...))
		wantExit(t, m.inbox("take", mailBot), 1, "[NOT_PERMITTED]", "restricted")
	}
	m.writeInVM(".config/codex-grok-mcp/restrictions.json", `{"version":1,`)
	wantExit(t, m.inbox("take", mailBot), 1, "[NOT_PERMITTED]")
	harness.Must(t, m.StartCompanion("--reset", "--allow-control"))
	harness.Must(t, os.Chmod(filepath.Join(m.VM, harness.PairingFile), 0o755))
	m.wantTaken("Go.")
}

func TestInboxAttachesNoCredential(t *testing.T) {
	m := newMailRig(t)
	id := m.send("Go.")
	m.wantTaken("Go.")
	refused := []string{m.writeInVM("elsewhere/bridge.json", "{}"), m.writeInVM("elsewhere/Gateway.JSON", "{}")}
	for i, credential := range []string{filepath.Join(m.VM, harness.PairingFile), filepath.Join(m.Gateway.Root, "gateway.json"), m.inboxData("secret")} {
		hard, soft := filepath.Join(m.VM, fmt.Sprint("hard", i)), filepath.Join(m.VM, fmt.Sprint("soft", i))
		harness.Must(t, os.Link(credential, hard))
		harness.Must(t, os.Symlink(credential, soft))
		refused = append(refused, credential, hard, soft)
	}
	for _, path := range refused {
		wantExit(t, m.inbox("reply", id, "Here.", "--file", path), 1, "never leaves this machine")
	}
	for args, want := range map[string]string{
		id + " Here. --file /dev/zero": "not a regular file", id + " Here. --file missing": "cannot be read", id: "not blank",
		firstMailID + " Here.": "no record", id + " " + strings.Repeat("x", 65537): "65536",
	} {
		wantExit(t, m.inbox(strings.Fields("reply "+args)...), 1, want, "nothing was sent")
	}
	for _, args := range []string{"", "take", "take a b", "reply ../x y", "reply " + id + " two words", "reply " + id + " --fiel x", "status x"} {
		wantExit(t, m.inbox(strings.Fields(args)...), 2, "[USAGE]")
	}
	m.wantStatus(id, "observed", "")
}

func TestInboxIsHardenedBeforeItDials(t *testing.T) {
	m := newMailRig(t)
	cmd, arrived, release := m.Inbox("take", mailBot), make(chan struct{}), make(chan struct{})
	m.Tap.InterceptMail(func(_ *harness.MailExchange, pass func()) {
		close(arrived)
		<-release
		pass()
	})
	harness.Must(t, cmd.Start())
	<-arrived
	wantHardened(t, cmd.Process.Pid)
	close(release)
	harness.Must(t, cmd.Wait())
}

func TestInboxStaysSmall(t *testing.T) {
	t.Parallel()
	ours := []string{"bridge/cmd/codex-grok-inbox", "bridge/internal/harden", "bridge/internal/mail", "bridge/internal/pairing", "bridge/internal/plain", "bridge/internal/private", "relay/mailbox", "relay/release"}
	lines := 0
	for _, name := range linkedFiles(t, harness.Inbox) {
		if !slices.Contains(ours, filepath.Dir(name)) {
			t.Errorf("the inbox links %s", name)
		}
		lines += len(regexp.MustCompile(`(?m)^\s*([^/\s]|/[^/])`).FindAllString(repositoryFile(t, name), -1))
	}
	if t.Logf("%d lines", lines); lines > 1500 {
		t.Error("that is over the limit of 1,500")
	}
	for _, pkg := range goList(t, []string{"linux"}, "-deps", harness.Inbox) {
		if pkg == "os/exec" || pkg == "plugin" {
			t.Errorf("the inbox links %s", pkg)
		}
	}
}

func TestFullDiskLosesNoMail(t *testing.T) {
	m := newMailRig(t)
	relayDisk, vmDisk, ownDisk := newSmallDisk(t), newSmallDisk(t), newSmallDisk(t)
	m.MailDir = relayDisk.dir + "/mail"
	harness.Must(t, m.StartRelay())
	ownDisk.take(m.home.Path(".local/state"))
	id := m.send("Kept.")

	free := relayDisk.fill()
	wantExit(t, m.tryBots("send", "Refused."), 1, "[RELAY_DISK_FULL]")
	free()

	m.inbox("take", "Nobody")
	vmDisk.take(m.inboxData("files"))
	m.home.WriteFile("work/a.txt", "attached")
	m.wantTaken("Kept.")
	m.send("With a file.", "--file", "a.txt")
	free = vmDisk.fill()
	wantExit(t, m.inbox("take", mailBot), 1, "[STATE_UNWRITABLE]", noSpace)
	free()
	m.wantTaken("With a file.")

	m.reply(id, "Safe.")
	free = ownDisk.fill()
	wantExit(t, m.tryBots("send", "Refused."), 1, "[STATE_UNWRITABLE]", noSpace)
	wantExit(t, m.tryBots("check", id, "--wait", "60"), 0, "could not be collected", noSpace)
	free()
	m.wantStatus(id, "replied", "Safe.")
	m.wantRings(2)
}
