package workspace

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const maxFileBytes = 2 << 20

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

// parseListed reads "? PATH" for an untracked file, or else some words, a tab
// and the path.
func parseListed(kind, entry string) file {
	if path, untracked := strings.CutPrefix(entry, "? "); untracked {
		return file{path: path, mode: regularMode}
	}
	about, path, _ := strings.Cut(entry, "\t")
	words := strings.Fields(about + " - - -")
	switch {
	case kind == InCommit: // MODE TYPE BLOB
		return file{path, words[0], words[2]}
	case kind == InIndex: // MODE BLOB STAGE
		return file{path, words[0], words[1]}
	case words[0] == "H" || words[0] == "M": // TAG MODE BLOB STAGE
		return file{path: path, mode: words[1]}
	}
	// Git was told not to see this file's edits, which is where people keep a password.
	return file{path, words[1], words[2]}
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

// readDisk follows no symlink, not even one that stays in the repository: it
// could give an ignored or withheld file another name.
func (t *Tree) readDisk(_ context.Context, f file) ([]byte, Reason) {
	path := filepath.Join(t.Root, f.path)
	if info, err := os.Lstat(path); err == nil && info.Mode()&os.ModeSymlink != 0 {
		return nil, symlink
	} else if err != nil || !info.Mode().IsRegular() {
		return nil, unreadable
	} else if t.behindLink(f.path) {
		return nil, symlink
	}
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, unreadable
	}
	defer opened.Close()
	if info, err := opened.Stat(); err == nil && info.Size() > maxFileBytes {
		return nil, judgeLarge(opened)
	}
	data, err := io.ReadAll(io.LimitReader(opened, maxFileBytes+1))
	if err != nil {
		return nil, unreadable
	} else if len(data) > maxFileBytes {
		return nil, tooLarge
	}
	return data, ""
}

// judgeLarge tells a large image, which is no loss, from large text.
func judgeLarge(content io.Reader) Reason {
	if start, _ := io.ReadAll(io.LimitReader(content, 8<<10)); slices.Contains(start, 0) {
		return binary
	}
	return tooLarge
}

// behindLink reports whether a directory above a file is a symlink on disk.
func (t *Tree) behindLink(name string) bool {
	for dir := filepath.Dir(name); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(t.Root, dir)); err == nil && info.Mode()&os.ModeSymlink != 0 {
			return true
		}
	}
	return false
}

// A blobReader is one `git cat-file --batch`.
type blobReader struct {
	ask     io.Writer
	answers *bufio.Reader
	stop    func()
}

func (t *Tree) readBlob(ctx context.Context, f file) ([]byte, Reason) {
	if t.blobs == nil {
		cmd := t.git.command(ctx, "cat-file", "--batch")
		ask, _ := cmd.StdinPipe() // Start fails if these did
		answers, _ := cmd.StdoutPipe()
		if ask == nil || answers == nil || cmd.Start() != nil {
			return nil, unreadable
		}
		t.blobs = &blobReader{ask, bufio.NewReaderSize(answers, 64<<10), func() { cmd.Process.Kill(); cmd.Wait() }}
	}
	fmt.Fprintln(t.blobs.ask, f.blob)
	header, _ := t.blobs.answers.ReadString('\n')
	var size uint64
	why := unreadable
	if _, err := fmt.Sscanf(header, f.blob+" blob %d", &size); err == nil && size > maxFileBytes {
		why = judgeLarge(t.blobs.answers)
	} else if err == nil {
		data := make([]byte, size+1) // a newline follows
		if _, err := io.ReadFull(t.blobs.answers, data); err == nil {
			return data[:size], ""
		}
	}
	t.Close() // starting again is cheaper than reading past a huge blob
	return nil, why
}
