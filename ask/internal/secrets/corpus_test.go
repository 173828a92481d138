package secrets

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

var (
	extraTrees = flag.String("trees", "", "more directories for BenchmarkMaskedShare, separated by commas")
	showMasked = flag.Bool("show-masked", false, "print each line that BenchmarkMaskedShare masks")
)

// BenchmarkMaskedShare reports the share of lines that are masked in code that
// holds no secrets but those of its tests.
func BenchmarkMaskedShare(b *testing.B) {
	measure := func(name, root string) { b.Run(name, func(b *testing.B) { measureTree(b, root) }) }
	if root, err := exec.Command("go", "env", "GOROOT").Output(); err == nil {
		measure("Go", filepath.Join(strings.TrimSpace(string(root)), "src"))
	}
	const where = `import sysconfig; print(sysconfig.get_path("stdlib"))`
	if root, err := exec.Command("python3", "-c", where).Output(); err == nil {
		measure("Python", strings.TrimSpace(string(root)))
	}
	for root := range strings.FieldsFuncSeq(*extraTrees, func(r rune) bool { return r == ',' }) {
		measure(filepath.Base(root), root)
	}
}

func measureTree(b *testing.B, root string) {
	total, masked, spent := 0, 0, time.Duration(0)
	eachText(b, root, func(path string, lines []string) {
		start := time.Now()
		file := NewFile(path, lines)
		for i, line := range lines {
			if got := file.Line(i); got != line {
				if masked++; *showMasked {
					fmt.Printf("%s:%d: %.160q => %.160q\n", path, i+1, strings.TrimSpace(line), strings.TrimSpace(got))
				}
			}
		}
		total, spent = total+len(lines), spent+time.Since(start)
	})
	b.ReportMetric(float64(total), "lines")
	b.ReportMetric(float64(masked), "masked")
	b.ReportMetric(100*float64(masked)/float64(total), "%masked")
	b.ReportMetric(float64(spent)/float64(total), "ns/line")
}

// eachText visits the text files under root that a review would not withhold.
func eachText(b *testing.B, root string, visit func(path string, lines []string)) {
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "site-packages", "__pycache__"}, entry.Name()):
			return fs.SkipDir
		case !entry.Type().IsRegular() || IsCredential(path):
			return nil
		}
		text, err := os.ReadFile(filepath.Join(root, path))
		if utf8.Valid(text) && !slices.Contains(text, 0) {
			visit(path, splitLines(string(text)))
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
}
