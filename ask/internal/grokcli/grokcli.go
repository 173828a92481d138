// Package grokcli is the backend that runs xAI's Grok CLI.
//
// The CLI is a coding agent, and none of its settings reliably fences what it
// reads. So it gets no local tool at all, an empty working directory, a
// private home and a clean environment, and is killed if it announces a tool.
package grokcli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/network"
)

// Config says where things are.
type Config struct {
	Binary   string   // empty to search for it
	AuthPath string   // empty for the CLI's own default
	Home     string   // the user's home
	TempDir  string   // where run directories are made
	Environ  []string // ours; the child gets only what inherited allows

	Proxy, CAFile string
	// CacheKey is a UUID that the calls of one conversation share, or empty.
	CacheKey string
}

func (cfg Config) network() network.Config {
	return network.Config{Proxy: cfg.Proxy, CAFile: cfg.CAFile, Environ: cfg.Environ}
}

// A Backend runs the CLI, one call at a time, in one private directory.
type Backend struct {
	cfg    Config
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
	// The CLI would pass over a CA file that it cannot read.
	if err := cfg.network().Check(); err != nil {
		return nil, err
	}
	return open(cfg, binary, login)
}

func open(cfg Config, binary, login string) (*Backend, error) {
	dir, err := newRunDir(cfg.TempDir, cfg.CacheKey)
	if err != nil {
		return nil, errRunDir()
	}
	return &Backend{cfg: cfg, binary: binary, env: environment(cfg.network(), dir.path, login), dir: dir}, nil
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
	text := "The request follows.\n\n" + prompt.text
	// The notice can grow from round to round. In front, it would spoil the cached prefix.
	if prompt.notice != "" {
		text += noticeHeading + prompt.notice
	}
	agent := "---\nname: second-opinion\ndescription: Answers without tools\npromptMode: full\nagentsMd: false\ndiscoverSkills: false\n---\n" + req.System + "\n"
	files := map[string]string{promptFileName(req.Images): promptFileContent(text, req.Images), "agent.md": agent}
	for name, content := range files {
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
	args := arguments(b.dir.path, req)
	if b.cfg.CacheKey != "" {
		// The CLI sends its session's id as the cache key, and refuses an id that it has stored.
		if os.RemoveAll(filepath.Join(b.dir.path, "home", ".grok", "sessions")) != nil {
			return model.Reply{}, errRunDir()
		}
		args = append(args, "--session-id", b.cfg.CacheKey)
	}
	exit, err := b.run(ctx, args, events.alive, events.add)
	if streamed.held != "" {
		req.Observe(model.Activity{Phase: events.phase, Text: streamed.held})
	}
	reply, failure := events.outcome(exit, err)
	if failure != nil {
		failure = cmp.Or(b.findBarrier(ctx, events), failure)
		failure.Partial = prompt.restore(failure.Partial)
		return reply.Bill(), failure
	}
	reply.Text = prompt.restore(reply.Text)
	return reply, nil
}

// findBarrier explains a first request that got no response. The CLI has the same
// words for a proxy's refusal, an untrusted certificate and a connection that
// broke after the prompt was sent, so the way is tried once more, with no prompt.
func (b *Backend) findBarrier(ctx context.Context, events *transcript) *model.Error {
	origin := submatch(noResponsePattern, events.last.Message)
	if origin == "" || events.responded {
		return nil
	}
	way := b.cfg.network()
	way.CAFile = cmp.Or(way.CAFile, network.Getenv(way.Environ, extraCAVariable))
	return way.FindBarrier(ctx, origin)
}

func arguments(dir string, req model.Request) []string {
	args := []string{
		"--prompt-file", filepath.Join(dir, promptFileName(req.Images)),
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
