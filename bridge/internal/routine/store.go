package routine

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/mail"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/private"
	"codex-grok-mcp/bridge/internal/wire"
)

const (
	storeVersion = 1
	// retention is how long mail is kept. It outlasts the latest possible reply: the
	// inbox accepts a reply for 8 days, and the relay then keeps it for 7.
	retention = 30 * 24 * time.Hour
)

// A store is the workstation's mail on disk, shared by all of the user's processes. It
// is the directory "mail" under the state directory:
//
//	workstation.json               this machine's box on the relay
//	ID/request.json                one message, written before it leaves
//	ID/lock                        held while the message's record is changed
//	ID/replies/ITEM/reply.json     a note or reply
//	ID/replies/ITEM/files/NAME     a file that came with it
//
// Readers take no lock. A record is replaced atomically, and an ITEM directory is
// renamed into place, so each appears whole or not at all. Every JSON file has a
// version.
type store struct {
	dir string
	workstation
}

type workstation struct {
	Version int       `json:"version"`
	Box     string    `json:"box"`
	Created time.Time `json:"created"`
}

// A State is how far this machine has got with a message:
//
//	Uploading ──▶ uploaded ──▶ ringStarted ──▶ ringConfirmed
//
// Any of those four can move to Withdrawing, and from there to Withdrawn, or back if the
// relay says that it deleted nothing. Uploading, ringStarted and Withdrawing are recorded
// before their step is taken, so a crash leaves a state that admits the doubt. What the
// Bot did with the message is not a state: the stored replies show that.
type State string

// The states of a message.
const (
	Uploading     State = "uploading"      // the relay may have all of it, or none
	uploaded      State = "uploaded"       // the relay has it, and the webhook has not been called
	ringStarted   State = "ring_started"   // a run may have begun
	ringConfirmed State = "ring_confirmed" // the webhook said that a run began
	Withdrawing   State = "withdrawing"    // it may have been deleted, or taken, or neither
	Withdrawn     State = "withdrawn"      // the relay said that it deleted the only copy
	neverSent     State = "never_sent"     // its id was checked before it was ever used
	// Expired is never stored. stateOf derives it, once no Bot can take the message.
	Expired State = "expired"
)

// A request is the record of one message.
type request struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Bot     string    `json:"bot"`
	State   State     `json:"state"`
	Created time.Time `json:"created"`

	Text      string `json:"text,omitzero"`
	Continues string `json:"continues,omitzero"`
	// Digest is a hash of what a repeated Send must have in common with the first.
	Digest string `json:"digest,omitzero"`
	// Item is the message's id on the relay. It depends on the pairing, so a mismatch
	// shows that the pairing has changed.
	Item string `json:"item,omitzero"`
	// Reuploaded is set on a second upload. The Bot may have taken the first copy, so
	// deleting the relay's copy no longer proves a withdrawal.
	Reuploaded bool `json:"reuploaded,omitzero"`
	// Key is the private X25519 key that opens the replies to this message.
	Key []byte `json:"key,omitzero"`
}

func (r request) isFor(bot string) bool { return strings.EqualFold(r.Bot, bot) }

// wasSentTo reports whether r is a real message to bot, and not only a retired id.
func (r request) wasSentTo(bot string) bool { return r.isFor(bot) && r.State != neverSent }

func (r request) replyKey() (*ecdh.PrivateKey, error) { return ecdh.X25519().NewPrivateKey(r.Key) }

// A reply is a note or an answer from the Bot, with its text cleaned and masked.
type reply struct {
	Version  int       `json:"version"`
	Kind     string    `json:"kind"`
	Order    int       `json:"order"`
	Received time.Time `json:"received"`
	Text     string    `json:"text"`
	Files    []File    `json:"files"` // stored without their paths

	item string // its id on the relay, and its directory's name
}

// A File is one that a Bot sent. Its name and content are untrusted.
type File struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	Path string `json:"path"`
}

var errNoStateDir = wire.Fail(wire.CodeConfigInvalid,
	"Routine Bots need a state directory, and none was given.")

func mailDir(stateDir string) string { return filepath.Join(stateDir, "mail") }

// unwritable explains a failure to write in dir. It returns nil if err is nil.
func unwritable(dir string, err error) error {
	if err == nil {
		return nil
	}
	return wire.Fail(CodeStateUnwritable,
		dir+" cannot be written: "+private.Cause(err)+". Correct that; no mail is lost meanwhile.")
}

func openStore(stateDir string) (store, error) {
	s := store{dir: mailDir(stateDir)}
	if !filepath.IsAbs(stateDir) {
		return s, errNoStateDir
	} else if err := private.MakeDir(s.dir); err != nil {
		return s, unwritable(s.dir, err)
	}
	path := s.path("workstation.json")
	err := readJSON(path, &s.workstation)
	if errors.Is(err, fs.ErrNotExist) {
		// If two processes race, one creates the file, and both read that.
		fresh := workstation{Version: storeVersion, Box: mail.NewToken(), Created: time.Now().UTC()}
		err = private.Create(path, plain.Marshal(fresh))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return s, unwritable(s.dir, err)
		}
		err = readJSON(path, &s.workstation)
	}
	return s, err
}

func (s store) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

