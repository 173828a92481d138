package excerpt

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// InFolder is the kind of a Source that is a directory outside any repository.
// Only files that a person names are read from it.
const InFolder = "folder"

// A Source is where a job's files are, and which of them it must not send. The
// job stores it, so that later rounds read the same version under the same rules.
type Source struct {
	Root repo.Name `json:"root"`
	repo.Version
	// Base is the commit that a review compares with. Its rules withhold too.
	Base string `json:"base,omitzero"`
	// BaseTip is where the base's branch is now. Its .grokignore files withhold too.
	BaseTip string `json:"base_tip,omitzero"`
	// Withheld is what a review's change showed to be secret, such as a file that
	// was renamed from .env. The keys have been through ShowPath.
	Withheld map[string]Code `json:"withheld,omitzero"`
	Excluded []repo.Pattern  `json:"excluded,omitzero"`
}

// RuleVersions are those whose .grokignore files are obeyed. The disk is always
// one, so that today's rules also cover an old commit.
func (s Source) RuleVersions() []repo.Version {
	return slices.Compact(append([]repo.Version{{Kind: repo.OnDisk}, s.Version}, s.BaseVersions()...))
}

// BaseVersions are those of RuleVersions that a change cannot alter.
func (s Source) BaseVersions() (versions []repo.Version) {
	for _, commit := range slices.Compact([]string{s.Base, s.BaseTip}) {
		if commit != "" {
			versions = append(versions, repo.At(commit))
		}
	}
	return versions
}

// An Asker is whoever wants a file. Askers are in order of increasing access.
type Asker int

const (
	// Search looks at small files only, and not at those that tools wrote. So does
	// a directory or a glob in a consult.
	Search Asker = iota
	Grok
	// Caller names a file in a consult. It may be a model too.
	Caller
	// Owner has typed --include, which lifts the rules that withhold a file.
	Owner
)

const maxSearchedFile = 2 << 20

// Files reads a Source by untrusted paths. It must be closed.
type Files struct {
	source Source
	host   repo.Host

	// The rest is unset for a folder. Only a listed file can be read, which keeps
	// out .git, ignored files and every path that leaves the repository.
	repo        *repo.Repo
	listed      map[string]repo.Entry
	own, inBase map[string]repo.Attributes
	grokIgnored map[string]bool
	paths       []string // those listed, in order
}

// OpenFiles lists a Source.
func OpenFiles(ctx context.Context, source Source, host repo.Host) (*Files, error) {
	if source.Kind == InFolder {
		return &Files{source: source, host: host}, nil
	}
	r, err := repo.Open(ctx, string(source.Root), host)
	if err != nil {
		return nil, err
	}
	return openFiles(ctx, source, r, (*repo.Repo).List)
}

