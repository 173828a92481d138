package live

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/ask/internal/model"
)

const (
	recordVersion  = 1
	recordLifetime = 7 * 24 * time.Hour
	// At maxRecords, new sends are refused. Dropping a record early could repeat its message.
	maxRecords = 5000
)

var (
	errStoreUnwritable = model.Fail(model.CodeStateUnwritable,
		"The receipts in the state directory's live-receipts cannot be written. "+
			"Check its permissions and free space.")
	errRecordDamaged = model.Fail(codeReceiptUnreadable,
		"The receipt of that request_id is damaged, or from a newer version. Nothing was sent. "+
			"Read the session to see whether the message is there.")
)

// A record is the stored form of a message's receipt. It holds neither the text nor the answer.
type record struct {
	Version int `json:"version"`
	Receipt
	SessionID string `json:"session_id"`
	Digest    string `json:"digest"`    // of the session, the mode and the text
	LogIndex  int    `json:"log_index"` // the log's length just before it was sent
}

// A store is a private directory of records. The Grok CLI delivers a repeated message again,
// so these records are all that prevents a duplicate.
//
// Each record is a JSON file named DIGEST(request id).DIGEST(session id), so that a listing
// finds it by either id. The file's modification time is that of the send, which orders the
// records and expires them.
//
// The directory itself is the lock. A sender holds it from before it writes the record until
// the leader has the message. Any other holder therefore knows that each record's sender has
// finished or died.
type store string

func storeIn(stateDir string) store { return store(filepath.Join(stateDir, "live-receipts")) }

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

func recordFileName(requestID, sessionID string) string {
	return digest(requestID) + "." + digest(sessionID)
}

func (r record) fileName() string { return recordFileName(r.RequestID, r.SessionID) }

// locked runs work while no other call, in any process, uses the store.
func (st store) locked(ctx context.Context, work func() error) error {
	os.MkdirAll(string(st), 0o700) // if this fails, so does Open
	dir, err := os.Open(string(st))
	if err != nil {
		return errStoreUnwritable
	}
	defer dir.Close()
	deadline := time.Now().Add(3 * callTimeout)
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		switch err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return work()
		case err != unix.EWOULDBLOCK && err != unix.EINTR:
			return errStoreUnwritable
		case time.Now().After(deadline):
			return model.Fail(model.CodeBusy,
				"Another call has held the receipts for 30 seconds. Try again.")
		}
	}
	return ctx.Err()
}

// files returns the store's files whose names match a pattern, newest first.
func (st store) files(pattern string) (files []os.FileInfo, err error) {
	entries, err := os.ReadDir(string(st))
	if err != nil {
		return nil, errStoreUnwritable
	}
	for _, entry := range entries {
		if matches, _ := filepath.Match(pattern, entry.Name()); matches {
			info, err := entry.Info()
			if err != nil {
				return nil, errStoreUnwritable
			}
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files, nil
}

func (st store) read(name string) (r record, err error) {
	data, _ := os.ReadFile(filepath.Join(string(st), name))
	if json.Unmarshal(data, &r) != nil || r.Version != recordVersion || r.fileName() != name {
		return record{}, errRecordDamaged
	}
	return r, nil
}

func (st store) find(requestID string) (r record, found bool, err error) {
	files, err := st.files(digest(requestID) + ".*")
	if len(files) == 0 {
		return record{}, false, err
	}
	r, err = st.read(files[0].Name())
	return r, true, err
}

// recent returns a session's latest records, without any that cannot be read.
func (st store) recent(sessionID string) (records []record, err error) {
	files, err := st.files("*." + digest(sessionID))
	for _, file := range files[:min(len(files), maxListed)] {
		if r, err := st.read(file.Name()); err == nil {
			records = append(records, r)
		}
	}
	return records, err
}

// create removes expired records and writes a new one. It returns once that would survive a
// loss of power.
func (st store) create(r record) error {
	files, err := st.files("*.*")
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file os.FileInfo) bool {
		isExpired := time.Since(file.ModTime()) > recordLifetime
		return isExpired && os.Remove(filepath.Join(string(st), file.Name())) == nil
	})
	if len(files) >= maxRecords {
		return model.Fail(model.CodeBusy, fmt.Sprintf(
			"The limit of %d messages to sessions in 7 days is reached. Nothing was sent.",
			maxRecords))
	}
	path := filepath.Join(string(st), r.fileName())
	if st.write(r) != nil || syncPath(path) != nil || syncPath(string(st)) != nil {
		return errStoreUnwritable
	}
	return nil
}

// write replaces a record atomically, and sets the file's time to that of the send.
func (st store) write(r record) error {
	data, _ := json.Marshal(r) // cannot fail for these types
	staging := filepath.Join(string(st), "staging")
	err := errors.Join(os.WriteFile(staging, data, 0o600), os.Chtimes(staging, r.SentAt, r.SentAt))
	if err != nil {
		return err
	}
	return os.Rename(staging, filepath.Join(string(st), r.fileName()))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// advance stores r, unless the stored record has made as much progress. It reports no error,
// because the state can be worked out again from the session's log.
func (st store) advance(ctx context.Context, r record) {
	st.locked(ctx, func() error {
		old, err := st.read(r.fileName())
		if err == nil && old.progress() < r.progress() {
			return st.write(r)
		}
		return err
	})
}
