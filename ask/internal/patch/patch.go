// Package patch turns Grok's edits into a diff, and applies it at a person's command.
//
// # Proposing
//
// Grok has no tools. Its last reply lists edits of {path, old, new} and paths to
// delete, and Propose works them out in memory. A reply that cannot be used goes back
// to Grok as another round. Nothing is written in the repository.
//
// Grok sees a file masked, escaped, and without its BOM or the CR of its line ends. A
// view (view.go) holds that text, and the places where it differs from the real file.
// An edit is matched in the view alone, so that no answer to Grok depends on a secret.
// The match is narrowed to the text that changes (edit.go), which must not be masked,
// and only then mapped to the file's bytes.
//
// The diff comes from making the same edits to the masked text. Masking the edited file
// instead would be unsafe, since an edit may remove the name by which a secret was
// recognised.
//
// # Applying
//
// A Patch holds each file's digest before and after, and the splices between the two.
// It can be reversed, and it holds none of the secrets that were masked. The caller
// uses Lock, Tree.Recover and Tree.Apply, which together do this:
//
//  1. Lock the worktree, and roll back any journal that a killed run left.
//  2. Check that every file is as the patch expects, and is not withheld.
//  3. Write the journal, which is the patch itself.
//  4. Replace each file by a rename, so that it is always wholly old or new.
//  5. Run the person's check, if there is one.
//  6. Delete the journal.
//
// A rollback reverses the patch in each file that holds its result. That is safe to
// repeat, and never overwrites what somebody else has written since.
package patch

import (
	"fmt"
	"io/fs"
	"strings"

	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

const (
	// formatVersion covers both a stored Patch and a journal.
	formatVersion = 1

	maxFileBytes = 8 << 20
	maxEdits     = 300 // deletes included
)

// The codes of this package's errors.
const (
	CodeApplyFailed   = "APPLY_FAILED"
	CodePatchConflict = "PATCH_CONFLICT"
	CodeVerifyFailed  = "VERIFY_FAILED"
)

var errNewerFormat = model.Fail(model.CodeUpgradeRequired,
	"A newer version of this program wrote the patch, or this repository's journal; "+
		"nothing changed. Use that version.")

// A Patch is an exact change to some files of a worktree.
//
// It is stored as JSON, with its job and in the journal. Each file's splices are in
// order, do not overlap, and give offsets in the file before any splice. They hold both
// the old and the new bytes, so the patch can be reversed without a copy of the file.
// The digests ensure that it is only applied to the bytes for which it was made.
type Patch struct {
	Version int      `json:"version"`
	Changes []change `json:"changes"`
}

// A change is what a patch does to one file.
type change struct {
	Path repo.Name `json:"path"`
	// Before and After are the file's repo.Digest, or "" where it does not exist.
	Before  string   `json:"before"`
	After   string   `json:"after"`
	Splices []splice `json:"splices"`
	// Mode is the mode of a file that the patch deletes, so that it can be restored.
	Mode fs.FileMode `json:"mode,omitzero"`
	// NewDirs counts the directories above a new file that must be created for it.
	NewDirs int `json:"new_dirs,omitzero"`
}

// A splice replaces the bytes Old with New, at offset At of the unspliced file.
type splice struct {
	At  int    `json:"at"`
	Old []byte `json:"old"`
	New []byte `json:"new"`
}

// Reverse returns the patch that undoes p.
func (p Patch) Reverse() Patch {
	reversed := Patch{Version: p.Version}
	for _, c := range p.Changes {
		reversed.Changes = append(reversed.Changes, c.reverse())
	}
	return reversed
}

func (c change) reverse() change {
	var splices []splice
	shift := 0
	for _, s := range c.Splices {
		splices = append(splices, splice{s.At + shift, s.New, s.Old})
		shift += len(s.New) - len(s.Old)
	}
	c.Before, c.After, c.Splices = c.After, c.Before, splices
	return c
}

// applySplices returns data with splices applied, in order. ok is false if they do not fit.
func applySplices(data string, splices []splice) (_ string, ok bool) {
	var out strings.Builder
	done := 0
	for _, s := range splices {
		if s.At < done || s.At > len(data) || !strings.HasPrefix(data[s.At:], string(s.Old)) {
			return "", false
		}
		out.WriteString(data[done:s.At])
		out.Write(s.New)
		done = s.At + len(s.Old)
	}
	return out.String() + data[done:], true
}

// Describe says what the patch does to each file, one to a line.
func (p Patch) Describe() string {
	var out strings.Builder
	for _, c := range p.Changes {
		verb := "changed"
		if c.Before == "" {
			verb = "created"
		} else if c.After == "" {
			verb = "deleted"
		}
		fmt.Fprintf(&out, "  %s %s\n", verb, quotePath(string(c.Path)))
	}
	return out.String()
}
