// Package wire defines what the workstation and the companion say to each other.
// docs/protocol.md is the same in prose.
//
// The workstation sends a Request and the companion answers with one Response. In a
// classic frame, which is upstream's, each operation has a version of its own and exact
// keys throughout. On a session all have SessionVersion, and results may gain keys.
//
// The companion checks each request with Decode and DecodeArgs (args.go), and package
// bots says what each operation does. The workstation checks each result (results.go)
// with package verify.
package wire

import (
	"cmp"
	"encoding/json"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
)

// Limits of the protocol.
const (
	MaxIDChars       = 512
	MaxBots          = 500
	MaxEntries       = 50
	MaxTextBytes     = 16384
	MaxSnapshotBytes = 65536
	MaxUint          = 1<<53 - 1

	// MaxSkewMS is how far a request's stamp may be from the companion's clock.
	MaxSkewMS = 60_000
)

// MaxWait is the longest that a request may ask the companion to wait.
const MaxWait = 30 * time.Minute

// SessionVersion is the "v" of everything on a session.
const SessionVersion = 5

// Operations that a classic frame can carry too.
const (
	OpList   = "list_bots"
	OpSend   = "send_message"
	OpRead   = "read_bot"
	OpStatus = "status"
)

// Operations that need a session.
const (
	OpAsk       = "ask_bot"
	OpCheck     = "check_message"
	OpReceipts  = "list_receipts"
	OpWait      = "wait_for_bot"
	OpAnswer    = "answer_question"
	OpInterrupt = "interrupt_bot"
)

// OpCancel asks the companion to stop work on a request. It has no response.
const OpCancel = "cancel"

// Greeting is the payload of the companion's half of the handshake.
type Greeting struct {
	NowMS int64 `json:"now_ms"`
}

// A Request asks for one operation.
type Request struct {
	V          int             `json:"v"`
	ID         string          `json:"id"`
	IssuedAtMS int64           `json:"issued_at_ms"`
	Op         string          `json:"op"`
	Args       json.RawMessage `json:"args"`
}

func (r *Request) check() bool { return r.V > 0 && plain.ValidUUID(r.ID) && IsUint(&r.IssuedAtMS) }

// A Response has Op and Result, or Error.
type Response struct {
	V      int             `json:"v"`
	ID     string          `json:"id"`
	Op     string          `json:"op,omitzero"`
	OK     bool            `json:"ok"`
	Result json.RawMessage `json:"result,omitzero"`
	Error  *Error          `json:"error,omitzero"`
}

// Answer builds the response to req. A classic one keeps to upstream's fields
// and codes.
func (req Request) Answer(result any, err error) Response {
	if err == nil {
		return Response{V: req.V, ID: req.ID, Op: req.Op, OK: true, Result: plain.Marshal(result)}
	}
	failure := AsError(err)
	if req.V < SessionVersion {
		failure.Detail = ""
		if !IsClassicCode(failure.Code) {
			nearest := map[string]string{CodeBusy: CodeUnavailable, CodeSendsRefused: CodeGatewayRejected}
			failure.Code = cmp.Or(nearest[failure.Code], CodeConfigInvalid)
		}
	}
	return Response{V: req.V, ID: req.ID, Error: failure}
}
