package receipts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	// ReplayWindow is how long a recorded frame can stay fresh: its stamp may
	// be ahead of the clock at first, and behind it later.
	ReplayWindow = 2 * wire.MaxSkewMS * time.Millisecond
	maxMarkers   = 1024
)

// Replay is upstream's ledger of classic sends: one file for each, named by
// its request id. Either companion can take over from the other's files.
type Replay struct {
	mu  sync.Mutex
	dir string
}

// NewReplay returns the ledger of one channel.
func NewReplay(stateDir, channel string) *Replay {
	return &Replay{dir: filepath.Join(stateDir, "replay", "channel-"+channel)}
}

// Claim puts id on disk. It must succeed before the gateway is called, and
// succeeds only once for each id.
func (r *Replay) Claim(id string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	path := filepath.Join(r.dir, id)
	err := r.purge()
	if _, statErr := os.Lstat(path); statErr == nil {
		return &wire.Error{Code: wire.CodeInvalidResponse, MayHaveDelivered: true, Detail: "This request was seen before."}
	}
	if err == nil {
		// There is no temporary file, since upstream refuses a ledger with a stray entry.
		err = writeSynced(path, os.O_CREATE|os.O_EXCL, fmt.Sprintln(time.Now().UnixMilli()))
	}
	if err != nil {
		return wire.Fail(wire.CodeConfigInvalid, "The companion's replay ledger cannot be written ("+private.Cause(err)+"), so nothing was sent. Check its state directory.")
	}
	return nil
}

func (r *Replay) purge() error {
	if err := makeDirs(r.dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return err
	}
	kept := 0
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > ReplayWindow {
			err = os.Remove(filepath.Join(r.dir, entry.Name()))
		} else {
			kept++
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if kept >= maxMarkers {
		return errors.New("the limit of 1024 sends in two minutes is reached")
	}
	return nil
}
