// Package review turns a git change into a prompt, and Grok's reply into findings.
//
// Its rule is that every path which git calls changed ends in one of three
// states. It is reviewed if its changed lines are in the prompt; skipped if
// there is nothing to read, by a rule that the change itself cannot switch on;
// and otherwise missed. Doubt means missed, and not knowing what changed is an
// error.
//
// Prepare goes in four steps, with a file for each:
//
//  1. scope.go decides which two versions are meant, and lists their changes.
//  2. assess.go judges each change: what to show of it, or why not.
//  3. assemble.go chooses the diffs that fit 2 MB, source first.
//  4. parts.go divides them among prompts, and adds to each the commit messages
//     and the team's rules (intent.go) and the code around the change (context.go).
//
// Reader, in reply.go, then reads what Grok says.
package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// The scopes that a caller can choose.
const (
	Auto        = "auto"
	WorkingTree = "working-tree"
	Staged      = "staged"
	Branch      = "branch"
	All         = "all"
)

// oneCommit is the scope of a Request that names a commit.
const oneCommit = "commit"

// Scopes lists those that a caller can choose.
func Scopes() []string { return []string{Auto, WorkingTree, Staged, Branch, All} }

// A Request says what to review, and how.
type Request struct {
	Scope, Base, Head, Commit string
	// Dir is where the caller is, from the root. The paths below start there.
	Dir                    string
	Only, Exclude, Include []string

	Focus       string
	Adversarial bool
	// Gate makes Auto mean All, so that an edit cannot keep commits from review.
	Gate bool
	// SinceLast narrows the review to what has changed since Last, which may be nil.
	SinceLast bool
	Last      *Baseline
	// Push, if set, names the commits to review, whatever is checked out.
	Push *repo.Push
}

// Coverage accounts for every changed path, and says what was compared.
type Coverage struct {
	Reviewed int `json:"reviewed"`
	Skipped  int `json:"skipped"`
	Missed   int `json:"missed"`

	Branch string `json:"branch,omitzero"`
	// BaseCommit is the old side. It is empty before a first commit.
	BaseCommit string `json:"base_commit,omitzero"`
	// HeadCommit is the new side, or the commit that uncommitted work is on.
	HeadCommit string `json:"head_commit,omitzero"`
	// Since is the commit that the last review was at, if this one has only what came after it.
	Since string `json:"since_commit,omitzero"`
	// Operation is a git command that has stopped halfway, such as a rebase.
	Operation string `json:"operation,omitzero"`
}

// Prepared is what is known of a review before any model call.
type Prepared struct {
	Scope, Base string // Scope is never Auto
	Source      excerpt.Source
	Coverage    Coverage
	Warnings    []string
	Parts       []Part // at least one
	LeftOut     []excerpt.LeftOut

	// The rest is for remembering the review.
	Digest string // equal for two changes that leave their files the same
	// Baseline gives nil unless the review covers the checked-out branch. It masks
	// whole files, which a preview need not wait for.
	Baseline     func() *Baseline
	Changed      map[string]bool // every path, sent or not
	Included     []string
	IsCheckedOut bool                   // its head is HEAD
	Renames      map[string]string      // new paths by old ones
	Selects      func(path string) bool // whether --only and --exclude let a path in
}

// Excerpts returns the first round of every part.
func (p Prepared) Excerpts() (all []excerpt.Excerpt) {
	for _, part := range p.Parts {
		all = append(all, part.Gate.Excerpts()...)
	}
	return all
}

// Prepare makes a review's prompts. It calls no model.
func Prepare(ctx context.Context, r *repo.Repo, req Request) (Prepared, error) {
	req, err := req.normalise()
	if err != nil {
		return Prepared{}, err
	}
	paths, err := newSelection(ctx, r, req)
	if err != nil {
		return Prepared{}, err
	}
	c, err := chooseScope(ctx, r, req, paths)
	if err != nil {
		return Prepared{}, err
	}
	warnings, err := paths.check(c.changes)
	if err != nil {
		return Prepared{}, err
	}
	c.warnings = append(c.warnings, warnings...)

	opening := excerpt.NewGate(nil, excerpt.Manifest{})
	opening.Note(brief(req.Adversarial))
	if req.Focus != "" {
		opening.Quote("the author's focus", req.Focus)
	}
	surroundings := newSurroundings(ctx, c)
	defer surroundings.close()
	a, err := assemble(ctx, c, opening.Room()-introductionBytes)
	if err != nil {
		return Prepared{}, err
	} else if c.coverage.Reviewed+len(a.leftOut) == 0 && (!req.SinceLast || c.unfinished != "") {
		return Prepared{}, c.nothingToReview()
	}
	a.warnOfLimit(req.Dir)
	parts, err := a.writeParts(ctx, opening.Excerpts(), surroundings)
	c.leavesCommits = c.leavesCommits || c.passesOverCommits(ctx, req.Last)
	renames, changed := map[string]string{}, map[string]bool{}
	for _, change := range c.changes {
		if changed[excerpt.ShowPath(change.Path)] = !c.undone[change.Path]; change.Renamed() {
			renames[excerpt.ShowPath(change.Old.Path)] = excerpt.ShowPath(change.Path)
		}
	}
	return Prepared{
		Scope: c.scope, Base: c.baseName, Source: c.source(), Coverage: c.coverage, Warnings: c.warnings, Parts: parts, LeftOut: a.leftOut,
		Digest: a.digest(), Baseline: func() *Baseline { return a.baseline(req) }, IsCheckedOut: c.isCheckedOut, Renames: renames, Changed: changed, Included: paths.include,
		Selects: func(path string) bool { return paths.selects(repo.Change{Path: path}) },
	}, err
}

