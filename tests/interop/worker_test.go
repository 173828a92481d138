package interop

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"

	coder "github.com/coder/websocket"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

var (
	workerMaster = bytes.Repeat([]byte{0xFB}, relay.MasterSize) // its token has both - and _
	workerToken  = base64.RawURLEncoding.EncodeToString(workerMaster)
)

func TestWorkerConformsSilently(t *testing.T) {
	t.Parallel()
	w := startWorker(t, "\uFEFF "+workerToken+"\r\n", "")
	conformance.Run(t, w.URL, workerMaster)
	if output := w.output(); output != "" {
		t.Errorf("logged %q", output)
	}
}

func TestWorkerConformsAcrossHibernation(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_probe.js")
	var pauses atomic.Int64
	conformance.RunPaused(t, w.URL, workerMaster, func() {
		pauses.Add(1)
		hibernate()
	})
	if rebuilds := w.rebuilds(); rebuilds == 0 || rebuilds < int(pauses.Load()) {
		t.Errorf("%d objects were rebuilt after %d pauses", rebuilds, pauses.Load())
	}
}

// Our own client does not report an unanswered Close; this one does.
func TestWorkerAnswersPingsAsleepAndThenAClose(t *testing.T) {
	t.Parallel()
	w := startWorker(t, workerToken, "worker_probe.js")
	const id = "AAAAAAAAAAAAAAAAAAAAAA"
	conn, _, err := coder.Dial(t.Context(), w.URL+"/v1/connect/"+id+"?role=bridge", &coder.DialOptions{
		HTTPHeader: http.Header{"Authorization": {"Bearer " + channel.Bearer(workerMaster, id)}},
	})
	harness.Must(t, err)
	open := conn.CloseRead(t.Context())
	hibernate()
	harness.Must(t, conn.Ping(open))
	if w.rebuilds() != 0 {
		t.Error("a ping woke the object")
	}
	harness.Must(t, conn.Close(coder.StatusNormalClosure, ""))
	if w.rebuilds() != 1 {
		t.Error("the object never hibernated")
	}
}

func TestWorkerWithoutAMasterAdmitsNobody(t *testing.T) {
	t.Parallel()
	for _, token := range []string{"", workerToken[:40], workerToken + "="} {
		w := startWorker(t, token, "")
		for path, want := range map[string]int{
			"/healthz":                                      200,
			"/v1/connect/AAAAAAAAAAAAAAAAAAAAAA":            400,
			"/v1/connect/AAAAAAAAAAAAAAAAAAAAAA?role=codex": 503,
		} {
			response, err := http.Get(w.URL + path)
			harness.Must(t, err)
			response.Body.Close()
			if response.StatusCode != want {
				t.Errorf("master %q, %s: got %d, want %d", token, path, response.StatusCode, want)
			}
		}
	}
}

// Under other names, a deploy would make a second relay or fail to migrate.
func TestWorkerDeploysOverUpstreamWithLogsOff(t *testing.T) {
	var config harness.Object
	readWranglerConfig(t, &config)
	for key, want := range map[string]string{
		"name":            `"codex-grok-relay"`,
		"durable_objects": `{"bindings":[{"class_name":"Relay","name":"RELAY"}]}`,
		"migrations":      `[{"new_sqlite_classes":["Relay"],"tag":"v1"}]`,
		"observability":   `{"enabled":false,"logs":{"enabled":false,"invocation_logs":false},"traces":{"enabled":false}}`,
	} {
		if got, _ := json.Marshal(config[key]); string(got) != want {
			t.Errorf("%s is %s, want %s", key, got, want)
		}
	}
}
