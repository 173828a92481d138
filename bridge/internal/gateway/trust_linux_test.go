package gateway

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// A vm is a data root whose descriptor names a listener of this process.
type vm struct {
	t          *testing.T
	root, file string
	port       int
	env        map[string]string
	fields     map[string]any
	server     *httptest.Server
	requests   atomic.Int32
}

func newVM(t *testing.T, handler http.HandlerFunc) *vm {
	v := &vm{t: t, root: filepath.Join(t.TempDir(), "sand-data")}
	v.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(v.server.Close)
	v.file, v.port = filepath.Join(v.root, "gateway.json"), v.server.Listener.Addr().(*net.TCPAddr).Port
	v.env = map[string]string{"SAND_DATA_ROOT": v.root}
	v.fields = map[string]any{"host": "0.0.0.0", "port": v.port, "pid": os.Getpid(), "startedAt": 1}
	v.must(os.Mkdir(v.root, 0o755))
	v.set("token", testToken)
	return v
}

func (v *vm) must(err error) {
	if err != nil {
		v.t.Error(err)
	}
}

func (v *vm) set(field string, value any) {
	v.fields[field] = value
	v.must(os.WriteFile(v.file, plain.Marshal(v.fields), 0o600))
}

func (v *vm) getenv(name string) string { return v.env[name] }

func (v *vm) discover(hide ...plain.Secret) *Gateway {
	v.t.Helper()
	g, err := Discover(v.getenv, hide...)
	if err != nil {
		v.t.Fatal(err)
	}
	return g
}

func (v *vm) link(path string) {
	v.must(os.Rename(path, path+".real"))
	v.must(os.Symlink(path+".real", path))
}

func (v *vm) giveAway(path string) {
	if os.Chown(path, os.Geteuid()+1, -1) != nil {
		v.t.Skip("only root can give a file away")
	}
}

func TestFailedTrustCheckSendsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*vm)
		cause string
	}{
		"no root": {func(v *vm) { v.must(os.RemoveAll(v.root)) }, "data root cannot be opened"},
		"settings alone": {func(v *vm) {
			v.must(os.Remove(v.file))
			v.env["GROKBOT_GATEWAY_URL"], v.env["SAND_GATEWAY_TOKEN"] = v.server.URL, testToken
		}, "gateway.json cannot be opened"},
		"root symlink":        {func(v *vm) { v.link(v.root) }, "DATA_ROOT_SYMLINK"},
		"root symlink, slash": {func(v *vm) { v.link(v.root); v.env["SAND_DATA_ROOT"] += "/" }, "DATA_ROOT_SYMLINK"},
		"root writable":       {func(v *vm) { v.must(os.Chmod(v.root, 0o770)) }, "writable"},
		"root owner":          {func(v *vm) { v.giveAway(v.root) }, "root belongs to another"},
		"file symlink":        {func(v *vm) { v.link(v.file) }, "gateway.json is a symlink"},
		"file readable":       {func(v *vm) { v.must(os.Chmod(v.file, 0o640)) }, "chmod 600"},
		"file owner":          {func(v *vm) { v.giveAway(v.file) }, "gateway.json belongs to another"},
		"FIFO":                {func(v *vm) { v.must(os.Remove(v.file)); v.must(unix.Mkfifo(v.file, 0o600)) }, "regular file"},
		"too large":           {func(v *vm) { v.set("pad", strings.Repeat("a", 65536)) }, "65536"},
		"not JSON":            {func(v *vm) { v.must(os.WriteFile(v.file, []byte("canary"), 0o600)) }, "not JSON"},
		"port out of range":   {func(v *vm) { v.set("port", v.port+65536) }, "valid port"},
		"scheme":              {func(v *vm) { v.set("scheme", "ftp") }, "scheme"},
		"future":              {func(v *vm) { v.set("startedAt", time.Now().Add(time.Hour).UnixMilli()) }, "future"},
		"token":               {func(v *vm) { v.set("token", "canary\r\nX: y") }, "control character"},
		"other process":       {func(v *vm) { v.set("pid", os.Getppid()) }, "GATEWAY_VERIFICATION_FAILED"},
		"other address":       {func(v *vm) { v.set("host", "127.0.0.2") }, "GATEWAY_VERIFICATION_FAILED"},
		"other IP version":    {func(v *vm) { v.set("host", "::1") }, "GATEWAY_VERIFICATION_FAILED"},
		"not loopback":        {func(v *vm) { v.set("host", "gateway.invalid") }, "loopback"},
		"port setting":        {func(v *vm) { v.env["SAND_HOST_PORT"] = "1" }, "GATEWAY_ENV_MISMATCH"},
		"host setting":        {func(v *vm) { v.env["SAND_GATEWAY_BIND_HOST"] = "127.0.0.2" }, "GATEWAY_ENV_MISMATCH"},
		"URL with a path":     {func(v *vm) { v.env["SAND_GATEWAY_URL"] = v.server.URL + "/a" }, "path"},
		"URL not loopback":    {func(v *vm) { v.env["GROKBOT_GATEWAY_URL"] = "https://gateway.invalid" }, "loopback"},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVM(t, answer(200, `{"accepted":true}`))
			pinned := v.discover()
			c.spoil(v)
			_, err := Discover(v.getenv)
			wantFailure(t, err, wire.CodeConfigInvalid, c.cause)
			_, err = pinned.Send(t.Context(), "b1", "hi", "nonce")
			if wantFailure(t, err, wire.CodeConfigInvalid, c.cause).MayHaveDelivered || v.requests.Load() != 0 {
				t.Errorf("%v, after %d requests", err, v.requests.Load())
			}
		})
	}
}

