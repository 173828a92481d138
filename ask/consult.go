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

// maxConversationBytes bounds the text of a job together with those that it continues.
const maxConversationBytes = 600_000

// A Consult is a question that runs as a job, and may be about files. In a repository,
// Grok can ask to see more files before it answers.
type Consult struct {
	Place
	Choice
	Question string
	// Files names what to attach: files, directories, globs, or lines as FILE:FROM-TO.
	Files []string
	// Images names PNG or JPEG files to attach. Secrets in them cannot be masked.
	Images []string
	// Include attaches files even if they are ignored or withheld. It must come
	// from a person, never from a model.
	Include []string
	// Web and XSearch let Grok search the web and X. It then cannot ask for more files.
	// XSearch needs BackendAPI.
	Web, XSearch bool
	// Continue is the id of a finished job to follow up, or "last".
	Continue string
	// Batch sends the consult through the Batch API, in one round.
	Batch bool
}

// PrepareConsult reads the files of a consult, and returns the order for it. It sends nothing.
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
		return nil, model.Fail(model.CodeInvalidInput, fmt.Sprintf(
			"That is over the limit of %d files. Name fewer; Grok can ask for more.", maxNames))
	} else if c.XSearch && s.Backend != BackendAPI {
		return nil, model.Fail(model.CodeInvalidInput,
			"Searching X needs the API backend; nothing was sent. "+
				"Use web, or set GROK_MCP_BACKEND=api.")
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
	// The question goes in before the files, so that they cannot crowd it out.
	o.gates[0].Quote("the question to answer", c.Question)
	if len(c.Files)+len(c.Include) > 0 {
		err = o.attach(ctx, s, dir, c)
	}
	if err == nil {
		err = o.addImages(ctx, s, dir, c.Images)
		o.listImages()
	}
	// With a search on, Grok may not ask for files: a web page could tell it to read
	// one and leak the content in a query. A plain folder has no repository to ask
	// about.
	if o.task.searches() || o.task.Source.Kind == excerpt.InFolder {
		o.task.Further = 0
	}
	if o.task.Private || o.task.Further > 0 {
		o.job.Repository = excerpt.ShowPath(string(o.task.Source.Root))
	}
	return unlessInterrupted(ctx, o, err)
}

// continueFrom starts the order's prompt with an earlier job's conversation. If that
// job sent files, the order takes over its repository, and is refused if it would
// search the web, names another repository, or would resend a file that is now ignored.
func (o *Order) continueFrom(ctx context.Context, s Settings, c Consult) error {
	id, err := resolveID(s.store(), c.Continue)
	if err != nil {
		return err
	}
	earlier, err := s.store().Look(id)
	if err != nil {
		return err
	} else if earlier.Kind == kindVideo {
		return model.Fail(model.CodeInvalidInput,
			"That job is a video, which has no conversation to continue. Give another id.")
	} else if earlier.State != jobs.Done {
		return model.Fail(model.CodeInvalidInput,
			"That job is "+earlier.State+"; only one that is done can be continued.")
	}
	stored, err := loadJob(s.store(), earlier)
	if err != nil {
		return err
	}
	t, gate := stored.task, excerpt.NewGate(stored.excerpts, excerpt.Manifest{})
	isElsewhere := func() bool {
		return !repo.SameDirectory(string(t.Source.Root), string(o.task.Source.Root))
	}
	switch {
	case t.Private && o.task.searches():
		return model.Fail(model.CodeInvalidInput,
			"That job sent files, so it cannot be continued with the web or X search on. "+
				"Ask afresh, naming only the files that may be seen.")
	case len(gate.Text())+len(stored.result.Reply) > maxConversationBytes:
		return model.Fail(model.CodeInvalidInput,
			"That conversation is over the limit of 600 KB. Ask afresh.")
	case t.Private && c.Path != "" && isElsewhere():
		return model.Fail(model.CodeInvalidInput,
			"That job is about another repository. Leave the path out.")
	case t.Private:
		place := Place{string(t.Source.Root), c.Workspace, c.OtherWorkspaces}
		if _, _, err := place.resolve(ctx, s); err != nil {
			return err
		}
		o.task.Source, o.task.Private, o.task.reviewScope = t.Source, true, t.reviewScope
		if err := refuseNewlyIgnored(ctx, s, t.Source, stored.excerpts); err != nil {
			return err
		} else if err := o.inheritImages(ctx, s, t); err != nil {
			return err
		}
	}
	// Keep the earlier job's model by default, since another would have nothing cached.
	if c.Choice == (Choice{}) && t.Backend == s.Backend {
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

// refuseNewlyIgnored fails if a .grokignore now names a file that an earlier job sent.
// Dropping that file from the follow-up would not be enough, since Grok's reply may
// quote it.
func refuseNewlyIgnored(
	ctx context.Context, s Settings, source excerpt.Source, sent []excerpt.Excerpt,
) error {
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
		return model.Fail(model.CodeNothingSendable,
			"That job sent a file that a .grokignore names, so it cannot be continued; "+
				"nothing was sent. Ask afresh.")
	}
	return nil
}
