package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"codex-grok-mcp/mcp/plugin"
	"codex-grok-mcp/mcp/tools"
)

const setupAbout = `Install this program as the "grok" server of Codex or Claude Code. Repeat it
after moving or upgrading the program. No tool is pre-approved at first;
a list given with --approve stays until it is replaced, or cleared with "none".`

func runSetup(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("setup", "[--client codex|claude] [--approve TOOLS] [--replace] [--remove [--purge]]", setupAbout)
	client := f.String("client", "codex", "the client's `NAME`: codex (the default) or claude")
	clients := []string{"codex", "claude"}
	f.values["client"], f.values["approve"] = clients, append(tools.Names(), "none")
	replace := f.Bool("replace", false, `remove any other "grok" server that is in the way`)
	remove := f.Bool("remove", false, "uninstall, keeping settings and data")
	purge := f.Bool("purge", false, "uninstall, stop all jobs, and delete their records, the settings and the pairing; never ~/.grok")
	var approvals []string
	f.Func("approve", "comma-separated `TOOLS` that Codex may call without asking, such as grok_ask,grok_review; codex exec needs this", func(list string) error {
		approvals = append(approvals, list)
		return nil
	})
	if err := f.parseNone(args); err != nil {
		return err
	}
	*remove = *remove || *purge
	switch {
	case !slices.Contains(clients, *client):
		return usagef("setup", "--client must be codex or claude, not %.40q", *client)
	case *remove && (*replace || approvals != nil):
		return usagef("setup", "--remove cannot go with --replace or --approve")
	case *client == "claude" && approvals != nil:
		return usagef("setup", "--approve is for Codex; in Claude Code, use /permissions")
	}
	approve, err := parseToolNames(approvals)
	if err != nil {
		return err
	}
	server, err := c.server()
	if err != nil {
		return err
	}

	if *remove {
		return c.uninstall(ctx, *client, server, *purge)
	}
	var removed []string
	var done string
	if *client == "claude" {
		removed, err = plugin.InstallClaude(ctx, server, *replace)
		done = fmt.Sprintf("Claude Code now runs %s as its \"grok\" server.", server.Binary)
	} else {
		if approvals == nil { // an upgrade must not break codex exec
			approve = server.Approvals()
		}
		removed, err = plugin.InstallCodex(ctx, server, approve, *replace)
		done = fmt.Sprintf("Codex now runs %s as its \"grok\" server.\n%s", server.Binary, describeApprovals(approve))
	}
	for _, rival := range removed {
		err = errors.Join(err, c.print("Removed "+rival+"."))
	}
	if err != nil {
		return err
	}
	return c.print(done + "\nStart a new task and say: ask Grok to challenge this design.")
}

// server describes this program to the installer.
func (c *console) server() (plugin.Server, error) {
	binary, err := os.Executable()
	if err != nil {
		return plugin.Server{}, fmt.Errorf("[SETUP_FAILED] This program cannot find its own file: %w. Install it again.", err)
	}
	return plugin.Server{
		Binary:     binary,
		Version:    version,
		ConfigHome: c.dirs.configHome,
		StateHome:  c.dirs.stateHome,
		StateDir:   c.dirs.state,
		Forward:    forwardedVariables(),
	}, nil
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
