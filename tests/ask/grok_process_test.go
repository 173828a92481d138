package ask

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestNothingOutlivesARun(t *testing.T) {
	t.Parallel()
	for _, ending := range []string{"cancellation", "SIGTERM", "EOF", "SIGKILL"} {
		t.Run(ending, func(t *testing.T) {
			t.Parallel()
			home, _ := grokrig.SignedIn(t)
			// The CLI and its child hold this pipe, so it ends when both are dead.
			if err := syscall.Mkfifo(home.Path("alive"), 0o600); err != nil {
				t.Fatal(err)
			}
			alive, err := os.OpenFile(home.Path("alive"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer alive.Close()
			home.Setenv("GROK_MCP_BIN", home.WriteScript("stubborn", `trap '' TERM
exec 9>`+harness.ShellQuote(home.Path("alive"))+`
sleep 100 &
echo '{"type":"available_commands","tools":[]}'
wait`))
			client := home.Serve(harness.Options{Progress: true})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			go client.Call(ctx, "grok_ask", grokrig.Hello)
			harness.Eventually(t, "the CLI to start", func() bool {
				return slices.ContainsFunc(client.Others(), func(m harness.Message) bool { return strings.Contains(string(m.Params), "waiting for Grok") })
			})

			switch ending {
			case "cancellation":
				cancel()
				harness.Eventually(t, "the directory to go", func() bool { return len(grokrig.RunDirs(home)) == 0 })
			case "SIGTERM":
				client.Process().Signal(syscall.SIGTERM)
				err = client.Wait()
			case "EOF":
				err = client.Close()
			case "SIGKILL":
				client.Process().Kill()
				if client.Wait(); len(grokrig.RunDirs(home)) != 1 {
					t.Fatalf("want one directory to sweep, got %v", grokrig.RunDirs(home))
				}
				home.Setenv("GROK_MCP_BIN", home.Path("bin/grok"))
				check.Text(t, home.Run("ask", "x").Stdout, standin.Greeting)
			}
			if err != nil || len(grokrig.RunDirs(home)) > 0 {
				t.Errorf("ended with %v, leaving %v", err, grokrig.RunDirs(home))
			}
			harness.Eventually(t, "the process group to end", func() bool {
				alive.SetReadDeadline(time.Now().Add(time.Second))
				_, err := alive.Read(make([]byte, 1))
				return err == io.EOF
			})
		})
	}
}

func TestChildEnvironment(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	home.WriteScript("bin/grok", "env >"+harness.ShellQuote(home.Path("env")))
	kept := []string{"LANG=C", "LC_TIME=C", "NO_PROXY=127.0.0.1", "SSL_CERT_FILE=/ca.pem"}
	home.Env = append(home.Env, kept...)
	for _, name := range []string{"XAI_API_KEY", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "GROK_HOME", "NODE_OPTIONS"} {
		home.Setenv(name, "canary")
	}
	home.Run("ask", "x")
	env := "\n" + home.ReadFile("env")
	check.Text(t, env, append(kept, "\nHOME="+home.Path("tmp"), "\nPATH="+home.Path("bin"), "GROK_AUTH_PATH="+home.Path(harness.AuthFile))...)
	if strings.Contains(env, "canary") {
		t.Errorf("the child got %s", env)
	}
}

func TestNativeCLIIsFound(t *testing.T) {
	t.Parallel()
	home, _ := grokrig.SignedIn(t)
	home.Unsetenv("GROK_MCP_BIN")
	home.WriteScript(".grok/bin/grok", home.ReadFile("bin/grok"))
	home.WriteScript("bin/grok", "exit 1 # in the place of npm's shim")
	for _, path := range []string{"", home.Path("bin")} {
		home.Setenv("PATH", path)
		check.Text(t, home.Run("ask", "x").Stdout, standin.Greeting)
	}
}
