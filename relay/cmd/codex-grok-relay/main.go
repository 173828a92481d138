// Command codex-grok-relay forwards encrypted messages between Codex workstations and
// their companions, and stores their sealed mail.
//
// Package relay implements the protocol. This command adds what a server on the open
// internet needs around it: the listener, TLS, deadlines, and a limit on connections
// that have not authenticated (see pendingConns). It reads the master token from the
// environment, and never prints that token or a client's address.
package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/relay"
	"codex-grok-mcp/relay/release"
)

const masterVariable = "RELAY_ACCESS_TOKEN"

const usage = `codex-grok-relay forwards encrypted messages between Codex and Grok Bot VMs,
and stores their sealed mail until it is taken.

Usage:
  codex-grok-relay [--listen ADDR] [--tls-cert FILE --tls-key FILE] [--mail-dir DIR]
  codex-grok-relay keygen     print a new master token
  codex-grok-relay version

Options:
  --listen ADDR     HOST:PORT to listen on (default 127.0.0.1:8787)
  --tls-cert FILE   certificate chain, in PEM
  --tls-key FILE    its private key, in PEM
  --mail-dir DIR    where to keep mail, made on first use (default
                    $XDG_STATE_HOME/codex-grok-relay/mail, or else
                    ~/.local/state/codex-grok-relay/mail)

Environment:
  RELAY_ACCESS_TOKEN   the master token (required to serve). Keep it: pairing needs
                       it too, and a new one ends every pairing.

Clients need TLS except on loopback: give a certificate, or use a proxy in front.
Exit status: 0 on success or a clean stop, 1 on failure, 2 on wrong usage.
`

type options struct {
	command                   string // empty to serve
	listen, certFile, keyFile string
	mailDir                   string // empty if there is nowhere to keep mail
}

func main() {
	opts, err := parseArguments(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "codex-grok-relay:", err)
		fmt.Fprintln(os.Stderr, "Run codex-grok-relay --help for usage.")
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "codex-grok-relay:", err)
		os.Exit(1)
	}
}

func parseArguments(args []string) (options, error) {
	var opts options
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&opts.listen, "listen", "127.0.0.1:8787", "")
	flags.StringVar(&opts.certFile, "tls-cert", "", "")
	flags.StringVar(&opts.keyFile, "tls-key", "", "")
	flags.StringVar(&opts.mailDir, "mail-dir", defaultMailDir(), "")
	showVersion := flags.Bool("version", false, "")
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		opts.command, args = args[0], args[1:]
	}
	err := flags.Parse(args)
	_, _, addressErr := net.SplitHostPort(opts.listen)
	// A stray argument is never quoted back: it may be the master.
	switch {
	case errors.Is(err, flag.ErrHelp), opts.command == "help":
		return options{command: "help"}, nil
	case err != nil:
		return opts, errors.New("unknown option or missing value; " +
			"the options are --listen, --tls-cert, --tls-key and --mail-dir")
	case *showVersion:
		return options{command: "version"}, nil
	case opts.command != "" && opts.command != "keygen" && opts.command != "version":
		return opts, errors.New("unknown command; " +
			"the commands are keygen and version, and with none it serves")
	case opts.command != "" && len(args) > 0:
		return opts, fmt.Errorf("%s takes no arguments", opts.command)
	case flags.NArg() > 0:
		return opts, errors.New("unexpected argument after the options")
	case addressErr != nil:
		return opts, errors.New("--listen takes HOST:PORT, such as 127.0.0.1:8787")
	case (opts.certFile == "") != (opts.keyFile == ""):
		return opts, errors.New("--tls-cert and --tls-key must be given together")
	}
	return opts, nil
}

// defaultMailDir returns the mail directory under XDG_STATE_HOME or HOME, or "". It
// ignores a relative path in either, because the mail would seem lost whenever the
// relay was started from another directory.
func defaultMailDir() string {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, _ := os.UserHomeDir()
		if !filepath.IsAbs(home) {
			return ""
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "codex-grok-relay", "mail")
}

func run(opts options) (err error) {
	switch opts.command {
	case "help":
		_, err = fmt.Print(usage)
	case "version":
		_, err = fmt.Println("codex-grok-relay", release.Version)
	case "keygen":
		master := make([]byte, relay.MasterSize)
		rand.Read(master)
		_, err = fmt.Println(base64.RawURLEncoding.EncodeToString(master))
	default:
		err = serve(opts)
	}
	return err
}

// readMaster decodes the master token in the environment.
func readMaster() ([]byte, error) {
	// The value may come from a file to which an editor added a byte order mark.
	text := strings.TrimSpace(strings.TrimPrefix(os.Getenv(masterVariable), "\uFEFF"))
	if text == "" {
		return nil, errors.New(masterVariable + " is not set; " +
			"make a master token with `codex-grok-relay keygen`")
	}
	master, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil || len(master) != relay.MasterSize {
		return nil, errors.New(masterVariable + " is not a master token " +
			"(32 bytes as 43 characters of unpadded base64url); " +
			"make one with `codex-grok-relay keygen`")
	}
	return master, nil
}
