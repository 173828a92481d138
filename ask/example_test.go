package ask_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"codex-grok-mcp/ask"
)

// This program reviews the uncommitted work in the current repository. It is also its own
// worker: StartContext runs it again, with ask.WorkerCommand and the job's id.
func Example() {
	ctx := context.Background()
	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		log.Fatal(err)
	}
	settings := ask.Settings{
		Backend:    ask.BackendCLI,
		Model:      ask.DefaultModel,
		JobTimeout: 20 * time.Minute,
		MaxJobs:    4,
		StateDir:   filepath.Join(home, ".local", "state", "my-reviewer"),
		Worker:     []string{self, ask.WorkerCommand},
		Home:       home,
		TempDir:    os.TempDir(),
		Environ:    os.Environ(),
	}
	if len(os.Args) == 3 && os.Args[1] == ask.WorkerCommand {
		if err := ask.Work(ctx, settings, os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}

	order, err := ask.PrepareReview(ctx, settings, ask.Review{Scope: "working-tree"})
	if err != nil {
		log.Fatal(err)
	}
	id, _, err := order.StartContext(ctx, settings)
	if err != nil {
		log.Fatal(err)
	}
	report, err := ask.Await(ctx, settings.StateDir, id, settings.JobTimeout, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report)
	if report.State != ask.Done || report.Missed() || report.Reaches("high") {
		os.Exit(1)
	}
}

func ExampleClient_Ask() {
	settings := ask.Settings{
		Backend: ask.BackendAPI,
		Model:   ask.DefaultModel,
		Timeout: 3 * time.Minute,
		Environ: os.Environ(), // which holds XAI_API_KEY
	}
	var client ask.Client
	answer, err := client.Ask(context.Background(), settings, ask.Question{
		Prompt: "Is it safe to copy a sync.Mutex that is not locked?",
		Effort: "low",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(answer.Text)
	fmt.Println(answer.Summary())
}

// Preparing an order sends nothing, so a preview needs no login and costs nothing.
func ExampleOrder_Preview() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	for name, text := range map[string]string{"main.go": "package main\n", ".env": "DEBUG=1\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			log.Fatal(err)
		}
	}

	settings := ask.Settings{Model: ask.DefaultModel, TempDir: os.TempDir(), Environ: os.Environ()}
	order, err := ask.PrepareConsult(context.Background(), settings, ask.Consult{
		Place:    ask.Place{Path: dir},
		Question: "Why does this not start?",
		Files:    []string{"main.go", ".env"},
	})
	if err != nil {
		log.Fatal(err)
	}
	preview := order.Preview()
	for _, file := range preview.Sent {
		fmt.Println("would send", file.Path)
	}
	for _, file := range preview.LeftOut {
		fmt.Println("would leave out", file.Path)
	}
	// Output:
	// would send main.go
	// would leave out .env
}

func ExampleError() {
	var client ask.Client
	_, err := client.Ask(context.Background(), ask.Settings{}, ask.Question{Prompt: " "})
	if failure, ok := errors.AsType[*ask.Error](err); ok {
		fmt.Println(failure.Code)
		fmt.Println(failure.Message)
		fmt.Println("may have been billed:", failure.Spent)
	}
	// Output:
	// INVALID_INPUT
	// The prompt is blank. Say what to ask; nothing was sent.
	// may have been billed: false
}

func ExampleReport_Reaches() {
	report := ask.Report{Findings: []ask.Finding{{Severity: "medium"}}}
	for _, severity := range ask.Severities() {
		fmt.Println(severity, report.Reaches(severity))
	}
	// Output:
	// critical false
	// high false
	// medium true
	// low true
}

func ExampleReport_Page() {
	report := ask.Report{Text: strings.Repeat("word ", 5000)}
	for cursor := ""; ; {
		page, err := report.Page(cursor)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(page.Text), "bytes")
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	// Output:
	// 11000 bytes
	// 11000 bytes
	// 3000 bytes
}
