package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"reflect"
	"slices"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/companion"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/wire"
)

func probe(ctx context.Context) error {
	g, err := gateway.Discover(os.Getenv)
	if err != nil {
		return err
	}
	health, err := g.Health(ctx)
	if err != nil {
		return err
	}
	roster, err := g.Roster(ctx)
	if err != nil {
		return err
	}
	ids := []string{}
	for _, agent := range roster {
		ids = append(ids, agent.ID)
	}
	slices.SortFunc(ids, wire.CompareIDs)
	return emit(struct {
		Gateway     gateway.Info   `json:"gateway"`
		Health      gateway.Health `json:"health"`
		BotCount    int            `json:"bot_count"`
		Fingerprint string         `json:"roster_fingerprint"`
	}{g.Info(), health, len(ids), wire.Fingerprint(ids)})
}

func (in *invocation) connect(ctx context.Context) error {
	return in.serve(ctx, func() (pairing.Pairing, error) {
		if _, err := os.Lstat(pairing.Path(in.configDir)); err == nil && !in.force {
			return pairing.Pairing{}, errors.New(pairing.ErrPaired.Error() + " To serve it instead, run `codex-grok-bridge start`.")
		}
		return pairing.Prompt(ctx)
	}, func(p pairing.Pairing) error {
		if err := p.Save(in.configDir, in.force); err != nil {
			return err
		}
		return emit(json.RawMessage(`{"paired":true,"mode":"foreground"}`))
	})
}

func (in *invocation) run(ctx context.Context) error {
	return in.serve(ctx, func() (pairing.Pairing, error) {
		p, err := pairing.Load(in.configDir)
		if errors.Is(err, pairing.ErrUnpaired) {
			err = errors.New("This VM is not paired. Run `codex-grok-bridge connect`.")
		}
		return p, err
	}, func(pairing.Pairing) error { return nil })
}

// serve saves the restrictions only once it has a pairing, so that a failed
// command changes none, and before keeping it, so that it is never without them.
func (in *invocation) serve(ctx context.Context, getPairing func() (pairing.Pairing, error), keep func(pairing.Pairing) error) error {
	lease, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer lease.Release()
	restrictions, err := in.restrictions()
	if err != nil {
		return err
	}
	p, err := getPairing()
	if err != nil || ctx.Err() != nil {
		return err
	}
	if saved, err := bots.LoadRestrictions(in.configDir); err != nil || !reflect.DeepEqual(saved, restrictions) {
		if err := restrictions.Save(in.configDir); err != nil {
			return err
		}
	}
	if err := keep(p); err != nil {
		return err
	}
	var out io.Writer = os.Stderr
	if in.toLog {
		if out, err = openLog(in.stateDir); err != nil {
			return err
		}
	}
	companion.Run(ctx, companion.Config{
		Pairing:      p,
		Restrictions: restrictions,
		Hardening:    in.hardening,
		StateDir:     in.stateDir,
		Getenv:       os.Getenv,
		Log:          log.New(out, "", log.LstdFlags|log.LUTC),
	})
	return nil
}

// restrictions are those that this command line would run under.
func (in *invocation) restrictions() (bots.Restrictions, error) {
	if in.reset {
		return in.given, nil
	}
	saved, err := bots.LoadRestrictions(in.configDir)
	if err != nil {
		return saved, err
	}
	return saved.Narrow(in.given)
}

func (in *invocation) unpair(context.Context) error {
	lease, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer lease.Release()
	removed, err := pairing.Remove(in.configDir)
	if err != nil {
		return err
	}
	return emit(map[string]bool{"unpaired": removed})
}
