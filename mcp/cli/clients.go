package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/plugin"
)

// This file takes setup and doctor through the supported clients.
//
// Without --client, setup covers each client that it finds, and a failure in one
// does not keep it from the next. Scripts that were written for Codex alone must
// still work, so --replace and --approve then apply only to Codex, another
// client's failure is a warning if Codex succeeded, and finding no client is
// CODEX_NOT_FOUND.

// A client is a program that setup can install the server into.
type client struct {
	flag, name string
	// install returns the other "grok" servers that it removed, and a note to print on success.
	install func(context.Context, plugin.Server, setupOptions) (removed []string, note string, err error)
	remove  func(context.Context, plugin.Server) error
}

// chosenClients returns the client that --client names, or all, with Codex first.
func chosenClients(flag string) (chosen []client) {
	for _, cl := range []client{
		{"codex", "Codex", installInCodex, plugin.RemoveCodex},
		{"claude", "Claude Code", installInClaude, plugin.RemoveClaude},
	} {
		if flag == "" || flag == cl.flag {
			chosen = append(chosen, cl)
		}
	}
	return chosen
}

// onlyWarns reports whether the client's failure leaves the exit status at 0. It
// never does for Codex, or for a client that the command line asked for.
func (cl client) onlyWarns(err error, askedFor, codexSucceeded bool) bool {
	return err != nil && cl.flag != "codex" && !askedFor && (codexSucceeded || plugin.IsConflict(err))
}

func installInCodex(ctx context.Context, server plugin.Server, o setupOptions) ([]string, string, error) {
	if o.approvals == nil { // an upgrade must not break codex exec
		o.approve = server.Approvals()
	}
	removed, err := plugin.InstallCodex(ctx, server, o.approve, o.replace)
	return removed, describeApprovals(o.approve), err
}

func installInClaude(ctx context.Context, server plugin.Server, o setupOptions) ([]string, string, error) {
	if o.gateOff { // first, so that the paid reviews end even if the installation fails
		if err := server.RemoveStopGate(); err != nil {
			return nil, "", err
		}
	}
	// Installing enables a plugin that the user has disabled. That must not restart the gate.
	stopGate := o.gateOn || server.HasStopGate() && !plugin.DisabledInClaude(ctx)
	removed, err := plugin.InstallClaude(ctx, server, stopGate, o.replace && o.client == "claude")
	if stopGate {
		return removed, "Type /grok: for its commands. The stop gate is on; --no-stop-gate turns it off.", err
	}
	return removed, "Type /grok: for its commands. The stop gate is off; --stop-gate turns it on.", err
}

func (c *console) installInClients(ctx context.Context, server plugin.Server, o setupOptions) error {
	var failures []error
	missing, installed := map[string]error{}, map[string]bool{}
	askedFor := o.client != "" || o.gateOn || o.gateOff
	clients := chosenClients(o.client)
	for _, cl := range clients {
		removed, note, err := cl.install(ctx, server, o)
		for _, rival := range removed {
			failures = append(failures, c.print("Removed "+rival+"."))
		}
		switch {
		case plugin.ClientMissing(err):
			missing[cl.flag] = err
		case cl.onlyWarns(err, askedFor, installed["codex"]):
			c.warn(err.Error() + " " + cl.name + " is not set up.")
		case err != nil:
			failures = append(failures, err)
		default:
			installed[cl.flag] = true
			failures = append(failures, c.print(fmt.Sprintf("%s now runs %s as its \"grok\" server.\n%s", cl.name, server.Binary, note)))
		}
	}
	switch {
	case len(missing) == len(clients) && o.client == "":
		return fmt.Errorf("%w Claude Code is not on PATH either. For any other client, run `%s setup --print`.", missing["codex"], program)
	case len(missing) == len(clients):
		return missing[o.client]
	case missing["claude"] != nil && o.gateOn:
		failures = append(failures, missing["claude"])
	case missing["codex"] != nil && (o.replace || o.approvals != nil):
		c.warn("Without --client, --replace and --approve apply to Codex alone, and it was not found.")
	}
	if err := joinFailures(failures); err != nil || len(installed) == 0 {
		return err
	}
	return c.print("Start a new task and say: ask Grok to challenge this design.")
}

// removeFromClients returns a report for the caller to print on success. If it
// fails, it prints the clients from which the server was removed all the same.
func (c *console) removeFromClients(ctx context.Context, flag string, server plugin.Server) (string, error) {
	var cleared, notFound []string
	var failures []error
	codexCleared := false
	for _, cl := range chosenClients(flag) {
		switch err := cl.remove(ctx, server); {
		case plugin.ClientMissing(err):
			notFound = append(notFound, cl.name+" was not found, so nothing was taken out of it. If it has the server, put it on PATH and repeat this.")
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

// checkClaude is doctor's line for Claude Code. The user may want this program
// in Codex alone, so another "grok" server is only a warning. So is a Claude Code
// that does not answer, unless setup has installed the plugin there.
func (c *console) checkClaude(ctx context.Context) ask.Check {
	server, err := c.server()
	var status plugin.ClaudeStatus
	if err == nil {
		status, err = plugin.InspectClaude(ctx, server)
	}
	const setup = "setup --client claude"
	check := ask.Check{Name: "Claude Code", Found: "runs this program as its grok server"}
	switch {
	case plugin.ClientMissing(err):
		check.Found = "not installed"
	case err != nil && !server.HasClaudePlugin():
		check.Found, check.Warning = "installed, but could not be checked", err.Error()
	case err != nil:
		check.Err = err
	case status.Dead && status.Rival != "":
		check.Err = deadEntry(setup + " --replace")
	case status.Dead:
		check.Err = deadEntry(setup)
	case status.Rival != "":
		check.Found, check.Warning = "installed", "Its grok server is "+status.Rival+". To use this program there, run `"+program+" "+setup+" --replace`."
	case !status.Ours:
		check.Found, check.Warning = "installed", "It does not run this program. Run `"+program+" "+setup+"`."
	case !status.Current:
		check.Warning = "The plugin with the /grok: commands is missing, disabled or out of date. Run `" + program + " " + setup + "`."
	case server.HasStopGate():
		check.Found += ", with the stop gate"
	}
	return check
}

func deadEntry(remedy string) error {
	return errors.New("[SETUP_FAILED] Its grok server names a program that is gone or cannot be run. Run `" + program + " " + remedy + "`.")
}
