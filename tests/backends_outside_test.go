package tests

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestBackendsKeepTheCacheKeyAndPrefix(t *testing.T) { onBothBackends(t, behaviours.Cache) }

func TestBackendsNameTheCause(t *testing.T) { onBothBackends(t, behaviours.Causes) }

func TestBackendsGoThroughAnOfficeProxy(t *testing.T) { onBothBackends(t, behaviours.Proxy) }

func TestLoginAndCLIUnderGrokHomeAreUsed(t *testing.T) {
	t.Parallel()
	home, _ := signedIn(t)
	home.Setenv("GROK_HOME", home.Path("elsewhere"))
	wantExit(t, home.Run("ask", "Hello?"), 0, standin.Greeting) // it has no login yet

	home.WriteFile("elsewhere/auth.json", home.ReadFile(harness.AuthFile))
	home.WriteFile(harness.AuthFile, "{}")
	home.WriteScript("elsewhere/bin/grok", home.ReadFile("bin/grok"))
	harness.Must(t, os.Remove(home.Path("bin/grok")))
	home.Unsetenv("GROK_MCP_BIN")
	wantExit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	wantExit(t, home.Run("consult", "Hello?"), 0, standin.Greeting)

	home.Setenv("GROK_MCP_AUTH_PATH", home.Path(harness.AuthFile))
	wantExit(t, home.Run("ask", "Hello?"), 1, "[AUTH_REQUIRED]")
}

func TestAPIRunsTheFastProfileOnAModelThatItHas(t *testing.T) {
	t.Parallel()
	home, model := withAPIKey(t)
	wantExit(t, home.Run("consult", "--profile", "fast", "Hello?"), 0)
	home.Setenv("GROK_MCP_PROFILE", "fast")
	wantExit(t, home.Run("consult", "Hello?"), 0)
	for _, prompt := range model.Prompts() {
		if prompt.Model != "grok-4.7" || prompt.Effort != "low" {
			t.Errorf("asked %s at %s effort", prompt.Model, prompt.Effort)
		}
	}
}

func TestAPICitationNumberIsNoTitle(t *testing.T) {
	t.Parallel()
	home, _ := withAPIKey(t, standin.Events(`{"type":"response.completed","response":{"model":"grok-4.6","output":[{"type":"message","content":[`+
		`{"type":"output_text","text":"So.","annotations":[{"type":"url_citation","url":"https://a.invalid","title":"1"},`+
		`{"type":"url_citation","url":"https://b.invalid","title":"1984"}]}]}]}}`))
	wantExit(t, home.Run("consult", "--web", "--json", "Hello?"), 0, `[{"url":"https://a.invalid"},{"url":"https://b.invalid","title":"1984"}]`)
	wantExit(t, home.Run("jobs", "last"), 0, "https://a.invalid\n")
}

func TestAPIBehindARefusingProxyIsNoOutageAndSendsNoPart(t *testing.T) {
	d, _ := newLargeDesk(t)
	d.home.UseAPI()
	d.home.Setenv("GROK_BASE_URL", "https://xai.invalid/v1")
	d.home.Setenv("GROK_MCP_PROXY", d.home.NewOfficeProxy(nil).URL)
	wantExcused(t, d.home, false, "The proxy refused", "HTTP 503", "nothing was sent")
	wantAbsent(t, "the job", d.home.Run("jobs", "last", "--json").Stdout, `"sent":[{`)
}

func TestProxySettingsReachTheRelayAndTheWebhook(t *testing.T) {
	m := newMailRig(t)
	harness.Must(t, m.StartCompanion())
	relay, webhook := hostOf(t, m.Tap.URL()), hostOf(t, m.webhook.URL)
	proxy := m.home.NewOfficeProxy(map[string]string{"relay.invalid": "http://" + relay, "webhook.invalid": "http://" + webhook})
	for file, moved := range map[string]*strings.Replacer{
		harness.PairingFile:                          strings.NewReplacer("ws://"+relay, "wss://relay.invalid"),
		".config/codex-grok-mcp/routines/scout.json": strings.NewReplacer("http://"+webhook, "https://webhook.invalid"),
	} {
		m.home.WriteFile(file, moved.Replace(m.home.ReadFile(file)))
	}

	m.home.Run("config", "set", "proxy", proxy.Address)
	wantExit(t, m.home.Run("bots", "read", firstMailID), 1, "The proxy refused to connect to the relay (HTTP 407)")
	wantExit(t, m.tryBots("send", "Hello"), 1, "proxy")
	m.home.Run("config", "set", "proxy", proxy.URL)
	wantExit(t, m.tryBots("send", "Hello"), 1, "SSL_CERT_FILE", "ca-file")
	m.wantRings(0)

	m.home.Run("config", "set", "ca-file", proxy.CAFile)
	m.home.Setenv("GROK_MCP_MODEL", "a mistake elsewhere")
	m.send("Hello")
	m.wantRings(1)
	wantExit(t, m.home.Run("doctor"), 1, "Companion: online", "Gateway: healthy")
}

