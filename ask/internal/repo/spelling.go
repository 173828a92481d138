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

// Respell gives a path under dir the letter case that it has on disk, which is
// the one that git uses. What does not exist stays as it was typed.
func Respell(dir, relative string) string {
	parts := strings.Split(relative, "/")
	for i, typed := range parts {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Name() == typed {
				parts[i] = typed
				break
			} else if strings.EqualFold(entry.Name(), typed) && sameFile(filepath.Join(dir, entry.Name()), filepath.Join(dir, typed)) {
				parts[i] = entry.Name()
			}
		}
		dir = filepath.Join(dir, parts[i])
	}
	return strings.Join(parts, "/")
}

// AsListed gives a path under root the Unicode form that it has in paths from
// git. The disk cannot tell that, since git on macOS composes the names that it
// reads. What does not exist, such as a glob, stays as it was typed.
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
		isTyped := func(name string) bool { return sameFile(filepath.Join(dir, name), filepath.Join(dir, typed)) }
		if j := slices.IndexFunc(names, isTyped); j >= 0 {
			parts[i] = names[j]
		}
	}
	return strings.Join(parts, "/")
}

// nonASCIINamesIn returns such entries of dir, which is "" for the top.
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
	if !slices.ContainsFunc(patterns, func(p Pattern) bool { return !isASCII(string(p.Dir + p.Text)) }) {
		return patterns, nil
	}
	entries, err := r.List(ctx, Version{Kind: OnDisk})
	if err != nil {
		return nil, err
	}
	listed := slices.Sorted(maps.Keys(entries))
	var respelled []Pattern
	for _, p := range patterns {
		dir, text := AsListed(r.Root, string(p.Dir), listed), strings.TrimPrefix(string(p.Text), "./")
		whole := AsListed(r.Root, path.Join(dir, text), listed)
		if rest, err := filepath.Rel(dir, whole); err == nil {
			p.Dir, p.Text = Name(dir), Name(strings.TrimSuffix(string(p.Text), text)+rest)
		}
		respelled = append(respelled, p)
	}
	return respelled, nil
}
