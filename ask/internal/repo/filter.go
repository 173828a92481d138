package repo

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// This file stands in for git's clean filters, which are never run.
//
// With its filter disabled, a file on disk can look changed when it is not. Two tests
// prove such a file unchanged without running a program: its time and size equal those
// in the index, or its hash equals its LFS pointer. Any other file stays in the list of
// changes. Git's built-in conversions need no program, so Read still applies them.

// FilterLFS is the name of Git LFS's filter.
const FilterLFS = "lfs"

// maxPointerBytes is the limit that Git LFS sets on a pointer.
const maxPointerBytes = 1024

// disableFilters disables every configured filter. Git would otherwise run the filter on
// each file that may have changed.
func (r *Repo) disableFilters() {
	for key := range r.config {
		if strings.HasPrefix(key, "filter.") {
			filter := key[:strings.LastIndexByte(key, '.')]
			r.git.settings = append(r.git.settings,
				filter+".clean", "",
				filter+".smudge", "",
				filter+".process", "",
				filter+".required", "false")
		}
	}
}

// Cleans reports whether git would pass a file with this filter attribute
// through a program. If so, the disk does not show what git would store.
func (r *Repo) Cleans(filter string) bool {
	return r.setting("filter."+filter+".clean") != "" ||
		r.setting("filter."+filter+".process") != ""
}

// compensateForFilters drops the changes that appear only because filters are disabled. For
// each other file on disk, it records the conversion that Read must apply.
func (r *Repo) compensateForFilters(ctx context.Context, changes []Change) ([]Change, error) {
	var paths []string
	for _, c := range changes {
		if c.New.OnDisk() {
			paths = append(paths, c.Path)
		}
	}
	attributes, err := r.diskRules().Attributes(ctx, paths)
	if err != nil {
		return nil, err
	}
	filtered := slices.DeleteFunc(paths, func(path string) bool {
		return !r.Cleans(attributes[path].Filter)
	})
	untouched := r.untouchedSinceStaged(ctx, filtered)
	for i := range changes {
		c := &changes[i]
		if !c.New.OnDisk() || !c.New.IsRegular() {
			continue
		}
		isLFS := attributes[c.Path].Filter == FilterLFS
		if untouched[c.Path] && c.Problem == 0 || isLFS && r.matchesPointer(ctx, c.Old) {
			c.New.Object = c.Old.Object
		} else {
			c.New.conversion = r.conversionFor(attributes[c.Path], c.Old.Object)
		}
	}
	return slices.DeleteFunc(changes, isUnchanged), nil
}

func isUnchanged(c Change) bool { return c.Old == c.New && c.Problem == 0 }

// maxPathArguments keeps a command line short.
const maxPathArguments = 500

// untouchedSinceStaged returns the paths whose size and modification time equal those
// in the index, to the nanosecond. Git compares whole seconds, so it distrusts a file
// that was staged within the second of its edit. If git's output has an unexpected
// form, no path counts as untouched.
func (r *Repo) untouchedSinceStaged(ctx context.Context, paths []string) map[string]bool {
	if len(paths) == 0 {
		return nil
	}
	paths = paths[:min(len(paths), maxPathArguments)]
	args := append([]string{"ls-files", "-z", "--debug", "--"}, paths...)
	out, _ := r.git.with("GIT_LITERAL_PATHSPECS=1").run(ctx, "", args...)
	untouched := map[string]bool{}
	for _, path := range paths {
		_, about, _ := strings.Cut("\n"+out, "\n"+path+"\x00")
		about, _, _ = strings.Cut(about, "flags:")
		info, err := os.Lstat(filepath.Join(r.Root, path))
		if err != nil || info.ModTime().Nanosecond() == 0 {
			continue
		}
		mtime := fmt.Sprintf("mtime: %d:%d\n", info.ModTime().Unix(), info.ModTime().Nanosecond())
		size := fmt.Sprintf("size: %d\t", info.Size())
		untouched[path] = strings.Contains(about, mtime) && strings.Contains(about, size)
	}
	return untouched
}

