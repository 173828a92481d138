package gateway

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
)

var b1 = Agent{Bot: wire.Bot{ID: "b1", IsRunning: new(false)}, Activity: wire.Activity{IsRunning: new(false), AwaitingUser: new(false)}}

// routes answers each command with its body, and any other with 404.
func routes(bodies map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, ok := bodies[path.Base(r.URL.Path)]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		io.WriteString(w, body)
	}
}

func wantValid(t *testing.T, s wire.Snapshot) {
	t.Helper()
	if data := plain.Marshal(s.Classic()); len(data) > wire.MaxSnapshotBytes || verify.Exact(data, new(wire.Snapshot)) != nil {
		t.Fatalf("invalid snapshot of %d bytes: %.300s", len(data), data)
	}
}

func readEntries(t *testing.T, entries ...string) wire.Snapshot {
	t.Helper()
	tail := `{"nextBeforeSeq":null,"entries":[` + strings.Join(entries, ",") + `]}`
	g := serve(t, routes(map[string]string{"getAgentTranscriptTail": tail, "getAsyncTasks": "[]", "getSubagents": "[]"}))
	s, err := g.Read(t.Context(), b1, 50, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantValid(t, s)
	return s
}

func said(seq int, text string) string {
	return string(plain.Marshal(map[string]any{"seq": seq, "role": "assistant", "content": text}))
}

func TestVectors(t *testing.T) {
	t.Parallel()
	var vectors struct {
		Entries []struct {
			Entry   json.RawMessage
			Message *wire.Message
		} `json:"entries_for_bot_b1"`
		Budgets []struct {
			Unit      string
			Counts    []int
			TextBytes []int  `json:"text_bytes"`
			Next      *int64 `json:"next_before_sequence"`
			Truncated bool
		}
	}
	data, err := os.ReadFile("../../testdata/wire-vectors.json")
	if err != nil || json.Unmarshal(data, &vectors) != nil || len(vectors.Entries) == 0 || len(vectors.Budgets) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors.Entries {
		want := []wire.Message{}
		if v.Message != nil {
			want = append(want, *v.Message)
		}
		if got := readEntries(t, string(v.Entry)).Messages; !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %s", v.Entry, plain.Marshal(got))
		}
	}
	for _, v := range vectors.Budgets {
		var entries []string
		for i, count := range v.Counts {
			entries = append(entries, said(i+1, strings.Repeat(v.Unit, count)))
		}
		s := readEntries(t, entries...)
		var sizes []int
		for _, m := range s.Messages {
			sizes = append(sizes, len(m.Text))
		}
		if !slices.Equal(sizes, v.TextBytes) || !reflect.DeepEqual(s.NextBeforeSequence, v.Next) || s.Truncated != v.Truncated {
			t.Errorf("%q × %v gave %v, cursor %s, truncated %v", v.Unit, v.Counts, sizes, plain.Marshal(s.NextBeforeSequence), s.Truncated)
		}
	}
}

func TestAnyPageFits(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		var p Page
		for range 1 + random.IntN(12) {
			e := Entry{Message: wire.Message{Speaker: "bot", Text: strings.Repeat([]string{"a", `"`, "é", "😀", "\\\n"}[random.IntN(5)], 1+random.IntN(18000))}}
			if random.IntN(2) == 0 {
				e.Seq = new(random.Int64N(12))
			}
			p.Entries = append(p.Entries, e)
		}
		s := Fit(wire.Snapshot{BotID: "b1"}, p, new(int64(10)), maxTotalTextBytes)
		wantValid(t, s)
		if len(s.Messages) == 0 || len(s.Messages) < len(p.Entries) && !s.Truncated || s.NextBeforeSequence != nil && *s.NextBeforeSequence >= 10 {
			t.Fatalf("kept %d of %d, truncated %v, cursor %s", len(s.Messages), len(p.Entries), s.Truncated, plain.Marshal(s.NextBeforeSequence))
		}
	}
}

func TestOddEntriesAreSkipped(t *testing.T) {
	t.Parallel()
	s := readEntries(t, `null`, `7`, `[]`, `{"entry":3}`, `{"role":[],"kind":{}}`, `{"role":"user","content":["x"]}`,
		`{"kind":"tool-call","role":"user","content":"x"}`, `{"kind":"send-message","message":{"type":"widget","content":"x"}}`,
		`{"streaming":true,"entry":{"role":"user","content":"x"}}`,
		`{"timestampMs":1e3,"seq":1e999,"entry":{"role":"user","content":"kept\ud800","timestampMs":-1}}`)
	if want := []wire.Message{{Speaker: "user", Text: "kept\uFFFD", TimestampMS: new(int64(1000))}}; !reflect.DeepEqual(s.Messages, want) || s.Truncated {
		t.Errorf("got %s", plain.Marshal(s))
	}
}

