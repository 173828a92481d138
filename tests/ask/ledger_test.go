package ask

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const ledgerFile = ".local/state/codex-grok-mcp/usage.jsonl"

type usageSum struct {
	Day, Kind, Model string
	Calls            int
	Failed           int      `json:"failed_calls"`
	Input            int      `json:"input_tokens"`
	Cost             *float64 `json:"cost_usd"`
	UnknownCost      int      `json:"calls_with_unknown_cost"`
}

func readUsage(t *testing.T, home *harness.Home, args ...string) (rows []usageSum, total usageSum) {
	t.Helper()
	out := home.Run(append([]string{"usage", "--json"}, args...)...)
	check.Exit(t, out, 0)
	var summary struct {
		Rows  []usageSum
		Total usageSum
	}
	harness.Must(t, json.Unmarshal([]byte(out.Stdout), &summary))
	return summary.Rows, summary.Total
}

func TestLedgerCountsAsksRoundsAndPaidFailures(t *testing.T) {
	grokrig.OnBothBackends(t, func(t *testing.T, backend behaviours.Backend) {
		home := harness.NewHome(t)
		more, answer := grokrig.Requesting("list", ".", ""), grokrig.Answering("Marmalade.")
		more.CostTicks, answer.CostTicks = 1e9, 2e9
		backend.Use(home, standin.Reply{Text: "Marmalade."}, standin.Reply{Text: "No.", Ending: standin.Refused}, more, answer)
		home.NewRepo("work").Commit()
		check.Exit(t, home.Run("ask", "Marmalade?"), 0)
		check.Exit(t, home.Run("ask", "Marmalade?"), 1, "[REFUSED]")
		check.Exit(t, home.Run("consult", "Marmalade?"), 0)

		rows, total := readUsage(t, home)
		if total.Calls != 4 || total.Failed != 1 || total.Input != 4*standin.InputTokens || total.UnknownCost != 2 || *total.Cost != 0.3 {
			t.Errorf("total: %+v", total)
		}
		if first := rows[0]; first.Kind != "ask" || first.Model != "grok-4.6" || first.Cost != nil || rows[len(rows)-1].Kind != "consult" {
			t.Errorf("rows: %+v", rows)
		}
		check.Exit(t, home.Run("usage"), 0, "$0.3000 + 2 unknown")
		if info, err := os.Stat(home.Path(ledgerFile)); err != nil || info.Mode() != 0o600 || strings.Contains(home.ReadFile(ledgerFile), "Marmalade") {
			t.Errorf("the ledger is not private, or holds text: %v", err)
		}
		check.Exit(t, home.Run("setup", "--remove", "--purge"), 0)
		check.Exit(t, home.Run("usage"), 0, "No calls")
	})
}

func TestLedgerLeavesOutARequestThatWasTurnedAway(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseAPI(standin.Reply{Status: 402})
	check.Exit(t, home.Run("ask", "Hello?"), 1, "[QUOTA_EXHAUSTED]")
	check.Exit(t, home.Run("usage"), 0, "No calls")
}

func TestLedgerSurvivesATornLineAndConcurrentWriters(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseAPI()
	home.WriteFile(ledgerFile, `{"version":2,"time":"soon"}`+"\n"+`{"version":1,"ti`)
	var asks sync.WaitGroup
	for range 8 {
		asks.Go(func() { home.Run("ask", "Hello?") })
	}
	asks.Wait()
	if _, total := readUsage(t, home); total.Calls != 8 {
		t.Errorf("%d calls, want 8", total.Calls)
	}
	check.Exit(t, home.Run("usage"), 0, "Damaged lines of the ledger are not counted: 1.", "newer version")
}

func TestLedgerThatCannotBeWrittenLosesNoAnswer(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.UseAPI()
	harness.Must(t, os.MkdirAll(home.Path(ledgerFile), 0o700))
	check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting, "will not count it")
	check.Exit(t, home.Run("usage"), 1, "The ledger cannot be read")
}

func TestLedgerIsReadSinceWhatPeopleType(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	var lines string
	for _, days := range []int{-1, 3, 10, 100} { // the first stays "today" across midnight
		lines += fmt.Sprintf(`{"version":1,"time":%d,"kind":"ask","model":"grok-4.6"}`+"\n", time.Now().AddDate(0, 0, -days).Unix())
	}
	home.WriteFile(ledgerFile, lines)
	date := time.Now().AddDate(0, 0, -6).Format(time.DateOnly)
	for since, want := range map[string]int{"Today": 1, "yesterday": 1, "24h": 1, "7d": 2, date: 2, date + " 12:00:00+01:00": 2, date + " 12:00:00 +0100": 2, date + "T12:00Z": 2, "2 weeks ago": 3, "1y": 4} {
		if _, total := readUsage(t, home, "--since", since); total.Calls != want {
			t.Errorf("--since %s: %d calls, want %d", since, total.Calls, want)
		}
	}
	for _, since := range []string{"", "7", "d", "-3h", "3M", "2026-02-30"} {
		check.Exit(t, home.Run("usage", "--since="+since), 2, "such as 24h")
	}
}