// openFiles takes over r, which is closed with the Files or on an error.
func openFiles(ctx context.Context, source Source, r *repo.Repo, list lister) (_ *Files, err error) {
	f := &Files{source: source, host: r.Host(), repo: r}
	f.listed, err = list(f.repo, ctx, source.Version)
	f.paths = slices.Sorted(maps.Keys(f.listed))
	if err == nil {
		f.own, err = f.attributes(ctx, source.Version)
	}
	if err == nil && source.Base != "" {
		f.inBase, err = f.attributes(ctx, repo.At(source.Base))
	}
	if err == nil {
		f.grokIgnored, err = FindGrokIgnored(ctx, f.repo, f.paths, source.RuleVersions()...)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Files) attributes(ctx context.Context, v repo.Version) (map[string]repo.Attributes, error) {
	rules, err := f.repo.Rules(ctx, v, f.paths)
	if err != nil {
		return nil, err
	}
	return rules.Attributes(ctx, f.paths)
}

// Close ends the processes that Files has started.
func (f *Files) Close() {
	if f.repo != nil {
		f.repo.Close()
	}
}

// Under returns the files at or below dir that a search may look at.
func (f *Files) Under(dir string) []string {
	return slices.DeleteFunc(slices.Clone(f.paths), func(name string) bool {
		return dir != "." && !strings.HasPrefix(name+"/", dir+"/") || f.refuse(name, Search) != ""
	})
}

// Paths returns all that git lists, in order, whether or not they may be read.
func (f *Files) Paths() []string { return f.paths }

// IsGrokIgnored reports whether a .grokignore names any of paths, even one that is gone.
// It is also true if that cannot be told.
func (f *Files) IsGrokIgnored(ctx context.Context, paths []string) bool {
	if f.repo == nil {
		return slices.ContainsFunc(paths, func(name string) bool {
			return isGrokIgnoredInFolder(ctx, f.host, filepath.Join(string(f.source.Root), name))
		})
	}
	ignored, err := FindGrokIgnored(ctx, f.repo, paths, f.source.RuleVersions()...)
	return err != nil || len(ignored) > 0
}

// Resolve returns the path that Grok means, which it may have copied with escapes.
func (f *Files) Resolve(name string) string {
	if _, listed := f.listed[name]; listed {
		return name
	}
	return readPath(name)
}

// Lists reports whether git knows a path, even if it is not on disk.
func (f *Files) Lists(name string) bool { return f.listed[name].Exists() }

// IsDeleted reports whether a listed file is gone from the disk, and not just
// outside a sparse checkout.
func (f *Files) IsDeleted(name string) bool {
	_, err := os.Lstat(filepath.Join(string(f.source.Root), name))
	return errors.Is(err, fs.ErrNotExist) && !f.listed[name].SkipWorktree
}

// Exists reports whether the Source has a file, whether or not it may be read.
func (f *Files) Exists(name string) bool {
	if f.repo == nil || f.source.Kind == repo.OnDisk {
		return (f.repo == nil || f.Lists(name)) && !f.IsDeleted(name)
	}
	return f.Lists(name)
}

// ChangedSince lists the paths that differ on disk from a commit, if there is one.
func (f *Files) ChangedSince(ctx context.Context, commit string) (paths []string) {
	if f.repo == nil || commit == "" {
		return nil
	}
	// If git fails, Grok can still ask for these files.
	staged, _ := f.repo.Staged(ctx, commit)
	status, _ := f.repo.Status(ctx)
	for _, c := range repo.Compose(staged, status.Unstaged) {
		paths = append(paths, c.Path)
	}
	return paths
}

// refuse gives the reasons that need no look at a file's content.
func (f *Files) refuse(name string, who Asker) Code {
	entry, listed := f.listed[name]
	switch {
	case secrets.IsCredential(name):
		return Credential
	case !listed:
		return Ignored
	case f.grokIgnored[name]:
		return GrokIgnored
	case f.source.Withheld[ShowPath(name)] != "":
		return f.source.Withheld[ShowPath(name)]
	case Encrypts(f.own[name].Filter), Encrypts(f.inBase[name].Filter):
		return Encrypted
	case entry.Mode == repo.ModeSubmodule:
		return Submodule
	case entry.Mode == repo.ModeLink:
		return Link
	case who < Caller && repo.MatchesAny(f.source.Excluded, name):
		return Excluded
	case who == Search && f.own[name].Generated:
		return Generated
	case who == Search:
		return KindByName(name)
	}
	return ""
}

// Read returns a file by its path from the root, or says why not.
func (f *Files) Read(ctx context.Context, name string, who Asker) (Document, Code) {
	limit := int64(repo.MaxFileBytes)
	if who == Search {
		limit = maxSearchedFile
	}
	if who == Owner && !InGitDir(name) {
		data, err := repo.ReadDisk(string(f.source.Root), name, limit)
		return DecodeRead(name, data, err)
	} else if f.repo == nil {
		return f.readInFolder(ctx, name)
	} else if why := f.refuse(name, who); why != "" {
		return Document{}, why
	}
	file, label, why := f.chooseCopy(f.listed[name], who)
	if why != "" {
		return Document{}, why
	}
	data, err := f.repo.Read(ctx, file, limit)
	doc, why := DecodeRead(name, data, err)
	if doc.Label = label; who == Search && doc.SaysGenerated() {
		return Document{}, Generated
	}
	return doc, why
}

// InGitDir reports whether a path is one of git's own, which nobody may send.
func InGitDir(name string) bool { return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/") }

// chooseCopy takes the file on disk, unless that may hold what git would not
// store: lines that a clean filter strips, or edits that git was told not to
// see, which is where people keep a password.
func (f *Files) chooseCopy(entry repo.Entry, who Asker) (_ repo.File, label string, why Code) {
	filtered := f.repo.Cleans(f.own[entry.Path].Filter) || f.repo.Cleans(f.inBase[entry.Path].Filter)
	switch {
	case f.source.Kind != repo.OnDisk:
		return entry.File, "", ""
	case filtered && entry.OnDisk():
		return repo.File{}, "", Filtered
	case filtered, entry.SkipWorktree, entry.AssumeUnchanged && who < Caller:
		return entry.File, "git's copy, not the file on disk", ""
	}
	return f.repo.FromDisk(entry.File, f.own[entry.Path]), "", ""
}

// enterFolder judges a file's whole path, since the folder may itself be ~/.ssh.
// If the file is in a repository below the folder, it returns that repository,
// whose rules then apply, and the path in it. The caller must close it.
func (f *Files) enterFolder(ctx context.Context, name string) (inner *Files, path string, why Code) {
	full := filepath.Join(string(f.source.Root), name)
	if secrets.IsCredential(full) {
		return nil, "", Credential
	} else if isGrokIgnoredInFolder(ctx, f.host, full) {
		return nil, "", GrokIgnored
	}
	root, err := repo.Root(ctx, filepath.Dir(full), f.host)
	if err != nil {
		return nil, "", Ignored
	} else if root == "" {
		return nil, "", ""
	}
	if inner, err = OpenFiles(ctx, Source{Root: repo.Name(root), Version: repo.Version{Kind: repo.OnDisk}}, f.host); err != nil {
		return nil, "", Unreadable
	}
	path, _ = repo.Relative(root, full)
	return inner, path, ""
}

func (f *Files) readInFolder(ctx context.Context, name string) (Document, Code) {
	inner, path, why := f.enterFolder(ctx, name)
	if why != "" {
		return Document{}, why
	} else if inner == nil {
		data, err := repo.ReadDisk(string(f.source.Root), name, repo.MaxFileBytes)
		return DecodeRead(name, data, err)
	}
	defer inner.Close()
	doc, why := inner.Read(ctx, path, Caller)
	doc.Path = name
	return doc, why
}

// DecodeRead is Decode for the outcome of a read.
func DecodeRead(name, data string, err error) (Document, Code) {
	switch err {
	case nil:
		return Decode(name, data)
	case repo.ErrLink:
		return Document{}, Link
	case repo.ErrTooLarge: // the sample tells a large image, which is no loss, from large text
		if _, why := Decode(name, data); why == Binary || why == NotText {
			return Document{}, why
		}
		return Document{}, TooLarge
	}
	return Document{}, Unreadable
}

// Attach adds some lines of a file, or all if ranges is empty, or records why not.
// It fails only for a range that starts past the file's end.
func (g *Gate) Attach(ctx context.Context, f *Files, name string, who Asker, ranges []Range) error {
	doc, why := f.Read(ctx, name, who)
	if why == "" && ranges == nil {
		if e, ok := doc.Whole(g.Room()); ok && g.Add(e, "file", g.Room()) {
			return nil
		}
	} else if why == "" {
		e, part, err := doc.Split().Ranges(ranges, g.Room())
		if err != nil || part != "" && g.Add(e, part, g.Room()) {
			return err
		}
	}
	g.LeaveOut(name, cmp.Or(why, NoRoom))
	return nil
}

// RefuseBytes says why a file may not be sent as it is on disk, if it may not.
// Its size and its kind of content are the caller's concern.
func (f *Files) RefuseBytes(ctx context.Context, name string) Code {
	if _, err := repo.ReadDisk(string(f.source.Root), name, 0); err == repo.ErrLink {
		return Link
	} else if f.repo == nil {
		inner, path, why := f.enterFolder(ctx, name)
		if inner == nil {
			return why
		}
		defer inner.Close()
		return inner.RefuseBytes(ctx, path)
	} else if why := f.refuse(name, Caller); why != "" {
		return why
	}
	// What Git LFS keeps out of git is no secret.
	if _, label, why := f.chooseCopy(f.listed[name], Caller); (label != "" || why != "") && f.own[name].Filter != repo.FilterLFS {
		return Filtered
	}
	return ""
}
