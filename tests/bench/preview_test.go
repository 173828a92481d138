package bench

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
)

// The baseline is `git status` and then `git diff`. The targets are a ratio of
// at most 2, and a peak under 128 MiB.
func BenchmarkPreview(b *testing.B) {
	const files, changed = 50_000, 500
	home := harness.NewHome(b)
	repo := home.NewRepo("work")
	name := func(n int) string { return fmt.Sprintf("part%d/file%d.go", n/100, n) }
	for n := range files {
		if n%(files/changed) == 0 {
			repo.Write(name(n), sourceFile(n, "before"))
		} else {
			repo.Write(name(n), "package part\n")
		}
	}
	repo.Commit()
	repo.Git("repack", "-adq")
	for n := 0; n < files; n += files / changed {
		repo.Write(name(n), sourceFile(n, "afterwards"))
	}
	// Git reads every file that is as new as the index, which would flatter us.
	time.Sleep(time.Second)
	repo.Git("status")

	binary := harness.Binary(b, harness.Server)
	preview := func() float64 {
		cmd, start := home.Command(binary, "review", "--preview", "--json"), time.Now()
		out := harness.Run(b, cmd)
		elapsed := millisecondsSince(start)
		var report struct {
			Sent   []struct{ Part string }
			Unseen int `json:"unseen_file_count"`
		}
		if json.Unmarshal([]byte(out.Stdout), &report) != nil || len(report.Sent) < changed || report.Unseen > 0 {
			b.Fatalf("preview: %.500s %s", out.Stdout, out.Stderr)
		}
		return elapsed
	}
	compare(b, "ms", preview, func() float64 {
		start := time.Now()
		repo.Git("status")
		repo.Git("diff")
		return millisecondsSince(start)
	})

	_, peakMiB := runMetered(b, home.Command(binary, "review", "--preview", "--json"))
	b.ReportMetric(peakMiB, "peak-MiB")
}

// sourceFile is 8 KB of code with one line that can change. It mentions tokens
// and URLs, as real code does, so that masking has work to do.
func sourceFile(n int, word string) string {
	var code strings.Builder
	for i := range 60 {
		if i == 30 {
			fmt.Fprintf(&code, "const state = %q\n", word)
		}
		fmt.Fprintf(&code, "// fetch%d follows https://example.com/api/%d.\nfunc fetch%[1]d(token string) error {\n\treturn client.Get(basePath, token, %[2]d)\n}\n\n", i, n)
	}
	return code.String()
}
