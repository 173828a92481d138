package ask

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestBackendsKeepTheCacheKeyAndPrefix(t *testing.T) { grokrig.OnBothBackends(t, behaviours.Cache) }

func TestBackendsNameTheCause(t *testing.T) { grokrig.OnBothBackends(t, behaviours.Causes) }

func TestBackendsGoThroughAnOfficeProxy(t *testing.T) { grokrig.OnBothBackends(t, behaviours.Proxy) }

func TestLoginAndCLIUnderGrokHomeAreUsed(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	home.Setenv("GROK_HOME", home.Path("elsewhere"))
	check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting) // it has no login yet

	home.WriteFile("elsewhere/auth.json", home.ReadFile(harness.AuthFile))
	home.WriteFile(harness.AuthFile, "{}")
	home.WriteScript("elsewhere/bin/grok", home.ReadFile("bin/grok"))
	harness.Must(t, os.Remove(home.Path("bin/grok")))
	home.Unsetenv("GROK_MCP_BIN")
	check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	check.Exit(t, home.Run("consult", "Hello?"), 0, standin.Greeting)

	home.Setenv("GROK_MCP_AUTH_PATH", home.Path(harness.AuthFile))
	check.Exit(t, home.Run("ask", "Hello?"), 1, "[AUTH_REQUIRED]")
}

func TestAPIRunsTheFastProfileOnAModelThatItHas(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	check.Exit(t, home.Run("consult", "--profile", "fast", "Hello?"), 0)
	home.Setenv("GROK_MCP_PROFILE", "fast")
	check.Exit(t, home.Run("consult", "Hello?"), 0)
	for _, prompt := range model.Prompts() {
		if prompt.Model != "grok-4.7" || prompt.Effort != "low" {
			t.Errorf("asked %s at %s effort", prompt.Model, prompt.Effort)
		}
	}
}

func TestAPICitationNumberIsNoTitle(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.WithAPIKey(t, standin.Events(`{"type":"response.completed","response":{"model":"grok-4.6","output":[{"type":"message","content":[`+
		`{"type":"output_text","text":"So.","annotations":[{"type":"url_citation","url":"https://a.invalid","title":"1"},`+
		`{"type":"url_citation","url":"https://b.invalid","title":"1984"}]}]}]}}`))
	check.Exit(t, home.Run("consult", "--web", "--json", "Hello?"), 0, `[{"url":"https://a.invalid"},{"url":"https://b.invalid","title":"1984"}]`)
	check.Exit(t, home.Run("jobs", "last"), 0, "https://a.invalid\n")
}

func TestAPIBehindARefusingProxyIsNoOutageAndSendsNoPart(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	d.Home.UseAPI()
	d.Home.Setenv("GROK_BASE_URL", "https://xai.invalid/v1")
	d.Home.Setenv("GROK_MCP_PROXY", d.Home.NewOfficeProxy(nil).URL)
	grokrig.WantExcused(t, d.Home, false, "The proxy refused", "HTTP 503", "nothing was sent")
	check.Absent(t, "the job", d.Home.Run("jobs", "last", "--json").Stdout, `"sent":[{`)
}

func TestProxySettingsReachTheRelayAndTheWebhook(t *testing.T) {
	m := botrig.NewMailRig(t)
	harness.Must(t, m.StartCompanion())
	relay, webhook := hostOf(t, m.Tap.URL()), hostOf(t, m.Webhook.URL)
	proxy := m.Home.NewOfficeProxy(map[string]string{"relay.invalid": "http://" + relay, "webhook.invalid": "http://" + webhook})
	for file, moved := range map[string]*strings.Replacer{
		harness.PairingFile:                          strings.NewReplacer("ws://"+relay, "wss://relay.invalid"),
		".config/codex-grok-mcp/routines/scout.json": strings.NewReplacer("http://"+webhook, "https://webhook.invalid"),
	} {
		m.Home.WriteFile(file, moved.Replace(m.Home.ReadFile(file)))
	}

	m.Home.Run("config", "set", "proxy", proxy.Address)
	check.Exit(t, m.Home.Run("bots", "read", botrig.FirstMailID), 1, "The proxy refused to connect to the relay (HTTP 407)")
	check.Exit(t, m.TryBots("send", "Hello"), 1, "proxy")
	m.Home.Run("config", "set", "proxy", proxy.URL)
	check.Exit(t, m.TryBots("send", "Hello"), 1, "SSL_CERT_FILE", "ca-file")
	m.WantRings(0)

	m.Home.Run("config", "set", "ca-file", proxy.CAFile)
	m.Home.Setenv("GROK_MCP_MODEL", "a mistake elsewhere")
	m.Send("Hello")
	m.WantRings(1)
	check.Exit(t, m.Home.Run("doctor"), 1, "Companion: online", "Gateway: healthy")
}

func hostOf(t *testing.T, address string) string {
	u, err := url.Parse(address)
	harness.Must(t, err)
	return u.Host
}

func TestProxySettingNeverShowsItsPassword(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	password := rand.Text()
	for value, exit := range map[string]int{
		"http://me:%s@127.0.0.1:1": 0, "me:%s@127.0.0.1:1": 0, "https://me:a@%s@127.0.0.1:1/": 0,
		"http://me:1/%s@127.0.0.1:1": 2, "http://me:1#%s@127.0.0.1:1": 2, "ftp://me:%s@127.0.0.1:1": 2, "http://me:%s@": 2,
	} {
		value = fmt.Sprintf(value, password)
		home.Unsetenv("GROK_MCP_PROXY")
		stored := home.Run("config", "set", "proxy", value)
		check.Exit(t, stored, exit)
		home.Setenv("GROK_MCP_PROXY", value)
		all := fmt.Sprint(stored, home.Run("config", "set", value, "proxy"), home.Run("config", "list"), home.Run("doctor"))
		check.Absent(t, "the output", all, password)
	}
}

func TestAppleGitStubIsNamed(t *testing.T) {
	t.Parallel()
	home, model := grokrig.SignedIn(t)
	for _, words := range []string{"xcrun: error: invalid active developer path", "xcode-select: note: No developer tools were found"} {
		home.WriteScript("bin/git", "echo '"+words+"' >&2; exit 1")
		check.Exit(t, home.Run("review"), 1, "[GIT_FAILED]", "xcode-select --install")
		check.Exit(t, home.Run("consult", "Hello?"), 1, "[GIT_FAILED]", "xcode-select --install")
		check.Exit(t, home.Run("doctor"), 0, "Git: not usable", "xcode-select --install")
	}
	if len(model.Prompts()) > 0 {
		t.Error("a prompt was sent")
	}
}

func TestDoctorChecksGitsVersion(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	for printed, says := range map[string]string{
		"git version 2.39.5 (Apple Git-154)": "Git: 2.39.5\n", "git version 2.31.0": "Git: 2.31.0\n", "git version 3.0.0": "Git: 3.0.0\n",
		"git version 2.30.9": "Install git 2.31", "git version 2.4.0": "Install git 2.31", "hello": "does not answer --version",
	} {
		home.WriteScript("bin/git", "echo '"+printed+"'")
		out := home.Run("doctor")
		check.Exit(t, out, 0, says)
		if warned := strings.Contains(out.Stdout, "Reviews and consults will fail"); warned == strings.HasPrefix(says, "Git:") {
			t.Errorf("%s: %s", printed, out.Stdout)
		}
	}
}

func TestDoctorChecksTheGrokCLIsVersionAndMaker(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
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
		check.Exit(t, home.Run("doctor"), tc.exit, tc.says, home.Path("bin/grok"))
	}
}
