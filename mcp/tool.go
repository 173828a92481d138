package mcp

import (
	"context"
	"fmt"
	"reflect"
)

// A Tool is something a model can call. Build one with [Handle].
type Tool struct {
	Name, Title, Description string

	// The annotations decide whether a client asks before a call.
	ReadOnly, Idempotent, Destructive, OpenWorld bool

	// Output holds a zero value of each struct that Result.Data can be.
	Output []any

	// MaxResultChars, if set, raises the length at which Claude Code cuts a result.
	MaxResultChars int

	// InputSchema and OutputSchema, if set, are listed in place of the schemas that
	// would be derived from the handler's input and from Output. They let a server
	// start faster, and do not affect validation. Each must be valid JSON on one line.
	InputSchema, OutputSchema string

	input reflect.Type
	run   func(context.Context, *Call, object) (Result, error)
}

// A Result is a successful call's outcome. Some clients show a model only the
// text and others only the data, so each must be complete.
type Result struct {
	Text string
	Note string // a second text item, if not empty
	Data any
}

// Handle gives a tool its handler. The text of a handler's error becomes an
// isError result.
//
// The struct In is the only declaration of the tool's input. Its schema, the
// limits stated in its descriptions and its validation all come from these
// field tags:
//
//	json     the name; with omitzero the field is optional
//	doc      the description
//	range    "1-50": an integer's value, or a list's length
//	chars    "512": a name-like string, trimmed, then 1 to 512 characters
//	bytes    "65536": free text, kept as it is, not blank, at most that long
//	enum     "a,b": the allowed strings
//	pattern  a regular expression that a string must match
//	default  the integer used when the field is absent
//
// A field is a string, an int, a bool, a pointer to one of those, or a list of
// strings, which must differ unless they are free text. No string may hold NUL.
// Null counts as absent. A number, a bool or a list may also come as a string
// that holds its JSON.
func Handle[In any](tool Tool, handler func(context.Context, *Call, In) (Result, error)) Tool {
	tool.input = reflect.TypeFor[In]()
	tool.run = func(ctx context.Context, call *Call, arguments object) (Result, error) {
		var in In
		if err := decodeInput(arguments, reflect.ValueOf(&in).Elem()); err != nil {
			return Result{}, fmt.Errorf("[INVALID_INPUT] Input validation error: %w. "+
				"Nothing was done; correct it and call again.", err)
		}
		return handler(ctx, call, in)
	}
	return tool
}

// describe returns the tool's entry in tools/list, with only the fields that version knows.
func (t Tool) describe(version string) fields {
	entry := fields{"name": t.Name, "description": t.Description}
	if t.InputSchema != "" {
		entry["inputSchema"] = encoded(t.InputSchema)
	} else {
		entry["inputSchema"] = inputSchema(t.input)
	}
	if version >= versionWithAnnotations {
		entry["annotations"] = fields{
			"title":           t.Title,
			"readOnlyHint":    t.ReadOnly,
			"idempotentHint":  t.Idempotent,
			"destructiveHint": t.Destructive,
			"openWorldHint":   t.OpenWorld,
		}
	}
	if version >= versionWithStructure {
		entry["title"] = t.Title
		if t.MaxResultChars > 0 {
			entry["_meta"] = fields{"anthropic/maxResultSizeChars": t.MaxResultChars}
		}
		if t.OutputSchema != "" {
			entry["outputSchema"] = encoded(t.OutputSchema)
		} else if len(t.Output) > 0 {
			entry["outputSchema"] = outputSchema(t.Output)
		}
	}
	return entry
}
