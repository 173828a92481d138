package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/live"
	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/plugin"
)

// A checkPrinter prints doctor's checks as they finish, and records whether any failed.
type checkPrinter struct {
	*console
	failed bool
}

func (r *checkPrinter) add(checks ...ask.Check) {
	for _, check := range checks {
		line := check.Name + ": " + check.Found
		if check.Err != nil {
			line, r.failed = check.Name+": FAILED "+check.Err.Error(), true
		}
		if check.Warning != "" {
			line += "\n  Warning: " + check.Warning
		}
		if r.print(line) != nil {
			r.failed = true
		}
	}
}

func runDoctor(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("doctor", "",
		"Check the installation, here and as Codex would run it, and say how to fix what\n"+
			"fails. No prompt is sent and no secret is printed.")
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	r := &checkPrinter{console: c}
	config, err := c.loadSettings()
	stored, _ := settings.ReadFile(c.dirs.Config) // loadSettings has reported any error
	warning := strings.Join(stored.Warnings(), " ")
	r.add(ask.Check{Name: "Settings", Found: "valid", Warning: warning, Err: err})
	if err == nil {
		r.add(ask.Diagnose(ctx, config)...)
	}
	r.checkCodex(ctx)
	r.add(c.checkClaude(ctx))
	r.add(live.Diagnose(ctx, c.dirs.State))
	c.bridge().Diagnose(ctx, func(part, found string, err error) {
		r.add(ask.Check{Name: part, Found: found, Err: err})
	})
	if r.failed {
		return errReported
	}
	return nil
}

func (r *checkPrinter) checkCodex(ctx context.Context) {
	server, err := r.server()
	var status plugin.Status
	if err == nil {
		status, err = plugin.InspectCodex(ctx, server)
	}
	check := ask.Check{Name: "Codex", Found: "runs this program as its grok server", Err: err}
	switch {
	case err != nil:
	case status.Codex == "":
		check.Found = "not installed; once it is, run `" + program + " setup`"
	case len(status.Rivals) > 0:
		check.Err = errors.New("[SERVER_CONFLICT] Its grok server is " +
			strings.Join(status.Rivals, " and ") + ". Run `" + program + " setup --replace`.")
	case status.Dead:
		check.Err = missingProgramError("setup")
	case !status.Ours:
		check.Found = "installed"
		check.Warning = "It does not run this program. Run `" + program + " setup`."
	case !status.Current:
		check.Warning = "The plugin is out of date. Run `" + program + " setup`."
	}
	alreadyFailed := r.failed
	r.add(check)
	if status.Ours && !alreadyFailed {
		r.add(r.checkUnderCodex(ctx, status))
	}
}

// checkUnderCodex repeats the checks in the reduced environment that Codex gives a
// server.
func (r *checkPrinter) checkUnderCodex(ctx context.Context, status plugin.Status) ask.Check {
	check := ask.Check{Name: "Under Codex", Found: "the same checks pass"}
	environ := status.Environ(os.Environ())
	dirs, err := settings.FindDirs(environ)
	if err != nil {
		check.Err = err
		return check
	}
	config, err := settings.Load(dirs, environ, noTimeout)
	if err != nil {
		check.Err = err
		return check
	}
	checks := ask.Diagnose(ctx, config)
	if i := slices.IndexFunc(checks, func(c ask.Check) bool { return c.Err != nil }); i >= 0 {
		check.Err = checks[i].Err
	}
	var exported []string
	for _, s := range settings.All() {
		if os.Getenv(s.Variable) != "" {
			exported = append(exported, s.Variable)
		}
	}
	if len(exported) > 0 {
		check.Warning = "Codex's desktop app, and a Codex already running, " +
			"do not see this shell's " + strings.Join(exported, ", ") +
			". Save with `" + program + " config set NAME VALUE`."
	}
	return check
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
		check.Err = missingProgramError(setup + " --replace")
	case status.Dead:
		check.Err = missingProgramError(setup)
	case status.Rival != "":
		check.Found = "installed"
		check.Warning = "Its grok server is " + status.Rival +
			". To use this program there, run `" + program + " " + setup + " --replace`."
	case !status.Ours:
		check.Found = "installed"
		check.Warning = "It does not run this program. Run `" + program + " " + setup + "`."
	case !status.Current:
		check.Warning = "The plugin with the /grok: commands is missing, " +
			"disabled or out of date. Run `" + program + " " + setup + "`."
	case server.HasStopGate():
		check.Found += ", with the stop gate"
	}
	return check
}

func missingProgramError(remedy string) error {
	return errors.New(
		"[SETUP_FAILED] Its grok server names a program that is gone or cannot be run. " +
			"Run `" + program + " " + remedy + "`.")
}
