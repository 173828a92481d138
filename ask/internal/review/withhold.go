package review

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// sideRules is what one side's attribute and ignore files say of the changed paths.
type sideRules struct {
	attributes map[string]repo.Attributes
	// ignored is filled in only for paths that appear or disappear.
	ignored     map[string]bool
	grokIgnored map[string]bool
}

func readRules(ctx context.Context, r *repo.Repo, v repo.Version, changes []repo.Change, grokIgnoreVersions ...repo.Version) (side sideRules, err error) {
	paths := slices.Collect(maps.Keys(pathsOf(changes)))
	if len(paths) == 0 {
		return side, nil
	}
	var addedOrRemoved []string
	for _, c := range changes {
		if c.Renamed() {
			addedOrRemoved = append(addedOrRemoved, c.Old.Path)
		} else if c.Old.Exists() != c.New.Exists() {
			addedOrRemoved = append(addedOrRemoved, c.Path)
		}
	}
	rules, err := r.Rules(ctx, v, paths)
	if err != nil {
		return side, err
	} else if side.attributes, err = rules.Attributes(ctx, paths); err != nil {
		return side, err
	}
	if side.ignored, err = rules.Ignored(ctx, addedOrRemoved); err != nil {
		return side, err
	}
	side.grokIgnored, err = excerpt.FindGrokIgnored(ctx, r, paths, grokIgnoreVersions...)
	return side, err
}

// secretInBase says whether a file is a secret by its name or by the base's rules.
func (a *assessor) secretInBase(f repo.File) excerpt.Code {
	switch {
	case a.base.grokIgnored[f.Path]:
		return excerpt.GrokIgnored
	case !f.Exists() || f.Mode == repo.ModeSubmodule:
	case secrets.IsCredential(f.Path):
		return excerpt.Credential
	case excerpt.Encrypts(a.base.attributes[f.Path].Filter):
		return excerpt.Encrypted
	}
	return ""
}

// withholdByRule says why a change must not be sent, if it must not.
// The rules of either side are obeyed. But where the change itself is what
// hides the file, the code is one that counts as missed.
func (a *assessor) withholdByRule(c repo.Change) excerpt.Code {
	was, is := a.secretInBase(c.Old), a.secretInBase(c.New)
	edited := c.Old.Object != c.New.Object
	switch {
	case c.Renamed() && was == "" && is != "":
		return excerpt.RenamedToSkipped
	case c.Renamed() && was == excerpt.GrokIgnored && is == "": // it is code now, even with no edit
		return excerpt.FromIgnored
	case c.Renamed() && was != "" && is == "" && edited:
		return excerpt.FromCredential
	case was != "" || is != "":
		return cmp.Or(is, was)
	case excerpt.Encrypts(a.current.attributes[c.Path].Filter), excerpt.Encrypts(a.current.attributes[c.Old.Path].Filter):
		return excerpt.NewlyEncrypted
	case a.current.grokIgnored[c.Path], a.current.grokIgnored[c.Old.Path]:
		return excerpt.NewlyGrokIgnored
	}
	// Untracking a file and ignoring it is how a secret is taken back out. While a
	// file stays tracked, git's ignore files do not apply to it.
	gone := c.Renamed() || c.Old.Exists() && !c.New.Exists()
	switch {
	case gone && a.base.ignored[c.Old.Path] && (!c.Renamed() || !edited):
		return excerpt.Ignored
	case c.Renamed() && (a.base.ignored[c.Old.Path] || a.current.ignored[c.Old.Path]):
		return excerpt.FromIgnored
	case gone && a.current.ignored[c.Old.Path]:
		return excerpt.NewlyIgnored
	case c.Old.Exists() || !a.base.ignored[c.Path]:
		return ""
	case c.Untracked && !secrets.IsSource(c.Path):
		return excerpt.Ignored
	case !a.current.ignored[c.Path]:
		return excerpt.NoLongerIgnored
	}
	return ""
}

// findWithheld judges every change, selected or not, since Grok may ask for any.
func (a *assessor) findWithheld(ctx context.Context, changes []repo.Change) {
	for _, c := range changes {
		if why := a.withholdByRule(c); why != "" {
			a.withheld[c.Path] = why
		}
	}
	a.followRemovedSecrets(ctx, changes)
}

// withheldPaths returns what later rounds must not read.
func (a *assessor) withheldPaths() map[string]excerpt.Code {
	paths := map[string]excerpt.Code{}
	for path, why := range a.withheld {
		paths[excerpt.ShowPath(path)] = why
	}
	return paths
}
