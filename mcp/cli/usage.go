package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
)

func runUsage(_ context.Context, c *console, args []string) error {
	f := c.newFlags("usage", "[--since WHEN] [--json]",
		"Show the calls, tokens and cost on this machine, by day, kind and model.")
	var since time.Time
	f.values["since"] = []string{"today", "yesterday", "24h", "7d", "30d"}
	f.Func("since", "count from `WHEN`: 24h, 7d, 2w, today, yesterday or a date such as 2026-01-31",
		func(text string) error {
			var ok bool
			since, ok = parseSince(text, time.Now())
			return settings.Expect(ok,
				"a span such as 24h, 7d or 2w, a date such as 2026-01-31, today or yesterday")
		})
	asJSON := f.jsonOutput()
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	summary, err := ask.UsageSince(c.dirs.State, since)
	if err != nil {
		return err
	}
	var text strings.Builder
	if len(summary.Rows) == 0 {
		text.WriteString("No calls are on record for that time.\n")
	} else {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "DAY\tKIND\tMODEL\tCALLS\tFAILED\tIN\tCACHED\tOUT\tCOST")
		for _, row := range summary.Rows {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n",
				row.Day, row.Kind, row.Model, usageCells(row.Sum))
		}
		fmt.Fprintf(table, "total\t\t\t%s\n", usageCells(summary.Total))
		table.Flush()
	}
	if n := summary.Total.UnknownTokens; n > 0 {
		fmt.Fprintf(&text, "Calls that reported no tokens: %d.\n", n)
	}
	return c.show(*asJSON, summary, text.String()+strings.Join(summary.Warnings, "\n"))
}

// usageCells returns the numeric cells of a row, separated by tabs. Tokens or a cost
// that were not reported show as "-" or "unknown", never as zero.
func usageCells(s ask.UsageSum) string {
	tokens, cost := "-\t-\t-", "unknown"
	if s.UnknownTokens < s.Calls {
		tokens = fmt.Sprintf("%d\t%d\t%d", s.InputTokens, s.CachedTokens, s.OutputTokens)
	}
	if s.CostUSD != nil {
		if cost = fmt.Sprintf("$%.4f", *s.CostUSD); s.UnknownCost > 0 {
			cost += fmt.Sprintf(" + %d unknown", s.UnknownCost)
		}
	}
	return fmt.Sprintf("%d\t%d\t%s\t%s", s.Calls, s.Failed, tokens, cost)
}

var sinceLayouts = []string{
	"2006-1-2", "2006/1/2", "2006-1",
	"2006-1-2 15:04", "2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05 -0700",
	"2006-1-2T15:04", "2006-1-2T15:04:05", "2006-1-2T15:04Z07:00", time.RFC3339,
}

// parseSince parses a date, a time, or a duration before now. Dates are in now's time
// zone.
func parseSince(text string, now time.Time) (since time.Time, ok bool) {
	text = strings.TrimSpace(text)
	for _, layout := range sinceLayouts {
		if since, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return since, true
		}
	}
	// Refuse the unit M, which is as likely to mean months as minutes.
	if strings.Trim(strings.TrimSuffix(text, "ago"), "0123456789 ") == "M" {
		return since, false
	}
	year, month, day := now.Date()
	switch text = strings.ToLower(text); text {
	case "today":
		return time.Date(year, month, day, 0, 0, 0, 0, now.Location()), true
	case "yesterday":
		return time.Date(year, month, day-1, 0, 0, 0, 0, now.Location()), true
	}
	return parseAgo(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", ""), now)
}

// parseAgo subtracts from now a duration such as 7d, 2weeks or 1h30m.
func parseAgo(text string, now time.Time) (since time.Time, ok bool) {
	if duration, err := time.ParseDuration(text); err == nil {
		return now.Add(-duration), duration > 0
	}
	unit := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseUint(strings.TrimSuffix(text, unit), 10, 16)
	n := int(count)
	switch strings.TrimSuffix(unit, "s") {
	case "min", "minute":
		since = now.Add(-time.Duration(n) * time.Minute)
	case "hr", "hour":
		since = now.Add(-time.Duration(n) * time.Hour)
	case "d", "day":
		since = now.AddDate(0, 0, -n)
	case "w", "week":
		since = now.AddDate(0, 0, -7*n)
	case "mo", "month":
		since = now.AddDate(0, -n, 0)
	case "y", "year":
		since = now.AddDate(-n, 0, 0)
	default:
		return since, false
	}
	return since, err == nil && n > 0
}
