// Package receipts is the companion's memory of what it has sent, which is
// what keeps a message from being delivered twice. It holds no text.
package receipts

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	retention   = 24 * time.Hour
	maxReceipts = 10_000
	maxFileSize = 16 << 10
)

// A Receipt is the record of one id. Its file is named by the id, and is JSON
// lines: the receipt as it was before the gateway was called, then as it was
// after each change. The last whole line holds.
type Receipt struct {
	ID       string    `json:"id"` // as given to the gateway
	BotID    string    `json:"bot_id"`
	TextHash string    `json:"text_hash"` // empty if the id was retired unused
	At       time.Time `json:"at"`
	// AfterSeq is the transcript's last sequence number before the send, if known.
	AfterSeq *int64 `json:"after_seq,omitzero"`
	Status   string `json:"status"` // wire.OutcomeUnknown, Accepted or NotDelivered

	// Settled is when a request that this process, or the one before it, left
	// unanswered can last have been on its way.
	Settled time.Time `json:"-"`
	// modified is its file's time when read. Both that and At must be old for it
	// to expire, so that a damaged date cannot free an id.
	modified time.Time
}

// Retired reports whether the id was asked about before any send used it.
func (r Receipt) Retired() bool { return r.TextHash == "" && r.Status == wire.NotDelivered }

// sound is false for a damaged line that is still JSON.
func (r Receipt) sound() bool {
	return !r.At.IsZero() && wire.ValidTime(r.At) && slices.Contains([]string{wire.OutcomeUnknown, wire.Accepted, wire.NotDelivered}, r.Status)
}

// A Store holds a day's receipts, whichever pairing or transport they came by.
// The companion's lease makes it the directory's only writer.
type Store struct {
	dir    string
	opened time.Time

	mu      sync.Mutex
	created time.Time
	byID    map[string]Receipt // nil until loaded
}

// Open returns the store in a state directory. If that cannot be used, each
// call says so.
func Open(stateDir string) *Store {
	s := &Store{dir: filepath.Join(stateDir, "receipts", "v1"), opened: time.Now()}
	s.load() // now, so that Since is earlier than any request
	return s
}

// load reads the directory once, and drops what has expired. The caller holds mu.
func (s *Store) load() error {
	if s.byID == nil {
		if err := s.readAll(); err != nil {
			return unusable(err)
		}
	}
	maps.DeleteFunc(s.byID, func(id string, r Receipt) bool {
		if time.Since(r.At) <= retention || time.Since(r.modified) <= retention {
			return false
		}
		_, err := private.Remove(filepath.Join(s.dir, id))
		return err == nil
	})
	return nil
}

func (s *Store) readAll() error {
	if err := errors.Join(private.MakeDir(filepath.Dir(s.dir)), private.MakeDir(s.dir)); err != nil {
		return err
	}
	birth := filepath.Join(s.dir, "created")
	if data, err := private.Read(birth, 64); err != nil || s.created.UnmarshalText(data) != nil || !wire.ValidTime(s.created) {
		s.created = time.Now().UTC()
		if err := private.Replace(birth, []byte(s.created.Format(time.RFC3339Nano))); err != nil {
			return err
		}
	}
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	s.byID = map[string]Receipt{}
	for _, file := range files {
		if info, err := file.Info(); err == nil && plain.ValidUUID(file.Name()) {
			s.byID[file.Name()] = s.read(file.Name(), info.ModTime())
		}
	}
	return nil
}

// read never fails: a damaged receipt still blocks its id, and claims nothing.
func (s *Store) read(id string, modified time.Time) Receipt {
	r := Receipt{ID: id, At: modified, Status: wire.OutcomeUnknown}
	data, _ := private.Read(filepath.Join(s.dir, id), maxFileSize)
	for line := range bytes.Lines(data) {
		var next Receipt
		if json.Unmarshal(line, &next) == nil && strings.EqualFold(next.ID, id) && next.sound() {
			r = next
		}
	}
	r.Settled, r.modified = s.opened, modified
	return r
}

// Find returns the receipt of an id, if there is one.
func (s *Store) Find(id string) (_ Receipt, found bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.load()
	r, found := s.byID[strings.ToLower(id)]
	return r, found, err
}

// Claim puts r on disk unless its id is taken, and returns the receipt that
// holds the id. Recording a send and retiring an id are both this one step, so
// only one of them can ever happen.
func (s *Store) Claim(r Receipt) (_ Receipt, mine bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := strings.ToLower(r.ID)
	if err := s.load(); err != nil {
		return r, false, err
	}
	if earlier, taken := s.byID[id]; taken {
		return earlier, false, nil
	}
	if len(s.byID) >= maxReceipts {
		return r, false, wire.Fail(wire.CodeReceiptsFull, "The companion holds its limit of 10000 receipts from the last 24 hours. Wait for the oldest to expire.")
	}
	r.At = time.Now().UTC()
	if err := s.write(r, os.O_CREATE|os.O_EXCL); err != nil {
		if !errors.Is(err, os.ErrExist) {
			private.Remove(filepath.Join(s.dir, id)) // nothing was sent, so the id stays free
		}
		s.byID = nil // the directory may have been changed under us
		return r, false, unusable(err)
	}
	s.byID[id] = r
	return r, true, nil
}

// Settle records an outcome. If the disk refuses it, the receipt there stays
// unknown, which is safe.
func (s *Store) Settle(r Receipt, status string) Receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed := r.Status != status
	r.Status = status
	if r.Settled.Before(time.Now()) {
		r.Settled = time.Now()
	}
	if changed {
		s.write(r, os.O_APPEND)
	}
	if s.byID != nil {
		s.byID[strings.ToLower(r.ID)] = r
	}
	return r
}

func (s *Store) write(r Receipt, flag int) error {
	f, err := private.Open(filepath.Join(s.dir, strings.ToLower(r.ID)), os.O_WRONLY|flag)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "\n%s", plain.Marshal(r)) // the newline ends any torn line
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil && flag&os.O_CREATE != 0 {
		err = private.SyncDir(s.dir)
	}
	return err
}

// Since is the time from which the store is complete.
func (s *Store) Since() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if horizon := time.Now().UTC().Add(-retention); horizon.After(s.created) {
		return horizon
	}
	return s.created
}

// Recent returns the last n receipts of one Bot, newest first.
func (s *Store) Recent(botID string, n int) ([]wire.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.load()
	recent := []wire.Receipt{}
	for id, r := range s.byID {
		if r.BotID == botID {
			recent = append(recent, wire.Receipt{RequestID: id, At: r.At, Status: r.Status})
		}
	}
	slices.SortFunc(recent, func(a, b wire.Receipt) int { return b.At.Compare(a.At) })
	return recent[:min(n, len(recent))], err
}

func unusable(err error) error {
	return wire.Fail(wire.CodeConfigInvalid, "The companion cannot use its receipts ("+private.Cause(err)+"). Check the disk and its state directory in the VM.")
}
