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

// probeSetting is a setting with no effect. Open reads it back, to confirm that git
// obeys the settings that are passed in the environment.
const probeSetting = "filter.codex-grok-mcp.required"

// git runs commands in one directory.
type git struct {
	dir      string
	env      []string
	settings []string // keys and values that override the repository's own
}

// newGit returns a git for dir that runs no hook or monitor, writes no index, fetches
// nothing, and is given no API key.
func newGit(dir string, host Host) git {
	// Most GIT_ variables are dropped: a stray GIT_DIR would select another repository.
	harmless := []string{
		"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES",
	}
	env := slices.DeleteFunc(slices.Clone(host.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		redirectsGit := strings.HasPrefix(name, "GIT_") && !slices.Contains(harmless, name)
		return redirectsGit || strings.HasSuffix(name, "_API_KEY")
	})
	env = append(env,
		"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=")
	settings := append(safeDirectories(host),
		"core.fsmonitor", "false",
		"core.hooksPath", os.DevNull,
		probeSetting, "false")
	return git{dir: dir, env: env, settings: settings}
}

// safeDirectories returns the safe.directory entries of GIT_CONFIG_COUNT, which
// is how containers mark a mounted checkout as trusted. No other key is taken
// from there.
func safeDirectories(host Host) (settings []string) {
	count, _ := strconv.Atoi(host.getenv("GIT_CONFIG_COUNT"))
	for i := range min(count, len(host.Environ)) {
		key := host.getenv(fmt.Sprint("GIT_CONFIG_KEY_", i))
		if strings.EqualFold(key, "safe.directory") {
			settings = append(settings, key, host.getenv(fmt.Sprint("GIT_CONFIG_VALUE_", i)))
		}
	}
	return settings
}

// with returns a copy of g with more NAME=VALUE variables in its environment.
func (g git) with(variables ...string) git {
	g.env = slices.Concat(g.env, variables)
	return g
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = g.dir, time.Second
	// Settings go in the environment, because -c cannot express every filter's name.
	cmd.Env = append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)/2))
	for i := range len(g.settings) / 2 {
		key, value := g.settings[2*i], g.settings[2*i+1]
		cmd.Env = append(cmd.Env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, key),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, value))
	}
	return cmd
}

// errNotFound stands for exit status 1, which git uses for "not found".
var errNotFound = model.Fail(model.CodeGitFailed,
	"git found nothing where something was expected. Check the repository with `git status`.")

var (
	errNoGit     = model.Fail(model.CodeGitFailed, "git is not on PATH. Install it.")
	errAppleStub = model.Fail(model.CodeGitFailed,
		"git is only Apple's stub: the developer tools are missing. Run `xcode-select --install`.")
)

// isAppleStub recognises the output of /usr/bin/git on a Mac without the developer
// tools. That stub exits with 1, which would otherwise be read as errNotFound.
func isAppleStub(stderr string) bool {
	return strings.HasPrefix(stderr, "xcrun: error") || strings.HasPrefix(stderr, "xcode-select: ")
}

// ErrNotRepository is the error for a directory outside any working tree.
var ErrNotRepository = model.Fail(model.CodeNotARepository,
	"That directory is not in a git repository's working tree. Give the path of one.")

// run runs git and returns its output. Git's error text can quote any file, so it is
// only matched against known phrases and never passed on.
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
		err = model.Fail(model.CodeNotARepository,
			"That directory is git's own, or a bare repository. Give the path of a working tree.")
	case said("dubious ownership"):
		err = model.Fail(model.CodeGitFailed,
			"git does not trust this repository, which belongs to another user. "+
				"See git's safe.directory setting.")
	case cmd.ProcessState.ExitCode() == 1:
		err = errNotFound
	default:
		err = model.Fail(model.CodeGitFailed, "`git "+args[0]+"` failed, "+
			"or printed over 256 MiB. Check the repository with `git status` and `git fsck`.")
	}
	return stdout.text.String(), err
}

// line runs git with no input, and returns its output without the final newline.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// A cappedBuffer collects output, and fails once that passes maxGitOutput.
type cappedBuffer struct{ text strings.Builder }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxGitOutput {
		return 0, bytes.ErrTooLarge
	}
	b.text.Grow(len(data)) // Grow doubles the capacity; Write would add only a quarter
	return b.text.Write(data)
}

// splitNUL splits the NUL-terminated output that git's -z option gives.
func splitNUL(out string) []string {
	all := strings.Split(out, "\x00")
	return all[:len(all)-1]
}

// ShellWord quotes name, if necessary, for a shell command that a message suggests.
func ShellWord(name string) string {
	plain := func(r rune) bool {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' ||
			strings.ContainsRune("+-./:_", r)
	}
	if name != "" && strings.TrimFunc(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// errOldGit is the error for a git without GIT_CONFIG_COUNT, the variable that carries
// this package's settings.
var errOldGit = model.Fail(model.CodeGitFailed,
	"This git cannot be kept from running the repository's programs. Install git 2.31 or later.")

// GitVersion returns git's version number, and an error if git is missing or too old. A
// git that is too old gives both.
func GitVersion(ctx context.Context, host Host) (string, error) {
	out, err := newGit("/", host).line(ctx, "--version")
	if err == errNoGit || err == errAppleStub {
		return "", err
	}
	var major, minor int
	_, errScan := fmt.Sscanf(out, "git version %d.%d", &major, &minor)
	if err != nil || errScan != nil {
		return "", model.Fail(model.CodeGitFailed,
			"The program named git does not answer --version as git does. Check PATH.")
	}
	version := model.Word(strings.Fields(out)[2])
	if major < 2 || major == 2 && minor < 31 {
		return version, errOldGit
	}
	return version, nil
}
