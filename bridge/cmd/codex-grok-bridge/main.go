// Codex-grok-bridge is the companion: it runs inside the Grok Bot VM, beside
// the gateway, and answers a paired workstation through the relay. The
// gateway's token goes nowhere but to the gateway.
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
	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
)

const usage = `Usage: codex-grok-bridge COMMAND [FLAGS]

  probe              Check the gateway and count its Bots
  connect [--force]  Read a pair code from the terminal, save it, and run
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

Results are one JSON line on stdout. Exit status: 0 done, 1 failed, 2 wrong usage.
`

// invocation is a parsed command line and its surroundings.
type invocation struct {
	configDir, stateDir string
	hardening           harden.Report

	flags               []string // as typed
	given               bots.Restrictions
	reset, force, toLog bool
}

func main() {
	err := execute(os.Args[1:])
	if errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
	} else if err != nil {
		reported, ok := errors.AsType[failure](err)
		if !ok {
			reported = failure{os.Args[1] + "_failed", err.Error()}
		}
		if lease, ok := errors.AsType[*pairing.Error](err); ok && strings.HasPrefix(lease.Name, "companion_") {
			reported = failure{lease.Name, lease.Detail}
		}
		fmt.Fprintf(os.Stderr, "%s\n", wire.Marshal(reported))
		if reported.Name == badUsage {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func execute(args []string) error {
	in := &invocation{configDir: directory("XDG_CONFIG_HOME", ".config"), stateDir: directory("XDG_STATE_HOME", ".local/state")}
	command, err := in.parse(args)
	if err != nil {
		return err
	}
	if !filepath.IsAbs(in.configDir) || !filepath.IsAbs(in.stateDir) {
		return errors.New("HOME is not set to an absolute path. Set it.")
	}
	// These three are the only commands that read the pairing or the token.
	if slices.Contains([]string{"probe", "connect", "run"}, args[0]) {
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

// parse never echoes an argument: someone may have passed a pair code.
func (in *invocation) parse(args []string) (func(context.Context) error, error) {
	if len(args) == 0 {
		return nil, failure{badUsage, "Name a command. See --help."}
	}
	name := args[0]
	if slices.Contains([]string{"help", "--help", "-h"}, name) {
		return nil, flag.ErrHelp
	}
	command := map[string]func(context.Context) error{
		"probe": probe, "connect": in.connect, "run": in.run, "unpair": in.unpair,
		"start": in.start, "stop": in.stop, "restart": in.restart, "status": in.status,
		"version": version, "--version": version,
	}[name]
	if command == nil {
		return nil, failure{badUsage, "There is no such command. See --help."}
	}

	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if name == "connect" {
		flags.BoolVar(&in.force, "force", false, "")
	}
	if name == "run" {
		flags.BoolVar(&in.toLog, "log", false, "")
	}
	if slices.Contains([]string{"connect", "run", "start", "restart"}, name) {
		flags.BoolVar(&in.reset, "reset", false, "")
		flags.BoolVar(&in.given.ReadOnly, "read-only", false, "")
		flags.BoolVar(&in.given.SessionsOnly, "sessions-only", false, "")
		flags.BoolVar(&in.given.AllowControl, "allow-control", false, "")
		flags.Func("bot", "", func(id string) error {
			if id = wire.Trim(id); !wire.ValidID(id) || strings.HasPrefix(id, "-") || strings.Contains(id, ",") {
				return wire.ErrMalformed
			}
			if !slices.Contains(in.given.Bots, id) {
				in.given.Bots = append(in.given.Bots, id)
			}
			return nil
		})
	}
	in.flags = args[1:]
	if err := flags.Parse(in.flags); errors.Is(err, flag.ErrHelp) {
		return nil, err
	} else if err != nil || flags.NArg() > 0 || slices.ContainsFunc(in.flags, func(arg string) bool { return strings.HasSuffix(arg, "=false") }) {
		return nil, failure{badUsage, "Wrong arguments for " + name + ". See --help: each --bot takes one id, only --reset turns a flag off, and a pair code goes only into connect's prompt."}
	}
	return command, nil
}

func directory(variable, fallback string) string {
	root := os.Getenv(variable)
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), fallback)
	}
	return filepath.Join(root, "codex-grok-mcp")
}

func version(context.Context) error { return emit(map[string]string{"version": wire.Version}) }

func emit(result any) error {
	_, err := fmt.Printf("%s\n", wire.Marshal(result))
	return err
}

const badUsage = "unsupported_command"

// failure is the line that a failed command leaves on stderr.
type failure struct {
	Name   string `json:"error"`
	Detail string `json:"detail"`
}

func (f failure) Error() string { return f.Detail }
