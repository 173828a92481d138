package behaviours

import (
	"encoding/json"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	anAnswer     = `{"answer":"It adds."}`
	readMentions = `{"requests":[{"kind":"read","path":"mentions.js","query":"","start_line":1}]}`
)

// newProject returns a user whose repository has two files.
func newProject(t *testing.T, backend Backend, replies ...standin.Reply) (*harness.Home, *standin.Server) {
	home := harness.NewHome(t)
	model := backend.Use(home, replies...)
	repo := home.NewRepo("work")
	repo.Write("sum.go", "package sum\n")
	repo.Write("mentions.js", "import x from '@/components/x'\n") // which the CLI backend must defuse
	repo.Commit()
	return home, model
}

// expect runs a command, and returns all its output with white space collapsed.
func expect(t *testing.T, home *harness.Home, command string, exit int, says ...string) string {
	t.Helper()
	out := home.Run(strings.Fields(command)...)
	text := strings.Join(strings.Fields(out.Stdout+out.Stderr), " ")
	if out.Code != exit {
		t.Errorf("%s: exit %d, want %d: %s", command, out.Code, exit, text)
	}
	for _, phrase := range says {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s: no %q in: %s", command, phrase, text)
		}
	}
	return text
}

func refute(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in: %s", phrase, text)
		}
	}
}

// Cache holds a backend to one key and a growing prompt for each conversation,
// and to one way of counting tokens.
func Cache(t *testing.T, backend Backend) {
	home, model := newProject(t, backend, standin.Reply{Text: readMentions}, standin.Reply{Text: anAnswer, Cached: 90})
	expect(t, home, "consult --file sum.go Why?", 0, "200 tokens in (90 cached), 40 out")
	expect(t, home, "consult --continue last And?", 0, "100 tokens in (90 cached)")
	expect(t, home, "consult --continue last --json So?", 0, `"input_tokens":100,"cached_input_tokens":90`, `"total_tokens":120`)
	expect(t, home, "consult --file sum.go Why?", 0)

	prompts := model.Prompts()
	if len(prompts) != 5 {
		t.Fatalf("%d model calls, want 5", len(prompts))
	}
	for i, later := range prompts[1:4] {
		if later.CacheKey == "" || later.CacheKey != prompts[0].CacheKey {
			t.Errorf("call %d has the cache key %q, and the first %q", i+2, later.CacheKey, prompts[0].CacheKey)
		}
		if earlier := repeatable(prompts[i]); !strings.HasPrefix(repeatable(later), earlier) {
			t.Errorf("call %d does not start with the one before:\n%s\n\n%s", i+2, later.Text, earlier)
		}
	}
	if prompts[4].CacheKey == prompts[0].CacheKey {
		t.Error("two conversations share a cache key")
	}
}

// repeatable is a prompt without the CLI's line for the date, which midnight changes.
func repeatable(prompt standin.Request) string {
	before, rest, _ := strings.Cut(prompt.WithoutNotes(), "Today's date: ")
	_, after, _ := strings.Cut(rest, "\n")
	return before + after
}

