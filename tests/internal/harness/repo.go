package harness

import (
	"path/filepath"
	"strings"
)

// A Repo is a real git repository inside a Home.
type Repo struct {
	Dir string // the top directory

	home *Home
	name string
}

// NewRepo makes a repository on the branch main, with no commits. Commands
// start in the one named "work".
func (h *Home) NewRepo(name string) *Repo {
	h.t.Helper()
	r := &Repo{Dir: h.Path(name), home: h, name: name}
	if out := Run(h.t, h.Command("git", "init", "--quiet", "--template=", "--initial-branch=main", r.Dir)); out.Code != 0 {
		h.t.Fatalf("git init: %s", out.Stderr)
	}
	return r
}

// Path returns the absolute path of a name inside the repository.
func (r *Repo) Path(name string) string { return filepath.Join(r.Dir, name) }

// Write writes a file, and any directories above it.
func (r *Repo) Write(name, content string) {
	r.home.t.Helper()
	r.home.WriteFile(filepath.Join(r.name, name), content)
}

// Commit commits everything that is not ignored.
func (r *Repo) Commit() {
	r.home.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message=Change")
}

// Git runs a git command that must succeed, and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.home.t.Helper()
	out := r.TryGit(args...)
	if out.Code != 0 {
		r.home.t.Fatalf("git %s: %s%s", strings.Join(args, " "), out.Stdout, out.Stderr)
	}
	return strings.TrimSpace(out.Stdout)
}

// TryGit runs a git command that may fail. It leaves no maintenance running.
func (r *Repo) TryGit(args ...string) Outcome {
	r.home.t.Helper()
	cmd := r.home.Command("git", append([]string{
		"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Env, "GIT_CONFIG_NOSYSTEM=1")
	return Run(r.home.t, cmd)
}
