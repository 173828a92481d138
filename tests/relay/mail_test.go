package relay

import (
	"bufio"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

// A mailRelay is the real relay, which a test can stop and start again.
type mailRelay struct {
	t      *testing.T
	home   *harness.Home
	master []byte
	flags  []string

	url    string
	cmd    *exec.Cmd
	output *bufio.Reader
}

func newMailRelay(t *testing.T, flags ...string) *mailRelay {
	r := &mailRelay{t: t, home: harness.NewHome(t), master: conformance.RandomBytes(32), flags: flags}
	r.home.Setenv("RELAY_ACCESS_TOKEN", base64.RawURLEncoding.EncodeToString(r.master))
	r.home.Unsetenv("XDG_STATE_HOME")
	return r
}

// start returns a box on the running relay.
func (r *mailRelay) start() conformance.Box {
	r.t.Helper()
	args := append([]string{"--listen", "127.0.0.1:0"}, r.flags...)
	cmd := r.home.Command(harness.Binary(r.t, harness.Relay), args...)
	pipe, err := cmd.StderrPipe()
	harness.Must(r.t, err)
	cmd.Stdout = cmd.Stderr
	harness.Must(r.t, cmd.Start())
	r.t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	r.cmd, r.output = cmd, bufio.NewReader(pipe)
	line, _ := r.output.ReadString('\n')
	var ok bool
	if r.url, ok = strings.CutPrefix(strings.TrimSpace(line), "codex-grok-relay: listening on "); !ok {
		r.t.Fatalf("the first line is %q", line)
	}
	return conformance.NewBox(r.t, r.url, r.master)
}

func (r *mailRelay) kill() {
	r.cmd.Process.Kill()
	r.cmd.Wait()
}

// stop wants a clean exit, and returns what was logged after the first line.
func (r *mailRelay) stop() string {
	r.t.Helper()
	r.cmd.Process.Signal(syscall.SIGTERM)
	rest, _ := io.ReadAll(r.output)
	harness.Must(r.t, r.cmd.Wait())
	return string(rest)
}

func TestRelayMailConformsSilentlyAndStopsPromptly(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	b := r.start()
	conformance.RunMail(t, r.url, r.master)
	began := time.Now()
	b.FillWaits(b.List().Listing().Revision)
	if logged := r.stop(); logged != "" || time.Since(began) >= mailbox.MaxWait {
		t.Errorf("stopped after %v, and logged %q", time.Since(began), logged)
	}
}

func TestRelayMailSurvivesKills(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	r.start()
	conformance.MailSurvivesKills(t, r.url, r.master, r.kill, func() string { return r.start().BaseURL })
}

func TestRelayMakesAPrivateMailDirectoryOnFirstUse(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ state, flag, want string }{
		{"relative", "", ".local/state/codex-grok-relay/mail"},
		{"~/state", "", "state/codex-grok-relay/mail"},
		{"~/state", "chosen/for mail", "chosen/for mail"},
	} {
		r, want := newMailRelay(t), c.want
		r.home.Setenv("XDG_STATE_HOME", strings.Replace(c.state, "~", r.home.Dir, 1))
		if c.flag != "" {
			r.flags = []string{"--mail-dir", r.home.Path(c.flag)}
		}
		b, dir := r.start(), r.home.Path(want)
		stranger := b
		stranger.Master = conformance.RandomBytes(32)
		stranger.Check().Want("401 unauthorized")
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s before its first use: %v", want, err)
		}
		b.Store([]byte("sealed"))
		files, _ := filepath.Glob(filepath.Join(dir, "v1", "*"))
		if len(files) != 1 {
			t.Fatalf("%s holds %q", want, files)
		}
		for path, mode := range map[string]fs.FileMode{dir: 0o700, dir + "/v1": 0o700, files[0]: 0o600} {
			info, err := os.Stat(path)
			harness.Must(t, err)
			if info.Mode().Perm() != mode {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
		}
	}
}

func TestRelayWithNoHomeRelaysAndRefusesMail(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	r.home.Unsetenv("HOME")
	b := r.start()
	b.Check().Want("503 not_writable")
	b.List().Want("503 not_writable")
	conformance.Run(t, r.url, r.master)
	const want = "codex-grok-relay: refusing mail: there is no mail directory; see --mail-dir\n"
	if got := r.stop(); got != want {
		t.Errorf("logged %q", got)
	}
}

func TestRelayTakesUpMailOnceItsDirectoryCanBeMade(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	obstacle := r.home.WriteFile(".local/state/codex-grok-relay", "")
	b := r.start()
	b.Begin(conformance.NewID(), conformance.NewID(), 1).Want("503 not_writable")
	harness.Must(t, os.Remove(obstacle))
	b.WantIDs(b.Store([]byte("sealed")))
}

func TestRelaysDoNotShareAMailDirectory(t *testing.T) {
	t.Parallel()
	first := newMailRelay(t)
	second := *first
	b, id := first.start(), conformance.NewID()
	b.Begin(id, id, 1).Want("201 ok")
	there := b
	there.BaseURL = second.start().BaseURL
	there.Check().Want("503 not_writable")
	b.Put(id, id, 0, []byte("x")).Want("204 ok") // the second has not swept the upload away
	first.kill()
	there.WantIDs(id)
	check.Text(t, second.stop(), "another relay is using")
}

// This takes the 10 s for which the relay puts up with a silent connection.
func TestRelaySparesOnlyAuthenticatedMailFromDeadlinesAndEviction(t *testing.T) {
	t.Parallel()
	r := newMailRelay(t)
	b, id := r.start(), conformance.NewID()
	content := conformance.RandomBytes(mailbox.PartSize)
	b.Begin(id, id, len(content)).Want("201 ok")
	body, sender := io.Pipe()
	defer sender.Close()
	slowPart := conformance.Later(func() conformance.Answer { return b.PutFrom(id, id, 0, body) })
	sender.Write(content[:100_000])
	waits, count := b.FillWaits(b.List().Listing().Revision)

	dial := func() net.Conn {
		conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
		harness.Must(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	wantDropped := func(conn net.Conn, within time.Duration) {
		t.Helper()
		conn.SetReadDeadline(time.Now().Add(within))
		if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("a connection is still open after %v", within)
		}
	}
	oldest := dial()
	for range 1100 {
		dial()
	}
	wantDropped(oldest, 5*time.Second)
	silent, withoutBearer := dial(), dial()
	io.WriteString(withoutBearer, "PUT /v1/connect/"+b.Channel+"/mail"+b.Path()+"/"+id+"/0?upload="+id+
		" HTTP/1.1\r\nHost: relay\r\nContent-Length: 100\r\n\r\n")
	wantDropped(silent, time.Minute)
	wantDropped(withoutBearer, time.Minute)

	sender.Write(content[100_000:])
	sender.Close()
	(<-slowPart).Want("204 ok")
	for range count {
		if got := (<-waits).Listing(); len(got.Items) != 1 {
			t.Fatalf("a wait ended with %+v", got)
		}
	}
	b.WantContent(id, content)
}
