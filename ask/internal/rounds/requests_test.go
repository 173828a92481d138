package rounds

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/ask/internal/excerpt"
	"codex-grok-mcp/ask/internal/repo"
	"codex-grok-mcp/ask/internal/secrets"
)

const (
	keyBegin = "-----BEGIN RSA PRIVATE" + " KEY-----"
	keyEnd   = "-----END RSA PRIVATE" + " KEY-----"
)

func noise(length int) string { return strings.Repeat("a1B2", length)[:length] }

// A sandbox is a repository, and a home beside it.
type sandbox struct {
	*testing.T
	root string
	env  []string
}

func newSandbox(t *testing.T) sandbox {
	t.Parallel()
	home, err := filepath.EvalSymlinks(t.TempDir())
	s := sandbox{t, filepath.Join(home, "repo"), []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}}
	s.must(err)
	s.write(".gitignore", "ignored*\n")
	s.git("init", "--initial-branch=main")
	return s
}

func (s sandbox) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s sandbox) write(name, text string) {
	s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.root, name)), 0o700))
	s.must(os.WriteFile(filepath.Join(s.root, name), []byte(text), 0o600))
}

func (s sandbox) git(args ...string) {
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = s.root, s.env
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("git %s: %s", args, out)
	}
}

func (s sandbox) commit() {
	s.git("add", "--all")
	s.git("commit", "--message=Change")
}

func (s sandbox) open(kind string) *excerpt.Files {
	source := excerpt.Source{Root: repo.Name(s.root), Version: repo.Version{Kind: kind, Commit: "HEAD"}}
	files, err := excerpt.OpenFiles(s.Context(), source, repo.Host{Environ: s.env, TempDir: s.TempDir()})
	s.must(err)
	s.Cleanup(files.Close)
	return files
}

// serve returns the answers to requests, from files listed afresh as in a new round.
func (s sandbox) serve(kind string, requests ...request) string {
	g := excerpt.NewGate(nil, excerpt.Manifest{})
	serve(s.Context(), g, s.open(kind), requests)
	return g.Text()
}

var sourceKinds = []string{repo.OnDisk, repo.InIndex, repo.InCommit}

func TestServeReadsItsOwnSource(t *testing.T) {
	s := newSandbox(t)
	s.write("dir/a.txt", "first\nversion commit\n")
	s.commit()
	s.write("dir/a.txt", "first\nversion index\n")
	s.git("add", ".")
	s.write("dir/a.txt", "first\nversion disk\n")
	for _, kind := range sourceKinds {
		got := s.serve(kind, request{kind: "read", path: "./dir/a.txt", startLine: 2}, request{kind: "search", query: "VERSION"}, request{kind: "list", path: "dir/"})
		if strings.Count(got, "2| version "+kind+"\n") != 2 || strings.Contains(got, "first") || !strings.Contains(got, `> "a.txt"`) {
			t.Errorf("%s:\n%s", kind, got)
		}
	}
}

func TestServeRefusesWhatIsOutOfBounds(t *testing.T) {
	s := newSandbox(t)
	for _, name := range []string{".env", "ignored.txt", "ignored/a", ".git/note", "../outside/a", "vault/a"} {
		s.write(name, "canary\n")
	}
	s.write(".gitattributes", "vault/* filter=git-crypt\n")
	s.write("swapped/a", "harmless\n")
	for link, target := range map[string]string{"to-env": ".env", "to-ignored": "ignored.txt", "to-file": "../outside/a", "to-dir": "../outside"} {
		s.must(os.Symlink(target, filepath.Join(s.root, link)))
	}
	s.commit()
	s.must(os.RemoveAll(filepath.Join(s.root, "swapped")))
	s.must(os.Symlink("../outside", filepath.Join(s.root, "swapped")))
	s.write("nested/a", "canary\n")
	s.git("init", "nested")

	paths := strings.Fields(".env .ENV ignored.txt ignored ignored/a .git .git/note .. ../outside/a x/../../outside/a vault/a to-env to-ignored to-file to-dir to-dir/a nested/a HEAD:.env :.env *")
	for _, kind := range sourceKinds {
		files := s.open(kind)
		for _, path := range append(paths, filepath.Join(s.root, "../outside/a")) {
			g := excerpt.NewGate(nil, excerpt.Manifest{})
			serve(t.Context(), g, files, []request{{kind: "read", path: path}, {kind: "search", path: path, query: "c"}, {kind: "list", path: path}})
			if text := g.Text(); !strings.HasPrefix(text, "=== refused: read") || strings.Contains(text, "=== file") || strings.Contains(text, `> "a"`) {
				t.Errorf("%s, %s:\n%s", kind, path, g.Text())
			}
		}
		got := s.serve(kind, request{kind: "read", path: "swapped/a"}, request{kind: "search", path: ".", query: "canar"}, request{kind: "list", path: "."})
		if strings.Contains(got, "canary") || strings.Contains(got, "ignored.txt") || !strings.Contains(got, "=== 0 lines match") {
			t.Errorf("%s:\n%s", kind, got)
		}
	}
}

func TestSearchCannotConfirmASecret(t *testing.T) {
	s := newSandbox(t)
	answers := func(secret string) string {
		s.write("a.txt", "id = ghp_"+secret+"\n"+keyBegin+"\n"+secret+"\n"+keyEnd+"\n")
		var guesses []request
		for _, guess := range []string{"ghp_mask", "id = ghp_m", "mask", secrets.Masked, noise(40)[:9], "id = "} {
			guesses = append(guesses, request{kind: "search", path: "a.txt", query: guess})
		}
		return s.serve(repo.OnDisk, guesses...)
	}
	if right, wrong := answers("mask"+noise(40)), answers("zzzz"+noise(41)); right != wrong || !strings.Contains(right, "1| id = [masked]") {
		t.Errorf("right guesses:\n%s\nwrong guesses:\n%s", right, wrong)
	}
}

func TestRequestsStayWithinTheLimit(t *testing.T) {
	s := newSandbox(t)
	s.write("big.txt", strings.Repeat("a line of text\n", 50_000))
	files, g := s.open(repo.OnDisk), excerpt.NewGate(nil, excerpt.Manifest{})
	for round := range 6 {
		var requests []request
		for i := range maxRequests / 2 {
			requests = append(requests, request{kind: "read", path: "big.txt", startLine: round * i}, request{kind: "read", path: fmt.Sprint(i, strings.Repeat("\x01", 300))})
		}
		serve(t.Context(), g, files, requests)
	}
	if size := len(g.Text()); size > excerpt.MaxText || !g.Full() {
		t.Errorf("%d bytes, full = %v", size, g.Full())
	}
}