func TestSettingsThatRealVMsHave(t *testing.T) {
	t.Parallel()
	for name, adjust := range map[string]func(*vm){
		"none":          func(*vm) {},
		"wildcard URL":  func(v *vm) { v.env["SAND_GATEWAY_URL"] = fmt.Sprintf("http://0.0.0.0:%d/", v.port) },
		"IPv6 wildcard": func(v *vm) { v.env["GROKBOT_GATEWAY_URL"] = fmt.Sprintf("http://[::]:%d", v.port) },
		"agreeing": func(v *vm) {
			v.env["SAND_HOST_PORT"], v.env["SAND_GATEWAY_BIND_HOST"] = fmt.Sprint(v.port), "localhost"
		},
		"padded user data": func(v *vm) {
			v.env["SAND_DATA_ROOT"], v.env["SAND_USER_DATA_DIR"] = "relative", " "+filepath.Dir(v.root)+"\n"
		},
		"token setting": func(v *vm) { v.set("token", "older"); v.env["SAND_GATEWAY_TOKEN"] = " " + testToken + "\n" },
	} {
		t.Run(name, func(t *testing.T) {
			v := newVM(t, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				fmt.Fprintf(w, `{"accepted":%v}`, r.Header.Get("Authorization") == "Bearer "+testToken &&
					string(body) == `{"agentId":"b1","clientNonce":"nonce","prompt":"hi"}`)
			})
			adjust(v)
			g := v.discover()
			if attempt, err := g.Send(t.Context(), "b1", "hi", "nonce"); attempt.Failed || err != nil || g.Info() != (Info{v.port, os.Getpid(), true}) {
				t.Errorf("got %+v, %v, %+v", attempt, err, g.Info())
			}
		})
	}
}

func TestGatewayThatChangesDuringASend(t *testing.T) {
	t.Parallel()
	// A send checks before it connects, once it has, and after the answer.
	for changeAt, delivered := range []bool{false, false, true} {
		v := newVM(t, answer(200, `{"accepted":true}`))
		g := v.discover()
		checks, recheck := 0, g.recheck
		g.recheck = func() error {
			if checks == changeAt {
				v.set("startedAt", 2)
			}
			checks++
			return recheck()
		}
		_, err := g.Send(t.Context(), "b1", "hi", "nonce")
		if wantFailure(t, err, wire.CodeConfigInvalid, "restarted").MayHaveDelivered != delivered || (v.requests.Load() == 1) != delivered {
			t.Errorf("change at check %d: %v, after %d requests", changeAt, err, v.requests.Load())
		}
	}
}

func TestOnlyHealthWorksWithoutAToken(t *testing.T) {
	t.Parallel()
	v := newVM(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"ok":%v,"isBusy":true}`, r.Method == "GET" && r.URL.Path == "/health" && r.Header["Authorization"] == nil)
	})
	for _, token := range []string{testToken, ""} {
		v.set("token", token)
		if got, err := v.discover().Health(t.Context()); err != nil || got != (Health{OK: true, Busy: true}) {
			t.Errorf("got %+v, %v", got, err)
		}
	}
	_, err := v.discover().Send(t.Context(), "b1", "hi", "nonce")
	if wantFailure(t, err, wire.CodeAuthFailed, "no gateway token").MayHaveDelivered || v.requests.Load() != 2 {
		t.Errorf("%v, after %d requests", err, v.requests.Load())
	}
}

func TestEverySecretIsMasked(t *testing.T) {
	t.Parallel()
	v := newVM(t, answer(200, "["+said(1, testToken+" newer-token pairing-key")+"]"))
	v.env["SAND_GATEWAY_TOKEN"] = "newer-token"
	s, err := v.discover(plain.Secret{}, plain.NewSecret("pairing-key")).Read(t.Context(), b1, 1, nil)
	if err != nil || s.Messages[0].Text != "[redacted] [redacted] [redacted]" {
		t.Errorf("got %s, %v", plain.Marshal(s), err)
	}
}

func BenchmarkTrustChecks(b *testing.B) {
	server := httptest.NewServer(answer(200, ""))
	defer server.Close()
	root := b.TempDir()
	data := fmt.Appendf(nil, `{"port":%d,"pid":%d,"startedAt":1}`, server.Listener.Addr().(*net.TCPAddr).Port, os.Getpid())
	if err := os.WriteFile(filepath.Join(root, "gateway.json"), data, 0o600); err != nil {
		b.Fatal(err)
	}
	env := map[string]string{"SAND_DATA_ROOT": root}
	for b.Loop() {
		if _, err := Discover(func(name string) string { return env[name] }); err != nil {
			b.Fatal(err)
		}
	}
}
