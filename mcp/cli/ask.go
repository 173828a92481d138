package cli

import (
	"context"
	"fmt"

	"codex-grok-mcp/ask"
)

func (f *flags) modelChoice(model, effort *string) {
	f.StringVar(model, "model", "", "a Grok model `ID` (default: the model setting)")
	f.StringVar(effort, "effort", "", "the reasoning `LEVEL`, such as low, medium or high")
}

func runAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("ask", "[--model ID] [--effort LEVEL] [--json] [PROMPT]",
		"Ask Grok one question, from stdin if there is no PROMPT (at most 65536 bytes).\nGrok sees nothing else. Stdout gets the answer alone. Put -- before a PROMPT\nthat starts with a dash.")
	var q ask.Question
	f.modelChoice(&q.Model, &q.Effort)
	asJSON := f.Bool("json", false, "print the answer, model, tokens and cost as JSON")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	v, err := c.settings()
	if err != nil {
		return err
	}
	if q.Prompt, err = c.readText(ctx, words, ask.MaxPromptBytes); err != nil {
		return err
	}

	show, erase := c.statusLine()
	q.Progress = show
	answer, err := new(ask.Client).Ask(ctx, v.ask, q)
	erase()
	if err != nil {
		return err
	}
	defer c.warn(answer.Warnings...)
	if *asJSON {
		return c.printJSON(answer)
	}
	if isTerminal(c.stderr) {
		defer fmt.Fprintf(c.stderr, "(%s)\n", answer.Summary())
	}
	return c.print(answer.Text)
}
