package excerpt

import (
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/repo"
)

// A State says what leaving a file out means for a review.
type State string

const (
	// Skipped means that a rule which the change itself cannot switch on left the file out.
	// The verdict can still be approve.
	Skipped State = "skipped"
	// Missed means that the file should have been read, or that this is in doubt.
	Missed State = "missed"
)

// A Code says why a file was left out. The empty Code means that it was not.
type Code string

// The codes. They are stable, and docs/review.md explains each.
const (
	Credential      Code = "credential"
	Encrypted       Code = "encrypted"
	Ignored         Code = "ignored"
	GrokIgnored     Code = "grokignore"
	Lockfile        Code = "lockfile"
	Minified        Code = "minified"
	Generated       Code = "generated"
	Binary          Code = "binary"
	NotebookOutputs Code = "notebook_outputs"
	Excluded        Code = "excluded"
	Merged          Code = "merged"
	OwnWorktree     Code = "worktree"
	Link            Code = "symlink"
	Submodule       Code = "submodule"

	Unmerged         Code = "unmerged"
	Unreadable       Code = "unreadable"
	TooLarge         Code = "too_large"
	NoRoom           Code = "no_room"
	PastLimit        Code = "past_limit"
	DiffTooLarge     Code = "diff_too_large"
	PartFailed       Code = "part_failed"
	Cut              Code = "cut"
	NotText          Code = "not_text"
	TurnedBinary     Code = "turned_binary"
	NewEncoding      Code = "new_encoding"
	BadNotebook      Code = "bad_notebook"
	InLFS            Code = "lfs"
	Filtered         Code = "filtered"
	EditedSubmodule  Code = "edited_submodule"
	NestedRepository Code = "nested_repository"
	RenamedToSkipped Code = "renamed_to_skipped"
	FromCredential   Code = "from_credential"
	FromIgnored      Code = "from_ignored"
	NewlyEncrypted   Code = "newly_encrypted"
	NewlyIgnored     Code = "newly_ignored"
	NewlyGrokIgnored Code = "newly_grokignored"
	NoLongerIgnored  Code = "no_longer_ignored"

	// Unknown stands for a stored sentence that this version does not know.
	Unknown Code = "unknown"
)

// A Reason is the sentence that goes with a Code.
type Reason string

// A rule gives a Code its State and its sentence. PATH in a sentence stands for the file's path.
type rule struct {
	code     Code
	state    State
	sentence Reason
}

var rules = []rule{
	{Credential, Skipped, "withheld: looks like a credential"},
	{Encrypted, Skipped, "withheld: encrypted by a git filter"},
	{Ignored, Skipped, "withheld: ignored by git, or not a file of this repository"},
	{GrokIgnored, Skipped, "withheld: named in .grokignore"},
	{Lockfile, Skipped, "lockfile"},
	{Minified, Skipped, "minified"},
	{Generated, Skipped, "generated"},
	{Binary, Skipped, "binary"},
	{NotebookOutputs, Skipped, "only the notebook's outputs or metadata changed"},
	{Excluded, Skipped, "left out by --only or --exclude"},
	{Merged, Skipped, "as git merged it, with nothing to resolve"},
	{OwnWorktree, Skipped, "another worktree of this repository"},
	// Link and Submodule refuse a path that is asked for by name. A change to a link or
	// a submodule is still reviewed.
	{Link, Skipped, "symbolic link"},
	{Submodule, Skipped, "submodule or nested repository"},

	{Unmerged, Missed, "unresolved merge conflict"},
	{Unreadable, Missed, "not a regular file, or unreadable"},
	{TooLarge, Missed, "over the limit of 64 MiB for one file"},
	{NoRoom, Missed, "no room within the limit of 400 KB"},
	{PastLimit, Missed, "no room within the limit of 2 MB of diffs; review it with --only PATH"},
	{DiffTooLarge, Missed, "no room: its diff alone is over the limit of 2 MB"},
	{PartFailed, Missed, "its part of the review failed; run the same review again"},
	{Cut, Missed, "sent with its long lines cut, which hides changed text"},
	{NotText, Missed, "not text, yet not named as a binary file"},
	{TurnedBinary, Missed, "was text, and now holds NUL bytes"},
	{NewEncoding, Missed, "this change sets its encoding, under which it may not read as it runs"},
	{BadNotebook, Missed, "not a readable notebook, so its outputs cannot be left out"},
	{InLFS, Missed, "its content is in Git LFS"},
	{Filtered, Missed,
		"only its clean filter knows what git would store; stage it, and review again"},
	{EditedSubmodule, Missed, "a submodule with uncommitted edits; review them with --path PATH"},
	{NestedRepository, Missed, "a nested repository; review it with --path PATH"},
	{RenamedToSkipped, Missed, "renamed from source to a name that is skipped"},
	{FromCredential, Missed, "withheld: made from a credential file"},
	{FromIgnored, Missed, "withheld: renamed from a path that git or .grokignore ignores"},
	{NewlyEncrypted, Missed, "withheld: encrypted by a filter that this change sets"},
	{NewlyIgnored, Missed, "withheld: removed, and ignored only since this change"},
	{NewlyGrokIgnored, Missed, "withheld: named in a .grokignore that the base lacks"},
	{NoLongerIgnored, Missed, "withheld: ignored until this change; send it with --include PATH"},
}

func (c Code) rule() (r rule, known bool) {
	if i := slices.IndexFunc(rules, func(r rule) bool { return r.code == c }); i >= 0 {
		return rules[i], true
	}
	return rule{}, false
}

// State returns what the code means for a review. A code that has no rule is Missed.
func (c Code) State() State {
	if r, known := c.rule(); known {
		return r.state
	}
	return Missed
}

// Reason returns the code's sentence about a path.
func (c Code) Reason(path string) Reason {
	r, known := c.rule()
	if !known {
		return "for a reason that this version does not know"
	}
	return Reason(strings.Replace(string(r.sentence), "PATH", repo.ShellWord(ShowPath(path)), 1))
}

// CodeOf returns the code of a sentence, for callers and stored jobs that have only the
// sentence.
func CodeOf(sentence Reason) Code {
	for _, r := range rules {
		if r.sentence == sentence {
			return r.code
		}
	}
	switch sentence { // these sentences occur only in jobs of version 1
	case "binary, or UTF-16":
		return Binary
	case "over the limit of 2 MiB for one file":
		return TooLarge
	}
	return Unknown
}

// ByPolicy reports whether a file was left out on purpose, rather than for want of a way
// to send it.
func (r Reason) ByPolicy() bool { return CodeOf(r).State() == Skipped }
