// Codex-grok-bridge is the companion: it runs inside the Grok Bot VM, beside
// the gateway, and answers a paired workstation through the relay. The
// gateway's token goes nowhere but to the gateway.
//
// The commands are of two kinds. Those in foreground.go use the pairing or the
// token, and the process hardens itself before it reads either. Those in
// background.go manage a companion in another process and read no secret. They
// are not hardened, since start must run a program.
//
// A result is one line of JSON on stdout, and a failure is one on stderr.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/companion"
	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
	"codex-grok-mcp/relay/release"
)

const usage = `Usage: codex-grok-bridge COMMAND [FLAGS]

The companion. It runs in the Grok Bot VM, and takes the code that
"codex-grok-mcp pair" shows on the workstation. First probe, connect, then start.

  probe              Check the gateway and count its Bots
  connect [--force]  Read a pair code from the terminal, save it, and serve
                     until Ctrl-C; --force replaces the pairing
  run [--log]        Serve in the foreground; --log writes the log file, not stderr
  start, restart     Serve in the background; returns once connected
  stop               Stop, letting a send in flight finish
  status             Show whether it runs, its restrictions and its state
  unpair             Delete the pairing; the restrictions stay
  version            Print the version

Flags of connect, run, start and restart. They are saved, and hold until --reset:
  --read-only        Refuse every write
  --bot ID           Hide all Bots but this one (its id, not its name); repeat for more
  --sessions-only    Refuse classic frames, which lack forward secrecy
  --allow-control    Let the workstation answer questions and interrupt runs
  --reset            Drop the saved flags; only those given now hold
They limit the bridge, not the Bots: a Bot that can be messaged can be asked to lift them.

SAND_DATA_ROOT is the directory of gateway.json (default /home/box/sand-data).
The log is ~/.local/state/codex-grok-mcp/companion.log, or under XDG_STATE_HOME.
Results are one JSON line on stdout. Exit status: 0 done, 1 failed, 2 wrong usage.
`

// invocation is a parsed command line and its surroundings.
type invocation struct {
	configDir, stateDir string
	hardening           harden.Report

	name                string   // the command
	flags               []string // the arguments after it, as typed
	given               bots.Restrictions
	reset, force, toLog bool
}

func main() {
	in := &invocation{
		configDir: directory("XDG_CONFIG_HOME", ".config"),
		stateDir:  directory("XDG_STATE_HOME", ".local/state"),
	}
	if err := in.execute(os.Args[1:]); errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
	} else if err != nil {
		failure, named := errors.AsType[*companion.Error](err)
		if !named {
			failure = &companion.Error{Name: in.name + "_failed", Detail: err.Error()}
		}
		fmt.Fprintf(os.Stderr, "%s\n", plain.Marshal(failure))
		if failure.Name == wrongUsage {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func (in *invocation) execute(args []string) error {
	command, err := in.parse(args)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(in.configDir) || !filepath.IsAbs(in.stateDir) {
		return errors.New("HOME is not set to an absolute path. Set it.")
	}
	// These three are the only commands that read the pairing or the token.
	if slices.Contains([]string{"probe", "connect", "run"}, in.name) {
		in.hardening = harden.Apply()
	}
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	return command(ctx)
}

// directory is ours under an XDG variable, or under its default in HOME.
func directory(variable, fallback string) string {
	root := os.Getenv(variable)
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), fallback)
	}
	return filepath.Join(root, "codex-grok-mcp")
}

func version(context.Context) error { return emit(map[string]string{"version": release.Version}) }

// emit prints a command's result.
func emit(result any) error {
	_, err := fmt.Printf("%s\n", plain.Marshal(result))
	return err
}

// wrongUsage names the failures that exit with status 2.
const wrongUsage = "unsupported_command"

func usageError(detail string) error { return &companion.Error{Name: wrongUsage, Detail: detail} }

// parse reads the command line, and returns the command to run. Its errors
// never quote an argument: someone may have passed a pair code.
func (in *invocation) parse(args []string) (func(context.Context) error, error) {
	if len(args) == 0 {
		return nil, usageError("Name a command. See --help.")
	}
	in.name, in.flags = args[0], args[1:]
	command := map[string]func(context.Context) error{
		"probe": probe, "connect": in.serve, "run": in.serve, "unpair": in.unpair,
		"start": in.start, "stop": in.stop, "restart": in.restart, "status": in.status,
		"version": version, "--version": version,
	}[in.name]
	flags := in.flagSet()
	switch err := flags.Parse(in.flags); {
	case in.name == "help", in.name == "--help", in.name == "-h":
		return nil, flag.ErrHelp
	case command == nil:
		return nil, usageError("There is no such command. Pair with connect, and serve with start; see --help.")
	case errors.Is(err, flag.ErrHelp):
		return nil, err
	case len(in.flags) > 0 && flags.Lookup("reset") == nil:
		return nil, usageError(in.name + " takes no arguments. See --help.")
	case err != nil || flags.NArg() > 0:
		return nil, usageError("Wrong arguments for " + in.name + ". Check each flag against --help: each --bot takes one id, only --reset turns a flag off, and a pair code goes only into connect's prompt.")
	}
	return command, nil
}

// flagSet declares the flags of the command.
func (in *invocation) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet(in.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if in.name == "connect" {
		flags.BoolFunc("force", "", turnOn(&in.force))
	} else if in.name == "run" {
		flags.BoolFunc("log", "", turnOn(&in.toLog))
	}
	if slices.Contains([]string{"connect", "run", "start", "restart"}, in.name) {
		flags.BoolFunc("reset", "", turnOn(&in.reset))
		flags.BoolFunc("read-only", "", turnOn(&in.given.ReadOnly))
		flags.BoolFunc("sessions-only", "", turnOn(&in.given.SessionsOnly))
		flags.BoolFunc("allow-control", "", turnOn(&in.given.AllowControl))
		flags.Func("bot", "", in.addBot)
	}
	return flags
}

// turnOn refuses a value such as false or 0, which would seem to lift a saved
// flag and lift nothing.
func turnOn(on *bool) func(string) error {
	return func(value string) error {
		if *on = value == "true"; !*on {
			return plain.ErrMalformed
		}
		return nil
	}
}

// addBot refuses the next flag, or a list, in place of an id.
func (in *invocation) addBot(id string) error {
	id = plain.Trim(id)
	if !wire.ValidID(id) || strings.HasPrefix(id, "-") || strings.Contains(id, ",") {
		return plain.ErrMalformed
	}
	if !slices.Contains(in.given.Bots, id) {
		in.given.Bots = append(in.given.Bots, id)
	}
	return nil
}
