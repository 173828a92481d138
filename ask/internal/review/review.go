// Package review turns a git change into prompts, and Grok's replies into findings. It
// calls no model and stores nothing.
//
// Its invariant is that every path which git calls changed ends in exactly one state:
//
//   - reviewed: its changed lines are in a prompt;
//   - skipped: there is nothing to read, by a rule that the change cannot switch on;
//   - missed: anything else, including any doubt.
//
// Failing to learn what changed is an error, never "no changes".
//
// Prepare builds the prompts in four steps:
//
//  1. A resolver decides which two versions are meant, and lists their changes as a
//     comparison (scope.go). selection.go applies --only and --exclude, and since.go
//     applies --since-last.
//  2. An assessor decides what to show of each change, or why not (assess.go). The
//     files that must stay secret are found first (withhold.go).
//  3. An assembly chooses the diffs that fit 2 MB, source first, and records each
//     path's state (assemble.go).
//  4. The diffs are divided among prompts (parts.go). Each prompt also gets the commit
//     messages and the team's rules (intent.go), and the code around the change
//     (context.go).
//
// All text enters a prompt through an excerpt.Gate, which masks it.
//
// The caller then sends each Part, with a Reader to parse the replies (reply.go).
// Verify checks each finding's quote against what was sent, Merge joins the findings of
// the parts, and Verdict gives the outcome (findings.go).
package review

import (
	"cmp"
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

// Scopes lists the scopes that a caller can choose.
func Scopes() []string { return []string{Auto, WorkingTree, Staged, Branch, All} }

// A Request says what to review, and how.
type Request struct {
	Scope, Base, Head, Commit string
	// Dir is the caller's directory, relative to the root. Only, Exclude and Include
	// are relative to Dir.
	Dir                    string
	Only, Exclude, Include []string

	Focus       string
	Adversarial bool
	// Gate is set if the review decides whether a check passes. Auto then means All, so
	// that an uncommitted edit cannot keep commits from being reviewed.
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
	// Since is the commit of the last review, if this review covers only later changes.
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

	// The remaining fields are for package memory.

	// Digest is equal for two changes that leave their files with the same content.
	Digest string
	// Baseline returns nil unless the review covers the checked-out branch. It is a
	// function because it masks whole files, which a preview need not wait for.
	Baseline     func() *Baseline
	Changed      map[string]bool        // every changed path, whether or not it is sent
	Included     []string               // the paths given to --include
	IsCheckedOut bool                   // the head under review is HEAD
	Renames      map[string]string      // new paths by old ones
	Selects      func(path string) bool // whether --only and --exclude let a path in
}

// Excerpts returns the opening prompt of every part.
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
	c, err := resolveScope(ctx, r, req, paths)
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
	finder := newContextFinder(ctx, c)
	defer finder.close()
	a, err := assemble(ctx, c, opening.Room()-introductionBytes)
	if err != nil {
		return Prepared{}, err
	}
	// With --since-last, an empty change is a result: the open findings still count.
	isEmpty := c.coverage.Reviewed+len(a.leftOut) == 0
	if isEmpty && (!req.SinceLast || c.unfinished != "") {
		return Prepared{}, c.nothingToReview()
	}
	a.warnOfLimit(req.Dir)
	parts, err := a.writeParts(ctx, opening.Excerpts(), finder)
	c.leavesCommits = c.leavesCommits || c.passesOverCommits(ctx, req.Last)
	renames, changed := map[string]string{}, map[string]bool{}
	for _, change := range c.changes {
		name := excerpt.ShowPath(change.Path)
		changed[name] = !c.undone[change.Path]
		if change.Renamed() {
			renames[excerpt.ShowPath(change.Old.Path)] = name
		}
	}
	return Prepared{
		Scope:    c.scope,
		Base:     c.baseName,
		Source:   c.source(),
		Coverage: c.coverage,
		Warnings: c.warnings,
		Parts:    parts,
		LeftOut:  a.leftOut,

		Digest:       a.digest(),
		Baseline:     func() *Baseline { return a.baseline(req) },
		Changed:      changed,
		Included:     paths.include,
		IsCheckedOut: c.isCheckedOut,
		Renames:      renames,
		Selects:      func(path string) bool { return paths.selects(repo.Change{Path: path}) },
	}, err
}

