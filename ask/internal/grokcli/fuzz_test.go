package grokcli

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"codex-grok-mcp/ask/internal/model"
)

// Whatever the CLI prints, an answer needs all its proofs: no tools, from first
// to last; a Grok model; and, to count as whole, a clean end. A failure is put
// in our own words.
func FuzzAnAnswerNeedsItsProofs(f *testing.F) {
	names, _ := filepath.Glob("testdata/*.stdout")
	if len(names) == 0 {
		f.Fatal("no captures")
	}
	for _, name := range names {
		f.Add(capture(f, filepath.Base(name)), 0)
	}
	success := capture(f, "success.stdout")
	f.Add(success, 1)
	f.Add(strings.ReplaceAll(success, "grok-", "other-")+success, 0)
	f.Add(success+`{"type":"text","data":" And then"}`, 0)
	f.Add(`{"type":"error","message":"\u001b[2J https://example.invalid \"http_status\": 500"}`+"\n"+success, 0)
	f.Fuzz(func(t *testing.T, output string, exit int) {
		reply, failure := judge(output, exit)
		if failure != nil {
			if failure.Code == "" || strings.Contains(failure.Message, "://") || strings.ContainsFunc(failure.Message, unicode.IsControl) {
				t.Errorf("failed with %q: %q", failure.Code, failure.Message)
			}
			return
		}
		type seen struct {
			Type, StopReason string
			Tools            []string
			Data             any
			ModelUsage       map[string]any
		}
		var said string
		var announced bool
		var final seen // of the events that bear on the answer
		for line := range strings.Lines(output) {
			var e seen
			json.Unmarshal([]byte(line), &e)
			switch e.Type {
			case "available_commands":
				if announced = true; e.Tools == nil || len(e.Tools) > 0 {
					t.Fatalf("answered after %s", line)
				}
			case "text":
				if !announced {
					t.Fatalf("answered with %s before the tools were announced", line)
				}
				text, _ := e.Data.(string)
				said, final = said+text, e
			case "end", "error":
				final = e
				for name := range e.ModelUsage {
					if !model.IsGrok(name) {
						t.Errorf("took an answer from %q", name)
					}
				}
			}
		}
		if strings.TrimSpace(reply.Text) == "" || !strings.HasSuffix(said, reply.Text) {
			t.Errorf("answered %q, where the CLI said %q", reply.Text, said)
		}
		if !reply.Truncated && !reply.Doubtful && (exit != 0 || final.Type != "end" || final.StopReason != "end_turn" || len(final.ModelUsage) == 0) {
			t.Errorf("the answer counts as whole after %+v and exit status %d", final, exit)
		}
	})
}

// However an answer is divided into events, it comes out the same, without the
// preamble. If the output is cut anywhere, what came so far is only a partial.
func FuzzEventsGiveTheWholeAnswerOrNone(f *testing.F) {
	f.Add("I will look first.", "Hello\n\"there\" 😀", uint8(2), uint16(200))
	f.Add("", "x", uint8(0), uint16(1))
	f.Fuzz(func(t *testing.T, preamble, answer string, step uint8, cut uint16) {
		if answer = string([]rune(answer)); strings.TrimSpace(answer) == "" || len(answer)+3*len(preamble) > model.MaxAnswerBytes {
			t.Skip()
		}
		var output strings.Builder
		output.WriteString(`{"type":"available_commands","tools":[]}` + "\n")
		for _, response := range []string{preamble, answer} {
			for piece := range slices.Chunk([]rune(response), int(step)+1) {
				json.NewEncoder(&output).Encode(map[string]string{"type": "text", "data": string(piece)})
			}
			output.WriteString(`{"type":"thought","data":"hm"}` + "\n\n" + `{"type":"usage"}` + "\n")
		}
		output.WriteString(`{"type":"end","stopReason":"end_turn","modelUsage":{"grok-4.6":{}}}`)
		if got := verdict(judge(output.String(), 0)); got != "ok "+answer {
			t.Errorf("got %q", got)
		}
		torn := output.String()[:int(cut)%output.Len()]
		reply, failure := judge(torn, 0)
		if failure == nil || !strings.HasPrefix(answer, failure.Partial) && !strings.HasPrefix(string([]rune(preamble)), failure.Partial) {
			t.Errorf("%q gave %q", torn, verdict(reply, failure))
		}
	})
}
