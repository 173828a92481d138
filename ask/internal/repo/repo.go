// Package repo reads a git repository: what changed between two versions, what each
// file holds, and what the attribute and ignore files say about it. It does not decide
// what may be sent to a model; packages excerpt and review do.
//
// A caller goes through these steps:
//
//  1. Root finds the top of the working tree, and Open returns a Repo for it.
//  2. DefaultBase, NamedBase or Pushes finds the commit to compare with.
//  3. Between, Staged and Status list Changes. Compose joins staged changes with
//     unstaged ones, and PairMoves finds the renames that git has not seen.
//  4. Rules gives a version's attributes and ignore rules, and List its files.
//  5. Read returns one side of a Change, and EditScript compares two texts.
//  6. Close stops the Repo's git process and deletes its scratch files.
//
// The repository may be hostile, so the package keeps three invariants:
//
//   - Nothing in the repository is written, and nothing is fetched.
//   - No program that the repository configures is run. Git would run a clean filter to
//     learn whether a file on disk has changed, so every filter is disabled, and
//     filter.go compensates where it can be certain.
//   - A change that cannot be determined is an error, or a Problem on a Change. It is
//     never reported as an empty list, which would read as "no changes".
package repo

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// Host is the environment in which git runs, and the place for its scratch files.
type Host struct {
	Environ []string
	TempDir string
}

func (h Host) getenv(name string) string {
	for _, entry := range h.Environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Kinds of Version.
const (
	OnDisk   = "disk"
	InIndex  = "index"
	InCommit = "commit"
)

// A Version names one state of a repository's files.
type Version struct {
	Kind   string `json:"kind"`
	Commit string `json:"commit,omitzero"` // for InCommit; it may be a bare tree
}

// At returns the Version that a commit holds.
func At(commit string) Version { return Version{InCommit, commit} }

// A Repo is an open repository. It is for one goroutine, and must be closed.
type Repo struct {
	Root string // the top of the working tree
	// Shallow is true for a clone whose history is cut off.
	Shallow bool

	host   Host
	git    git
	gitDir string
	config map[string][]string // the few keys in configKeys

	// The remaining fields are filled in on first use.
	objects        *objectReader
	scratch        string
	emptyTree      string
	directoryFiles map[Version][]File
}

// configKeys matches the git settings that Open reads.
const configKeys = `^(filter\.|remote\..*\.(url|fetch|promisor)$|extensions\.partialclone$|` +
	`core\.(autocrlf|ignorecase)$|init\.defaultbranch$)`

// Open prepares to read the working tree whose top is root.
func Open(ctx context.Context, root string, host Host) (*Repo, error) {
	r := &Repo{
		Root:           root,
		host:           host,
		git:            newGit(root, host),
		config:         map[string][]string{},
		directoryFiles: map[Version][]File{},
	}
	out, err := r.git.line(ctx, "rev-parse", "--is-shallow-repository", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	shallow, gitDir, _ := strings.Cut(out, "\n")
	r.Shallow, r.gitDir = shallow != "false", gitDir
	r.useHookIndex()

	out, err = r.git.run(ctx, "", "config", "-z", "--get-regexp", configKeys)
	if err != nil && err != errNotFound {
		return nil, err
	}
	for _, entry := range splitNUL(out) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		r.config[key] = append(r.config[key], value)
	}
	if r.setting(probeSetting) == "" {
		return nil, errOldGit
	}
	r.disableFilters()
	return r, nil
}

// Copy returns a Repo for another goroutine, with a copy of r's caches. If the copy is
// used, it needs a Close of its own.
func (r *Repo) Copy() *Repo {
	other := *r
	other.objects, other.scratch, other.directoryFiles = nil, "", maps.Clone(r.directoryFiles)
	return &other
}

// Close ends the process that reads objects, and deletes any scratch files.
func (r *Repo) Close() {
	r.stopReading()
	if r.scratch != "" {
		os.RemoveAll(r.scratch)
	}
}

// setting returns the value of a git setting. As in git, the last value wins.
func (r *Repo) setting(key string) string {
	if values := r.config[key]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// remotes names the configured remotes, with origin first.
func (r *Repo) remotes() (names []string) {
	for key := range r.config {
		if name, ok := strings.CutSuffix(key, ".url"); ok && strings.HasPrefix(name, "remote.") {
			names = append(names, strings.TrimPrefix(name, "remote."))
		}
	}
	slices.Sort(names)
	if i := slices.Index(names, "origin"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	return names
}

// useHookIndex honours GIT_INDEX_FILE if it lies in this repository's git directory. In
// a hook, that file holds what `git commit -a` is about to commit.
func (r *Repo) useHookIndex() {
	index := r.host.getenv("GIT_INDEX_FILE")
	dir, err := filepath.EvalSymlinks(filepath.Dir(index))
	if filepath.IsAbs(index) && err == nil && sameFile(dir, r.gitDir) {
		r.git.env = append(r.git.env, "GIT_INDEX_FILE="+index)
	}
}

// explainPartialClone replaces a failure to read objects with advice to fetch them, if
// the repository is a partial clone. Git would normally fetch missing objects by
// itself, but this package never lets it use the network.
func (r *Repo) explainPartialClone(ctx context.Context, failure error) error {
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	for _, remote := range r.remotes() {
		isPromisor := r.setting("remote."+remote+".promisor") == "true"
		if isPromisor || r.setting("extensions.partialclone") == remote {
			return model.Fail(model.CodeGitFailed, "This is a partial (blobless) clone, "+
				"and it lacks files that the review needs; nothing was sent. "+
				"Fetch them with `git fetch --refetch --no-filter "+ShellWord(remote)+"`.")
		}
	}
	return failure
}
