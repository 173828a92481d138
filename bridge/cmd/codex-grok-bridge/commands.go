package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"slices"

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
	lease, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer lease.Release()
	if _, err := os.Lstat(pairing.Path(in.configDir)); err == nil && !in.force {
		return pairing.ErrPaired
	}
	p, err := promptForPairing(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	if err := p.Save(in.configDir, in.force); err != nil {
		return err
	}
	if err := emit(json.RawMessage(`{"paired":true,"mode":"foreground"}`)); err != nil {
		return err
	}
	return in.serve(ctx)
}

func (in *invocation) run(ctx context.Context) error {
	lease, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer lease.Release()
	return in.serve(ctx)
}

// serve needs the lease.
func (in *invocation) serve(ctx context.Context) error {
	p, err := pairing.Load(in.configDir)
	if errors.Is(err, pairing.ErrUnpaired) {
		return errors.New("This VM is not paired. Run `codex-grok-bridge connect`.")
	} else if err != nil {
		return err
	}
	companion.Run(ctx, companion.Config{
		Pairing:  p,
		StateDir: in.stateDir,
		Getenv:   os.Getenv,
		Log:      log.New(os.Stderr, "", log.LstdFlags|log.LUTC),
	})
	return nil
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
