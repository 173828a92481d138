package patch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
)

// A Tree is a worktree that is locked for applying patches. It must be closed.
type Tree struct {
	root        *os.Root
	lock        *os.File
	journalPath string
}

func journalDir(stateDir string) string { return filepath.Join(stateDir, "apply") }

// Purge deletes every journal and lock.
func Purge(stateDir string) error { return os.RemoveAll(journalDir(stateDir)) }

// Lock takes the worktree at root. Its journal is kept in the state directory,
// where no repository can plant one. Call Recover next.
func Lock(stateDir, root string) (*Tree, error) {
	base := filepath.Join(journalDir(stateDir), digest(root)[:32])
	os.MkdirAll(journalDir(stateDir), 0o700) // if it fails, so does the next step
	lock, err := os.OpenFile(base+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errState
	} else if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		lock.Close()
		return nil, model.Fail(model.CodeBusy, "Another apply is at work in this repository; nothing changed. Wait for it to end.")
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		lock.Close()
		return nil, model.Fail(model.CodeNotARepository, fmt.Sprintf("The patch is for %q, which cannot be opened; nothing changed. Put it back, or ask for a new patch.", root))
	}
	return &Tree{dir, lock, base + ".json"}, nil
}

// Close releases the lock.
func (t *Tree) Close() {
	t.root.Close()
	t.lock.Close()
}

// IsApplied reports whether every file under root holds the patch's result.
func (p Patch) IsApplied(root string) bool { return len(p.Reverse().conflicts(root)) == 0 }

// conflicts names each file that is not as the patch expects, with the reason.
func (p Patch) conflicts(root string) (all []string) {
	for _, c := range p.Changes {
		if _, err := c.result(root); err != nil {
			all = append(all, fmt.Sprintf("%.200q (%v)", c.Path, err))
		}
	}
	return all
}

// checkFits refuses a patch that does not fit the files. The error says ifApplied
// if they all hold its result already, and otherwise ends in advice.
func (t *Tree) checkFits(p Patch, ifApplied, advice string) error {
	conflicts := p.conflicts(t.root.Name())
	switch {
	case p.Version > formatVersion:
		return errNewerFormat
	case len(conflicts) == 0:
		return nil
	case p.IsApplied(t.root.Name()):
		return model.Fail(CodePatchConflict, fmt.Sprintf("The patch %s, as %.200q shows; nothing changed.", ifApplied, p.Changes[0].Path))
	}
	return model.Fail(CodePatchConflict, fmt.Sprintf("The patch no longer fits %s; nothing changed. %s", strings.Join(conflicts, ", "), advice))
}

// checkRules refuses a path that has been ignored or withheld since the job ran. It
// also counts each change's NewDirs afresh, in place.
func (t *Tree) checkRules(ctx context.Context, p Patch, files *excerpt.Files) (err error) {
	w := worktree{t.root.Name(), files}
	for i, c := range p.Changes {
		if c.Before == "" {
			p.Changes[i].NewDirs, err = w.checkNew(ctx, string(c.Path))
		} else {
			_, _, err = w.read(ctx, string(c.Path))
		}
		if ctx.Err() != nil {
			return model.Fail(model.CodeCancelled, "Stopped; nothing changed.")
		} else if err != nil {
			return model.Fail(CodePatchConflict, fmt.Sprintf("%.200q is now out of a patch's reach, being ignored or withheld; nothing changed. Ask for a new patch.", c.Path))
		}
	}
	return nil
}

// Apply makes all of a patch's changes, or none. verify, if set, is then called,
// and its error takes the patch back.
func (t *Tree) Apply(ctx context.Context, p Patch, files *excerpt.Files, verify func() error) error {
	p.Changes = slices.Clone(p.Changes)
	if err := t.checkFits(p, "is applied already", "Have Grok redo it with `patch --continue`."); err != nil {
		return err
	} else if err := t.checkRules(ctx, p, files); err != nil {
		return err
	}
	j, err := t.writeAll(p)
	if err != nil {
		return err
	} else if verify == nil {
		return t.removeJournal()
	}
	failure := verify()
	if failure == nil {
		return t.removeJournal()
	}
	outcome, err := t.rollBack(j)
	if err != nil {
		return err
	} else if ctx.Err() != nil {
		return model.Fail(model.CodeCancelled, "The check was stopped. "+outcome)
	}
	return model.Fail(CodeVerifyFailed, fmt.Sprintf("The check failed (%v). %s", failure, outcome))
}

// Undo reverses all of a patch, or none. It does not ask the rules, which the
// patch itself may have changed: it only puts back what was there.
func (t *Tree) Undo(p Patch) error {
	if err := t.checkFits(p.Reverse(), "is not applied", "Take back the later edits first."); err != nil {
		return err
	} else if _, err := t.writeAll(p.Reverse()); err != nil {
		return err
	}
	t.removeNewDirs(p)
	return t.removeJournal()
}

// writeAll leaves the journal in place if it succeeds, and rolls back if not.
func (t *Tree) writeAll(p Patch) (journal, error) {
	j, err := t.writeJournal(p)
	if err != nil {
		return j, err
	}
	for _, c := range p.Changes {
		if failure := t.write(c, j.TempName); failure != nil {
			outcome, err := t.rollBack(j)
			if err != nil {
				return j, err
			}
			return j, model.Fail(CodeApplyFailed, fmt.Sprintf("%.200q could not be written (%s). %s", c.Path, cause(failure), outcome))
		}
	}
	return j, nil
}
