package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"
)

// The error codes of JSON-RPC, followed by two that MCP adds.
const (
	codeParse              = -32700
	codeInvalidRequest     = -32600
	codeUnknownMethod      = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeMissingCapability  = -32021
	codeUnsupportedVersion = -32022
)

// object is a JSON object whose keys are matched exactly. Decoding into a
// struct would accept "Method" for "method".
type object map[string]json.RawMessage

// child returns the object under key, or nil.
func (o object) child(key string) object {
	var child object
	if o[key] == nil || json.Unmarshal(o[key], &child) != nil {
		return nil
	}
	return child
}

// text returns the string under key, or "".
func (o object) text(key string) string {
	var s string
	if o[key] == nil || json.Unmarshal(o[key], &s) != nil {
		return ""
	}
	return s
}

// has reports whether key holds something other than null.
func (o object) has(key string) bool {
	return o[key] != nil && string(o[key]) != "null"
}

// message is a request (id and method), a notification (method only) or the
// client's response to one of our requests (id only).
type message struct {
	id     json.RawMessage
	method string
	params object
	result object
}

type response struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"` // MCP has no null id
	Result  any             `json:"result,omitempty"`
	Error   *rpcError       `json:"error,omitempty"`
}

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

// A request goes from the server to the client. Without an ID it is a notification.
type request struct {
	JSONRPC string `json:"jsonrpc"`
	ID      string `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  any    `json:"params"`
}

func failure(id json.RawMessage, code int, text string) *response {
	return &response{JSONRPC: "2.0", ID: id, Error: &rpcError{Code: code, Message: text}}
}

func validJSON(line []byte) bool { return utf8.Valid(line) && json.Valid(line) }

// parseMessage returns the message in a line, or else the error response to send.
func parseMessage(line []byte) (message, *response) {
	if !validJSON(line) {
		return message{}, failure(nil, codeParse, "the line is not valid UTF-8 JSON")
	}
	var raw object
	if json.Unmarshal(line, &raw) != nil {
		return message{}, failure(nil, codeInvalidRequest, "a message must be a JSON object")
	}
	m := message{id: raw["id"], method: raw.text("method"), params: raw.child("params")}
	if raw["method"] == nil && (raw["result"] != nil || raw["error"] != nil) {
		m.result = raw.child("result")
		return m, nil
	}
	switch {
	case m.id != nil && idKey(m.id) == "":
		return message{}, failure(nil, codeInvalidRequest, "id must be a string or an integer")
	case raw.text("jsonrpc") != "2.0" || m.method == "":
		const rule = `a request needs "jsonrpc":"2.0" and a method`
		return message{}, failure(m.id, codeInvalidRequest, rule)
	case m.id != nil && m.params == nil && raw.has("params"):
		return message{}, failure(m.id, codeInvalidParams, "params must be an object")
	}
	return m, nil
}

// idKey returns a map key that is the same for every JSON spelling of an id. It returns
// "" if the id is neither a string nor an integer.
func idKey(id json.RawMessage) string {
	var s string
	if bytes.HasPrefix(id, []byte(`"`)) && json.Unmarshal(id, &s) == nil {
		return stringIDKey(s)
	}
	if n, err := strconv.ParseInt(string(id), 10, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	return ""
}

// stringIDKey marks a string id with a quote, so that "1" and 1 get different keys.
func stringIDKey(id string) string { return `"` + id }

// leadingID finds the id in the start of an oversize message, so that its
// sender need not wait for a timeout. It returns nil if the id comes later.
func leadingID(prefix []byte) json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(prefix))
	if open, _ := d.Token(); open != json.Delim('{') {
		return nil
	}
	for {
		var value json.RawMessage
		key, err := d.Token()
		// A number that ends where the prefix does may have more digits.
		if err != nil || d.Decode(&value) != nil || d.InputOffset() == int64(len(prefix)) {
			return nil
		}
		if key == "id" && idKey(value) != "" && utf8.Valid(value) {
			return value
		}
	}
}

var errLineTooLong = errors.New("the message is over the limit of 4 MiB")

// A lineReader splits the input into lines, and never holds much more than maxLineBytes.
type lineReader struct {
	in       *bufio.Reader
	skipping bool // inside a line that was already refused
}

func newLineReader(in io.Reader) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(in, 32<<10)}
}

// next returns a line without surrounding space or byte-order mark. As soon as
// a line passes the limit, it returns the start with errLineTooLong.
func (r *lineReader) next() ([]byte, error) {
	var line []byte
	for {
		chunk, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if r.skipping {
			r.skipping = more
		} else {
			line = append(line, bytes.TrimSuffix(chunk, []byte("\n"))...)
		}
		switch {
		case len(line) > maxLineBytes:
			r.skipping = more
			return line, errLineTooLong
		case more:
		case err != nil && len(line) == 0:
			return nil, err
		default:
			return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF"))), nil
		}
	}
}
