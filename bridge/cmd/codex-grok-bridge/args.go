package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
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
		return nil, failure{badUsage, "There is no such command. Pair with connect, and serve with start; see --help."}
	}

	in.flags = args[1:]
	flags := in.flagsOf(name)
	err := flags.Parse(in.flags)
	if errors.Is(err, flag.ErrHelp) {
		return nil, err
	}
	if len(in.flags) > 0 && flags.Lookup("reset") == nil {
		return nil, failure{badUsage, name + " takes no arguments. See --help."}
	}
	if err != nil || flags.NArg() > 0 {
		return nil, failure{badUsage, "Wrong arguments for " + name + ". Check each flag against --help: each --bot takes one id, only --reset turns a flag off, and a pair code goes only into connect's prompt."}
	}
	return command, nil
}

func (in *invocation) flagsOf(command string) *flag.FlagSet {
	flags := flag.NewFlagSet(command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	if command == "connect" {
		flags.BoolFunc("force", "", turnOn(&in.force))
	}
	if command == "run" {
		flags.BoolFunc("log", "", turnOn(&in.toLog))
	}
	if slices.Contains([]string{"connect", "run", "start", "restart"}, command) {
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
	if id = plain.Trim(id); !wire.ValidID(id) || strings.HasPrefix(id, "-") || strings.Contains(id, ",") {
		return plain.ErrMalformed
	}
	if !slices.Contains(in.given.Bots, id) {
		in.given.Bots = append(in.given.Bots, id)
	}
	return nil
}
