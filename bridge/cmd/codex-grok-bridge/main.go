// Codex-grok-bridge is the companion: it runs inside the Grok Bot VM, beside
// the gateway, and answers a paired workstation through the relay. The
// gateway's token never leaves this process, except for the gateway itself.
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

	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
)

const usage = `Usage: codex-grok-bridge COMMAND [FLAGS]

  probe              Check the gateway and count its Bots
  connect [--force]  Read a pair code from the terminal, save it, and run
  run                Serve the saved pairing in the foreground
  unpair             Delete the pairing
  version            Print the version

Results are one JSON line on stdout. Exit status: 0 done, 1 failed, 2 wrong usage.
`

// invocation is a parsed command line and its surroundings.
type invocation struct {
	configDir, stateDir string
	force               bool
}

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	if len(args) == 0 {
		return fail(2, "unsupported_command", "Name a command. See --help.")
	}
	name := args[0]
	if slices.Contains([]string{"help", "--help", "-h"}, name) {
		fmt.Print(usage)
		return 0
	}
	var in invocation
	flags := flag.NewFlagSet(name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var command func(context.Context) error
	switch name {
	case "probe":
		command = probe
	case "connect":
		command = in.connect
		flags.BoolVar(&in.force, "force", false, "")
	case "run":
		command = in.run
	case "unpair":
		command = in.unpair
	case "version", "--version":
		command = func(context.Context) error { return emit(map[string]string{"version": wire.Version}) }
	default:
		return fail(2, "unsupported_command", "There is no such command. See --help.")
	}
	// Arguments are never echoed: someone may have passed a pair code.
	if err := flags.Parse(args[1:]); errors.Is(err, flag.ErrHelp) {
		fmt.Print(usage)
		return 0
	} else if err != nil || flags.NArg() > 0 {
		return fail(2, "unsupported_command", "Wrong arguments for "+name+"; a pair code goes only into connect's prompt. See --help.")
	}

	in.configDir, in.stateDir = directory("XDG_CONFIG_HOME", ".config"), directory("XDG_STATE_HOME", ".local/state")
	if !filepath.IsAbs(in.configDir) || !filepath.IsAbs(in.stateDir) {
		return fail(1, name+"_failed", "HOME is not set to an absolute path. Set it.")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := command(ctx)
	if err == nil {
		return 0
	}
	if lease, ok := errors.AsType[*pairing.Error](err); ok && strings.HasPrefix(lease.Name, "companion_") {
		return fail(1, lease.Name, lease.Detail)
	}
	return fail(1, name+"_failed", err.Error())
}

func directory(variable, fallback string) string {
	root := os.Getenv(variable)
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), fallback)
	}
	return filepath.Join(root, "codex-grok-mcp")
}

func emit(result any) error {
	_, err := fmt.Printf("%s\n", wire.Marshal(result))
	return err
}

// failure is the line that a failed command leaves on stderr.
type failure struct {
	Error  string `json:"error"`
	Detail string `json:"detail"`
}

func fail(status int, name, detail string) int {
	fmt.Fprintf(os.Stderr, "%s\n", wire.Marshal(failure{name, detail}))
	return status
}