// IsPointer reports whether text is what git stores in place of an LFS file.
func IsPointer(text string) bool {
	_, _, ok := parsePointer(text)
	return ok
}

func parsePointer(text string) (digest string, size int64, ok bool) {
	const form = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"
	if len(text) > maxPointerBytes {
		return "", 0, false
	}
	_, err := fmt.Sscanf(text, form, &digest, &size)
	ok = err == nil && len(digest) == 2*sha256.Size && text == fmt.Sprintf(form, digest, size)
	return digest, size, ok
}

// matchesPointer reports whether the file on disk has the size and hash that an LFS
// pointer records.
func (r *Repo) matchesPointer(ctx context.Context, pointer File) bool {
	text, _ := r.Read(ctx, pointer, maxPointerBytes)
	digest, size, ok := parsePointer(text)
	if !ok {
		return false
	}
	file, sizeOnDisk, err := openRegular(r.Root, pointer.Path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	for left := size; sizeOnDisk == size && left > 0 && ctx.Err() == nil; left -= 1 << 24 {
		io.CopyN(hash, file, 1<<24) // a short read gives another digest
	}
	return sizeOnDisk == size && fmt.Sprintf("%x", hash.Sum(nil)) == digest
}

// A conversion is a change that git itself, without a filter, makes to a file on disk
// before storing it.
type conversion struct {
	// byGit is for working-tree-encoding and ident, which are left to git.
	byGit bool
	// toLF turns CRLF into LF. If onlyIfText is set, it does so only in a file that
	// looks like text and whose indexedBlob has no CRLF.
	toLF, onlyIfText bool
	indexedBlob      string
}

// conversionFor works out a file's conversion from its attributes and core.autocrlf.
func (r *Repo) conversionFor(a Attributes, indexedBlob string) conversion {
	truthy := []string{"true", "input", "yes", "on", "1"}
	autoCRLF := slices.Contains(truthy, strings.ToLower(r.setting("core.autocrlf")))
	switch {
	case a.Encoding != "" || a.ident:
		return conversion{byGit: true}
	case a.text == unset:
	case a.text == set, a.text == "" && a.eol != "":
		return conversion{toLF: true}
	case a.text == "auto", autoCRLF:
		return conversion{toLF: true, onlyIfText: true, indexedBlob: indexedBlob}
	}
	return conversion{}
}

// convert returns what git would store for a file that holds text on disk.
func (r *Repo) convert(ctx context.Context, f File, text string) (string, error) {
	switch how := f.conversion; {
	case how.byGit:
		return r.convertByGit(ctx, f.Path, text)
	case !how.toLF || !strings.Contains(text, "\r\n"):
		return text, nil
	case how.onlyIfText:
		hasLoneCR := strings.Count(text, "\r") != strings.Count(text, "\r\n")
		if strings.Contains(text, "\x00") || hasLoneCR {
			return text, nil
		}
		if how.indexedBlob != "" {
			stored, _ := r.readBlob(ctx, how.indexedBlob, MaxFileBytes)
			if strings.Contains(stored, "\r\n") {
				return text, nil
			}
		}
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), nil
}

// convertByGit has git store text in a scratch directory, and reads it back.
func (r *Repo) convertByGit(ctx context.Context, path, text string) (string, error) {
	objects, err := r.newScratchDir()
	if err != nil {
		return "", err
	}
	scratch := r.git.with("GIT_OBJECT_DIRECTORY=" + objects)
	scratch.settings = slices.Concat(scratch.settings, []string{"core.safecrlf", "false"})
	blob, err := scratch.run(ctx, text, "hash-object", "-w", "--stdin", "--path="+path)
	if err == nil {
		text, err = scratch.run(ctx, "", "cat-file", "blob", strings.TrimSpace(blob))
	}
	if err != nil {
		return "", ErrUnreadable
	}
	return text, nil
}
