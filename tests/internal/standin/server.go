// Package standin plays xAI's model service on loopback. It answers from a
// script, records all that it receives, and issues and refreshes logins.
// Its clients are the real Grok CLI, the small one in ./grok, and anything
// else that speaks the Responses API.
package standin

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// A Server is a running model service. It is safe for concurrent use.
type Server struct {
	URL string // the origin; the API is under /v1

	http  *httptest.Server
	media mediaScript

	mu         sync.Mutex
	script     []Reply
	respond    func(Request) Reply
	requests   []Request
	overrides  map[string]Reply // by path
	serving    int
	generation int // of the only tokens that are valid now
	reuses     int
	batches    []*batch
	batchHook  BatchHook
}

// New starts a server that gives the replies in order, one for each prompt,
// and then repeats the last. With no replies it always answers Greeting.
func New(replies ...Reply) *Server {
	s := &Server{overrides: map[string]Reply{}}
	s.Script(replies...)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/responses", s.authorized(s.serveResponse))
	s.routeMedia(mux)
	mux.HandleFunc("GET /v1/models", s.authorized(serveModels))
	mux.HandleFunc("GET /v1/api-key", s.authorized(serveKeyStatus))
	mux.HandleFunc("GET /.well-known/openid-configuration", s.serveDiscovery)
	mux.HandleFunc("POST /oauth2/token", s.serveRefresh)
	s.routeBatches(mux)
	s.http = httptest.NewUnstartedServer(s.recorded(mux))
	s.URL = "http://" + s.http.Listener.Addr().String() // before any handler can read it
	s.http.Start()
	return s
}

// Close stops the server and ends any stalled reply.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Script replaces the replies that are still to come.
func (s *Server) Script(replies ...Reply) {
	if len(replies) == 0 {
		replies = []Reply{{Text: Greeting}}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.respond = replies, nil
}

// Respond replaces the script with a function. It is called concurrently, and
// may block to hold a reply back.
func (s *Server) Respond(respond func(Request) Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.respond = respond
}

// Override answers every request for a path, whatever its credentials, with a
// reply that has a Body or a Status.
func (s *Server) Override(path string, reply Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.overrides[path] = reply
}

// Idle reports whether no reply is under way. A stalled one is until its client leaves.
func (s *Server) Idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.serving == 0
}

// Requests returns every request so far, on any path.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Prompts returns the model calls so far, without the CLI's title calls.
func (s *Server) Prompts() []Request {
	return slices.DeleteFunc(s.Requests(), func(r Request) bool {
		return r.Path != "/v1/responses" || r.Title
	})
}

// BytesReceived is the total size of all request bodies.
func (s *Server) BytesReceived() int {
	total := 0
	for _, r := range s.Requests() {
		total += len(r.Body)
	}
	return total
}

// Saw reports whether any request held the text, raw or once decoded.
func (s *Server) Saw(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool {
		return bytes.Contains(r.Body, []byte(text)) || strings.Contains(r.Text, text)
	})
}

func (s *Server) recorded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, err := readRequest(r)
		s.mu.Lock()
		s.requests = append(s.requests, request)
		override, overridden := s.overrides[request.Path]
		s.serving++
		s.mu.Unlock()
		defer func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.serving--
		}()
		if err != nil {
			writeError(w, http.StatusBadRequest, err.Error())
			return
		} else if overridden {
			override.write(r.Context(), w, request)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(request.Body))
		next.ServeHTTP(w, withRequest(r, request))
	})
}

func (s *Server) serveResponse(w http.ResponseWriter, r *http.Request) {
	request := requestOf(r)
	s.replyTo(request).write(r.Context(), w, request)
}

func (s *Server) replyTo(request Request) Reply {
	if request.Title {
		return Reply{Text: "A title"}
	}
	s.mu.Lock()
	reply, respond := s.script[0], s.respond
	if len(s.script) > 1 {
		s.script = s.script[1:]
	}
	s.mu.Unlock()
	if respond != nil {
		return respond(request)
	}
	return reply
}

type object = map[string]any

// serveModels lists each model's efforts in the CLI's form and the API's.
func serveModels(w http.ResponseWriter, _ *http.Request) {
	model := func(id string, efforts ...string) object {
		var choices []object
		for _, effort := range efforts {
			choices = append(choices, object{"value": effort, "label": effort})
		}
		return object{
			"id": id, "object": "model", "apiBackend": "responses", "contextWindow": 500000,
			"supportsBackendSearch": true, "supportsReasoningEffort": true,
			"reasoningEffort": "high", "reasoningEfforts": choices,
			"capabilities": object{"reasoning_effort": efforts, "default_reasoning_effort": "high"},
		}
	}
	writeJSON(w, http.StatusOK, object{"object": "list", "data": []object{
		model("grok-4.6", "low", "medium", "high", "xhigh"),
		model("grok-4.5", "low", "medium", "high"),
	}})
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"code": "stand-in", "error": message})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	json.NewEncoder(w).Encode(body)
}
