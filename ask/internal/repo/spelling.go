package repo

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// macOS's file system ignores letter case and Unicode form, so a path as typed
// can open a file that git knows by other bytes. These functions find git's
// spelling by the identity of files.

// Respell returns a path under dir in the letter case that it has on disk, which is the
// case that git uses. Parts that do not exist stay as they were typed.
func Respell(dir, relative string) string {
	parts := strings.Split(relative, "/")
	for i, typed := range parts {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Name() == typed {
				parts[i] = typed
				break
			}
			if strings.EqualFold(entry.Name(), typed) && sameEntry(dir, entry.Name(), typed) {
				parts[i] = entry.Name()
			}
		}
		dir = filepath.Join(dir, parts[i])
	}
	return strings.Join(parts, "/")
}

// AsListed returns a path under root in the Unicode form that it has in listed, which
// holds paths from git. The disk cannot supply that form, because git on macOS composes
// the names that it reads. Parts that do not exist, such as globs, stay as they were
// typed.
func AsListed(root, relative string, listed []string) string {
	parts := strings.Split(relative, "/")
	for i, typed := range parts {
		if isASCII(typed) {
			continue
		}
		above := strings.Join(parts[:i], "/")
		names := nonASCIINamesIn(above, listed)
		if slices.Contains(names, typed) {
			continue
		}
		dir := filepath.Join(root, above)
		isTyped := func(name string) bool { return sameEntry(dir, name, typed) }
		if j := slices.IndexFunc(names, isTyped); j >= 0 {
			parts[i] = names[j]
		}
	}
	return strings.Join(parts, "/")
}

// sameEntry reports whether two names in dir open the same file.
func sameEntry(dir, a, b string) bool {
	return sameFile(filepath.Join(dir, a), filepath.Join(dir, b))
}

// nonASCIINamesIn returns the non-ASCII names that listed has directly in dir, which is
// "" for the root.
func nonASCIINamesIn(dir string, listed []string) (names []string) {
	for _, file := range listed {
		rest, inside := strings.CutPrefix(file, dir+"/")
		if name, _, _ := strings.Cut(rest, "/"); (inside || dir == "") && !isASCII(name) {
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII })
}

// SameDirectory reports whether two paths are spellings of one directory.
func SameDirectory(a, b string) bool { return a == b || sameFile(a, b) }

// PatternsAsListed applies AsListed to patterns. It runs git only if one is not ASCII.
func (r *Repo) PatternsAsListed(ctx context.Context, patterns []Pattern) ([]Pattern, error) {
	isNonASCII := func(p Pattern) bool { return !isASCII(string(p.Dir + p.Text)) }
	if !slices.ContainsFunc(patterns, isNonASCII) {
		return patterns, nil
	}
	entries, err := r.List(ctx, Version{Kind: OnDisk})
	if err != nil {
		return nil, err
	}
	listed := slices.Sorted(maps.Keys(entries))
	var respelled []Pattern
	for _, p := range patterns {
		dir := AsListed(r.Root, string(p.Dir), listed)
		text := strings.TrimPrefix(string(p.Text), "./")
		whole := AsListed(r.Root, path.Join(dir, text), listed)
		if rest, err := filepath.Rel(dir, whole); err == nil {
			p.Dir, p.Text = Name(dir), Name(strings.TrimSuffix(string(p.Text), text)+rest)
		}
		respelled = append(respelled, p)
	}
	return respelled, nil
}
