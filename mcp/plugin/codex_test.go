package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCodexIsFoundInsideAMacApp(t *testing.T) {
	for _, inApp := range []string{
		"ChatGPT.app/Contents/Resources/codex-cli/bin/codex",
		"Codex.app/Contents/Resources/codex",
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		t.Setenv("PATH", home)
		path := filepath.Join(home, "Applications", inApp)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o700) != nil {
			t.Fatal("the app could not be made")
		}
		// On a Mac, an app that is really installed comes first.
		found, err := findCodexOn("darwin")
		if err != nil || found.path != path && !strings.HasPrefix(found.path, "/Applications/") {
			t.Errorf("for %s, got %v and %v", inApp, found, err)
		}
	}
}
