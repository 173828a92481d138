package mcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

// decodeAny reads JSON without the package's help, keeping numbers as written.
func decodeAny(text string) (value any, ok bool) {
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	ok = utf8.ValidString(text) && json.Valid([]byte(text)) && d.Decode(&value) == nil
	return value, ok
}

func trimLine(line string) string { return strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")) }

// owedAnswer is JSON-RPC's rule: whether a message is answered, and to what id.
func owedAnswer(message any) (id any, owed bool) {
	m, _ := message.(map[string]any)
	has := func(key string) bool { _, ok := m[key]; return ok }
	if !has("method") && (has("result") || has("error")) {
		return nil, false
	}
	switch id := m["id"].(type) {
	case string:
		return id, true
	case json.Number:
		if _, err := id.Int64(); err == nil {
			return id, true
		}
	}
	method, _ := m["method"].(string)
	return nil, has("id") || m["jsonrpc"] != "2.0" || method == ""
}

// answeredIDs checks the form of all that the server wrote, and lists the id of
// each response.
func (s *session) answeredIDs(output string) (ids []string) {
	for line := range strings.Lines(output) {
		value, _ := decodeAny(line)
		batch, isBatch := value.([]any)
		if !isBatch {
			batch = []any{value}
		}
		for _, item := range batch {
			m, _ := item.(map[string]any)
			id, hasID := m["id"]
			if m["jsonrpc"] != "2.0" || m["method"] == nil && (hasID && id == nil || (m["result"] == nil) == (m["error"] == nil)) {
				s.Fatalf("the server wrote %q", line)
			} else if m["method"] == nil {
				ids = append(ids, fmt.Sprintf("%T %[1]v", id))
			}
		}
	}
	return ids
}

// A line gets exactly the answers that it is owed, and the server goes on.
func FuzzEachRequestIsAnsweredOnce(f *testing.F) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"_meta":{"progressToken":"t"},"name":`
	for _, line := range []string{
		ping, cancelOne, "", "\uFEFF" + ping + "\r", `{`, "\"\xff\"", `null`, `[]`, `[[]]`, `[` + ping + `,7,` + ping + `]`,
		`[` + ping + ",\"\xff\"]",
		`{"jsonrpc":"2.0","id":1.5,"method":"ping"}`, `{"jsonrpc":"2.0","id":null,"method":"ping"}`, `{"id":-0,"Method":"ping"}`,
		`{"jsonrpc":"2.0","id":"\u0070","id":2,"method":"tools/list","params":[]}`, `{"id":[],"result":{}}`, `{"method":null,"error":1}`,
		`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05"}}`,
		`{"jsonrpc":"2.0","id":1,"method":"prompts/get","params":{"name":"greet","arguments":{"who":"a\nb"}}}`,
		`{"jsonrpc":"2.0","id":1,"method":"server/discover","params":{"_meta":{"` + metaPrefix + `protocolVersion":"2026-07-28","` + metaPrefix + `clientCapabilities":{}}}}`,
		call + `"echo","arguments":{"text":"x","tags":["a"]}}}`, call + `"ro","arguments":{"op":"elicit"}}}`, call + `"ro","arguments":{"op":"panic"}}}`,
		`[` + call + `"ro","arguments":{"op":"progress","n":2}}},` + call + `"ro"}}]`,
	} {
		f.Add(line, true)
		f.Add(line, false)
	}
	f.Fuzz(func(t *testing.T, line string, batches bool) {
		line, _, _ = strings.Cut(line, "\n")
		value, valid := decodeAny(trimLine(line))
		messages, cancels := []any{value}, false
		if batch, _ := value.([]any); batches && 1 <= len(batch) && len(batch) <= maxBatch {
			messages, cancels = batch, strings.Contains(fmt.Sprint(batch), "notifications/cancelled")
		}
		var want []string
		for _, message := range messages {
			if id, owed := owedAnswer(message); owed && (valid || trimLine(line) != "") {
				want = append(want, fmt.Sprintf("%T %[1]v", id))
			}
		}
		version := "2025-11-25"
		if batches {
			version = versionWithBatches
		}
		serve(t, "", version, withForms, func(s *session) {
			output := s.send(line) + s.after(time.Hour)
			for _, id := range s.answeredIDs(output) {
				i := slices.Index(want, id)
				if i < 0 {
					s.Fatalf("no answer is owed to %s: %s", id, output)
				}
				want = slices.Delete(want, i, i+1)
			}
			if len(want) > 0 && !cancels { // a cancelled call is not answered
				s.Errorf("no answer to %q: %s", want, output)
			}
			s.want(s.send(ping), `"id":"p","result":{}`)
		})
	})
}

// The reader gives the lines that splitting gives, and one refusal for a line
// over the limit. Each @ of the first two in text stands for filler bytes.
func FuzzLinesAreSplitAndBounded(f *testing.F) {
	for _, filler := range []uint32{0, 32<<10 - 2, 32<<10 - 1, maxLineBytes - 1, maxLineBytes, maxLineBytes + 40<<10} {
		f.Add("a@\n\uFEFF b\r\n\n@c", filler)
	}
	f.Fuzz(func(t *testing.T, text string, filler uint32) {
		text = strings.Replace(text, "@", strings.Repeat("x", int(filler%(maxLineBytes+64<<10))), 2)
		reader := newLineReader(strings.NewReader(text))
		next := func() (line []byte, err error) {
			for err == nil && len(line) == 0 { // the server skips empty lines
				line, err = reader.next()
			}
			return line, err
		}
		for i, line := range strings.Split(text, "\n") {
			if len(line) > maxLineBytes {
				if got, err := next(); err != errLineTooLong || !strings.HasPrefix(line, string(got)) || len(got) > maxLineBytes+32<<10 {
					t.Fatalf("line %d of %d bytes gave %d bytes, %v", i, len(line), len(got), err)
				}
			} else if want := trimLine(line); want != "" {
				if got, err := next(); err != nil || string(got) != want {
					t.Fatalf("line %d is %.80q, %v; want %.80q", i, got, err, want)
				}
			}
		}
		if got, err := next(); !errors.Is(err, io.EOF) {
			t.Errorf("after the last line came %.80q, %v", got, err)
		}
	})
}

// Wherever an oversize message is cut, its refusal goes to its own id or to
// none: any other id could be that of a call that is going well.
func FuzzLeadingIDIsTheMessagesOwn(f *testing.F) {
	f.Add(`{"id":1,"a":["id",2]}`, `123`)
	f.Add(`"\",\"id\":7"`, `"a\u0062"`)
	f.Add(`1`, `12.5`)
	f.Add(`null`, `-10`)
	f.Fuzz(func(t *testing.T, params, id string) {
		_, validParams := decodeAny(params)
		value, validID := decodeAny(id)
		if !validParams || !validID || len(params)+len(id) > 256 {
			t.Skip()
		}
		want, _ := owedAnswer(map[string]any{"id": value})
		line := `{"params":` + params + `,"id":` + id + `,"method":"ping"}`
		for cut := range len(line) + 1 {
			got, _ := decodeAny(string(leadingID([]byte(line[:cut]))))
			if got != want && (got != nil || cut == len(line)) {
				t.Fatalf("%s has the id %v, want %v", line[:cut], got, want)
			}
		}
	})
}

var (
	javaScriptSpace = "\t\n\v\f\r \u00A0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF"
	echoName        = regexp.MustCompile(`^[a-zé]{1,3}$`)
)

// readEcho is what the tags of echoInput say, written out field by field.
func readEcho(arguments map[string]any) (_ echoInput, ok bool) {
	trimmed := func(value any) string {
		s, _ := value.(string)
		return strings.Trim(s, javaScriptSpace)
	}
	in := echoInput{Count: 2}
	for name, value := range arguments {
		if text, isText := value.(string); isText && (name == "count" || name == "tags" || name == "loud") {
			if text = trimmed(text); name == "loud" {
				text = strings.ToLower(text)
			}
			if inner, valid := decodeAny(text); valid && inner != nil {
				value = inner
			}
		}
		switch {
		case value == nil:
			ok = slices.Contains([]string{"text", "name", "mode", "count", "tags", "loud"}, name)
		case name == "text":
			in.Text, ok = value.(string)
		case name == "name":
			in.Name = trimmed(value)
			ok = value == "" || echoName.MatchString(in.Name)
		case name == "mode":
			in.Mode = trimmed(value)
			ok = value == "" || in.Mode == "a" || in.Mode == "b"
		case name == "count":
			number, _ := value.(json.Number)
			n, _ := number.Float64()
			in.Count, ok = int(n), slices.Contains([]float64{1, 2, 3, 4, 5}, n)
		case name == "tags":
			items, _ := value.([]any)
			ok = len(items) == 1 || len(items) == 2 && trimmed(items[0]) != trimmed(items[1])
			for _, item := range items {
				tag := trimmed(item)
				in.Tags, ok = append(in.Tags, tag), ok && tag != "" && len([]rune(tag)) <= 3 && !strings.Contains(tag, "\x00")
			}
		case name == "loud":
			in.Loud, ok = value.(bool)
		default:
			ok = false
		}
		if !ok {
			return in, false
		}
	}
	return in, trimmed(in.Text) != "" && len(in.Text) <= 8 && !strings.Contains(in.Text, "\x00")
}

func FuzzInputObeysItsTags(f *testing.F) {
	for _, members := range []string{
		`"name":" ééé ","mode":"a","count":5.0,"tags":["a","b"],"loud":true`, `"name":"","mode":null,"count":null`,
		`"text":"ééééx"`, `"text":"\ufeff"`, `"text":"\u0085"`, `"text":"\ud800\u0000"`, `"Text":null`, `"name":"a\nb"`, `"name":" "`,
		`"count":1e999`, `"count":0`, `"count":6`, `"count":"2"`, `"count":15e-1`, `"tags":["a"," a"]`, `"tags":[null]`, `"tags":["abcd"]`, `"tags":[]`, `"loud":0`,
	} {
		f.Add(`{"text":" x ",` + members + `}`)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var arguments object
		value, valid := decodeAny(text)
		if !valid || json.Unmarshal([]byte(text), &arguments) != nil {
			t.Skip()
		}
		members, _ := value.(map[string]any)
		want, ok := readEcho(members)
		var got echoInput
		if err := decodeInput(arguments, reflect.ValueOf(&got).Elem()); (err == nil) != ok || ok && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v, %t", got, err, want, ok)
		}
	})
}
