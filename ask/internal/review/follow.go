package review

import (
	"context"
	"path"
	"strings"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// Bounds on the search for a withheld file that has moved. One that is past them
// is followed by its name alone.
const maxFollowedFile, maxFollowedBytes = 4 << 20, 16 << 20

// A removedSecret is a withheld file that the change deletes.
type removedSecret struct {
	text string
	// why is the reason to withhold a file that is made from it.
	why excerpt.Code
}

type secretLine struct {
	*removedSecret
	length int
}

// followRemovedSecrets withholds the files that gain most of a deleted credential
// file, or of one that .grokignore names. No rename need show such a move: it may
// be unstaged, or into a larger file.
func (a *assessor) followRemovedSecrets(ctx context.Context, changes []repo.Change) {
	holders, unread, room := map[string][]secretLine{}, map[string]excerpt.Code{}, maxFollowedBytes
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
				holders[strings.TrimSpace(line)] = append(holders[strings.TrimSpace(line)], secretLine{secret, len(line)})
			}
			room -= len(text)
		}
	}
	for _, c := range changes {
		if len(holders)+len(unread) == 0 || ctx.Err() != nil || !c.New.IsRegular() || a.withheld[c.Path] != "" {
			continue
		}
		before, _ := a.repo.Read(ctx, c.Old, maxFollowedFile)
		after, _ := a.repo.Read(ctx, c.New, maxFollowedFile)
		switch source := mostlyGained(before, after, holders); {
		case source != nil && source.why == excerpt.FromCredential && source.text == after && !c.Old.Exists():
			a.withheld[c.Path] = excerpt.Credential
		case source != nil:
			a.withheld[c.Path] = source.why
		case !c.Old.Exists() && unread[path.Base(c.Path)] != "":
			a.withheld[c.Path] = unread[path.Base(c.Path)]
		}
	}
}

// mostlyGained returns a secret of which over half is in lines that after has and
// before has not, which is about how git finds a rename. holders has the secrets'
// lines by their text.
func mostlyGained(before, after string, holders map[string][]secretLine) (found *removedSecret) {
	gained := map[string]bool{}
	for line := range strings.Lines(after) {
		gained[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(before) {
		delete(gained, strings.TrimSpace(line))
	}
	shared := map[*removedSecret]int{}
	for line := range gained {
		for _, held := range holders[line] {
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
