package gateway

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// A StreamMode is how the event stream behaves. For a stream that is missing,
// use a Personality without Events, or give that route a Fault.
type StreamMode int

const (
	Faithful StreamMode = iota // an event for each change
	Silent                     // open, but with no events
	Garbled                    // junk in place of each event
	Flooding                   // events that mean nothing, as fast as they are read
)

type stream struct {
	mode     StreamMode
	channels []string    // none means all
	events   chan string // closed to end the stream
}

// SetStreamMode ends the open streams, and applies to those opened later.
func (s *Server) SetStreamMode(mode StreamMode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streamMode = mode
	for open := range s.streams {
		close(open.events)
	}
	clear(s.streams)
}

// OpenStreams returns how many event streams are open now.
func (s *Server) OpenStreams() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.streams)
}

// emit needs the lock. A reader that is far behind misses the event.
func (s *Server) emit(channel string, payload object) {
	for open := range s.streams {
		if open.mode == Silent || open.channels != nil && !slices.Contains(open.channels, channel) {
			continue
		}
		text := "data: {\"channel\":\xff\x00\n\ndata: [7]\n\n<html>\rdata\n\n"
		if open.mode != Garbled {
			text = event(channel, payload)
		}
		select {
		case open.events <- text:
		default:
		}
	}
}

func event(channel string, payload object) string {
	data, _ := json.Marshal(object{"channel": channel, "payload": payload})
	return fmt.Sprintf("data: %s\n\n", data)
}

func (s *Server) serveEvents(w http.ResponseWriter, r *http.Request) {
	open := &stream{events: make(chan string, 1024)}
	if list := r.URL.Query().Get("channels"); list != "" {
		open.channels = strings.Split(list, ",")
	}
	var flood strings.Builder
	s.mu.Lock()
	open.mode, s.streams[open] = s.streamMode, true
	for _, b := range s.bots {
		flood.WriteString(event("transcript", object{"agentId": b.ID}))
	}
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.streams, open)
	}()

	var always chan struct{}
	if open.mode == Flooding {
		always = make(chan struct{})
		close(always)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for text, more := "retry: 1000\n\n:ping\n\n", true; more; {
		if _, err := io.WriteString(w, text); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case text, more = <-open.events:
		case <-always:
			text = flood.String()
		case <-r.Context().Done():
			return
		}
	}
}
