package mcp

import (
	"strings"
	"testing"
	"time"
)

const (
	elicit = `{"op":"elicit"}`
	yes    = `{"action":"accept","content":{"confirm":true}}`
)

// member returns the first string stored under key in a JSON text.
func member(text, key string) string {
	_, rest, _ := strings.Cut(text, `"`+key+`":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// answer responds to a form in the way of the session's era.
func (s *session) answer(form, arguments, answer string) string {
	if s.version != statelessVersion {
		return s.send(`{"jsonrpc":"2.0","id":"` + member(form, "id") + `","result":` + answer + `}`)
	}
	return s.call(2, "ro", arguments+`,"requestState":"`+member(form, "requestState")+`","inputResponses":{"confirm":`+answer+`}`)
}

func TestOnlyAcceptWithTrueConfirms(t *testing.T) {
	for _, version := range bothEras {
		serve(t, "", version, withForms, func(s *session) {
			for answer, want := range map[string]string{
				yes:                                "true",
				`{"action":"accept"}`:              "false",
				`{"action":"accept","content":{}}`: "false",
				`{"action":"accept","content":{"confirm":false}}`:  "false",
				`{"action":"accept","content":{"confirm":"true"}}`: "false",
				`{"action":"decline","content":{"confirm":true}}`:  "false",
				`{"action":"cancel"}`:                              "false",
			} {
				form := s.call(1, "ro", elicit)
				s.want(form, `"default":false`, `"required":["confirm"]`)
				s.want(s.answer(form, elicit, answer), "confirmed="+want)
			}
			form := s.call(1, "ro", elicit)
			s.want(s.after(10*time.Minute+time.Second)+s.answer(form, elicit, yes), "[APPROVAL_EXPIRED]")
		})
		for _, capabilities := range []string{"{}", `{"elicitation":{"url":{}}}`} {
			serve(t, "no forms", version, capabilities, func(s *session) {
				got := s.call(1, "ro", elicit)
				s.want(got, "[APPROVAL_UNAVAILABLE]")
				s.wantIf(version == statelessVersion, got, "-32021")
			})
		}
	}
}

func TestRequestStateServesOneCallOnce(t *testing.T) {
	serve(t, "", statelessVersion, withForms, func(s *session) {
		const refused = "[APPROVAL_EXPIRED]"
		s.want(s.answer(`"requestState":"made-up"`, elicit, yes), refused)
		s.want(s.answer(s.call(1, "ro", elicit), `{"op":"elicit","n":1}`, yes), refused)
		s.want(s.call(1, "ro", elicit+`,"inputResponses":{"confirm":`+yes+`}`), "input_required")
		s.want(s.answer(s.call(1, "ro", elicit), elicit, "null"), "input_required")
		form := s.call(1, "ro", `{"op":"elicit","n":1}`)
		s.want(s.answer(form, `{"n":1.0, "op":"elicit"}`, yes), "confirmed=true")
		s.want(s.answer(form, `{"op":"elicit","n":1}`, yes), refused)
	})
}

func TestLegacyFormAnsweredAfterCancellation(t *testing.T) {
	serve(t, "", "2025-06-18", withForms, func(s *session) {
		form := s.call(1, "ro", elicit)
		s.want(s.send(cancelOne), "notifications/cancelled", member(form, "id"))
		s.wantSilence(s.answer(form, elicit, yes))

		form = s.call(1, "ro", elicit)
		s.want(s.after(formLifetime), "[APPROVAL_EXPIRED]", `"requestId":"`+member(form, "id"))
	})
}
