package conformance

import (
	"bytes"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/mailbox"
)

// maxWaiting is how many listings both relays let wait in one direction.
const maxWaiting = 64

var (
	small    = []byte("sealed")
	fullPart = RandomBytes(mailbox.PartSize)
)

// RunMail tests the mail of the relay at baseURL.
func RunMail(t *testing.T, baseURL string, master []byte) {
	RunMailPaused(t, baseURL, master, func() {})
}

// RunMailPaused is RunMail with a call to pause in the middle of most cases, in
// which a relay can hibernate. The cases run all at once, each on its own channel.
func RunMailPaused(t *testing.T, baseURL string, master []byte, pause func()) {
	var cases sync.WaitGroup
	for name, test := range map[string]func(b Box, pause func()){
		"order of checks":     orderOfChecks,
		"malformed requests":  malformedRequests,
		"sizes":               sizes,
		"unfinished item":     unfinishedItem,
		"wrong parts":         wrongParts,
		"replaced upload":     replacedUpload,
		"complete item stays": completeItemStays,
		"order":               orderOfCompletion,
		"claims":              claims,
		"racing claims":       racingClaims,
		"separate mail":       separateMail,
		"item limit":          itemLimit,
		"byte limit":          byteLimit,
		"revisions":           revisions,
		"waits":               waits,
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) { test(NewBox(t, baseURL, master), pause) })
		})
	}
	cases.Wait()
}

// orderOfChecks mends one fault at a time.
func orderOfChecks(b Box, _ func()) {
	bearer := "Bearer " + channel.Bearer(b.Master, b.Channel)
	stranger := "Bearer " + channel.Bearer(b.Master, NewBox(b.T, b.BaseURL, b.Master).Channel)
	for _, c := range []struct{ channel, target, authorization, origin, want string }{
		{"short", "/more", "", "null", "403 "},
		{b.Channel, "", bearer, b.BaseURL, "403 "},
		{b.Channel, "box", bearer, "", "404 "},
		{"short", "/more", "", "", "400 bad_request"},
		{b.Channel[:21] + "B", "", "", "", "400 bad_request"},
		{b.Channel, "/more", "", "", "401 unauthorized"},
		{b.Channel, b.Path(), stranger, "", "401 unauthorized"},
		{b.Channel, b.Path(), bearer + "A", "", "401 unauthorized"},
		{b.Channel, "/more", bearer, "", "400 bad_request"},
		{b.Channel, "", bearer, "", "204 ok"},
	} {
		asked := b
		asked.Channel = c.channel
		request := asked.Request("GET", c.target, nil)
		clear(request.Header)
		for name, value := range map[string]string{"Authorization": c.authorization, "Origin": c.origin} {
			if value != "" {
				request.Header.Set(name, value)
			}
		}
		got := b.Send(request)
		if got.Outcome != c.want || len(got.Body) != 0 {
			b.T.Errorf("%+v: got %q and the body %q", c, got.Outcome, got.Body)
		}
		if challenged := got.Header.Get("WWW-Authenticate") != ""; challenged != (c.want[:3] == "401") {
			b.T.Errorf("%+v: challenged: %t", c, challenged)
		}
	}
}

