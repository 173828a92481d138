package websocket

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
)

func serve(t *testing.T, handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func echoOnce(w http.ResponseWriter, r *http.Request) {
	conn, err := Accept(w, r, AcceptOptions{Subprotocol: "known", MaxMessage: testLimit})
	if err != nil {
		return
	}
	defer conn.Abort()
	if message, err := conn.Read(); err == nil {
		conn.Write(message)
	}
}

func wantEcho(t *testing.T, conn *Conn) {
	t.Helper()
	defer conn.Abort()
	conn.Write(Message{Data: []byte("hi")})
	if got, err := conn.Read(); string(got.Data) != "hi" {
		t.Errorf("got %q, %v", got.Data, err)
	}
}

func TestAccept(t *testing.T) {
	address := serve(t, echoOnce)
	const request = "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
	for _, c := range []struct {
		from, to string
		status   int
	}{
		{"websocket", "WebSocket", 101},
		{"Connection: Upgrade", "Connection: keep-alive, upgrade", 101},
		{"Host: h", "Host: h\r\nSec-WebSocket-Extensions: permessage-deflate", 101},
		{"websocket", "h2c", 426},
		{"Connection: Upgrade", "Connection: close", 426},
		{"Version: 13", "Version: 8", 426},
		{"GET", "POST", 400},
		{"HTTP/1.1", "HTTP/1.0", 400},
		{"Sec-WebSocket-Key", "Other", 400},
		{"dGhlIHNhbXBsZSBub25jZQ==", "c2hvcnQ=", 400},
		{"Host: h", "Host: h\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", 400},
	} {
		t.Run(c.to, func(t *testing.T) {
			socket, err := net.Dial("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			defer socket.Close()
			io.WriteString(socket, strings.Replace(request, c.from, c.to, 1)+string(f(text, "early").bytes(true)))
			in := bufio.NewReader(socket)
			response, err := http.ReadResponse(in, nil)
			if err != nil || response.StatusCode != c.status {
				t.Fatalf("got %v, %v", response, err)
			}
			if c.status != 101 {
				return
			}
			// The key and its answer are the example in RFC 6455.
			if h := response.Header; h.Get("Sec-WebSocket-Accept") != "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" || h.Get("Sec-WebSocket-Extensions") != "" {
				t.Errorf("headers: %v", h)
			}
			if rest, _ := io.ReadAll(in); string(rest) != "\x81\x05early" {
				t.Errorf("a frame sent with the request came back as %q", rest)
			}
		})
	}
}

func TestDialChecksTheAnswer(t *testing.T) {
	const answer = "HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n\x81\x05early"
	for _, c := range []struct {
		from, to string
		ok       bool
	}{
		{"websocket", "WEBSOCKET", true},
		{"websocket", "h2c", false},
		{"Connection: Upgrade", "Connection: close", false},
		{"Sec-WebSocket-Accept", "Other", false},
		{"%s", "A%s", false},
		{"OK", "OK\r\nSec-WebSocket-Extensions: permessage-deflate", false},
		{"OK", "OK\r\nSec-WebSocket-Protocol: other", false},
		{"OK", "OK\r\nLong: " + strings.Repeat("x", 2*maxResponseHeader), false},
	} {
		address := serve(t, func(w http.ResponseWriter, r *http.Request) {
			socket, _, _ := http.NewResponseController(w).Hijack()
			defer socket.Close()
			fmt.Fprintf(socket, strings.Replace(answer, c.from, c.to, 1), acceptValue(r.Header.Get("Sec-WebSocket-Key")))
		})
		conn, err := Dial(t.Context(), "ws://"+address, DialOptions{Subprotocol: "known", MaxMessage: testLimit})
		if (err == nil) != c.ok {
			t.Errorf("%.50q: got %v", c.to, err)
		}
		if err == nil {
			if got, err := conn.Read(); string(got.Data) != "early" {
				t.Errorf("a frame sent with the answer was read as %q, %v", got.Data, err)
			}
			conn.Abort()
		}
	}
}

func TestSubprotocolAndOutlivingTheContext(t *testing.T) {
	address := serve(t, echoOnce)
	for offer, want := range map[string]string{"known": "known", "unknown": "", "": ""} {
		ctx, cancel := context.WithCancel(t.Context())
		conn, err := Dial(ctx, "ws://"+address, DialOptions{Subprotocol: offer, MaxMessage: testLimit})
		cancel()
		if err != nil {
			t.Fatal(err)
		}
		if conn.Subprotocol() != want {
			t.Errorf("offered %q, agreed %q", offer, conn.Subprotocol())
		}
		wantEcho(t, conn)
	}
}

func TestContextEndsAStalledHandshake(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := Dial(ctx, "ws://"+address+"/private", DialOptions{}); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "private") {
		t.Errorf("got %v", err)
	}
}

func TestDialFollowsNoRedirect(t *testing.T) {
	target := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed a redirect") })
	for _, status := range []int{301, 302, 303, 307, 308} {
		address := serve(t, http.RedirectHandler("http://"+target, status).ServeHTTP)
		_, err := Dial(t.Context(), "ws://"+address, DialOptions{})
		if got, ok := errors.AsType[*StatusError](err); !ok || got.Status != status {
			t.Errorf("%d: got %v", status, err)
		}
	}
}

// net/http reads the proxy settings once, and roots are global, so this test
// runs itself again in a process of its own.
func TestTLSThroughProxy(t *testing.T) {
	const ownRoots = "x509usefallbackroots=1"
	if os.Getenv("GODEBUG") != ownRoots {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = []string{"GODEBUG=" + ownRoots}
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(echoOnce))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
	// No name resolves, so only the proxy can reach the server by one.
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no DNS in this test")
	}}
	var tunnels atomic.Int32
	t.Setenv("NO_PROXY", "direct.invalid")
	t.Setenv("HTTPS_PROXY", "http://"+serve(t, func(w http.ResponseWriter, r *http.Request) {
		tunnels.Add(1)
		if r.Method != http.MethodConnect || r.Header.Get("Authorization") != "" {
			t.Errorf("the proxy saw %s %v", r.Method, r.Header)
		}
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Error(err)
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(far, near)
		io.Copy(near, far)
	}))
	options := DialOptions{Header: http.Header{"Authorization": {"Bearer x"}}, MaxMessage: testLimit}

	conn, err := Dial(t.Context(), "wss://example.com", options) // the name in httptest's certificate
	if err != nil {
		t.Fatal(err)
	}
	wantEcho(t, conn)
	_, err = Dial(t.Context(), "wss://other.invalid", options)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("a certificate for another name: got %v", err)
	}
	_, err = Dial(t.Context(), "wss://direct.invalid", options)
	if _, ok := errors.AsType[*net.DNSError](err); !ok || tunnels.Load() != 2 {
		t.Errorf("NO_PROXY: got %v after %d tunnels", err, tunnels.Load())
	}
}
