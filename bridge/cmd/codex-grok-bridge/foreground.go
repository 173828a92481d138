package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/companion"
	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

// probe checks the gateway and counts its Bots, without the relay.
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

// serve is connect and run, which differ in where the pairing comes from. It
// saves the restrictions after it has a pairing, so that a failed command
// changes none, and before it saves a new one, which is then never without them.
func (in *invocation) serve(ctx context.Context) error {
	release, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer release()
	restrictions, err := in.restrictions()
	if err != nil {
		return err
	}
	p, err := in.readPairing(ctx)
	if err != nil || ctx.Err() != nil {
		return err
	}
	saved, err := bots.LoadRestrictions(in.configDir)
	if err != nil || !reflect.DeepEqual(saved, restrictions) {
		if err := restrictions.Save(in.configDir); err != nil {
			return err
		}
	}
	if in.name == "connect" {
		if err := p.Save(in.configDir, in.force); err != nil {
			return err
		}
		if err := emit(json.RawMessage(`{"paired":true,"mode":"foreground"}`)); err != nil {
			return err
		}
	}
	logger := log.New(os.Stderr, "", log.LstdFlags|log.LUTC)
	if in.toLog {
		file := logFile(logPath(in.stateDir))
		if err := cmp.Or(private.MakeDir(in.stateDir), file.open()); err != nil {
			return fmt.Errorf("%s cannot be written (%s). Correct or remove it.", file, private.Cause(err))
		}
		logger.SetOutput(file)
	}
	companion.Run(ctx, companion.Config{
		Pairing:      p,
		Restrictions: restrictions,
		Hardening:    in.hardening,
		StateDir:     in.stateDir,
		Getenv:       os.Getenv,
		Log:          logger,
	})
	return nil
}

// readPairing prompts for connect's pairing, or loads run's.
func (in *invocation) readPairing(ctx context.Context) (pairing.Pairing, error) {
	if in.name == "run" {
		p, err := pairing.Load(in.configDir)
		if errors.Is(err, pairing.ErrUnpaired) {
			err = errors.New("This VM is not paired. Run `codex-grok-bridge connect`.")
		}
		return p, err
	}
	if _, err := os.Lstat(pairing.Path(in.configDir)); err == nil && !in.force {
		return pairing.Pairing{}, fmt.Errorf("%w To serve it instead, run `codex-grok-bridge start`.", pairing.ErrPaired)
	}
	return pairing.Prompt(ctx)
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

// unpair takes the lease, so that it cannot delete a pairing that is being served.
func (in *invocation) unpair(context.Context) error {
	release, err := companion.TakeLease(in.configDir)
	if err != nil {
		return err
	}
	defer release()
	removed, err := pairing.Remove(in.configDir)
	if err != nil {
		return err
	}
	return emit(map[string]bool{"unpaired": removed})
}

const maxLogBytes = 256 << 10

// logFile is the path of the log. The file is stderr for a companion in the
// background, so a crash lands in it too. When full it becomes
// companion.log.1, replacing the one before.
type logFile string

func logPath(stateDir string) string { return filepath.Join(stateDir, "companion.log") }

// open makes the file this process's stderr.
func (l logFile) open() error {
	f, err := private.Open(string(l), os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Dup2(int(f.Fd()), unix.Stderr)
}

func (l logFile) Write(line []byte) (int, error) {
	if info, err := os.Stderr.Stat(); err == nil && info.Size()+int64(len(line)) > maxLogBytes {
		if os.Rename(string(l), string(l)+".1") != nil {
			os.Truncate(string(l), 0) // the cap matters more than the history
		}
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	return os.Stderr.Write(line)
}
