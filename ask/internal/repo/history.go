package repo

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Commit returns the id of the commit that a revision names, or "" if it names none.
func (r *Repo) Commit(ctx context.Context, revision string) (string, error) {
	// Resolve in two steps, since ^{commit} after ":/fix" would join the search text.
	object, err := r.git.line(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", revision)
	if err == nil && !strings.HasPrefix(object, "^") {
		commit, err := r.git.line(ctx, "rev-parse", "--quiet", "--verify", object+"^{commit}")
		if err == nil {
			return commit, nil
		}
	}
	if ctx.Err() != nil {
		return "", err
	}
	return "", nil
}

// Head returns the checked-out commit, or "" before a branch's first commit.
func (r *Repo) Head(ctx context.Context) (string, error) {
	head, err := r.git.line(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	if err == errNotFound {
		return "", nil
	}
	return head, err
}

// HeadOrEmpty returns the checked-out commit, or the empty tree if there is none yet.
func (r *Repo) HeadOrEmpty(ctx context.Context) (string, error) {
	if head, err := r.Head(ctx); head != "" || err != nil {
		return head, err
	}
	return r.EmptyTree(ctx)
}

// Branch returns the local branch that a revision such as HEAD stands for, or "".
func (r *Repo) Branch(ctx context.Context, revision string) string {
	args := []string{
		"rev-parse", "--quiet", "--verify", "--symbolic-full-name", "--end-of-options", revision,
	}
	if revision == "HEAD" { // rev-parse would fail before the first commit
		args = []string{"symbolic-ref", "--quiet", "HEAD"}
	}
	ref, _ := r.git.line(ctx, args...)
	if name, ok := strings.CutPrefix(ref, localRefs); ok {
		return name
	}
	return ""
}

// Parents returns the parents that a commit object records. At the edge of a shallow
// clone, where git's other commands show no parents, it returns ids that the clone
// lacks.
func (r *Repo) Parents(ctx context.Context, commit string) (parents []string, err error) {
	out, err := r.git.run(ctx, "", "cat-file", "commit", commit)
	header, _, _ := strings.Cut(out, "\n\n")
	for line := range strings.SplitSeq(header, "\n") {
		if parent, ok := strings.CutPrefix(line, "parent "); ok {
			parents = append(parents, parent)
		}
	}
	return parents, err
}

// mergeBase returns the merge base of other and tips, or "" if there is none.
func (r *Repo) mergeBase(ctx context.Context, other string, tips []string) (string, error) {
	fork, err := r.git.line(ctx, append([]string{"merge-base", other}, tips...)...)
	if err == errNotFound {
		return "", nil
	}
	return fork, err
}

// CountSince counts the commits of tips that fork lacks.
func (r *Repo) CountSince(ctx context.Context, fork string, tips ...string) (int, error) {
	args := slices.Concat([]string{"rev-list", "--count", "^" + fork}, tips, []string{"--"})
	out, err := r.git.line(ctx, args...)
	count, _ := strconv.Atoi(out)
	return count, err
}

// Messages returns at most limit commit messages, newest first. selection holds
// arguments for rev-list, which is used because a setting can make git log run gpg.
func (r *Repo) Messages(
	ctx context.Context, limit int, selection ...string,
) (messages []string, err error) {
	args := []string{
		"rev-list", "--max-count=" + strconv.Itoa(limit), "--encoding=UTF-8", "--format=%B%x00",
	}
	out, err := r.git.run(ctx, "", slices.Concat(args, selection, []string{"--"})...)
	for _, entry := range splitNUL(out) {
		_, message, _ := strings.Cut(strings.TrimPrefix(entry, "\n"), "\n") // after "commit ID"
		messages = append(messages, message)
	}
	return messages, err
}

// ForkPoint returns the last commit that a and b share. It returns "" if there is none,
// or if a is not the id of a commit in this clone.
func (r *Repo) ForkPoint(ctx context.Context, a, b string) string {
	if !isObjectID(a) {
		return ""
	}
	fork, _ := r.mergeBase(ctx, a, []string{b})
	return fork
}

// IsAncestor reports whether commit a is b or an ancestor of b.
func (r *Repo) IsAncestor(ctx context.Context, a, b string) bool {
	return a == b || a != "" && r.ForkPoint(ctx, a, b) == a
}
