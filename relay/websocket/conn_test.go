package websocket

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func withRawPeer(client bool) (*Conn, net.Conn) {
	ours, theirs := net.Pipe()
	return newConn(ours, ours, client, "", testLimit), theirs
}

func withPeer(client bool) (conn, peer *Conn) {
	conn, theirs := withRawPeer(client)
	return conn, newConn(theirs, theirs, !client, "", testLimit)
}

func readInBackground(conn *Conn) chan error {
	done := make(chan error, 1)
	go func() {
		_, err := conn.Read()
		done <- err
	}()
	return done
}

func TestClose(t *testing.T) {
	for name, reading := range map[string]bool{"alone": false, "beside Read": true} {
		inBothRoles(t, name, func(t *testing.T, client bool) {
			conn, peer := withPeer(client)
			seen, start := readInBackground(peer), time.Now()
			if reading {
				readInBackground(conn)
				synctest.Wait()
			}
			conn.Close(4400, strings.Repeat("é", 100))
			conn.Close(1000, "again")
			want := CloseError{4400, strings.Repeat("é", 61)}
			if got, ok := errors.AsType[*CloseError](<-seen); !ok || *got != want {
				t.Errorf("the peer saw %#v", got)
			}
			if waited := time.Since(start); waited != 0 {
				t.Errorf("an answered Close took %v", waited)
			}
			if conn.Write(Message{}) == nil {
				t.Error("wrote after Close")
			}
		})
	}
	inBothRoles(t, "unanswered", func(t *testing.T, client bool) {
		conn, peer := withRawPeer(client)
		go conn.Close(1000, "")
		synctest.Wait()
		start, read := time.Now(), readInBackground(conn)
		go peer.Write(encodeAll([]frame{f(text, "late"), f(ping, "")}, !client))
		wire, _ := io.ReadAll(peer)
		if got := decodeFrames(t, wire, client); !slices.Equal(got, []frame{closeFrame(1000, "")}) {
			t.Errorf("wrote %v", got)
		}
		if err := <-read; err == nil || time.Since(start) != closeLimit {
			t.Errorf("Read gave %v after %v", err, time.Since(start))
		}
	})
	inBothRoles(t, "behind a blocked Write", func(t *testing.T, client bool) {
		conn, _ := withRawPeer(client)
		go conn.Write(Message{})
		synctest.Wait()
		start := time.Now()
		if conn.Close(1000, ""); time.Since(start) != closeLimit {
			t.Errorf("took %v", time.Since(start))
		}
	})
}

func TestWrite(t *testing.T) {
	inBothRoles(t, "time limit", func(t *testing.T, client bool) {
		conn, _ := withRawPeer(client)
		start, read := time.Now(), readInBackground(conn)
		err := conn.Write(Message{})
		if !errors.Is(err, os.ErrDeadlineExceeded) || <-read == nil || time.Since(start) != writeLimit {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
	inBothRoles(t, "concurrent", func(t *testing.T, client bool) {
		conn, peer := withPeer(client)
		var want, got []string
		for letter := 'a'; letter <= 'z'; letter++ {
			body := strings.Repeat(string(letter), 2000)
			want = append(want, body)
			go conn.Write(Message{Data: []byte(body)})
		}
		for range want {
			message, _ := peer.Read()
			got = append(got, string(message.Data))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Error("messages were mixed or lost")
		}
	})
}

func TestKeepAlive(t *testing.T) {
	const interval, deadline = 30 * time.Second, 5 * time.Second
	inBothRoles(t, "silent peer", func(t *testing.T, client bool) {
		conn, peer := withRawPeer(client)
		go io.Copy(io.Discard, peer)
		start := time.Now()
		conn.KeepAlive(interval, deadline)
		if _, err := conn.Read(); err != errSilent || time.Since(start) != interval+deadline {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
	for name, answer := range map[string]frame{"pongs": f(pong, ""), "other frames": f(text, "")} {
		inBothRoles(t, "peer that stops sending "+name, func(t *testing.T, client bool) {
			conn, peer := withRawPeer(client)
			go func() {
				for range 3 {
					peer.Read(make([]byte, maxHeader))
					peer.Write(answer.bytes(!client))
				}
				io.Copy(io.Discard, peer)
			}()
			start := time.Now()
			conn.KeepAlive(interval, deadline)
			var err error
			for err == nil {
				_, err = conn.Read()
			}
			if err != errSilent || time.Since(start) != 4*interval+deadline {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		})
	}
}
