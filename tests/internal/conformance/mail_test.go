package conformance

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/harness"
)

func TestMailInProcess(t *testing.T) {
	handler := relay.NewWithMail(master, relay.MailOptions{Dir: t.TempDir()})
	defer handler.Close()
	server := httptest.NewServer(handler)
	defer server.Close()
	RunMail(t, server.URL, master)
}

// direct calls a relay with no network between, which a fake clock requires.
type direct struct{ *relay.Relay }

func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		request.Body = http.NoBody
	}
	recorder := httptest.NewRecorder()
	d.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}

func directBox(t *testing.T, handler *relay.Relay) Box {
	t.Cleanup(handler.Close)
	b := NewBox(t, "http://relay.test", master)
	b.Transport = direct{handler}
	return b
}

func relayIn(dir string) *relay.Relay {
	return relay.NewWithMail(master, relay.MailOptions{Dir: dir})
}

func wantFiles(t *testing.T, dir string, want int) {
	t.Helper()
	synctest.Wait()
	if files, err := os.ReadDir(filepath.Join(dir, "v1")); err != nil || len(files) != want {
		t.Fatalf("the directory holds %v (%v), want %d files", files, err, want)
	}
}

func TestMailExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		MailExpires(directBox(t, relayIn(dir)), time.Sleep)
		wantFiles(t, dir, 0)
	})
}

func TestMailIsSweptAfterARestartWhenNobodyAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first := relayIn(dir)
		b := directBox(t, first)
		b.Store(small)
		b.Begin(NewID(), NewID(), 1).Want("201 ok")
		first.Close()
		wantFiles(t, dir, 2)

		time.Sleep(mailbox.MessageLife - time.Hour)
		defer relayIn(dir).Close()
		wantFiles(t, dir, 1)
		time.Sleep(time.Hour + time.Minute)
		wantFiles(t, dir, 0)
	})
}

func TestMailWaitEndsWhenItShould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := relayIn(t.TempDir())
		b := directBox(t, handler)
		MailWaitRunsOut(b)
		wantWokenAtOnce(b, "an item", func() { b.Store(small) })
		wantWokenAtOnce(b, "closing", handler.Close)
		b.List().Want("503 busy")
	})
}

func wantWokenAtOnce(b Box, name string, event func()) {
	answers, count := b.FillWaits(b.List().Listing().Revision)
	began := time.Now()
	event()
	for range count {
		(<-answers).Want("200 ok")
	}
	if took := time.Since(began); took != 0 {
		b.T.Errorf("%s ended the waits after %v", name, took)
	}
}

// Stalled parts hold no lock, and use up only their own channel's places.
func TestStalledPartsHoldUpNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := directBox(t, relayIn(t.TempDir()))
		id, token := NewID(), NewID()
		b.Begin(id, token, len(small)).Want("201 ok")
		stall := func() *io.PipeWriter {
			body, sender := io.Pipe()
			t.Cleanup(func() { sender.Close() })
			go b.PutFrom(id, token, 0, body)
			synctest.Wait()
			return sender
		}
		first := stall()
		b.Put(id, token, 0, small).Want("409 conflict")
		stored := b.Store(small)

		for range 255 {
			stall()
		}
		b.List().Want("503 busy")
		other := b
		other.Channel = NewBox(t, "", master).Channel
		other.Store(small)

		// A part that breaks off can be sent again.
		first.Write(bytes.ToUpper(small[:3]))
		first.CloseWithError(io.ErrUnexpectedEOF)
		synctest.Wait()
		b.Put(id, token, 0, small).Want("204 ok")
		b.WantIDs(stored, id)
		b.WantContent(id, small)
	})
}

func TestRelayFullUntilSomethingIsDeleted(t *testing.T) {
	b := directBox(t, relayIn(t.TempDir()))
	const size = 8 << 20
	var last string
	for n := range (1 << 30) / size {
		if n%(mailbox.MaxBytes/size) == 0 {
			b.Channel = NewBox(t, "", master).Channel
		}
		last = NewID()
		b.Begin(last, NewID(), size).Want("201 ok")
	}
	replies := b
	replies.Direction = mailbox.ToWorkstation
	replies.Check().Want("507 relay_full")
	replies.Begin(NewID(), NewID(), 1).Want("507 relay_full")

	// However small, an item counts as 64 KiB.
	b.Begin(last, NewID(), size-64<<10).Want("201 ok")
	id := replies.Store(small)
	replies.Begin(NewID(), NewID(), 1).Want("507 relay_full")
	replies.Delete(id).Want("204 ok")
	replies.Check().Want("204 ok")
}

func TestRelayWithoutMailOrAMaster(t *testing.T) {
	directBox(t, relay.New(master)).Check().Want("404 ")
	options := relay.MailOptions{Dir: t.TempDir()}
	directBox(t, relay.NewWithMail(nil, options)).Check().Want("503 no_master")
}

func TestMailCarriesOnAfterItsFilesAreDeletedByHand(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mail")
	b := directBox(t, relayIn(dir))
	lost, kept := b.Store(small), b.Store(small)
	files, _ := filepath.Glob(filepath.Join(dir, "v1", "*"+lost+"*"))
	harness.Must(t, os.Remove(files[0]))
	b.Read(lost, 0).Want("404 not_found")
	b.WantIDs(kept)

	harness.Must(t, os.RemoveAll(dir))
	b.WantIDs(b.Store(small))
}

func TestMailInAReadOnlyDirectory(t *testing.T) {
	dir := t.TempDir()
	b, files := directBox(t, relayIn(dir)), filepath.Join(dir, "v1")
	id := b.Store(small)
	harness.Must(t, os.Chmod(files, 0o500))
	defer os.Chmod(files, 0o700)
	if os.WriteFile(filepath.Join(files, "probe"), nil, 0o600) == nil {
		t.Skip("this user can write anywhere")
	}
	b.Check().Want("503 not_writable")
	b.Begin(NewID(), NewID(), 1).Want("503 not_writable")
	b.Claim(id, NewID()).Want("503 not_writable")
	b.Delete(id).Want("503 not_writable")
	b.WantContent(id, small)
	harness.Must(t, os.Chmod(files, 0o700))
	b.Claim(id, NewID()).Want("204 ok")
	b.WantIDs(id, b.Store(small))
}
