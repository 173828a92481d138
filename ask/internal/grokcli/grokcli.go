// Package grokcli is the backend that runs xAI's Grok CLI.
//
// The CLI is a coding agent, and none of its settings reliably fences what it
// reads. So it gets no local tool at all, an empty working directory, a
// private home and a clean environment, and is killed if it announces a tool.
package grokcli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// Config says where things are.
type Config struct {
	Binary   string   // empty to search for it
	AuthPath string   // empty for the CLI's own default
	Home     string   // the user's home
	TempDir  string   // where run directories are made
	Environ  []string // ours; the child gets only what inherited allows
}

// A Backend runs the CLI, one call at a time, in one private directory.
type Backend struct {
	binary string
	env    []string
	dir    *runDir
}

// Open finds the CLI and the login, and makes the run directory.
func Open(cfg Config) (*Backend, error) {
	binary, err := Find(cfg)
	if err != nil {
		return nil, err
	}
	login, err := findLogin(cfg)
	if err != nil {
		return nil, err
	}
	return open(cfg, binary, login)
}

func open(cfg Config, binary, login string) (*Backend, error) {
	dir, err := newRunDir(cfg.TempDir)
	if err != nil {
		return nil, errRunDir()
	}
	return &Backend{binary: binary, env: environment(cfg.Environ, dir.path, login), dir: dir}, nil
}

// Close removes the run directory.
func (b *Backend) Close() { b.dir.remove() }

func errRunDir() error {
	return model.Fail(model.CodeCLIFailed, "The Grok CLI's private directory could not be written. Check that TMPDIR exists, is writable and has space.")
}

// Complete runs one turn.
func (b *Backend) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	prompt := defuse(req.Prompt)
	// The CLI runs a prompt that starts with "/" as a command.
	preface := "The request follows.\n" + prompt.notice
	agent := "---\nname: second-opinion\ndescription: Answers without tools\npromptMode: full\nagentsMd: false\ndiscoverSkills: false\n---\n" + req.System + "\n"
	for name, content := range map[string]string{"prompt.txt": preface + "\n" + prompt.text, "agent.md": agent} {
		if os.WriteFile(filepath.Join(b.dir.path, name), []byte(content), 0o600) != nil {
			return model.Reply{}, errRunDir()
		}
	}

	// A job keeps the observed text as its partial answer, so that is restored too.
	streamed := restorer{undo: prompt.undo}
	events := &transcript{phase: model.Starting, observe: func(a model.Activity) {
		a.Text = streamed.add(a.Text)
		req.Observe(a)
	}}
	if req.Web {
		events.tools = []string{"web_search"}
	}
	exit, err := b.run(ctx, arguments(b.dir.path, req), events.alive, events.add)
	if streamed.held != "" {
		req.Observe(model.Activity{Phase: events.phase, Text: streamed.held})
	}
	reply, failure := events.outcome(exit, err)
	if failure != nil {
		failure.Partial = prompt.restore(failure.Partial)
		return model.Reply{}, failure
	}
	reply.Text = prompt.restore(reply.Text)
	return reply, nil
}

func arguments(dir string, req model.Request) []string {
	args := []string{
		"--prompt-file", filepath.Join(dir, "prompt.txt"),
		"--verbatim", // or the middle of a long prompt is cut out
		"--agent", filepath.Join(dir, "agent.md"),
		"--output-format", "streaming-json",
		"-m", req.Model,
		"--permission-mode", "dontAsk",
		"--deny", "Edit", "--deny", "Bash", "--deny", "MCPTool", "--deny", "Read", "--deny", "Grep",
		"--no-subagents", "--no-leader", "--no-auto-update",
		// An empty or unknown allowlist means nearly every tool, so the way
		// to have none is to allow one, below, and take it away here.
		"--disallowed-tools", "read_file,search_tool,use_tool,Agent",
	}
	if req.Web { // on some models each search takes a turn
		args = append(args, "--tools", "read_file,web_search", "--max-turns", "8")
	} else {
		args = append(args, "--tools", "read_file", "--max-turns", "1", "--disable-web-search")
	}
	if req.Schema != nil {
		schema, _ := json.Marshal(req.Schema) // our own maps and strings
		args = append(args, "--json-schema", string(schema))
	}
	if req.Effort != "" {
		args = append(args, "--effort", req.Effort)
	}
	return args
}

func environment(ours []string, dir, login string) []string {
	env := []string{
		"HOME=" + filepath.Join(dir, "home"),
		"GROK_HOME=" + filepath.Join(dir, "home", ".grok"),
		"TMPDIR=" + dir,
		// Despite its name, this turns the check on: no project file loads.
		"GROK_FOLDER_TRUST=1",
		// A retry is paid for again, and its text is glued to the first try's.
		"GROK_MAX_RETRIES=0", "GROK_TURN_TRANSIENT_RETRY=0",
		// No extra model calls.
		"GROK_TURN_SUMMARY=0", "GROK_TITLE_REFRESH=0", "GROK_WORKFLOWS=0", "GROK_MEMORY=0",
		// Nothing uploaded or attached, whatever the server's settings ask for.
		"GROK_STORAGE_MODE=local", "GROK_SESSION_REGISTRY=0", "GROK_MANAGED_MCPS_ENABLED=0",
		"GROK_TELEMETRY_ENABLED=0", "GROK_TELEMETRY_TRACE_UPLOAD=0", "GROK_FEEDBACK_ENABLED=0",
		"GROK_ERROR_REPORTING=0", "GROK_DISABLE_AUTOUPDATER=1",
	}
	if login != "" {
		env = append(env, "GROK_AUTH_PATH="+login)
	}
	for _, entry := range ours {
		if name, _, _ := strings.Cut(entry, "="); inherited(name) {
			env = append(env, entry)
		}
	}
	return env
}

// inherited leaves out XAI_API_KEY among the rest: with a dead login the CLI
// would bill that key without a word.
func inherited(name string) bool {
	switch name {
	case "PATH", "LANG", "LANGUAGE", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
		"HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY",
		"https_proxy", "http_proxy", "all_proxy", "no_proxy":
		return true
	}
	return strings.HasPrefix(name, "LC_")
}
