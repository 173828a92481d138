// Package channel holds what a relay and its clients agree on: the roles, the
// size limit, the close codes and the bearer that opens a channel.
package channel

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
)

// Role names one end of a channel.
type Role string

const (
	Codex  Role = "codex"  // the workstation
	Bridge Role = "bridge" // the companion in the VM
)

// MaxMessage is the size in bytes of the largest message that a relay forwards.
const MaxMessage = 131072

// WebSocket close codes with a meaning on a channel.
const (
	CloseReplaced        = 4000 // a newer socket took this role
	ClosePeerRejected    = 4400 // the companion could not accept a frame
	ClosePeerUnavailable = 4404 // the other role is absent, or has left
)

// Bearer derives the token that opens one channel, in either role, from the
// relay's decoded master and the channel's id as it appears in the URL.
func Bearer(master []byte, channelID string) string {
	mac := hmac.New(sha256.New, master)
	mac.Write([]byte("codex-grok-mcp-relay:v1\x00" + channelID))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
