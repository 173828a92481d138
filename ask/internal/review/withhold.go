package review

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// This file decides which changed files must not be sent.
//
// A rule on either side of the change is enough to withhold a file. The reason then
// says whether the file is skipped or missed. It is skipped only if its name or the
// base already withheld it. If the change itself hides the file, or moves a secret into
// an ordinary file, it is missed, so that hiding code cannot earn an approval.

// sideRules is what one side's attribute and ignore files say of the changed paths.
type sideRules struct {
	attributes map[string]repo.Attributes
	// ignored is filled in only for paths that appear or disappear.
	ignored     map[string]bool
	grokIgnored map[string]bool
}

// readRules reads the rules of version v for the changed paths. The .grokignore files
// are taken from grokIgnoreVersions.
func readRules(
	ctx context.Context, r *repo.Repo, v repo.Version, changes []repo.Change,
	grokIgnoreVersions ...repo.Version,
) (side sideRules, err error) {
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

// secretInBase returns the reason why a file is secret by its name or by the base's
// rules, or "" if it is not.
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

// withholdByRule returns the reason why a change must not be sent, or "".
func (a *assessor) withholdByRule(c repo.Change) excerpt.Code {
	was, is := a.secretInBase(c.Old), a.secretInBase(c.New)
	edited := c.Old.Object != c.New.Object
	switch {
	case c.Renamed() && was == "" && is != "":
		return excerpt.RenamedToSkipped
	case c.Renamed() && was == excerpt.GrokIgnored && is == "": // even with no edit
		return excerpt.FromIgnored
	case c.Renamed() && was != "" && is == "" && edited:
		return excerpt.FromCredential
	case was != "" || is != "":
		return cmp.Or(is, was)
	case excerpt.Encrypts(a.current.attributes[c.Path].Filter),
		excerpt.Encrypts(a.current.attributes[c.Old.Path].Filter):
		return excerpt.NewlyEncrypted
	case a.current.grokIgnored[c.Path], a.current.grokIgnored[c.Old.Path]:
		return excerpt.NewlyGrokIgnored
	}
	// Git's ignore files do not apply to a file that stays tracked, so they count only
	// when a path appears or goes. Untracking and ignoring a file is how people
	// withdraw a secret.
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

// findWithheld fills in a.withheld. It covers unselected changes too, since Grok may
// ask for any file in a later round.
func (a *assessor) findWithheld(ctx context.Context, changes []repo.Change) {
	for _, c := range changes {
		if why := a.withholdByRule(c); why != "" {
			a.withheld[c.Path] = why
		}
	}
	a.followRemovedSecrets(ctx, changes)
}

// withheldPaths returns the paths that later rounds must not read, with the reasons.
func (a *assessor) withheldPaths() map[string]excerpt.Code {
	paths := map[string]excerpt.Code{}
	for path, why := range a.withheld {
		paths[excerpt.ShowPath(path)] = why
	}
	return paths
}

// Limits on the search for a withheld file that has moved, for one file and in total. A
// file past them is recognised only by its base name.
const maxFollowedFile, maxFollowedBytes = 4 << 20, 16 << 20

// A removedSecret is a withheld file that the change deletes.
type removedSecret struct {
	text string
	// why is the reason to withhold a file that is made from it.
	why excerpt.Code
}

// A secretLine is one line of a removedSecret.
type secretLine struct {
	*removedSecret
	length int
}

// followRemovedSecrets withholds each file that gains most of the text of a deleted
// secret: a credential file, or one that .grokignore names.
//
// Git need not report such a move as a rename, since it may be unstaged or go into a
// larger file. So the deleted secrets are indexed by line, and each changed file's new
// lines are looked up in that index. A new file that is an exact copy of a credential
// file is skipped as one. Any other match counts as missed.
func (a *assessor) followRemovedSecrets(ctx context.Context, changes []repo.Change) {
	secretLines := map[string][]secretLine{} // by the line's trimmed text
	unread := map[string]excerpt.Code{}      // secrets that could not be read, by base name
	room := maxFollowedBytes
	for _, c := range changes {
		why := excerpt.FromIgnored
		if secrets.IsCredential(c.Old.Path) {
			why = excerpt.FromCredential
		} else if !a.base.grokIgnored[c.Old.Path] && !a.current.grokIgnored[c.Old.Path] {
			continue
		}
		if c.New.Exists() || !c.Old.IsRegular() {
			continue
		}
		text, err := a.repo.Read(ctx, c.Old, int64(min(maxFollowedFile, room)))
		if err != nil {
			unread[path.Base(c.Old.Path)] = why
		} else if strings.TrimSpace(text) != "" {
			secret := &removedSecret{text, why}
			for line := range strings.Lines(text) {
				key := strings.TrimSpace(line)
				secretLines[key] = append(secretLines[key], secretLine{secret, len(line)})
			}
			room -= len(text)
		}
	}
	for _, c := range changes {
		if len(secretLines)+len(unread) == 0 || ctx.Err() != nil {
			return
		} else if !c.New.IsRegular() || a.withheld[c.Path] != "" {
			continue
		}
		before, _ := a.repo.Read(ctx, c.Old, maxFollowedFile)
		after, _ := a.repo.Read(ctx, c.New, maxFollowedFile)
		source := mostlyGained(before, after, secretLines)
		isNewCopy := source != nil && source.text == after && !c.Old.Exists()
		switch {
		case isNewCopy && source.why == excerpt.FromCredential:
			a.withheld[c.Path] = excerpt.Credential
		case source != nil:
			a.withheld[c.Path] = source.why
		case !c.Old.Exists() && unread[path.Base(c.Path)] != "":
			a.withheld[c.Path] = unread[path.Base(c.Path)]
		}
	}
}

// mostlyGained returns a secret that has over half of its bytes in the lines that a
// file gained between before and after, or nil. Git finds renames in much the same way.
func mostlyGained(
	before, after string, secretLines map[string][]secretLine,
) (found *removedSecret) {
	gained := map[string]bool{}
	for line := range strings.Lines(after) {
		gained[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(before) {
		delete(gained, strings.TrimSpace(line))
	}
	shared := map[*removedSecret]int{}
	for line := range gained {
		for _, held := range secretLines[line] {
			shared[held.removedSecret] += held.length
		}
	}
	for secret, bytes := range shared {
		if 2*bytes > len(secret.text) && (found == nil || secret.text == after) {
			found = secret
		}
	}
	return found
}
