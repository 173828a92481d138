package interop

import (
	"encoding/json"
	"path/filepath"
	"slices"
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
			home.UseGrok(grokBinary(t), standin.Reply{Text: standin.Greeting, CostTicks: 1_200_000})
			run := harness.Run(t, home.Command(nodeBinary(t), script, harness.Binary(t, harness.Server), era))
			var report struct {
				Version               string
				Tools                 []string
				Blank, Answer, Status harness.Result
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
		})
	}
}
