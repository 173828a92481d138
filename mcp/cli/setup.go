package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/plugin"
	"codex-grok-mcp/mcp/tools"
)

const setupAbout = `Install this program as the "grok" server of Codex and Claude Code, whichever
are there. Repeat it after moving or upgrading the program. No tool is
pre-approved at first; a list given with --approve stays until it is replaced,
or cleared with "none". The stop gate also stays as it was last set.`

// setupOptions are the choices for an installation.
type setupOptions struct {
	client          string // empty for every client that is found
	replace         bool
	approvals       []string // as typed; nil keeps the last installation's
	approve         []string // the tools that approvals name
	gateOn, gateOff bool
}

func runSetup(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("setup", "[--client codex|claude] [--approve TOOLS] [--replace] [--stop-gate] [--print] [--remove [--purge]]", setupAbout)
	var o setupOptions
	clients := []string{"codex", "claude"}
	f.Func("client", "the one client to set up, by `NAME`: codex or claude (default: each that is found)", func(name string) error {
		o.client = name
		return settings.Expect(slices.Contains(clients, name), "codex or claude")
	})
	f.values["client"], f.values["approve"] = clients, append(tools.Names(), "none")
	f.BoolVar(&o.replace, "replace", false, `remove any other "grok" server that is in the way; without --client, only from Codex`)
	f.BoolVar(&o.gateOn, "stop-gate", false, "have Grok review each unreviewed change before Claude Code finishes; every such review is paid for")
	f.BoolVar(&o.gateOff, "no-stop-gate", false, "turn the stop gate off")
	printEntry := f.Bool("print", false, "print the server's entry as JSON, for any other MCP client, and install nothing")
	remove := f.Bool("remove", false, "uninstall, keeping settings and data")
	purge := f.Bool("purge", false, "uninstall, stop all jobs, and delete their records, the settings and the pairing; never ~/.grok")
	f.Func("approve", "comma-separated `TOOLS` that Codex may call without asking, such as grok_ask,grok_review; codex exec needs this", func(list string) error {
		o.approvals = append(o.approvals, list)
		return nil
	})
	if err := f.parseNone(args); err != nil {
		return err
	}
	*remove = *remove || *purge
	err := o.check(*remove, *printEntry)
	if err != nil {
		return err
	}
	if o.approve, err = parseToolNames(o.approvals); err != nil {
		return err
	}
	server, err := c.server()
	switch {
	case err != nil:
		return err
	case *printEntry:
		return c.show(true, server.Entry(), "")
	case *remove:
		return c.uninstall(ctx, o.client, server, *purge)
	}
	return c.installInClients(ctx, server, o)
}

// check refuses flags that contradict each other.
func (o setupOptions) check(remove, printEntry bool) error {
	setsGate := o.gateOn || o.gateOff
	installs := o.replace || o.approvals != nil || setsGate
	problem := ""
	switch {
	case printEntry && (installs || remove || o.client != ""):
		problem = "--print changes nothing, so it goes with no other flag"
	case remove && installs:
		problem = "--remove cannot go with --replace, --approve, --stop-gate or --no-stop-gate"
	case o.client == "claude" && o.approvals != nil:
		problem = "--approve is for Codex; in Claude Code, use /permissions"
	case o.client == "codex" && setsGate:
		problem = "--stop-gate and --no-stop-gate are for Claude Code"
	case o.gateOn && o.gateOff:
		problem = "--stop-gate contradicts --no-stop-gate; give one of them"
	default:
		return nil
	}
	return usagef("setup", "%s", problem)
}

// server describes this program to the installer.
func (c *console) server() (plugin.Server, error) {
	binary, err := os.Executable()
	if err != nil {
		return plugin.Server{}, fmt.Errorf("[SETUP_FAILED] This program cannot find its own file: %w. Install it again.", err)
	}
	return plugin.Server{
		Binary:        binary,
		Version:       version,
		ConfigHome:    c.dirs.ConfigHome,
		StateHome:     c.dirs.StateHome,
		StateDir:      c.dirs.State,
		Forward:       settings.ForwardedVariables(),
		ClaudeProfile: claudeProfile(c.dirs.Home),
	}, nil
}

// claudeProfile returns CLAUDE_CONFIG_DIR as an absolute path, or "" for the default.
func claudeProfile(home string) string {
	dir := os.Getenv("CLAUDE_CONFIG_DIR")
	if dir == "" {
		return ""
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if dir == filepath.Join(home, ".claude") {
		return ""
	}
	return dir
}

// parseToolNames reads the values of --approve.
func parseToolNames(lists []string) ([]string, error) {
	names := strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if slices.Equal(names, []string{"none"}) {
		return nil, nil
	}
	known := tools.Names()
	if len(lists) > 0 && len(names) == 0 {
		return nil, usagef("setup", "--approve needs one or more of %s", strings.Join(known, ", "))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, usagef("setup", "There is no tool %.40q; the tools are %s", name, strings.Join(known, ", "))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func describeApprovals(names []string) string {
	if len(names) == 0 {
		return "No tool is pre-approved. For codex exec, which cannot ask, add --approve grok_ask."
	}
	return "Pre-approved: " + strings.Join(names, ", ") + "."
}
