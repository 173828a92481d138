package tests

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

const (
	mailBot      = "Scout"
	firstMailID  = "11111111-1111-4111-8111-111111111111"
	secondMailID = "22222222-2222-4222-8222-222222222222"
)

// A mailRig is a paired workstation with one routine Bot, a relay, and a VM with
// the inbox. No companion runs, and the Bot does nothing until a test says what.
type mailRig struct {
	*harness.Rig
	t       *testing.T
	home    *harness.Home
	webhook *routine.Server
}

func newMailRig(t *testing.T) mailRig {
	t.Parallel()
	m := mailRig{t: t, home: harness.NewHome(t), webhook: routine.Start()}
	m.Rig = m.home.NewRig()
	t.Cleanup(m.webhook.Close)
	_, err := m.Pair()
	harness.Must(t, err)
	harness.Must(t, m.InstallInbox())
	harness.Must(t, m.AddRoutine(mailBot, m.webhook.URL, m.webhook.Key))
	return m
}

// answering has each run reply to every message with these arguments.
func (m mailRig) answering(answer func(harness.Letter) []string) {
	m.webhook.OnRun(func(string) {
		if err := m.RunRoutine(mailBot, answer); err != nil {
			m.t.Error(err)
		}
	})
}

func echoing(letter harness.Letter) []string { return []string{"Got: " + letter.Text} }

type mailOutcome struct {
	RequestID            string `json:"request_id"`
	StopReason           string `json:"stop_reason"`
	NextCursor           string `json:"next_cursor"`
	Status, Warning, Via string
	Accepted, Repeated   bool
	Truncated            bool
	Messages             []struct {
		Speaker, Text string
		RestCursor    string `json:"rest_cursor"`
	}
	Files []struct {
		Name, Path string
		Size       int
	}
}

func (o mailOutcome) texts() string {
	var texts []string
	for _, m := range o.Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "|")
}

// bots runs a bots command for mailBot, which must succeed.
func (m mailRig) bots(command string, args ...string) (o mailOutcome) {
	m.t.Helper()
	out := m.tryBots(command, append(args, "--json")...)
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &o) != nil {
		m.t.Fatalf("bots %s: %+v", command, out)
	}
	return o
}

func (m mailRig) tryBots(command string, args ...string) harness.Outcome {
	m.t.Helper()
	return m.home.Run(append([]string{"bots", command, mailBot}, args...)...)
}

// send returns the message's id.
func (m mailRig) send(text string, args ...string) string {
	m.t.Helper()
	return m.bots("send", append(args, text)...).RequestID
}

func (m mailRig) wantStatus(id, status, texts string) mailOutcome {
	m.t.Helper()
	o := m.bots("check", id)
	if o.Status != status || o.texts() != texts {
		m.t.Errorf("got %+v, want %s with %q", o, status, texts)
	}
	return o
}

func (m mailRig) wantRings(n int) {
	m.t.Helper()
	if got := len(m.webhook.Calls()); got != n {
		m.t.Errorf("the webhook was called %d times, want %d", got, n)
	}
}

func (m mailRig) inbox(args ...string) harness.Outcome {
	m.t.Helper()
	return harness.Run(m.t, m.Inbox(args...))
}

// wantTaken takes one message, which must have this text. No text means no mail.
func (m mailRig) wantTaken(text string) harness.Letter {
	m.t.Helper()
	letter, err := m.Take(mailBot)
	if harness.Must(m.t, err); letter.Text != text {
		m.t.Fatalf("took %+v, want %q", letter, text)
	}
	return letter
}

func (m mailRig) reply(id string, args ...string) {
	m.t.Helper()
	wantExit(m.t, m.inbox(append([]string{"reply", id}, args...)...), 0)
}

func (m mailRig) writeInVM(name, content string) string {
	path := filepath.Join(m.VM, name)
	harness.Must(m.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(m.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (m mailRig) wantFile(path, content string) {
	m.t.Helper()
	data, err := os.ReadFile(path)
	harness.Must(m.t, err)
	if info, _ := os.Stat(path); string(data) != content || info.Mode().Perm() != 0o600 {
		m.t.Errorf("%s has mode %v and %.100q", path, info.Mode(), data)
	}
}

// cutLink loses the requests that have this method and part of a target. With
// afterRelay they reach the relay, and only their answers are lost.
func (m mailRig) cutLink(method, target string, afterRelay bool) (mend func()) {
	m.Tap.InterceptMail(func(x *harness.MailExchange, pass func()) {
		isCut := x.Method == method && strings.Contains(x.Target, target)
		if !isCut || afterRelay {
			pass()
		}
		if isCut {
			x.Status = 0
		}
	})
	return func() { m.Tap.InterceptMail(nil) }
}

// stored returns the parts that were put on the relay in one direction.
func (m mailRig) stored(direction string) (parts []harness.MailExchange) {
	for _, x := range m.Tap.MailExchanges() {
		if x.Method == http.MethodPut && strings.HasPrefix(x.Target, "/"+direction+"/") {
			parts = append(parts, x)
		}
	}
	return parts
}
