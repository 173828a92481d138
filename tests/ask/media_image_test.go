package ask

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const imagePath = "/v1/images/generations"

func wantMediaFile(t *testing.T, path, content string) {
	t.Helper()
	if got, err := os.ReadFile(strings.TrimSpace(path)); string(got) != content {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, content)
	}
}

func wantNoMedia(t *testing.T, home *harness.Home) {
	t.Helper()
	if entries, _ := os.ReadDir(home.Path("work")); len(entries) > 0 {
		t.Errorf("a failure left %v", entries)
	}
}

// mediaHost is a second loopback server. No request to it may carry a key.
func mediaHost(t *testing.T, serve http.HandlerFunc) string {
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("a download carried a credential")
		}
		serve(w, r)
	}))
	t.Cleanup(host.Close)
	return host.URL
}

func TestMediaImageGeneratesAndEdits(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	home.Unsetenv("GROK_MCP_BACKEND") // the key is enough
	out := home.Run("media", "image", "A fox", "--out", "a.png", "--aspect-ratio", "16:9", "--resolution", "2k")
	check.Exit(t, out, 0, "$0.0400", "xai_api_credit")
	wantMediaFile(t, out.Stdout, standin.ImageFile)
	check.Exit(t, home.Run("media", "image", "Redder", "--image", "a.png", "--output", "b.png", "--json"), 0, `/work/b.png"`, `"cost_usd":0.04`)
	check.Exit(t, home.Run("media", "image", "Both", "--image", "a.png", "--image", "b.png", "--out", "c.png"), 0)
	check.Exit(t, home.Run("usage", "--json"), 0, `"kind":"image"`, `"calls":3`, `"cost_usd":0.12`)

	input := `{"url":"data:image/png;base64,` + base64.StdEncoding.EncodeToString([]byte(standin.ImageFile)) + `"}`
	for i, want := range []string{
		imagePath + ` {"model":"grok-imagine-image","prompt":"A fox","aspect_ratio":"16:9","resolution":"2k",`,
		`/v1/images/edits {"model":"grok-imagine-image","prompt":"Redder","image":` + input + ",",
		`/v1/images/edits {"model":"grok-imagine-image","prompt":"Both","images":[` + input + "," + input + "],",
	} {
		request := model.Requests()[i]
		check.Text(t, request.Path+" "+string(request.Body), want+`"response_format":"b64_json"}`)
	}
}

func TestMediaChecksAllBeforePaying(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	home.WriteFile("work/notes", "mine")
	harness.Must(t, os.Truncate(home.WriteFile("work/huge.png", standin.ImageFile), 20<<20+1))
	harness.Must(t, os.Symlink("absent", home.Path("work/link")))
	for _, kind := range []string{"image", "video"} {
		for flags, says := range map[string]string{
			"--out notes":                "never overwritten",
			"--out link":                 "never overwritten",
			"--out absent/x":             "cannot be created",
			"--out ./":                   "names a directory",
			"--out x --image notes":      "is not a PNG, JPEG or WebP",
			"--out x --image huge.png":   "20 MiB",
			"--out x --image .":          "not a regular file",
			"--out x --image absent":     "cannot be opened",
			"--out x --model other-make": "must be a Grok id",
		} {
			check.Exit(t, home.Run(strings.Fields("media "+kind+" fox "+flags)...), 1, "[INVALID_INPUT]", says)
		}
		check.Exit(t, home.Run("media", kind, "fox"), 2, "--out FILE")
	}
	check.Exit(t, home.Run("media", "video", "fox", "--out", "x", "--duration", "16"), 2, "1 to 15")
	home.Unsetenv("XAI_API_KEY")
	for _, kind := range []string{"image", "video"} {
		check.Exit(t, home.Run("media", kind, "fox", "--out", "x"), 1, "[AUTH_REQUIRED]", "need an xAI API key")
	}
	if entries, _ := os.ReadDir(home.Path("work")); len(model.Requests()) > 0 || len(entries) != 3 {
		t.Errorf("sent %d requests, and left %v", len(model.Requests()), entries)
	}
	wantMediaFile(t, home.Path("work/notes"), "mine")
}

