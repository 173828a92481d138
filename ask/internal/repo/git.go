package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const maxGitOutput = 256 << 20

// probeSetting has no effect. Reading it back shows that git takes our settings.
const probeSetting = "filter.codex-grok-mcp.required"

// git runs commands in one directory.
type git struct {
	dir      string
	env      []string
	settings []string // keys and values that override the repository's own
}

func newGit(dir string, host Host) git {
	// A stray GIT_DIR or the like would have another repository reviewed.
	harmless := []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"}
	env := slices.DeleteFunc(slices.Clone(host.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(harmless, name) || strings.HasSuffix(name, "_API_KEY")
	})
	return git{
		dir: dir,
		// No index refresh is saved, and a partial clone fetches nothing.
		env:      append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="),
		settings: append(safeDirectories(host), "core.fsmonitor", "false", "core.hooksPath", os.DevNull, probeSetting, "false"),
	}
}

// safeDirectories returns the safe.directory entries of GIT_CONFIG_COUNT, which
// is how containers mark a mounted checkout as trusted. No other key is taken
// from there.
func safeDirectories(host Host) (settings []string) {
	count, _ := strconv.Atoi(host.getenv("GIT_CONFIG_COUNT"))
	for i := range min(count, len(host.Environ)) {
		if key := host.getenv(fmt.Sprint("GIT_CONFIG_KEY_", i)); strings.EqualFold(key, "safe.directory") {
			settings = append(settings, key, host.getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i)))
		}
	}
	return settings
}

// with returns a git that has more NAME=VALUE variables.
func (g git) with(variables ...string) git {
	g.env = slices.Concat(g.env, variables)
	return g
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = g.dir, time.Second
	// Unlike -c, these variables take any name that a filter can have.
	cmd.Env = append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)/2))
	for i := range len(g.settings) / 2 {
		key, value := g.settings[2*i], g.settings[2*i+1]
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return cmd
}

// errNone is exit status 1, with which git says "there is none".
var errNone = model.Fail(model.CodeGitFailed, "git found nothing where something was expected. Check the repository with `git status`.")

var (
	errNoGit     = model.Fail(model.CodeGitFailed, "git is not on PATH. Install it.")
	errAppleStub = model.Fail(model.CodeGitFailed, "git is only Apple's stub: the developer tools are missing. Run `xcode-select --install`.")
)

// isAppleStub knows /usr/bin/git on a Mac without the developer tools. It exits
// with 1, which would otherwise be read as errNone.
func isAppleStub(stderr string) bool {
	return strings.HasPrefix(stderr, "xcrun: error") || strings.HasPrefix(stderr, "xcode-select: ")
}

// ErrNotRepository is a directory that no working tree holds.
var ErrNotRepository = model.Fail(model.CodeNotARepository, "That directory is not in a git repository's working tree. Give the path of one.")

// run returns a command's output. Git's error text can quote anything, so it is
// never passed on.
func (g git) run(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout, stderr cappedBuffer
	cmd := g.command(ctx, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	said := func(phrase string) bool { return strings.Contains(stderr.text.String(), phrase) }
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = model.InterruptedEarly(ctx)
	case errors.Is(err, exec.ErrNotFound):
		err = errNoGit
	case isAppleStub(stderr.text.String()):
		err = errAppleStub
	case said("not a git repository"):
		err = ErrNotRepository
	case said("must be run in a work tree"):
		err = model.Fail(model.CodeNotARepository, "That directory is git's own, or a bare repository. Give the path of a working tree.")
	case said("dubious ownership"):
		err = model.Fail(model.CodeGitFailed, "git does not trust this repository, which belongs to another user. See git's safe.directory setting.")
	case cmd.ProcessState.ExitCode() == 1:
		err = errNone
	default:
		err = model.Fail(model.CodeGitFailed, "`git "+args[0]+"` failed, or printed over 256 MiB. Check the repository with `git status` and `git fsck`.")
	}
	return stdout.text.String(), err
}

// line is run with no input, and without the output's last newline.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

type cappedBuffer struct{ text strings.Builder }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxGitOutput {
		return 0, bytes.ErrTooLarge
	}
	b.text.Grow(len(data)) // which doubles, where Write would grow by a quarter
	return b.text.Write(data)
}

// fields splits output that was asked for with -z.
func fields(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}

// ShellWord quotes a name, if it needs that, for a command that a message suggests.
func ShellWord(name string) string {
	plain := func(r rune) bool {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("+-./:_", r)
	}
	if name != "" && strings.TrimFunc(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
