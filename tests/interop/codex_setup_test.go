package interop

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// setup runs our setup command, and checks its exit code and what it says.
func (c *codex) setup(code int, args []string, says ...string) {
	c.t.Helper()
	out := c.home.Run(append([]string{"setup"}, args...)...)
	if out.Code != code {
		c.t.Fatalf("setup %q exited %d, want %d:\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	for _, text := range says {
		if !strings.Contains(out.Stdout+out.Stderr, text) {
			c.t.Errorf("setup %q did not say %q:\n%s%s", args, text, out.Stdout, out.Stderr)
		}
	}
}

type codexServer struct {
	Timeout   float64 `json:"tool_timeout_sec"`
	Transport struct {
		Command string
		Args    []string
		Env     map[string]string
		EnvVars []string `json:"env_vars"`
	}
}

// server returns Codex's own account of its grok server.
func (c *codex) server() (server codexServer) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.run("mcp", "get", "grok", "--json")), &server); err != nil {
		c.t.Fatal(err)
	}
	return server
}

func (c *codex) wantCommand(path string) {
	c.t.Helper()
	want, err := os.Stat(path)
	if err != nil {
		c.t.Fatal(err)
	}
	command := c.server().Transport.Command
	if got, err := os.Stat(command); err != nil || !filepath.IsAbs(command) || !os.SameFile(got, want) {
		c.t.Errorf("Codex runs %q, want %q", command, path)
	}
}

// addPlugin installs a plugin that defines a grok server as upstream's does.
func (c *codex) addPlugin(name, marketplace string) {
	c.t.Helper()
	root := marketplace + "/plugins/" + name
	c.home.WriteFile(marketplace+"/.agents/plugins/marketplace.json",
		`{"name":"`+marketplace+`","plugins":[{"name":"`+name+`","source":{"source":"local","path":"./plugins/`+name+`"}}]}`)
	c.home.WriteFile(root+"/.codex-plugin/plugin.json", `{"name":"`+name+`","version":"0.2.0-beta.1","mcpServers":"./.mcp.json"}`)
	c.home.WriteFile(root+"/.mcp.json",
		`{"mcpServers":{"grok":{"command":"false","args":["`+name+`"],"cwd":".","env_vars":["GROK_MCP_BIN"],"tool_timeout_sec":820}}}`)
	c.run("plugin", "marketplace", "add", c.home.Path(marketplace))
	c.run("plugin", "add", name+"@"+marketplace)
}

func TestCodexGetsGroksAnswer(t *testing.T) {
	t.Parallel()
	const question, answer = "Challenge this design: one global lock.", "The lock serialises every reader."
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t), standin.Reply{Text: answer})
	c := newCodex(t, home)
	ask := toolCall{"grok_ask", harness.Object{"prompt": question}}

	c.setup(0, nil)
	results := c.exec("ask Grok", toolCall{tool: "grok_bridge_status"}, ask)
	if !strings.Contains(results[0], "not_paired") {
		t.Errorf("status needs no approval, but the model saw %q", results[0])
	}
	if !strings.Contains(results[1], "approval") || len(grok.Prompts()) != 0 {
		t.Errorf("an unapproved ask sent %d prompts, and the model saw %q", len(grok.Prompts()), results[1])
	}

	c.setup(0, []string{"--approve", "grok_ask"})
	if result := c.exec("use $grok:second-opinion", ask)[0]; !strings.Contains(result, answer) {
		t.Errorf("the model saw %q, want Grok's answer", result)
	}
	if prompts := grok.Prompts(); len(prompts) != 1 || !strings.Contains(prompts[0].Text, question) {
		t.Errorf("Grok received %d prompts, want one that holds the question", len(prompts))
	}
	if !c.model.saw("# A second opinion from Grok") {
		t.Error("naming the skill did not load it")
	}
}

func TestCodexSetupIsRepeatableAndRemovable(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	c := newCodex(t, home)
	c.run("mcp", "add", "other", "--", "false")
	before := home.ReadFile(".codex/config.toml")

	c.setup(0, nil)
	installed := home.ReadFile(".codex/config.toml")
	c.setup(0, nil)
	if again := home.ReadFile(".codex/config.toml"); again != installed {
		t.Errorf("a second setup changed Codex's config from\n%s\nto\n%s", installed, again)
	}
	c.wantCommand(harness.Binary(t, harness.Server))
	server := c.server()
	if server.Timeout != 820 || !slices.Equal(server.Transport.Args, []string{"serve", "--client-timeout", "820s"}) ||
		!slices.Contains(server.Transport.EnvVars, "GROK_MCP_BIN") || !slices.Contains(server.Transport.EnvVars, "HTTPS_PROXY") {
		t.Errorf("Codex has the server as %+v", server)
	}

	// Codex ties a marketplace's name to its first directory.
	home.Setenv("XDG_STATE_HOME", home.Path("moved"))
	c.setup(0, nil)
	if got := c.server().Transport.Env["XDG_STATE_HOME"]; got != home.Path("moved") {
		t.Errorf("after the state directory moved, XDG_STATE_HOME is %q", got)
	}

	kept := home.WriteFile("moved/codex-grok-mcp/kept", "state")
	for range 2 {
		c.setup(0, []string{"--remove"}, filepath.Dir(kept))
	}
	if after := home.ReadFile(".codex/config.toml"); strings.TrimSpace(after) != strings.TrimSpace(before) {
		t.Errorf("removal left Codex's config as\n%s\nwant\n%s", after, before)
	}
	if left, _ := filepath.Glob(home.Path("moved/codex-grok-mcp/*")); !slices.Equal(left, []string{kept}) {
		t.Errorf("removal left %q, want only %q", left, kept)
	}
}

