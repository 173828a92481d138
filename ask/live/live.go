// Package live lets an MCP client supervise the Grok terminal that the user is
// working in, while the user keeps the keyboard and every permission.
//
// The Grok CLI can run as a terminal and a "leader" that holds its sessions and
// listens on a Unix socket. The socket is undocumented, has no authentication, and
// gives full authority, so this package is built around what it must never do:
//
//   - It touches only a session that Run started, and that its terminal has open.
//     terminal.go has the record that says so.
//   - It sends only the methods that leader.go lists, and answers no request but a
//     question or a plan. Even an error would be taken as the answer to a
//     permission prompt.
//   - No text from a caller can be a command or attach a file, and none from a
//     session reaches a caller unmasked. text.go has both gates.
//   - It delivers no message twice. store.go has the records that prevent it.
//
// There is no daemon: each call connects, does its work and disconnects.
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
)
