package patch

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
)

// A journal records a patch that is partly applied, or not yet verified.
//
// It is stored as JSON in the state directory, one for each worktree, and is synced
// before the first file is touched. It needs no record of progress, because each file's
// digest shows whether the patch has reached it. A journal that is found after Lock was
// left by a killed run or a failed rollback, and Recover rolls it back.
type journal struct {
	Patch
	// TempName is the name of the temporary files, which a kill may leave behind.
	TempName string `json:"temp_name"`
}

const tempPrefix = ".codex-grok-mcp-"

var errState = model.Fail(model.CodeStateUnwritable,
	"The journal for apply cannot be written or removed. "+
		"Check the disk and the state directory, and run apply again.")

func (t *Tree) writeJournal(p Patch) (journal, error) {
	j := journal{p, tempPrefix + rand.Text() + ".tmp"}
	data, _ := json.Marshal(j) // these types cannot fail
	if jobs.Replace(t.journalPath, data) != nil {
		return j, errState
	}
	syncDir(filepath.Dir(t.journalPath))
	return j, nil
}

func (t *Tree) removeJournal() error {
	if os.Remove(t.journalPath) != nil {
		return errState
	}
	syncDir(filepath.Dir(t.journalPath))
	return nil
}

// Recover rolls back a patch that an earlier run left unfinished. It returns a message
// for the user, or "" if there was nothing to do.
func (t *Tree) Recover() (string, error) {
	data, err := os.ReadFile(t.journalPath)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	var j journal
	err = json.Unmarshal(data, &j)
	isOurTemp := strings.HasPrefix(j.TempName, tempPrefix) && !strings.Contains(j.TempName, "/")
	if j.Version > formatVersion {
		return "", errNewerFormat
	} else if err != nil || j.Version < 1 || !isOurTemp {
		return "", model.Fail(CodeApplyFailed, fmt.Sprintf(
			"An earlier apply was cut short, and its journal cannot be read; nothing changed. "+
				"Check the files with `git status`, and delete %q.", t.journalPath))
	}
	// The person may have worked on top of these files since, so say which they are.
	var names []string
	for _, c := range j.Changes {
		names = append(names, quotePath(string(c.Path)))
	}
	outcome, err := t.rollBack(j)
	if err != nil {
		return "", err
	}
	list := strings.Join(names, ", ")
	return fmt.Sprintf("An earlier apply, to %s, was cut short. %s", list, outcome), nil
}

// rollBack restores each file that holds the patch's result, and describes the outcome.
// If a file cannot be written, the journal stays, so that the next run tries again.
func (t *Tree) rollBack(j journal) (outcome string, err error) {
	var edited []string
	for _, c := range j.Changes {
		name := string(c.Path)
		t.root.Remove(path.Join(path.Dir(name), j.TempName))
		if c.fits(t.root.Name()) {
			continue // the patch never reached it
		} else if !c.reverse().fits(t.root.Name()) {
			edited = append(edited, quotePath(name))
		} else if failure := t.write(c.reverse(), j.TempName); failure != nil {
			err = model.Fail(CodeApplyFailed, fmt.Sprintf(
				"%.200q could not be restored (%s). Correct that; the next apply restores it.",
				name, cause(failure)))
		}
	}
	if err != nil {
		return "", err
	}
	t.removeNewDirs(j.Patch)
	if len(edited) > 0 {
		list := strings.Join(edited, ", ")
		outcome = "The files are restored, except those that have changed since: " + list + "."
		return outcome, t.removeJournal()
	}
	return "The files are restored.", t.removeJournal()
}

// cause strips the operation and the path from a file system error.
func cause(err error) error {
	if inner := errors.Unwrap(err); inner != nil {
		return inner
	}
	return err
}
