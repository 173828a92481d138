package cli

import (
	"context"

	"codex-grok-mcp/ask"
)

func runConsult(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("consult", "[FLAGS] [QUESTION] [-]",
		"Ask Grok about files, with the web, or as a follow-up: QUESTION, or stdin\n"+
			"without one, or both with a final -. Without the web it may ask to read more of\n"+
			"the repository. Secrets are withheld. Ctrl-C cancels the job.")
	var q ask.Consult
	j := f.jobFlags()
	f.repeated("file", &q.Files,
		"attach `PATH`: a file, a directory, a glob or FILE:FROM-TO; repeat for more")
	f.repeated("include", &q.Include,
		"attach the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.images(&q.Images)
	f.BoolVar(&q.Web, "web", false,
		"let Grok search the web; it then sees only the files named here")
	f.BoolVar(&q.XSearch, "x-search", false,
		"let Grok search X, as --web does the web; needs the API backend")
	f.StringVar(&q.Continue, "continue", "",
		"follow up the consult or review with this `ID`; last is the newest")
	f.BoolVar(&q.Batch, "batch", false, batchHelp)
	f.values["continue"] = []string{"last"}
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if q.Question, err = c.readText(ctx, "consult", words, ask.MaxPromptBytes); err != nil {
		return err
	}
	q.Place, q.Choice, j.background = *j.place, j.choice, j.background || q.Batch
	return c.runAndShowJob(ctx, j, func(s ask.Settings) (*ask.Order, error) {
		return ask.PrepareConsult(ctx, s, q)
	})
}
