package xai

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

const (
	// maxEventBytes is large because the last event repeats the whole answer, escaped,
	// together with the reasoning.
	maxEventBytes = 16 << 20

	maxSources, maxURLBytes, maxTitleRunes = 100, 2000, 200

	// ticksPerDollar is the unit in which xAI reports a cost.
	ticksPerDollar = 1e10
)

// readEvents calls handle with the data of each server-sent event, until that
// returns false or the stream ends. Its only error is bufio.ErrTooLong.
func readEvents(r io.Reader, handle func(data []byte) bool) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxEventBytes)
	var data []byte
	for lines.Scan() {
		line := bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")) // a byte order mark
		if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			if data = append(append(data, value...), '\n'); len(data) > maxEventBytes {
				return bufio.ErrTooLong
			}
		} else if len(line) == 0 && len(data) > 0 {
			if !handle(bytes.TrimSpace(data)) {
				return nil
			}
			data = data[:0]
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return bufio.ErrTooLong
	} else if json.Valid(data) { // the last event is complete, but lacks its blank line
		handle(bytes.TrimSpace(data))
	}
	return nil
}

// An event is the data of one server-sent event.
type event struct {
	Type     string
	Delta    any
	Response response
	errorBody
}

type response struct {
	Model      string
	Status     string
	Error      json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Output     []struct {
		Type    string
		Content json.RawMessage // of a message: parts
	}
	Tokens *tokens `json:"usage"`
}

type tokens struct {
	Input        int64 `json:"input_tokens"`
	Output       int64 `json:"output_tokens"`
	Total        int64 `json:"total_tokens"`
	InputDetails struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputDetails struct {
		Reasoning int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	Ticks json.RawMessage `json:"cost_in_usd_ticks"`
	Nanos json.RawMessage `json:"cost_in_nano_usd"`
}

// dollars converts a count of small units, which may be in quotes, to US dollars. It
// returns nil if the count is missing or unreadable, since that is not a cost of zero.
func dollars(count json.RawMessage, perDollar float64) *float64 {
	n, err := strconv.ParseUint(strings.Trim(string(count), `"`), 10, 64)
	if err != nil {
		return nil
	}
	return new(float64(n) / perDollar)
}

// A part is one piece of a message's content.
type part struct {
	Type, Text  string
	Annotations []annotation
}

type annotation struct{ Type, URL, Title string }

// A stream gathers the events of one response.
//
// Text arrives in "response.output_text.delta" events, which are reported as they come.
// The response ends with "response.completed" or "response.incomplete", which repeats
// the whole output and gives the usage. That copy is the answer, and the deltas are
// used only if it has no message. A stream that ends without either event is a failure,
// however much text it had. Unknown events count only as signs of life.
type stream struct {
	observe func(model.Activity)
	phase   model.Phase // the last one reported; it only moves forwards
	text    strings.Builder
	last    *event // the event that ended the response
}

// alive reports a sign of life that is not a whole event. Reasoning can go on
// for minutes with nothing to show but keep-alive comments.
func (s *stream) alive() { s.observe(model.Activity{Phase: s.phase}) }

func (s *stream) read(body io.Reader) (_ model.Reply, failure *model.Error) {
	body = model.NotifyingReader{Reader: body, Notify: s.alive}
	err := readEvents(body, func(data []byte) bool {
		if string(data) == "[DONE]" {
			return false
		}
		failure = s.add(data)
		return failure == nil && s.last == nil
	})
	switch {
	case err != nil:
		return model.Reply{}, model.FailSpent(model.CodeOutputLimit,
			"An event from xAI passed the limit of 16 MiB. Ask for a shorter answer.")
	case failure != nil:
		return model.Reply{}, failure
	case s.last == nil:
		return model.Reply{}, model.FailSpent(model.CodeStreamCut,
			"The answer's stream ended before its last event. "+
				"Check the network and any proxy, then ask again.")
	}
	incomplete := s.last.Type == "response.incomplete" || s.last.Response.Status == "incomplete"
	return s.judge(s.last.Response, incomplete)
}

func (s *stream) add(data []byte) *model.Error {
	if len(data) == 0 {
		return nil
	}
	// Only a syntax error is fatal: an unknown kind of event may give a field another type.
	var e event
	if _, notJSON := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &e)); notJSON {
		return model.FailSpent(model.CodeInvalidOutput,
			"xAI sent an event that is not JSON. Check any proxy, then ask again.")
	}
	if name := e.Response.Model; name != "" && !model.IsGrok(name) {
		return model.WrongModel(name)
	}
	activity := model.Activity{Phase: s.phase}
	if s.phase == model.Waiting {
		activity.Phase = model.Thinking
	}
	switch {
	case e.Type == "response.failed", e.Response.Status == "failed":
		return failedMidway(errorBody{Error: e.Response.Error})
	case e.Type == "error", e.Type == "" && e.hasError():
		return failedMidway(e.errorBody)
	case e.Type == "response.completed", e.Type == "response.incomplete":
		s.last = &e
	case e.Type == "response.output_text.delta":
		activity.Phase = model.Answering
		activity.Text, _ = e.Delta.(string)
		if s.text.Len()+len(activity.Text) > model.MaxAnswerBytes {
			return model.TooLong()
		}
		s.text.WriteString(activity.Text)
	}
	s.phase = activity.Phase
	s.observe(activity)
	return nil
}

