// Package repo reads a git repository: what changed between two versions, what
// each file holds, and what the repository's rules say about it. It decides
// nothing about what may be sent.
//
// It writes nothing in the repository, and runs no program that the repository
// configures. Git would run a clean filter to learn whether a file on disk has
// changed, so every filter is blanked, and filter.go makes up for that where it
// can be certain.
//
// Whatever this package cannot find out is an error or a Problem on a Change.
// It is never an empty list.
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

// Host is what this package needs of the machine.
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

// At is the Version in a commit.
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

	// These are made when first needed.
	objects        *objectReader
	scratch        string
	emptyTree      string
	directoryFiles map[Version][]File
}

const configKeys = `^(filter\.|remote\..*\.(url|fetch|promisor)$|extensions\.partialclone$|core\.(autocrlf|ignorecase)$|init\.defaultbranch$)`

// Open prepares to read the working tree whose top is root.
func Open(ctx context.Context, root string, host Host) (*Repo, error) {
	r := &Repo{Root: root, host: host, git: newGit(root, host), config: map[string][]string{}, directoryFiles: map[Version][]File{}}
	out, err := r.git.line(ctx, "rev-parse", "--is-shallow-repository", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	shallow, gitDir, _ := strings.Cut(out, "\n")
	r.Shallow, r.gitDir = shallow != "false", gitDir
	r.useHookIndex()

	out, err = r.git.run(ctx, "", "config", "-z", "--get-regexp", configKeys)
	if err != nil && err != errNone {
		return nil, err
	}
	for _, entry := range fields(out) {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		r.config[key] = append(r.config[key], value)
	}
	if r.setting(probeSetting) == "" {
		return nil, errOldGit
	}
	r.blankFilters()
	return r, nil
}

// Copy returns a Repo for another goroutine, which starts with what this one has
// learnt. It must be closed too, once it has been used.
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

// setting returns a key's value. As in git, the last one counts.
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

// useHookIndex honours GIT_INDEX_FILE if it is this repository's: in a hook,
// that is where `git commit -a` has put what it is about to commit.
func (r *Repo) useHookIndex() {
	index := r.host.getenv("GIT_INDEX_FILE")
	if dir, err := filepath.EvalSymlinks(filepath.Dir(index)); filepath.IsAbs(index) && err == nil && sameFile(dir, r.gitDir) {
		r.git.env = append(r.git.env, "GIT_INDEX_FILE="+index)
	}
}

// blamePartialClone explains a failure to read objects, if this is such a clone.
// Git would fetch what is missing, but we never let it use the network.
func (r *Repo) blamePartialClone(ctx context.Context, failure error) error {
	if failure == nil || ctx.Err() != nil {
		return failure
	}
	for _, remote := range r.remotes() {
		if r.setting("remote."+remote+".promisor") == "true" || r.setting("extensions.partialclone") == remote {
			return model.Fail(model.CodeGitFailed, "This is a partial (blobless) clone, and it lacks files that the review needs; nothing was sent. "+
				"Fetch them with `git fetch --refetch --no-filter "+ShellWord(remote)+"`.")
		}
	}
	return failure
}