// readJSON decodes a versioned file into value. It returns fs.ErrNotExist, unwrapped,
// for a missing file. Any other error can be shown to the user.
func readJSON(path string, value any) error {
	data, err := private.Read(path, 1<<20)
	var file struct{ Version int }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fs.ErrNotExist
	case err != nil:
		return wire.Fail(wire.CodeConfigInvalid,
			path+" cannot be read: "+private.Cause(err)+". Correct that.")
	case json.Unmarshal(data, &file) == nil && file.Version > storeVersion:
		return wire.Fail(wire.CodeUpgradeRequired,
			path+" was written by a newer version of this program. Open a new task.")
	case file.Version != storeVersion || json.Unmarshal(data, value) != nil:
		return wire.Fail(wire.CodeConfigInvalid,
			path+" is damaged. Restore it, or delete it and lose what it records.")
	}
	return nil
}

// request reads a message's record. It returns fs.ErrNotExist if there is none.
func (s store) request(id string) (r request, err error) {
	err = readJSON(s.path(id, "request.json"), &r)
	return r, err
}

func (s store) save(r request) error {
	r.Version = storeVersion
	return unwritable(s.dir, private.Replace(s.path(r.ID, "request.json"), plain.Marshal(r)))
}

// lock makes a request's directory, and waits until no other process is changing it.
func (s store) lock(ctx context.Context, id string) (unlock func(), err error) {
	if err := errors.Join(private.MakeDir(s.path(id)), private.SyncDir(s.dir)); err != nil {
		return nil, unwritable(s.dir, err)
	}
	f, err := private.Open(s.path(id, "lock"), os.O_RDWR|os.O_CREATE)
	for err == nil {
		if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return func() { f.Close() }, nil
		} else if err == unix.EWOULDBLOCK && sleep(ctx, 10*time.Millisecond) {
			err = nil
		}
	}
	if f.Close(); ctx.Err() != nil {
		return nil, toWireError(ctx, err)
	}
	return nil, unwritable(s.dir, err)
}

// sleep waits for d or until ctx is done, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// requests returns the readable records of messages to a Bot, oldest first.
func (s store) requests(bot string) (all []request) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if r, err := s.request(entry.Name()); err == nil && r.wasSentTo(bot) {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b request) int { return a.Created.Compare(b.Created) })
	return all
}

// since returns the time from which the records are complete.
func (s store) since() time.Time {
	if oldestKept := time.Now().UTC().Add(-retention); oldestKept.After(s.Created) {
		return oldestKept
	}
	return s.Created
}

// forgetOld deletes the mail that has not changed within retention.
func (s store) forgetOld() {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && plain.ValidUUID(entry.Name()) && time.Since(info.ModTime()) > retention {
			os.RemoveAll(s.path(entry.Name()))
		}
	}
}

// replyItems returns the item ids of a message's stored notes and replies. It ignores
// other files, such as those that a file manager leaves.
func (s store) replyItems(id string) (items []string) {
	entries, _ := os.ReadDir(s.path(id, "replies"))
	for _, entry := range entries {
		if mail.IsHexID(entry.Name()) {
			items = append(items, entry.Name())
		}
	}
	return items
}

// replies returns a message's notes and replies, in the Bot's order.
func (s store) replies(id string) (all []reply, err error) {
	for _, item := range s.replyItems(id) {
		r := reply{item: item}
		if err := readJSON(s.path(id, "replies", r.item, "reply.json"), &r); err != nil {
			return nil, wire.AsError(err)
		}
		for i, f := range r.Files {
			r.Files[i].Path = s.path(id, "replies", r.item, "files", f.Name)
		}
		all = append(all, r)
	}
	slices.SortFunc(all, func(a, b reply) int {
		return cmp.Or(a.Order-b.Order, a.Received.Compare(b.Received))
	})
	return all, nil
}

// addReply stores a reply durably. It builds the reply's directory under a temporary
// name and renames it. If another process has stored the same reply, that copy is kept.
func (s store) addReply(id string, r reply, files []mail.File) error {
	staging, err := os.MkdirTemp(s.path(id), ".reply-")
	if err != nil {
		return unwritable(s.dir, err)
	}
	defer os.RemoveAll(staging)
	filesDir, repliesDir := filepath.Join(staging, "files"), s.path(id, "replies")
	for _, f := range files {
		if err := private.MakeDir(filesDir); err != nil {
			return unwritable(s.dir, err)
		}
		path, err := mail.SaveFile(filesDir, f)
		if err != nil {
			return unwritable(s.dir, err)
		}
		r.Files = append(r.Files, File{Name: filepath.Base(path), Size: f.Size})
	}
	r.Version = storeVersion
	err = private.Create(filepath.Join(staging, "reply.json"), plain.Marshal(r))
	if err := errors.Join(err, private.MakeDir(repliesDir)); err != nil {
		return unwritable(s.dir, err)
	}
	err = os.Rename(staging, filepath.Join(repliesDir, r.item))
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return unwritable(s.dir, err)
	}
	return unwritable(s.dir, errors.Join(private.SyncDir(repliesDir), private.SyncDir(s.path(id))))
}

// Recipient names the Bot that a message was sent to.
func Recipient(stateDir, id string) (string, error) {
	r, err := store{dir: mailDir(stateDir)}.request(id)
	if err == fs.ErrNotExist {
		err = errNoSuchRequest
	}
	return r.Bot, err
}

var errNoSuchRequest = wire.Fail(wire.CodeInvalidInput,
	"This machine has sent that Bot no message with that request_id in the last 30 days. "+
		"Checking the Bot lists them.")
