package standin

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// A Request is one HTTP request as the server received it.
type Request struct {
	Path   string
	Header http.Header
	Body   []byte

	// The rest is set for model calls only.
	Model    string
	Effort   string
	Text     string          // the instructions and every message, joined by newlines
	Tools    []string        // the name of each tool offered, or its type if it has none
	Schema   json.RawMessage // the JSON schema asked for, if any
	Stream   bool
	CacheKey string
	Title    bool // the CLI's extra call that names a session
}

// WithoutNotes is Text up to the notes in which the CLI backend explains its
// substitutions. A preview leaves those out.
func (r Request) WithoutNotes() string {
	text, _, _ := strings.Cut(r.Text, "\n--- Notes on the request above\n")
	return text
}

func readRequest(r *http.Request) (Request, error) {
	body, err := io.ReadAll(r.Body)
	request := Request{Path: r.URL.Path, Header: r.Header.Clone(), Body: body}
	if err != nil || request.Path != "/v1/responses" {
		return request, err
	}
	var call struct {
		Model, Instructions string
		Input               any
		Stream              bool
		CacheKey            string `json:"prompt_cache_key"`
		Reasoning           struct{ Effort string }
		Tools               []struct{ Name, Type string }
		ToolChoice          any `json:"tool_choice"`
		Text                struct {
			Format struct{ Schema json.RawMessage }
		}
	}
	if err := json.Unmarshal(body, &call); err != nil {
		return request, err
	}
	request.Model = call.Model
	request.Effort = call.Reasoning.Effort
	request.Text = strings.Join(texts([]any{call.Instructions, call.Input}), "\n")
	request.Schema = call.Text.Format.Schema
	request.Stream = call.Stream
	request.CacheKey = call.CacheKey
	choice, _ := call.ToolChoice.(object)
	request.Title = choice["name"] == "session_title"
	for _, tool := range call.Tools {
		if tool.Name == "" {
			tool.Name = tool.Type
		}
		request.Tools = append(request.Tools, tool.Name)
	}
	return request, nil
}

// texts flattens an input: a string, or messages that hold strings or parts.
func texts(input any) (found []string) {
	switch input := input.(type) {
	case string:
		if input != "" {
			return []string{input}
		}
	case object:
		return texts([]any{input["content"], input["text"]})
	case []any:
		for _, item := range input {
			found = append(found, texts(item)...)
		}
	}
	return found
}

type requestKey struct{}

func withRequest(r *http.Request, request Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), requestKey{}, request))
}

func requestOf(r *http.Request) Request {
	return r.Context().Value(requestKey{}).(Request)
}
