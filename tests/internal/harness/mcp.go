package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"strings"
)

// The newest protocol version of each era.
const (
	Modern = "2026-07-28" // stateless
	Legacy = "2025-11-25" // opened by initialize
)

// Options say what kind of client to be.
type Options struct {
	Version  string            // Modern by default
	Progress bool              // ask for progress on every request
	Form     func(Form) Answer // nil for a client that cannot show forms
}

// A Form is the server's question to the user.
type Form struct {
	Message         string
	RequestedSchema Object
}

// An Answer is the user's response to a Form.
type Answer struct {
	Action  string `json:"action"` // accept, decline or cancel
	Content Object `json:"content,omitzero"`
}

// A Tool is one entry of tools/list.
type Tool struct {
	Name, Title, Description               string
	InputSchema, OutputSchema, Annotations Object
}

// A Result is a completed tool call.
type Result struct {
	Content    []struct{ Type, Text string }
	Structured Object `json:"structuredContent"`
	IsError    bool
}

// Text joins the result's text items.
func (r Result) Text() string {
	var texts []string
	for _, item := range r.Content {
		texts = append(texts, item.Text)
	}
	return strings.Join(texts, "\n")
}

// Open makes the opening exchange of the client's era and returns its result.
func (c *Client) Open(ctx context.Context) (json.RawMessage, error) {
	if c.modern() {
		return c.Request(ctx, "server/discover", nil)
	}
	result, err := c.Request(ctx, "initialize", Object{
		"protocolVersion": c.opts.Version, "capabilities": c.capabilities(), "clientInfo": clientInfo,
	})
	if err != nil {
		return nil, err
	}
	return result, c.Notify("notifications/initialized", Object{})
}

// Tools lists the server's tools.
func (c *Client) Tools(ctx context.Context) ([]Tool, error) {
	raw, err := c.Request(ctx, "tools/list", nil)
	if err != nil {
		return nil, err
	}
	var list struct{ Tools []Tool }
	err = json.Unmarshal(raw, &list)
	return list.Tools, err
}

// Call calls a tool and answers its forms. Ending ctx cancels the call.
func (c *Client) Call(ctx context.Context, tool string, arguments Object) (Result, error) {
	params := Object{"name": tool}
	if arguments != nil {
		params["arguments"] = arguments
	}
	for {
		raw, err := c.Request(ctx, "tools/call", params)
		if err != nil {
			return Result{}, err
		}
		var reply struct {
			Result
			ResultType    string
			RequestState  string
			InputRequests map[string]struct{ Params Form }
		}
		if err := json.Unmarshal(raw, &reply); err != nil || reply.ResultType != "input_required" {
			return reply.Result, err
		}
		if c.opts.Form == nil {
			return Result{}, errors.New("the server sent a form to a client that declared none")
		}
		answers := map[string]Answer{}
		for key, request := range reply.InputRequests {
			answers[key] = c.opts.Form(request.Params)
		}
		params["inputResponses"], params["requestState"] = answers, reply.RequestState
	}
}

func (c *Client) answerLegacyForm(request Message) {
	var form Form
	if err := json.Unmarshal(request.Params, &form); err != nil {
		c.send(Object{"id": request.ID, "error": Object{"code": -32602, "message": err.Error()}})
		return
	}
	c.send(Object{"id": request.ID, "result": c.opts.Form(form)})
}

var clientInfo = Object{"name": "harness", "version": "1"}

func (c *Client) modern() bool { return cmp.Or(c.opts.Version, Modern) >= Modern }

func (c *Client) capabilities() Object {
	if c.opts.Form == nil {
		return Object{}
	}
	return Object{"elicitation": Object{"form": Object{}}}
}

// withMeta adds the client's _meta entries to any that params already has.
func (c *Client) withMeta(params Object, id int) Object {
	meta := Object{}
	if c.modern() {
		meta["io.modelcontextprotocol/protocolVersion"] = cmp.Or(c.opts.Version, Modern)
		meta["io.modelcontextprotocol/clientCapabilities"] = c.capabilities()
		meta["io.modelcontextprotocol/clientInfo"] = clientInfo
	}
	if c.opts.Progress {
		meta["progressToken"] = id
	}
	given, _ := params["_meta"].(Object)
	maps.Copy(meta, given)

	merged := Object{}
	maps.Copy(merged, params)
	if len(meta) > 0 {
		merged["_meta"] = meta
	}
	return merged
}
