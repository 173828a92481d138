// Package patch turns Grok's edits into a diff, and applies that when a person
// says so.
//
// # Proposing
//
// Grok has no tool. Its last reply lists edits of {path, old, new} and paths to
// delete, and Propose works them out in memory. What cannot be used goes back to
// Grok as another round. Nothing is written in the repository.
//
// Grok sees a file masked, escaped, and without its BOM or the CR of its line
// ends. A view (view.go) holds that text, with the places where it differs from
// the real one. An edit is matched in the view alone, so no reply to Grok depends
// on a secret. The match is narrowed to what changes (edit.go), which must not be
// masked, and only then mapped to the file's bytes. The diff is made by the same
// edits to the masked text. It is never masked afresh, since an edit may remove
// the very name that gave a secret away.
//
// # Applying
//
// A Patch holds each file's digest before and after, and the splices between the
// two. It can be reversed, and it holds no masked text. A Tree applies one:
//
//  1. Lock the worktree, and roll back any journal that a killed run left.
//  2. Check that every file is as the patch expects.
//  3. Write the journal, which is the patch itself.
//  4. Replace each file by a rename, so that it is always wholly old or new.
//  5. Run the person's check, if there is one.
//  6. Delete the journal.
//
// To roll back is to reverse the patch in each file that holds its result. That
// is safe to repeat, and never overwrites what somebody else has written since.
package patch

import (
	"crypto/sha256"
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

var errNewerFormat = model.Fail(model.CodeUpgradeRequired, "A newer version of this program wrote the patch, or this repository's journal; nothing changed. Use that version.")

// A Patch is an exact change to some files of a worktree.
type Patch struct {
	Version int      `json:"version"`
	Changes []change `json:"changes"`
}

// A change is what a patch does to one file.
type change struct {
	Path repo.Name `json:"path"`
	// Before and After are digests. The empty one means that there is no file.
	Before  string   `json:"before"`
	After   string   `json:"after"`
	Splices []splice `json:"splices"`
	// Mode is that of a file that the patch deletes, for putting it back.
	Mode fs.FileMode `json:"mode,omitzero"`
	// NewDirs counts the directories above a new file that are new too.
	NewDirs int `json:"new_dirs,omitzero"`
}

// A splice replaces the bytes Old, at offset At of the file before any splice.
type splice struct {
	At  int    `json:"at"`
	Old []byte `json:"old"`
	New []byte `json:"new"`
}

func digest(data string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(data))) }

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

// spliced applies splices, which are in order. ok is false if they do not fit.
func spliced(data string, splices []splice) (_ string, ok bool) {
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
