package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"codex-grok-mcp/bridge/internal/harden"
	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/pairing"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/relay/mailbox"
)

const recordVersion = 1

// An inbox is one installed copy of the program, with its directory:
//
//	bridge.json      the pairing, if connect saved one
//	secret           random, and known to nobody else
//	lock             held by whichever run is taking or replying
//	taken/ID.json    a record of each message that has been shown
//	files/ID/        that message's files
type inbox struct {
	executable string
	hardening  harden.Report

	// These are set by open.
	relay  *mail.Client
	secret string
}

func (in *inbox) dir(names ...string) string {
	return filepath.Join(filepath.Dir(in.executable), "codex-grok-inbox-data", filepath.Join(names...))
}

func companionDir() string {
	root := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(root) {
		root = filepath.Join(os.Getenv("HOME"), ".config")
	}
	return filepath.Join("/", root, "codex-grok-mcp")
}

// repairModes makes a tree private again, since a rebuilt VM may restore it as
// 0755. It follows no link. What it cannot repair is refused when it is read.
func repairModes(root string) {
	filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			os.Chmod(path, 0o700)
		} else if err == nil && entry.Type().IsRegular() {
			os.Chmod(path, 0o600)
		}
		return nil
	})
}

// loadPairing returns the inbox's own pairing, or else the companion's.
func (in *inbox) loadPairing() (p pairing.Pairing, whose string, err error) {
	repairModes(in.dir())
	if p, err = pairing.Load(in.dir()); err != pairing.ErrUnpaired {
		return p, "own", err
	}
	restrictions := filepath.Join(companionDir(), "restrictions.json")
	repairModes(pairing.Path(companionDir()))
	repairModes(restrictions)
	if p, err = pairing.Load(companionDir()); err == pairing.ErrUnpaired {
		return p, "none", errors.New("[CONFIG_INVALID] This VM is not paired. Its owner must run `codex-grok-inbox connect` in a terminal.")
	} else if err == nil && isRestricted(restrictions) {
		err = errors.New("[NOT_PERMITTED] The companion is restricted, and mail would get round that, so its pairing is not used. To allow mail, the VM's owner can run `codex-grok-inbox connect`.")
	}
	return p, "companion", err
}

// isRestricted is true unless the companion's restrictions are absent, or are
// exactly those of a companion with none.
func isRestricted(path string) bool {
	var saved struct {
		Version      int      `json:"version"`
		ReadOnly     bool     `json:"read_only"`
		Bots         []string `json:"bots"`
		AllowControl bool     `json:"allow_control,omitzero"`
	}
	data, err := private.Read(path, 1<<20)
	return !errors.Is(err, fs.ErrNotExist) &&
		(err != nil || plain.UnmarshalExact(data, &saved) != nil || saved.Version != 1 || saved.ReadOnly || saved.Bots != nil)
}

// open loads the pairing, and waits until no other run is taking or replying.
// The lock is held until the process ends.
func (in *inbox) open() error {
	p, _, err := in.loadPairing()
	if err != nil {
		return err
	}
	in.relay = mail.NewClient(p)
	if err := errors.Join(private.MakeDir(in.dir()), private.MakeDir(in.dir("taken"))); err != nil {
		return in.unwritable(err)
	}
	// A bare descriptor, since the garbage collector would close an os.File.
	lock, err := syscall.Open(in.dir("lock"), syscall.O_RDWR|syscall.O_CREAT|syscall.O_NOFOLLOW, 0o600)
	if err == nil {
		err = syscall.Flock(lock, syscall.LOCK_EX)
	}
	secret, _ := private.Read(in.dir("secret"), 100)
	if in.secret = string(secret); err == nil && in.secret == "" {
		in.secret = mail.NewToken()
		err = private.Replace(in.dir("secret"), []byte(in.secret))
	}
	return in.unwritable(err)
}

func (in *inbox) unwritable(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("[STATE_UNWRITABLE] " + in.dir() + " cannot be written: " + private.Cause(err) + ". No mail is lost; correct that, and run this again.")
}

// A record is what the inbox keeps of a message that it has shown.
type record struct {
	Version int         `json:"version"`
	Message mail.Header `json:"message"`
	// Replies are those begun, in order.
	Replies []sentReply `json:"replies"`
}

type sentReply struct {
	Item   string `json:"item"`
	Stored bool   `json:"stored"` // the relay has acknowledged it
}

func (in *inbox) recordPath(id string) string { return in.dir("taken", id+".json") }

// wasShown counts a record that cannot be read too.
func (in *inbox) wasShown(id string) bool {
	_, err := os.Lstat(in.recordPath(id))
	return !errors.Is(err, fs.ErrNotExist)
}

func readRecord(path string) (r record, ok bool) {
	data, err := private.Read(path, 1<<20)
	return r, err == nil && json.Unmarshal(data, &r) == nil && r.Version == recordVersion
}

func (in *inbox) saveRecord(r record) error {
	return in.unwritable(private.Replace(in.recordPath(r.Message.ID), plain.Marshal(r)))
}

// forgetOld deletes what is left of messages that were sent over eight days ago,
// and so can no longer be replayed, and of those that were never shown. It goes
// by the records' content, since a rebuild resets file times.
func (in *inbox) forgetOld() {
	records, _ := os.ReadDir(in.dir("taken"))
	for _, entry := range records {
		if r, ok := readRecord(in.dir("taken", entry.Name())); ok && time.Since(time.Unix(r.Message.Expires, 0)) > mailbox.ReplyLife {
			os.Remove(in.dir("taken", entry.Name()))
		}
	}
	dirs, _ := os.ReadDir(in.dir("files"))
	for _, entry := range dirs {
		if !in.wasShown(entry.Name()) {
			os.RemoveAll(in.dir("files", entry.Name()))
		}
	}
}
