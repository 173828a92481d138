// Package live lets an MCP client supervise the Grok terminal that the user is
// working in, while the user keeps the keyboard and every permission.
//
// The Grok CLI can run as two processes: a terminal, and a "leader" that holds the sessions
// and listens on a Unix socket. This package is a second client of that leader.
//
// # What to call
//
// [Run] replaces the current process with a Grok terminal. It first starts a keeper, a
// detached process that calls [Keep]. The keeper owns the terminal's private leader and its
// files in the state directory, and removes them however the terminal ends.
//
//	shell ── terminal (was Run) ── keeper ── leader ── the agent's commands
//
// Any process of the same user can then [List] the sessions, [Read] one, [Send] it a
// message, [Answer] its questions and plans, or [Control] it. [Terminals], [Stop],
// [Diagnose] and [Purge] serve the user's own commands.
//
// There is no daemon, so these calls are safe for concurrent use. Each call on a session:
//
//  1. finds the terminal that has the session open (terminal.go);
//  2. connects to its leader (leader.go), and subscribes to the session (session.go);
//  3. acts, and waits until the session shows the effect;
//  4. disconnects.
//
// A session has a stream, which reports events as they happen, and a log, which holds its
// history and lags a little behind (log.go). A turn, or run, is Grok's work on one prompt.
// A follow-up is a message that waits for a turn of its own, and a steer joins the running one.
//
// # Invariants
//
// The leader's socket is undocumented, has no authentication, and gives full authority over
// the session. The limits are therefore all in this package:
//
//   - It touches only a session that is open in a terminal that Run started, and checks
//     that again before each message to the session (session.checkConsent).
//   - It sends only the methods that leader.go lists.
//   - It replies to no request but a question or a plan. Even an error would be taken as
//     the answer to a permission prompt.
//   - A caller's text cannot be a command or attach a file, and a session's text is masked
//     before a caller sees it (text.go).
//   - It delivers no message twice, because a receipt is on disk before the message is sent
//     (store.go).
package live

// Error codes. They are stable, and docs/errors.md explains each.
const (
	codeAnswerMisfit      = "ANSWER_MISFIT"
	codeDecisionClosed    = "DECISION_CLOSED"
	codeNotQueued         = "NOT_QUEUED"
	codeReceiptUnreadable = "RECEIPT_UNREADABLE"
	codeRequestConflict   = "REQUEST_ID_CONFLICT"
	codeSessionBusy       = "SESSION_BUSY"
	codeSessionMoved      = "SESSION_MOVED"
	codeSessionNotFound   = "SESSION_NOT_FOUND"
	codeStaleRun          = "STALE_RUN"
	codeUnconfirmed       = "UNCONFIRMED"
	codeUserOnly          = "USER_ONLY"
	codeLeaderGone        = "LEADER_GONE"
	codeLeaderProtocol    = "LEADER_PROTOCOL"
	codeLiveFailed        = "LIVE_FAILED"
	codeWhichTerminal     = "WHICH_TERMINAL"
)
