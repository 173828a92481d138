package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

const (
	mailBot   = "accountant"
	mailTask  = "Add these up."
	salesFile = "sales.csv"
	sales     = "north,12\nsouth,30\n"
	mailReply = "The total is attached."
)

func exchangeMail(s *stage) error {
	webhook := routine.Start()
	defer webhook.Close()
	s.say("$ codex-grok-mcp bots add %s", mailBot)
	if err := errors.Join(
		s.rig.InstallInbox(),
		s.rig.AddRoutine(mailBot, webhook.URL, webhook.Key),
		os.WriteFile(filepath.Join(s.repository, salesFile), []byte(sales), 0o600),
	); err != nil {
		return err
	}
	// The run speaks only once it is over, so that its lines stay in order.
	var run []string
	var runErr error
	webhook.OnRun(func(event string) {
		run = append(run, "The webhook got only "+event+", and the Bot ran `codex-grok-inbox take "+mailBot+"`.")
		runErr = s.rig.RunRoutine(mailBot, func(letter harness.Letter) []string {
			run = append(run, fmt.Sprintf("It read %q, with %s.", letter.Text, filepath.Base(letter.Files[0])))
			return []string{mailReply, "--file", addUp(letter.Files[0], s.rig.VM)}
		})
	})
	var outcome struct {
		Status   string
		Messages []struct{ Text string }
		Files    []struct{ Name, Path string }
	}
	err := s.call("grok_ask_bot", harness.Object{"bot_id": mailBot, "message": mailTask, "files": []string{salesFile}}, &outcome)
	if webhook.AwaitRuns(); err != nil || runErr != nil {
		return errors.Join(err, runErr)
	} else if len(outcome.Messages) != 1 || len(outcome.Files) != 1 {
		return fmt.Errorf("the outcome is %+v", outcome)
	}
	total, err := os.ReadFile(outcome.Files[0].Path)
	s.say("%s\nbot:  %s\nfile: %s, which holds %s", strings.Join(run, "\n"), outcome.Messages[0].Text, outcome.Files[0].Name, total)
	return err
}

// addUp is the Bot's work. It returns the path of the result, which reply will
// refuse if it could not be written.
func addUp(csv, dir string) string {
	rows, _ := os.ReadFile(csv)
	total := 0
	for row := range strings.Lines(string(rows)) {
		amount := 0
		fmt.Sscan(row[strings.IndexByte(row, ',')+1:], &amount)
		total += amount
	}
	path := filepath.Join(dir, "total.txt")
	os.WriteFile(path, fmt.Appendln(nil, total), 0o600)
	return path
}
