package ask

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/memory"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/patch"
	"codex-grok-mcp/ask/internal/repo"
)

const (
	kindPatch = "patch"

	patchFile = "patch.json" // in the directory of a job that has a diff

	maxFindingsToFix = 20
)

// A Patch is a consult whose result is a diff. Its Question is the task, which may be
// empty if it has Findings or continues a job.
type Patch struct {
	Consult
	Findings []string // the ids of the findings to fix
	Plan     bool     // asks for a plan instead of edits
}

// PreparePatch reads the files of a patch job, and returns the order for it. It sends
// nothing. The job changes no file; see Apply.
func PreparePatch(ctx context.Context, s Settings, p Patch) (*Order, error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	if strings.TrimSpace(p.Question) == "" && len(p.Findings) > 0 {
		p.Question = "Fix these findings."
	} else if strings.TrimSpace(p.Question) == "" && p.Continue != "" {
		p.Question = "Carry out what you proposed."
	}
	if err := checkText("The task", p.Question); err != nil {
		return nil, err
	} else if err := p.addFindings(ctx, s); err != nil {
		return unlessInterrupted(ctx, nil, err)
	}
	o, err := PrepareConsult(ctx, s, p.Consult)
	if err != nil {
		return nil, err
	} else if o.task.Source.Kind == excerpt.InFolder {
		return nil, repo.ErrNotRepository
	}
	// A patch applies to the disk, even if it continues a review of a commit or the index.
	o.task.Source.Version = repo.Version{Kind: repo.OnDisk}
	o.job.Kind, o.job.Repository = kindPatch, excerpt.ShowPath(string(o.task.Source.Root))
	// Unless it searches, Grok may ask for any file, so the job counts as having sent
	// files. That keeps a follow-up in this repository, and away from the web.
	o.task.Plan, o.task.Private = p.Plan, o.task.Private || !o.task.searches()
	if p.Continue != "" {
		o.noteEarlierPatch(s, p.Continue)
	}
	if p.Plan {
		o.gates[0].Note(patch.PlanInstructions)
	} else {
		o.gates[0].Note(patch.EditInstructions)
	}
	return o, nil
}

// noteEarlierPatch tells Grok whether the files hold the patch that it is to refine.
func (o *Order) noteEarlierPatch(s Settings, typedID string) {
	earlier, err := loadPatch(s, typedID)
	if err != nil { // the earlier job has no patch
		return
	} else if earlier.IsApplied(string(o.task.Source.Root)) {
		o.gates[0].Note("your last patch has been applied, so build on it")
	} else {
		o.gates[0].Note("your last patch is not in the files as you gave it. " +
			"A new one replaces it, so repeat what is still needed")
	}
}

// addFindings quotes the findings in the task, and attaches the files that they are in.
func (p *Patch) addFindings(ctx context.Context, s Settings) error {
	switch {
	case len(p.Findings) == 0:
		return nil
	case len(p.Findings) > maxFindingsToFix:
		return model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"That is over the limit of %d findings; nothing was sent. Fix fewer at a time.",
			maxFindingsToFix))
	case p.Web || p.XSearch:
		return model.Fail(model.CodeInvalidInput,
			"A finding quotes files, so it cannot go with the web or X search; nothing was sent. "+
				"Describe it in the task, and name the files that may be seen.")
	}
	known, err := Findings(ctx, s, p.Place)
	if err != nil {
		return err
	}
	files, err := excerpt.OpenFiles(ctx, sourceOnDisk("", known.Repository), s.host())
	if err != nil {
		return err
	}
	defer files.Close()
	p.Files = slices.Clone(p.Files)
	for _, id := range p.Findings {
		f, err := findByID(known.Findings, id)
		if err != nil {
			return err
		}
		name := files.Resolve(f.File)
		doc, why := files.Read(ctx, name, excerpt.Grok)
		if why == "" && doc.Label == "" {
			p.Files = append(p.Files, filepath.Join(known.Repository, name))
		} else if files.Exists(name) || filepath.IsLocal(name) && files.RefuseNew(ctx, name) != "" {
			return model.Fail(model.CodeNothingSendable, fmt.Sprintf(
				"The finding %s is in %.200q, which a patch cannot touch; nothing was sent. "+
					"Fix it by hand.",
				f.ID, name))
		}
		p.Question += fmt.Sprintf(
			"\n\nFinding %s (%s), at line %d of %q:\n%sProblem: %s\nSuggested fix: %s",
			f.ID, f.Severity, f.Line, f.File, indent("    ", f.Quote), f.Problem, f.Fix)
	}
	p.Question = strings.ReplaceAll(p.Question, "\x00", "")
	return nil
}

// findByID returns the one finding whose id starts with typed.
func findByID(all []memory.Listed, typed string) (memory.Listed, error) {
	id := trimID(typed)
	found := slices.DeleteFunc(slices.Clone(all), func(f memory.Listed) bool {
		return !strings.HasPrefix(f.ID, id)
	})
	if id == "" || len(found) != 1 {
		return memory.Listed{}, model.Fail(model.CodeFindingNotFound, fmt.Sprintf(
			"No one finding of this worktree has the id %.40q; nothing was sent. "+
				"The findings command lists them.",
			typed))
	}
	return found[0], nil
}

func (w *worker) runPatch(ctx context.Context) (err error) {
	var proposal patch.Proposal
	var raw model.Reply
	if w.task.Plan {
		proposal, raw, err = patch.Plan(ctx, &w.conversation)
	} else {
		proposal, raw, err = patch.Propose(ctx, &w.conversation, string(w.task.Source.Root))
	}
	if err == nil && proposal.Diff != "" {
		err = w.store().WriteJSON(w.record.ID, patchFile, proposal.Patch)
	}
	if err != nil {
		return err
	}
	r := &w.result
	r.Text, r.Diff = proposal.Summary, repo.Name(proposal.Diff)
	r.Warnings = append(r.Warnings, proposal.Warnings...)
	r.Reply, r.Sources = raw.Text, raw.Sources
	return nil
}

// patchHeadline opens the report of a patch job that is done.
func (r Report) patchHeadline() string {
	if !r.Untested {
		return "Grok's reply, with no edits:"
	}
	return "Grok's patch, UNTESTED and not applied by this job. " +
		"The user can apply it with `codex-grok-mcp apply " + r.ID + "`."
}

// indentedDiff returns the diff for a terminal. Characters that cannot be printed are
// escaped, so that none can hide from the person who judges the patch.
func (r Report) indentedDiff() string {
	var out strings.Builder
	for line := range strings.Lines(r.Diff) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		out.WriteString("  | " + excerpt.Escape(line) + "\n")
	}
	return out.String()
}

// diffItems splits a diff into page items, one for each line. A very long line takes several.
func diffItems(diff string, onPage *string) (items []pageItem) {
	for line := range strings.Lines(diff) {
		for piece := range slices.Chunk([]rune(line), textPieceRunes) {
			items = append(items, pageItem{string(piece), func() { *onPage += string(piece) }})
		}
	}
	return items
}
