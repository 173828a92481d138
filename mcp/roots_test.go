package mcp

import (
	"strings"
	"testing"
)

const askRoots, withRoots = `{"op":"roots"}`, `{"roots":{"listChanged":true}}`

// listRoots makes a call, and answers its question in the way of the session's era.
func (s *session) listRoots(answer string) string {
	question := s.call(1, "ro", askRoots)
	if s.want(question, `"roots/list"`); s.version != statelessVersion {
		return s.send(`{"jsonrpc":"2.0","id":"` + member(question, "id") + `","result":` + answer + `}`)
	}
	return s.call(2, "ro", askRoots+`,"inputResponses":{"roots":`+answer+`}`)
}

func TestRootsAreAskedForAtEachCall(t *testing.T) {
	const unknown = "[WORKSPACE_UNKNOWN]"
	for _, version := range bothEras {
		serve(t, "", version, withRoots, func(s *session) {
			for answer, want := range map[string]string{
				`{"roots":[{"uri":"file:///a%20b"},{"uri":"https://c/d"},{"uri":"file://localhost/e"}]}`: "in [/a b /e]",
				`{"roots":[]}`: "in []",
				`{"roots":[{"uri":"file://host/a"},{"uri":"file:///b"}]}`: unknown,
				`{"roots":[{"uri":"file:///home/#work"}]}`:                unknown,
				`{"roots":[{}]}`: unknown,
				`{"roots":null}`: unknown,
				`{"roots":"/a"}`: unknown,
				`{}`:             unknown,
				`null`:           unknown,
			} {
				s.want(s.listRoots(answer), want)
			}
			if question := s.call(1, "ro", askRoots); version == statelessVersion {
				s.want(s.call(2, "ro", askRoots+`,"requestState":"`+member(question, "requestState")+`"`), unknown)
			} else {
				s.want(s.after(rootsTimeout), unknown, "notifications/cancelled")
			}
		})
		serve(t, "no roots", version, "{}", func(s *session) { s.want(s.call(1, "ro", askRoots), "in []") })
	}
}

func TestWorkspaceInTheCallNeedsNoRoots(t *testing.T) {
	serve(t, "", "2025-11-25", withRoots, func(s *session) {
		meta := `"_meta":{"` + sandboxMeta + `":{"sandboxCwd":"file:///own"}}`
		s.want(s.send(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ro","arguments":`+askRoots+`,`+meta+`}}`), "in [/own]")
	})
}

func TestArgumentsInStringsAreTakenWhereUnambiguous(t *testing.T) {
	serve(t, "", statelessVersion, "{}", func(s *session) {
		want := s.call(1, "echo", `{"text":"5","count":4,"tags":["a"],"loud":true}`)
		if got := s.call(1, "echo", `{"text":"5","count":" 4","tags":"[\"a\"]","loud":"True"}`); got != want || strings.Contains(got, "isError") {
			s.Errorf("got %s, want %s", got, want)
		}
		for argument, form := range map[string]string{
			`"loud":"yes"`: "true or false", `"loud":"1"`: "true or false", `"loud":"null"`: "true or false",
			`"count":"1.5"`: "an integer from 1 to 5", `"count":"6"`: "an integer from", `"count":"1,000"`: "an integer from", `"count":"\"1\""`: "an integer from",
			`"tags":"a"`: "a list of", `"tags":"a,b"`: "a list of", `"tags":"[1]"`: "must be a string",
		} {
			s.want(s.call(1, "echo", `{"text":"a",`+argument+`}`), "[INVALID_INPUT]", form)
		}
		s.want(s.call(1, "ro", `{"op":"unbounded","any":-5,"list":["a"]}`), "-5 [a]")
		s.want(s.call(1, "ro", `{"op":"unbounded","any":1e30}`), "must be an integer")
	})
}

func TestFaultOfOneMessageEndsNothingElse(t *testing.T) {
	serve(t, "", statelessVersion, "{}", func(s *session) {
		s.want(s.call(1, "ro", `{"op":"unencodable"}`), `"id":1`, "could not be encoded")
		refusal := s.send("{")
		s.want(refusal, "-32700")
		s.wantIf(false, refusal, `"id"`)
		s.want(s.call(2, "ro", "{}"), "done")
	})
}
