package tests

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	neturl "net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

const routineFile = ".config/codex-grok-mcp/routines/scout.json"

func (m mailRig) add(stdin string, args ...string) harness.Outcome {
	cmd := m.home.Command(harness.Binary(m.t, harness.Server), append([]string{"bots", "add"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	out := harness.Run(m.t, cmd)
	wantAbsent(m.t, "the output", out.Stdout+out.Stderr, m.webhook.Key[10:40])
	return out
}

func TestWebhookAsItIsPasted(t *testing.T) {
	m := newMailRig(t)
	clean, url, key := m.home.ReadFile(routineFile), m.webhook.URL, m.webhook.Key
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
		for _, out := range []harness.Outcome{m.add(pasted[1], mailBot, "--webhook-url", pasted[0]), m.add("\n"+pasted[0]+"\r\n\r\n"+pasted[1], mailBot)} {
			wantExit(t, out, 0, "codex-grok-inbox take Scout", "Allow automatically", "Replaced")
			m.wantFile(m.home.Path(routineFile), clean)
		}
	}
	for want, out := range map[string]harness.Outcome{
		"must be HTTPS":        m.add(key, mailBot, "--webhook-url", "http://example.invalid/hook"),
		"user name":            m.add(key, mailBot, "--webhook-url", "https://me:x@example.invalid/hook"),
		"is not a URL":         m.add(key+"\n"+url, mailBot),
		"key pasted into it":   m.add(url+" "+key, mailBot),
		"is empty":             m.add("Authorization: Bearer ", mailBot, "--webhook-url", url),
		"is a URL":             m.add(url, mailBot, "--webhook-url", url),
		"pasted twice":         m.add(key+key, mailBot, "--webhook-url", url),
		"URL was pasted twice": m.add(key, mailBot, "--webhook-url", url+url),
		"next field's label":   m.add(key, mailBot, "--webhook-url", url+" key"),
		"shortened form":       m.add(key[:5]+"****"+key[65:], mailBot, "--webhook-url", url),
		"another product":      m.add("whsec_"+key[5:], mailBot, "--webhook-url", url),
		"at most 40 letters":   m.add(key, "../x", "--webhook-url", url),
		"The key is asked for": m.add("", mailBot, key),
	} {
		if wantText(t, out.Stderr, want); out.Code == 0 {
			t.Errorf("no failure for %q", want)
		}
	}
	m.wantFile(m.home.Path(routineFile), clean)
	m.wantRings(0)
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
	m := newMailRig(t)
	clean := m.home.ReadFile(routineFile)
	wantExit(t, m.tryBots("remove"), 0)
	wantExit(t, m.tryBots("ring"), 1, "[BOT_NOT_FOUND]")
	screen := typeInto(t, m.home.Command(harness.Binary(t, harness.Server), "bots", "add", mailBot),
		"Webhook URL", m.webhook.Key+"\r", "is not a URL", m.webhook.URL+"\r\n", "Key (", m.webhook.Key+"\r")
	wantAbsent(t, "the screen", screen, m.webhook.Key)
	m.wantFile(m.home.Path(routineFile), clean)
}

func TestDoctorChecksMailAndStartsNoRun(t *testing.T) {
	m := newMailRig(t)
	m.home.UseGrok(harness.Binary(t, harness.StandInGrok))
	wantExit(t, m.home.Run("doctor"), 0, "can store mail", "Routine Scout: its webhook is saved, and was not called; no message", "need none")
	m.send("Waiting.")
	wantExit(t, m.home.Run("doctor"), 0, "messages waiting: 1")
	harness.Must(t, os.Chmod(m.home.Path(routineFile), 0o644))
	wantExit(t, m.home.Run("doctor"), 1, "Routine scout: FAILED", "0600")
	m.StopRelay()
	wantExit(t, m.home.Run("doctor"), 1, "Mail: FAILED", "unreachable")
	m.wantRings(1)

	wantExit(t, m.home.Run("setup", "--remove", "--purge"), 0)
	for _, gone := range []string{".config/codex-grok-mcp", ".local/state/codex-grok-mcp"} {
		if _, err := os.Stat(m.home.Path(gone)); err == nil {
			t.Errorf("%s is left", gone)
		}
	}
}

func TestMailNeedsNoWebSocket(t *testing.T) {
	m := newMailRig(t)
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
	m.home.WriteFile(harness.PairingFile, strings.Replace(m.home.ReadFile(harness.PairingFile), relay.Host, proxy.Listener.Addr().String(), 1))
	wantExit(t, m.home.Run("bots", "status"), 0, "keeps mail for 1 Bot")
	wantExit(t, m.home.Run("bots", "list"), 0, mailBot)
	m.wantStatus(m.send("Go."), "accepted", "")
}
