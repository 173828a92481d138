package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
)

// syncFiles makes dir hold exactly these files. A client may be reading them, and
// the disk may fill, so each is replaced whole and the stale ones go last.
func syncFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		if err := replaceFile(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, wanted := files[name]; err != nil || wanted || entry.IsDir() {
			return err
		}
		return os.Remove(filepath.Join(dir, name))
	})
}

// replaceFile writes a private file, which is executable if it is a script.
func replaceFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if _, err = temp.Write(content); err == nil && bytes.HasPrefix(content, []byte("#!")) {
		err = temp.Chmod(0o700)
	}
	if err = cmp.Or(err, temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// hasFiles reports whether dir holds these files, unchanged.
func hasFiles(dir string, files map[string][]byte) bool {
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}

type object = map[string]any

func indentedJSON(v any) []byte {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		panic(err) // only strings, numbers and collections of them reach here
	}
	return append(data, '\n')
}

// writeFailure reports that a plugin's files could not be written.
func writeFailure(err error) error {
	return failure("SETUP_FAILED",
		"The plugin could not be written: %w. Fix that and run setup again.", err)
}

// removeFiles deletes the marketplace in dir, after its plugin has been uninstalled.
func removeFiles(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return failure("SETUP_FAILED",
			"The plugin is uninstalled, but its files remain: %w. Delete them yourself.", err)
	}
	return nil
}
