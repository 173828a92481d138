package mailstore

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"codex-grok-mcp/relay/mailbox"
)

// The protocol's rules are tested in tests/internal/conformance.

// Mail that an earlier release stored must stay readable, so these names are fixed.
func TestOpenReadsVersion1AndTouchesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts at 946684800000
		hex := func(digit string) string { return strings.Repeat(digit, 32) }
		box := "v1/" + hex("c") + ".to-bot." + hex("b") + "."
		dir := t.TempDir()
		stays := map[string]bool{
			box + hex("1") + ".10.946684800001":            true,
			box + hex("2") + ".9.946684800002." + hex("f"): true,
			box + hex("3") + ".8.946684800000":             false,
			"v1/upload." + hex("4"):                        false,
			"v1/upload.txt":                                true,
			"v2/upload." + hex("4"):                        true,
		}
		for name := range stays {
			path := filepath.Join(dir, name)
			err := os.MkdirAll(filepath.Dir(path), 0o700)
			if err = errors.Join(err, os.WriteFile(path, []byte("sealed"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		s, err := Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		synctest.Wait()

		for name, want := range stays {
			if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != want {
				t.Errorf("%s should stay: %t; got %v", name, want, err)
			}
		}
		m := s.Mailbox(Address{hex("c"), mailbox.ToBot})
		want := []mailbox.Item{{ID: hex("2"), Size: 6}, {ID: hex("1"), Size: 6}}
		if got := m.List(hex("b")).Items; !slices.Equal(got, want) || s.total != 2*minCharge {
			t.Errorf("got %v, with a total of %d", got, s.total)
		}
		claimed := Key{hex("b"), hex("2")}
		if err := m.Claim(claimed, hex("e")); !errors.Is(err, ErrClaimed) {
			t.Errorf("a second claim: %v", err)
		}
		part, err := m.OpenPart(claimed, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer part.Close()
		if got, err := io.ReadAll(part); string(got) != "sealed" {
			t.Errorf("read %q, %v", got, err)
		}
	})
}

// Nothing may be acknowledged without the directory's fsync. Here that fails,
// because its descriptor is closed.
func TestAFailedSyncIsNeverAcknowledged(t *testing.T) {
	s, err := Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	m := s.Mailbox(Address{"c", mailbox.ToBot})
	store := func(key Key) error {
		_, err := m.Begin(key, "token", 1)
		return errors.Join(err, m.WritePart(key, "token", 0, strings.NewReader("x")))
	}
	key := Key{"box", "first"}
	if err := store(key); err != nil {
		t.Fatal(err)
	}
	s.dir.self.Close()
	for step, err := range []error{
		store(Key{"box", "second"}), m.Claim(key, "token"), m.Claim(key, "token"), m.Delete(key, "token"),
	} {
		if !errors.Is(err, os.ErrClosed) {
			t.Errorf("step %d: got %v", step, err)
		}
	}
	if items := m.List("box").Items; len(items) != 0 {
		t.Errorf("listed %v", items)
	}
}
