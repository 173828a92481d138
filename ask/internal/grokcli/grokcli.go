// Package grokcli is the backend that runs xAI's Grok CLI.
//
// The CLI is a coding agent, and none of its settings reliably fences what it reads. So
// it gets no local tool at all, an empty working directory, a private home and a clean
// environment, and is killed if it announces an unexpected tool.
//
// [Open] finds the CLI and the user's login (locate.go), and makes the private
// directory (rundir.go). The login is passed by its path, and never read here. Each
// [Backend.Complete] then takes these steps:
//
//  1. Rewrite whatever in the prompt would make the CLI attach a file (defuse.go).
//  2. Run the CLI in a process group of its own (process.go, environment.go).
//  3. Check each event that it prints, and gather the reply (events.go).
//  4. Undo the rewriting in the reply, or name the cause of a failure (classify.go).
//
// [Backend.Close] removes the directory. If the process is killed first, the next
// [Sweep] removes it, and kills any CLI that is still running there.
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

// Config says where the CLI and its login are, and how the CLI reaches the network.
type Config struct {
	Binary   string   // empty to search for it
	AuthPath string   // empty for the CLI's own default
	Home     string   // the user's home
	TempDir  string   // where run directories are made
	Environ  []string // this process's environment, most of which the CLI does not get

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
	// The CLI silently ignores a CA file that it cannot read, so check the settings here.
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
	env := environment(cfg.network(), dir.path, login)
	return &Backend{cfg: cfg, binary: binary, env: env, dir: dir}, nil
}

// Close removes the run directory.
func (b *Backend) Close() { b.dir.remove() }

func errRunDir() error {
	return model.Fail(model.CodeCLIFailed,
		"The Grok CLI's private directory could not be written. "+
			"Check that TMPDIR exists, is writable and has space.")
}

// agentHeader starts the agent file, whose body replaces the CLI's own system prompt.
const agentHeader = `---
name: second-opinion
description: Answers without tools
promptMode: full
agentsMd: false
discoverSkills: false
---
`

// Complete implements model.Backend, by running the CLI once.
func (b *Backend) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	prompt := defuse(req.Prompt)
	// The CLI runs a prompt that starts with "/" as a command.
	text := "The request follows.\n\n" + prompt.text
	// The notice goes last. It can grow from round to round, and in front it would
	// change the prefix that the service has cached.
	if prompt.notice != "" {
		text += noticeHeading + prompt.notice
	}
	files := map[string]string{
		promptFileName(req.Images): promptFileContent(text, req.Images),
		"agent.md":                 agentHeader + req.System + "\n",
	}
	for name, content := range files {
		if os.WriteFile(filepath.Join(b.dir.path, name), []byte(content), 0o600) != nil {
			return model.Reply{}, errRunDir()
		}
	}

	// Streamed text is shown, and kept as a partial answer, so it must be restored as well.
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
		// The CLI uses the session id as its cache key, but refuses an id that it has
		// stored. Delete the stored sessions, so that every round can use the same id.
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
		failure = cmp.Or(b.explainNoResponse(ctx, events), failure)
		failure.Partial = prompt.restore(failure.Partial)
		return reply.Bill(), failure
	}
	reply.Text = prompt.restore(reply.Text)
	return reply, nil
}

// explainNoResponse finds out why the CLI's first request got no response, or returns
// nil. The CLI prints the same words for a proxy's refusal, an untrusted certificate
// and a connection that broke after the prompt was sent. A probe that carries no prompt
// tells them apart.
func (b *Backend) explainNoResponse(ctx context.Context, events *transcript) *model.Error {
	origin := submatch(noResponsePattern, events.last.Message)
	if origin == "" || events.responded {
		return nil
	}
	route := b.cfg.network()
	route.CAFile = cmp.Or(route.CAFile, network.Getenv(route.Environ, extraCAVariable))
	return route.Probe(ctx, origin)
}

// arguments returns the CLI's command line for a request.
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

// promptFileName chooses the prompt's form: the CLI reads a file as a list of
// blocks if its name ends in .json, and only a block can hold an image.
func promptFileName(images []model.Image) string {
	if len(images) > 0 {
		return "prompt.json"
	}
	return "prompt.txt"
}

// promptFileContent returns the prompt in the form that promptFileName chose. The text
// must be defused, since the CLI acts on a text block just as it does on a plain
// prompt.
func promptFileContent(text string, images []model.Image) string {
	if len(images) == 0 {
		return text
	}
	blocks := []map[string]any{{"type": "text", "text": text}}
	for _, image := range images {
		blocks = append(blocks, map[string]any{
			"type":     "image",
			"mimeType": image.Type,
			"data":     image.Data,
		})
	}
	data, _ := json.Marshal(blocks) // cannot fail; the images' bytes become base64
	return string(data)
}
