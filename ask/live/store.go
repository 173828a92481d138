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
	// maxRecords stops further sends, since forgetting a record early could repeat one.
	maxRecords = 5000
)

var (
	errStoreUnwritable = model.Fail(model.CodeStateUnwritable, "The receipts in the state directory's live-receipts cannot be written. Check its permissions and free space.")
	errRecordDamaged   = model.Fail(codeReceiptUnreadable, "The receipt of that request_id is damaged, or from a newer version. Nothing was sent. Read the session to see whether the message is there.")
)

// A record is what is kept of a message: never its text, nor its answer.
type record struct {
	Version int `json:"version"`
	Receipt
	SessionID string `json:"session_id"`
	Digest    string `json:"digest"`    // of the session, the mode and the text
	LogIndex  int    `json:"log_index"` // the log's length just before it was sent
}

// A store is a private directory with a file for each record. The Grok CLI delivers
// a repeated message again, so these are all that prevents it. A sender holds the
// store's lock from before its record is written until the leader has the message.
// Whoever else reads a record therefore knows that its sender is done, or dead.
type store string

func storeIn(stateDir string) store { return store(filepath.Join(stateDir, "live-receipts")) }

func digest(parts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(parts, "\x00"))))
}

// A file's name holds both ids, so that either can be looked up without reading any.
func (r record) fileName() string { return digest(r.RequestID) + "." + digest(r.SessionID) }

// locked runs work while no other call, in any process, uses the store.
func (st store) locked(ctx context.Context, work func() error) error {
	os.MkdirAll(string(st), 0o700) // a failure shows in Open
	dir, err := os.Open(string(st))
	if err != nil {
		return errStoreUnwritable
	}
	defer dir.Close()
	for deadline := time.Now().Add(3 * callLimit); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		switch err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
		case err == nil:
			return work()
		case err != unix.EWOULDBLOCK && err != unix.EINTR:
			return errStoreUnwritable
		case time.Now().After(deadline):
			return model.Fail(model.CodeBusy, "Another call has held the receipts for 30 seconds. Try again.")
		}
	}
	return ctx.Err()
}

// files returns those whose names match a pattern, newest first.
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

// create returns once a new record would survive a loss of power.
func (st store) create(r record) error {
	files, err := st.files("*.*")
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(file os.FileInfo) bool {
		return time.Since(file.ModTime()) > recordLifetime && os.Remove(filepath.Join(string(st), file.Name())) == nil
	})
	if len(files) >= maxRecords {
		return model.Fail(model.CodeBusy, fmt.Sprintf("The limit of %d messages to sessions in 7 days is reached. Nothing was sent.", maxRecords))
	}
	if st.write(r) != nil || syncPath(filepath.Join(string(st), r.fileName())) != nil || syncPath(string(st)) != nil {
		return errStoreUnwritable
	}
	return nil
}

// write replaces a record in one step. The file's time is always that of the send.
func (st store) write(r record) error {
	data, _ := json.Marshal(r) // plain values
	staging := filepath.Join(string(st), "staging")
	if err := errors.Join(os.WriteFile(staging, data, 0o600), os.Chtimes(staging, r.SentAt, r.SentAt)); err != nil {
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

// advance saves what has been learnt of a message, unless more is known already. A
// failure loses nothing that the session's log does not have, so none is reported.
func (st store) advance(ctx context.Context, r record) {
	st.locked(ctx, func() error {
		old, err := st.read(r.fileName())
		if err == nil && old.progress() < r.progress() {
			return st.write(r)
		}
		return err
	})
}
