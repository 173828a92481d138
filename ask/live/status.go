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

const codeWhichTerminal = "WHICH_TERMINAL"

// A TerminalStatus describes a supervised terminal to its user.
type TerminalStatus struct {
	PID       int       `json:"pid"`
	Started   time.Time `json:"started"`
	SessionID string    `json:"session_id,omitzero"`
	Directory string    `json:"directory,omitzero"`
	Activity  string    `json:"activity,omitzero"`
	// Problem says why the three above are missing.
	Problem string `json:"problem,omitzero"`
}

func (s TerminalStatus) String() string {
	if s.Problem != "" {
		return fmt.Sprintf("pid %d  %s", s.PID, s.Problem)
	}
	return fmt.Sprintf("pid %d  %s  %s  %s", s.PID, s.SessionID, s.Activity, strings.ReplaceAll(printable(s.Directory), "\n", " "))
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
		status.Problem = "No session can be supervised: the terminal has none open yet, or Grok's settings put it in a sandbox."
	default:
		status.SessionID, status.Directory, status.Activity = id, sessions[i].Dir, sessions[i].Activity
	}
	return status
}

// Stop ends the supervision of one terminal, and returns its pid. which is that pid
// or its session's id, or "" for the only terminal. It needs no working leader.
func Stop(stateDir, which string) (pid int, err error) {
	all := terminals(stateDir)
	if len(all) == 0 {
		return 0, model.Fail(codeWhichTerminal, "No Grok terminal is supervised, so there is nothing to stop.")
	}
	var choices []string
	for _, t := range all {
		pid, id := strconv.Itoa(t.PID), t.sessionID()
		if which == "" && len(all) == 1 || which != "" && (which == pid || which == id) {
			return t.PID, t.unpublish()
		}
		choices = append(choices, "  "+strings.TrimSpace("pid "+pid+"  "+id))
	}
	return 0, model.Fail(codeWhichTerminal, "Nothing was stopped. Name one of these by its pid or its session's id:\n"+strings.Join(choices, "\n"))
}

// Diagnose reports on the supervised terminals. It starts nothing.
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
