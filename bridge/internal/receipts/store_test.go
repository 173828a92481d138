package receipts

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

func sending(id string) Receipt {
	return Receipt{ID: id, BotID: "ada", TextHash: "sha256:hello", Status: wire.OutcomeUnknown}
}

func retiring(id string) Receipt { return Receipt{ID: id, BotID: "ada", Status: wire.NotDelivered} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantClaim(t *testing.T, s *Store, r Receipt, wantMine bool) Receipt {
	t.Helper()
	holder, mine, err := s.Claim(r)
	if err != nil || mine != wantMine {
		t.Fatalf("the claim gave %t, %v; want %t", mine, err, wantMine)
	}
	return holder
}

func advance(s *Store, r Receipt, status string) Receipt {
	r.Status = status
	return s.Advance(r)
}

func wantSince(t *testing.T, s *Store, want time.Time) {
	t.Helper()
	if got := s.Since(); !got.Equal(want) {
		t.Errorf("the store vouches since %v, want %v", got, want)
	}
}

func TestAReceiptSurvivesARestart(t *testing.T) {
	for _, status := range []string{wire.OutcomeUnknown, wire.Accepted, wire.NotDelivered} {
		state, sent := t.TempDir(), sending(strings.ToUpper(wire.NewUUID()))
		sent.AfterSeq = new(int64(0))
		s := Open(state)
		sent = advance(s, wantClaim(t, s, sent, true), status)

		got := wantClaim(t, Open(state), retiring(strings.ToLower(sent.ID)), false)
		if string(plain.Marshal(got)) != string(plain.Marshal(sent)) || got.Status != status || got.Retired() {
			t.Errorf("got %+v, want %+v", got, sent)
		}
		if got.InFlightFor() <= StallLimit {
			t.Error("the last process's request may still be on its way")
		}
	}
}

func TestAReceiptMovesOnlyForward(t *testing.T) {
	for i, first := range statuses {
		for j, second := range statuses {
			state, want := t.TempDir(), statuses[max(i, j)]
			s := Open(state)
			stale := wantClaim(t, s, sending(wire.NewUUID()), true)
			advance(s, stale, first)
			got := advance(s, stale, second)
			// An earlier release wrote every status that it was given.
			stale.Status = second
			must(t, s.write(stale, os.O_APPEND))
			if reread := wantClaim(t, Open(state), stale, false); got.Status != want || reread.Status != want {
				t.Errorf("%s, then %s, gives %s, and %s after a restart", first, second, got.Status, reread.Status)
			}
		}
	}
}

func TestARequestIsInFlightUntilItCannotArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state, r := t.TempDir(), sending(wire.NewUUID())
		wantClaim(t, Open(state), r, true)
		time.Sleep(74 * time.Second)
		r = wantClaim(t, Open(state), r, false)
		if left := r.InFlightFor(); left != time.Second {
			t.Errorf("it is in flight for %v more", left)
		}
		if r.TextHash = ""; r.InFlightFor() < time.Hour {
			t.Error("a damaged receipt can be called undelivered")
		}
	})
}

func TestAnIDIsSentOrRetiredButNotBoth(t *testing.T) {
	state := t.TempDir()
	s := Open(state)
	for i := range 20 {
		id := wire.NewUUID()
		rivals := []Receipt{sending(id), retiring(id), sending(strings.ToUpper(id)), retiring(id)}
		holders, winners := make([]Receipt, len(rivals)), make(chan Receipt, len(rivals))
		var group sync.WaitGroup
		for j := range rivals {
			group.Go(func() {
				rival := rivals[(i+j)%len(rivals)]
				holder, mine, err := s.Claim(rival)
				if holders[j] = holder; err != nil {
					t.Error(err)
				} else if mine {
					winners <- rival
				}
			})
		}
		if group.Wait(); len(winners) != 1 {
			t.Fatalf("%d claims succeeded", len(winners))
		}
		winner := <-winners
		for _, holder := range append(holders, wantClaim(t, Open(state), sending(id), false)) {
			if holder.ID != winner.ID || holder.Retired() != winner.Retired() {
				t.Fatalf("the id went to %+v, but a rival was shown %+v", winner, holder)
			}
		}
	}
}

