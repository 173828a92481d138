package network

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
)

// As on macOS, crypto/x509 does not see the variable: it is not in this process's environment.
func TestCertFileIsTrustedWhereGoIgnoresIt(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	if (Config{}).Probe(t.Context(), server.URL) == nil {
		t.Error("the certificate is trusted with no file")
	}
	if failure := (Config{Environ: []string{"SSL_CERT_FILE=" + file}}).Probe(t.Context(), server.URL); failure != nil {
		t.Error(failure)
	}
}

func TestNoProxyExemptsHosts(t *testing.T) {
	const list = "Corp.invalid, .lab.invalid,*.dev.invalid,one.invalid:8443,192.0.2.0/24,,"
	for host, want := range map[string]bool{
		"corp.invalid": true, "a.corp.invalid": true, "a.lab.invalid": true, "a.dev.invalid": true,
		"one.invalid:8443": true, "192.0.2.7": true, "localhost:1": true, "[::1]": true,
		"notcorp.invalid": false, "corp.invalid.other.invalid": false, "one.invalid": false, "198.51.100.7": false,
	} {
		if got := isExempt(&url.URL{Host: host}, list); got != want {
			t.Errorf("%s: exempt is %v", host, got)
		}
	}
	if !isExempt(&url.URL{Host: "any.invalid"}, "*") {
		t.Error("* exempts nothing")
	}
}

func TestProbeGoesThroughAllProxy(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()
	failure := Config{Environ: []string{"all_proxy=" + proxy.URL}}.Probe(t.Context(), "https://xai.invalid")
	if failure == nil || !failure.Unsent || failure.IsOutage() {
		t.Errorf("got %+v", failure)
	}
}
