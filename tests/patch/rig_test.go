package patch

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func replacing(path, old, new string) harness.Object {
	return harness.Object{"path": path, "old": old, "new": new}
}

func patching(deletes []string, edits ...harness.Object) standin.Reply {
	return grokrig.Saying(harness.Object{"summary": "A fix.", "deletes": deletes, "edits": append([]harness.Object{}, edits...)})
}

func madeUpPassword() string { return "p4" + strings.ToLower(rand.Text()[:10]) + "Z9" }

// propose has Grok give a reply that can be used, and returns what patch printed.
func propose(d *grokrig.Desk, reply standin.Reply, flags ...string) harness.Outcome {
	d.T.Helper()
	d.Model.Script(reply)
	out := d.Home.Run(append([]string{"patch", "Fix it."}, flags...)...)
	if out.Code != 0 {
		d.T.Fatalf("patch failed: %s", out.Stderr)
	}
	return out
}

// sentBack returns what Grok is told about a reply that cannot be used.
func sentBack(d *grokrig.Desk, reply standin.Reply, flags ...string) string {
	d.T.Helper()
	d.Model.Script(reply, patching(nil))
	out := d.Home.Run(append([]string{"patch", "Fix it."}, flags...)...)
	_, told, found := strings.Cut(d.LastPrompt().Text, "none of that patch was made")
	if out.Code != 0 || !found {
		d.T.Fatalf("%s did not go back to Grok: %+v", reply.Text, out)
	}
	return told
}

// A treeState holds the mode and content of all that is in a worktree, but for .git.
type treeState map[string]string

func tree(d *grokrig.Desk) treeState {
	d.T.Helper()
	state := treeState{}
	harness.Must(d.T, filepath.Walk(d.Repo.Dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		} else if info.Name() == ".git" {
			return fs.SkipDir
		}
		data, _ := os.ReadFile(path) // a directory has none
		state[strings.TrimPrefix(path, d.Repo.Dir+"/")] = fmt.Sprintf("%v %s", info.Mode(), data)
		return nil
	}))
	return state
}

func wantTree(d *grokrig.Desk, want treeState, when string) {
	d.T.Helper()
	got := tree(d)
	names := maps.Clone(got)
	maps.Copy(names, want)
	for name := range names {
		if got[name] != want[name] {
			d.T.Fatalf("%s, %q is\n%q, want\n%q", when, name, got[name], want[name])
		}
	}
}

func wantFile(d *grokrig.Desk, name, want string) {
	d.T.Helper()
	if got := d.Home.ReadFile("work/" + name); got != want {
		d.T.Errorf("%s is\n%q, want\n%q", name, got, want)
	}
}

// wantNoTraceOf fails if a secret has reached Grok, the state directory or some output.
func wantNoTraceOf(d *grokrig.Desk, secret string, outputs ...harness.Outcome) {
	d.T.Helper()
	text := fmt.Sprint(outputs)
	filepath.WalkDir(d.Home.Path(".local"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		text += string(data) + decodeSplices(data)
		return nil
	})
	if d.Model.Saw(secret) || strings.Contains(text, secret) {
		d.T.Errorf("the secret %s got out", secret)
	}
}

// decodeSplices returns the bytes that a stored patch holds in base64.
func decodeSplices(data []byte) string {
	var patch struct {
		Changes []struct{ Splices []struct{ Old, New []byte } }
	}
	json.Unmarshal(data, &patch) // most files are no patch
	return fmt.Sprintf("%s", patch)
}

// newPatchedDesk has a patch as its last job, which changes, creates and deletes a file.
func newPatchedDesk(t *testing.T) *grokrig.Desk {
	d := grokrig.NewDesk(t)
	harness.Must(t, os.Chmod(d.Repo.Path("lib/tax.go"), 0o750))
	propose(d, patching([]string{"lib/tax.go"}, replacing("till.go", "price + count", "price * count"), replacing("new/deep/fee.go", "", "package deep\n")))
	return d
}
