package routine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/mail"
)

func TestLinkInPlaceOfACheckedFileIsNotSent(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	if os.WriteFile(target, nil, 0o600) != nil || os.Symlink(target, link) != nil {
		t.Fatal("the files could not be made")
	}
	if _, err := mail.ReadFiles([]string{target}, refuseLink); err != nil {
		t.Error(err)
	}
	if _, err := mail.ReadFiles([]string{link}, refuseLink); err == nil || !strings.Contains(err.Error(), "is a link") {
		t.Errorf("got %v", err)
	}
}
