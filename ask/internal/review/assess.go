package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/model"
	"codex-grok-mcp/ask/internal/repo"
)

// An assessor decides what to show of each change in one comparison.
type assessor struct {
	repo   *repo.Repo
	paths  selection
	merged map[string]bool
	// Only the base's rules can excuse a file from review. Either side's can withhold one.
	base, current sideRules
	withheld      map[string]excerpt.Code // why a path must not be sent
	last          map[string]seenFile     // as in comparison
}

func newAssessor(
	ctx context.Context, r *repo.Repo, c *comparison, paths selection,
) (a *assessor, err error) {
	a = &assessor{repo: r, paths: paths, merged: c.merged, last: c.last}
	a.withheld = map[string]excerpt.Code{}
	baseVersions := excerpt.Source{Base: c.from, BaseTip: c.baseTip}.BaseVersions()
	if a.base, err = readRules(ctx, r, repo.At(c.from), c.changes, baseVersions...); err != nil {
		return nil, err
	}
	currentVersions := excerpt.Source{Version: c.to}.RuleVersions()
	if a.current, err = readRules(ctx, r, c.to, c.changes, currentVersions...); err != nil {
		return nil, err
	}
	a.findWithheld(ctx, c.changes)
	return a, nil
}

// An assessment is what to do with one change. The zero value means that the
// file has not changed: git would store the same bytes as before.
type assessment struct {
	// shown is true if there is a diff to send: a heading made of about, and any
	// lines that differ between before and after.
	shown         bool
	about         []string
	before, after excerpt.Document
	// why is the reason if there is no diff, or the diff is not the whole change.
	why excerpt.Code
}

// assess reads a change and decides what to show of it. A file that cannot be read gets
// a reason; an error means that the repository as a whole cannot be read.
func (a *assessor) assess(ctx context.Context, c repo.Change) (assessment, error) {
	if why := a.ruleOut(c); why != "" {
		return assessment{why: why}, nil
	}
	v, err := a.compare(ctx, c)
	// If the disk is back to what it was, the index still holds a change, and
	// that is what a commit or a push would take.
	if !v.shown && v.why == "" && c.Overwritten && err == nil {
		c.New, c.IndexOnly = c.Index, true
		v, err = a.compare(ctx, c)
	}
	if c.IndexOnly {
		const label = "as in git's index, and undone on disk"
		v.about, v.after.Label = append(v.about, label), label
	}
	v.why = cmp.Or(problemCode(c.Problem), v.why)
	return v, err
}

func problemCode(p repo.Problem) excerpt.Code {
	switch p {
	case 0:
		return ""
	case repo.Unmerged:
		return excerpt.Unmerged
	case repo.EditedSubmodule:
		return excerpt.EditedSubmodule
	case repo.NestedRepository:
		return excerpt.NestedRepository
	case repo.OwnWorktree:
		return excerpt.OwnWorktree
	}
	return excerpt.Unknown
}

// ruleOut returns a reason to leave a change out without reading it, or "".
func (a *assessor) ruleOut(c repo.Change) excerpt.Code {
	problem := problemCode(c.Problem)
	switch {
	case !a.paths.selects(c):
		return excerpt.Excluded
	case a.merged[c.Path]:
		return excerpt.Merged
	case problem != "" && !c.New.Exists():
		return problem
	case a.paths.excludes(c.Path):
		return excerpt.RenamedToSkipped
	case a.included(c):
		return ""
	case a.withheld[c.Path] != "":
		return cmp.Or(problem, a.withheld[c.Path])
	}
	if why := a.skipByNameOrAttribute(c); why != "" {
		return cmp.Or(problem, why)
	}
	return ""
}

func (a *assessor) included(c repo.Change) bool { return slices.Contains(a.paths.include, c.Path) }

// skipByNameOrAttribute returns a reason to leave out a file that a tool wrote, judging
// by its name and the base's attributes, or "".
func (a *assessor) skipByNameOrAttribute(c repo.Change) excerpt.Code {
	kindOf := func(path string) excerpt.Code {
		if a.base.attributes[path].Generated {
			return excerpt.Generated
		}
		return excerpt.KindByName(path)
	}
	kind := kindOf(c.Path)
	switch {
	case kind == "" || !cmp.Or(c.New, c.Old).IsRegular():
		return ""
	case c.Renamed() && kindOf(c.Old.Path) == "":
		return excerpt.RenamedToSkipped
	// A new file is reviewed despite its name, since anybody can call one app.min.js.
	case !c.Old.IsRegular() && kind != excerpt.Lockfile && !a.base.attributes[c.Path].Generated:
		return ""
	}
	return kind
}

// compare reads both sides of a change, and works out its heading and its texts.
func (a *assessor) compare(ctx context.Context, c repo.Change) (v assessment, err error) {
	if c.Renamed() && a.paths.excludes(c.Old.Path) {
		c.Old = repo.File{}
	}
	v.about = describe(c)
	if a.included(c) {
		v.about = append(v.about, "included by the author")
	}
	old, errOld := a.read(ctx, c.Old)
	current, errNew := a.read(ctx, c.New)
	if err = cmp.Or(errOld, errNew); err != nil {
		return v, err
	}
	sameBytes := old.complete && current.complete && old.data == current.data
	sameObject := c.Old.Object != "" && c.Old.Object == c.New.Object
	sameContent := c.Old.Exists() == c.New.Exists() && (sameBytes || sameObject)
	// A mode change or a rename is shown as a heading, whatever the content.
	v.shown = c.Old.Exists() && c.New.Exists() && (c.Old.Mode != c.New.Mode || c.Renamed())

	switch {
	case sameContent && !v.shown:
		return assessment{}, nil
	case sameContent && current.why != "":
		v.about = append(v.about, "same content")
		return v, nil
	}
	if v.why = a.whyNoHunks(c, old, current); v.why != "" {
		return v, nil
	}
	v.shown, v.before, v.after = true, old.doc, current.doc
	if old.why != "" {
		v.about = append(v.about, "its old content is not shown")
	} else if sameContent && current.data != "" {
		v.about = append(v.about, "same text")
	}
	return v, nil
}