func brief(adversarial bool) string {
	text := "Review the change below. Report real defects that it introduces: wrong behaviour, security, data loss, races, broken callers, missing error handling. Leave out style and praise; no findings is a fine result."
	if adversarial {
		text = "Review the change below as its adversary. Assume that it fails, and find how: attack its design and assumptions, hostile input, concurrency, partial failure and rollback. Report only what you can ground in the code."
	}
	return text + " For each finding give the file, the line, and a quote copied exactly from successive lines there, without numbers or diff signs. Quotes are checked."
}

// normalise splits a range, fills in the scope, and refuses what contradicts itself.
func (req Request) normalise() (Request, error) {
	req.Base, req.Head, req.Commit = strings.TrimSpace(req.Base), strings.TrimSpace(req.Head), strings.TrimSpace(req.Commit)
	// Both forms of a range mean the commits that the head has and the base lacks.
	if base, head, isRange := strings.Cut(req.Base, ".."); isRange {
		if req.Head != "" {
			return req, invalid("A range names its own head. Leave out the head, or give the base alone.")
		}
		req.Base, req.Head = orHEAD(base), orHEAD(strings.TrimPrefix(head, "."))
		if req.Base == req.Head {
			return req, model.Fail(model.CodeUnknownBase, "Both ends of the range are the same. Give BASE..HEAD.")
		}
	}
	isOption := func(revision string) bool { return strings.HasPrefix(revision, "-") }
	switch {
	case req.Scope != "" && !slices.Contains(Scopes(), req.Scope):
		return req, invalid("The scope must be one of " + strings.Join(Scopes(), ", ") + ".")
	case slices.ContainsFunc([]string{req.Base, req.Head, req.Commit}, isOption):
		return req, model.Fail(model.CodeUnknownBase, "A revision cannot start with a dash. Give a branch, tag or commit.")
	case strings.Contains(req.Commit+" "+req.Head, ".."):
		return req, invalid("A commit or a head is one revision. Give a range as the base: --base A..B.")
	case req.Commit != "" && (req.Base != "" || req.Head != "" || req.Scope != "" && req.Scope != Auto):
		return req, invalid("A commit is compared with its parent, so it goes with no base, head or scope. Leave those out.")
	case req.Head != "" && !slices.Contains([]string{"", Auto, Branch}, req.Scope):
		return req, invalid("A head or a range goes only with the scope branch. Leave one of them out.")
	case req.Base != "" && (req.Scope == WorkingTree || req.Scope == Staged):
		return req, invalid("A base goes only with the scope branch or all. Leave one of them out.")
	case req.SinceLast && (req.Commit != "" || req.Head != "" || req.Scope == WorkingTree || req.Scope == Staged):
		return req, invalid("A review since the last one is of the checked-out branch, with the scope all or branch. Leave out the commit, head or scope.")
	case req.SinceLast && req.Scope != Branch:
		req.Scope = All
	case req.Commit != "":
		req.Scope = oneCommit
	case req.Head != "", req.Base != "" && req.Scope == "":
		req.Scope = Branch
	case req.Gate && (req.Scope == "" || req.Scope == Auto):
		req.Scope = All
	case req.Scope == "":
		req.Scope = Auto
	}
	return req, nil
}

func orHEAD(revision string) string {
	if revision == "" {
		return "HEAD"
	}
	return revision
}

func invalid(message string) error { return model.Fail(model.CodeInvalidInput, message) }

// count gives a number its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// someOf quotes the first few items for a message.
func someOf(items []string) string {
	const most = 5
	var quoted []string
	for _, item := range items[:min(len(items), most)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", item))
	}
	if len(items) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(items)-most))
	}
	return strings.Join(quoted, ", ")
}
