package workspace

import (
	"cmp"
	"context"
	"maps"
	"strings"
)

// Where a Source's files are.
const (
	OnDisk   = "disk"
	InIndex  = "index"
	InCommit = "commit"
	// InFolder is a directory outside any repository. Only named files are read.
	InFolder = "folder"
)

// A Source is one version of a repository. A job keeps it, so that later rounds
// read the same version as the first.
type Source struct {
	Root   string `json:"root"`
	Kind   string `json:"kind"`
	Commit string `json:"commit,omitzero"`
	// Withheld is what a review's diff showed to be secret, such as a file that
	// was renamed from .env. Its new name says nothing of that.
	Withheld map[string]Reason `json:"withheld,omitzero"`
}

// A file is one side of a change, or an entry of a Source. The zero file is absent.
type file struct {
	path string // from the root, with slashes
	mode string // as git writes it
	blob string // empty for a file on disk
}

const regularMode = "100644"

// A Tree reads a Source. It must be closed.
type Tree struct {
	Source
	git   git
	blobs *blobReader

	files    map[string]file   // all that may be asked for; nil until listed
	excluded map[string]Reason // by path, for what git's own settings rule out
}

// Open prepares to read a Source.
func Open(ctx context.Context, source Source, environ []string) (*Tree, error) {
	t := &Tree{Source: source, git: newGit(source.Root, environ), excluded: map[string]Reason{}}
	maps.Copy(t.excluded, source.Withheld)
	if source.Kind == InFolder {
		return t, nil
	}
	t.git.useHookIndex(ctx, environ)
	return t, t.git.disarm(ctx)
}

// Close ends the git process that reads blobs, if there is one.
func (t *Tree) Close() {
	if t.blobs != nil {
		t.blobs.stop()
		t.blobs = nil
	}
}

// list learns which files exist. Nothing else can be read, which is what keeps
// out .git, ignored files and every path that leaves the repository.
func (t *Tree) list(ctx context.Context) error {
	if t.files != nil {
		return nil
	}
	out, err := t.git.run(ctx, "", map[string][]string{
		OnDisk:   {"ls-files", "-z", "-v", "--stage", "--cached", "--others", "--exclude-standard"},
		InIndex:  {"ls-files", "-z", "--stage"},
		InCommit: {"ls-tree", "-z", "-r", t.Commit},
	}[t.Kind]...)
	if err != nil {
		return err
	}
	files, paths := map[string]file{}, []string{}
	for _, entry := range fields(out) {
		f := parseListed(t.Kind, entry)
		files[f.path], paths = f, append(paths, f.path)
	}
	if err := t.checkAttributes(ctx, paths); err != nil {
		return err
	}
	t.files = files
	return nil
}

// checkAttributes excludes files that .gitattributes calls encrypted, which are
// in the clear on disk, or generated.
func (t *Tree) checkAttributes(ctx context.Context, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	out, err := t.git.run(ctx, strings.Join(paths, "\x00")+"\x00", "check-attr", "-z", "--stdin", "linguist-generated", "filter")
	for rest := fields(out); len(rest) >= 3; rest = rest[3:] {
		switch path, name, value := rest[0], rest[1], rest[2]; {
		case name == "filter" && (strings.Contains(value, "crypt") || strings.Contains(value, "sops")):
			t.excluded[path] = encrypted
		case t.excluded[path] != "": // a weaker reason must not replace it
		case name == "filter" && value == "lfs":
			t.excluded[path] = binary
		case name != "filter" && (value == "set" || value == "true"):
			t.excluded[path] = generated
		}
	}
	return err
}

// content returns a file's text, in any encoding and with its secrets still in
// it, or else why it may not be sent.
func (t *Tree) content(ctx context.Context, f file) (string, Reason) {
	if f == (file{}) {
		return "", ""
	}
	if why := t.ruleOut(f); why != "" {
		return "", why
	}
	read := t.readDisk
	if f.blob != "" {
		read = t.readBlob
	}
	data, why := read(ctx, f)
	if why != "" {
		return "", why
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	return text, judgeContent(text)
}

// withheld gives the reasons that keep a file's content home under any name.
func (t *Tree) withheld(f file) Reason {
	if looksLikeCredential(f.path) {
		return credential
	} else if why := t.excluded[f.path]; why.secret() {
		return why
	}
	return ""
}

// ruleOut gives the reasons that need no look at the content.
func (t *Tree) ruleOut(f file) Reason {
	switch why := cmp.Or(t.withheld(f), t.excluded[f.path]); {
	case why != "":
		return why
	case f.mode == "160000" || strings.HasSuffix(f.path, "/"):
		return otherRepository
	case f.mode == "120000":
		return symlink
	}
	return judgeName(f.path)
}
