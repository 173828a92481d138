// Codex-grok-inbox is the command with which a Grok Bot takes its mail and
// answers it. It runs for a moment in the Bot's VM, talks only to the relay in
// its pairing, and starts no program. It never reads the gateway's token or a
// webhook's key.
//
// A message is shown at most once. messages.go says how, and how an answer is
// sent at most once. The records that ensure both lie beside the executable,
// since only /workspace is sure to survive a rebuilt VM.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/relay/release"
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

// ctx never ends: a run is short, and each request has its own time limit.
var ctx = context.Background()

var errUsage = errors.New("[USAGE]")

func misuse(mistake string) error {
	return fmt.Errorf("%w %s. See `codex-grok-inbox --help`.", errUsage, mistake)
}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, plain.CleanText(err.Error()))
		if errors.Is(err, errUsage) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

// arguments is a command line after its command.
type arguments struct{ words, files, switches []string }

func (a arguments) has(flag string) bool { return slices.Contains(a.switches, flag) }

// parse takes the allowed flags anywhere before "--". Any other argument is a
// word, since a Bot's answer may well start with a dash.
func parse(args, allowed []string) (a arguments, err error) {
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		flag, value, hasValue := strings.Cut(args[0], "=")
		looksLikeFlag := strings.HasPrefix(flag, "--") && !strings.ContainsAny(args[0], " \n")
		switch {
		case looksLikeFlag && !slices.Contains(allowed, flag):
			return a, misuse(fmt.Sprintf("There is no flag %.40q here; text that starts with two dashes goes after --", flag))
		case flag == "--file" && hasValue:
			a.files = append(a.files, value)
		case !slices.Contains(allowed, args[0]):
			a.words = append(a.words, args[0])
		case flag != "--file":
			a.switches = append(a.switches, flag)
		case len(args) == 1:
			return a, misuse("--file needs a path")
		default:
			a.files, args = append(a.files, args[1]), args[1:]
		}
	}
	a.words = append(a.words, args[min(len(args), 1):]...) // those after "--"
	return a, nil
}

func run(args []string) error {
	executable, err := os.Executable()
	if err != nil {
		return errors.New("[CONFIG_INVALID] The program cannot tell where it is installed. Check that /proc is mounted.")
	}
	in := &inbox{executable: executable, hardening: harden.Apply()}
	command, known := map[string]struct {
		run   func(arguments) error
		flags []string
	}{
		"take":    {in.take, []string{"--json"}},
		"reply":   {in.reply, []string{"--file", "--progress", "-"}},
		"connect": {in.connect, []string{"--force"}},
		"status":  {in.status, []string{"--json"}},
		"unpair":  {in.unpair, nil},
		"version": {printVersion, nil}, "--version": {printVersion, nil},
	}[append(args, "")[0]]
	if first := args[:min(len(args), 2)]; slices.Contains(first, "--help") ||
		slices.Contains(first, "-h") || slices.Equal(args, []string{"help"}) {
		return show(usage)
	} else if !known {
		return misuse("The commands are take, reply, connect, status, unpair and version")
	}
	a, err := parse(args[1:], command.flags)
	if err != nil {
		return err
	} else if len(a.words) > 0 && args[0] != "take" && args[0] != "reply" {
		return misuse(args[0] + " takes no such argument") // never quoted: it may be a pair code
	}
	return command.run(a)
}

func show(text string) error {
	if _, err := fmt.Println(strings.TrimSuffix(text, "\n")); err != nil {
		return errors.New("[OUTPUT_FAILED] The result could not be written to stdout.")
	}
	return nil
}

func showJSON(value any) error { return show(string(plain.Marshal(value))) }

func warn(text string) { fmt.Fprintln(os.Stderr, "Warning:", text) }

func printVersion(arguments) error { return showJSON(map[string]string{"version": release.Version}) }

// An inbox is one installed copy of the program, with its directory:
//
//	bridge.json      the pairing, if connect saved one
//	secret           random, and known to nobody else
//	lock             held by whichever run is taking or replying
//	taken/ID.json    a record of each message that has been shown
//	files/ID/        that message's files
type inbox struct {
	executable string
	hardening  harden.Report

	// These are set by open.
	relay  *mail.Client
	secret string
}

func (in *inbox) dir(names ...string) string {
	return filepath.Join(in.executable, "../codex-grok-inbox-data", filepath.Join(names...))
}

func companionDir() string {
	root := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), ".config")
	}
	return filepath.Join("/", root, "codex-grok-mcp")
}

// repairModes makes a tree private again, since a rebuilt VM may restore it as
// 0755. It follows no link. What it cannot repair is refused when it is read.
func repairModes(root string) {
	filepath.WalkDir(root, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			os.Chmod(path, 0o700)
		} else if err == nil && entry.Type().IsRegular() {
			os.Chmod(path, 0o600)
		}
		return nil
	})
}

// loadPairing returns the inbox's own pairing, or else the companion's.
func (in *inbox) loadPairing() (p pairing.Pairing, whose string, err error) {
	repairModes(in.dir())
	if p, err = pairing.Load(in.dir()); err != pairing.ErrUnpaired {
		return p, "own", err
	}
	restrictions := filepath.Join(companionDir(), "restrictions.json")
	repairModes(pairing.Path(companionDir()))
	repairModes(restrictions)
	if p, err = pairing.Load(companionDir()); err == pairing.ErrUnpaired {
		return p, "none", errors.New("[CONFIG_INVALID] This VM is not paired. Its owner must run `codex-grok-inbox connect` in a terminal.")
	} else if err == nil && isRestricted(restrictions) {
		err = errors.New("[NOT_PERMITTED] The companion is restricted, and mail would get round that, so its pairing is not used. To allow mail, the VM's owner can run `codex-grok-inbox connect`.")
	}
	return p, "companion", err
}

// isRestricted is true unless the companion's restrictions are absent, or are
// exactly those of a companion with none.
func isRestricted(path string) bool {
	var saved struct {
		Version      int      `json:"version"`
		ReadOnly     bool     `json:"read_only"`
		Bots         []string `json:"bots"`
		AllowControl bool     `json:"allow_control,omitzero"`
	}
	data, err := private.Read(path, 1<<20)
	isSound := err == nil && plain.UnmarshalExact(data, &saved) == nil && saved.Version == 1
	return !errors.Is(err, os.ErrNotExist) && (!isSound || saved.ReadOnly || saved.Bots != nil)
}

func (in *inbox) connect(a arguments) error {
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

func (in *inbox) status(arguments) error {
	p, whose, err := in.loadPairing()
	status := map[string]any{"version": release.Version, "hardening": in.hardening,
		"directory": in.dir(), "paired": err == nil, "pairing": whose, "relay": "keeps mail"}
	if err == nil {
		err = mail.NewClient(p).Probe(ctx)
	}
	if err != nil {
		status["relay"], status["error"] = "unusable", err.Error()
	}
	return showJSON(status)
}

func (in *inbox) unpair(arguments) error {
	removed, err := pairing.Remove(in.dir())
	if err != nil {
		return err
	} else if _, _, err := in.loadPairing(); err == nil {
		warn("The companion's pairing will be used. To end that too, run `codex-grok-bridge unpair`.")
	}
	return showJSON(map[string]bool{"unpaired": removed})
}
