package repo

import (
	"cmp"
	"os"
	"path/filepath"

	"codex-grok-mcp/ask/internal/model"
)

// newScratchDir makes a private directory outside the repository, which Close deletes.
func (r *Repo) newScratchDir() (dir string, err error) {
	if r.scratch == "" {
		r.scratch, err = makeScratchDir(r.host)
	}
	if err == nil {
		dir, err = os.MkdirTemp(r.scratch, "")
	}
	if err != nil {
		return "", errScratch
	}
	return dir, nil
}

var errScratch = model.Fail(model.CodeGitFailed,
	"A scratch directory for git could not be written. "+
		"Check that TMPDIR exists, is writable and has space.")

func makeScratchDir(host Host) (string, error) {
	dir, err := filepath.Abs(cmp.Or(host.TempDir, os.TempDir()))
	if err == nil {
		dir, err = os.MkdirTemp(dir, "codex-grok-mcp-git-")
	}
	if err != nil {
		return "", errScratch
	}
	return dir, nil
}

func writeScratchFiles(dir string, files map[string]string) error {
	for name, text := range files {
		full := filepath.Join(dir, name)
		if !filepath.IsLocal(name) || os.MkdirAll(filepath.Dir(full), 0o700) != nil ||
			os.WriteFile(full, []byte(text), 0o600) != nil {
			return errScratch
		}
	}
	return nil
}
