package standin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
)

// Greeting is the answer of a server that has no script.
const Greeting = "Hello there."

// The usage that every finished reply reports.
const (
	InputTokens     = 100
	OutputTokens    = 20
	ReasoningTokens = 5
)

// An Ending is what follows a reply's text.
type Ending int

const (
	Completed    Ending = iota
	Truncated           // by the output limit
	OutOfTime           // cut off by the time limit
	Refused             // by the content filter
	Stalled             // silence until the client leaves
	Disconnected        // the connection drops
)

// A Reply is the answer to one prompt.
type Reply struct {
	Text      string
	Ending    Ending
	Model     string // who claims to have answered; by default, the model asked for
	CostTicks int64  // 1e10 to the dollar; left out if zero
	Cached    int    // how many of the input tokens were cached

	Release <-chan struct{} // if set, the reply stays open after its text until this closes
	Call    *ToolCall       // follows the text

	Status int         // if set, an HTTP error with Text as its message
	Header http.Header // such as Retry-After

	// Body, if set, is sent as it is, under Status or else 200.
	Body string
}

// A ToolCall asks the client to run one of its tools.
type ToolCall struct {
	ID, Name  string
	Arguments any
}

// Events returns a reply that streams exactly these events' data.
func Events(data ...string) Reply {
	reply := Reply{Header: http.Header{"Content-Type": {"text/event-stream"}}}
	for _, event := range data {
		reply.Body += "data: " + event + "\n\n"
	}
	return reply
}

func (r Reply) write(ctx context.Context, w http.ResponseWriter, request Request) {
	maps.Copy(w.Header(), r.Header)
	if r.Body != "" {
		w.WriteHeader(cmp.Or(r.Status, http.StatusOK))
		io.WriteString(w, r.Body)
		return
	}
	if r.Status != 0 {
		writeError(w, r.Status, cmp.Or(r.Text, http.StatusText(r.Status)))
		return
	}
	response := object{
		"id": "resp_1", "object": "response", "created_at": 1,
		"model": cmp.Or(r.Model, request.Model), "status": "in_progress", "output": []object{},
	}
	events := eventStream{w: w}
	if request.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
		events.send("response.created", object{"response": response})
		events.sendText(r.Text)
	}

	if r.Release != nil {
		select {
		case <-r.Release:
		case <-ctx.Done():
			return
		}
	}
	switch r.Ending {
	case Stalled:
		<-ctx.Done()
		return
	case Disconnected:
		panic(http.ErrAbortHandler)
	}
	status := r.finish(response)
	if request.Stream {
		events.send("response."+status, object{"response": response})
	} else {
		writeJSON(w, http.StatusOK, response)
	}
}

// finish fills in the response's final state and returns its status.
func (r Reply) finish(response object) string {
	status := "completed"
	if r.Ending != Completed {
		status = "incomplete"
		reasons := map[Ending]string{Truncated: "max_output_tokens", OutOfTime: "max_time_limit", Refused: "content_filter"}
		response["incomplete_details"] = object{"reason": reasons[r.Ending]}
	}
	usage := object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"input_tokens_details":  object{"cached_tokens": r.Cached},
		"output_tokens_details": object{"reasoning_tokens": ReasoningTokens},
	}
	if r.CostTicks != 0 {
		usage["cost_in_usd_ticks"] = r.CostTicks
	}
	response["status"] = status
	response["usage"] = usage
	output := []object{{
		"type": "message", "id": "msg", "role": "assistant", "status": status,
		"content": []object{{"type": "output_text", "text": r.Text, "annotations": []object{}}},
	}}
	if r.Call != nil {
		if r.Text == "" {
			output = nil
		}
		arguments, _ := json.Marshal(r.Call.Arguments)
		output = append(output, object{
			"type": "function_call", "id": "fc_" + r.Call.ID, "call_id": r.Call.ID, "status": status,
			"name": r.Call.Name, "arguments": string(arguments),
		})
	}
	response["output"] = output
	return status
}

type eventStream struct {
	w    http.ResponseWriter
	sent int
}

// sendText sends two deltas, so that a client has to join them.
func (s *eventStream) sendText(text string) {
	runes := []rune(text)
	for _, half := range [][]rune{runes[:len(runes)/2], runes[len(runes)/2:]} {
		if len(half) > 0 {
			s.send("response.output_text.delta", object{
				"item_id": "msg", "output_index": 0, "content_index": 0, "delta": string(half),
			})
		}
	}
}

func (s *eventStream) send(kind string, event object) {
	event["type"], event["sequence_number"] = kind, s.sent
	s.sent++
	data, _ := json.Marshal(event)
	fmt.Fprintf(s.w, "data: %s\n\n", data)
	http.NewResponseController(s.w).Flush()
}
