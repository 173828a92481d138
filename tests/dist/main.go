// Dist packs each directory named on its command line into DIR.tar.gz and
// prints the archives' sums in the format of sha256sum. It exists because tar
// and gzip differ between systems, and these bytes must depend on nothing but
// the files' names and contents.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

func main() {
	log.SetFlags(0)
	for _, dir := range os.Args[1:] {
		name := filepath.Clean(dir) + ".tar.gz"
		archive, err := pack(dir)
		if err == nil {
			err = os.WriteFile(name, archive, 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%x  %s\n", sha256.Sum256(archive), filepath.Base(name))
	}
}

// pack takes no time, owner or mode from the disk: every file is a program,
// except for the licences.
func pack(dir string) ([]byte, error) {
	files, err := os.ReadDir(dir) // sorted by name
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		header := &tar.Header{
			Name: path.Join(filepath.Base(dir), file.Name()), Size: int64(len(data)), Mode: 0o755,
			ModTime: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC), Format: tar.FormatUSTAR,
		}
		if strings.HasPrefix(file.Name(), "LICENSE") {
			header.Mode = 0o644
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), compressed.Close())
	return out.Bytes(), err
}
