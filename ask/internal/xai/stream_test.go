package xai

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"codex-grok-mcp/ask/internal/model"
)

func readStream(r io.Reader) (model.Reply, *model.Error) {
	return (&stream{observe: func(model.Activity) {}}).read(r)
}

// Any text comes back whole in every framing, and a stream that is cut before
// the end of its last event is never an answer.
func FuzzStreamIsWholeOrCut(f *testing.F) {
	for style := range uint8(16) {
		f.Add("data: [DONE]\n\n: naïve\r\n", style, uint16(style)*17)
	}
	f.Fuzz(func(t *testing.T, text string, style uint8, cut uint16) {
		runes := []rune("." + text)
		newline := []string{"\n", "\r\n"}[style&1]
		field := []string{"data: ", "data:"}[style>>1&1]
		between := []string{"", ": keep-alive" + newline + newline + "event: message" + newline}[style>>2&1]
		wire := []string{"", "\uFEFF"}[style>>3&1]
		for piece := range slices.Chunk(runes, 1+len(runes)/8) {
			delta, _ := json.Marshal(string(piece))
			wire += field + `{"type":"response.output_text.delta",` + newline + field + `"delta":` + string(delta) + "}" + newline + newline + between
		}
		wire += field + `{"type":"response.completed","response":{"model":"grok-4.6"}}`

		for _, ending := range []string{"", newline + newline, newline + newline + field + "[DONE]"} {
			if reply, failure := readStream(strings.NewReader(wire + ending)); failure != nil || reply.Text != string(runes) {
				t.Fatalf("%q gave %q, %v", wire+ending, reply.Text, failure)
			}
		}
		short := wire[:int(cut)%len(wire)]
		if _, failure := readStream(strings.NewReader(short)); failure == nil || failure.Code != model.CodeStreamCut {
			t.Fatalf("%q gave %v", short, failure)
		}
	})
}

// However any bytes are split, the outcome is the same: a failure that may have
// been billed, or some text that no other model has claimed.
func FuzzStreamOfAnyBytes(f *testing.F) {
	f.Add([]byte(`data: {"type":"response.incomplete","response":{"model":"grok-4.6","usage":{"cost_in_usd_ticks":7},"output":[{"type":"message","content":[{"text":"a","annotations":[{"type":"url_citation","url":"https://a.invalid"}]}]}]}}` + "\n\n"))
	f.Add([]byte("data: {\"type\":\"error\",\r\ndata:\"error\":{\"code\":429}}\r\n\r\n"))
	f.Add([]byte("data:\n\ndata: [DONE]\n\n"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		reply, failure := readStream(bytes.NewReader(wire))
		if slow, slowFailure := readStream(iotest.OneByteReader(bytes.NewReader(wire))); !reflect.DeepEqual([]any{reply, failure}, []any{slow, slowFailure}) {
			t.Fatalf("at once: %+v, %v; byte by byte: %+v, %v", reply, failure, slow, slowFailure)
		}
		answered := strings.TrimSpace(reply.Text) != "" && (reply.Model == "" || model.IsGrok(reply.Model))
		if failure == nil && !answered || failure != nil && !failure.Spent {
			t.Fatalf("got %+v, %+v", reply, failure)
		}
	})
}
