// Package workspace decides what Grok sees of a repository. Every byte passes
// one Gate, which withholds and masks secrets and records what it let through.
//
// It writes nothing in the repository, and runs no program that the repository
// configures.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

const maxGitOutput = 256 << 20

// probeSetting does nothing. Seeing it shows that git takes our settings.
const probeSetting = "filter.codex-grok-mcp.required"

// git runs commands in one directory.
type git struct {
	dir      string
	env      []string
	settings []string // keys and values that override the repository's own
}

func newGit(dir string, environ []string) git {
	// A stray GIT_DIR or the like would have another repository reviewed.
	harmless := []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CEILING_DIRECTORIES"}
	env := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "GIT_") && !slices.Contains(harmless, name) || strings.HasSuffix(name, "_API_KEY")
	})
	return git{
		dir: dir,
		// No index refresh is saved, and a partial clone fetches nothing.
		env:      append(env, "LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="),
		settings: []string{"core.fsmonitor", "false", "core.hooksPath", os.DevNull, probeSetting, "false"},
	}
}

func (g git) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = g.dir, time.Second
	// Unlike -c, these variables take any name that a filter can have.
	cmd.Env = append(slices.Clone(g.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(g.settings)/2))
	for i := 0; i < len(g.settings); i += 2 {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i/2, g.settings[i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i/2, g.settings[i+1]))
	}
	return cmd
}

// errNo is exit status 1, with which git says "there is none".
var errNo = model.Fail(model.CodeGitFailed, "git found nothing where something was expected. Check the repository with `git status`.")

// ErrNotRepository is a directory that no working tree holds.
var ErrNotRepository = model.Fail(model.CodeNotARepository, "That directory is not in a git repository's working tree. Give the path of one.")

// run returns a command's output. Git's own words can quote anything, so they
// are never passed on.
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
		err = model.Fail(model.CodeGitFailed, "git is not on PATH. Install it.")
	case said("not a git repository"):
		err = ErrNotRepository
	case said("must be run in a work tree"):
		err = model.Fail(model.CodeNotARepository, "That directory is git's own, or a bare repository. Give the path of a working tree.")
	case said("dubious ownership"):
		err = model.Fail(model.CodeGitFailed, "git does not trust this repository, which belongs to another user. See git's safe.directory setting.")
	case cmd.ProcessState.ExitCode() == 1:
		err = errNo
	default:
		err = model.Fail(model.CodeGitFailed, "`git "+args[0]+"` failed, or printed over 256 MiB. Check the repository with `git status` and `git fsck`.")
	}
	return stdout.text.String(), err
}

// line is run for output of one line.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	out, err := g.run(ctx, "", args...)
	return strings.TrimSuffix(out, "\n"), err
}

type cappedBuffer struct{ text bytes.Buffer }

func (b *cappedBuffer) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxGitOutput {
		return 0, bytes.ErrTooLarge
	}
	return b.text.Write(data)
}

// Root returns the top of the working tree that holds dir, or "" if none does.
func Root(ctx context.Context, dir string, environ []string) (string, error) {
	root, err := newGit(dir, environ).line(ctx, "rev-parse", "--show-toplevel")
	if err == ErrNotRepository {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// With core.worktree, a repository can claim any directory as its own.
	if _, err := os.Lstat(filepath.Join(root, ".git")); err != nil || !Within(root, dir) {
		return "", model.Fail(model.CodeNotARepository, "This repository's core.worktree setting names another directory. Unset it.")
	}
	return root, nil
}

// Within reports whether path is dir or lies under it. Neither holds a symlink.
func Within(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// disarm blanks every configured filter, which git would run on a changed file.
func (g *git) disarm(ctx context.Context) error {
	out, err := g.run(ctx, "", "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	if err != nil && err != errNo {
		return err
	}
	if !slices.Contains(fields(out), probeSetting) {
		return model.Fail(model.CodeGitFailed, "This git cannot be kept from running the repository's programs. Install git 2.31 or later.")
	}
	for _, key := range fields(out) {
		filter := key[:strings.LastIndexByte(key, '.')]
		g.settings = append(g.settings, filter+".clean", "", filter+".smudge", "", filter+".process", "", filter+".required", "false")
	}
	return nil
}

// useHookIndex honours GIT_INDEX_FILE if it is this repository's: in a hook,
// that is where `git commit -a` has put what it is about to commit.
func (g *git) useHookIndex(ctx context.Context, environ []string) {
	for _, entry := range environ {
		if index, ok := strings.CutPrefix(entry, "GIT_INDEX_FILE="); ok && filepath.IsAbs(index) {
			own, _ := g.line(ctx, "rev-parse", "--absolute-git-dir")
			if dir, err := filepath.EvalSymlinks(filepath.Dir(index)); err == nil && dir == own {
				g.env = append(g.env, entry)
			}
		}
	}
}
