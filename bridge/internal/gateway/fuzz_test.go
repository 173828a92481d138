package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// inMemory is a transport that needs no socket.
type inMemory http.HandlerFunc

func (handler inMemory) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handler(recorder, req)
	return recorder.Result(), nil
}

// withTranscript returns a Gateway that gives one answer to every read.
func withTranscript(t *testing.T, tail string) *Gateway {
	g, err := Direct("https://gateway.invalid", plain.NewSecret(testToken))
	if err != nil {
		t.Fatal(err)
	}
	g.transport = inMemory(routes(map[string]string{"getAgentTranscriptTail": tail}))
	return g
}

// Whatever the gateway says, a read fails or gives a snapshot that the
// workstation accepts, with no token or control character in it.
func FuzzAnyTranscriptGivesAValidSnapshot(f *testing.F) {
	for _, entries := range []string{
		said(1, "a\r\nb\x1b[2J") + "," + said(2, " \uFEFF") + "," + said(3, testToken[:5]+"\x00\u200b"+testToken[5:]),
		`null,7,{"entry":3},{"streaming":true,"role":"user","content":"x"},{"kind":"user-attachment"}`,
		`{"timestampMs":1e3,"seq":1e999,"entry":{"role":"user","content":"\ud800","timestampMs":-1,"fromUser":{"id":"u"}}}`,
		`{"kind":"send-message","author":{"id":"b2"},"message":{"type":"text","content":"hi"}}`,
		`{"id":"e1","kind":"send-message","message":{"type":"widget","widget":{"prompt":"\u202e` + testToken + `","options":["a\n",{"label":"\u0007` + testToken + `","value":"v"},3]}}}`,
		`{"kind":"send-message","message":{"type":"secret-request"}}`,
	} {
		f.Add(`{"nextBeforeSeq":1,"entries":[` + entries + `]}`)
	}
	f.Add(`{"nextBeforeSeq":9007199254740992,"entries":[]}`)
	f.Add(`{"entries":{}}`)
	f.Fuzz(func(t *testing.T, tail string) {
		tail = tail[:min(len(tail), 1<<20)]
		s, err := withTranscript(t, tail).Read(t.Context(), Agent{Bot: b1.Bot}, wire.MaxEntries, nil)
		if err != nil {
			wantFailure(t, err, wire.CodeInvalidResponse, "getAgentTranscriptTail")
			return
		}
		wantValid(t, s)
		shown := []string{s.Approval}
		for _, m := range s.Messages {
			shown = append(shown, m.Text)
		}
		if q := s.Question; q != nil {
			shown = append(append(shown, q.ID, q.Prompt), q.Options...)
		}
		for _, text := range shown {
			if strings.Contains(strings.ReplaceAll(text, "\u200b", ""), testToken) || strings.ContainsAny(text, "\x00\a\b\r\x1b\x7f\u009b\u202e\u2066") {
				t.Errorf("it shows %q", text)
			}
		}
	})
}

// repeated is a text that an entry can have, of about size bytes.
func repeated(unit string, size int) string {
	unit = plain.CleanText(strings.ToValidUTF8(unit, ""))
	return "x" + strings.Repeat(unit, size/max(len(unit), 1))
}

// Paging back through what Fit keeps gives every message once and in order,
// whole or with a cursor for its rest. Each byte of sizes is one message.
func FuzzPagingLosesNoMessage(f *testing.F) {
	for _, unit := range []string{"a", `"`, "😀", "\\\n"} {
		f.Add(unit, []byte{0, 1, 200, 128, 127, 129, 130, 0})
	}
	f.Add("é", make([]byte, wire.MaxEntries+5))
	f.Fuzz(func(t *testing.T, unit string, sizes []byte) {
		var unread []Entry
		room := 3 * maxTotalTextBytes // more would only be slower
		for i, size := range sizes[:min(len(sizes), 60)] {
			text := repeated(unit, min(int(size)*int(size), max(room, 0)))
			unread, room = append(unread, Entry{Seq: new(int64(i)), Message: wire.Message{Speaker: "bot", Text: text}}), room-len(text)
		}
		for before := (*int64)(nil); len(unread) > 0; {
			s := Fit(wire.Snapshot{BotID: "b1"}, Page{Entries: unread}, before, maxTotalTextBytes)
			wantValid(t, s)
			left, total, whole := len(unread)-len(s.Messages), 0, true
			for i, m := range s.Messages {
				text, kept := unread[left+i].Text, strings.TrimSuffix(m.Text, ellipsis)
				if m.Text != text && (!strings.HasPrefix(text, kept) || kept == m.Text || m.RestCursor == "" && plain.Trim(text[len(kept):]) != "") {
					t.Fatalf("message %d of %d bytes is shown as %d, with the cursor %q", left+i, len(text), len(m.Text), m.RestCursor)
				}
				total, whole = total+len(m.Text), whole && m.Text == text
			}
			before = s.NextBeforeSequence
			if left == len(unread) || total > maxTotalTextBytes || s.Truncated == (whole && left == 0) || (before == nil) != (left == 0) || left > 0 && *before != int64(left) {
				t.Fatalf("kept %d of %d in %d bytes, truncated %v, cursor %s", len(s.Messages), len(unread), total, s.Truncated, plain.Marshal(before))
			}
			unread = unread[:left]
		}
	})
}

// Following rest cursors gives the whole text back. A cursor whose numbers were
// altered is refused, or gives a valid piece of that text.
func FuzzRestCursors(f *testing.F) {
	f.Add("a", uint16(wire.MaxTextBytes), "8.1")
	f.Add("😀", uint16(40), "8.2")        // inside a character
	f.Add(" ", uint16(20000), "8.19999") // only blanks are left
	f.Add("😀", uint16(40000), "8.5")
	f.Add("…\"", uint16(33000), "-1.0")
	f.Add("a", uint16(5), "0.6")
	f.Add("a", uint16(5), "9223372036854775807.9223372036854775808")
	f.Fuzz(func(t *testing.T, unit string, size uint16, numbers string) {
		text := repeated(unit, int(size))
		g := withTranscript(t, "["+said(7, text)+"]")
		text = g.mask(text)
		s, err := g.Read(t.Context(), b1, 1, nil)
		joined := ""
		for ; err == nil; s, err = g.ReadRest(t.Context(), b1, s.Messages[0].RestCursor) {
			wantValid(t, s)
			if joined = strings.TrimSuffix(joined, ellipsis) + s.Messages[0].Text; s.Messages[0].RestCursor == "" || len(joined) > len(text)+len(ellipsis) {
				break
			}
		}
		// Blanks at the very end get no cursor.
		if err != nil || joined != text && plain.Trim(strings.TrimSuffix(joined, ellipsis)) != plain.Trim(text) {
			t.Fatalf("%d bytes were read back as %d, %v", len(text), len(joined), err)
		}

		s, err = g.ReadRest(t.Context(), b1, fmt.Sprint(wire.RestPrefix, numbers, ".", shortHash("b1", text)))
		if err != nil {
			wantFailure(t, err, wire.CodeConfigInvalid, "cursor")
			return
		}
		wantValid(t, s)
		if piece := s.Messages[0].Text; !utf8.ValidString(piece) || !strings.Contains(text, strings.TrimSuffix(piece, ellipsis)) {
			t.Errorf("%s gave %.80q", numbers, piece)
		}
	})
}
