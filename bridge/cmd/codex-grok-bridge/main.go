// Codex-grok-bridge is the companion: it runs inside the Grok Bot VM, beside
// the gateway, and answers a paired workstation through the relay. The
// gateway's token goes nowhere but to the gateway.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
)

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
		reported := asFailure(err)
		fmt.Fprintf(os.Stderr, "%s\n", plain.Marshal(reported))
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

func directory(variable, fallback string) string {
	root := os.Getenv(variable)
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), fallback)
	}
	return filepath.Join(root, "codex-grok-mcp")
}

func version(context.Context) error { return emit(map[string]string{"version": plain.Version}) }

func emit(result any) error {
	_, err := fmt.Printf("%s\n", plain.Marshal(result))
	return err
}

const badUsage = "unsupported_command"

// failure is the line that a failed command leaves on stderr.
type failure struct {
	Name   string `json:"error"`
	Detail string `json:"detail"`
}

func (f failure) Error() string { return f.Detail }

// asFailure names an error after the command, unless it is about the usage or
// the lease, or comes from the child of start.
func asFailure(err error) failure {
	if lease, ok := errors.AsType[*pairing.Error](err); ok && strings.HasPrefix(lease.Name, "companion_") {
		return failure{lease.Name, lease.Detail}
	}
	if reported, ok := errors.AsType[failure](err); ok {
		return reported
	}
	return failure{os.Args[1] + "_failed", err.Error()}
}
