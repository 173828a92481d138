package ask

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/standin"
)

func TestAPIBaseURLRules(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	// Whatever is not for loopback would come here, and go no further.
	proxy := standin.New()
	t.Cleanup(proxy.Close)
	home.Setenv("HTTP_PROXY", proxy.URL)
	home.Setenv("HTTPS_PROXY", proxy.URL)
	at := func(host string) string { return strings.Replace(model.URL, "127.0.0.1", host, 1) + "/v1" }

	accepted := []string{model.URL + "/v1/", " " + model.URL + "/v1\r\n", at("localhost"), at("LocalHost")}
	for _, base := range accepted {
		home.Setenv("GROK_BASE_URL", base)
		check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	}
	for _, base := range []string{
		at("api.invalid"), at("localhost.invalid"), at("user:hunter2@127.0.0.1"),
		model.URL + "/v1?token=hunter2", model.URL + "/v1#top", strings.TrimPrefix(model.URL, "http://"), "ftp" + model.URL[4:], "https://",
	} {
		home.Setenv("GROK_BASE_URL", base)
		out := home.Run("ask", "Hello?")
		check.Exit(t, out, 1, "[CONFIG_INVALID]", "GROK_BASE_URL")
		check.Absent(t, "the error", out.Stderr, "hunter2")
	}
	if got, proxied := len(model.Requests()), len(proxy.Requests()); got != len(accepted) || proxied > 0 {
		t.Errorf("%d requests arrived and %d went to the proxy, want %d and 0", got, proxied, len(accepted))
	}

	home.Setenv("GROK_BASE_URL", model.URL)
	check.Exit(t, home.Run("ask", "Hello?"), 1, "[NOT_THE_API]", "ends in /v1")
}

func TestAPIFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	elsewhere := standin.New()
	t.Cleanup(elsewhere.Close)
	for _, status := range []int{301, 302, 303, 307, 308} {
		for path, command := range map[string][]string{"/v1/responses": {"ask", "Hello?"}, "/v1/models": {"models"}, "/v1/api-key": {"doctor"}} {
			model.Override(path, standin.Reply{Status: status, Header: http.Header{"Location": {elsewhere.URL + path}}})
			check.Exit(t, home.Run(command...), 1, "[NOT_THE_API]", fmt.Sprint("HTTP ", status), "redirect")
		}
	}
	if got := len(elsewhere.Requests()); got > 0 {
		t.Errorf("%d redirects were followed", got)
	}
}

func TestAPISendsNothingToAnUntrustedCertificate(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.WithAPIKey(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request arrived") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	home.Setenv("GROK_BASE_URL", server.URL+"/v1")
	check.Exit(t, home.Run("ask", "Hello?"), 1, "[SERVICE_ERROR]", "certificate", "nothing was sent")
}