func hostOf(t *testing.T, address string) string {
	u, err := url.Parse(address)
	harness.Must(t, err)
	return u.Host
}

func TestProxySettingNeverShowsItsPassword(t *testing.T) {
	t.Parallel()
	home, _ := signedIn(t)
	password := rand.Text()
	for value, exit := range map[string]int{
		"http://me:%s@127.0.0.1:1": 0, "me:%s@127.0.0.1:1": 0, "https://me:a@%s@127.0.0.1:1/": 0,
		"http://me:1/%s@127.0.0.1:1": 2, "http://me:1#%s@127.0.0.1:1": 2, "ftp://me:%s@127.0.0.1:1": 2, "http://me:%s@": 2,
	} {
		value = fmt.Sprintf(value, password)
		home.Unsetenv("GROK_MCP_PROXY")
		stored := home.Run("config", "set", "proxy", value)
		wantExit(t, stored, exit)
		home.Setenv("GROK_MCP_PROXY", value)
		all := fmt.Sprint(stored, home.Run("config", "set", value, "proxy"), home.Run("config", "list"), home.Run("doctor"))
		wantAbsent(t, "the output", all, password)
	}
}

func TestAppleGitStubIsNamed(t *testing.T) {
	t.Parallel()
	home, model := signedIn(t)
	for _, words := range []string{"xcrun: error: invalid active developer path", "xcode-select: note: No developer tools were found"} {
		home.WriteScript("bin/git", "echo '"+words+"' >&2; exit 1")
		wantExit(t, home.Run("review"), 1, "[GIT_FAILED]", "xcode-select --install")
		wantExit(t, home.Run("consult", "Hello?"), 1, "[GIT_FAILED]", "xcode-select --install")
		wantExit(t, home.Run("doctor"), 0, "Git: not usable", "xcode-select --install")
	}
	if len(model.Prompts()) > 0 {
		t.Error("a prompt was sent")
	}
}

func TestDoctorChecksGitsVersion(t *testing.T) {
	t.Parallel()
	home, _ := signedIn(t)
	for printed, says := range map[string]string{
		"git version 2.39.5 (Apple Git-154)": "Git: 2.39.5\n", "git version 2.31.0": "Git: 2.31.0\n", "git version 3.0.0": "Git: 3.0.0\n",
		"git version 2.30.9": "Install git 2.31", "git version 2.4.0": "Install git 2.31", "hello": "does not answer --version",
	} {
		home.WriteScript("bin/git", "echo '"+printed+"'")
		out := home.Run("doctor")
		wantExit(t, out, 0, says)
		if warned := strings.Contains(out.Stdout, "Reviews and consults will fail"); warned == strings.HasPrefix(says, "Git:") {
			t.Errorf("%s: %s", printed, out.Stdout)
		}
	}
}

func TestDoctorChecksTheGrokCLIsVersionAndMaker(t *testing.T) {
	t.Parallel()
	home, _ := signedIn(t)
	wrapper := home.ReadFile("bin/grok")
	for _, tc := range []struct {
		printed, says string
		exit          int
	}{
		{"grok 1.0.12 (4220f3b224a6)", "serves nothing before 1.0.13", 1},
		{"grok 1.0.9 (4220f3b224a6)", "Update it", 1},
		{"grok 1.0.13 (4220f3b224a6)", "older than 1.0.41", 0},
		{"grok 1.1.0 (4220f3b224a6)", "(4220f3b224a6)\nGrok CLI path", 0},
		{"1.0.41", "does not answer --version as xAI's CLI does", 1},
	} {
		home.WriteScript("bin/grok", `[ "$1" = --version ] && exec echo '`+tc.printed+"'\n"+wrapper)
		wantExit(t, home.Run("doctor"), tc.exit, tc.says, home.Path("bin/grok"))
	}
}