func TestAReceiptWrittenByAnotherStoreIsNotReplaced(t *testing.T) {
	state, id := t.TempDir(), wire.NewUUID()
	late := Open(state)
	wantClaim(t, Open(state), retiring(id), true)
	if _, mine, _ := late.Claim(sending(id)); mine {
		t.Fatal("a retired id was claimed")
	}
	if holder := wantClaim(t, late, sending(id), false); !holder.Retired() {
		t.Errorf("the id is held by %+v", holder)
	}
}

func TestReceiptsLastADay(t *testing.T) {
	for _, restart := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			state, old, young := t.TempDir(), wire.NewUUID(), wire.NewUUID()
			s := Open(state)
			first := wantClaim(t, s, sending(old), true)
			time.Sleep(time.Hour)
			advance(s, first, wire.Accepted) // which does not renew At
			// After a restart the file must be old too, and its time came from the real clock.
			must(t, os.Chtimes(filepath.Join(s.dir, old), time.Time{}, first.At))
			wantClaim(t, s, retiring(young), true)
			time.Sleep(23 * time.Hour)
			wantClaim(t, s, sending(old), false)

			if time.Sleep(time.Second); restart {
				s = Open(state)
			}
			wantClaim(t, s, sending(young), false)
			if _, err := os.Stat(filepath.Join(s.dir, old)); !os.IsNotExist(err) {
				t.Errorf("the expired file was kept: %v", err)
			}
			if !s.Since().After(first.At) {
				t.Error("the store vouches for a time that it has forgotten")
			}
			wantClaim(t, s, sending(old), true)
		})
	}
}

func TestAFullStoreRefusesAndEvictsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, first := Open(t.TempDir()), wire.NewUUID()
		wantClaim(t, s, sending(first), true)
		time.Sleep(time.Hour)
		for range maxReceipts - 2 { // in memory only, to spare the disk as many syncs
			s.byID[wire.NewUUID()] = Receipt{At: time.Now()}
		}
		wantClaim(t, s, sending(wire.NewUUID()), true)

		refused := wire.NewUUID()
		_, _, err := s.Claim(sending(refused))
		wantRefusal(t, err, wire.CodeReceiptsFull, false)
		wantClaim(t, s, retiring(wire.NewUUID()), true) // which has a limit of its own
		wantClaim(t, s, sending(first), false)

		time.Sleep(23*time.Hour + time.Second)
		wantClaim(t, s, sending(refused), true)
		_, _, err = s.Claim(sending(wire.NewUUID()))
		wantRefusal(t, err, wire.CodeReceiptsFull, false)
	})
}

// A crash can leave any prefix of a file, down to none of it.
func TestATornReceiptBlocksItsIDAndClaimsNothing(t *testing.T) {
	state, id := t.TempDir(), wire.NewUUID()
	s := Open(state)
	path, claimed := filepath.Join(s.dir, id), wantClaim(t, s, sending(id), true)
	intent, err := os.ReadFile(path)
	must(t, err)
	advance(s, claimed, wire.Accepted)
	whole, err := os.ReadFile(path)
	must(t, err)

	for length := range whole {
		must(t, os.WriteFile(path, whole[:length], 0o600))
		s := Open(state)
		r := wantClaim(t, s, retiring(id), false)
		if r.Status != wire.OutcomeUnknown || (r.TextHash != "") != (length >= len(intent)) {
			t.Fatalf("%q was read as %+v", whole[:length], r)
		}
		if length%50 != 0 {
			continue
		}
		advance(s, r, wire.Accepted)
		if r := wantClaim(t, Open(state), retiring(id), false); r.Status != wire.Accepted {
			t.Fatalf("an outcome written after %q was read as %+v", whole[:length], r)
		}
	}
}

