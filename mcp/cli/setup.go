package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/live"
	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/plugin"
	"codex-grok-mcp/mcp/tools"
)

// This file installs the server into the supported clients, and removes it.
//
// Without --client, setup covers each client that it finds, and a failure in one does
// not keep it from the next. Scripts that were written for Codex alone must still work,
// so --replace and --approve then apply only to Codex, another client's failure is a
// warning if Codex succeeded, and finding no client is CODEX_NOT_FOUND.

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
	f := c.newFlags("setup", "[--client codex|claude] [--approve TOOLS] "+
		"[--replace] [--stop-gate] [--print] [--remove [--purge]]", setupAbout)
	var o setupOptions
	clients := []string{"codex", "claude"}
	f.Func("client", "the one client to set up, by `NAME`: "+
		"codex or claude (default: each that is found)", func(name string) error {
		o.client = name
		return settings.Expect(slices.Contains(clients, name), "codex or claude")
	})
	f.values["client"], f.values["approve"] = clients, append(tools.Names(), "none")
	f.BoolVar(&o.replace, "replace", false,
		`remove any other "grok" server that is in the way; without --client, only from Codex`)
	f.BoolVar(&o.gateOn, "stop-gate", false,
		"have Grok review each unreviewed change before Claude Code finishes; "+
			"every such review is paid for")
	f.BoolVar(&o.gateOff, "no-stop-gate", false, "turn the stop gate off")
	printEntry := f.Bool("print", false,
		"print the server's entry as JSON, for any other MCP client, and install nothing")
	remove := f.Bool("remove", false, "uninstall, keeping settings and data")
	purge := f.Bool("purge", false, "uninstall, stop all jobs, "+
		"and delete all stored data: jobs, findings, usage, settings, the pairing, "+
		"webhooks and mail; never ~/.grok")
	f.Func("approve", "comma-separated `TOOLS` that Codex may call without asking, "+
		"such as grok_ask,grok_review; codex exec needs this", func(list string) error {
		o.approvals = append(o.approvals, list)
		return nil
	})
	if err := f.parseFlagsOnly(args); err != nil {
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
		return c.printJSON(server.Entry())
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
		return plugin.Server{}, fmt.Errorf(
			"[SETUP_FAILED] This program cannot find its own file: %w. Install it again.", err)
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
	names := strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool {
		return r == ',' || unicode.IsSpace(r)
	})
	if slices.Equal(names, []string{"none"}) {
		return nil, nil
	}
	known := tools.Names()
	if len(lists) > 0 && len(names) == 0 {
		return nil, usagef("setup", "--approve needs one or more of %s", strings.Join(known, ", "))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, usagef("setup",
				"There is no tool %.40q; the tools are %s", name, strings.Join(known, ", "))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func describeApprovals(names []string) string {
	if len(names) == 0 {
		return "No tool is pre-approved. " +
			"For codex exec, which cannot ask, add --approve grok_ask,grok_review."
	}
	return "Pre-approved: " + strings.Join(names, ", ") + "."
}

// A client is a program that setup can install the server into.
type client struct {
	flag, name string
	install    installFunc
	remove     func(context.Context, plugin.Server) error
}

// An installFunc installs the server into one client. It returns the other "grok" servers
// that it removed, and a note to print on success.
type installFunc func(context.Context, plugin.Server, setupOptions) ([]string, string, error)

// chosenClients returns the client that --client names, or all, with Codex first.
func chosenClients(flag string) (chosen []client) {
	for _, cl := range []client{
		{"codex", "Codex", installInCodex, plugin.RemoveCodex},
		{"claude", "Claude Code", installInClaude, removeFromClaude},
	} {
		if flag == "" || flag == cl.flag {
			chosen = append(chosen, cl)
		}
	}
	return chosen
}

// onlyWarns reports whether the client's failure leaves the exit status at 0. It
// never does for Codex, or for a client that the command line asked for.
func (cl client) onlyWarns(err error, requested, codexSucceeded bool) bool {
	return err != nil && cl.flag != "codex" && !requested &&
		(codexSucceeded || plugin.IsConflict(err))
}

func installInCodex(ctx context.Context, server plugin.Server,
	o setupOptions) ([]string, string, error) {
	if o.approvals == nil { // keep the approvals, or an upgrade would break codex exec
		o.approve = server.Approvals()
	}
	removed, err := plugin.InstallCodex(ctx, server, o.approve, o.replace)
	return removed, describeApprovals(o.approve), err
}

func installInClaude(ctx context.Context, server plugin.Server,
	o setupOptions) ([]string, string, error) {
	if o.gateOff { // do this first, so that paid reviews stop even if installing fails
		if err := server.RemoveStopGate(); err != nil {
			return nil, "", err
		}
	}
	// Installing enables a plugin that the user has disabled. That must not restart the gate.
	stopGate := o.gateOn || server.HasStopGate() && !plugin.DisabledInClaude(ctx)
	removed, err := plugin.InstallClaude(ctx, server, o.replace && o.client == "claude")
	if err == nil {
		err = plugin.InstallClaudePlugin(ctx, server, stopGate)
	}
	gateNote := "The stop gate is off; --stop-gate turns it on."
	if stopGate {
		gateNote = "The stop gate is on; --no-stop-gate turns it off."
	}
	return removed, "Type /grok: for its commands. " + gateNote, err
}

// removeFromClaude removes the server even if the plugin cannot be removed.
func removeFromClaude(ctx context.Context, server plugin.Server) error {
	pluginErr, serverErr := plugin.RemoveClaudePlugin(ctx, server), plugin.RemoveClaude(ctx)
	if plugin.ClientMissing(serverErr) {
		return serverErr // both say that Claude Code is missing
	}
	return errors.Join(pluginErr, serverErr)
}

func (c *console) installInClients(ctx context.Context,
	server plugin.Server, o setupOptions) error {
	var failures []error
	missing, installed := map[string]error{}, map[string]bool{}
	requested := o.client != "" || o.gateOn || o.gateOff
	clients := chosenClients(o.client)
	for _, cl := range clients {
		removed, note, err := cl.install(ctx, server, o)
		for _, other := range removed {
			failures = append(failures, c.print("Removed "+other+"."))
		}
		switch {
		case plugin.ClientMissing(err):
			missing[cl.flag] = err
		case cl.onlyWarns(err, requested, installed["codex"]):
			c.warn(err.Error() + " " + cl.name + " is not set up.")
		case err != nil:
			failures = append(failures, err)
		default:
			installed[cl.flag] = true
			failures = append(failures, c.print(fmt.Sprintf(
				"%s now runs %s as its \"grok\" server.\n%s", cl.name, server.Binary, note)))
		}
	}
	switch {
	case len(missing) == len(clients) && o.client == "":
		return fmt.Errorf("%w Claude Code is not on PATH either. "+
			"For any other client, run `%s setup --print`.", missing["codex"], program)
	case len(missing) == len(clients):
		return missing[o.client]
	case missing["claude"] != nil && o.gateOn:
		failures = append(failures, missing["claude"])
	case missing["codex"] != nil && (o.replace || o.approvals != nil):
		c.warn(
			"Without --client, --replace and --approve apply to Codex alone, and it was not found.")
	}
	if err := joinFailures(failures); err != nil || len(installed) == 0 {
		return err
	}
	return c.print("Start a new task and say: ask Grok to challenge this design.")
}

// removeFromClients removes the server from the chosen clients, and returns a summary
// for the caller to print. If one removal fails, it prints those that succeeded itself.
func (c *console) removeFromClients(ctx context.Context,
	flag string, server plugin.Server) (string, error) {
	var cleared, notFound []string
	var failures []error
	codexCleared := false
	for _, cl := range chosenClients(flag) {
		switch err := cl.remove(ctx, server); {
		case plugin.ClientMissing(err):
			notFound = append(notFound, cl.name+" was not found, so nothing was taken out of it. "+
				"If it has the server, put it on PATH and repeat this.")
		case cl.onlyWarns(err, flag != "", codexCleared):
			c.warn(err.Error() + " " + cl.name + " may still have the server.")
		case err != nil:
			failures = append(failures, err)
		default:
			codexCleared = codexCleared || cl.flag == "codex"
			cleared = append(cleared, "The server is no longer installed in "+cl.name+".")
		}
	}
	if len(failures) > 0 && len(cleared) > 0 {
		failures = append(failures, c.print(strings.Join(cleared, "\n")))
	}
	return strings.Join(append(cleared, notFound...), "\n"), joinFailures(failures)
}

// uninstall takes the server out of a client, or out of all if client is empty,
// and lists what is left on disk.
func (c *console) uninstall(ctx context.Context,
	client string, server plugin.Server, purge bool) error {
	report, err := c.removeFromClients(ctx, client, server)
	if err != nil {
		return err
	}
	if purge {
		paired, err := c.purge()
		if err != nil {
			return fmt.Errorf("[SETUP_FAILED] %s Not all the data could be deleted: %w",
				report, err)
		}
		report += "\nJobs, settings and the pairing are deleted. " +
			"So are the record of usage and the memory of findings, " +
			"and no Grok terminal is supervised any more."
		if paired {
			report += " " + oldCodeWarning
		}
	} else {
		report += "\nAny jobs, settings and pairing are kept; --purge deletes them."
	}
	return c.print(report + "\nThese remain, for you to keep or delete:\n  " +
		strings.Join(c.remainingPaths(server.Binary), "\n  "))
}

// purge stops all jobs and deletes this program's data. It deletes by name, never a
// whole directory: the Grok CLI's login and an API key file are not ours, and a
// companion on the same machine keeps its receipts.
func (c *console) purge() (wasPaired bool, err error) {
	state := c.dirs.State
	err = errors.Join(ask.PurgeJobs(state), ask.PurgeFindings(state), live.Purge(state))
	if err != nil {
		return false, err
	}
	if err := c.bridge().PurgeRoutines(); err != nil {
		return false, err
	}
	if wasPaired, err = c.bridge().Unpair(); err != nil {
		return false, err
	}
	for _, name := range []string{settings.FileName, "bridge.turn"} {
		err := os.Remove(filepath.Join(c.dirs.Config, name))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	os.Remove(c.dirs.Config) // os.Remove deletes a directory only if it is empty
	os.Remove(c.dirs.State)
	return wasPaired, nil
}

// remainingPaths lists the programs and directories that are still on disk.
func (c *console) remainingPaths(binary string) (paths []string) {
	beside := filepath.Dir(binary)
	for _, path := range []string{
		binary,
		filepath.Join(beside, "codex-grok-bridge"),
		filepath.Join(beside, "codex-grok-inbox"),
		filepath.Join(beside, "codex-grok-relay"),
		c.dirs.Config,
		c.dirs.State,
	} {
		if _, err := os.Stat(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
