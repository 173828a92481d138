// Package memory lets a review know what earlier reviews found.
//
// Each repository has one file, which holds findings, dismissals, and what each
// branch's last complete review saw. A review uses it in three steps:
//
//  1. Before any model call, Store.Recall looks for each earlier finding's code in the
//     version under review, and decides which findings apply to this change.
//  2. Recalled.Remind adds those findings to the prompts. The job stores the Recalled,
//     since the last step runs in the worker process.
//  3. After Grok has answered, Recalled.Reconcile matches Grok's findings with the
//     earlier ones, gives each an id and a status, and stores the outcome.
//
// List, Dismiss and Undismiss serve the commands of the same purpose.
//
// A finding is identified by its code (anchor.go), never by its line number. Whether it
// is open is judged afresh against each version, so a fixed finding reopens if its code
// comes back. Findings belong to a worktree, and dismissals to the whole repository.
// Where there is doubt, a finding stays open.
//
// Reviews may run at once. Reads take no lock, because the file is only replaced whole.
// Every write goes through Store.update, which rereads the file under a lock.
package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/jobs"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/review"
)

const formatVersion = 1

// Limits on one repository's memory. storeFile.trim decides what is dropped past each.
const (
	maxFindings   = 500
	maxDismissals = 1000
	maxBaselines  = 50
	// baselinesWithText is how many baselines keep the text of uncommitted files.
	baselinesWithText = 4
	// retention is how long the memory of a repository lasts with no review.
	retention = 365 * 24 * time.Hour
)

// A Store is one worktree's view of its repository's memory.
type Store struct {
	Dir string `json:"dir"`
	// Repository and Worktree are hashes of the names that repo.Identify gives.
	Repository string `json:"repository"`
	Worktree   string `json:"worktree"`
}

// NewStore returns the Store for a worktree. It does not touch the disk.
func NewStore(stateDir, repository, worktree string) Store {
	return Store{dirIn(stateDir), hash(16, repository), hash(16, worktree)}
}

func dirIn(stateDir string) string { return filepath.Join(stateDir, "findings") }

// Purge deletes the memory of every repository.
func Purge(stateDir string) error { return os.RemoveAll(dirIn(stateDir)) }

// hash returns the first digits of repo.Digest.
func hash(digits int, parts ...string) string { return repo.Digest(parts...)[:digits] }

// A storeFile is the content of a repository's file, findings/HASH.json in the state
// directory.
//
// Findings has one record for each id and worktree, either open or fixed. A dismissal
// is a separate copy of a record, so that it outlives the finding and holds in every
// worktree. Dismissals and Baselines are kept oldest first. A file with a newer Version
// is never overwritten, and a damaged one is renamed aside.
type storeFile struct {
	Version    int              `json:"version"`
	Findings   []record         `json:"findings"`
	Dismissals []record         `json:"dismissals"` // each a copy of a finding, with its Reason
	Baselines  []branchBaseline `json:"baselines"`
}

// A record is a finding as it was last seen.
type record struct {
	review.Finding
	Worktree string    `json:"worktree"`
	Branches []string  `json:"branches"` // those on which it has been open, newest last
	Updated  time.Time `json:"updated"`

	// Anchor is nil if the quote was not found in the code. The finding is then fixed
	// only when Grok says so.
	Anchor *anchor `json:"anchor,omitzero"`
	Origin origin  `json:"origin"`
	// BasePath is the file's path in the base, if the change renames the file.
	BasePath string `json:"base_path,omitzero"`

	// OpenDigests identifies the latest changes in which the finding was open, and
	// OpenVersions the versions of their files. Grok may call the finding fixed only in
	// code that is on neither list. Otherwise, repeating a review could close it.
	OpenDigests  []string `json:"open_digests"`
	OpenVersions []string `json:"open_versions"`
	// FixedOn is the branch on which Grok called the finding fixed, or nil. FixedInFile
	// is true if the finding's own file had changed by then.
	FixedOn     *string `json:"fixed_on,omitzero"`
	FixedInFile bool    `json:"fixed_in_file,omitzero"`
}

// A branchBaseline is where --since-last starts on one branch.
type branchBaseline struct {
	Worktree string `json:"worktree"`
	Branch   string `json:"branch"`
	review.Baseline
}

func (s Store) path() string { return filepath.Join(s.Dir, s.Repository+".json") }

var (
	errDamaged = errors.New("it is damaged")
	errNewer   = errors.New("it was written by a newer version of this program")
)

