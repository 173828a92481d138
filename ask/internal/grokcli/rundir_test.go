package grokcli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRunDirTakesNoNameThatExists(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	usual := filepath.Join(parent, runDirPrefix+"0123abcd")
	if path, err := makeRunDir(parent, "0123abcd-rest"); path != usual || err != nil {
		t.Fatalf("got %s, %v", path, err)
	}
	if path, err := makeRunDir(parent, "0123abcd-rest"); path == usual || err != nil {
		t.Errorf("beside a directory: got %s, %v", path, err)
	}
	os.Remove(usual)
	if err := os.Symlink(elsewhere, usual); err != nil {
		t.Fatal(err)
	}
	if path, err := makeRunDir(parent, "0123abcd-rest"); path == usual || err != nil {
		t.Errorf("beside a link: got %s, %v", path, err)
	}
}
