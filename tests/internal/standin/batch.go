package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
)

// A batch stays pending until the test answers it. Its results are listed last
// first, one to a page.
type batch struct {
	id, expireTime, cancelTime string

	ids      []string
	requests []Request
	results  []object
}

// BatchHook is called with each request to the Batch API, before and after the
// server acts on it. It may block, or panic with http.ErrAbortHandler.
type BatchHook func(r *http.Request, hasActed bool)

// HookBatches replaces the hook, which may be nil.
func (s *Server) HookBatches(hook BatchHook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batchHook = hook
}

// Batched returns every request that any batch has been given.
func (s *Server) Batched() (all []Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.batches {
		all = append(all, b.requests...)
	}
	return all
}

// AnswerBatch gives each request of the newest batch the result that answer
// returns for it. One that gets nil stays pending.
func (s *Server) AnswerBatch(answer func(Request) map[string]any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.batches[len(s.batches)-1]
	for i, request := range b.requests {
		if result := answer(request); result != nil {
			result["batch_request_id"] = b.ids[i]
			b.results = slices.Insert(b.results, 0, result)
		}
	}
}

// ExpireBatch sets the newest batch's expire_time.
func (s *Server) ExpireBatch(at string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches[len(s.batches)-1].expireTime = at
}

// InBatch is the reply as a batch's result: a chat completion, after the
// choices that a search leaves.
func (r Reply) InBatch() map[string]any {
	usage := object{
		"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens,
		"prompt_tokens_details":     object{"cached_tokens": r.Cached},
		"completion_tokens_details": object{"reasoning_tokens": ReasoningTokens},
	}
	if r.CostTicks != 0 {
		usage["cost_in_usd_ticks"] = r.CostTicks
	}
	finish := map[Ending]string{Completed: "stop", Truncated: "length", Refused: "content_filter"}[r.Ending]
	return object{"batch_result": object{"response": object{"chat_get_completion": object{
		"object": "chat.completion", "model": cmp.Or(r.Model, "grok-4.6"), "usage": usage,
		"choices": []object{
			{"finish_reason": "tool_calls", "message": object{"role": "assistant", "content": nil}},
			{"finish_reason": finish, "message": object{"role": "assistant", "content": r.Text}},
			{"message": object{"role": "tool", "content": "A search result."}},
		},
	}}}}
}

func (s *Server) routeBatches(mux *http.ServeMux) {
	mux.HandleFunc("POST /v1/batches", s.batchRoute(s.createBatch))
	mux.HandleFunc("GET /v1/batches/{id}", s.batchRoute(s.withBatch((*batch).describe)))
	mux.HandleFunc("POST /v1/batches/{id}", s.batchRoute(s.withBatch((*batch).cancel)))
	mux.HandleFunc("POST /v1/batches/{id}/requests", s.batchRoute(s.withBatch((*batch).add)))
	mux.HandleFunc("GET /v1/batches/{id}/results", s.batchRoute(s.withBatch((*batch).page)))
}

// batchRoute runs act under the server's lock, between the two calls of the hook.
func (s *Server) batchRoute(act func(*http.Request) (int, object)) http.HandlerFunc {
	return s.authorized(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		hook := s.batchHook
		s.mu.Unlock()
		if hook == nil {
			hook = func(*http.Request, bool) {}
		}
		hook(r, false)
		s.mu.Lock()
		status, body := act(r)
		s.mu.Unlock()
		hook(r, true)
		writeJSON(w, status, body)
	})
}

func (s *Server) createBatch(r *http.Request) (int, object) {
	b := &batch{id: fmt.Sprintf("batch_%d", len(s.batches)+1), expireTime: "2999-01-01"}
	s.batches = append(s.batches, b)
	return b.describe(r)
}

func (s *Server) withBatch(act func(*batch, *http.Request) (int, object)) func(*http.Request) (int, object) {
	return func(r *http.Request) (int, object) {
		for _, b := range s.batches {
			if b.id == strings.TrimSuffix(r.PathValue("id"), ":cancel") {
				return act(b, r)
			}
		}
		return http.StatusNotFound, object{"error": "no such batch"}
	}
}

func (b *batch) describe(*http.Request) (int, object) {
	succeeded := 0
	for _, result := range b.results {
		if inner, _ := result["batch_result"].(object); inner["response"] != nil {
			succeeded++
		}
	}
	state := object{
		"num_requests": len(b.requests), "num_pending": len(b.requests) - len(b.results),
		"num_success": succeeded, "num_error": len(b.results) - succeeded, "num_cancelled": 0,
	}
	body := object{"batch_id": b.id, "expire_time": b.expireTime, "cancel_time": nil, "state": state}
	if b.cancelTime != "" {
		body["cancel_time"], state["num_cancelled"], state["num_pending"] = b.cancelTime, state["num_pending"], 0
	}
	return http.StatusOK, body
}

func (b *batch) cancel(r *http.Request) (int, object) {
	if !strings.HasSuffix(r.URL.Path, ":cancel") {
		return http.StatusMethodNotAllowed, object{"error": "no such call"}
	}
	b.cancelTime = "2026-01-01"
	return b.describe(r)
}

func (b *batch) add(r *http.Request) (int, object) {
	var body struct {
		Items []struct {
			ID      string                              `json:"batch_request_id"`
			Request struct{ Responses json.RawMessage } `json:"batch_request"`
		} `json:"batch_requests"`
	}
	if err := json.Unmarshal(requestOf(r).Body, &body); err != nil {
		return http.StatusBadRequest, object{"error": err.Error()}
	}
	for _, item := range body.Items {
		request, err := readRequest(httptest.NewRequest(http.MethodPost, "/v1/responses", bytes.NewReader(item.Request.Responses)))
		if err != nil {
			return http.StatusBadRequest, object{"error": err.Error()}
		}
		b.ids, b.requests = append(b.ids, item.ID), append(b.requests, request)
	}
	return http.StatusOK, object{}
}

func (b *batch) page(r *http.Request) (int, object) {
	from, _ := strconv.Atoi(r.URL.Query().Get("pagination_token"))
	rest := b.results[min(from, len(b.results)):]
	if len(rest) > 1 {
		return http.StatusOK, object{"results": rest[:1], "pagination_token": strconv.Itoa(from + 1)}
	}
	return http.StatusOK, object{"results": rest, "pagination_token": nil}
}