// read returns the file's content, which is empty if there is no file yet.
func (s Store) read() (stored storeFile, err error) {
	data, err := os.ReadFile(s.path())
	var header struct{ Version int }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stored, nil
	case err != nil:
		return stored, errors.Unwrap(err)
	case json.Unmarshal(data, &header) == nil && header.Version > formatVersion:
		return stored, errNewer
	case header.Version != formatVersion,
		json.Unmarshal(data, &stored) != nil,
		slices.ContainsFunc(slices.Concat(stored.Findings, stored.Dismissals), isMalformed):
		return storeFile{}, errDamaged
	}
	return stored, nil
}

// isMalformed reports whether a record lacks something that this package relies on.
func isMalformed(r record) bool {
	hasEmptyAnchor := r.Anchor != nil && len(r.Anchor.Quote) == 0
	return len(r.ID) != idDigits || review.Rank(r.Severity) < 0 || hasEmptyAnchor
}

// update reads the file under the store's lock, lets change alter it, and writes it
// back. If change fails, nothing is written. A damaged file is set aside with a
// warning, and change is given an empty one.
func (s Store) update(
	ctx context.Context, change func(*storeFile) error,
) (warnings []string, err error) {
	unusable := func(cause error) error {
		return model.Fail(model.CodeStateUnwritable, fmt.Sprintf(
			"The memory of findings, %q, cannot be used: %v. Correct that, or delete it.",
			s.path(), cause))
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, unusable(errors.Unwrap(err))
	}
	lock, err := jobs.Lock(ctx, filepath.Join(s.Dir, "lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	stored, err := s.read()
	if err == errDamaged {
		aside := s.path() + ".damaged-" + strings.ToLower(rand.Text()[:6])
		if err = os.Rename(s.path(), aside); err == nil {
			warnings = append(warnings, fmt.Sprintf(
				"The memory of findings was damaged, and is set aside as %q. "+
					"Earlier findings and dismissals are not known.",
				aside))
		}
	}
	if err != nil {
		return nil, unusable(err)
	} else if err := change(&stored); err != nil {
		return warnings, err
	}
	stored.Version, warnings = formatVersion, append(warnings, stored.trim()...)
	data, _ := json.Marshal(stored) // these types cannot fail
	if err := jobs.Replace(s.path(), data); err != nil {
		return warnings, unusable(cmp.Or(errors.Unwrap(err), err))
	}
	s.forgetOldRepositories()
	return warnings, nil
}

// trim enforces the limits. It drops fixed findings first and then the mildest, and the
// oldest dismissals and baselines. Forgetting an open finding could let a change pass a
// gate, so that gives a warning.
func (stored *storeFile) trim() (warnings []string) {
	if len(stored.Findings) > maxFindings {
		dropOrder := func(r record) int { // the highest is dropped first
			if r.Status == review.Fixed {
				return len(review.Severities())
			}
			return review.Rank(r.Severity)
		}
		slices.SortStableFunc(stored.Findings, func(a, b record) int {
			return cmp.Or(dropOrder(a)-dropOrder(b), b.Updated.Compare(a.Updated))
		})
		if stored.Findings[maxFindings].Status != review.Fixed {
			warnings = append(warnings, fmt.Sprintf(
				"The memory is at its limit of %d findings, "+
					"so the mildest and oldest open ones are forgotten.",
				maxFindings))
		}
		stored.Findings = stored.Findings[:maxFindings]
	}
	stored.Dismissals = newest(stored.Dismissals, maxDismissals)
	stored.Baselines = newest(stored.Baselines, maxBaselines)
	for _, m := range stored.Baselines[:max(len(stored.Baselines)-baselinesWithText, 0)] {
		m.DropText()
	}
	return warnings
}

// newest returns the last count entries.
func newest[T any](entries []T, count int) []T { return entries[max(len(entries)-count, 0):] }

// forgetOldRepositories deletes the files that have not been written within retention.
func (s Store) forgetOldRepositories() {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name() != "lock" && time.Since(info.ModTime()) > retention {
			os.Remove(filepath.Join(s.Dir, entry.Name()))
		}
	}
}

// LastReview returns what a branch's last complete review saw, or nil.
func (s Store) LastReview(branch string) *review.Baseline {
	stored, _ := s.read() // Reconcile reports a failure
	for _, m := range stored.Baselines {
		if m.Worktree == s.Worktree && m.Branch == branch {
			return &m.Baseline
		}
	}
	return nil
}
