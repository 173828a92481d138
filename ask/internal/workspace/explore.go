package workspace

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Limits on what Grok asks for.
const (
	maxRequests = 12 // in one round

	maxReadBytes     = 60_000
	maxMatches       = 60
	maxMatchBytes    = 300
	maxSearchedBytes = 256 << 20
	maxListed        = 300
)

// A Request is Grok asking to see more.
type Request struct {
	Kind      string `json:"kind"` // read, search or list
	Path      string `json:"path"`
	Query     string `json:"query"`
	StartLine int    `json:"start_line"`
}

// Serve answers Grok's requests from the Tree, under the same rules as ever.
func (g *Gate) Serve(ctx context.Context, t *Tree, requests []Request) error {
	if err := t.list(ctx); err != nil {
		return err
	}
	if len(requests) > maxRequests && !g.Full() {
		g.Note(fmt.Sprintf("only the first %d requests are answered", maxRequests))
	}
	for i, r := range requests[:min(len(requests), maxRequests)] {
		if slices.Contains(requests[:i], r) {
			continue
		}
		r.Path, r.Query = clip(path.Clean(r.Path), 300), clip(r.Query, 100)
		var why Reason
		switch {
		case g.Full(): // even refusals take room
			g.leaveOut(r.Path, noRoom)
		case r.Kind == "read":
			why = g.read(ctx, t, r)
		case r.Kind == "search":
			why = g.search(ctx, t, r)
		default:
			why = g.listDirectory(t, r.Path)
		}
		if why != "" {
			g.leaveOut(r.Path, why)
			g.Note(fmt.Sprintf("refused: %s %.100q (%s)", r.Kind, r.Path, why))
		}
	}
	return nil
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// named is content for a path from outside: a person's, or Grok's.
func (t *Tree) named(ctx context.Context, name string) (string, Reason) {
	if t.Kind == InFolder {
		return t.namedInFolder(ctx, name)
	}
	f, listed := t.files[name]
	if !listed && looksLikeCredential(name) {
		return "", credential
	} else if !listed {
		return "", ignored
	}
	return t.content(ctx, f)
}

// namedInFolder judges the whole path, since the folder may itself be ~/.ssh,
// and leaves a file of a repository below it to that repository's rules.
func (t *Tree) namedInFolder(ctx context.Context, name string) (string, Reason) {
	full := filepath.Join(t.Root, name)
	if looksLikeCredential(full) {
		return "", credential
	}
	root, err := Root(ctx, filepath.Dir(full), t.git.env)
	if err == nil && root == "" {
		return t.content(ctx, file{path: name, mode: regularMode})
	} else if err != nil {
		return "", ignored
	}
	own, err := Open(ctx, Source{Root: root, Kind: OnDisk}, t.git.env)
	if err != nil {
		return "", unreadable
	}
	defer own.Close()
	if own.list(ctx) != nil {
		return "", unreadable
	}
	return own.named(ctx, strings.TrimPrefix(full, root+"/"))
}

func (g *Gate) read(ctx context.Context, t *Tree, r Request) Reason {
	text, why := t.named(ctx, r.Path)
	if why != "" {
		return why
	}
	lines := maskedLines(text)
	first := min(max(r.StartLine, 1)-1, len(lines))
	end := first
	for room := min(maxReadBytes, g.room()-500); end < len(lines) && len(lines[end]) < room; end++ {
		room -= len(lines[end]) + len("000000| \n")
	}
	if end == first && end < len(lines) { // not one line fits
		return noRoom
	}
	part := fmt.Sprintf("lines %d-%d", first+1, end)
	section := numbered(r.Path, fmt.Sprintf("(%s of %d)", part, len(lines)), first+1, lines[first:end])
	if !g.add(r.Path, part, section, g.room()) {
		return noRoom
	}
	return ""
}

// under returns the files at or below dir that their names do not rule out.
func (t *Tree) under(dir string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.files)), func(name string) bool {
		return dir != "." && name != dir && !strings.HasPrefix(name, dir+"/") || t.ruleOut(t.files[name]) != ""
	})
}

// search matches masked text only. Otherwise a match, even one shown masked,
// would confirm a guess at a secret.
func (g *Gate) search(ctx context.Context, t *Tree, r Request) Reason {
	names, query := t.under(r.Path), strings.ToLower(r.Query)
	if len(names) == 0 {
		return ignored
	}
	g.Note(fmt.Sprintf("search for %q under %.100q", maskTokens(r.Query), r.Path))
	matches, searched := 0, 0
	for _, name := range names {
		text, why := t.content(ctx, t.files[name])
		searched += len(text)
		if why == "" {
			found := matchingLines(text, query, maxMatches-matches)
			matches += len(found)
			if len(found) > 0 && !g.add(name, "search", numbered(name, "(matches)", 0, nil)+strings.Join(found, ""), g.room()) {
				return noRoom
			}
		}
		if matches >= maxMatches || searched > maxSearchedBytes || ctx.Err() != nil {
			g.Note("the search stopped early; narrow it")
			return ""
		}
	}
	g.Note(fmt.Sprintf("%d lines match", matches))
	return ""
}

// matchingLines returns at most limit lines, numbered and masked. Masking is
// slow, so it is done only where there could be a match.
func matchingLines(text, query string, limit int) (found []string) {
	if query == "" || !strings.Contains(strings.ToLower(text), query) {
		return nil
	}
	for i, line := range withoutKeys(text) {
		if len(found) == limit {
			break
		}
		if !holds(line, query) {
			continue
		}
		if masked := maskTokens(line); holds(masked, query) {
			found = append(found, fmt.Sprintf("%d| %s\n", i+1, clip(masked, maxMatchBytes)))
		}
	}
	return found
}

// holds looks only between masks. A match in the mask's own letters would come
// only from files that had the query before masking, and so betray it.
func holds(line, query string) bool {
	return slices.ContainsFunc(strings.Split(line, maskText), func(part string) bool {
		return strings.Contains(strings.ToLower(part), query)
	})
}

func (g *Gate) listDirectory(t *Tree, dir string) Reason {
	var names []string
	for _, name := range t.under(dir) {
		names = append(names, strings.SplitAfter(strings.TrimPrefix(name, dir+"/"), "/")[0])
	}
	if names = slices.Compact(names); len(names) == 0 {
		return ignored
	}
	section := fmt.Sprintf("=== list %q (%d of %d entries)\n", dir, min(len(names), maxListed), len(names))
	for _, name := range names[:min(len(names), maxListed)] {
		section += fmt.Sprintf("> %q\n", name)
	}
	if !g.add(dir, "list", section, g.room()) {
		return noRoom
	}
	return ""
}
