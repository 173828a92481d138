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

// What Grok is told after the task and the files.
const (
	EditInstructions = `answer with a patch that does what is asked, and no more. In summary, say what it changes and why; you cannot run it. ` +
		`Each edit has a path from the top of the repository. Its old is text that occurs exactly once in that file as it is now, copied without line numbers or diff signs, and new replaces it. ` +
		`All edits are matched before any is made, so they must not overlap. An empty old creates a new file. deletes lists the files to remove. ` +
		`Never change, move or write a mask. If nothing should change, give no edits and say why`
	PlanInstructions = `answer with a plan in summary, and no edits: which files to change, how, in what order, and what could go wrong`
)

const (
	// maxCorrections is how often a reply goes back to Grok.
	maxCorrections = 2
	// These bound what a correction adds to the prompt.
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

// Plan has Grok say what it would change.
func Plan(ctx context.Context, c *rounds.Conversation) (Proposal, model.Reply, error) {
	var r planReader
	raw, err := c.Run(ctx, &r)
	return Proposal{Summary: r.Text}, raw, err
}

// Propose talks with Grok until every edit of a reply can be made in the worktree at root.
func Propose(ctx context.Context, c *rounds.Conversation, root string) (Proposal, model.Reply, error) {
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
			message := fmt.Sprintf("Grok's edits could not be used in %d tries (%s). Its last reply is kept; name the files, or ask for less.", maxCorrections+1, problems[0])
			return Proposal{}, raw, &model.Error{Code: model.CodeInvalidOutput, Partial: raw.Text, Message: message}
		case c.HasReachedCostLimit():
			message := fmt.Sprintf("Grok's edits could not be used (%s), and %s. No further round was started; raise it, or ask for less.", problems[0], c.DescribeCost())
			return Proposal{}, raw, &model.Error{Code: model.CodeCostLimit, Partial: raw.Text, Message: message}
		}
		sendBack(c, raw.Text, problems)
	}
}

func (r *reader) build(ctx context.Context, c *rounds.Conversation, root string) (_ Proposal, problems []string, _ error) {
	files, err := c.OpenFiles(ctx)
	if err != nil {
		return Proposal{}, nil, err
	}
	defer files.Close()
	b := builder{worktree: worktree{root, files}, Proposal: Proposal{Summary: r.summary, Patch: Patch{Version: formatVersion}}}
	// Whether an edit matches tells of a file, and a search could carry that away.
	b.mayOpen = func(name string) bool {
		isThis := func(s excerpt.Sent) bool { return s.Path == excerpt.ShowPath(name) }
		return !c.Request.Web && !c.Request.XSearch || slices.ContainsFunc(c.Gate.Sent, isThis)
	}
	if b.build(ctx, r.edits, r.deletes); ctx.Err() != nil { // after which every read fails
		return Proposal{}, nil, model.Interrupted(ctx)
	}
	return b.Proposal, b.problems, nil
}

// sendBack starts a round that tells Grok what was wrong. It costs Grok none of
// its rounds for reading.
func sendBack(c *rounds.Conversation, reply string, problems []string) {
	if c.Gate.Round++; c.Further > 0 {
		c.Further = max(c.Further+1, c.Gate.Round)
	}
	c.Gate.Quote("your reply", strings.ToValidUTF8(reply[:min(len(reply), maxQuotedReply)], ""))
	c.Gate.Note(fmt.Sprintf("round %d: none of that patch was made. Give all of it again, with these %d faults put right", c.Gate.Round, len(problems)))
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		c.Gate.Note(excerpt.Escape(problem))
	}
}
