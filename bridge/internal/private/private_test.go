package private

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyPrivateFilesAreRead(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(Create("own", []byte("text")), Create("shared", nil), os.Chmod("shared", 0o640),
		os.Symlink("own", "symlink"), unix.Mkfifo("fifo", 0o600), MakeDir("directory"))
	if err != nil {
		t.Fatal(err)
	}
	if data, err := Read("own", 4); string(data) != "text" || err != nil {
		t.Errorf("read %q, %v", data, err)
	}
	if data, err := Read("own", 3); err == nil {
		t.Errorf("read %q past the limit", data)
	}
	for _, name := range []string{"shared", "symlink", "fifo", "directory"} {
		if _, err := Read(name, 4); !errors.Is(err, ErrUnsafe) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestMakeDirTightensButFollowsNoLink(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.Mkdir("restored", 0o700), os.Chmod("restored", 0o755), os.Symlink("restored", "symlink"), MakeDir("restored")); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat("restored"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("got %v, %v; want mode 0700", info, err)
	}
	if err := MakeDir("symlink"); !errors.Is(err, ErrUnsafe) {
		t.Errorf("a symlink: got %v", err)
	}
}
