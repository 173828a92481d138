package harness

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/tests/internal/standin"
)

// AuthFile is where a user's Grok login lives, inside the home.
const AuthFile = ".grok/auth.json"

// UseGrok starts a model stand-in with the given script, signs the user in to
// it, and sets GROK_MCP_BIN to bin/grok, a wrapper that points the CLI at it.
// The CLI is the real one or Binary(t, StandInGrok).
func (h *Home) UseGrok(cli string, replies ...standin.Reply) *standin.Server {
	h.t.Helper()
	model := standin.New(replies...)
	h.t.Cleanup(model.Close)
	h.WriteFile(AuthFile, string(model.Login(time.Now().Add(24*time.Hour))))
	if err := WriteGrokWrapper(h.Path("bin/grok"), cli, model); err != nil {
		h.t.Fatal(err)
	}
	h.Setenv("GROK_MCP_BIN", h.Path("bin/grok"))
	return model
}

// WriteGrokWrapper writes a script that runs a Grok CLI against the model
// stand-in. It takes a script because the server passes almost none of its
// environment on. Telemetry and updates are left for the caller to turn off.
func WriteGrokWrapper(path, cli string, model *standin.Server) error {
	script := "#!/bin/sh\n"
	for _, variable := range model.CLIEnv() {
		script += "export " + ShellQuote(variable) + "\n"
	}
	return writeFile(path, script+"exec "+ShellQuote(cli)+" \"$@\"\n", 0o700)
}

// ShellQuote makes text one word of an sh command.
func ShellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func writeFile(path, content string, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// A child forked by a parallel test would hold the file open for writing,
	// and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(content), mode)
}
