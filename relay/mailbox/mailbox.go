// Package mailbox holds what a relay and its clients agree on about mail, which
// the relay stores until its receiver takes it. The relay sees a direction, a
// box, an item's id and its size, and nothing of what the item holds.
// docs/protocol.md has the requests.
package mailbox

import "time"

// A Direction is the way that mail travels. Each has limits of its own.
type Direction string

const (
	ToBot         Direction = "to-bot"
	ToWorkstation Direction = "to-workstation"
)

// Limits on mail. The last two are for each direction of a channel.
const (
	PartSize    = 512 << 10 // of every part of an item but its last
	MaxItemSize = 12 << 20
	MaxItems    = 100
	MaxBytes    = 64 << 20
)

// How long a relay keeps an item in each direction, and holds a listing open.
const (
	MessageLife = 24 * time.Hour
	ReplyLife   = 7 * 24 * time.Hour
	MaxWait     = 25 * time.Second
)

// Header is on a relay's every answer about mail, so that a proxy's error
// page cannot pass for one. Its value is "ok", or the reason for a refusal.
const Header = "Codex-Grok-Mail"

// A Listing is the complete items in one box, oldest first.
type Listing struct {
	// Revision changes whenever an item becomes complete in the box's direction.
	Revision string `json:"revision"`
	Items    []Item `json:"items"`
}

// An Item is one sealed message or reply.
type Item struct {
	ID   string `json:"id"`
	Size int    `json:"size"`
}
