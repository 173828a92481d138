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
	"codex-grok-mcp/ask/internal/repo"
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

// Lock locks the worktree at root, or fails at once if another process has it. The
// journal is kept in the state directory, where a repository cannot plant one. Call
// Recover next.
func Lock(stateDir, root string) (*Tree, error) {
	base := filepath.Join(journalDir(stateDir), repo.Digest(root)[:32])
	os.MkdirAll(journalDir(stateDir), 0o700) // OpenFile reports any failure
	lock, err := os.OpenFile(base+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, errState
	} else if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		lock.Close()
		return nil, model.Fail(model.CodeBusy,
			"Another apply is at work in this repository; nothing changed. Wait for it to end.")
	}
	dir, err := os.OpenRoot(root)
	if err != nil {
		lock.Close()
		return nil, model.Fail(model.CodeNotARepository, fmt.Sprintf(
			"The patch is for %q, which cannot be opened; nothing changed. "+
				"Put it back, or ask for a new patch.", root))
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

// checkFits returns an error unless every file is as the patch expects. If the files
// already hold the patch's result, the message says "The patch" and then ifApplied.
// Otherwise it names the conflicts and ends with advice.
func (t *Tree) checkFits(p Patch, ifApplied, advice string) error {
	conflicts := p.conflicts(t.root.Name())
	switch {
	case p.Version > formatVersion:
		return errNewerFormat
	case len(conflicts) == 0:
		return nil
	case p.IsApplied(t.root.Name()):
		return model.Fail(CodePatchConflict, fmt.Sprintf(
			"The patch %s, as %.200q shows; nothing changed.", ifApplied, p.Changes[0].Path))
	}
	return model.Fail(CodePatchConflict, fmt.Sprintf(
		"The patch no longer fits %s; nothing changed. %s", strings.Join(conflicts, ", "), advice))
}

// checkRules returns an error if a path has been ignored or withheld since the job ran.
// It also recounts each change's NewDirs, in place.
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
			return model.Fail(CodePatchConflict, fmt.Sprintf(
				"%.200q is now out of a patch's reach, being ignored or withheld; "+
					"nothing changed. Ask for a new patch.",
				c.Path))
		}
	}
	return nil
}

// Apply makes all of a patch's changes, or none. It then calls verify, if that is not
// nil, and rolls the patch back if verify fails.
func (t *Tree) Apply(
	ctx context.Context, p Patch, files *excerpt.Files, verify func() error,
) error {
	p.Changes = slices.Clone(p.Changes)
	const advice = "Have Grok redo it with `patch --continue`."
	if err := t.checkFits(p, "is applied already", advice); err != nil {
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

// Undo reverses all of a patch, or none. It does not check the ignore rules, because
// the patch itself may have changed them, and Undo only restores what was there.
func (t *Tree) Undo(p Patch) error {
	const advice = "Take back the later edits first."
	if err := t.checkFits(p.Reverse(), "is not applied", advice); err != nil {
		return err
	} else if _, err := t.writeAll(p.Reverse()); err != nil {
		return err
	}
	t.removeNewDirs(p)
	return t.removeJournal()
}

// writeAll writes the journal and then every file. On success the journal remains, for
// the caller to remove. If a file cannot be written, the patch is rolled back.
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
			return j, model.Fail(CodeApplyFailed, fmt.Sprintf(
				"%.200q could not be written (%s). %s", c.Path, cause(failure), outcome))
		}
	}
	return j, nil
}
