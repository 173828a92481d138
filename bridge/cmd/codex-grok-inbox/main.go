// Codex-grok-inbox is the command with which a Grok Bot takes its mail and
// answers it. It runs for a moment in the Bot's VM, talks only to the relay in
// its pairing, and starts no program. It never reads the gateway's token or a
// webhook's key.
//
// A message is shown at most once. take.go says how, and reply.go how an answer
// is sent at most once. Their records, in state.go, lie beside the executable,
// since only /workspace is sure to survive a rebuilt VM.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
)

const usage = `codex-grok-inbox takes a Grok Bot's sealed mail from the relay, and answers it.

Usage:
  take NAME [--json]     show the oldest message for the Bot called NAME, once
  reply ID [--file PATH]... [--progress] [TEXT] [-]
                         answer it with TEXT, stdin (-) or both. --progress sends a
                         note before the answer. Repeating it sends no second copy
  connect [--force]      read a pair code from the terminal, and save it
  status                 show the pairing in use, and whether the relay keeps mail
  unpair                 delete the pairing that connect saved
  version

Exit status: 0 done, 1 failed, 2 wrong usage.
`

type usageError string

func (e usageError) Error() string {
	return "[USAGE] " + string(e) + ". See `codex-grok-inbox --help`."
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, plain.CleanText(err.Error()))
		if _, ok := errors.AsType[usageError](err); ok {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

// arguments is a command line after its command.
type arguments struct {
	words, files, switches []string
}

func (a arguments) has(flag string) bool { return slices.Contains(a.switches, flag) }

// parse takes the allowed flags anywhere before "--". Any other argument is a
// word, since a Bot's answer may well start with a dash.
func parse(args, allowed []string) (a arguments, err error) {
	for ; len(args) > 0; args = args[1:] {
		flag, value, hasValue := strings.Cut(args[0], "=")
		switch {
		case args[0] == "--":
			a.words = append(a.words, args[1:]...)
			return a, nil
		case !slices.Contains(allowed, flag) && strings.HasPrefix(flag, "--") && !strings.ContainsAny(args[0], " \n"):
			return a, usageError(fmt.Sprintf("There is no flag %.40q here; text that starts with two dashes goes after --", flag))
		case flag == "--file" && hasValue:
			a.files = append(a.files, value)
		case !slices.Contains(allowed, args[0]):
			a.words = append(a.words, args[0])
		case flag != "--file":
			a.switches = append(a.switches, flag)
		case len(args) == 1:
			return a, usageError("--file needs a path")
		default:
			a.files, args = append(a.files, args[1]), args[1:]
		}
	}
	return a, nil
}

func run(args []string) error {
	executable, err := os.Executable()
	if err != nil {
		return errors.New("[CONFIG_INVALID] The program cannot tell where it is installed. Check that /proc is mounted.")
	}
	in := &inbox{executable: executable, hardening: harden.Apply()}
	command, known := map[string]struct {
		run   func(context.Context, arguments) error
		flags []string
	}{
		"take":    {in.take, []string{"--json"}},
		"reply":   {in.reply, []string{"--file", "--progress", "-"}},
		"connect": {in.connect, []string{"--force"}},
		"status":  {in.status, []string{"--json"}},
		"unpair":  {in.unpair, nil},
		"version": {printVersion, nil}, "--version": {printVersion, nil},
	}[append(args, "")[0]]
	if slices.ContainsFunc(args[:min(len(args), 2)], func(arg string) bool { return arg == "--help" || arg == "-h" }) || len(args) == 1 && args[0] == "help" {
		return show(usage)
	} else if !known {
		return usageError("The commands are take, reply, connect, status, unpair and version")
	}
	a, err := parse(args[1:], command.flags)
	if err != nil {
		return err
	} else if len(a.words) > 0 && args[0] != "take" && args[0] != "reply" { // never quoted: it may be a pair code
		return usageError(args[0] + " takes no such argument")
	}
	return command.run(context.Background(), a)
}

func show(text string) error {
	if _, err := fmt.Println(strings.TrimSuffix(text, "\n")); err != nil {
		return errors.New("[OUTPUT_FAILED] The result could not be written to stdout.")
	}
	return nil
}

func showJSON(value any) error { return show(string(plain.Marshal(value))) }

func warn(text string) { fmt.Fprintln(os.Stderr, "Warning:", text) }

func printVersion(context.Context, arguments) error {
	return showJSON(map[string]string{"version": plain.Version})
}

func (in *inbox) connect(ctx context.Context, a arguments) error {
	if _, err := os.Lstat(pairing.Path(in.dir())); err == nil && !a.has("--force") {
		return pairing.ErrPaired
	}
	p, err := pairing.Prompt(ctx)
	if err != nil {
		return err
	} else if err := p.Save(in.dir(), a.has("--force")); err != nil {
		return err
	} else if err := mail.NewClient(p).Probe(ctx); err != nil {
		warn("The pairing is saved, but does not work yet. " + err.Error())
	}
	return showJSON(map[string]bool{"paired": true})
}

func (in *inbox) status(ctx context.Context, _ arguments) error {
	status := map[string]any{"version": plain.Version, "hardening": in.hardening, "directory": in.dir(), "relay": "keeps mail"}
	p, whose, err := in.loadPairing()
	if status["paired"], status["pairing"] = err == nil, whose; err == nil {
		err = mail.NewClient(p).Probe(ctx)
	}
	if err != nil {
		status["relay"], status["error"] = "unusable", err.Error()
	}
	return showJSON(status)
}

func (in *inbox) unpair(context.Context, arguments) error {
	removed, err := pairing.Remove(in.dir())
	if err != nil {
		return err
	} else if _, _, err := in.loadPairing(); err == nil {
		warn("The companion's pairing will be used. To end that too, run `codex-grok-bridge unpair`.")
	}
	return showJSON(map[string]bool{"unpaired": removed})
}
