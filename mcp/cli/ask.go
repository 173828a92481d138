package cli

import (
	"context"
	"fmt"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
)

func (f *flags) modelChoice(model, effort *string) {
	f.Func("model", "a model `ID` that the models command lists (default: the model setting)", func(text string) error {
		return settings.ParseModel(model, strings.TrimSpace(text))
	})
	f.choice("effort", effort, ask.Efforts(), "the `LEVEL` of reasoning: "+strings.Join(ask.Efforts(), ", ")+"; most models take low to high")
}

func runAsk(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("ask", "[--model ID] [--effort LEVEL] [--json] [PROMPT] [-]",
		"Ask Grok one question of at most 65536 bytes: PROMPT, or stdin without one, or\nboth with a final -. Grok sees nothing else. Stdout gets the answer alone:\na terminal as it arrives, and a pipe only once it is whole.")
	var q ask.Question
	f.modelChoice(&q.Model, &q.Effort)
	asJSON := f.Bool("json", false, "print the answer, model, tokens and cost as JSON")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	if q.Prompt, err = c.readText(ctx, "ask", words, ask.MaxPromptBytes); err != nil {
		return err
	}

	stream := c.newAnswerStream()
	q.Progress = stream.progress
	if isTerminal(c.stdout) && !*asJSON { // a pipe's reader would take a part for the whole
		q.Stream = stream.add
	}
	answer, err := new(ask.Client).Ask(ctx, config, q)
	if stream.eraseStatus(); err != nil {
		return stream.fail(err)
	}
	defer c.warn(answer.Warnings...)
	if *asJSON {
		return c.printJSON(answer)
	}
	if isTerminal(c.stderr) {
		p := newPage(c.stderr)
		p.sentence("("+answer.Summary()+")", dim)
		defer fmt.Fprint(c.stderr, p.String())
	}
	if q.Stream != nil {
		return stream.finish(answer.Text)
	}
	return c.print(answer.Text)
}
