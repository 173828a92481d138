package mcp

import (
	"os"
	"strings"
	"testing"
	"time"
)

const (
	ping      = `{"jsonrpc":"2.0","id":"p","method":"ping"}`
	cancelOne = `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
)

func TestEachVersionGetsOnlyWhatItKnows(t *testing.T) {
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"} {
		serve(t, "", version, withForms, func(s *session) {
			modern, structured := version == "2026-07-28", version >= "2025-06-18"
			list := s.request(1, "tools/list", "")
			s.wantIf(version != "2024-11-05", list, "annotations")
			s.wantIf(structured, list, "outputSchema")
			for _, part := range []string{`"resultType":"complete"`, "ttlMs", "cacheScope", "serverInfo"} {
				s.wantIf(modern, list, part)
			}
			s.wantIf(structured, s.call(2, "echo", `{"text":"x"}`), "structuredContent")
			s.wantIf(structured, s.request(3, "prompts/list", ""), `"title":"Greet"`)
			s.wantIf(modern, s.request(4, "ping", ""), "-32601")
			s.wantIf(version != "2025-03-26", s.send("["+ping+"]"), "-32600")
			s.wantIf(structured, s.call(5, "ro", `{"op":"elicit"}`), "elicitation/create")
		})
	}
}

func TestMessages(t *testing.T) {
	const head = `{"jsonrpc":"2.0","id":1,"method":`
	const version = `"tools/list","params":{"_meta":{"io.modelcontextprotocol/protocolVersion":`
	serve(t, "", "2025-11-25", "{}", func(s *session) {
		for _, tc := range [][2]string{
			{`{`, `"2.0","error":{"code":-32700`},
			{"\"\xff\"", "-32700"},
			{`7`, "-32600"},
			{`null`, "-32600"},
			{`{"id":1,"method":"ping"}`, "-32600"},
			{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, "-32600"},
			{`{"jsonrpc":"2.0","id":1,"Method":"ping"}`, "-32600"},
			{"\uFEFF" + ping + "\r", `"id":"p","result":{}`},
			{ping + strings.Repeat(" ", 4<<20-len(ping)), `"id":"p","result":{}`},
			{ping + strings.Repeat(" ", 4<<20-len(ping)+1), `"id":"p","error":{"code":-32600`},
			{head + `"nope"}`, "-32601"},
			{head + `"ping","params":[]}`, "-32602"},
			{head + `"server/discover"}`, "-32602"},
			{head + version + `"2026-07-28"}}}`, "-32602"},
			{head + version + `"2099-01-01"}}}`, `"requested":"2099-01-01","supported":["2026-07-28"`},
			{head + `"initialize","params":{"protocolVersion":"2099-01-01"}}`, `"protocolVersion":"2025-11-25"`},
			{head + `"tools/call","params":{"name":"nope"}}`, "-32602"},
			{head + `"tools/call","params":{"name":"ro","arguments":[]}}`, "-32602"},
			{head + `"tools/call","params":{"name":"ro"}}`, `"text":"done"`},
			{head + `"tools/call","params":{"name":"ro","arguments":{"op":"panic"}}}`, `"internal fault in ro"`},
			{head + `"prompts/get","params":{"name":"greet","arguments":{"who":"you"}}}`, "Hello you"},
			{head + `"prompts/get","params":{"name":"greet","arguments":{"who":1}}}`, "-32602"},
			{head + `"prompts/get","params":{"name":"greet"}}`, "who is required"},
			{head + `"prompts/get","params":{"name":"nope"}}`, "-32602"},
		} {
			if got := s.send(tc[0]); !strings.Contains(got, tc[1]) || strings.Count(got, "\n") != 1 {
				s.Errorf("%.150q got %q, want one line with %s", tc[0], got, tc[1])
			}
		}
		for _, line := range []string{"", cancelOne, `{"jsonrpc":"2.0","method":"nope"}`, `{"jsonrpc":"2.0","id":9,"result":{}}`} {
			s.wantSilence(s.send(line))
		}
	})
}

func TestBatches(t *testing.T) {
	serve(t, "", "2025-03-26", "{}", func(s *session) {
		const slow = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ro","arguments":{"op":"progress","n":1}}}`
		s.wantSilence(s.send("[" + slow + "," + ping + ",7]"))
		s.want(s.after(time.Second), `[{"jsonrpc":"2.0","id":"p"`, "-32600", `"done"`)
		s.wantSilence(s.send("[" + slow + "," + cancelOne + "]"))
		s.want(s.send("[]"), "-32600")
		s.want(s.send(`[{"jsonrpc":"2.0","id":1,"method":"initialize"}]`), "-32600")
	})
}