func malformedRequests(b Box, _ func()) {
	id := b.Store(small)
	expand := strings.NewReplacer(
		"BOX", b.Path(), "ITEM", b.Path()+"/"+id, "HEX", id,
		"UPPER", strings.Repeat("A", 32), "LONG", strings.Repeat("a", 65),
	)
	for _, line := range []string{
		"GET /", "POST ", "HEAD ", "GET ?after=1", "GET /to-bot", "GET /to-nobody/HEX",
		"GET /TO-BOT/HEX", "GET /to%2Dbot/HEX", "GET /to-bot/UPPER", "GET /to-bot/abc",
		"GET BOX0", "GET BOX/", "GET BOX%0A", "DELETE BOX", "GET BOX?other=1",
		"GET BOX?after=", "GET BOX?after=a_b", "GET BOX?after=LONG", "GET BOX?after=a&after=a",
		"GET BOX?after=%zz", "GET BOX?after=a%0A", "GET BOX?constructor=1",
		"GET ITEM", "GET ITEM/00", "GET ITEM/-1", "GET ITEM/+0", "GET ITEM/0/0", "GET ITEM/claim",
		"GET ITEM/99999999999999999999", "GET ITEM/0?by=HEX", "GET BOX/..%2FHEX/0",
		"POST ITEM", "POST ITEM?size=1", "POST ITEM?upload=HEX", "POST ITEM?size=0&upload=HEX",
		"POST ITEM?size=12582913&upload=HEX", "POST ITEM?size=1e3&upload=HEX",
		"POST ITEM?size=01&upload=HEX", "POST ITEM?size=1&upload=UPPER",
		"POST ITEM?size=1;upload=HEX", "POST ITEM?size=1&size=1&upload=HEX",
		"PUT ITEM/0", "PUT ITEM?upload=HEX", "PATCH ITEM/0?upload=HEX",
		"POST ITEM/claim", "POST ITEM/claim?by=", "POST ITEM/Claim?by=HEX",
		"DELETE ITEM?by=", "DELETE ITEM?by=abc", "DELETE ITEM/0", "DELETE ITEM?upload=HEX",
	} {
		method, target, _ := strings.Cut(expand.Replace(line), " ")
		if got := b.Send(b.Request(method, target, nil)).Outcome; got != "400 bad_request" {
			b.T.Errorf("%s: got %q", line, got)
		}
	}
	withBody := b.Request("POST", expand.Replace("ITEM?size=6&upload=HEX"), bytes.NewReader(small))
	b.Send(withBody).Want("400 bad_request")
	b.do("POST", "/%s?upload=%[1]s&size=6", id).Want("200 ok") // a query's order is free
	b.WantContent(id, small)
}

func sizes(b Box, pause func()) {
	stored := map[string][]byte{}
	const part = mailbox.PartSize
	for _, size := range []int{1, part - 1, part, part + 1, mailbox.MaxItemSize, 2 * part} {
		content := RandomBytes(size)
		stored[b.Store(content)] = content
	}
	pause()
	for id, content := range stored {
		b.WantContent(id, content)
		b.Read(id, 999999999).Want("404 not_found")
	}
	if got := b.List().Header.Get("Cache-Control"); got != "no-store" {
		b.T.Errorf("a listing may be cached: %q", got)
	}
}

func unfinishedItem(b Box, pause func()) {
	id, token := NewID(), NewID()
	b.Begin(id, token, 2*mailbox.PartSize).Want("201 ok")
	b.Put(id, token, 0, fullPart).Want("204 ok")
	pause()
	b.WantIDs()
	b.Read(id, 0).Want("404 not_found")
	b.Claim(id, token).Want("404 not_found")
	b.Delete(id).Want("204 ok")
	b.Put(id, token, 1, fullPart).Want("409 conflict")
	b.Delete(id).Want("404 not_found")
}

func wrongParts(b Box, pause func()) {
	id, token, content := NewID(), NewID(), RandomBytes(mailbox.PartSize+2)
	first, last := parts(content)[0], parts(content)[1]
	b.Put(id, token, 0, first).Want("409 conflict")
	b.Begin(id, token, len(content)).Want("201 ok")
	b.Put(id, token, 1, last).Want("409 conflict")
	b.Put(id, NewID(), 0, first).Want("409 conflict")
	for _, wrong := range [][]byte{nil, first[1:], content} {
		b.Put(id, token, 0, wrong).Want("400 bad_request")
	}
	b.Put(id, token, 0, first).Want("204 ok")
	pause()
	b.Put(id, token, 0, fullPart).Want("409 conflict")
	// A MultiReader has no known length, so it is sent chunked.
	b.PutFrom(id, token, 1, io.MultiReader(strings.NewReader("abc"))).Want("400 bad_request")
	b.WantIDs()
	b.PutFrom(id, token, 1, io.MultiReader(bytes.NewReader(last))).Want("204 ok")
	b.WantContent(id, content)
}

