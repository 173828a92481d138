package ask

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// maxConversation bounds the text of a job that continues others.
const maxConversation = 600_000

// A Consult is a question, perhaps about files.
type Consult struct {
	Place
	Choice
	Question string
	// Files holds paths of files or directories, globs, and FILE:FROM-TO.
	Files []string
	// Images holds paths of PNG or JPEG files, which cannot be masked.
	Images []string
	// Include attaches files even if they are ignored or withheld. It must come
	// from a person, never from a model.
	Include      []string
	Web, XSearch bool
	Continue     string // the id of the job to follow up, or "last"
	Batch        bool   // to go through the Batch API, in one round
}

// PrepareConsult assembles a consult. It calls no model.
func PrepareConsult(ctx context.Context, s Settings, c Consult) (*Order, error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	s = s.forBatch(c.Batch)
	o, err := newOrder(s, kindConsult, c.Choice)
	if err == nil && c.Batch {
		err = o.useBatch(s)
	}
	if err = cmp.Or(err, checkText("The question", c.Question)); err != nil {
		return nil, err
	} else if len(c.Files)+len(c.Include) > maxNames {
		return nil, model.Fail(model.CodeInvalidInput, fmt.Sprintf("That is over the limit of %d files. Name fewer; Grok can ask for more.", maxNames))
	} else if c.XSearch && s.Backend != BackendAPI {
		return nil, model.Fail(model.CodeInvalidInput, "Searching X needs the API backend; nothing was sent. Use web, or set GROK_MCP_BACKEND=api.")
	}
	dir, root, err := c.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	o.task.Web, o.task.XSearch = c.Web, c.XSearch
	o.task.Source = sourceOnDisk(dir, root)
	if c.Continue != "" {
		if err := o.continueFrom(ctx, s, c); err != nil {
			return nil, err
		}
	}
	o.gates[0].Quote("the question to answer", c.Question) // first, so that it has its room
	if len(c.Files)+len(c.Include) > 0 {
		err = o.attach(ctx, s, dir, c)
	}
	if err == nil {
		err = o.addImages(ctx, s, dir, c.Images)
		o.listImages()
	}
	// With the web, a page could have Grok read a file and search for its content.
	if o.task.searches() || o.task.Source.Kind == excerpt.InFolder {
		o.task.Further = 0
	}
	if o.task.Private || o.task.Further > 0 {
		o.job.Repository = excerpt.ShowPath(string(o.task.Source.Root))
	}
	return unlessInterrupted(ctx, o, err)
}

func (o *Order) continueFrom(ctx context.Context, s Settings, c Consult) error {
	id, err := resolveID(s.store(), c.Continue)
	if err != nil {
		return err
	}
	earlier, err := s.store().Look(id)
	if err != nil {
		return err
	} else if earlier.Kind == kindVideo {
		return model.Fail(model.CodeInvalidInput, "That job is a video, which has no conversation to continue. Give another id.")
	} else if earlier.State != jobs.Done {
		return model.Fail(model.CodeInvalidInput, "That job is "+earlier.State+"; only one that is done can be continued.")
	}
	stored, err := load(s.store(), earlier)
	if err != nil {
		return err
	}
	t, gate := stored.task, excerpt.NewGate(stored.excerpts, excerpt.Manifest{})
	switch {
	case t.Private && o.task.searches():
		return model.Fail(model.CodeInvalidInput, "That job sent files, so it cannot be continued with the web or X search on. Ask afresh, naming only the files that may be seen.")
	case len(gate.Text())+len(stored.result.Reply) > maxConversation:
		return model.Fail(model.CodeInvalidInput, "That conversation is over the limit of 600 KB. Ask afresh.")
	case t.Private && c.Path != "" && !repo.SameDirectory(string(t.Source.Root), string(o.task.Source.Root)):
		return model.Fail(model.CodeInvalidInput, "That job is about another repository. Leave the path out.")
	case t.Private:
		if _, _, err := (Place{string(t.Source.Root), c.Workspace, c.OtherWorkspaces}).resolve(ctx, s); err != nil {
			return err
		}
		o.task.Source, o.task.Private, o.task.reviewed = t.Source, true, t.reviewed
	}
	if t.Private {
		if err := refuseNewlyIgnored(ctx, s, t.Source, stored.excerpts); err != nil {
			return err
		} else if err := o.inheritImages(ctx, s, t); err != nil {
			return err
		}
	}
	if c.Choice == (Choice{}) && t.Backend == s.Backend { // another model would have nothing cached
		o.task.Model, o.job.Model, o.job.Effort = t.Model, t.Model, earlier.Effort
	}
	o.task.FirstJob = cmp.Or(t.FirstJob, id)
	o.gates[0] = gate
	o.gates[0].Quote("your reply", stored.result.Reply)
	if !t.Private {
		return nil
	}
	return o.addChangedFiles(ctx, s, stored)
}

// refuseNewlyIgnored keeps a follow-up from sending again what a .grokignore names
// by now. To drop those excerpts would not do, since Grok's reply may quote them.
func refuseNewlyIgnored(ctx context.Context, s Settings, source excerpt.Source, sent []excerpt.Excerpt) error {
	var paths []string
	for _, e := range sent {
		if e.Kind != excerpt.KindNote && e.Kind != excerpt.KindList {
			paths = append(paths, string(e.Path))
		}
	}
	files, err := excerpt.OpenFiles(ctx, source, s.host())
	if err != nil {
		return err
	}
	defer files.Close()
	if files.IsGrokIgnored(ctx, slices.Compact(paths)) {
		return model.Fail(model.CodeNothingSendable, "That job sent a file that a .grokignore names, so it cannot be continued; nothing was sent. Ask afresh.")
	}
	return nil
}
