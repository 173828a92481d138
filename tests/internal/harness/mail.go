package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Inbox is an import path for Build and Binary.
const Inbox = "codex-grok-mcp/bridge/cmd/codex-grok-inbox"

// A MailExchange is one request about mail, and the relay's answer.
type MailExchange struct {
	Method string
	// Target is the path and query after the channel's /mail.
	Target string
	Body   []byte

	Status int // 0 drops the connection instead
	Header http.Header
	Answer []byte
}

// InterceptMail has handle deal with each request about mail. Calling pass takes
// the exchange to the relay and fills in the answer; handle may change it before
// and after, or never call it. Handle is called concurrently. Nil passes everything.
func (t *Tap) InterceptMail(handle func(x *MailExchange, pass func())) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handleMail = handle
}

// MailExchanges returns all that have reached the relay.
func (t *Tap) MailExchanges() []MailExchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.exchanges)
}

var toRelay = &http.Transport{DisableKeepAlives: true}

func (t *Tap) serveMail(w http.ResponseWriter, r *http.Request, address string) {
	const channelChars = len("/v1/connect/") + 22
	channel, target := r.URL.RequestURI()[:channelChars], strings.TrimPrefix(r.URL.RequestURI()[channelChars:], "/mail")
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	x := &MailExchange{Method: r.Method, Target: target, Body: body}
	pass := func() {
		req, _ := http.NewRequestWithContext(r.Context(), x.Method, "http://"+address+channel+"/mail"+x.Target, bytes.NewReader(x.Body))
		req.Header["Authorization"] = r.Header["Authorization"]
		resp, err := toRelay.RoundTrip(req)
		if x.Status = 0; err != nil {
			return
		}
		defer resp.Body.Close()
		if x.Answer, err = io.ReadAll(resp.Body); err == nil {
			x.Status, x.Header = resp.StatusCode, resp.Header
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.exchanges = append(t.exchanges, *x)
	}
	t.mu.Lock()
	handle := t.handleMail
	t.mu.Unlock()
	if handle == nil {
		pass()
	} else {
		handle(x, pass)
	}
	if x.Status == 0 {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), x.Header)
	w.Header().Del("Content-Length")
	w.WriteHeader(x.Status)
	w.Write(x.Answer)
}

// InboxPath is where InstallInbox puts the inbox in the VM.
func (r *Rig) InboxPath() string {
	return filepath.Join(r.VM, "workspace", "codex-grok", "codex-grok-inbox")
}

// InstallInbox gives the VM a copy of the inbox, which keeps its state beside
// itself. It borrows the pairing that Pair leaves for the companion.
func (r *Rig) InstallInbox() error {
	binary, err := build(Inbox, r.WithoutRace)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.InboxPath()), 0o700)
	}
	if err != nil {
		return err
	}
	// A file that this process wrote could be busy, held open by a child that it forked meanwhile.
	return exec.Command("cp", binary, r.InboxPath()).Run()
}

// Inbox prepares a codex-grok-inbox command in the VM.
func (r *Rig) Inbox(args ...string) *exec.Cmd {
	cmd := exec.Command(r.InboxPath(), args...)
	cmd.Dir, cmd.Env = r.VM, []string{"HOME=" + r.VM, "SAND_DATA_ROOT=" + r.Gateway.Root}
	cmd.Env = append(cmd.Env, Instruments()...)
	return cmd
}

// AddRoutine runs `bots add` on the workstation.
func (r *Rig) AddRoutine(name, url, key string) error {
	cmd, err := r.command(Server, []string{"HOME=" + r.Workstation}, "bots", "add", name, "--webhook-url", url)
	if err != nil {
		return err
	}
	cmd.Stdin = strings.NewReader(key)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("bots add: %w\n%s", err, out)
	}
	return nil
}

// A Letter is what `take --json` prints. Its ID is empty if there was no mail.
type Letter struct {
	ID, Text     string
	Files        []string
	Earlier      []struct{ Speaker, Text string }
	ReplyCommand string `json:"reply_command"`
}

// Take runs `take --json` in the VM.
func (r *Rig) Take(name string) (letter Letter, err error) {
	var stderr strings.Builder
	cmd := r.Inbox("take", name, "--json")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return letter, fmt.Errorf("take: %w\n%s", err, &stderr)
	}
	return letter, json.Unmarshal(out, &letter)
}

// RunRoutine does what a routine's instruction says: it takes and answers until
// there is no mail. answer returns the arguments of reply that follow the id.
func (r *Rig) RunRoutine(name string, answer func(Letter) []string) error {
	for {
		letter, err := r.Take(name)
		if err != nil || letter.ID == "" {
			return err
		}
		if out, err := r.Inbox(append([]string{"reply", letter.ID}, answer(letter)...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("reply: %w\n%s", err, out)
		}
	}
}