func TestMediaImageFailures(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	for i, c := range []struct {
		reply standin.Reply
		says  string
	}{
		{standin.Reply{Status: 400, Text: "Rejected by content moderation" + grokrig.AccountDetails}, "[REFUSED]"},
		{standin.Reply{Status: 400, Text: "Bad size" + grokrig.AccountDetails}, "Check the model, the options"},
		{standin.Reply{Status: 401, Text: grokrig.AccountDetails}, "[API_KEY_INVALID]"},
		{standin.Reply{Status: 429, Body: `{"error":{"code":"x","message":"slow down"}}`}, "[RATE_LIMITED]"},
		{standin.Reply{Status: 503}, "may have used allowance or credit"},
		{standin.Reply{Body: `{"status":"failed","error":{"code":"internal_error"}}`}, "[SERVICE_ERROR]"},
		{standin.Reply{Body: `{"data":[{"b64_json":"AAAA","respect_moderation":false}]}`}, "[REFUSED]"},
		{standin.Reply{Body: `{"data":[{"b64_json":"!"}]}`}, "[INVALID_OUTPUT]"},
		{standin.Reply{Body: `{"data":[]}`}, "[INVALID_OUTPUT]"},
		{standin.Reply{Body: "<html>"}, "[NOT_THE_API]"},
	} {
		model.Override(imagePath, c.reply)
		out := home.Run("media", "image", "fox", "--out", "a.png")
		check.Exit(t, out, 1, c.says)
		check.Absent(t, "the error", out.Stderr, standin.APIKey, standin.TeamID)
		if len(model.Requests()) != i+1 {
			t.Errorf("%s was retried", c.says)
		}
	}
	wantNoMedia(t, home)
}

func TestMediaDownloadIsBounded(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	host := mediaHost(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		case "/short":
			w.Header().Set("Content-Length", "100")
			io.WriteString(w, standin.ImageFile)
		case "/page":
			io.WriteString(w, "<html>Sign in")
		default:
			http.NotFound(w, r)
		}
	})
	for path, says := range map[string]string{
		"/loop": "redirected too often", "/endless": "32 MiB", "/short": "broke off", "/page": "web page", "/gone": "HTTP 404",
	} {
		model.Override(imagePath, standin.ImageAt(host+path))
		check.Exit(t, home.Run("media", "image", "fox", "--out", "a.png"), 1, says)
	}
	wantNoMedia(t, home)
}

func TestMediaFromARemoteAPIComesOnlyOverHTTPS(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	local := mediaHost(t, func(http.ResponseWriter, *http.Request) { t.Error("a refused address was fetched") })
	files := mediaHost(t, func(w http.ResponseWriter, r *http.Request) {
		if to := r.FormValue("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else {
			io.WriteString(w, standin.ImageFile)
		}
	})
	proxy := home.NewOfficeProxy(map[string]string{"api.test": model.URL, "files.test": files})
	home.Setenv("GROK_BASE_URL", "https://api.test/v1")
	home.Setenv("GROK_MCP_PROXY", proxy.URL)
	home.Setenv("GROK_MCP_CA_FILE", proxy.CAFile)
	for _, scheme := range []string{"http", "https", "ftp"} {
		refused := scheme + strings.TrimPrefix(local, "http")
		for _, address := range []string{refused, "https://files.test/?to=" + refused} {
			model.Override(imagePath, standin.ImageAt(address))
			check.Exit(t, home.Run("media", "image", "fox", "--out", "a.png"), 1, "[DOWNLOAD_FAILED]", "not one that we fetch from")
		}
	}
	model.Override(imagePath, standin.ImageAt("https://files.test/?to=/a.png"))
	check.Exit(t, home.Run("media", "image", "fox", "--out", "a.png"), 0)
	wantMediaFile(t, home.Path("work/a.png"), standin.ImageFile)
}

func TestMediaSurvivesLosingItsFileName(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]func(dir, elsewhere string) error{
		"a file": func(dir, _ string) error { return os.WriteFile(dir+"/a.png", nil, 0o600) },
		"a link": func(dir, elsewhere string) error { return os.Symlink(elsewhere+"/a.png", dir+"/a.png") },
		"a linked directory": func(dir, elsewhere string) error {
			os.Remove(dir)
			return os.Symlink(elsewhere, dir)
		},
	} {
		home, model := grokrig.WithAPIKey(t)
		dir := t.TempDir()
		model.Override(imagePath, standin.ImageAt(mediaHost(t, func(w http.ResponseWriter, _ *http.Request) {
			if err := meddle(dir, home.Path("work")); err != nil {
				t.Error(err)
			}
			io.WriteString(w, standin.ImageFile)
		})))
		out := home.Run("media", "image", "fox", "--out", dir+"/a.png")
		check.Exit(t, out, 1, "[SAVED_ELSEWHERE]")
		wantMediaFile(t, out.Stdout, standin.ImageFile)
		wantNoMedia(t, home)
		if got, _ := os.ReadFile(dir + "/a.png"); len(got) > 0 {
			t.Errorf("wrote to %s", name)
		}
	}
}
