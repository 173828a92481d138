package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
)

type response struct {
	Model      string
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input        int   `json:"input_tokens"`
		Output       int   `json:"output_tokens"`
		Cost         int64 `json:"cost_in_usd_ticks"`
		InputDetails struct {
			Cached int `json:"cached_tokens"`
		} `json:"input_tokens_details"`
		Details struct {
			Reasoning int `json:"reasoning_tokens"`
		} `json:"output_tokens_details"`
	}
}

// relay turns the service's event stream into the CLI's streaming-json.
func relay(stream io.Reader, structured bool) error {
	var text []byte
	lines := bufio.NewReader(stream)
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return internalError("reqwest error stream: Transport error: error decoding response body")
		}
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		if !ok {
			continue
		}
		var event struct {
			Type, Delta string
			Response    response
		}
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		switch event.Type {
		case "response.output_text.delta":
			text = append(text, event.Delta...)
			emit(object{"type": "text", "data": event.Delta})
		case "response.completed", "response.incomplete":
			return finish(event.Response, text, structured)
		}
	}
}

func finish(r response, text []byte, structured bool) error {
	stop := "end_turn"
	switch {
	case r.Incomplete.Reason == "max_output_tokens", r.Incomplete.Reason == "max_time_limit":
		return internalError(object{"message": "response truncated by max_tokens", "error_kind": "max_tokens_truncation"})
	case r.Incomplete.Reason == "content_filter":
		stop = "refusal"
	case len(text) == 0:
		return internalError("empty response from model (no_visible_content)")
	}
	cached := r.Usage.InputDetails.Cached
	usage := object{
		"input_tokens": r.Usage.Input - cached, "output_tokens": r.Usage.Output, "reasoning_tokens": r.Usage.Details.Reasoning,
		"cache_read_input_tokens": cached, "cache_creation_input_tokens": 0,
	}
	emit(object{"type": "usage", "usage": usage})

	usage["total_tokens"] = r.Usage.Input + r.Usage.Output
	byModel := object{"inputTokens": r.Usage.Input, "outputTokens": r.Usage.Output, "modelCalls": 1}
	end := object{"type": "end", "stopReason": stop, "usage": usage, "num_turns": 1, "modelUsage": object{r.Model: byModel}}
	if r.Usage.Cost != 0 {
		dollars := float64(r.Usage.Cost) / 1e10
		end["total_cost_usd"], end["total_cost_usd_ticks"], byModel["costUSD"] = dollars, r.Usage.Cost, dollars
	}
	// The real CLI also checks the value against the schema.
	if structured && json.Valid(text) {
		end["structuredOutput"] = json.RawMessage(text)
	} else if structured {
		end["structuredOutput"], end["structuredOutputError"] = nil, "output is not valid JSON"
	}
	emit(end)
	return nil
}

func statusError(r *http.Response) error {
	var body struct{ Error string }
	json.NewDecoder(r.Body).Decode(&body)
	if r.StatusCode == http.StatusTooManyRequests {
		return message(body.Error) // the CLI gives no status for this one
	}
	return internalError(object{
		"message":     fmt.Sprintf("API error (status %s): %s", r.Status, body.Error),
		"http_status": r.StatusCode,
	})
}

func internalError(detail any) error {
	data, _ := json.MarshalIndent(detail, "", "  ")
	return message("Internal error: " + string(data))
}

func emit(event object) {
	json.NewEncoder(os.Stdout).Encode(event)
}
