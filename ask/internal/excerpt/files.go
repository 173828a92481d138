package excerpt

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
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
	// Base is the commit that a review compares with. Its .grokignore files and its
	// attributes withhold files, as those of Version do.
	Base string `json:"base,omitzero"`
	// BaseTip is the newest commit of the base's branch. Its .grokignore files are obeyed.
	BaseTip string `json:"base_tip,omitzero"`
	// Withheld has the files that a review's change showed to be secret, such as one that
	// was renamed from .env. Each key is the ShowPath of a path.
	Withheld map[string]Code `json:"withheld,omitzero"`
	Excluded []repo.Pattern  `json:"excluded,omitzero"`
}

// RuleVersions returns the versions whose .grokignore files are obeyed. The disk is always
// among them, so that today's rules also cover a review of an old commit.
func (s Source) RuleVersions() []repo.Version {
	own := []repo.Version{{Kind: repo.OnDisk}, s.Version}
	return slices.Compact(append(own, s.BaseVersions()...))
}

// BaseVersions returns the RuleVersions that the change under review cannot alter.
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
	// Search reads only small files that no tool wrote. It stands for Grok's searches, and
	// for a directory or a glob in a consult.
	Search Asker = iota
	// Grok asks for a file by name, in a later round.
	Grok
	// Caller names a file in a consult. It is not trusted, since it may itself be a model.
	Caller
	// Owner has typed --include, which lifts the rules that withhold a file.
	Owner
)

const maxSearchedFile = 2 << 20

// Files reads the files of a Source by untrusted paths, and refuses those that must not be
// sent. It must be closed.
//
// In a repository, only a file that git lists can be read. That keeps out .git, ignored
// files and every path that leaves the repository. A listed file is then judged by its
// path (refuse), read from the copy that git would store (chooseCopy), and judged by its
// content (Decode). The Asker decides which of the rules apply.
type Files struct {
	source Source
	host   repo.Host

	// The remaining fields are unset if the Source is InFolder.
	repo             *repo.Repo
	listed           map[string]repo.Entry
	paths            []string                   // the keys of listed, sorted
	attrs, baseAttrs map[string]repo.Attributes // in the Source's Version, and in its Base
	grokIgnored      map[string]bool
}

// OpenFiles lists a Source's files, and reads the rules that apply to them.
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

// openFiles takes ownership of r, which it closes on an error and Files.Close closes otherwise.
func openFiles(
	ctx context.Context, source Source, r *repo.Repo, list lister,
) (_ *Files, err error) {
	f := &Files{source: source, host: r.Host(), repo: r}
	f.listed, err = list(f.repo, ctx, source.Version)
	f.paths = slices.Sorted(maps.Keys(f.listed))
	if err == nil {
		f.attrs, err = f.readAttributes(ctx, source.Version)
	}
	if err == nil && source.Base != "" {
		f.baseAttrs, err = f.readAttributes(ctx, repo.At(source.Base))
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

func (f *Files) readAttributes(
	ctx context.Context, v repo.Version,
) (map[string]repo.Attributes, error) {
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

// Paths returns every path that git lists, sorted, whether or not it may be read.
func (f *Files) Paths() []string { return f.paths }

// IsGrokIgnored reports whether a .grokignore names any of paths, which need not exist.
// It also reports true if the rules cannot be read.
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
	return unquotePath(name)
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

// ChangedSince lists the paths that differ on disk from a commit. It returns nil for a
// folder, or if commit is empty.
func (f *Files) ChangedSince(ctx context.Context, commit string) (paths []string) {
	if f.repo == nil || commit == "" {
		return nil
	}
	// Errors are ignored, because Grok can still ask for these files by name.
	staged, _ := f.repo.Staged(ctx, commit)
	status, _ := f.repo.Status(ctx)
	for _, c := range repo.Compose(staged, status.Unstaged) {
		paths = append(paths, c.Path)
	}
	return paths
}

// refuse returns the reason to withhold a file that its path alone gives, or "".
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
	case Encrypts(f.attrs[name].Filter), Encrypts(f.baseAttrs[name].Filter):
		return Encrypted
	case entry.Mode == repo.ModeSubmodule:
		return Submodule
	case entry.Mode == repo.ModeLink:
		return Link
	case who < Caller && repo.MatchesAny(f.source.Excluded, name):
		return Excluded
	case who == Search && f.attrs[name].Generated:
		return Generated
	case who == Search:
		return KindByName(name)
	}
	return ""
}

// Read returns a file by its path from the root, or the reason why it is left out.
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
	doc.Label = label
	if who == Search && doc.SaysGenerated() {
		return Document{}, Generated
	}
	return doc, why
}

// InGitDir reports whether a path is inside a .git directory. Not even an Owner may send one.
func InGitDir(name string) bool {
	return strings.Contains("/"+strings.ToLower(name)+"/", "/.git/")
}

