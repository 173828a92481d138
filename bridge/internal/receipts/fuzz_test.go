package receipts

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/wire"
)

// Whatever has become of its files, a store answers in the protocol's terms,
// and an id stays taken for a day after its file was written.
func FuzzDamagedReceiptStillBlocksItsID(f *testing.F) {
	const id = "0a000000-0000-4000-8000-000000000003"
	const at = "2000-01-01T00:00:00Z" // where synctest's clock starts
	const line = "\n" + `{"id":"` + id + `","bot_id":"ada","text_hash":"sha256:hello","at":"` + at + `","status":"accepted"}`
	const unwritable = "1999-12-31T23:00:00-24:00" // Go reads this offset, but will not write it
	for _, edit := range [][2]string{
		{"", ""}, {"}", ""}, {`"at"`, `"ad"`}, {`"status"`, `"statas"`}, {"accepted", "replied"}, {at, unwritable}, {"2000", "1999"},
	} {
		f.Add(strings.Replace(line, edit[0], edit[1], 1), at)
		f.Add(line+strings.Replace(line, edit[0], edit[1], 1), unwritable)
	}
	state := f.TempDir()
	dir := Open(state).dir
	f.Fuzz(func(t *testing.T, content, created string) {
		must(t, errors.Join(os.WriteFile(filepath.Join(dir, id), []byte(content), 0o600), os.WriteFile(filepath.Join(dir, "created"), []byte(created), 0o600)))
		synctest.Test(t, func(t *testing.T) {
			must(t, os.Chtimes(filepath.Join(dir, id), time.Time{}, time.Now()))
			s := Open(state)
			r, found, err := s.Find(id)
			must(t, err)
			if !found {
				t.Fatal("the id is free again")
			}
			if r.Status != wire.OutcomeUnknown && r.Status != wire.Accepted && r.Status != wire.NotDelivered {
				t.Errorf("it was read as %+v", r)
			}
			recent, err := s.Recent(r.BotID, 1)
			must(t, err)
			_, err = json.Marshal(wire.Receipts{Receipts: recent, Since: s.Since()})
			must(t, err)
		})
	})
}

// The ledger is a set that outlives its process. Each byte of steps claims one
// of a few ids, restarts, or ages a marker to either side of the window.
func FuzzReplayAgreesWithASet(f *testing.F) {
	f.Add([]byte{0, 1, 0, 4, 1, 2})
	f.Add([]byte{0, 1, 8, 13, 2, 0, 1, 1})
	ids := []string{wire.NewUUID(), wire.NewUUID(), wire.NewUUID(), wire.NewUUID()}
	f.Fuzz(func(t *testing.T, steps []byte) {
		state, held := t.TempDir(), map[string]bool{}
		ledger := NewReplay(state, "c")
		for i, step := range steps[:min(len(steps), 16)] {
			id := ids[step%4]
			age := func(by time.Duration) {
				must(t, os.Chtimes(filepath.Join(ledger.dir, id), time.Time{}, time.Now().Add(-by)))
			}
			switch action := step / 4 % 4; {
			case action == 0 && held[id]:
				wantRefusal(t, ledger.Claim(id), wire.CodeInvalidResponse, true)
			case action == 0:
				if held[id] = true; ledger.Claim(id) != nil {
					t.Fatalf("step %d: a free id was refused", i)
				}
			case action == 1:
				ledger = NewReplay(state, "c")
			case action == 2 && held[id]:
				age(ReplayWindow / 2)
			case action == 3 && held[id]:
				age(ReplayWindow + time.Second)
				held[id] = false
			}
		}
	})
}
