package ask

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/workspace"
)

// maxFiles is how many files a consult can name.
const maxFiles = 100

// maxConversation bounds the text of a job that continues others.
const maxConversation = 600_000

// A Consult is a question, perhaps about files.
type Consult struct {
	Place
	Choice
	Question     string
	Files        []string
	Web, XSearch bool
	Continue     string // the id of the job to follow up
}

// PrepareConsult assembles a consult. It calls no model.
func PrepareConsult(ctx context.Context, s Settings, c Consult) (*Order, error) {
	ctx, cancel := withPrepareLimit(ctx)
	defer cancel()
	o, err := newOrder(s, kindConsult, c.Choice)
	if err = cmp.Or(err, checkText("The question", c.Question)); err != nil {
		return nil, err
	} else if len(c.Files) > maxFiles {
		return nil, model.Fail(model.CodeInvalidInput, fmt.Sprintf("That is over the limit of %d files. Name fewer; Grok can ask for more.", maxFiles))
	} else if c.XSearch && s.Backend != BackendAPI {
		return nil, model.Fail(model.CodeInvalidInput, "Searching X needs the API backend; nothing was sent. Use web, or set GROK_MCP_BACKEND=api.")
	}
	dir, root, err := c.resolve(ctx, s)
	if err != nil {
		return nil, err
	}
	o.task.Web, o.task.XSearch, o.task.Source = c.Web, c.XSearch, workspace.Source{Root: root, Kind: workspace.OnDisk}
	if root == "" {
		o.task.Source = workspace.Source{Root: dir, Kind: workspace.InFolder}
	}
	if c.Continue != "" {
		if err := o.continueFrom(ctx, s, c); err != nil {
			return nil, err
		}
	}
	o.gate.Quote("the question to answer", c.Question) // first, so that it has its room
	if c.Files != nil {
		if err := o.attach(ctx, s, dir, c.Files); err != nil {
			return nil, err
		}
	}
	// With the web, a page could have Grok read a file and search for its content.
	if o.task.searches() || o.task.Source.Kind == workspace.InFolder {
		o.task.Further = 0
	}
	if o.task.Private || o.task.Further > 0 {
		o.job.Repository = o.task.Source.Root
	}
	return o, cutShort(ctx)
}

func (o *Order) continueFrom(ctx context.Context, s Settings, c Consult) error {
	earlier, err := s.store().Look(cleanID(c.Continue))
	if err != nil {
		return err
	} else if earlier.State != jobs.Done {
		return model.Fail(model.CodeInvalidInput, "That job is "+earlier.State+"; only one that is done can be continued.")
	}
	var t task
	var r result
	if err := cmp.Or(s.store().ReadJSON(earlier.ID, taskFile, &t), s.store().ReadJSON(earlier.ID, resultFile, &r)); err != nil {
		return err
	}
	text, err := os.ReadFile(s.store().Path(earlier.ID, sentFile))
	switch {
	case err != nil:
		return jobs.ErrDamaged
	case t.Private && o.task.searches():
		return model.Fail(model.CodeInvalidInput, "That job sent files, so it cannot be continued with the web or X search on. Ask afresh, naming only the files that may be seen.")
	case len(text)+len(r.Reply) > maxConversation:
		return model.Fail(model.CodeInvalidInput, "That conversation is over the limit of 600 KB. Ask afresh.")
	case t.Private && c.Path != "" && t.Source.Root != o.task.Source.Root:
		return model.Fail(model.CodeInvalidInput, "That job is about another repository. Leave the path out.")
	case t.Private:
		if _, _, err := (Place{t.Source.Root, c.Workspace}).resolve(ctx, s); err != nil {
			return err
		}
		o.task.Source, o.task.Private = t.Source, true
	}
	if c.Choice == (Choice{}) && t.Backend == s.Backend { // another model would have nothing cached
		o.task.Model, o.job.Model, o.job.Effort = t.Model, t.Model, earlier.Effort
	}
	o.gate = workspace.NewGate(string(text), workspace.Manifest{})
	o.gate.Quote("your reply", r.Reply)
	return nil
}

// attach adds files as they are on disk, whichever version earlier rounds read.
func (o *Order) attach(ctx context.Context, s Settings, dir string, files []string) error {
	source := o.task.Source
	if source.Kind != workspace.InFolder {
		source.Kind = workspace.OnDisk
	}
	var paths []string
	for _, name := range files {
		// Only the directory is resolved: a link must not rename what it points to.
		full := s.absolute(dir, name)
		parent, err := filepath.EvalSymlinks(filepath.Dir(full))
		full = filepath.Join(parent, filepath.Base(full))
		if info, missing := os.Lstat(full); err != nil || missing != nil || info.IsDir() {
			return model.Fail(model.CodeInvalidInput, fmt.Sprintf("There is no file %.200q in %q; nothing was sent. Name files, not directories.", name, dir))
		} else if !workspace.Within(source.Root, full) {
			return model.Fail(model.CodeOutsideWorkspace, fmt.Sprintf("%.200q is outside %q; nothing was sent. Name files inside it, or give another path.", name, source.Root))
		}
		if path, _ := filepath.Rel(source.Root, full); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	tree, err := workspace.Open(ctx, source, s.Environ)
	if err != nil {
		return err
	}
	defer tree.Close()
	err = o.gate.Attach(ctx, tree, paths)
	o.task.Private = o.task.Private || len(o.gate.Sent) > 0
	return err
}
