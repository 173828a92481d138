package patch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/rounds"
)

// EditInstructions and PlanInstructions follow the task and the files in a prompt. They
// ask for a patch and for a plan.
const (
	EditInstructions = `answer with a patch that does what is asked, and no more. ` +
		`In summary, say what it changes and why; you cannot run it. ` +
		`Each edit has a path from the top of the repository. ` +
		`Its old is text that occurs exactly once in that file as it is now, ` +
		`copied without line numbers or diff signs, and new replaces it. ` +
		`All edits are matched before any is made, so they must not overlap. ` +
		`An empty old creates a new file. deletes lists the files to remove. ` +
		`Never change, move or write a mask. If nothing should change, give no edits and say why`
	PlanInstructions = `answer with a plan in summary, and no edits: ` +
		`which files to change, how, in what order, and what could go wrong`
)

const (
	// maxCorrections is how many times an unusable reply is sent back to Grok.
	maxCorrections = 2
	// maxQuotedReply and maxProblems bound what a correction adds to the prompt.
	maxQuotedReply, maxProblems = 60_000, 12
)

// A Proposal is the result of a patch job.
type Proposal struct {
	Summary string
	// Diff is in git's format, with the file's own line ends and its secrets masked.
	Diff     string
	Patch    Patch
	Warnings []string
}

// Plan asks Grok what it would change. The Proposal has only a Summary.
func Plan(ctx context.Context, c *rounds.Conversation) (Proposal, model.Reply, error) {
	var r planReader
	raw, err := c.Run(ctx, &r)
	return Proposal{Summary: r.Text}, raw, err
}

// Propose asks Grok for a patch to the worktree at root. If any edit of a reply cannot
// be made, the reply is sent back with the reasons, up to maxCorrections times.
func Propose(
	ctx context.Context, c *rounds.Conversation, root string,
) (Proposal, model.Reply, error) {
	for corrections := 0; ; corrections++ {
		var r reader
		raw, err := c.Run(ctx, &r)
		if err != nil {
			return Proposal{}, raw, err
		}
		proposal, problems, err := r.build(ctx, c, root)
		switch {
		case err != nil || len(problems) == 0:
			return proposal, raw, err
		case corrections == maxCorrections:
			message := fmt.Sprintf(
				"Grok's edits could not be used in %d tries (%s). "+
					"Its last reply is kept; name the files, or ask for less.",
				maxCorrections+1, problems[0])
			return Proposal{}, raw, unusable(model.CodeInvalidOutput, message, raw)
		case c.HasReachedCostLimit():
			message := fmt.Sprintf(
				"Grok's edits could not be used (%s), and %s. "+
					"No further round was started; raise it, or ask for less.",
				problems[0], c.DescribeCost())
			return Proposal{}, raw, unusable(model.CodeCostLimit, message, raw)
		}
		sendBack(c, raw.Text, problems)
	}
}

// unusable returns an error that keeps the text of Grok's last reply.
func unusable(code, message string, reply model.Reply) error {
	return &model.Error{Code: code, Partial: reply.Text, Message: message}
}

// build turns the latest reply into a Proposal, or returns the problems that prevent it.
func (r *reader) build(
	ctx context.Context, c *rounds.Conversation, root string,
) (_ Proposal, problems []string, _ error) {
	files, err := c.OpenFiles(ctx)
	if err != nil {
		return Proposal{}, nil, err
	}
	defer files.Close()
	b := builder{
		worktree: worktree{root, files},
		Proposal: Proposal{Summary: r.summary, Patch: Patch{Version: formatVersion}},
	}
	// Whether an edit matches reveals some of a file's content, which a search could
	// carry off the service. With a search on, only the files already sent may be
	// edited.
	b.mayOpen = func(name string) bool {
		isThis := func(s excerpt.Sent) bool { return s.Path == excerpt.ShowPath(name) }
		return !c.Request.Web && !c.Request.XSearch || slices.ContainsFunc(c.Gate.Sent, isThis)
	}
	b.build(ctx, r.edits, r.deletes)
	// After cancellation every read fails. Return the cancellation, not those problems.
	if ctx.Err() != nil {
		return Proposal{}, nil, model.Interrupted(ctx)
	}
	return b.Proposal, b.problems, nil
}

// sendBack starts a round that tells Grok what was wrong with its reply. That round
// does not count against the rounds in which Grok may ask for files.
func sendBack(c *rounds.Conversation, reply string, problems []string) {
	if c.Gate.Round++; c.Further > 0 {
		c.Further = max(c.Further+1, c.Gate.Round)
	}
	c.Gate.Quote("your reply", strings.ToValidUTF8(reply[:min(len(reply), maxQuotedReply)], ""))
	c.Gate.Note(fmt.Sprintf(
		"round %d: none of that patch was made. "+
			"Give all of it again, with these %d faults put right",
		c.Gate.Round, len(problems)))
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		c.Gate.Note(excerpt.Escape(problem))
	}
}

// A reader parses the reply that holds a patch. It implements rounds.Reader.
type reader struct {
	summary string
	edits   []edit
	deletes []string
}

func (r *reader) Fields() rounds.Schema {
	text := rounds.Type("string")
	return rounds.Schema{
		"summary": text,
		"deletes": rounds.Schema{"type": "array", "items": text},
		"edits":   rounds.ListOf(rounds.Schema{"path": text, "old": text, "new": text}),
	}
}

// Read rejects a reply if any part of it is unclear, since half a patch is worse than none.
func (r *reader) Read(reply rounds.Reply) (complete bool) {
	if reply.Broken || len(reply.Objects) != 1 {
		return false
	}
	object := reply.Objects[0]
	*r = reader{summary: object.Text("summary")}
	for _, item := range object.List("deletes") {
		r.deletes = append(r.deletes, rounds.AsText(item))
	}
	for i, item := range object.List("edits") {
		fields, _ := item.(map[string]any)
		o := rounds.Object(fields)
		if !o.Has("old") || !o.Has("new") {
			return false
		}
		r.edits = append(r.edits, edit{i + 1, o.Text("path", "file"), o.Text("old"), o.Text("new")})
	}
	explainsNoEdits := object.Has("edits") && strings.TrimSpace(r.summary) != ""
	return len(r.edits)+len(r.deletes) > 0 || explainsNoEdits
}

func (r *reader) Draft() string { return "" }

// A planReader parses the reply that holds a plan. Its schema has no place for edits.
type planReader struct{ rounds.Answer }

func (r *planReader) Fields() rounds.Schema {
	return rounds.Schema{"summary": rounds.Type("string")}
}

func (r *planReader) Read(reply rounds.Reply) (complete bool) {
	if len(reply.Objects) != 1 || !reply.Objects[0].Has("summary") {
		return r.Answer.Read(reply)
	}
	r.Text = reply.Objects[0].Text("summary")
	return !reply.Broken && strings.TrimSpace(r.Text) != ""
}
