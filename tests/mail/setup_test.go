package mail

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	neturl "net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
)

const routineFile = ".config/codex-grok-mcp/routines/scout.json"

func add(m botrig.MailRig, stdin string, args ...string) harness.Outcome {
	cmd := m.Home.Command(harness.Binary(m.T, harness.Server), append([]string{"bots", "add"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out := harness.Run(m.T, cmd)
	check.Absent(m.T, "the output", out.Stdout+out.Stderr, m.Webhook.Key[10:40])
	return out
}

func TestWebhookAsItIsPasted(t *testing.T) {
	m := botrig.NewMailRig(t)
	clean, url, key := m.Home.ReadFile(routineFile), m.Webhook.URL, m.Webhook.Key
	for _, pasted := range [][2]string{
		{" " + url + " ", "  " + key + "\r\n"},
		{`"` + url + `"`, "\uFEFF'" + key + "'\n\n"},
		{"POST to " + url, "Authorization: Bearer " + key},
		{"POST " + url + "\u00a0", "authorization:bearer  " + key + "\u200b"},
		{"<" + url + ">", `-H "Authorization: Bearer ` + key + `"`},
		{"“" + url + "”", "X-Automation-Key: " + key[:30] + "\n  " + key[30:]},
		{url, `"Authorization": "Bearer ` + key + `",`},
		{url, "key\n" + key + "\nCopy"},
		{url, "KEY=" + key + ";"},
		{url, "header Authorization: Bearer " + key + ` \`},
	} {
		for _, out := range []harness.Outcome{add(m, pasted[1], botrig.MailBot, "--webhook-url", pasted[0]), add(m, "\n"+pasted[0]+"\r\n\r\n"+pasted[1], botrig.MailBot)} {
			check.Exit(t, out, 0, "codex-grok-inbox take Scout", "Allow automatically", "Replaced")
			m.WantFile(m.Home.Path(routineFile), clean)
		}
	}
	for want, out := range map[string]harness.Outcome{
		"must be HTTPS":        add(m, key, botrig.MailBot, "--webhook-url", "http://example.invalid/hook"),
		"user name":            add(m, key, botrig.MailBot, "--webhook-url", "https://me:x@example.invalid/hook"),
		"is not a URL":         add(m, key+"\n"+url, botrig.MailBot),
		"key pasted into it":   add(m, url+" "+key, botrig.MailBot),
		"is empty":             add(m, "Authorization: Bearer ", botrig.MailBot, "--webhook-url", url),
		"is a URL":             add(m, url, botrig.MailBot, "--webhook-url", url),
		"pasted twice":         add(m, key+key, botrig.MailBot, "--webhook-url", url),
		"URL was pasted twice": add(m, key, botrig.MailBot, "--webhook-url", url+url),
		"next field's label":   add(m, key, botrig.MailBot, "--webhook-url", url+" key"),
		"shortened form":       add(m, key[:5]+"****"+key[65:], botrig.MailBot, "--webhook-url", url),
		"another product":      add(m, "whsec_"+key[5:], botrig.MailBot, "--webhook-url", url),
		"at most 40 letters":   add(m, key, "../x", "--webhook-url", url),
		"The key is asked for": add(m, "", botrig.MailBot, key),
	} {
		if check.Text(t, out.Stderr, want); out.Code == 0 {
			t.Errorf("no failure for %q", want)
		}
	}
	m.WantFile(m.Home.Path(routineFile), clean)
	m.WantRings(0)
}

// typeInto runs a command on a terminal, types each answer once its prompt has
// appeared, and returns the screen.
func typeInto(t *testing.T, cmd *exec.Cmd, promptsAndAnswers ...string) string {
	t.Helper()
	terminal, err := harness.OpenTerminal()
	harness.Must(t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal.TTY, terminal.TTY, terminal.TTY
	harness.Must(t, cmd.Start())
	for rest := promptsAndAnswers; len(rest) > 0; rest = rest[2:] {
		harness.Eventually(t, rest[0], func() bool { return strings.Contains(terminal.Screen(), rest[0]) })
		harness.Must(t, terminal.Type(rest[1]))
	}
	err = cmd.Wait()
	if terminal.Close(); err != nil {
		t.Fatalf("%v:\n%s", err, terminal.Screen())
	}
	return terminal.Screen()
}

func TestWebhookKeyIsNeverEchoed(t *testing.T) {
	m := botrig.NewMailRig(t)
	clean := m.Home.ReadFile(routineFile)
	check.Exit(t, m.TryBots("remove"), 0)
	check.Exit(t, m.TryBots("ring"), 1, "[BOT_NOT_FOUND]")
	screen := typeInto(t, m.Home.Command(harness.Binary(t, harness.Server), "bots", "add", botrig.MailBot),
		"Webhook URL", m.Webhook.Key+"\r", "is not a URL", m.Webhook.URL+"\r\n", "Key (", m.Webhook.Key+"\r")
	check.Absent(t, "the screen", screen, m.Webhook.Key)
	m.WantFile(m.Home.Path(routineFile), clean)
}

func TestDoctorChecksMailAndStartsNoRun(t *testing.T) {
	m := botrig.NewMailRig(t)
	m.Home.UseGrok(harness.Binary(t, harness.StandInGrok))
	check.Exit(t, m.Home.Run("doctor"), 0, "can store mail", "Routine Scout: its webhook is saved, and was not called; no message", "need none")
	m.Send("Waiting.")
	check.Exit(t, m.Home.Run("doctor"), 0, "messages waiting: 1")
	harness.Must(t, os.Chmod(m.Home.Path(routineFile), 0o644))
	check.Exit(t, m.Home.Run("doctor"), 1, "Routine scout: FAILED", "0600")
	m.StopRelay()
	check.Exit(t, m.Home.Run("doctor"), 1, "Mail: FAILED", "unreachable")
	m.WantRings(1)

	check.Exit(t, m.Home.Run("setup", "--remove", "--purge"), 0)
	for _, gone := range []string{".config/codex-grok-mcp", ".local/state/codex-grok-mcp"} {
		if _, err := os.Stat(m.Home.Path(gone)); err == nil {
			t.Errorf("%s is left", gone)
		}
	}
}

func TestMailNeedsNoWebSocket(t *testing.T) {
	m := botrig.NewMailRig(t)
	relay, err := neturl.Parse(m.Tap.URL())
	harness.Must(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") != "" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		httputil.NewSingleHostReverseProxy(relay).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	m.Home.WriteFile(harness.PairingFile, strings.Replace(m.Home.ReadFile(harness.PairingFile), relay.Host, proxy.Listener.Addr().String(), 1))
	check.Exit(t, m.Home.Run("bots", "status"), 0, "keeps mail for 1 Bot")
	check.Exit(t, m.Home.Run("bots", "list"), 0, botrig.MailBot)
	m.WantStatus(m.Send("Go."), "accepted", "")
}
