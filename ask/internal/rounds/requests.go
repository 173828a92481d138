package rounds

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/secrets"
	"codex-grok-mcp/ask/internal/symbols"
)

// Limits on what Grok asks for.
const (
	maxRequests = 12 // in one round

	maxReadBytes     = 60_000
	maxMatches       = 60
	maxSearchedBytes = 256 << 20
	maxListed        = 300

	maxDefinitionBytes, maxCallerBytes = 12_000, 8_000 // for one symbol
)

var requestKinds = []string{"read", "search", "symbol", "list"}

// A request is one thing that Grok asks to see: a file, a search, a symbol or a directory.
type request struct {
	kind, path, query string
	startLine         int
}

// requests returns the reply's requests that are of a known kind. asked is true
// if it makes any request, even one that cannot be served.
func (r Reply) requests() (known []request, asked bool) {
	for _, object := range r.Objects {
		for _, item := range object.List("requests") {
			fields, isObject := item.(map[string]any)
			o := Object(fields)
			asked = asked || !isObject || o.Text("kind", "path", "file", "query") != ""
			if kind := o.Word("kind"); slices.Contains(requestKinds, kind) {
				known = append(known, request{
					kind: kind, path: o.Text("path", "file"),
					query: o.Text("query"), startLine: o.Number("start_line"),
				})
			}
		}
	}
	return known, asked
}

// serve adds to the prompt what Grok asked to see, or the reason why it was refused.
func serve(ctx context.Context, gate *excerpt.Gate, files *excerpt.Files, requests []request) {
	if len(requests) > maxRequests && !gate.Full() {
		gate.Note(fmt.Sprintf("only the first %d requests are answered", maxRequests))
	}
	var finder symbolFinder
	for i, r := range requests[:min(len(requests), maxRequests)] {
		if slices.Contains(requests[:i], r) {
			continue
		}
		r.path, r.query = path.Clean(files.Resolve(clip(r.path, 300))), clip(r.query, 100)
		var why excerpt.Code
		switch {
		case gate.Full(): // there is no room even for a note of the refusal
			gate.LeaveOut(r.path, excerpt.NoRoom)
		case r.kind == "read":
			why = read(ctx, gate, files, r)
		case r.kind == "search":
			why = search(ctx, gate, files, r)
		case r.kind == "symbol":
			why = finder.serve(ctx, gate, files, r)
		default:
			why = list(gate, files, r.path)
		}
		if why != "" {
			gate.LeaveOut(r.path, why)
			reason := excerpt.Escape(string(why.Reason(r.path)))
			gate.Note(fmt.Sprintf("refused: %s %.100q (%.200s)", r.kind, r.path, reason))
		}
	}
}

// clip cuts text to limit bytes, without splitting a character.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// read serves a request for a file's lines. Like search and list, it returns the reason
// for a refusal, or "".
func read(ctx context.Context, gate *excerpt.Gate, files *excerpt.Files, r request) excerpt.Code {
	doc, why := files.Read(ctx, r.path, excerpt.Grok)
	if why != "" {
		return why
	}
	const headingBytes = 500
	lines, part := doc.Lines(r.startLine, min(maxReadBytes, gate.Room()-headingBytes))
	if part == "" || !gate.Add(lines, part, gate.Room()) {
		return excerpt.NoRoom
	}
	return ""
}

func search(ctx context.Context, gate *excerpt.Gate, files *excerpt.Files, r request) excerpt.Code {
	names := files.Under(r.path)
	if len(names) == 0 {
		return excerpt.Ignored
	}
	gate.Note(fmt.Sprintf("search for %q under %.100q", secrets.MaskLine(r.query), r.path))
	matches, searched := 0, 0
	for _, name := range names {
		doc, _ := files.Read(ctx, name, excerpt.Search) // a refused file is empty
		found := doc.Matches(r.query, maxMatches-matches)
		if len(found.Runs) > 0 && !gate.Add(found, "search", gate.Room()) {
			return excerpt.NoRoom
		}
		matches, searched = matches+len(found.Runs), searched+len(doc.Text)
		if matches >= maxMatches || searched > maxSearchedBytes || ctx.Err() != nil {
			gate.Note("the search stopped early; narrow it")
			return ""
		}
	}
	gate.Note(fmt.Sprintf("%d lines match", matches))
	return ""
}

func list(gate *excerpt.Gate, files *excerpt.Files, dir string) excerpt.Code {
	var names []string
	for _, name := range files.Under(dir) {
		names = append(names, strings.SplitAfter(strings.TrimPrefix(name, dir+"/"), "/")[0])
	}
	if names = slices.Compact(names); len(names) == 0 {
		return excerpt.Ignored
	}
	listing := excerpt.Listing(dir, names[:min(len(names), maxListed)], len(names))
	if !gate.Add(listing, "list", gate.Room()) {
		return excerpt.NoRoom
	}
	return ""
}

// A symbolFinder serves one round's requests for symbols. It reads the source
// files once for all of them, unless there are too many to hold.
type symbolFinder struct {
	snapshot *symbols.Snapshot
	around   []string // if the snapshot is partial, it holds the files nearest to these
}

func (s *symbolFinder) serve(
	ctx context.Context, gate *excerpt.Gate, files *excerpt.Files, r request,
) excerpt.Code {
	around := files.Under(r.path)
	if len(around) == 0 {
		return excerpt.Ignored
	} else if r.path == "." {
		around = shownPaths(gate)
	}
	if s.snapshot == nil || s.snapshot.Partial && !slices.Equal(around, s.around) {
		nearest := symbols.Nearest(files.Under("."), around)
		s.snapshot, s.around = symbols.Read(ctx, files, nearest), around
	}
	definitions, callers, count := s.snapshot.Lookup(ctx, r.query, r.path)
	gate.Note(fmt.Sprintf("symbol %q under %.100q: %d definitions; "+
		"lines that you already have are left out",
		secrets.MaskLine(r.query), r.path, count))
	symbols.Send(gate, definitions, symbols.Definitions, maxDefinitionBytes)
	symbols.Send(gate, callers, symbols.Callers, maxCallerBytes)
	if s.snapshot.Partial {
		gate.Note("only the nearest files were looked at; give a path, or search")
	}
	return ""
}

// shownPaths returns the files of the first round, which are what the job is about.
func shownPaths(gate *excerpt.Gate) (paths []string) {
	for _, sent := range gate.Sent {
		if sent.Round == 1 {
			paths = append(paths, sent.Path)
		}
	}
	return paths
}