// The older upload's last part is still on its way when the newer one completes.
func replacedUpload(b Box, pause func()) {
	id, older, newer := NewID(), NewID(), NewID()
	b.Begin(id, older, 2*mailbox.PartSize).Want("201 ok")
	b.Put(id, older, 0, fullPart).Want("204 ok")
	pause()
	body, sender := io.Pipe()
	defer sender.Close()
	stalled := Later(func() Answer { return b.PutFrom(id, older, 1, body) })
	sender.Write(fullPart[:100_000])

	content := RandomBytes(mailbox.PartSize + 200_000)
	b.Begin(id, newer, len(content)).Want("201 ok")
	b.Put(id, older, 0, fullPart).Want("409 conflict")
	for part, data := range parts(content) {
		b.Put(id, newer, part, data).Want("204 ok")
	}
	sender.Write(fullPart[100_000:])
	sender.Close()
	(<-stalled).Want("409 conflict")
	b.WantIDs(id)
	b.WantContent(id, content)
}

func completeItemStays(b Box, pause func()) {
	id, token := NewID(), NewID()
	b.Begin(id, token, len(small)).Want("201 ok")
	b.Put(id, token, 0, small).Want("204 ok")
	pause()
	b.Put(id, token, 0, bytes.ToUpper(small)).Want("409 conflict")
	b.Begin(id, token, 1).Want("200 ok")
	b.Put(id, token, 0, []byte("x")).Want("409 conflict")
	b.WantContent(id, small)
	b.Delete(id).Want("204 ok")
	b.Read(id, 0).Want("404 not_found")
	b.Begin(id, token, 1).Want("201 ok")
}

func orderOfCompletion(b Box, pause func()) {
	begunFirst, token := NewID(), NewID()
	b.Begin(begunFirst, token, len(small)).Want("201 ok")
	var ids []string
	for range 12 {
		ids = append(ids, b.Store(small))
	}
	b.Claim(ids[1], token).Want("204 ok")
	b.Delete(ids[0]).Want("204 ok")
	pause()
	b.Put(begunFirst, token, 0, small).Want("204 ok")
	b.WantIDs(append(ids[1:], begunFirst)...)
}

func claims(b Box, pause func()) {
	id, ours, theirs := b.Store(small), NewID(), NewID()
	b.Claim(NewID(), ours).Want("404 not_found")
	b.Claim(id, ours).Want("204 ok")
	pause()
	b.Begin(id, theirs, 1).Want("200 ok")
	b.Claim(id, theirs).Want("409 claimed")
	b.Claim(id, ours).Want("204 ok")
	b.Delete(id).Want("409 claimed")
	b.DeleteBy(id, theirs).Want("409 claimed")
	b.WantContent(id, small)
	b.DeleteBy(id, ours).Want("204 ok")
	b.DeleteBy(id, ours).Want("404 not_found")
	b.Claim(id, ours).Want("404 not_found")
	b.DeleteBy(b.Store(small), theirs).Want("204 ok") // an unclaimed item takes any token
	b.WantIDs()
}

// Of several claims and a withdrawal, exactly one succeeds.
func racingClaims(b Box, _ func()) {
	for range 5 {
		id := b.Store(small)
		var racers []<-chan Answer
		for range 8 {
			racers = append(racers, Later(func() Answer { return b.Claim(id, NewID()) }))
		}
		racers = append(racers, Later(func() Answer { return b.Delete(id) }))
		outcomes := map[string]int{}
		for _, racer := range racers {
			outcomes[(<-racer).Outcome]++
		}
		if outcomes["204 ok"] != 1 || max(outcomes["409 claimed"], outcomes["404 not_found"]) != 8 {
			b.T.Errorf("outcomes: %v", outcomes)
		}
	}
}

