// Package ledger records the tokens and cost of each paid call. [Record] and
// [RecordOnce] add a call, and [Summarize] adds the calls up.
//
// The ledger is usage.jsonl in the state directory, a private file that is only
// appended to. Each line is a JSON object with a format version, a time and a [Call].
// It holds two short labels and some numbers, and never a prompt, an answer or a path.
//
// Writers take no lock. Each appends its line in a single write, which the kernel does
// not interleave with others. The write starts with a line break, so that a line cut
// short by a crash or a full disk cannot spoil the next one.
package ledger

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// formatVersion is on every line, since two versions of the program may share the file.
const formatVersion = 1

// A Call is one request that was, or may have been, paid for.
type Call struct {
	Kind   string `json:"kind"` // the command, such as ask or review
	Model  string `json:"model"`
	Failed bool   `json:"failed,omitzero"`
	// Usage and CostUSD are nil if the service did not report them.
	Usage   *model.Usage `json:"usage,omitzero"`
	CostUSD *float64     `json:"cost_usd,omitzero"`
	// Key is the hash by which RecordOnce recognises the call.
	Key uint64 `json:"key,omitzero"`
}

// An entry is one line of the ledger.
type entry struct {
	Version int   `json:"version"`
	Time    int64 `json:"time"` // in Unix seconds
	Call
}

func pathIn(stateDir string) string { return filepath.Join(stateDir, "usage.jsonl") }

// open opens the ledger. It refuses a symbolic link, and does not block on a named pipe.
func open(stateDir string, flag int) (*os.File, error) {
	return os.OpenFile(pathIn(stateDir), flag|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0o600)
}

// Record adds a call that has just ended. The call is paid for by then, so its
// result must be delivered even if Record fails.
func Record(stateDir string, call Call) error {
	call.Model = model.Word(call.Model)
	line, err := json.Marshal(entry{formatVersion, time.Now().Unix(), call})
	if err = cmp.Or(err, os.MkdirAll(stateDir, 0o700)); err != nil {
		return err
	}
	file, err := open(stateDir, os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + string(line) + "\n")
	return cmp.Or(err, file.Close())
}

// Purge deletes the ledger.
func Purge(stateDir string) error { return os.RemoveAll(pathIn(stateDir)) }

// RecordOnce is Record for a call that may be offered twice, as when a worker is killed
// and its step is repeated. It adds nothing if the ledger already has a call of that
// name. The caller must keep two processes from recording one name at once.
func RecordOnce(stateDir, name string, call Call) error {
	hash := sha256.Sum256([]byte(name))
	call.Key = binary.BigEndian.Uint64(hash[:])
	file, err := open(stateDir, os.O_RDONLY)
	if os.IsNotExist(err) {
		return Record(stateDir, call)
	} else if err != nil {
		return err
	}
	defer file.Close()
	field, found := fmt.Appendf(nil, `"key":%d`, call.Key), false
	err = eachLine(file, func(line []byte) {
		// A line that was cut short is not counted, so it must not stand for the call.
		found = found || bytes.Contains(line, field) && json.Valid(line)
	})
	if err != nil || found {
		return err
	}
	return Record(stateDir, call)
}