// brief returns the instructions that open every review's prompt.
func brief(adversarial bool) string {
	text := "Review the change below. Report real defects that it introduces: " +
		"wrong behaviour, security, data loss, races, broken callers, missing error handling. " +
		"Leave out style and praise; no findings is a fine result."
	if adversarial {
		text = "Review the change below as its adversary. Assume that it fails, and find how: " +
			"attack its design and assumptions, hostile input, concurrency, " +
			"partial failure and rollback. Report only what you can ground in the code."
	}
	return text + " For each finding give the file, the line, " +
		"and a quote copied exactly from successive lines there, without numbers or diff signs. " +
		"Quotes are checked."
}

// normalise splits a range, fills in the scope, and refuses options that conflict.
func (req Request) normalise() (Request, error) {
	req.Base, req.Head = strings.TrimSpace(req.Base), strings.TrimSpace(req.Head)
	req.Commit = strings.TrimSpace(req.Commit)
	// Both forms of a range mean the commits that the head has and the base lacks.
	if base, head, isRange := strings.Cut(req.Base, ".."); isRange {
		if req.Head != "" {
			return req, invalid(
				"A range names its own head. Leave out the head, or give the base alone.")
		}
		req.Base, req.Head = cmp.Or(base, "HEAD"), cmp.Or(strings.TrimPrefix(head, "."), "HEAD")
		if req.Base == req.Head {
			return req, model.Fail(model.CodeUnknownBase,
				"Both ends of the range are the same. Give BASE..HEAD.")
		}
	}
	isUncommitted := req.Scope == WorkingTree || req.Scope == Staged
	isAuto := req.Scope == "" || req.Scope == Auto
	isOption := func(revision string) bool { return strings.HasPrefix(revision, "-") }
	switch {
	case req.Scope != "" && !slices.Contains(Scopes(), req.Scope):
		return req, invalid("The scope must be one of " + strings.Join(Scopes(), ", ") + ".")
	case slices.ContainsFunc([]string{req.Base, req.Head, req.Commit}, isOption):
		return req, model.Fail(model.CodeUnknownBase,
			"A revision cannot start with a dash. Give a branch, tag or commit.")
	case strings.Contains(req.Commit+" "+req.Head, ".."):
		return req, invalid(
			"A commit or a head is one revision. Give a range as the base: --base A..B.")
	case req.Commit != "" && (req.Base != "" || req.Head != "" || !isAuto):
		return req, invalid(
			"A commit is compared with its parent, so it goes with no base, head or scope. " +
				"Leave those out.")
	case req.Head != "" && !isAuto && req.Scope != Branch:
		return req, invalid(
			"A head or a range goes only with the scope branch. Leave one of them out.")
	case req.Base != "" && isUncommitted:
		return req, invalid("A base goes only with the scope branch or all. Leave one of them out.")
	case req.SinceLast && (req.Commit != "" || req.Head != "" || isUncommitted):
		return req, invalid(
			"A review since the last one is of the checked-out branch, " +
				"with the scope all or branch. Leave out the commit, head or scope.")
	case req.SinceLast && req.Scope != Branch:
		req.Scope = All
	case req.Commit != "":
		req.Scope = oneCommit
	case req.Head != "", req.Base != "" && req.Scope == "":
		req.Scope = Branch
	case req.Gate && isAuto:
		req.Scope = All
	case req.Scope == "":
		req.Scope = Auto
	}
	return req, nil
}

func invalid(message string) error { return model.Fail(model.CodeInvalidInput, message) }

// count returns a number with its noun, as in "1 file" or "2 files".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// quoteSome quotes the first few items for a message.
func quoteSome(items []string) string {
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
