package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/ask/internal/model"
)

// A TerminalStatus describes a supervised terminal to its user.
type TerminalStatus struct {
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	SessionID string    `json:"session_id,omitzero"`
	Directory string    `json:"directory,omitzero"`
	Activity  string    `json:"activity,omitzero"`
	// Problem says why SessionID, Directory and Activity are empty, if they are.
	Problem string `json:"problem,omitzero"`
}

// String describes the terminal in one line that is safe to print.
func (s TerminalStatus) String() string {
	if s.Problem != "" {
		return fmt.Sprintf("pid %d  %s", s.PID, s.Problem)
	}
	dir := strings.ReplaceAll(printable(s.Directory), "\n", " ")
	return fmt.Sprintf("pid %d  %s  %s  %s", s.PID, s.SessionID, s.Activity, dir)
}

// Terminals describes each supervised terminal, oldest first.
func Terminals(ctx context.Context, stateDir string) []TerminalStatus {
	all := []TerminalStatus{}
	for _, t := range terminals(stateDir) {
		all = append(all, t.describe(ctx))
	}
	return all
}

func (t terminal) describe(ctx context.Context) TerminalStatus {
	status := TerminalStatus{PID: t.PID, Started: t.Started}
	var sessions []listedSession
	l, err := dial(ctx, t.Socket)
	if err == nil {
		defer l.close()
		sessions, err = l.residentSessions(ctx)
	}
	id := t.sessionID()
	switch i := slices.IndexFunc(sessions, func(s listedSession) bool { return s.ID == id }); {
	case err != nil:
		status.Problem = err.Error()
	case i < 0:
		status.Problem = "No session can be supervised: " +
			"the terminal has none open yet, or Grok's settings put it in a sandbox. " +
			"If neither is so, quit it and run `codex-grok-mcp live --continue`."
	default:
		status.SessionID = id
		status.Directory, status.Activity = sessions[i].Dir, sessions[i].Activity
	}
	return status
}

// Stop ends the supervision of one terminal, which keeps running, and returns its pid. The
// argument which is that pid or its session's id, and may be empty if there is only one
// terminal. Stop works even if the leader does not respond.
func Stop(stateDir, which string) (pid int, err error) {
	all := terminals(stateDir)
	if len(all) == 0 {
		return 0, model.Fail(codeWhichTerminal,
			"No Grok terminal is supervised, so there is nothing to stop.")
	}
	var choices []string
	for _, t := range all {
		pid, id := strconv.Itoa(t.PID), t.sessionID()
		if which == "" && len(all) == 1 || which != "" && (which == pid || which == id) {
			return t.PID, t.unpublish()
		}
		choices = append(choices, "  "+strings.TrimSpace("pid "+pid+"  "+id))
	}
	return 0, model.Fail(codeWhichTerminal,
		"Nothing was stopped. Name one of these by its pid or its session's id:\n"+
			strings.Join(choices, "\n"))
}

// Diagnose returns a health check of the supervised terminals. It starts no process.
func Diagnose(ctx context.Context, stateDir string) ask.Check {
	check := ask.Check{Name: "Live sessions", Found: "none; `codex-grok-mcp live` starts one"}
	all := Terminals(ctx, stateDir)
	if len(all) > 0 {
		check.Found = fmt.Sprint(len(all), " supervised")
	}
	if i := slices.IndexFunc(all, func(s TerminalStatus) bool { return s.Problem != "" }); i >= 0 {
		check.Warning = all[i].String()
	}
	return check
}
