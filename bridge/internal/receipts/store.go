// Package receipts is the companion's memory of what it has sent, which is what keeps
// a message from being delivered twice. It holds ids, hashes and outcomes, and no text.
//
// An id gets its receipt through Store.Claim, once: either for a send, before the
// gateway is called, or from a check, which retires the id unused. From then on the
// receipt changes only through Store.Advance, and only forward:
//
//	outcome_unknown ──▶ not_delivered ──▶ accepted
//
// A step may be skipped. The last arrow is there because finding a message is proof,
// and not finding it never quite is.
//
// Replay is upstream's simpler ledger for classic frames, which is kept as well so that
// either companion can take over from the other.
package receipts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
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
	retention = 24 * time.Hour
	// maxReceipts applies to sends and to retired ids separately, so that checks cannot use
	// up the room for sends.
	maxReceipts = 10_000
	maxFileSize = 16 << 10

	// SendWindow is how long after a receipt's time its request may leave.
	SendWindow = 5 * time.Second
	// StallLimit is how long after we hang up a gateway may still act on a request that it
	// has not answered. It is an assumption.
	StallLimit = time.Minute
	// maxInFlight adds the 10 s for which we wait for an answer.
	maxInFlight = SendWindow + 10*time.Second + StallLimit
)

// statuses are in the order in which a receipt may pass through them.
var statuses = []string{wire.OutcomeUnknown, wire.NotDelivered, wire.Accepted}

// A Receipt is the record of one id. Its file is named by the id, and is JSON
// lines: the receipt as it was before the gateway was called, then as it was
// after each change. The last valid line wins, unless it would move the status back.
type Receipt struct {
	ID       string    `json:"id"` // as given to the gateway
	BotID    string    `json:"bot_id"`
	TextHash string    `json:"text_hash"` // empty if the id was retired unused
	At       time.Time `json:"at"`
	// AfterSeq and AfterMS are the number and time of the last entry before the send.
	AfterSeq *int64 `json:"after_seq,omitzero"`
	AfterMS  *int64 `json:"after_ms,omitzero"`
	Status   string `json:"status"` // one of statuses
	// Refused means that the gateway takes no sends from inside the VM.
	Refused bool `json:"refused,omitzero"`

	// InFlightUntil is the latest time at which an unanswered request may still reach
	// the gateway, if this process saw the attempt end. Otherwise At gives that time.
	InFlightUntil time.Time `json:"-"`
	// modified is the file's time when it was read. Both that and At must be old for the
	// receipt to expire, so that a damaged date cannot free an id.
	modified time.Time
}

// Retired reports whether the id was asked about before any send used it.
func (r Receipt) Retired() bool { return r.TextHash == "" && r.Status == wire.NotDelivered }

// IsForAnother reports whether r is known to record another message. An empty textHash
// stands for any text. A retired or damaged receipt records none.
func (r Receipt) IsForAnother(botID, textHash string) bool {
	return r.TextHash != "" && (r.BotID != botID || textHash != "" && r.TextHash != textHash)
}

// InFlightFor returns how much longer the request may reach a Bot. Until that is zero or
// less, "not found" proves nothing. A restart of the gateway does not shorten it, since
// the request may be with a service behind the gateway.
func (r Receipt) InFlightFor() time.Duration {
	if r.TextHash == "" { // damaged, so it may have said accepted
		return retention
	}
	return time.Until(cmp.Or(r.InFlightUntil, r.At.Add(maxInFlight)))
}

// A Store holds a day's receipts, whichever pairing or transport they came by.
// The companion's lease makes it the directory's only writer.
type Store struct {
	dir string

	mu      sync.Mutex
	created time.Time
	byID    map[string]Receipt // nil until loaded
}

