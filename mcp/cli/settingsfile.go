package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	settingsFileName    = "settings.json"
	settingsFileVersion = 1
	maxSettingsBytes    = 64 << 10
)

type settingsFile struct {
	Version  int            `json:"version"`
	Settings map[string]any `json:"settings"`
}

// readSettingsFile returns the stored values by variable name. A name that is
// not known here is kept, since a newer version may have written it.
func readSettingsFile(dir string) (map[string]string, error) {
	path := filepath.Join(dir, settingsFileName)
	invalid := func(problem string) error {
		return fmt.Errorf("[CONFIG_INVALID] The settings file %s %s", path, problem)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a FIFO must not hang us
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{}, nil
	} else if err != nil {
		return nil, invalid("cannot be opened: " + errors.Unwrap(err).Error())
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSettingsBytes {
		return nil, invalid("is not a regular file of at most 64 KiB. Delete it.")
	}
	// The file can name a program to run.
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return nil, invalid("can be changed by another user. Check it, make it yours, and run `chmod 600` on it.")
	}
	data, err := io.ReadAll(f)
	if err != nil {
		return nil, invalid("cannot be read: " + errors.Unwrap(err).Error())
	}

	stored, problem := parseSettings(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if problem != "" {
		return nil, invalid(problem)
	}
	return stored, nil
}

// changeSettingsFile applies change under a lock, and replaces the file whole.
func changeSettingsFile(dir string, change func(stored map[string]string)) error {
	failed := func(err error) error {
		return fmt.Errorf("[CONFIG_INVALID] The settings could not be saved, and are unchanged: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return failed(err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return failed(err)
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return failed(err)
	}

	stored, err := readSettingsFile(dir)
	if err != nil {
		return err
	}
	change(stored)
	file := settingsFile{Version: settingsFileVersion, Settings: map[string]any{}}
	for name, text := range stored {
		file.Settings[name] = text
	}
	path := filepath.Join(dir, settingsFileName)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // a link into someone's dotfiles stays a link
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".settings-*.tmp")
	if err != nil {
		return failed(err)
	}
	defer os.Remove(temp.Name())
	encoder := json.NewEncoder(temp)
	encoder.SetIndent("", "  ")
	if err := errors.Join(encoder.Encode(file), temp.Sync(), temp.Close()); err != nil {
		return failed(err)
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return failed(err)
	}
	return nil
}
