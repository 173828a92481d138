package main

import (
	"net"
	"net/http"
	"testing"
)

type closeRecorder struct {
	net.Conn
	closed bool
}

func (c *closeRecorder) Close() error {
	c.closed = true
	return nil
}

func TestOnlyTheOldestPendingConnectionIsDropped(t *testing.T) {
	p := pendingConns{limit: 2}
	var upgraded, oldest, older, newest closeRecorder
	p.track(&upgraded, http.StateNew)
	p.track(&oldest, http.StateNew)
	p.track(&upgraded, http.StateHijacked)
	p.track(&older, http.StateNew)
	p.track(&newest, http.StateNew)
	if got := [...]bool{upgraded.closed, oldest.closed, older.closed, newest.closed}; got != [...]bool{false, true, false, false} {
		t.Errorf("closed: %v", got)
	}
}
