package cli

import (
	"context"
	"strings"

	"codex-grok-mcp/ask"
)

func runFindings(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("findings", "[--path DIR] [--json]",
		"List the findings that reviews of this worktree have left: open, dismissed\n"+
			"and fixed. Each is as the last review that knew of it saw it.")
	place, asJSON := f.place(), f.jsonOutput()
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	config := c.localSettings()
	found, err := ask.Findings(ctx, config, *place)
	return c.showFindings(found, err, *asJSON, true)
}

func runDismiss(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("dismiss", "ID --reason TEXT | ID --undo",
		"Dismiss a finding, in every worktree of the repository. It then fails no gate,\n"+
			"unless Grok finds it to be worse.")
	reason := f.String("reason", "", "`TEXT` that says why it is no fault; later reviews tell Grok")
	undo := f.Bool("undo", false, "make a dismissed finding count again")
	place, asJSON := f.place(), f.jsonOutput()
	words, err := f.parse(args)
	switch {
	case err != nil:
		return err
	case len(words) != 1:
		return usagef("dismiss",
			"Give one ID from `%s findings`, and put the reason in quotes", program)
	case *undo == (strings.TrimSpace(*reason) != ""):
		return usagef("dismiss", "Give either --reason TEXT or --undo")
	}
	config := c.localSettings()
	var changed ask.Remembered
	if *undo {
		changed, err = ask.Undismiss(ctx, config, *place, words[0])
	} else {
		changed, err = ask.Dismiss(ctx, config, *place, words[0], *reason)
	}
	return c.showFindings(changed, err, *asJSON, false)
}

func (f *flags) place() *ask.Place {
	place := new(ask.Place)
	f.StringVar(&place.Path, "path", "",
		"use the repository that holds `DIR` (default: the working directory)")
	return place
}

func (c *console) showFindings(r ask.Remembered, err error, asJSON, withCounts bool) error {
	c.warn(r.Warnings...)
	if err != nil {
		return err
	}
	if asJSON || !isTerminal(c.stdout) || len(r.Findings) == 0 {
		return c.show(asJSON, r, r.String())
	}
	p := newScreen(c.stdout)
	if withCounts {
		p.findingCounts(r)
	}
	p.findingList(r)
	return c.write(p.String())
}
