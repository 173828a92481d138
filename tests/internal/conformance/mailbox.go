package conformance

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/mailbox"
)

// A Box speaks raw HTTP to one box of a relay's mail. It shares no code with the
// real clients, so a mistake of theirs cannot hide a relay's. Copy it and change
// a field to reach another box, direction or relay.
type Box struct {
	T         testing.TB
	Transport http.RoundTripper
	BaseURL   string
	Master    []byte
	Channel   string
	Direction mailbox.Direction
	Name      string
}

// NewBox returns a box on a channel that no other test uses.
func NewBox(t testing.TB, baseURL string, master []byte) Box {
	id := newRoom(baseURL, master).id
	return Box{t, http.DefaultTransport, baseURL, master, id, mailbox.ToBot, NewID()}
}

// NewID returns a random name for a box, an item or a token.
func NewID() string { return hex.EncodeToString(RandomBytes(16)) }

// RandomBytes returns the content for an item.
func RandomBytes(size int) []byte {
	content := make([]byte, size)
	rand.Read(content)
	return content
}

// An Answer is what a relay said to one request.
type Answer struct {
	// Outcome is the status and the mail header, as in "409 claimed", or else
	// why there was no answer.
	Outcome string
	Header  http.Header
	Body    []byte
	t       testing.TB
}

// Want ends the test unless the answer had this outcome.
func (a Answer) Want(outcome string) Answer {
	a.t.Helper()
	if a.Outcome != outcome {
		a.t.Fatalf("got %q, want %q", a.Outcome, outcome)
	}
	return a
}

var revisionForm = regexp.MustCompile(`^[A-Za-z0-9.-]{1,64}$`)

// Listing decodes an answer that must be a listing.
func (a Answer) Listing() (listing mailbox.Listing) {
	a.t.Helper()
	err := json.Unmarshal(a.Want("200 ok").Body, &listing)
	if err != nil || listing.Items == nil || !revisionForm.MatchString(listing.Revision) {
		a.t.Fatalf("not a listing: %q (%v)", a.Body, err)
	}
	return listing
}

// Request prepares a request with the bearer. Its target follows "/mail".
func (b Box) Request(method, target string, body io.Reader) *http.Request {
	url := b.BaseURL + "/v1/connect/" + b.Channel + "/mail" + target
	request, err := http.NewRequestWithContext(b.T.Context(), method, url, body)
	if err != nil {
		panic(err)
	}
	request.Header.Set("Authorization", "Bearer "+channel.Bearer(b.Master, b.Channel))
	return request
}

// Send makes a request. It never ends the test, so any goroutine may call it.
func (b Box) Send(request *http.Request) Answer {
	response, err := b.Transport.RoundTrip(request)
	if err != nil {
		return Answer{Outcome: err.Error(), t: b.T}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{Outcome: err.Error(), t: b.T}
	}
	outcome := fmt.Sprintf("%d %s", response.StatusCode, response.Header.Get(mailbox.Header))
	return Answer{outcome, response.Header, body, b.T}
}

// Path is the box's target.
func (b Box) Path() string { return "/" + string(b.Direction) + "/" + b.Name }

func (b Box) do(method, format string, values ...any) Answer {
	return b.Send(b.Request(method, b.Path()+fmt.Sprintf(format, values...), nil))
}

// These methods are the rows of the protocol's table.

func (b Box) Check() Answer { return b.Send(b.Request("GET", "", nil)) }

func (b Box) Begin(id, token string, size int) Answer {
	return b.do("POST", "/%s?size=%d&upload=%s", id, size, token)
}

func (b Box) Put(id, token string, part int, content []byte) Answer {
	return b.PutFrom(id, token, part, bytes.NewReader(content))
}

func (b Box) PutFrom(id, token string, part int, body io.Reader) Answer {
	return b.Send(b.Request("PUT", fmt.Sprintf("%s/%s/%d?upload=%s", b.Path(), id, part, token), body))
}

func (b Box) List() Answer { return b.do("GET", "") }

func (b Box) Wait(revision string) Answer { return b.do("GET", "?after=%s", revision) }

func (b Box) Read(id string, part int) Answer { return b.do("GET", "/%s/%d", id, part) }

func (b Box) Claim(id, token string) Answer { return b.do("POST", "/%s/claim?by=%s", id, token) }

func (b Box) Delete(id string) Answer { return b.do("DELETE", "/%s", id) }

func (b Box) DeleteBy(id, token string) Answer { return b.do("DELETE", "/%s?by=%s", id, token) }

// Store uploads a new item, which must succeed, and returns its id.
func (b Box) Store(content []byte) (id string) {
	b.T.Helper()
	id, token := NewID(), NewID()
	b.Begin(id, token, len(content)).Want("201 ok")
	for part, data := range parts(content) {
		b.Put(id, token, part, data).Want("204 ok")
	}
	return id
}

func parts(content []byte) [][]byte {
	return slices.Collect(slices.Chunk(content, mailbox.PartSize))
}

// IDs returns what the box lists.
func (b Box) IDs() (ids []string) {
	b.T.Helper()
	for _, item := range b.List().Listing().Items {
		ids = append(ids, item.ID)
	}
	return ids
}

// WantIDs checks that the box lists exactly these items, in this order.
func (b Box) WantIDs(want ...string) {
	b.T.Helper()
	if got := b.IDs(); !slices.Equal(got, want) {
		b.T.Fatalf("the box lists %q, want %q", got, want)
	}
}

// WantContent checks an item's listed size and every part.
func (b Box) WantContent(id string, content []byte) {
	b.T.Helper()
	if !slices.Contains(b.List().Listing().Items, mailbox.Item{ID: id, Size: len(content)}) {
		b.T.Fatalf("%s is not listed with %d bytes", id, len(content))
	}
	for part, want := range parts(content) {
		if got := b.Read(id, part).Want("200 ok").Body; !bytes.Equal(got, want) {
			b.T.Fatalf("part %d differs: got %d bytes, want %d", part, len(got), len(want))
		}
	}
	b.Read(id, len(parts(content))).Want("404 not_found")
}

// Later runs a request in the background.
func Later(request func() Answer) <-chan Answer {
	answer := make(chan Answer, 1)
	go func() { answer <- request() }()
	return answer
}