func TestMasking(t *testing.T) {
	t.Parallel()
	line, filler := strings.Repeat("eyJ2-_", 10), strings.Repeat("a", wire.MaxTextBytes-15)
	for text, want := range map[string]string{
		"a " + testToken + " b":                      "a [redacted] b",
		testToken[:5] + "\x00\u202e" + testToken[5:]: "[redacted]",
		filler + testToken:                           filler + "[redacted]",
		"use CGM2_" + line + " now":                  "use [redacted] now",
		"CGM2_" + line + "\r\n" + line + "\nDone.":   "[redacted]\nDone.",
		"codes start with CGM2_ always":              "codes start with CGM2_ always",
	} {
		if got := readEntries(t, said(1, text)).Messages[0].Text; got != want {
			t.Errorf("got …%q, want …%q", got[max(len(got)-80, 0):], want[max(len(want)-80, 0):])
		}
	}
}

func TestTaskCounts(t *testing.T) {
	t.Parallel()
	for tasks, want := range map[string]string{
		`[]`: "[0,0]", `[{"status":"running"},{"status":"done"}]`: "[2,1]",
		`[{"status":"running"},3]`: "[null,null]", `{}`: "[null,null]", `null`: "[null,null]", ``: "[null,null]",
	} {
		bodies := map[string]string{"getAgentTranscriptTail": "[]"}
		if tasks != "" {
			bodies["getAsyncTasks"], bodies["getSubagents"] = tasks, tasks
		}
		s, err := serve(t, routes(bodies)).Read(t.Context(), b1, 1, nil)
		if got := plain.Marshal([]*int64{s.AsyncTasks, s.Subagents}); err != nil || string(got) != want {
			t.Errorf("%s gave %s, %v; want %s", tasks, got, err, want)
		}
	}
}

func TestPaging(t *testing.T) {
	t.Parallel()
	g := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == `{"beforeSeq":9,"id":"b1","limit":2}` {
			io.WriteString(w, `{"entries":[],"nextBeforeSeq":7}`)
		}
	})
	if s, err := g.Read(t.Context(), b1, 2, new(int64(9))); err != nil || !reflect.DeepEqual(s.NextBeforeSequence, new(int64(7))) {
		t.Errorf("got %s, %v", plain.Marshal(s), err)
	}
	for _, tail := range []string{`{}`, `{"entries":[1,2,3]}`, `{"entries":[],"nextBeforeSeq":9}`} {
		_, err := serve(t, answer(200, tail)).Read(t.Context(), b1, 2, new(int64(9)))
		wantFailure(t, err, wire.CodeInvalidResponse, "getAgentTranscriptTail")
	}
}

func TestRosterKeepsOnlyClearBots(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", 513)
	rows := `[null, 3, [], {}, {"id":7,"isGroup":false}, {"id":" ","isGroup":false}, {"id":"a\u001b","isGroup":false},
		{"id":"room","isGroup":true}, {"id":"unsaid"}, {"id":"null","isGroup":null}, {"id":"case","isgroup":false},
		{"id":"twin","isGroup":false}, {"id":" twin","isGroup":true}, {"id":"` + long + `","isGroup":false}, {"id":"` + testToken + `","isGroup":false},
		{"id":" z ","name":" Ze\u202ed\n ` + testToken + `","isGroup":false,"isRunning":true,"isComposingMessage":false,"awaitingUserResponse":{}},
		{"id":"blank","name":"\u0007 ","isGroup":false,"isRunning":"yes","awaitingUserResponse":null,"x":1e999},
		{"id":"long","name":"` + long + `","isGroup":false}]`
	want := []Agent{
		{wire.Bot{ID: "z", Name: "Zed [redacted]", IsRunning: new(true)}, wire.Activity{IsRunning: new(true), IsComposing: new(false), AwaitingUser: new(true)}},
		{wire.Bot{ID: "blank", Name: "blank"}, wire.Activity{AwaitingUser: new(false)}},
		{wire.Bot{ID: "long", Name: strings.Repeat("é", 511) + "…"}, wire.Activity{}},
	}
	for _, body := range []string{rows, `{"agents":` + rows + `}`} {
		if got, err := serve(t, answer(200, body)).Roster(t.Context()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v", plain.Marshal(got), err)
		}
	}
}

func TestRosterLimit(t *testing.T) {
	t.Parallel()
	rows := `[{"id":"room","isGroup":true}`
	for i := range 500 {
		rows += fmt.Sprintf(`,{"id":"b%d","isGroup":false}`, i)
	}
	if got, err := serve(t, answer(200, rows+"]")).Roster(t.Context()); err != nil || len(got) != 500 {
		t.Errorf("got %d Bots, %v", len(got), err)
	}
	_, err := serve(t, answer(200, rows+`,{"id":"more","isGroup":false}]`)).Roster(t.Context())
	wantFailure(t, err, wire.CodeInvalidResponse, "500")
}