// whyNoHunks returns the reason why a change's lines cannot or need not be shown, or "".
func (a *assessor) whyNoHunks(c repo.Change, old, current side) excerpt.Code {
	wasText := c.Old.IsRegular() && old.why == "" && old.data != ""
	encodingChanged := a.base.attributes[c.Path].Encoding != a.current.attributes[c.Path].Encoding
	inPlace := c.Old.Path == c.New.Path && c.Old.Mode == c.New.Mode
	switch {
	// The new side cannot be shown as text.
	case wasText && (current.why == excerpt.Binary || current.why == excerpt.NotText):
		return excerpt.TurnedBinary
	case current.why == excerpt.Binary, !c.New.Exists() && old.why == excerpt.Binary:
		return excerpt.Binary
	case a.filtered(c):
		return a.filterCode(c.Path)
	case current.why == excerpt.Link: // git listed a file, so the disk has changed since
		return excerpt.Unreadable
	case current.why != "":
		return current.why
	case encodingChanged && isMostlyNotASCII(current.doc.Text):
		return excerpt.NewEncoding

	// The new side is text, but the old side is unreadable, or the change needs no review.
	case c.New.Exists() && (old.why == excerpt.Unreadable || old.why == excerpt.TooLarge):
		return old.why
	case old.doc.SaysGenerated() && !a.included(c) &&
		(inPlace && current.doc.SaysGenerated() || !c.New.Exists()):
		return excerpt.Generated
	case inPlace && old.doc.Form == excerpt.FormNotebook && old.doc == current.doc:
		return excerpt.NotebookOutputs
	}
	return ""
}

// isMostlyNotASCII detects an ASCII file that the change declares to be UTF-16. Git
// would store such a file as CJK characters, which hides its code from a reviewer.
func isMostlyNotASCII(text string) bool { return len(text) > 2*utf8.RuneCountInString(text) }

// filtered reports whether the new side is on disk under a clean filter, where
// it may hold what git would never store.
func (a *assessor) filtered(c repo.Change) bool {
	return c.New.OnDisk() && c.New.IsRegular() && !a.included(c) && a.filterCode(c.Path) != ""
}

func (a *assessor) filterCode(path string) excerpt.Code {
	for _, side := range []sideRules{a.current, a.base} {
		if filter := side.attributes[path].Filter; filter == repo.FilterLFS {
			return excerpt.InLFS
		} else if a.repo.Cleans(filter) {
			return excerpt.Filtered
		}
	}
	return ""
}

// describe returns the words for a change's kind and mode, as its heading gives them.
func describe(c repo.Change) []string {
	about := []string{"modified"}
	switch {
	case !c.Old.Exists():
		about[0] = "added"
	case !c.New.Exists():
		about[0] = "deleted"
	case c.Renamed():
		about[0] = fmt.Sprintf("renamed from %q", c.Old.Path)
	}
	if c.Old.Exists() && c.New.Exists() && c.Old.Mode != c.New.Mode {
		about = append(about, "mode "+c.Old.Mode+" to "+c.New.Mode)
	} else if !c.Old.Exists() && c.New.Mode != repo.ModeRegular {
		about = append(about, "mode "+c.New.Mode)
	}
	return about
}

// A side is one version of a changed file, as read.
type side struct {
	data     string // as git stores it
	complete bool   // data is the whole file, not a sample
	doc      excerpt.Document
	why      excerpt.Code // why there is no doc
}

// read reads and decodes one version of a file. It fails only if the repository as a
// whole cannot be read.
func (a *assessor) read(ctx context.Context, f repo.File) (side, error) {
	if !f.Exists() {
		return side{complete: true}, nil
	} else if f.Object == storedText {
		text := a.last[excerpt.ShowPath(f.Path)].Text
		doc := excerpt.Document{Path: f.Path, Text: text}
		return side{data: text, complete: true, doc: doc}, nil
	}
	limit := int64(repo.MaxFileBytes)
	if f.IsRegular() && excerpt.HasBinaryName(f.Path) { // a sample is nearly always enough
		limit = repo.SampleBytes
	}
	data, err := a.repo.Read(ctx, f, limit)
	if err == repo.ErrTooLarge && limit < repo.MaxFileBytes && !excerpt.IsBinary(f.Path, data) {
		data, err = a.repo.Read(ctx, f, repo.MaxFileBytes)
	}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return side{}, failure
	}
	s := side{data: data, complete: err == nil}
	switch {
	case s.complete && f.Mode == repo.ModeLink:
		target := strings.ReplaceAll(data, "\n", `\n`)
		s.doc = excerpt.Document{Path: f.Path, Text: "Symbolic link to " + target + "\n"}
	case s.complete && f.Mode == repo.ModeSubmodule:
		s.doc = excerpt.Document{Path: f.Path, Text: "Subproject commit " + data + "\n"}
	default:
		s.doc, s.why = excerpt.DecodeRead(f.Path, data, err)
	}
	return s, nil
}