func separateMail(b Box, pause func()) {
	b.Channel = "a" + b.Channel[1:]
	otherBox, otherDirection, otherChannel := b, b, b
	otherBox.Name = NewID()
	otherDirection.Direction = mailbox.ToWorkstation
	otherChannel.Channel = "A" + b.Channel[1:] // some file systems would not tell these apart
	id, token := b.Store(small), NewID()
	pause()
	for _, other := range []Box{otherBox, otherDirection, otherChannel} {
		other.WantIDs()
		other.Read(id, 0).Want("404 not_found")
		other.Claim(id, token).Want("404 not_found")
		other.Delete(id).Want("404 not_found")
		other.Begin(id, token, 1).Want("201 ok")
		other.Put(id, token, 0, []byte("x")).Want("204 ok")
		other.WantContent(id, []byte("x"))
		other.Delete(id).Want("204 ok")
	}
	b.WantContent(id, small)
}

func itemLimit(b Box, pause func()) {
	complete, unfinished := b.Store(small), NewID()
	b.Begin(unfinished, NewID(), 1).Want("201 ok")
	other := b
	for range mailbox.MaxItems - 2 {
		other.Name = NewID()
		other.Begin(NewID(), NewID(), 1).Want("201 ok")
	}
	pause()
	b.Begin(NewID(), NewID(), 1).Want("429 mailbox_full")
	b.Begin(complete, NewID(), 1).Want("200 ok")
	b.Begin(unfinished, NewID(), 2).Want("201 ok")
	other.Direction = mailbox.ToWorkstation
	other.Store(small)
	b.Delete(complete).Want("204 ok")
	b.Store(small)
	b.Begin(NewID(), NewID(), 1).Want("429 mailbox_full")
}

func byteLimit(b Box, pause func()) {
	b.Store(small)
	room, last := mailbox.MaxBytes-len(small), ""
	for ; room > mailbox.MaxItemSize; room -= mailbox.MaxItemSize {
		last = NewID()
		b.Begin(last, NewID(), mailbox.MaxItemSize).Want("201 ok")
	}
	pause()
	b.Begin(NewID(), NewID(), room+1).Want("429 mailbox_full")
	b.Begin(NewID(), NewID(), room).Want("201 ok")
	b.Begin(NewID(), NewID(), 1).Want("429 mailbox_full")
	b.Begin(last, NewID(), mailbox.MaxItemSize).Want("201 ok")
	b.Delete(last).Want("204 ok")
	b.Store(small)
}

// A revision must not come back when a box is empty again. A process that waits
// on it would miss a reply that another had collected in the meantime.
func revisions(b Box, pause func()) {
	seen := map[string]bool{}
	wantNew := func() {
		b.T.Helper()
		revision := b.List().Listing().Revision
		if seen[revision] {
			b.T.Fatalf("the revision is %q again", revision)
		}
		seen[revision] = true
	}
	wantNew()
	b.Delete(b.Store(small)).Want("204 ok")
	wantNew()
	before := b.List().Listing().Revision
	other := b
	other.Name = NewID()
	other.Store(small)
	pause()
	wantNew()
	began := time.Now()
	if got := b.Wait(before).Listing(); got.Revision == before || time.Since(began) >= mailbox.MaxWait {
		b.T.Error("a listing waited on an old revision")
	}
}

// FillWaits starts one wait too many. When that has been refused the others are
// certainly waiting, and it returns the channel on which their answers come.
func (b Box) FillWaits(revision string) (answers <-chan Answer, count int) {
	b.T.Helper()
	all := make(chan Answer, maxWaiting+1)
	for range maxWaiting + 1 {
		go func() { all <- b.Wait(revision) }()
	}
	(<-all).Want("503 busy")
	return all, maxWaiting
}

// The channel has never had mail, and yet its revision can be waited on.
func waits(b Box, _ func()) {
	revision := b.List().Listing().Revision
	began := time.Now()
	answers, count := b.FillWaits(revision)
	otherDirection := b
	otherDirection.Direction = mailbox.ToWorkstation
	otherDirection.Store(small) // this must wake nobody
	id := b.Store(small)
	for range count {
		got := (<-answers).Listing()
		if got.Revision == revision || len(got.Items) != 1 || got.Items[0].ID != id {
			b.T.Fatalf("a wait ended with %+v", got)
		}
	}
	if time.Since(began) >= mailbox.MaxWait {
		b.T.Error("the waits ran out instead of being woken")
	}
}
