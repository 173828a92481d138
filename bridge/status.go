package bridge

import (
	"context"
	"errors"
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
	// RoutineBots counts those that are reached by mail. If there are any, the
	// state without a companion is configured, and the relay keeps mail.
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

func (c *Companion) sendsRefused() bool { return slices.Contains(c.Capabilities, wire.SendsRefused) }

func (s Status) String() string {
	switch {
	case s.Reason != "":
		return "The Bot tools are disabled. " + s.Reason
	case s.Mode == modeUnpaired:
		return "Not paired with a Grok Bot VM. To pair, run `codex-grok-mcp pair --relay-url URL` in a terminal."
	case s.Mode == modeDirect:
		return "Direct mode is configured; the gateway was not contacted."
	case s.Companion == nil:
		return "The relay keeps mail for " + CountBots(s.RoutineBots) + " with a routine. No companion is connected, and mail needs none."
	}
	c := s.Companion
	var protocols []string
	for _, version := range c.ProtocolVersions {
		protocols = append(protocols, strconv.Itoa(version))
	}
	text := fmt.Sprintf("Connected through the relay to companion %s in %s mode; round trip %d ms.\nGateway healthy: %t, busy: %t. Bots: %d.\nProtocols: %s. Capabilities: %s.",
		c.CompanionVersion, c.LinkMode, c.RoundTripMS, c.GatewayHealthy, c.GatewayBusy, c.BotCount, strings.Join(protocols, ", "), strings.Join(c.Capabilities, ", "))
	if c.sendsRefused() {
		text += "\nThe latest send failed: " + wire.RefusedSend().Error()
	}
	return text
}

// Status asks the companion, if there is one.
func (c *Client) Status(ctx context.Context) (Status, error) {
	set, err := c.load()
	if err == errUnpaired {
		return Status{State: "not_paired", Mode: modeUnpaired}, nil
	} else if err != nil {
		return Status{State: "not_paired", Mode: modeUnpaired, Reason: err.Error()}, nil
	}
	if set.direct != nil {
		return Status{State: "configured", Mode: modeDirect}, nil
	}
	status, err := over(ctx, c, func(r route) (Status, error) { return askStatus(ctx, r) })
	routines := len(routine.Names(c.ConfigDir))
	// Mail needs neither a companion nor a WebSocket, which a proxy may block.
	if _, answered := errors.AsType[refusal](err); routines > 0 && err != nil && !answered {
		status, err = Status{State: "configured", Mode: modeRelay}, c.probeMail(ctx, set.pairing)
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
		if !slices.Contains(companion.Capabilities, op) || !slices.Contains(companion.ProtocolVersions, bots.ClassicVersion(op)) {
			return Status{}, wire.Fail(wire.CodeUpgradeRequired, "The companion lacks "+op+". Update it.")
		}
	}
	return Status{State: "connected", Mode: modeRelay, Companion: &companion}, nil
}

// Diagnose checks the pairing, the relay, any routines, the companion and the
// gateway in turn. It stops where the rest cannot work, and starts no run.
func (c *Client) Diagnose(ctx context.Context, report func(part, found string, err error)) {
	set, err := c.load()
	names := routine.Names(c.ConfigDir)
	if err == errUnpaired && names == nil {
		report("Pairing", "none (needed only for Grok Bots)", nil)
		return
	}
	if set.direct != nil {
		roster, err := c.List(ctx)
		report("Gateway", "direct mode, "+CountBots(roster.BotCount), err)
		return
	}
	if report("Pairing", "valid", err); err != nil {
		return
	}
	if names != nil {
		report("Mail", "the relay accepts this pairing, and can store mail", c.probeMail(ctx, set.pairing))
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

func (c *Client) diagnoseCompanion(ctx context.Context, needed bool, report func(part, found string, err error)) {
	status, err := over(ctx, c, func(r route) (Status, error) { return askStatus(ctx, r) })
	if _, answered := errors.AsType[refusal](err); answered {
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
	report("Companion", "online, version "+status.Companion.CompanionVersion+", "+status.Companion.LinkMode+" mode", nil)
	if !status.Companion.GatewayHealthy {
		err = wire.Fail(wire.CodeUnavailable, "The gateway calls itself unhealthy. Restart the Grok Bot app.")
	} else if status.Companion.sendsRefused() {
		err = wire.RefusedSend()
	}
	report("Gateway", "healthy, "+CountBots(status.Companion.BotCount), err)
}
