package ask

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/patch"
	"codex-grok-mcp/ask/internal/repo"
)

// ApplyOptions say what Apply does with a patch.
type ApplyOptions struct {
	// Undo takes back a patch that was applied.
	Undo bool
	// Verify is a shell command to run after applying. If it fails, the patch is undone.
	Verify string
	// Output receives what Verify prints. Warn is called if an earlier, interrupted
	// Apply had to be recovered from first. Either may be nil.
	Output io.Writer
	Warn   func(string)
}

// Apply writes a job's patch to its repository, all of it or none, and returns a
// description of what it did. Call it only on a person's command, never on a model's.
func Apply(ctx context.Context, s Settings, id string, o ApplyOptions) (string, error) {
	p, err := loadPatch(s, id)
	if err != nil {
		return "", err
	}
	root := string(p.source.Root)
	checkDir, _ := os.Getwd()
	if top, _ := repo.Root(ctx, checkDir, s.host()); top != root {
		checkDir = root
		// "last" may be a job that another terminal has just started. So to write in a
		// repository other than the current one, the user must give the job's id.
		namedByID := strings.Contains(strings.ToLower(id), p.id)
		if top != "" && !namedByID {
			return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf(
				"The last job is for another repository, %q; nothing changed. "+
					"To apply it there, name it as %s.",
				root, p.id))
		}
	}
	tree, err := patch.Lock(s.StateDir, root)
	if err != nil {
		return "", err
	}
	defer tree.Close()
	recovered, err := tree.Recover()
	if err != nil {
		return "", err
	} else if recovered != "" && o.Warn != nil {
		o.Warn(recovered)
	}
	where := p.id + " in " + showPath(root)
	var outcome string
	switch {
	case o.Undo && recovered != "" && p.Reverse().IsApplied(root):
		outcome = "Nothing is left to undo of " + where + "."
	case o.Undo:
		outcome = "Undid " + where + ":\n" + p.Reverse().Describe()
		err = tree.Undo(p.Patch)
	case o.Verify != "":
		v := &verifier{
			command: o.Verify, dir: checkDir, shown: o.Output,
			masker: patch.NewOutputMasker(p.Patch, root),
		}
		err = p.apply(ctx, s, tree, func() error { return v.run(ctx) })
		err = v.offerOutput(s.store(), p.id, err)
		outcome = "Applied " + where + ", and the check passed:\n" + p.Describe()
	default:
		outcome = "Applied " + where + ", untested:\n" + p.Describe()
		err = p.apply(ctx, s, tree, nil)
	}
	if err != nil {
		return "", err
	}
	return outcome, nil
}

// A storedPatch is the patch of a job that is done.
type storedPatch struct {
	patch.Patch
	id     string
	source excerpt.Source
}

func loadPatch(s Settings, typedID string) (p storedPatch, err error) {
	store := s.store()
	if p.id, err = resolveID(store, typedID); err != nil {
		return p, err
	}
	record, err := store.Look(p.id)
	if err != nil {
		return p, err
	} else if record.Kind == "" && record.Error != nil { // the record is damaged, or from a newer version
		return p, record.Error
	} else if record.Kind != kindPatch || record.State != jobs.Done {
		return p, model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"Job %s is a %s that is %s, not a finished patch; nothing changed. "+
				"The jobs command lists them.",
			p.id, record.Kind, record.State))
	}
	job, err := loadJob(store, record)
	if err != nil {
		return p, err
	} else if job.result.Diff == "" {
		return p, model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"Job %s has no edits; nothing changed. "+
				"If it is a plan, have it carried out with `codex-grok-mcp patch --continue %[1]s`.",
			p.id))
	} else if store.ReadJSON(p.id, patchFile, &p.Patch) != nil || len(p.Changes) == 0 {
		return p, jobs.ErrDamaged
	}
	p.source = job.task.Source
	return p, nil
}

func (p storedPatch) apply(
	ctx context.Context, s Settings, tree *patch.Tree, verify func() error,
) error {
	files, err := excerpt.OpenFiles(ctx, p.source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()
	return tree.Apply(ctx, p.Patch, files, verify)
}

const (
	verifyFile = "verify.txt" // in a job's directory: the output of a check that failed

	// maxSavedOutput is how much of the output is kept for Grok. It leaves room in a
	// task for the user's own words.
	maxSavedOutput = 32 << 10
	// maxHeldOutput is how much is masked before it is cut to maxSavedOutput. It is far
	// larger, because a private key can be recognised only from its first line.
	maxHeldOutput = 1 << 20
)

// A verifier runs the command of apply --verify, and keeps the end of its output.
type verifier struct {
	command, dir string
	shown        io.Writer // may be nil
	masker       patch.OutputMasker

	output []byte
}

// run runs the command with the user's environment and stdin, as their shell would.
func (v *verifier) run(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", v.command)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = v.dir, os.Stdin, v, v
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 2 * time.Second
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil // the command passed, but left a daemon that holds its output open
}

// Write takes the command's output. It never fails, so that a closed terminal cannot
// fail the check.
func (v *verifier) Write(data []byte) (int, error) {
	if v.shown != nil {
		v.shown.Write(data)
	}
	if v.output = append(v.output, data...); len(v.output) > 2*maxHeldOutput {
		v.output = v.output[len(v.output)-maxHeldOutput:]
	}
	return len(data), nil
}

// offerOutput saves the output of a failed check, and adds to err the command that
// sends it to Grok. Any other err is returned as it is.
func (v *verifier) offerOutput(store jobs.Store, id string, err error) error {
	failure, ok := errors.AsType[*model.Error](err)
	if !ok || failure.Code != patch.CodeVerifyFailed {
		return err
	} else if store.Write(id, verifyFile, []byte(v.followUpTask())) != nil {
		return err
	}
	return model.Fail(failure.Code, fmt.Sprintf(
		"%s To give Grok the output, run `codex-grok-mcp patch --continue %s - < %s`.",
		failure.Message, id, repo.ShellWord(store.Path(id, verifyFile))))
}

// followUpTask returns a task that asks Grok to fix what the check found. The output is
// masked before it is cut, since the cut could separate a secret from the text that
// identifies it.
func (v *verifier) followUpTask() string {
	output := v.masker.Mask(string(v.output))
	end := output[max(len(output)-maxSavedOutput, 0):]
	return fmt.Sprintf("Your patch failed this check. Put it right.\n$ %.1000s\n%s",
		strings.TrimSuffix(v.masker.Mask(v.command), "\n"), strings.ToValidUTF8(end, ""))
}
