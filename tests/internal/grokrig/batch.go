package grokrig

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// WithBatchKey gives a desk an API key, and leaves its backend the CLI.
func WithBatchKey(d *Desk, settings ...string) *Desk {
	d.Restart(append(settings, "XAI_API_KEY="+standin.APIKey, "GROK_BASE_URL="+d.Model.URL+"/v1")...)
	return d
}

func NewBatchDesk(t *testing.T, settings ...string) *Desk {
	t.Parallel()
	return WithBatchKey(NewDesk(t), settings...)
}

func (d *Desk) Submit(args ...string) (id string) {
	d.T.Helper()
	out := d.Home.Run(append(args, "--batch")...)
	if out.Code != 0 {
		d.T.Fatalf("got %+v", out)
	}
	return strings.TrimSpace(out.Stdout)
}

func (d *Desk) WantBatched(requests, recorded int) {
	d.T.Helper()
	var usage struct{ Total struct{ Calls int } }
	harness.Must(d.T, json.Unmarshal([]byte(d.Home.Run("usage", "--json").Stdout), &usage))
	if got := len(d.Model.Batched()); got != requests || usage.Total.Calls != recorded {
		d.T.Errorf("%d requests were batched and %d recorded, want %d and %d", got, usage.Total.Calls, requests, recorded)
	}
	d.WantPrompts(0)
}

// DropBatchCalls breaks the connection of each call whose URL holds text.
func (d *Desk) DropBatchCalls(text string, afterActing bool) {
	d.Model.HookBatches(func(r *http.Request, hasActed bool) {
		if strings.Contains(r.URL.String(), text) && hasActed == afterActing {
			panic(http.ErrAbortHandler)
		}
	})
}
