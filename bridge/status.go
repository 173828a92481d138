package bridge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/routine"
	"codex-grok-mcp/bridge/internal/wire"
)

// The ways in which a Client can reach Bots.
const (
	modeUnpaired = "unpaired"
	modeDirect   = "legacy_direct"
	modeRelay    = "paired_relay"
)

// Status is the state of the bridge. Companion is set when it is connected.
type Status struct {
	State string `json:"state" enum:"not_paired,configured,connected"`
	Mode  string `json:"mode" enum:"unpaired,legacy_direct,paired_relay"`
	// Reason says why a pairing or direct mode that was set up cannot be used.
	Reason string `json:"reason,omitzero"`
	// RoutineBots is the number of routine Bots. They need no companion, so if there
	// are any and the relay can store mail, a missing companion is not an error: State
	// is then "configured".
	RoutineBots int `json:"routine_bot_count,omitzero"`

	Companion *Companion `json:"-"`
}

// Companion is what a connected companion says of itself and its gateway.
type Companion struct {
	wire.Status
	// LinkMode is "classic" if the relay or the companion offers no sessions.
	LinkMode string `json:"link_mode" enum:"session,classic"`
	// RoundTripMS is the time that this request took on an open connection.
	RoundTripMS int64 `json:"round_trip_ms"`
}

// sendsRefused reports whether the gateway refused the companion's latest send.
func (c *Companion) sendsRefused() bool {
	return slices.Contains(c.Capabilities, wire.SendsRefused)
}

// String describes the status for a person.
func (s Status) String() string {
	switch {
	case s.Reason != "":
		return "The Bot tools are disabled. " + s.Reason
	case s.Mode == modeUnpaired:
		return "Not paired with a Grok Bot VM. " +
			"To pair, run `codex-grok-mcp pair --relay-url URL` in a terminal."
	case s.Mode == modeDirect:
		return "Direct mode is configured; the gateway was not contacted."
	case s.Companion == nil:
		return "The relay keeps mail for " + CountBots(s.RoutineBots) + " with a routine. " +
			"No companion is connected, and mail needs none."
	}
	c := s.Companion
	var protocols []string
	for _, version := range c.ProtocolVersions {
		protocols = append(protocols, strconv.Itoa(version))
	}
	text := fmt.Sprintf(
		"Connected through the relay to companion %s in %s mode; round trip %d ms.\n"+
			"Gateway healthy: %t, busy: %t. Bots: %d.\n"+
			"Protocols: %s. Capabilities: %s.",
		c.CompanionVersion, c.LinkMode, c.RoundTripMS,
		c.GatewayHealthy, c.GatewayBusy, c.BotCount,
		strings.Join(protocols, ", "), strings.Join(c.Capabilities, ", "))
	if c.sendsRefused() {
		text += "\nThe latest send failed: " + wire.RefusedSend().Error()
	}
	return text
}

// Status reports how the Client is set up and, if it is paired, asks the companion for
// its state. A missing or damaged pairing is a Status, not an error.
func (c *Client) Status(ctx context.Context) (Status, error) {
	config, err := c.loadConfig()
	if err == errUnpaired {
		return Status{State: "not_paired", Mode: modeUnpaired}, nil
	} else if err != nil {
		return Status{State: "not_paired", Mode: modeUnpaired, Reason: err.Error()}, nil
	}
	if config.direct != nil {
		return Status{State: "configured", Mode: modeDirect}, nil
	}
	status, err := withRoute(ctx, c, func(r route) (Status, error) { return askStatus(ctx, r) })
	routines := len(routine.Names(c.ConfigDir))
	// Mail needs neither a companion nor a WebSocket, which a proxy may block.
	if routines > 0 && err != nil && !isCompanionError(err) {
		status, err = Status{State: "configured", Mode: modeRelay}, c.probeMail(ctx, config.pairing)
	}
	status.RoutineBots = routines
	return status, err
}

func askStatus(ctx context.Context, r route) (Status, error) {
	companion, started := Companion{LinkMode: "classic"}, time.Now()
	if _, ok := r.(sessionRoute); ok {
		companion.LinkMode = "session"
	}
	if err := r.call(ctx, wire.OpStatus, &wire.NoArgs{}, &companion.Status); err != nil {
		return Status{}, err
	}
	companion.RoundTripMS = time.Since(started).Milliseconds()
	for _, op := range []string{wire.OpStatus, wire.OpList, wire.OpRead, wire.OpSend} {
		if !slices.Contains(companion.Capabilities, op) ||
			!slices.Contains(companion.ProtocolVersions, bots.ClassicVersion(op)) {
			return Status{}, wire.Fail(wire.CodeUpgradeRequired,
				"The companion lacks "+op+". Update it.")
		}
	}
	return Status{State: "connected", Mode: modeRelay, Companion: &companion}, nil
}

// Diagnose checks the pairing, the relay, any routine Bots, the companion and the
// gateway, in that order, and calls report for each. found describes the part only if
// err is nil. Diagnose stops at a failure that the later parts depend on, and never
// starts a Bot's run.
func (c *Client) Diagnose(ctx context.Context, report func(part, found string, err error)) {
	config, err := c.loadConfig()
	names := routine.Names(c.ConfigDir)
	if err == errUnpaired && names == nil {
		report("Pairing", "none (needed only for Grok Bots)", nil)
		return
	}
	if config.direct != nil {
		roster, err := c.List(ctx)
		report("Gateway", "direct mode, "+CountBots(roster.BotCount), err)
		return
	}
	if report("Pairing", "valid", err); err != nil {
		return
	}
	if names != nil {
		err = c.probeMail(ctx, config.pairing)
		report("Mail", "the relay accepts this pairing, and can store mail", err)
		for _, name := range names {
			found, err := c.diagnoseRoutine(ctx, name)
			report("Routine "+name, found, err)
		}
	} else {
		err = c.CheckRelay(ctx)
		if report("Relay", "reachable, and accepts this pairing", err); err != nil {
			return
		}
	}
	c.diagnoseCompanion(ctx, names == nil, report)
}

func (c *Client) diagnoseCompanion(
	ctx context.Context, needed bool, report func(part, found string, err error),
) {
	status, err := withRoute(ctx, c, func(r route) (Status, error) { return askStatus(ctx, r) })
	if isCompanionError(err) {
		report("Companion", "online", nil)
		report("Gateway", "", err)
		return
	} else if err != nil && !needed {
		report("Companion", "not connected (routine Bots need none)", nil)
		return
	} else if err != nil {
		report("Companion", "", err)
		return
	}
	version, mode := status.Companion.CompanionVersion, status.Companion.LinkMode
	report("Companion", "online, version "+version+", "+mode+" mode", nil)
	if !status.Companion.GatewayHealthy {
		err = wire.Fail(wire.CodeUnavailable,
			"The gateway calls itself unhealthy. Restart the Grok Bot app.")
	} else if status.Companion.sendsRefused() {
		err = wire.RefusedSend()
	}
	report("Gateway", "healthy, "+CountBots(status.Companion.BotCount), err)
}
