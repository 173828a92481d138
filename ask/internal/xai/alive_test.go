package xai

import (
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

func TestEveryByteIsASignOfLife(t *testing.T) {
	wire := strings.Join([]string{
		`data: {"type":"response.created"}`,
		`data: {"type":"response.output_text.delta","delta":"Hello"}`,
		`data: {"type":"response.output_text.done"}`,
		`data: {"type":"response.completed","response":{"model":"grok-4.6"}}`,
	}, "\n\n: keep-alive\n\n")
	var phases []model.Phase
	var text string
	s := &stream{phase: model.Waiting, observe: func(a model.Activity) {
		phases, text = append(phases, a.Phase), text+a.Text
	}}
	if _, failure := s.read(iotest.OneByteReader(strings.NewReader(wire))); failure != nil {
		t.Fatal(failure)
	}
	if len(phases) < len(wire) || text != "Hello" {
		t.Errorf("%d bytes gave %d signs of life and the text %q", len(wire), len(phases), text)
	}
	want := []model.Phase{model.Waiting, model.Thinking, model.Answering}
	if got := slices.Compact(phases); !slices.Equal(got, want) {
		t.Errorf("the phases were %q", got)
	}
}

func TestHeadersAreASignOfLife(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer service.Close()
	backend, err := Open(Config{Environ: []string{
		"GROK_BASE_URL=" + service.URL, "XAI_API_KEY=xai-" + rand.Text(),
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	signs := 0
	backend.Complete(ctx, model.Request{Observe: func(model.Activity) {
		if signs++; signs == 2 { // the first comes before the request
			cancel()
		}
	}})
	if signs != 2 {
		t.Errorf("%d signs of life, want one for the request and one for the headers", signs)
	}
}
