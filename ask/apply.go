package ask

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/patch"
	"codex-grok-mcp/ask/internal/repo"
)

// ApplyOptions say what Apply does with a patch.
type ApplyOptions struct {
	Undo bool
	// Verify is a shell command to run afterwards. If it fails, the patch is taken back.
	Verify string
	// Output gets what Verify prints, and Warn is told of a recovery. Either may be nil.
	Output io.Writer
	Warn   func(string)
}

// Apply writes the patch of a job to its repository, all of it or none, and
// describes what it did. It must come from a person's command, never from a model.
func Apply(ctx context.Context, s Settings, id string, o ApplyOptions) (string, error) {
	p, err := loadPatch(s, id)
	if err != nil {
		return "", err
	}
	root := string(p.source.Root)
	checkDir, _ := os.Getwd()
	if top, _ := repo.Root(ctx, checkDir, s.host()); top != root {
		checkDir = root
		// "last" may be a job that another terminal has just started, so writing in
		// another repository takes the job's id.
		if namedByID := strings.Contains(strings.ToLower(id), p.id); top != "" && !namedByID {
			return "", model.Fail(model.CodeInvalidInput, fmt.Sprintf("The last job is for another repository, %q; nothing changed. To apply it there, name it as %s.", root, p.id))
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
	switch where := p.id + " in " + showPath(root); {
	case o.Undo && recovered != "" && p.Reverse().IsApplied(root):
		return "Nothing is left to undo of " + where + ".", nil
	case o.Undo:
		return unlessFailed("Undid "+where+":\n"+p.Reverse().Describe(), tree.Undo(p.Patch))
	case o.Verify != "":
		check := &check{command: o.Verify, dir: checkDir, shown: o.Output, masker: patch.NewOutputMasker(p.Patch, root)}
		err := p.apply(ctx, s, tree, func() error { return check.run(ctx) })
		return unlessFailed("Applied "+where+", and the check passed:\n"+p.Describe(), check.offerOutput(s.store(), p.id, err))
	default:
		return unlessFailed("Applied "+where+", untested:\n"+p.Describe(), p.apply(ctx, s, tree, nil))
	}
}

func unlessFailed(text string, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return text, nil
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
	} else if record.Kind == "" && record.Error != nil { // its record cannot be used
		return p, record.Error
	} else if record.Kind != kindPatch || record.State != jobs.Done {
		return p, model.Fail(model.CodeInvalidInput, fmt.Sprintf("Job %s is a %s that is %s, not a finished patch; nothing changed. The jobs command lists them.", p.id, record.Kind, record.State))
	}
	job, err := load(store, record)
	if err != nil {
		return p, err
	} else if job.result.Diff == "" {
		return p, model.Fail(model.CodeInvalidInput, fmt.Sprintf("Job %s has no edits; nothing changed. If it is a plan, have it carried out with `codex-grok-mcp patch --continue %[1]s`.", p.id))
	} else if store.ReadJSON(p.id, patchFile, &p.Patch) != nil || len(p.Changes) == 0 {
		return p, jobs.ErrDamaged
	}
	p.source = job.task.Source
	return p, nil
}

func (p storedPatch) apply(ctx context.Context, s Settings, tree *patch.Tree, verify func() error) error {
	files, err := excerpt.OpenFiles(ctx, p.source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()
	return tree.Apply(ctx, p.Patch, files, verify)
}
