package conformance

import (
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/relay/mailbox"
)

// MailWaitRunsOut checks that a listing with no news is held for the full time.
func MailWaitRunsOut(b Box) {
	revision, began := b.List().Listing().Revision, time.Now()
	got := b.Wait(revision).Listing()
	took := time.Since(began)
	if got.Revision != revision || took < mailbox.MaxWait-time.Second || took > 2*mailbox.MaxWait {
		b.T.Errorf("after %v, got %+v; the revision was %q", took, got, revision)
	}
}

// MailExpires checks each lifetime. advance moves the relay's clock.
func MailExpires(b Box, advance func(time.Duration)) {
	const margin = time.Minute // for a clock that also runs by itself
	replies := b
	replies.Direction = mailbox.ToWorkstation
	message, abandoned, token := NewID(), NewID(), NewID()
	b.Begin(message, token, len(small)).Want("201 ok")
	b.Begin(abandoned, token, 2*mailbox.PartSize).Want("201 ok")
	for range mailbox.MaxItems - 2 {
		b.Begin(NewID(), token, 1).Want("201 ok")
	}

	// An item's life starts when it is complete. A part does not prolong an upload.
	advance(time.Hour - margin)
	b.Put(abandoned, token, 0, fullPart).Want("204 ok")
	b.Put(message, token, 0, small).Want("204 ok")
	b.Claim(message, token).Want("204 ok")
	reply := replies.Store(small)
	b.Begin(NewID(), token, 1).Want("429 mailbox_full")
	advance(2 * margin)
	b.Put(abandoned, token, 1, fullPart).Want("409 conflict")
	b.Begin(NewID(), token, 1).Want("201 ok")

	advance(mailbox.MessageLife - 3*margin)
	b.WantContent(message, small)
	advance(2 * margin)
	b.WantIDs()
	b.Read(message, 0).Want("404 not_found")
	b.Claim(message, token).Want("404 not_found")
	b.DeleteBy(message, token).Want("404 not_found")
	b.Begin(message, token, 1).Want("201 ok")

	advance(mailbox.ReplyLife - mailbox.MessageLife - 2*margin)
	replies.WantContent(reply, small)
	advance(2 * margin)
	replies.WantIDs()
}

// MailSurvivesKills checks that what a relay has acknowledged outlives it. kill
// ends it with SIGKILL, and start runs it again and returns its new URL.
func MailSurvivesKills(t *testing.T, baseURL string, master []byte, kill func(), start func() string) {
	b := NewBox(t, baseURL, master)
	content, token, unfinished := RandomBytes(mailbox.PartSize+1), NewID(), NewID()
	kept := []string{b.Store(content), b.Store(small), b.Store(small)}
	b.Claim(kept[1], token).Want("204 ok")
	b.Delete(b.Store(small)).Want("204 ok")
	b.Begin(unfinished, token, len(content)).Want("201 ok")
	b.Put(unfinished, token, 0, fullPart).Want("204 ok")

	for round := range 8 {
		busy := NewBox(t, b.BaseURL, master)
		started, ended := make(chan struct{}), make(chan []history)
		go func() { ended <- churn(busy, content, token, started) }()
		<-started
		time.Sleep(time.Duration(round) * 3 * time.Millisecond) // to vary where the kill lands
		kill()
		histories := <-ended
		b.BaseURL = start()
		busy.BaseURL = b.BaseURL
		wantHistories(busy, histories, content)

		b.WantIDs(kept...)
		kept = append(kept, b.Store(small))
	}
	b.WantContent(kept[0], content)
	b.Claim(kept[1], NewID()).Want("409 claimed")
	b.DeleteBy(kept[1], token).Want("204 ok")
	b.Begin(unfinished, NewID(), 1).Want("201 ok")
}

// A history is what a relay has acknowledged of one item.
type history struct {
	id                       string
	stored, claimed, deleted bool
	deleting                 bool // a deletion was sent, whatever came of it
}

// churn stores and claims items, and deletes every other one, until a request
// fails. It closes started when it has done each of these, or has failed.
func churn(b Box, content []byte, token string, started chan<- struct{}) (all []history) {
	for ok := true; ok; {
		h := history{id: NewID()}
		ok = b.Begin(h.id, token, len(content)).Outcome == "201 ok"
		for part, data := range parts(content) {
			ok = ok && b.Put(h.id, token, part, data).Outcome == "204 ok"
		}
		h.stored = ok
		ok = ok && b.Claim(h.id, token).Outcome == "204 ok"
		h.claimed = ok
		if h.deleting = ok && len(all)%2 == 1; h.deleting {
			ok = b.DeleteBy(h.id, token).Outcome == "204 ok"
			h.deleted = ok
		}
		all = append(all, h)
		if len(all) == 2 || len(all) == 1 && !ok {
			close(started)
		}
	}
	return all
}

// wantHistories allows either outcome for the request that the kill cut short.
func wantHistories(b Box, histories []history, content []byte) {
	b.T.Helper()
	if len(histories) < 3 {
		b.T.Fatalf("the relay failed before it was killed: %+v", histories)
	}
	listed := b.IDs()
	var inOrder []string
	for _, h := range histories {
		present := slices.Contains(listed, h.id)
		if present && h.deleted || !present && h.stored && !h.deleting {
			b.T.Fatalf("%+v: listed after the kill: %t", h, present)
		}
		if !present {
			continue
		}
		inOrder = append(inOrder, h.id)
		b.WantContent(h.id, content)
		if h.claimed {
			b.Claim(h.id, NewID()).Want("409 claimed")
		}
	}
	b.WantIDs(inOrder...)
}