// chooseCopy decides whether to read a file from the disk or from git. It prefers the disk,
// unless the file there may hold what git would not store: lines that a clean filter
// strips, or edits that git was told not to see. People keep passwords in both.
func (f *Files) chooseCopy(entry repo.Entry, who Asker) (_ repo.File, label string, why Code) {
	filtered := f.repo.Cleans(f.attrs[entry.Path].Filter) ||
		f.repo.Cleans(f.baseAttrs[entry.Path].Filter)
	switch {
	case f.source.Kind != repo.OnDisk:
		return entry.File, "", ""
	case filtered && entry.OnDisk():
		return repo.File{}, "", Filtered
	case filtered, entry.SkipWorktree, entry.AssumeUnchanged && who < Caller:
		return entry.File, "git's copy, not the file on disk", ""
	}
	return f.repo.FromDisk(entry.File, f.attrs[entry.Path]), "", ""
}

// enterFolder checks a file of a Source that is InFolder. It judges the absolute path,
// since the folder may itself be ~/.ssh. If the file is in a repository below the folder,
// that repository's rules apply: enterFolder then returns its Files, which the caller must
// close, and the file's path in it.
func (f *Files) enterFolder(
	ctx context.Context, name string,
) (inner *Files, path string, why Code) {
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
	source := Source{Root: repo.Name(root), Version: repo.Version{Kind: repo.OnDisk}}
	if inner, err = OpenFiles(ctx, source, f.host); err != nil {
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

// DecodeRead decodes the result of reading a file, and turns a read's error into a Code.
func DecodeRead(name, data string, err error) (Document, Code) {
	switch err {
	case nil:
		return Decode(name, data)
	case repo.ErrLink:
		return Document{}, Link
	case repo.ErrTooLarge:
		// data is the file's start. A large image is no loss to a review, but large text is.
		if _, why := Decode(name, data); why == Binary || why == NotText {
			return Document{}, why
		}
		return Document{}, TooLarge
	}
	return Document{}, Unreadable
}

// Attach adds some lines of a file to the gate, or the whole file if ranges is nil. If it
// cannot, it records the file as left out. Its only error is a range past the file's end.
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

// RefuseBytes returns the reason why a file may not be sent exactly as it is on disk, or "".
// The caller must check the file's size and the kind of its content.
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
	isLFS := f.attrs[name].Filter == repo.FilterLFS
	// A filter may strip secrets, but that of Git LFS only stores the content elsewhere.
	_, label, why := f.chooseCopy(f.listed[name], Caller)
	if differsFromGit := label != "" || why != ""; differsFromGit && !isLFS {
		return Filtered
	}
	return ""
}

// A lister returns the files of a version that Files may read.
type lister func(*repo.Repo, context.Context, repo.Version) (map[string]repo.Entry, error)

// OpenSome is like OpenFiles, but lists only the paths that choose picks, and returns them.
// No other file can be read. In a huge repository this is far quicker, because git is asked
// for the attributes of the chosen paths alone. r is the source's repository, and remains
// the caller's to close.
func OpenSome(
	ctx context.Context, source Source, r *repo.Repo, choose func(paths []string) []string,
) (_ *Files, chosen []string, _ error) {
	list := func(r *repo.Repo, ctx context.Context, v repo.Version) (map[string]repo.Entry, error) {
		return r.ListSome(ctx, v, func(paths []string) []string {
			chosen = choose(paths)
			return chosen
		})
	}
	f, err := openFiles(ctx, source, r.Copy(), list)
	return f, chosen, err
}

// RefuseNew returns the reason why a file would be withheld from Grok if it were created in
// the repository, or "". It does not check whether the file exists.
func (f *Files) RefuseNew(ctx context.Context, name string) Code {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		switch f.listed[dir].Mode {
		case repo.ModeLink:
			return Link
		case repo.ModeSubmodule:
			return Submodule
		}
	}
	switch {
	case secrets.IsCredential(name):
		return Credential
	case f.source.Withheld[ShowPath(name)] != "":
		return f.source.Withheld[ShowPath(name)]
	case repo.MatchesAny(f.source.Excluded, name):
		return Excluded
	case f.listed[name].SkipWorktree, f.listed[name].AssumeUnchanged:
		return Ignored
	case f.IsGrokIgnored(ctx, []string{name}):
		return GrokIgnored
	}
	return f.refuseByGitRules(ctx, name)
}

// refuseByGitRules judges a path by the .gitignore and .gitattributes files on disk.
func (f *Files) refuseByGitRules(ctx context.Context, name string) Code {
	paths := []string{name}
	rules, err := f.repo.Rules(ctx, repo.Version{Kind: repo.OnDisk}, paths)
	if err != nil {
		return Unreadable
	}
	if ignored, err := rules.Ignored(ctx, paths); err != nil || len(ignored) > 0 {
		return Ignored
	}
	attributes, err := rules.Attributes(ctx, paths)
	if err != nil {
		return Unreadable
	} else if Encrypts(attributes[name].Filter) {
		return Encrypted
	}
	return ""
}