// Open returns the store in a state directory. If that cannot be used, each
// call says so.
func Open(stateDir string) *Store {
	s := &Store{dir: filepath.Join(stateDir, "receipts", "v1")}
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
	if err := makeDirs(s.dir); err != nil {
		return err
	}
	createdFile := filepath.Join(s.dir, "created")
	data, err := private.Read(createdFile, 64)
	if err != nil || s.created.UnmarshalText(data) != nil || !wire.ValidTime(s.created) {
		s.created = time.Now().UTC()
		if err := private.Replace(createdFile, []byte(s.created.Format(time.RFC3339Nano))); err != nil {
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

// read loads the receipt of an id. It never fails: a damaged receipt reads as
// outcome_unknown, and so still keeps its id from being used again.
func (s *Store) read(id string, modified time.Time) Receipt {
	r := Receipt{ID: id, At: modified, Status: wire.OutcomeUnknown}
	data, _ := private.Read(filepath.Join(s.dir, id), maxFileSize)
	for line := range bytes.Lines(data) {
		var next Receipt
		sound := json.Unmarshal(line, &next) == nil && strings.EqualFold(next.ID, id) &&
			!next.At.IsZero() && wire.ValidTime(next.At)
		// An earlier release could write a step back, which is passed over here.
		if sound && slices.Index(statuses, next.Status) >= slices.Index(statuses, r.Status) {
			r = next
		}
	}
	r.modified = modified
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
	sameKind := func(other Receipt) bool { return other.Retired() == r.Retired() }
	if len(s.byID) >= maxReceipts && len(s.newestFirst(sameKind)) >= maxReceipts {
		return r, false, wire.Fail(wire.CodeReceiptsFull, "The companion holds its limit for 24 hours, of 10000 sends or of 10000 checks of unused ids. Wait for the oldest to expire.")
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

// Advance is the only way to change a receipt. It takes r if its status is further on
// than the stored one, and returns the current receipt. If the write fails, the file
// keeps the earlier status, which is safe.
func (s *Store) Advance(r Receipt) Receipt {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := strings.ToLower(r.ID)
	s.load()
	stored, found := s.byID[id]
	switch {
	case !found: // it has expired, or the directory cannot be read
		return r
	case slices.Index(statuses, r.Status) > slices.Index(statuses, stored.Status):
		stored = r
		s.write(r, os.O_APPEND)
	case r.InFlightUntil.After(stored.InFlightUntil):
		stored.InFlightUntil = r.InFlightUntil
	}
	s.byID[id] = stored
	return stored
}

func (s *Store) write(r Receipt, flag int) error {
	line := "\n" + string(plain.Marshal(r)) // the newline ends any torn line before it
	return writeSynced(filepath.Join(s.dir, strings.ToLower(r.ID)), flag, line)
}

// makeDirs makes a directory and its parent, both private.
func makeDirs(dir string) error {
	return errors.Join(private.MakeDir(filepath.Dir(dir)), private.MakeDir(dir))
}

// writeSynced writes to a private file in place, and returns once that is on disk.
func writeSynced(path string, flag int, text string) error {
	f, err := private.Open(path, os.O_WRONLY|flag)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil && flag&os.O_CREATE != 0 {
		err = private.SyncDir(filepath.Dir(path))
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
	for _, r := range s.newestFirst(func(r Receipt) bool { return r.BotID == botID }) {
		id := strings.ToLower(r.ID)
		recent = append(recent, wire.Receipt{RequestID: id, At: r.At, Status: r.Status})
	}
	return recent[:min(n, len(recent))], err
}

// SendsRefused reports whether the gateway has refused a send outright, and accepted
// none since.
func (s *Store) SendsRefused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.load()
	sends := s.newestFirst(func(r Receipt) bool { return r.Refused || r.Status == wire.Accepted })
	return len(sends) > 0 && sends[0].Refused
}

// newestFirst returns the receipts that keep accepts. The caller holds mu.
func (s *Store) newestFirst(keep func(Receipt) bool) []Receipt {
	all := slices.Collect(maps.Values(s.byID))
	kept := slices.DeleteFunc(all, func(r Receipt) bool { return !keep(r) })
	slices.SortFunc(kept, func(a, b Receipt) int { return b.At.Compare(a.At) })
	return kept
}

func unusable(err error) error {
	return wire.Fail(wire.CodeConfigInvalid, "The companion cannot use its receipts ("+private.Cause(err)+"). Check the disk and its state directory in the VM.")
}
