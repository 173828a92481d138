package botrig

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

const (
	MailBot      = "Scout"
	FirstMailID  = "11111111-1111-4111-8111-111111111111"
	SecondMailID = "22222222-2222-4222-8222-222222222222"
)

// A MailRig is a paired workstation with one routine Bot, a relay, and a VM with
// the inbox. No companion runs, and the Bot does nothing until a test says what.
type MailRig struct {
	*harness.Rig
	T       *testing.T
	Home    *harness.Home
	Webhook *routine.Server
}

// NewMailRig pairs the two ends, installs the inbox and adds MailBot. It calls t.Parallel.
func NewMailRig(t *testing.T) MailRig {
	t.Parallel()
	m := MailRig{T: t, Home: harness.NewHome(t), Webhook: routine.Start()}
	m.Rig = m.Home.NewRig()
	t.Cleanup(m.Webhook.Close)
	_, err := m.Pair()
	harness.Must(t, err)
	harness.Must(t, m.InstallInbox())
	harness.Must(t, m.AddRoutine(MailBot, m.Webhook.URL, m.Webhook.Key))
	return m
}

// Answering has each run reply to every message with these arguments.
func (m MailRig) Answering(answer func(harness.Letter) []string) {
	m.Webhook.OnRun(func(string) {
		if err := m.RunRoutine(MailBot, answer); err != nil {
			m.T.Error(err)
		}
	})
}

func Echoing(letter harness.Letter) []string { return []string{"Got: " + letter.Text} }

type MailOutcome struct {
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

func (o MailOutcome) Texts() string {
	var texts []string
	for _, m := range o.Messages {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "|")
}

// Bots runs a bots command for MailBot, which must succeed.
func (m MailRig) Bots(command string, args ...string) (o MailOutcome) {
	m.T.Helper()
	out := m.TryBots(command, append(args, "--json")...)
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &o) != nil {
		m.T.Fatalf("bots %s: %+v", command, out)
	}
	return o
}

func (m MailRig) TryBots(command string, args ...string) harness.Outcome {
	m.T.Helper()
	return m.Home.Run(append([]string{"bots", command, MailBot}, args...)...)
}

// Send returns the message's id.
func (m MailRig) Send(text string, args ...string) string {
	m.T.Helper()
	return m.Bots("send", append(args, text)...).RequestID
}

func (m MailRig) WantStatus(id, status, texts string) MailOutcome {
	m.T.Helper()
	o := m.Bots("check", id)
	if o.Status != status || o.Texts() != texts {
		m.T.Errorf("got %+v, want %s with %q", o, status, texts)
	}
	return o
}

func (m MailRig) WantRings(n int) {
	m.T.Helper()
	if got := len(m.Webhook.Calls()); got != n {
		m.T.Errorf("the webhook was called %d times, want %d", got, n)
	}
}

func (m MailRig) RunInbox(args ...string) harness.Outcome {
	m.T.Helper()
	return harness.Run(m.T, m.Inbox(args...))
}

// WantTaken takes one message, which must have this text. No text means no mail.
func (m MailRig) WantTaken(text string) harness.Letter {
	m.T.Helper()
	letter, err := m.Take(MailBot)
	if harness.Must(m.T, err); letter.Text != text {
		m.T.Fatalf("took %+v, want %q", letter, text)
	}
	return letter
}

func (m MailRig) Reply(id string, args ...string) {
	m.T.Helper()
	check.Exit(m.T, m.RunInbox(append([]string{"reply", id}, args...)...), 0)
}

func (m MailRig) WriteInVM(name, content string) string {
	path := filepath.Join(m.VM, name)
	harness.Must(m.T, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(m.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (m MailRig) WantFile(path, content string) {
	m.T.Helper()
	data, err := os.ReadFile(path)
	harness.Must(m.T, err)
	if info, _ := os.Stat(path); string(data) != content || info.Mode().Perm() != 0o600 {
		m.T.Errorf("%s has mode %v and %.100q", path, info.Mode(), data)
	}
}

// CutLink loses the requests that have this method and part of a target. With
// afterRelay they reach the relay, and only their answers are lost.
func (m MailRig) CutLink(method, target string, afterRelay bool) (mend func()) {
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

// Stored returns the parts that were put on the relay in one direction.
func (m MailRig) Stored(direction string) (parts []harness.MailExchange) {
	for _, x := range m.Tap.MailExchanges() {
		if x.Method == http.MethodPut && strings.HasPrefix(x.Target, "/"+direction+"/") {
			parts = append(parts, x)
		}
	}
	return parts
}
