package interop

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/conformance"
	"codex-grok-mcp/tests/internal/harness"
)

// Every limit is nginx's default. The rest only keeps it inside a test's home.
const nginxConfig = `daemon off;
master_process off;
user root; # ignored unless the test runs as root
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	server {
		listen %s;
		%s
	}
}
`

// The location block is the one that docs/relay.md gives.
func TestRelayConformsBehindNginx(t *testing.T) {
	t.Parallel()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip("nginx is not installed")
	}
	page, err := os.ReadFile("../../docs/relay.md")
	harness.Must(t, err)
	location := regexp.MustCompile(`location / \{[^}]*\}`).Find(page)

	home := harness.NewHome(t)
	home.Setenv("RELAY_ACCESS_TOKEN", workerToken)
	relayAddress := unusedAddress(t)
	serveOn(t, relayAddress, home.Command(harness.Binary(t, harness.Relay), "--listen", relayAddress))
	location = regexp.MustCompile(`127\.0\.0\.1:8787`).ReplaceAll(location, []byte(relayAddress))
	address := unusedAddress(t)
	config := home.WriteFile("nginx.conf", fmt.Sprintf(nginxConfig, address, location))
	serveOn(t, address, home.Command(nginx, "-p", home.Dir, "-c", config, "-e", "error.log"))

	url := "http://" + address
	conformance.Run(t, url, workerMaster)
	conformance.RunMail(t, url, workerMaster)
	conformance.MailWaitRunsOut(conformance.NewBox(t, url, workerMaster))
}

// Each mistake is one that people make with the documented location block.
func TestWorkstationNamesMistakesInNginx(t *testing.T) {
	t.Parallel()
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		t.Skip("nginx is not installed")
	}
	const (
		version = "proxy_http_version 1.1;"
		headers = `proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";`
	)
	for name, c := range map[string]struct {
		relayIsDown  bool
		lines, cause string
	}{
		"relay down": {true, version + headers, "HTTP 502. The relay has failed, or the proxy"},
		"no headers": {false, version, "HTTP 426. A proxy on the way does not pass WebSockets"},
		"HTTP 1.0":   {false, "proxy_http_version 1.0;" + headers, "HTTP 400. A proxy on the way"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			rig := home.NewRig()
			_, err := rig.Pair()
			harness.Must(t, err)
			address := unusedAddress(t)
			location := fmt.Sprintf("location / { proxy_pass http://%s; %s }", rig.Tap.RelayAddress(), c.lines)
			config := home.WriteFile("nginx.conf", fmt.Sprintf(nginxConfig, address, location))
			serveOn(t, address, home.Command(nginx, "-p", home.Dir, "-c", config, "-e", "error.log"))
			pairing := home.ReadFile(harness.PairingFile)
			home.WriteFile(harness.PairingFile, strings.Replace(pairing, rig.Tap.Address(), address, 1))
			if c.relayIsDown {
				rig.StopRelay()
			}
			if out := home.Run("bots", "list"); out.Code != 1 || !strings.Contains(out.Stderr, c.cause) {
				t.Errorf("got %+v, want %q", out, c.cause)
			}
		})
	}
}

func unusedAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// serveOn runs a server until the test ends, and waits for it to listen.
func serveOn(t *testing.T, address string, cmd *exec.Cmd) {
	t.Helper()
	cmd.Stderr = t.Output()
	harness.Must(t, cmd.Start())
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	harness.Eventually(t, cmd.Path+" listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
}
