package interop

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	coder "github.com/coder/websocket"

	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

const noStorage = "0 tables, 0 parts, alarm false"

// control calls a route of worker_clock.js.
func (w worker) control(t *testing.T, format string, values ...any) string {
	t.Helper()
	response, err := http.Get(w.URL + fmt.Sprintf(format, values...))
	harness.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", format, response.Status, err)
	}
	return string(body)
}

// awaitStorage gives a due alarm the time to run.
func (w worker) awaitStorage(t *testing.T, b conformance.Box, want string) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		got := w.control(t, "/inspect/%s", b.Channel)
		if got == want {
			return
		}
		if time.Now().After(limit) {
			t.Fatalf("the object has %s, want %s", got, want)
		}
	}
}

func TestWorkerMailConformsSilently(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "")
	conformance.RunMail(t, w.URL, workerMaster)
	conformance.MailWaitRunsOut(conformance.NewBox(t, w.URL, workerMaster))
	if output := w.output(); output != "" {
		t.Errorf("logged %q", output)
	}
}

func TestWorkerMailConformsAcrossHibernation(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_probe.js")
	var pauses atomic.Int64
	conformance.RunMailPaused(t, w.URL, workerMaster, func() {
		pauses.Add(1)
		hibernate()
	})
	if rebuilds := w.rebuilds(); rebuilds == 0 || rebuilds < int(pauses.Load()) {
		t.Errorf("%d objects were rebuilt after %d pauses", rebuilds, pauses.Load())
	}
}

// Neither a wait that was woken nor freeing the storage may disturb a socket.
func TestWorkerMailLeavesSocketsOpenAndAsleep(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_probe.js")
	b := conformance.NewBox(t, w.URL, workerMaster)
	dial := func(role string) *coder.Conn {
		url := w.URL + "/v1/connect/" + b.Channel + "?role=" + role
		options := &coder.DialOptions{HTTPHeader: b.Request("GET", "", nil).Header}
		conn, _, err := coder.Dial(t.Context(), url, options)
		harness.Must(t, err)
		t.Cleanup(func() { conn.CloseNow() })
		return conn
	}
	bridge, codex := dial("bridge"), dial("codex")
	answers, count := b.FillWaits(b.List().Listing().Revision)
	b.Delete(b.Store([]byte("sealed"))).Want("204 ok")
	for range count {
		(<-answers).Want("200 ok")
	}
	hibernate()
	harness.Must(t, codex.Write(t.Context(), coder.MessageText, []byte("hi")))
	if _, got, err := bridge.Read(t.Context()); string(got) != "hi" || w.rebuilds() != 1 {
		t.Errorf("got %q, %v, after %d rebuilds", got, err, w.rebuilds())
	}
}

func TestWorkerMailSurvivesKills(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "")
	conformance.MailSurvivesKills(t, w.URL, workerMaster, func() { w.kill() }, func() string {
		w = runWorkerd(t, w.home)
		return w.URL
	})
}

func TestWorkerMailExpires(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_clock.js")
	conformance.MailExpires(conformance.NewBox(t, w.URL, workerMaster), func(d time.Duration) {
		w.control(t, "/advance/%d", d.Milliseconds())
	})
}

func TestWorkerKeepsStorageOnlyWhileItHasMail(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_clock.js")
	b, id := conformance.NewBox(t, w.URL, workerMaster), conformance.NewID()
	b.Check().Want("204 ok")
	b.WantIDs()
	b.Delete(id).Want("404 not_found")
	b.Put(id, id, 0, []byte("x")).Want("409 conflict")
	w.awaitStorage(t, b, noStorage)

	id = b.Store([]byte("x"))
	w.awaitStorage(t, b, "3 tables, 1 parts, alarm true")
	b.Delete(id).Want("204 ok")
	w.awaitStorage(t, b, noStorage)

	// From here on, only the alarm removes anything.
	b.Store(make([]byte, mailbox.PartSize+1))
	b.Direction = mailbox.ToWorkstation
	b.Store([]byte("x"))
	w.control(t, "/advance/%d", mailbox.MessageLife.Milliseconds())
	w.awaitStorage(t, b, "3 tables, 1 parts, alarm true")
	w.control(t, "/advance/%d", mailbox.ReplyLife.Milliseconds())
	w.awaitStorage(t, b, noStorage)
	if output := w.output(); output != "" {
		t.Errorf("logged %q", output)
	}
}

func TestWorkerMailNamesAStorageFaultAndLosesNothing(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_clock.js")
	b, id := conformance.NewBox(t, w.URL, workerMaster), conformance.NewID()
	kept := b.Store([]byte("kept"))

	w.control(t, "/full/true/%s", b.Channel)
	b.Begin(id, id, 1).Want("201 ok")
	b.Put(id, id, 0, []byte("x")).Want("507 disk_full")
	b.WantIDs(kept)
	w.control(t, "/full/false/%s", b.Channel)

	w.control(t, "/version/2/%s", b.Channel)
	b.Check().Want("503 not_writable")
	b.Delete(kept).Want("503 not_writable")
	w.control(t, "/version/1/%s", b.Channel)
	b.WantContent(kept, []byte("kept"))
}

func TestWorkerWithoutAMasterRefusesMail(t *testing.T) {
	t.Parallel()
	conformance.NewBox(t, startWorker(t, "", "").URL, workerMaster).Check().Want("503 no_master")
}
