package harness

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"testing"
	"time"
)

// An OfficeProxy wants a password and inspects TLS with an authority of its own.
// It is the only way to its hosts, whose names resolve nowhere, and it connects
// to nothing but their loopback servers.
type OfficeProxy struct {
	URL      string // with the user name and the password
	Address  string // HOST:PORT
	Password string
	CAFile   string
}

// NewOfficeProxy serves each host name, over https, from the server at a URL.
func (h *Home) NewOfficeProxy(hosts map[string]string) OfficeProxy {
	authority, certificate := newCertificates(h.t, slices.Collect(maps.Keys(hosts)))
	quiet, routes := log.New(io.Discard, "", 0), http.NewServeMux()
	for host, server := range hosts {
		target, err := url.Parse(server)
		Must(h.t, err)
		routes.Handle(host+"/", &httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(target)
				// The server closes a request's body at the first byte of the response. If the
				// transport is still reading it then, it drops the response midway.
				if r.Out.Body != nil {
					body, _ := io.ReadAll(r.Out.Body)
					r.Out.Body = io.NopCloser(bytes.NewReader(body))
				}
			},
			Transport: &http.Transport{DisableKeepAlives: true}, ErrorLog: quiet,
		})
	}
	inspector := httptest.NewUnstartedServer(routes)
	inspector.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}}
	inspector.EnableHTTP2, inspector.Config.ErrorLog = true, quiet
	inspector.StartTLS()
	h.t.Cleanup(inspector.Close)

	password := rand.Text()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("me:"+password)) {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if hosts[r.URL.Hostname()] == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			tunnel(w, inspector.Listener.Addr().String())
		}
	}))
	h.t.Cleanup(front.Close)
	address := front.Listener.Addr().String()
	return OfficeProxy{"http://me:" + password + "@" + address, address, password, h.WriteFile("office-ca.pem", string(authority))}
}

// StartCompanionWith is StartCompanion with more variables, such as a proxy's.
func (r *Rig) StartCompanionWith(env []string, flags ...string) error {
	cmd, err := r.InVM(append([]string{"run"}, flags...)...)
	if err == nil {
		cmd.Env = append(cmd.Env, env...)
		_, err = r.Companion.start(cmd, `relay: (connected)`)
	}
	return err
}

func tunnel(w http.ResponseWriter, address string) {
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { io.Copy(server, client); server.Close() }()
	io.Copy(client, server)
}

// newCertificates makes an authority and a certificate from it. The Grok CLI
// refuses httptest's, which is both at once.
func newCertificates(t testing.TB, hosts []string) (authorityPEM []byte, _ tls.Certificate) {
	authorityKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7) // outlasts any soak
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Office"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	authorityDER, err := x509.CreateCertificate(rand.Reader, authority, authority, authorityKey.Public(), authorityKey)
	Must(t, err)
	leaf := &x509.Certificate{DNSNames: hosts, NotBefore: from, NotAfter: until, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	leafDER, err := x509.CreateCertificate(rand.Reader, leaf, authority, key.Public(), authorityKey)
	Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityDER}), tls.Certificate{Certificate: [][]byte{leafDER}, PrivateKey: key}
}
