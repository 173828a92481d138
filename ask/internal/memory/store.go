// Package memory lets a review know what earlier ones found.
//
// Each repository has one file, which holds findings, dismissals, and for each
// branch what its last complete review saw. A review uses it twice:
//
//  1. Before any model call, Recall looks for each earlier finding's code in the
//     version under review, and decides which findings apply to this change.
//  2. After Grok has answered, Reconcile matches its findings with those, gives each
//     a status, and stores the outcome.
//
// A finding is known by its code, never by its line number or Grok's words.
// Whether it is open is judged afresh against each version, so one that was
// fixed is open again if its code comes back. Findings belong to a worktree, and
// dismissals to the repository. Where there is doubt, a finding stays open.
package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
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
	"codex-grok-mcp/ask/internal/review"
)

const formatVersion = 1

// Limits on one repository's memory. Past each, the oldest entries go.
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
	// Repository and Worktree are hashes of whatever identifies each.
	Repository string `json:"repository"`
	Worktree   string `json:"worktree"`
}

// NewStore touches nothing.
func NewStore(stateDir, repository, worktree string) Store {
	return Store{dirIn(stateDir), hash(16, repository), hash(16, worktree)}
}

func dirIn(stateDir string) string { return filepath.Join(stateDir, "findings") }

// Purge deletes the memory of every repository.
func Purge(stateDir string) error { return os.RemoveAll(dirIn(stateDir)) }

// hash returns the first digits of the SHA-256 of some words.
func hash(digits int, words ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(words, "\x00"))))[:digits]
}

// A ledger is the content of a repository's file.
type ledger struct {
	Version    int              `json:"version"`
	Findings   []record         `json:"findings"`
	Dismissals []record         `json:"dismissals"` // each a copy of a finding, with its Reason
	Baselines  []branchBaseline `json:"baselines"`
}

// A record is a finding as it was last seen.
type record struct {
	review.Finding
	Worktree string    `json:"worktree"`
	Branches []string  `json:"branches"` // on which it has been open
	Updated  time.Time `json:"updated"`

	// Anchor is nil if the quote was not in the code. Then only Grok can call it fixed.
	Anchor *anchor `json:"anchor,omitzero"`
	Origin origin  `json:"origin"`
	// BasePath is its file's name in the base, if the change renames that.
	BasePath string `json:"base_path,omitzero"`

	// OpenDigests holds the digests of the latest changes in which it was open, and
	// OpenVersions the versions of their files. Grok's word fixes it only in other code.
	OpenDigests  []string `json:"open_digests"`
	OpenVersions []string `json:"open_versions"`
	// FixedOn is the branch on which Grok said that it was fixed. FixedInFile is true
	// if the finding's own file had changed then.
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

// read needs no lock, since the file is only ever replaced whole.
func (s Store) read() (l ledger, err error) {
	data, err := os.ReadFile(s.path())
	var header struct{ Version int }
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err != nil:
		return l, errors.Unwrap(err)
	case json.Unmarshal(data, &header) == nil && header.Version > formatVersion:
		return l, errNewer
	case header.Version != formatVersion || json.Unmarshal(data, &l) != nil || slices.ContainsFunc(slices.Concat(l.Findings, l.Dismissals), isUnsound):
		return ledger{}, errDamaged
	}
	return l, nil
}

func isUnsound(r record) bool {
	return len(r.ID) != idDigits || review.Rank(r.Severity) < 0 || r.Anchor != nil && len(r.Anchor.Quote) == 0
}

// update changes the ledger under its lock. A damaged file is set aside, with a
// warning, and change is given an empty ledger. If change fails, nothing is written.
func (s Store) update(ctx context.Context, change func(*ledger) error) (warnings []string, err error) {
	unusable := func(cause error) error {
		return model.Fail(model.CodeStateUnwritable, fmt.Sprintf("The memory of findings, %q, cannot be used: %v. Correct that, or delete it.", s.path(), cause))
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return nil, unusable(errors.Unwrap(err))
	}
	lock, err := jobs.Lock(ctx, filepath.Join(s.Dir, "lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	l, err := s.read()
	if err == errDamaged {
		aside := s.path() + ".damaged-" + strings.ToLower(rand.Text()[:6])
		if err = os.Rename(s.path(), aside); err == nil {
			warnings = append(warnings, fmt.Sprintf("The memory of findings was damaged, and is set aside as %q. Earlier findings and dismissals are not known.", aside))
		}
	}
	if err != nil {
		return nil, unusable(err)
	} else if err := change(&l); err != nil {
		return warnings, err
	}
	l.Version, warnings = formatVersion, append(warnings, l.trim()...)
	data, _ := json.Marshal(l) // plain structs
	if err := jobs.Replace(s.path(), data); err != nil {
		return warnings, unusable(cmp.Or(errors.Unwrap(err), err))
	}
	s.forgetOldRepositories()
	return warnings, nil
}

// trim keeps a ledger within its limits. Fixed findings go first, and then the
// mildest. To forget an open one could let it pass a gate, so that is a warning.
func (l *ledger) trim() (warnings []string) {
	if len(l.Findings) > maxFindings {
		worth := func(r record) int {
			if r.Status == review.Fixed {
				return len(review.Severities())
			}
			return review.Rank(r.Severity)
		}
		slices.SortStableFunc(l.Findings, func(a, b record) int { return cmp.Or(worth(a)-worth(b), b.Updated.Compare(a.Updated)) })
		if l.Findings[maxFindings].Status != review.Fixed {
			warnings = append(warnings, fmt.Sprintf("The memory is at its limit of %d findings, so the mildest and oldest open ones are forgotten.", maxFindings))
		}
		l.Findings = l.Findings[:maxFindings]
	}
	l.Dismissals, l.Baselines = newest(l.Dismissals, maxDismissals), newest(l.Baselines, maxBaselines)
	for _, m := range l.Baselines[:max(len(l.Baselines)-baselinesWithText, 0)] {
		m.DropText()
	}
	return warnings
}

// newest returns the last count of some entries.
func newest[T any](entries []T, count int) []T { return entries[max(len(entries)-count, 0):] }

func (s Store) forgetOldRepositories() {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && entry.Name() != "lock" && time.Since(info.ModTime()) > retention {
			os.Remove(filepath.Join(s.Dir, entry.Name()))
		}
	}
}

// LastReview returns what a branch's last complete review saw, or nil.
func (s Store) LastReview(branch string) *review.Baseline {
	l, _ := s.read() // Reconcile reports a failure
	for _, m := range l.Baselines {
		if m.Worktree == s.Worktree && m.Branch == branch {
			return &m.Baseline
		}
	}
	return nil
}
