package bench

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
)

// A question is what a resolver is given, in a checkout of the change's last commit.
type question struct {
	// Files are all those in the resolver's language.
	Files []string `json:"files"`
	// Added has the numbers of the lines that the change adds, by path.
	Added map[string][]int `json:"added"`
}

// A place is a line of a file. Last is set for a function, and is its last line.
type place struct {
	Path       string
	Line, Last int
}

// facts are a resolver's answer.
type facts struct {
	// Definitions has, for each name on an added line, where it is declared, if
	// that is in the repository and outside any function. Overloads give several places.
	Definitions [][]place
	// Enclosing are the functions that have an added line.
	Enclosing []place
	// Callers has the calls of each of those functions.
	Callers [][]place
}

// A resolver knows the files with certain endings.
type resolver struct {
	endings []string
	// source is its own code. An edit there outdates its cached answers.
	source string
	ask    func(b *testing.B, dir string, q question) facts
}

var resolvers = []resolver{
	{[]string{".go"}, "context_gotypes_test.go", askGoTypes},
	{strings.Fields(".ts .tsx .mts .cts .js .jsx .mjs .cjs"), "resolvers/resolve.js", askScript("node", "resolvers/resolve.js")},
	{[]string{".py"}, "resolvers/resolve.py", askScript("../../.tools/python/bin/python", "resolvers/resolve.py")},
}

func (r resolver) knows(file string) bool { return slices.Contains(r.endings, path.Ext(file)) }

func isResolvable(file string) bool {
	return slices.ContainsFunc(resolvers, func(r resolver) bool { return r.knows(file) })
}

func askScript(interpreter, script string) func(*testing.B, string, question) facts {
	return func(b *testing.B, dir string, q question) (f facts) {
		here, err := os.Getwd()
		harness.Must(b, err)
		cmd := exec.CommandContext(b.Context(), interpreter, filepath.Join(here, script))
		if strings.Contains(interpreter, "/") {
			cmd.Path = filepath.Join(here, interpreter)
			cmd.Args[0] = cmd.Path
		}
		input, _ := json.Marshal(q) // plain values
		cmd.Dir, cmd.Stdin = dir, bytes.NewReader(input)
		if out := harness.Run(b, cmd); out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &f) != nil {
			b.Fatalf("%s: %.2000s", script, out.Stderr)
		}
		return f
	}
}

// factsOf asks the resolver of each language that a change adds lines in.
func (h history) factsOf(c change, added map[string][]int) (all facts) {
	for _, r := range resolvers {
		if !slices.ContainsFunc(c.files, r.knows) {
			continue
		}
		source, err := os.ReadFile(r.source)
		harness.Must(h.b, err)
		f := cached(h.b, c.base+c.head+string(source), func() facts {
			h.checkOut(c.head)
			files := slices.DeleteFunc(h.lines("ls-files"), func(file string) bool { return !r.knows(file) })
			return r.ask(h.b, h.dir, question{files, added})
		})
		all.Definitions = append(all.Definitions, f.Definitions...)
		all.Enclosing = append(all.Enclosing, f.Enclosing...)
		all.Callers = append(all.Callers, f.Callers...)
	}
	return all
}

// cached keeps a result in the user's cache directory, since a resolver takes
// seconds for each commit.
func cached[T any](b *testing.B, key string, compute func() T) (result T) {
	dir, err := os.UserCacheDir()
	harness.Must(b, err)
	file := filepath.Join(dir, "codex-grok-mcp-bench", fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
	if data, err := os.ReadFile(file); err == nil && json.Unmarshal(data, &result) == nil {
		return result
	}
	result = compute()
	data, _ := json.Marshal(result) // plain values
	harness.Must(b, os.MkdirAll(filepath.Dir(file), 0o700))
	harness.Must(b, os.WriteFile(file, data, 0o600))
	return result
}
