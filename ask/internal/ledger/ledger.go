// Package ledger records what each paid call used, and adds the calls up.
//
// The ledger is one private file of JSON lines that only grows. A line holds a
// time, two short labels and numbers: never a prompt, an answer or a path.
//
// Writers take no lock. Each appends its line in a single write, which the
// kernel keeps apart from the others. The write starts with a line break, so a
// line that a crash or a full disk tore cannot spoil the one after it.
package ledger

import (
	"cmp"
	"encoding/json"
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
	// Key is set by RecordOnce.
	Key uint64 `json:"key,omitzero"`
}

type entry struct {
	Version int   `json:"version"`
	Time    int64 `json:"time"` // in Unix seconds
	Call
}

func pathIn(stateDir string) string { return filepath.Join(stateDir, "usage.jsonl") }

// open follows no link, and does not wait for the other end of a named pipe.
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