func TestProgressAndCancellation(t *testing.T) {
	for _, version := range bothEras {
		serve(t, "", version, "{}", func(s *session) {
			s.want(s.call(1, "ro", `{"op":"progress","n":5}`), `"progress":1,"progressToken":0`)
			s.want(s.call(1, "ro", `{}`), "still open")
			s.want(s.call(2, "ro", `{}`), `"done"`)
			s.want(s.after(time.Second), `"progress":2`)
			s.wantSilence(s.send(cancelOne) + s.after(time.Minute))
			s.want(s.call(1, "ro", `{}`), `"done"`)
		})
	}
}

func TestTagsGiveSchemaAndValidation(t *testing.T) {
	serve(t, "", statelessVersion, "{}", func(s *session) {
		s.want(s.request(1, "tools/list", ""), `"additionalProperties":false`, `"required":["text"]`, `"enum":["a","b"]`,
			`"text":{"type":"string","description":"Words. At most 8 bytes.","minLength":1,"maxLength":8}`,
			`"count":{"type":"integer","description":"1-5. Default 2.","minimum":1,"maximum":5,"default":2}`,
			`"items":{"type":"string","minLength":1,"maxLength":3},"minItems":1,"maxItems":2,"uniqueItems":true`)
		s.want(s.call(1, "echo", `{"text":" éééx","name":" ééé ","mode":null}`), `{"text":" éééx","name":"ééé","count":2}`)
		s.want(s.call(1, "echo", `{"text":"x","count":5.0,"tags":["a","b"],"loud":true}`), `"count":5,"tags":["a","b"],"loud":true`)
		for _, tc := range [][2]string{
			{`"text":null`, "text is required"}, {`"text":1`, "must be a string"}, {`"text":" \n"`, "is blank"},
			{`"text":"ééééx"`, "limit of 8"}, {`"text":"\u0000"`, "NUL"}, {`"Text":"x"`, "unknown field"},
			{`"text":"x","name":"abcd"`, "limit of 3"}, {`"text":"x","name":"A"`, "must match"},
			{`"text":"x","mode":"c"`, "one of a, b"}, {`"text":"x","loud":"yes"`, "true or false"},
			{`"text":"x","count":0`, "1 to 5"}, {`"text":"x","count":6`, "1 to 5"}, {`"text":"x","count":1.5`, "1 to 5"},
			{`"text":"x","tags":[]`, "1 to 2"}, {`"text":"x","tags":["a"," a"]`, "twice"}, {`"text":"x","tags":[null]`, "each of tags"},
		} {
			s.want(s.call(1, "echo", "{"+tc[0]+"}"), "[INVALID_INPUT]", tc[1], `"isError":true`)
		}
	})
}

// The captures are what Codex 0.177.3 wrote to a server's stdin.
func TestCodexCaptures(t *testing.T) {
	for name, replies := range map[string][]string{
		"legacy-call":          {"supportedVersions", `"protocolVersion":"2025-06-18"`, "", `"name":"ro"`, `"done"`},
		"modern-cancelled":     {`"ttlMs":0`, `"name":"ro"`, `"progressToken":1`, ""},
		"modern-form-accepted": {`"cacheScope"`, `"name":"ro"`, "input_required", "confirmed=true"},
	} {
		serve(t, name, statelessVersion, "", func(s *session) {
			capture, err := os.ReadFile("testdata/codex/" + name + ".jsonl")
			if err != nil {
				s.Fatal(err)
			}
			// The recording server took the form's schema as an argument.
			const schema = `,"schema":{"type":"object","properties":{"confirm":{"type":"boolean","title":"Send"}},"required":["confirm"]}`
			lines, got := strings.Split(string(capture), "\n"), ""
			for i, want := range replies {
				got = s.send(strings.NewReplacer(schema, "", "state-1", member(got, "requestState")).Replace(lines[i]))
				if s.want(got, want); want == "" {
					s.wantSilence(got)
				}
			}
			s.wantSilence(s.after(time.Minute))
		})
	}
}
