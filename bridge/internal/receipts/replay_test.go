package receipts

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

func wantRefusal(t *testing.T, err error, code string, mayHaveDelivered bool) {
	t.Helper()
	if failure := wire.AsError(err); failure.Code != code || failure.MayHaveDelivered != mayHaveDelivered {
		t.Errorf("got %v, want %s with the delivery flag %t", err, code, mayHaveDelivered)
	}
}

func TestAnIDIsClaimedOnce(t *testing.T) {
	state, id := t.TempDir(), wire.NewUUID()
	ledger := NewReplay(state, "c")
	var claims atomic.Int32
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if ledger.Claim(id) == nil {
				claims.Add(1)
			}
		})
	}
	if group.Wait(); claims.Load() != 1 {
		t.Errorf("%d claims succeeded", claims.Load())
	}
	restarted := NewReplay(state, "c")
	wantRefusal(t, restarted.Claim(id), wire.CodeInvalidResponse, true)
	marker, err := os.ReadFile(filepath.Join(state, "replay", "channel-c", id))
	if !regexp.MustCompile(`^\d{13}\n$`).Match(marker) {
		t.Errorf("upstream's marker is Unix milliseconds; got %q, %v", marker, err)
	}
}

func TestMarkersLastTwoMinutes(t *testing.T) {
	ledger := NewReplay(t.TempDir(), "c")
	young, old := wire.NewUUID(), wire.NewUUID()
	for id, age := range map[string]time.Duration{young: 90 * time.Second, old: 121 * time.Second} {
		if err := errors.Join(ledger.Claim(id), os.Chtimes(filepath.Join(ledger.dir, id), time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	wantRefusal(t, ledger.Claim(young), wire.CodeInvalidResponse, true)
	if _, err := os.Stat(filepath.Join(ledger.dir, old)); !os.IsNotExist(err) {
		t.Errorf("the old marker was kept: %v", err)
	}
}

func TestAFullLedgerRefusesAndForgetsNothing(t *testing.T) {
	ledger, first := NewReplay(t.TempDir(), "c"), wire.NewUUID()
	err := ledger.Claim(first)
	for range maxMarkers - 2 {
		err = errors.Join(err, os.WriteFile(filepath.Join(ledger.dir, wire.NewUUID()), nil, 0o600))
	}
	if err := errors.Join(err, ledger.Claim(wire.NewUUID())); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, ledger.Claim(wire.NewUUID()), wire.CodeConfigInvalid, false)
	wantRefusal(t, ledger.Claim(first), wire.CodeInvalidResponse, true)
}

func TestAnUnusableLedgerRefuses(t *testing.T) {
	state := t.TempDir()
	if err := os.Symlink(t.TempDir(), filepath.Join(state, "replay")); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, NewReplay(state, "c").Claim(wire.NewUUID()), wire.CodeConfigInvalid, false)
}
