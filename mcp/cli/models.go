package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"codex-grok-mcp/ask"
)

func runModels(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("models", "[--json]",
		"List the models that the active backend offers, with their efforts where known.")
	asJSON := f.jsonOutput()
	if err := f.parseFlagsOnly(args); err != nil {
		return err
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	models, err := ask.Models(ctx, config)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, m := range models {
		var notes []string
		if m.Efforts != nil {
			notes = append(notes, "efforts: "+strings.Join(m.Efforts, ", "))
		}
		if m.DefaultEffort != "" {
			notes = append(notes, "default: "+m.DefaultEffort)
		}
		if len(m.Aliases) > 0 {
			notes = append(notes, "also named "+strings.Join(m.Aliases, ", "))
		}
		fmt.Fprintln(&text,
			strings.TrimSpace(fmt.Sprintf("%-24s %s", m.ID, strings.Join(notes, "; "))))
	}
	result := map[string]any{"backend": config.Backend, "models": append([]ask.Model{}, models...)}
	return c.show(*asJSON, result, cmp.Or(text.String(), "The account has no Grok model."))
}
