package repo

import (
	"context"
	"fmt"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// errOldGit is a git from before GIT_CONFIG_COUNT, which carries our settings.
var errOldGit = model.Fail(model.CodeGitFailed, "This git cannot be kept from running the repository's programs. Install git 2.31 or later.")

// GitVersion returns git's version, if it gives one, and fails unless reviews can use it.
func GitVersion(ctx context.Context, host Host) (string, error) {
	out, err := newGit("/", host).line(ctx, "--version")
	if err == errNoGit || err == errAppleStub {
		return "", err
	}
	var major, minor int
	if _, unread := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil || unread != nil {
		return "", model.Fail(model.CodeGitFailed, "The program named git does not answer --version as git does. Check PATH.")
	}
	version := model.Word(strings.Fields(out)[2])
	if major < 2 || major == 2 && minor < 31 {
		return version, errOldGit
	}
	return version, nil
}
