package conformance

import (
	"bufio"
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/release"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/harness"
)

const program = "codex-grok-mcp/relay/cmd/codex-grok-relay"

var (
	master = bytes.Repeat([]byte{0xFB}, relay.MasterSize)
	token  = base64.RawURLEncoding.EncodeToString(master)
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestRelayInProcess(t *testing.T) {
	handler := relay.New(master)
	defer handler.Close()
	server := httptest.NewServer(handler)
	defer server.Close()
	RunPaused(t, server.URL, master, runtime.Gosched)
}

func command(t *testing.T, token string, args ...string) *exec.Cmd {
	home := harness.NewHome(t)
	home.Setenv("RELAY_ACCESS_TOKEN", token)
	return home.Command(harness.Binary(t, program), args...)
}

// start runs the binary. Its stop wants a clean exit and no further output.
func start(t *testing.T, token string, args ...string) (url string, stop func()) {
	cmd := command(t, token, append(args, "--listen", "127.0.0.1:0")...)
	pipe, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = cmd.Stderr
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(pipe)
	line, _ := output.ReadString('\n')
	url, ok := strings.CutPrefix(strings.TrimSpace(line), "codex-grok-relay: listening on ")
	if !ok {
		t.Fatalf("the first line is %q", line)
	}
	return url, func() {
		cmd.Process.Signal(syscall.SIGTERM)
		rest, _ := io.ReadAll(output)
		if err := cmd.Wait(); err != nil || len(rest) != 0 {
			t.Errorf("exit: %v; logged %q", err, rest)
		}
	}
}

func wantHealthy(t *testing.T, client *http.Client, url string) {
	response, err := client.Get(url + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != 200 {
		t.Errorf("healthz: %s", response.Status)
	}
}

func TestBinaryConformsSilentlyAndStopsGracefully(t *testing.T) {
	url, stop := start(t, "\uFEFF "+token+"\r\n")
	wantHealthy(t, http.DefaultClient, url)
	Run(t, url, master)
	r := newRoom(url, master)
	codex, bridge := r.dial(t, channel.Codex), r.dial(t, channel.Bridge)
	shared := newRoom(url, master)
	companion, session := shared.companion(t), shared.session(t)
	stop()
	for _, conn := range []*websocket.Conn{codex, bridge, companion, session} {
		wantClose(t, conn, 1001, "relay stopping")
	}
}

func TestBinaryServesTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil) // for its certificate and a client that trusts it
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	home := harness.NewHome(t)
	write := func(name, kind string, der []byte) string {
		return home.WriteFile(name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	url, stop := start(t, token, "--tls-cert", write("cert.pem", "CERTIFICATE", donor.Certificate().Raw), "--tls-key", write("key.pem", "PRIVATE KEY", key))
	defer stop()
	if !strings.HasPrefix(url, "https://") {
		t.Fatalf("listening on %s", url)
	}
	wantHealthy(t, donor.Client(), url)

	id := newRoom(url, master).id
	request, _ := http.NewRequest("GET", url+"/v1/connect/"+id+"?role=codex", nil)
	request.Header = http.Header{
		"Authorization": {"Bearer " + channel.Bearer(master, id)}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"dGhlIHNhbXBsZSBub25jZQ=="},
	}
	response, err := donor.Client().Do(request)
	if err != nil || response.StatusCode != 101 {
		t.Fatalf("got %v, %v", response, err)
	}
	defer response.Body.Close()
	io.WriteString(response.Body.(io.Writer), "\x81\x80mask")
	if got, _ := io.ReadAll(response.Body); !bytes.HasSuffix(got, []byte("peer unavailable")) {
		t.Errorf("a message to nobody was answered by %q", got)
	}
}

func TestBinaryCommandLine(t *testing.T) {
	taken := httptest.NewServer(nil)
	defer taken.Close()
	for _, c := range []struct {
		token, args    string
		exit           int
		stdout, stderr string
	}{
		{"", "keygen", 0, `^[\w-]{42}[AEIMQUYcgkosw048]\n$`, `^$`},
		{"", "version", 0, "^codex-grok-relay " + regexp.QuoteMeta(release.Version) + "\n$", `^$`},
		{"", "--help", 0, `Usage:`, `^$`},
		{"", "keygen -h", 0, `Usage:`, `^$`},
		{" ", "", 1, `^$`, `RELAY_ACCESS_TOKEN is not set.*keygen`},
		{token[:40], "", 1, `^$`, `RELAY_ACCESS_TOKEN is not a master token`},
		{token + "=", "", 1, `^$`, `RELAY_ACCESS_TOKEN is not a master token`},
		{token, "--tls-cert absent --tls-key absent", 1, `^$`, `--tls-cert.*no such file`},
		{token, "--listen " + taken.Listener.Addr().String(), 1, `^$`, `in use`},
		{token, "--tls-cert cert.pem", 2, `^$`, `together`},
		{token, "--listen 8787", 2, `^$`, `HOST:PORT`},
		{token, "--port 1", 2, `^$`, `unknown option`},
		{token, "keygen more", 2, `^$`, `no arguments`},
		{token, "a" + token, 2, `^$`, `unknown command`},
		{token, token, 2, `^$`, `unknown option`},
	} {
		var stdout, stderr strings.Builder
		cmd := command(t, c.token, strings.Fields(c.args)...)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		cmd.Run()
		if cmd.ProcessState.ExitCode() != c.exit || strings.Contains(stderr.String(), token[4:20]) ||
			!regexp.MustCompile(c.stdout).MatchString(stdout.String()) || !regexp.MustCompile(c.stderr).MatchString(stderr.String()) {
			t.Errorf("%+v: %v, stdout %q, stderr %q", c, cmd.ProcessState, &stdout, &stderr)
		}
	}
}