func failedMidway(e errorBody) *model.Error {
	return e.explainSpent(model.CodeStreamError,
		"xAI reported an error after it had begun to answer. Ask again later.")
}

// judge turns the final response into a reply or a failure.
func (s *stream) judge(r response, incomplete bool) (model.Reply, *model.Error) {
	reply := model.Reply{Text: s.text.String(), Model: r.Model, Truncated: incomplete}
	if incomplete && r.Incomplete.Reason == "max_time_limit" {
		reply.Limit = model.TimeLimit
	} else if incomplete {
		reply.Limit = model.OutputLimit
	}
	refused := r.Incomplete.Reason == "content_filter"
	for _, item := range r.Output {
		var parts []part
		if item.Type != "message" || json.Unmarshal(item.Content, &parts) != nil {
			continue
		}
		reply.Text = "" // a message before the last only led up to a search
		for _, p := range parts {
			refused = refused || p.Type == "refusal"
			reply.Text += p.Text
			for _, a := range p.Annotations {
				reply.Sources = addCitation(reply.Sources, a)
			}
		}
	}
	if t := r.Tokens; t != nil {
		reply.Usage = &model.Usage{
			InputTokens:     t.Input,
			CachedTokens:    t.InputDetails.Cached,
			OutputTokens:    t.Output,
			ReasoningTokens: t.OutputDetails.Reasoning,
			TotalTokens:     t.Total,
		}
		reply.CostUSD = cmp.Or(dollars(t.Ticks, ticksPerDollar), dollars(t.Nanos, 1e9))
	}
	switch blank := strings.TrimSpace(reply.Text) == ""; {
	case refused:
		return reply, model.Refused()
	case r.Incomplete.Reason == "max_prompt_tokens":
		return reply, model.PromptTooLong()
	case len(reply.Text) > model.MaxAnswerBytes:
		return reply, model.TooLong()
	case blank && incomplete:
		return reply, reply.Limit.BeforeAnswer()
	case blank:
		return reply, model.Empty()
	}
	return reply, nil
}

// addCitation adds the web page that an annotation cites, unless sources has it already.
func addCitation(sources []model.Source, a annotation) []model.Source {
	isWeb := strings.HasPrefix(a.URL, "https://") || strings.HasPrefix(a.URL, "http://")
	isKnown := slices.ContainsFunc(sources, func(s model.Source) bool { return s.URL == a.URL })
	fits := len(a.URL) <= maxURLBytes && len(sources) < maxSources
	if a.Type == "url_citation" && isWeb && !isKnown && fits {
		sources = append(sources, model.Source{URL: a.URL, Title: pageTitle(a.Title)})
	}
	return sources
}

// pageTitle shortens a citation's title. It returns "" if the title is only the
// citation's number.
func pageTitle(given string) string {
	if n, err := strconv.Atoi(strings.Trim(given, "[] ")); err == nil && 0 <= n && n < 1000 {
		return ""
	}
	title := []rune(given)
	return string(title[:min(len(title), maxTitleRunes)])
}