// Causes holds a backend to naming why the service refused or cut off a reply.
func Causes(t *testing.T, backend Backend) {
	home := harness.NewHome(t)
	model := backend.Use(home)
	for _, tc := range []struct {
		reply standin.Reply
		says  string
	}{
		{standin.Reply{Status: 400, Text: "This model's maximum prompt length is 131072"}, "[PROMPT_TOO_LONG]"},
		{standin.Reply{Status: 413}, "[PROMPT_TOO_LONG]"},
		{standin.Reply{Status: 400, Text: "This model does not support reasoningEffort"}, "[EFFORT_UNSUPPORTED]"},
		{standin.Reply{Status: 400, Text: "The model does not exist"}, "[MODEL_UNAVAILABLE]"},
		{standin.Reply{Status: 400, Text: "Unforeseen, for " + standin.TeamID}, "rejected the request itself (HTTP 400)"},
		{standin.Reply{Status: 407}, "The proxy wants a user name"},
		{standin.Reply{Ending: standin.OutOfTime}, "xAI's time limit"},
	} {
		model.Script(tc.reply)
		refute(t, expect(t, home, "ask Why?", 1, tc.says), "later", standin.TeamID)
	}
	model.Script(standin.Reply{Text: said, Ending: standin.OutOfTime})
	texts := expect(t, home, "ask Why?", 0, said, "xAI's time limit") + expect(t, home, "consult Why?", 1, said, "xAI's time limit")
	if backend.UsageBoundary == API.UsageBoundary {
		refute(t, texts, "output limit", "OUTPUT_LIMIT")
		return
	}
	model.Script(standin.Reply{Status: 426, Text: "Your credit is fine, but your client is old"})
	refute(t, expect(t, home, "ask Why?", 1, "[CLI_FAILED]", "HTTP 426", "Update it"), "later")
	model.Script(standin.Reply{Status: 429, Text: "Something unforeseen"})
	expect(t, home, "ask Why?", 1, "[CLI_FAILED]", "may be a rate limit")
}

// Proxy takes a user with no environment through an office's proxy, one mistake
// at a time.
func Proxy(t *testing.T, backend Backend) {
	home, model := newProject(t, backend, standin.Reply{Text: anAnswer})
	proxy := home.NewOfficeProxy(map[string]string{"xai.invalid": model.URL})
	const base = "https://xai.invalid/v1"
	if backend.UsageBoundary == API.UsageBoundary {
		home.Setenv("GROK_BASE_URL", base)
	} else {
		script := strings.ReplaceAll(home.ReadFile("bin/grok"), model.URL+"/v1", base)
		home.WriteScript("bin/grok", script)
	}
	wantUnsent := func(says ...string) {
		t.Helper()
		says = append(says, "nothing was sent")
		text := expect(t, home, "ask Why?", 1, says...) + expect(t, home, "consult --file sum.go Why?", 1, says...)
		refute(t, text, "may have used", "Sent", proxy.Password)
		var job struct{ Sent []any }
		harness.Must(t, json.Unmarshal([]byte(home.Run("jobs", "last", "--json").Stdout), &job))
		if len(job.Sent)+len(model.Requests()) > 0 {
			t.Errorf("%v is listed as sent, and %d requests arrived", job.Sent, len(model.Requests()))
		}
	}

	expect(t, home, "config set proxy wrong:"+proxy.Password+"@"+proxy.Address, 0)
	wantUnsent("The proxy", "HTTP 407")
	expect(t, home, "config set proxy "+proxy.URL, 0)
	wantUnsent("certificate", "SSL_CERT_FILE", "ca-file")
	expect(t, home, "config set ca-file sum.go", 0)
	wantUnsent("[CONFIG_INVALID]", "GROK_MCP_CA_FILE")

	expect(t, home, "config set ca-file "+proxy.CAFile, 0)
	expect(t, home, "ask Why?", 0, "It adds.")
	expect(t, home, "consult --file sum.go Why?", 0, "It adds.", "Sent")
	refute(t, expect(t, home, "doctor", 0)+expect(t, home, "config list", 0, proxy.Address), proxy.Password)

	// The variables that the messages name work too.
	expect(t, home, "config unset ca-file", 0)
	expect(t, home, "config unset proxy", 0)
	home.Setenv("SSL_CERT_FILE", proxy.CAFile)
	home.Setenv("HTTPS_PROXY", proxy.URL)
	expect(t, home, "ask Why?", 0, "It adds.")

	// A connection that breaks after the prompt has gone is never called unsent.
	model.Script(standin.Reply{Ending: standin.Disconnected})
	refute(t, expect(t, home, "ask Why?", 1, "may have used"), "nothing was sent")
}
