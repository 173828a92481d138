package gateway

import (
	"cmp"
	"io"
	"net/http"
	"sync"
)

// A Fault changes what a route does. The zero Fault changes nothing.
type Fault struct {
	Skip  int // requests to let pass first
	Times int // requests to affect; 0 is all of them
	// After carries the request out first: a message is delivered, and only the
	// answer suffers. Otherwise a request that fails or is dropped has no effect.
	After bool

	// Wait holds the request until it is closed. If the caller hangs up first,
	// the request ends there.
	Wait   <-chan struct{}
	Drop   bool   // close the connection with no answer
	Status int    // answer with this status
	Body   string // answer with this body

	arrived func()
	stall   func(carryOut func()) // takes the request, to carry it out later
}

// SetFault replaces the fault of a route.
func (s *Server) SetFault(route string, f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = &f
}

// Hold makes requests to a route wait until release is called: before they are
// carried out or, with after, before they are answered. It closes arrived when
// the first one is waiting.
func (s *Server) Hold(route string, after bool) (arrived <-chan struct{}, release func()) {
	first, wait := make(chan struct{}), make(chan struct{})
	s.SetFault(route, Fault{After: after, Wait: wait, arrived: sync.OnceFunc(func() { close(first) })})
	return first, sync.OnceFunc(func() { close(wait) })
}

// Stall has the gateway take sends in without recording or delivering them until
// admit is called, even if their callers have long gone. Only a Restart loses
// them. Meanwhile each caller meets f, which must fail or drop its request.
// Stall closes arrived when it has the first send, and admit ends the stall.
func (s *Server) Stall(f Fault) (arrived <-chan struct{}, admit func()) {
	var (
		mu       sync.Mutex
		stalled  []func()
		admitted bool
	)
	first := make(chan struct{})
	f.arrived = sync.OnceFunc(func() { close(first) })
	f.stall = func(carryOut func()) {
		mu.Lock()
		defer mu.Unlock()
		if admitted {
			carryOut()
		} else {
			stalled = append(stalled, carryOut)
		}
	}
	s.SetFault(Send, f)
	return first, sync.OnceFunc(func() {
		s.SetFault(Send, Fault{})
		mu.Lock()
		defer mu.Unlock()
		admitted = true
		for _, carryOut := range stalled {
			carryOut()
		}
	})
}

// record notes a request, and returns the fault that it meets.
func (s *Server) record(r Request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r)
	f := s.faults[r.Route]
	switch {
	case f == nil:
		return Fault{}
	case f.Skip > 0:
		f.Skip--
		return Fault{}
	case f.Times == 1:
		delete(s.faults, r.Route)
	case f.Times > 1:
		f.Times--
	}
	return *f
}

// apply reports whether the fault has dealt with the request.
func (f Fault) apply(w http.ResponseWriter, r *http.Request) bool {
	if f.arrived != nil {
		f.arrived()
	}
	if f.Wait != nil {
		select {
		case <-f.Wait:
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}
	if f.Drop {
		panic(http.ErrAbortHandler)
	}
	if f.Status == 0 && f.Body == "" {
		return false
	}
	w.WriteHeader(cmp.Or(f.Status, http.StatusOK))
	io.WriteString(w, cmp.Or(f.Body, `{"error":"the stand-in was told to fail"}`))
	return true
}
