// Command demo plays a short story with the real server, relay, inbox and
// companion, against stand-ins for the Grok CLI, a routine and the gateway. All of
// it runs on loopback, in a temporary directory. Run it with `make demo`.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"codex-grok-mcp/tests/internal/harness"
)

const opening = `codex-grok-mcp demo

Real:      the MCP server, the relay, the inbox and the companion, built from this checkout.
Stand-ins: the Grok CLI, a Bot's routine and the gateway. Their answers are scripted.
The demo calls the tools as Codex would. It needs no account, and uses only loopback.
`

func main() { os.Exit(run()) }

func run() int {
	// SIGPIPE is caught so that `make demo | head` cleans up too. It must not end the
	// story, because a stand-in that writes to a closed socket also raises it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	dir, err := os.MkdirTemp("", "codex-grok-demo-")
	if err == nil {
		os.Setenv("TMPDIR", dir) // an interrupted compiler leaves its files behind
		err = play(ctx, os.Stdout, dir, runtime.GOOS == "linux")
		harness.Cleanup()
		if err := os.RemoveAll(dir); err != nil {
			fmt.Fprintln(os.Stderr, "demo:", err)
			return 1
		}
	}
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nInterrupted. Everything is stopped and removed.")
		return 130
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	fmt.Println("\nDone. Everything is stopped and removed.")
	return 0
}

// play tells the story, and stops all that it started.
func play(ctx context.Context, out io.Writer, dir string, withVM bool) error {
	fmt.Fprint(out, opening)
	if !withVM {
		fmt.Fprintln(out, "The inbox and the companion run only on Linux, so the scenes that need them are skipped here.")
	}
	fmt.Fprintln(out, "\nBuilding...")
	s := &stage{ctx: ctx, out: out}
	defer s.close()
	if err := s.open(dir); err != nil {
		return err
	}
	for i, scene := range scenes {
		if err := ctx.Err(); err != nil {
			return err
		}
		fmt.Fprintf(out, "\n%d. %s\n", i+1, scene.title)
		if scene.needsVM && !withVM {
			s.say("Skipped: it needs the VM's programs.")
		} else if err := scene.play(s); err != nil {
			return fmt.Errorf("%s: %w", scene.title, err)
		}
	}
	return nil
}
