package cli

import (
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxSourceBytes bounds what is read of a file to number a quote's lines.
const maxSourceBytes = 4 << 20

// A checkout turns a result's file names, which start at the top of a repository,
// into what a person can open. A name may be Grok's invention.
type checkout struct {
	root, workDir, host string
}

func newCheckout(root string) checkout {
	workDir, _ := os.Getwd() // if it is gone, paths are absolute
	workDir, _ = filepath.EvalSymlinks(workDir)
	host, _ := os.Hostname()
	return checkout{root, workDir, host}
}

// path is relative to a working directory in the repository, and else absolute.
func (c checkout) path(name string) string {
	if c.root == "" || !filepath.IsLocal(name) {
		return name
	}
	path := filepath.Join(c.root, name)
	if within, err := filepath.Rel(c.root, c.workDir); err == nil && filepath.IsLocal(within) {
		path, _ = filepath.Rel(c.workDir, path) // both are absolute
	}
	return path
}

// stat describes a regular file that lies in the repository, or returns nil.
func (c checkout) stat(name string) os.FileInfo {
	root, err := os.OpenRoot(c.root)
	if err != nil {
		return nil
	}
	defer root.Close()
	if info, err := root.Lstat(name); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

// url is "" unless a click would only show a file of the repository. The host's
// name keeps a link that is seen over SSH from opening a local file.
func (c checkout) url(name string) string {
	if info := c.stat(name); info == nil || info.Mode()&0o111 != 0 || runsWhenOpened(name) {
		return ""
	}
	return (&url.URL{Scheme: "file", Host: c.host, Path: filepath.Join(c.root, name)}).String()
}

// runsWhenOpened reports whether a desktop may run a file, or go where it points,
// though it is not executable.
func runsWhenOpened(name string) bool {
	const types = ".bat .cmd .command .desktop .exe .fileloc .hta .htm .html .inetloc .jar .jnlp " +
		".lnk .mobileconfig .msi .pkg .svg .terminal .tool .url .vbs .webloc .xhtml"
	return slices.Contains(strings.Fields(types), strings.ToLower(filepath.Ext(name)))
}

// lines returns those of a file of the repository, if it can be read.
func (c checkout) lines(name string) []string {
	if c.stat(name) == nil {
		return nil
	}
	file, err := os.OpenInRoot(c.root, name)
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSourceBytes)) // a quote is then not found
	return strings.Split(string(text), "\n")
}

// showName quotes a file name unless it is plainly one word, so that no name can
// read as a sentence of ours.
func showName(name string) string {
	isOdd := func(r rune) bool {
		isText := unicode.In(r, unicode.L, unicode.M, unicode.Nd) || strings.ContainsRune("/._-+@~$=,()[]", r)
		return !isText || unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
	}
	if name == "" || strings.ContainsFunc(name, isOdd) {
		return strconv.Quote(name)
	}
	return name
}