func TestCodexSetupNamesAndReplacesRivals(t *testing.T) {
	t.Parallel()
	const upstream, direct = "codex-grok-mcp@codex-grok", "direct entry"
	addDirect := func(c *codex) { c.run("mcp", "add", "grok", "--", "false") }
	addUpstream := func(c *codex) { c.addPlugin("codex-grok-mcp", "codex-grok") }
	for name, tc := range map[string]struct {
		prepare func(*codex)
		rivals  []string
	}{
		"upstream": {addUpstream, []string{upstream}},
		"both":     {func(c *codex) { addDirect(c); addUpstream(c) }, []string{direct, upstream}},
		"our binary without the timeout": {func(c *codex) {
			c.run("mcp", "add", "grok", "--", harness.Binary(c.t, harness.Server), "serve", "--client-timeout", "820s")
		}, []string{direct}},
		"upstream without its marketplace": {func(c *codex) {
			addUpstream(c)
			c.run("plugin", "marketplace", "remove", "codex-grok")
		}, []string{upstream}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCodex(t, harness.NewHome(t))
			tc.prepare(c)
			rival := c.run("mcp", "get", "grok", "--json")

			c.setup(1, nil, append([]string{"[SERVER_CONFLICT]", "--replace"}, tc.rivals...)...)
			if now := c.run("mcp", "get", "grok", "--json"); now != rival {
				t.Errorf("without --replace, the server went from\n%s\nto\n%s", rival, now)
			}
			c.setup(0, []string{"--replace"}, tc.rivals...)
			c.wantCommand(harness.Binary(t, harness.Server))
		})
	}
}

func TestCodexReplaceSparesPluginsThatDoNotWin(t *testing.T) {
	t.Parallel()
	c := newCodex(t, harness.NewHome(t))
	c.addPlugin("disabled", "first")
	config := c.home.ReadFile(".codex/config.toml")
	c.home.WriteFile(".codex/config.toml", strings.Replace(config, "enabled = true", "enabled = false", 1))
	c.addPlugin("later", "second")
	c.run("mcp", "add", "grok", "--", "false")

	c.setup(0, []string{"--replace"}, "direct entry")
	list := c.run("plugin", "list", "--json")
	if !strings.Contains(list, "disabled@first") || !strings.Contains(list, "later@second") {
		t.Errorf("--replace removed a plugin that was not in the way:\n%s", list)
	}
}

func TestCodexSetupWithAwkwardPaths(t *testing.T) {
	t.Parallel()
	const dir = `Zoë's "files" [1] & $more`
	home := harness.NewHome(t)
	home.Setenv("XDG_CONFIG_HOME", home.Path(dir, "my config"))
	home.Setenv("XDG_STATE_HOME", home.Path(dir, "my state"))
	home.UseGrok(harness.Binary(t, harness.StandInGrok))
	c := newCodex(t, home)
	home.WriteFile(dir+"/codex home/config.toml", home.ReadFile(".codex/config.toml"))
	home.Setenv("CODEX_HOME", home.Path(dir, "codex home"))

	// cp writes the copy: a file that this process holds open for writing
	// leaks into other tests' children, and then cannot be run.
	source, binary := harness.Binary(t, harness.Server), home.Path(dir, "codex-grok-mcp")
	install := home.Command("/bin/sh", "-c", `cp "$1" "$2" && "$2" setup --approve grok_ask`, "sh", source, binary)
	if out := harness.Run(t, install); out.Code != 0 {
		t.Fatalf("setup failed: %+v", out)
	}

	c.wantCommand(binary)
	if got := c.server().Transport.Env["XDG_CONFIG_HOME"]; got != home.Path(dir, "my config") {
		t.Errorf("XDG_CONFIG_HOME is pinned to %q", got)
	}
	if result := c.exec("ask Grok", toolCall{"grok_ask", harness.Object{"prompt": "Say hello."}})[0]; !strings.Contains(result, standin.Greeting) {
		t.Errorf("the model saw %q, want Grok's answer", result)
	}
}
