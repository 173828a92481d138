package commands

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin"
)

// inPieces streams text in exactly these pieces, and ends with that response.
func inPieces(response harness.Object, pieces ...string) standin.Reply {
	var events []string
	for _, piece := range pieces {
		data, _ := json.Marshal(harness.Object{"type": "response.output_text.delta", "delta": piece})
		events = append(events, string(data))
	}
	data, _ := json.Marshal(harness.Object{"type": "response.completed", "response": response})
	return standin.Events(append(events, string(data))...)
}

func wantOnce(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if n := strings.Count(text, part); n != 1 {
			t.Errorf("%q is there %d times in %q", part, n, text)
		}
	}
}

func TestAskStreamsToATerminal(t *testing.T) {
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		home := harness.NewHome(t)
		model := backend.Use(home, standin.Reply{Text: "The start\n", Ending: standin.Stalled})
		run := machine.StartOnTerminal(t, home, 60, "", "ask", "Why?")
		run.Await("The start")
		run.Await("answering, ")
		run.Cmd.Process.Signal(os.Interrupt)
		_, read := run.End(1)
		wantOnce(t, read, "The start\n\nWarning: The text above is not an answer", "The start", "\n[CANCELLED]")
		check.Absent(t, "the screen", read, "answering")

		model.Script(inPieces(harness.Object{"model": "grok-4.6"}, "one\r", "\ntwo\x1b", "[2J\u009b", "1m\u202e", "\rthree"))
		_, read = machine.StartOnTerminal(t, home, 60, "", "ask", "Why?").End(0)
		if !strings.HasPrefix(read, "one\ntwo[2J1m\nthree\n(grok-4.6, ") {
			t.Errorf("got %q", read)
		}

		model.Script(inPieces(harness.Object{"model": "other-1"}, "An impostor."))
		_, read = machine.StartOnTerminal(t, home, 60, "", "ask", "Why?").End(1)
		wantOnce(t, read, "An impostor.\n\nWarning: The text above is not an answer", "impostor", "\n[WRONG_MODEL]")
	})
}

func TestAskDoesNotStreamToAPipeOrAsJSON(t *testing.T) {
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		home := harness.NewHome(t)
		model := backend.Use(home, standin.Reply{Text: "Half of it", Ending: standin.Disconnected})
		out := home.Run("ask", "Why?")
		check.Text(t, out.Stderr, "Half of it")
		if out.Stdout != "" || out.Code != 1 {
			t.Errorf("got %+v", out)
		}
		model.Script(standin.Reply{Text: "All of it"})
		_, read := machine.StartOnTerminal(t, home, 60, "", "ask", "--json", "Why?").End(0)
		if wantOnce(t, read, "All of it"); !json.Valid([]byte(read)) {
			t.Errorf("got %q", read)
		}
	})
}

func TestAskStreamsWithSubstitutionsUndone(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t, inPieces(harness.Object{"model": "grok-4.6"}, "Read \uff20", `/etc/x and \uf`, `f20/etc/y, then \`))
	_, read := machine.StartOnTerminal(t, home, 60, "", "ask", "What is @/etc/x?").End(0)
	if !model.Saw("\uff20/etc/x") || !strings.HasPrefix(read, "Read @/etc/x and @/etc/y, then \\\n(") {
		t.Errorf("got %q", read)
	}
}

func TestAskSettlesAStreamThatDiffersFromTheAnswer(t *testing.T) {
	t.Parallel()
	final := harness.Object{"model": "grok-4.6", "output": []harness.Object{{
		"type": "message", "content": []harness.Object{{"type": "output_text", "text": "Use a lock."}},
	}}}
	for streamed, want := range map[string]string{
		"":                 "Use a lock.\n(",
		"Use a":            "Use a lock.\n(",
		"Hmm. Use a lock.": "Hmm. Use a lock.\n\nWarning: Grok began with a preamble. Its answer starts at \"Use a lock.\".\n(",
		"Use a queue.":     "Use a queue.\n\nWarning: Grok's final answer differs from the text above, and follows.\nUse a lock.\n(",
	} {
		home := harness.NewHome(t)
		home.UseAPI(inPieces(final, streamed))
		if _, read := machine.StartOnTerminal(t, home, 120, "", "ask", "How?").End(0); !strings.HasPrefix(read, want) {
			t.Errorf("got %q, want %q", read, want)
		}
	}
}
