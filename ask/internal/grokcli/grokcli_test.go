package grokcli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// completeWith runs one turn with a shell script in place of the CLI. The
// script can call await to block until there has been another sign of life.
func completeWith(t *testing.T, script, prompt string) (seen []model.Activity, _ model.Reply, _ error) {
	dir := t.TempDir()
	binary := filepath.Join(dir, "grok")
	script = `#!/bin/sh
sign="$(dirname "$0")/sign"
await() { until rm "$sign" 2>/dev/null; do sleep 0.01; done; }
` + script
	if err := os.WriteFile(binary, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	backend, err := open(Config{TempDir: dir, Environ: os.Environ()}, binary, "")
	if err != nil {
		t.Fatal(err)
	}
	defer backend.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	reply, err := backend.Complete(ctx, model.Request{Prompt: prompt, Observe: func(a model.Activity) {
		seen = append(seen, a)
		os.WriteFile(filepath.Join(dir, "sign"), nil, 0o600)
	}})
	return seen, reply, err
}

func TestPartOfALineIsASignOfLife(t *testing.T) {
	seen, reply, err := completeWith(t, `
printf '{"type":"available_'; await
printf 'commands",'; await
echo '"tools":[]}'
echo '{"type":"thought"}'
echo '{"type":"text","data":"Hello"}'
echo '{"type":"usage"}'
echo '{"type":"end","stopReason":"end_turn","modelUsage":{"grok-4.6":{}}}'
`, "Say hello.")
	if err != nil || reply.Text != "Hello" {
		t.Fatalf("got %q, %v", reply.Text, err)
	}
	var phases []model.Phase
	for _, a := range seen {
		phases = append(phases, a.Phase)
	}
	want := []model.Phase{model.Starting, model.Waiting, model.Thinking, model.Answering}
	if got := slices.Compact(phases); !slices.Equal(got, want) {
		t.Errorf("the phases were %q", got)
	}
}

func TestPartialTextIsRestored(t *testing.T) {
	seen, _, err := completeWith(t, `cat <<'END'
{"type":"available_commands","tools":[]}
{"type":"text","data":"\uff20/a and \\uF"}
{"type":"text","data":"F20/b, cut at \\u"}
END
`, "@/a and @/b")
	const want = `@/a and @/b, cut at \u`
	var streamed string
	for _, a := range seen {
		streamed += a.Text
	}
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Partial != want || streamed != want {
		t.Errorf("streamed %q and failed with %#v", streamed, err)
	}
}
