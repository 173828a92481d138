// Package cli implements the command line of codex-grok-mcp.
//
// Call [Main] with the program's arguments, and exit with the status that it returns.
// With no arguments it serves MCP on stdin and stdout. Main is meant to be the whole of
// a program: it uses the process's environment and standard streams, and installs signal
// handlers that it never removes. Jobs and supervised terminals run the same executable
// again with a hidden command, so the program must pass every command line on to Main.
//
// The package only parses arguments and prints results. The work is done by the packages
// ask, ask/live, bridge, mcp/tools and mcp/plugin.
//
// # How a command runs
//
//  1. Main finds the configuration and state directories, and makes a context that
//     SIGINT, SIGTERM and SIGHUP cancel.
//  2. The first argument selects a row of the tables in commands.go. The help and Tab
//     completion read the same tables.
//  3. The row's function defines its flags and parses the other arguments. It must have
//     no side effects until then, since Tab completion runs it that far to learn the
//     flags.
//  4. The function does its work, prints the result and returns an error, which Main
//     prints and turns into the exit status.
//
// To add a command, write such a function and give it a row with at least one example.
//
// # Output
//
// Stdout gets the result, so that it can be piped. Warnings, progress and errors go to
// stderr. An error reads "[CODE] Cause. Next step.", and docs/errors.md lists the codes.
//
// Text from Grok, a Bot or a repository is untrusted, and must not be able to control a
// terminal or a CI runner. It is printed in one of three ways: as plain text with
// control characters removed (output.go), laid out for a terminal with them escaped
// (screen.go), or as JSON or a format for CI (internal/format). The exception is a piped
// patch, whose exact bytes git apply needs.
//
// # Start-up
//
// An MCP client waits for the server's list of tools each time it starts the program. So
// no package-level variable does work to initialise itself, and the command tables are
// functions.
//
// # Compatibility
//
// Commands, flags and exit statuses keep working in later versions.
package cli

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/bridge"
	"codex-grok-mcp/mcp/internal/settings"
	"codex-grok-mcp/mcp/plugin"
)

const (
	program = "codex-grok-mcp"
	version = bridge.Version
)

// A console holds a command's standard streams and directories.
type console struct {
	stdin, stdout, stderr *os.File
	dirs                  settings.Dirs
	// examples are those of the command that is running, for its --help.
	examples []string
	// spec is set during Tab completion. --help then fills it in and prints nothing.
	spec *commandSpec
	// signalsCaught is closed once a signal no longer ends the process at once.
	signalsCaught <-chan struct{}
}

// noTimeout is long enough never to expire. A user at a terminal stops a wait with
// Ctrl-C.
const noTimeout = 24 * time.Hour

// loadSettings returns the settings for a command.
func (c *console) loadSettings() (ask.Settings, error) {
	return settings.Load(c.dirs, os.Environ(), noTimeout)
}

// localSettings returns the settings for work that does not call Grok. An invalid
// setting concerns only those calls, and the fields that local work needs are still set.
func (c *console) localSettings() ask.Settings {
	config, _ := c.loadSettings()
	return config
}

// Main runs a command line and returns the exit status: 0, 1 for a failure, or
// 2 for a mistake in the command line.
func Main(args []string) int {
	ctx, caught := signalContext()
	if isServe := len(args) == 0 || args[0] == "serve"; !isServe {
		<-caught // a server waits later, in runServe
	}
	c := &console{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, signalsCaught: caught}
	err := c.run(ctx, args)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return 0
	}
	if !errors.Is(err, errReported) {
		c.printError(err)
	}
	if _, ok := errors.AsType[usageError](err); ok {
		return 2
	}
	return 1
}

// run handles the default command, the aliases and the hidden commands, and dispatches
// the rest.
func (c *console) run(ctx context.Context, args []string) (err error) {
	if c.dirs, err = settings.FindDirs(os.Environ()); err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"serve"}
	} else if args[0] == "--doctor" || args[0] == "--version" {
		args[0] = args[0][2:]
	} else if args[0] == workerCommand && len(args) == 2 {
		return runWorker(ctx, c, args[1])
	} else if args[0] == keeperCommand && len(args) == 3 {
		return runKeeper(ctx, c, args[1], args[2])
	} else if args[0] == completeCommand && len(args) > 1 {
		return runComplete(ctx, c, args[1:])
	} else if args[0] == plugin.StopGateCommand {
		return runStopGate(ctx, c)
	}
	return c.dispatch(ctx, "", commands(), args)
}

// dispatch runs the command in groups that the first argument names. parent is the name
// of the enclosing command, such as "bots", or "" at the top level.
func (c *console) dispatch(ctx context.Context,
	parent string, groups []group, args []string) error {
	all := flatten(groups)
	if len(args) == 0 {
		return usagef(parent, "Name a command: %s", commandNames(all))
	}
	name, args := args[0], args[1:]
	if name == "help" || name == "--help" || name == "-h" {
		if len(args) == 0 {
			c.printCommands(parent, groups)
			return nil
		}
		name, args = args[0], append(args[1:], "--help")
	}
	i := slices.IndexFunc(all, func(cmd command) bool { return cmd.name == name })
	switch {
	case i >= 0:
		c.examples = all[i].examples
		return all[i].run(ctx, c, args)
	case strings.HasPrefix(name, "-"):
		return usagef(parent, "Name a command before any flag: %s", commandNames(all))
	}
	return usagef(parent, "There is no command %.40q; the commands are %s", name, commandNames(all))
}

func runVersion(_ context.Context, c *console, args []string) error {
	if err := c.newFlags("version", "", "Print the version.").parseFlagsOnly(args); err != nil {
		return err
	}
	return c.print(program + " " + version)
}

// errReported makes the exit status 1 and prints nothing. A command returns it after it
// has printed the failure itself.
var errReported = errors.New("reported")

var errCtrlC = errors.New("interrupted")

// signalContext returns a context that is cancelled by SIGINT, SIGTERM or SIGHUP. After
// SIGINT its cause is errCtrlC. Use context.Cause to tell them apart: a second signal
// channel might not have received the signal yet when the context ends.
//
// Catching signals takes a tenth of a server's start, so it happens in the background.
// Until caught is closed, a signal ends the process at once: start no child before that.
func signalContext() (_ context.Context, caught <-chan struct{}) {
	ctx, cancel := context.WithCancelCause(context.Background())
	ready := make(chan struct{})
	go func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		// With SIGPIPE caught, a closed stdout is a write error, and children get cleaned up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		close(ready)
		if <-signals == os.Interrupt {
			cancel(errCtrlC)
		} else {
			cancel(nil)
		}
	}()
	return ctx, ready
}
