package ask

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

func TestProgressGivesThePhaseEachSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines []string
		observe, stop := reportProgress(func(text string) { lines = append(lines, text) })
		time.Sleep(1500 * time.Millisecond)
		observe(model.Activity{Phase: model.Thinking})
		time.Sleep(time.Second)
		stop()
		time.Sleep(time.Minute)
		if want := []string{"starting, 1 s", "thinking, 2 s"}; !slices.Equal(lines, want) {
			t.Errorf("got %q, want %q", lines, want)
		}
	})
}
