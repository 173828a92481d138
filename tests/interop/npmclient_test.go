package interop

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestStrictNPMClientInBothEras(t *testing.T) {
	script, err := filepath.Abs("npmclient.js")
	if err != nil {
		t.Fatal(err)
	}
	for era, version := range map[string]string{"legacy": harness.Legacy, "modern": harness.Modern} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			home.UseGrok(grokBinary(t), standin.Reply{Text: standin.Greeting, CostTicks: 1_200_000},
				threeFindings, standin.Reply{Text: `{"requests":[],"answer":"Because."}`})
			changedRepository(home)
			run := harness.Run(t, home.Command(nodeBinary(t), script, harness.Binary(t, harness.Server), era))
			var report struct {
				Version               string
				Tools                 []string
				Blank, Answer, Status harness.Result

				Preview, Review, Consult, Jobs, Job, Cancel harness.Result
				Prompt                                      json.RawMessage
			}
			if err := json.Unmarshal([]byte(run.Stdout), &report); err != nil || run.Code != 0 {
				t.Fatalf("the client failed (%v): %+v", err, run)
			}
			if report.Version != version {
				t.Errorf("negotiated %s, want %s", report.Version, version)
			}
			if !slices.Contains(report.Tools, "grok_ask") {
				t.Errorf("tools = %v", report.Tools)
			}
			if !report.Blank.IsError || report.Blank.Structured != nil {
				t.Errorf("a blank prompt gave %+v", report.Blank)
			}
			if got := report.Answer.Structured; got["text"] != standin.Greeting || got["model"] != "grok-4.6" {
				t.Errorf("answer = %+v", report.Answer)
			}
			if report.Status.Structured["state"] != "not_paired" {
				t.Errorf("status = %+v", report.Status)
			}
			for want, got := range map[string]harness.Result{
				"Preview": report.Preview, "UNVERIFIED": report.Review, "Because.": report.Consult,
				"consult, done": report.Jobs, "needs attention": report.Job, "review, done": report.Cancel,
			} {
				if got.Structured == nil || !strings.Contains(got.Text(), want) {
					t.Errorf("want %q in %+v", want, got)
				}
			}
			if !strings.Contains(string(report.Prompt), "grok_consult") {
				t.Errorf("prompt = %s", report.Prompt)
			}
		})
	}
}
