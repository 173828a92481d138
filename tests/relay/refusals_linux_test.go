package relay

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

// serveStatus starts a server that gives every request one status.
func serveStatus(t *testing.T, status int) (address string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// wantDialFailure points both ends at relayURL, through a proxy if one is given,
// and wants each to name the cause.
func wantDialFailure(t *testing.T, relayURL, proxy string, cause ...string) {
	b := botrig.PairedVM(t, botrig.OurRelay)
	moved := strings.NewReplacer("ws://"+b.Tap.Address(), relayURL)
	b.Write(harness.PairingFile, moved.Replace(b.Read(harness.PairingFile)))
	b.Home.WriteFile(harness.PairingFile, b.Read(harness.PairingFile))
	b.Home.Setenv("HTTPS_PROXY", proxy)
	start := b.CommandInVM("start")
	start.Env = append(start.Env, "HTTPS_PROXY="+proxy)
	for _, out := range []harness.Outcome{b.Home.Run("bots", "list"), harness.Run(t, start)} {
		check.Exit(t, out, 1, cause...)
		text := out.Stdout + out.Stderr
		check.Absent(t, "the message", text, "127.0.0.1", "relay.invalid")
		if !strings.Contains(cause[len(cause)-1], "path") {
			check.Absent(t, "the message", text, "/v1/connect")
		}
	}
}

func TestBothEndsNameTheCauseOfAStatusFromTheRelaysAddress(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int]string{
		200: "its path", 404: "its path",
		302: "a redirect",
		400: "does not pass WebSockets", 426: "does not pass WebSockets",
		403: "firewall", 407: "wants a login",
		429: "limiting requests",
		502: "in front of it cannot reach it", 504: "in front of it cannot reach it",
		503: "full, stopping",
	} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			wantDialFailure(t, "ws://"+serveStatus(t, status), "", fmt.Sprint("HTTP ", status), cause)
		})
	}
}

func TestBothEndsNameTheCauseOfTheirProxysRefusal(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int]string{
		403: "Its rules", 407: "user name and password", 502: "cannot reach the relay",
	} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			wantDialFailure(t, "wss://relay.invalid", "http://"+serveStatus(t, status),
				"The proxy refused", fmt.Sprint("HTTP ", status), cause)
		})
	}
	t.Run("unreachable", func(t *testing.T) {
		t.Parallel()
		// This server is ours, and fails the TLS handshake that an https proxy needs.
		wantDialFailure(t, "wss://relay.invalid", "https://"+serveStatus(t, 200),
			"The proxy is unreachable", "HTTPS_PROXY")
	})
}

// The relay drops any silent connection after 10 s, so the test wants the oldest
// gone before then: to make room, and not because their time ran out.
func TestSilentConnectionsDoNotDelayAClientAtTheFileLimit(t *testing.T) {
	t.Parallel()
	const fileLimit, silent = 128, 200
	for name, c := range map[string]struct{ admitted, mostPending int }{
		"idle relay":                 {0, fileLimit / 2},
		"most files held by sockets": {90, fileLimit - 90},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master, home := conformance.RandomBytes(32), harness.NewHome(t)
			home.Setenv("RELAY_ACCESS_TOKEN", base64.RawURLEncoding.EncodeToString(master))
			script := fmt.Sprintf(`ulimit -n %d && exec "$0" --listen 127.0.0.1:0`, fileLimit)
			relay := home.Command("/bin/sh", "-c", script, harness.Binary(t, harness.Relay))
			log, err := relay.StderrPipe()
			harness.Must(t, err)
			harness.Must(t, relay.Start())
			t.Cleanup(func() { relay.Process.Kill(); relay.Wait() })
			line, _ := bufio.NewReader(log).ReadString('\n')
			_, address, _ := strings.Cut(strings.TrimSpace(line), "http://")

			connect := func() {
				id := base64.RawURLEncoding.EncodeToString(conformance.RandomBytes(16))
				header := http.Header{"Authorization": {"Bearer " + channel.Bearer(master, id)}}
				url := "ws://" + address + "/v1/connect/" + id + "?role=bridge"
				conn, err := websocket.Dial(t.Context(), url, websocket.DialOptions{Header: header})
				harness.Must(t, err)
				t.Cleanup(conn.Abort)
			}
			for range c.admitted {
				connect()
			}
			var conns []net.Conn
			for range silent {
				conn, err := net.Dial("tcp", address)
				harness.Must(t, err)
				t.Cleanup(func() { conn.Close() })
				conns = append(conns, conn)
			}
			began := time.Now()
			connect()
			// The relay has accepted them all by now, and must have kept only the newest.
			for i, conn := range conns[:silent-c.mostPending] {
				conn.SetReadDeadline(began.Add(9 * time.Second))
				if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
					t.Fatalf("silent connection %d was left to time out", i)
				}
			}
		})
	}
}

func TestMailNamesTheCauseOfAProxysRefusal(t *testing.T) {
	t.Parallel()
	for status, cause := range map[int]string{407: "user name and password", 403: "Its rules", 502: "cannot reach the relay"} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			m, refuser := botrig.NewMailRig(t), serveStatus(t, status)
			paired, err := os.ReadFile(filepath.Join(m.Workstation, harness.PairingFile))
			harness.Must(t, err)
			for relayURL, proxy := range map[string]string{"ws://" + refuser: "", "wss://relay.invalid": "http://" + refuser} {
				m.Home.WriteFile(harness.PairingFile, strings.Replace(string(paired), "ws://"+m.Tap.Address(), relayURL, 1))
				m.Home.Setenv("HTTPS_PROXY", proxy)
				check.Exit(t, m.TryBots("send", "hi"), 1, fmt.Sprint("HTTP ", status), cause)
			}
			m.WantRings(0)
		})
	}
}
