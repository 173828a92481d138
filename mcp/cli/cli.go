// Package cli holds the commands of codex-grok-mcp.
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

// console is a command's view of the process.
type console struct {
	stdin, stdout, stderr *os.File
	dirs                  settings.Dirs
	// examples are those of the command that is running, for its --help.
	examples []string
	// defining, if set, takes a command's definition in place of its help.
	defining *definition
}

// noTimeout stands for the time that a person at a terminal is willing to wait.
const noTimeout = 24 * time.Hour

// loadSettings returns the settings for a command.
func (c *console) loadSettings() (ask.Settings, error) {
	return settings.Load(c.dirs, os.Environ(), noTimeout)
}

// Main runs a command line and returns the exit status: 0, 1 for a failure, or
// 2 for a mistake in the command line.
func Main(args []string) int {
	c := &console{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	err := c.run(untilSignal(), args)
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

// dispatch runs the one of parent's commands that the first argument names.
func (c *console) dispatch(ctx context.Context, parent string, groups []group, args []string) error {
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
	if err := c.newFlags("version", "", "Print the version.").parseNone(args); err != nil {
		return err
	}
	return c.print(program + " " + version)
}

// errReported fails a command that has already said why.
var errReported = errors.New("reported")

var errCtrlC = errors.New("interrupted")

// untilSignal returns a context that ends at the first signal to stop. Its cause
// is errCtrlC if that was SIGINT. Ask the cause, and never a second channel,
// which may not have the signal yet when the context ends.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		if <-signals == os.Interrupt {
			cancel(errCtrlC)
		} else {
			cancel(nil)
		}
	}()
	// A closed stdout must be an error, not a death that leaves children behind.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return ctx
}