func TestADamagedReceiptBlocksItsIDForADay(t *testing.T) {
	id := wire.NewUUID()
	retired := string(plain.Marshal(retiring(id)))
	for name, file := range map[string]struct {
		content string
		mode    os.FileMode
	}{
		"empty":       {"", 0o600},
		"zeroed":      {strings.Repeat("\x00", 200), 0o600},
		"another id":  {string(plain.Marshal(retiring(wire.NewUUID()))), 0o600},
		"too long":    {retired + strings.Repeat("\n", maxFileSize), 0o600},
		"not private": {retired, 0o666},
	} {
		t.Run(name, func(t *testing.T) {
			state := t.TempDir()
			path := filepath.Join(Open(state).dir, id)
			must(t, os.WriteFile(path, []byte(file.content), 0o600))
			must(t, os.Chmod(path, file.mode))
			if r := wantClaim(t, Open(state), sending(id), false); r.Status != wire.OutcomeUnknown {
				t.Errorf("it was read as %+v", r)
			}
			must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-25*time.Hour)))
			wantClaim(t, Open(state), sending(id), true)
		})
	}
}

func TestSinceIsTheLaterOfCreationAndADayAgo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		state, created := t.TempDir(), time.Now()
		s := Open(state)
		time.Sleep(23 * time.Hour)
		wantSince(t, s, created)
		wantSince(t, Open(state), created)
		time.Sleep(3 * time.Hour)
		wantSince(t, s, created.Add(2*time.Hour))

		must(t, os.WriteFile(filepath.Join(s.dir, "created"), nil, 0o600))
		wantSince(t, Open(state), time.Now())
	})
}

func TestAStoreThatWasDeletedVouchesOnlyFromThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, id := Open(t.TempDir()), wire.NewUUID()
		time.Sleep(time.Hour)
		must(t, os.RemoveAll(s.dir))
		_, _, err := s.Claim(sending(id))
		wantRefusal(t, err, wire.CodeConfigInvalid, false)
		wantClaim(t, s, sending(id), true)
		wantSince(t, s, time.Now())
	})
}

func TestAnUnusableStoreRefusesUntilItIsMended(t *testing.T) {
	for name, obstruct := range map[string]func(path string) error{
		"a file":    func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"a symlink": func(path string) error { return os.Symlink(t.TempDir(), path) },
	} {
		t.Run(name, func(t *testing.T) {
			state, id := t.TempDir(), wire.NewUUID()
			must(t, obstruct(filepath.Join(state, "receipts")))
			s := Open(state)
			_, mine, claimErr := s.Claim(sending(id))
			_, found, findErr := s.Find(id)
			_, listErr := s.Recent("ada", 1)
			for _, err := range []error{claimErr, findErr, listErr} {
				if mine || found || err == nil || strings.Contains(err.Error(), state) {
					t.Fatalf("got %t, %t, %v; want an error without the path", mine, found, err)
				}
				wantRefusal(t, err, wire.CodeConfigInvalid, false)
			}
			must(t, os.Remove(filepath.Join(state, "receipts")))
			wantClaim(t, s, sending(id), true)
		})
	}
}

func TestRecentIsOneBotsNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := Open(t.TempDir())
		var sent []wire.Receipt
		for _, botID := range []string{"ada", "ada", "bo", "ada", "bo"} {
			time.Sleep(time.Second)
			r := sending(wire.NewUUID())
			r.BotID = botID
			r = advance(s, wantClaim(t, s, r, true), wire.Accepted)
			sent = append(sent, wire.Receipt{RequestID: r.ID, At: r.At, Status: wire.Accepted})
		}
		if got, err := s.Recent("ada", 2); err != nil || !slices.Equal(got, []wire.Receipt{sent[3], sent[1]}) {
			t.Errorf("got %v, %v from %v", got, err, sent)
		}
	})
}
