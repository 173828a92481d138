package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// A stage is everything that the scenes play with.
type stage struct {
	ctx context.Context
	out io.Writer

	// The workstation's codex-grok-mcp, working directory and environment.
	program, repository string
	env                 []string

	rig    *harness.Rig
	model  *standin.Server
	server *harness.Client
}

// open builds and starts all but the companion. Call close even if it fails.
func (s *stage) open(dir string) error {
	binaries := map[string]string{}
	for _, pkg := range []string{harness.Server, harness.Relay, harness.Inbox, harness.Companion, harness.StandInGrok} {
		binary, err := harness.Build(pkg)
		if err := errors.Join(err, s.ctx.Err()); err != nil {
			return err
		}
		binaries[pkg] = binary
	}
	home := filepath.Join(dir, "workstation")
	var err error
	if s.rig, err = harness.OpenRig(home, filepath.Join(dir, "vm"), cast...); err != nil {
		return err
	}

	s.rig.Gateway.SetPersonality(gateway.Full)

	s.model, s.repository = standin.New(), filepath.Join(home, "shop")
	grok, login := filepath.Join(home, "bin", "grok"), filepath.Join(home, harness.AuthFile)
	if err := errors.Join(
		harness.WriteGrokWrapper(grok, binaries[harness.StandInGrok], s.model),
		os.MkdirAll(s.repository, 0o700),
		os.MkdirAll(filepath.Dir(login), 0o700),
		os.WriteFile(login, s.model.Login(time.Now().Add(24*time.Hour)), 0o600),
	); err != nil {
		return err
	}

	s.program = binaries[harness.Server]
	s.env = []string{"HOME=" + home, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH"), "GROK_MCP_BIN=" + grok}
	if s.server, err = harness.Start(s.command(s.program), harness.Options{}); err != nil {
		return err
	}
	_, err = s.server.Open(s.ctx)
	return err
}

func (s *stage) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.repository, s.env
	return cmd
}

// cancelJobs stops an interrupted review, which would outlive the server.
func (s *stage) cancelJobs() {
	var list struct {
		Jobs []struct {
			ID string `json:"job_id"`
		}
	}
	out, _ := s.command(s.program, "jobs", "--json").Output()
	json.Unmarshal(out, &list)
	for _, job := range list.Jobs {
		s.command(s.program, "cancel", job.ID).Run()
	}
}

func (s *stage) close() {
	if s.server != nil {
		s.server.Close()
		s.cancelJobs()
	}
	if s.model != nil {
		s.model.Close()
	}
	if s.rig != nil {
		s.rig.Close()
	}
}

// say prints under the scene's title.
func (s *stage) say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		fmt.Fprintln(s.out, "  ", strings.TrimSuffix(line, "\n"))
	}
}

// call shows a tool call, makes it, and decodes its structured result.
func (s *stage) call(tool string, arguments harness.Object, result any) error {
	shown, err := json.Marshal(arguments)
	if err != nil {
		return err
	}
	s.say("> %s %s", tool, shown)
	reply, err := s.server.Call(s.ctx, tool, arguments)
	if err != nil {
		return err
	} else if reply.IsError {
		return errors.New(reply.Text())
	}
	data, err := json.Marshal(reply.Structured)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, result)
}
