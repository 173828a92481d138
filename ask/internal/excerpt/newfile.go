package excerpt

import (
	"context"
	"path"

	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

// RefuseNew says why a file would be kept from Grok if it were created in the
// repository, or "" if it would not. It does not look whether the file exists.
func (f *Files) RefuseNew(ctx context.Context, name string) Code {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		switch f.listed[dir].Mode {
		case repo.ModeLink:
			return Link
		case repo.ModeSubmodule:
			return Submodule
		}
	}
	switch {
	case secrets.IsCredential(name):
		return Credential
	case f.source.Withheld[ShowPath(name)] != "":
		return f.source.Withheld[ShowPath(name)]
	case repo.MatchesAny(f.source.Excluded, name):
		return Excluded
	case f.listed[name].SkipWorktree, f.listed[name].AssumeUnchanged:
		return Ignored
	case f.IsGrokIgnored(ctx, []string{name}):
		return GrokIgnored
	}
	return f.refuseByGitRules(ctx, []string{name})
}

// refuseByGitRules judges one path by the ignore and attribute files on disk.
func (f *Files) refuseByGitRules(ctx context.Context, one []string) Code {
	rules, err := f.repo.Rules(ctx, repo.Version{Kind: repo.OnDisk}, one)
	if err != nil {
		return Unreadable
	}
	if ignored, err := rules.Ignored(ctx, one); err != nil || len(ignored) > 0 {
		return Ignored
	}
	attributes, err := rules.Attributes(ctx, one)
	if err != nil {
		return Unreadable
	} else if Encrypts(attributes[one[0]].Filter) {
		return Encrypted
	}
	return ""
}
