package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/cli/internal/format"
	"codex-grok-mcp/mcp/internal/settings"
)

func runPatch(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("patch", "[FLAGS] [TASK] [-]",
		"Have Grok propose a patch: for TASK, or stdin without one, or both with a\n"+
			"final -. With --finding or --continue no task is needed. Piped, stdout is the\n"+
			"diff alone. Nothing is written until you run apply. Ctrl-C cancels the job.")
	var p ask.Patch
	j := f.jobFlags()
	f.repeated("file", &p.Files,
		"attach `PATH`: a file, a directory, a glob or FILE:FROM-TO; repeat for more")
	f.repeated("include", &p.Include, "attach the file at `PATH`, masked, "+
		"even if it is ignored or withheld; it still cannot be changed")
	f.images(&p.Images)
	f.repeated("finding", &p.Findings,
		"fix the finding with this `ID`, from a review; repeat for more")
	f.BoolVar(&p.Plan, "plan", false, "ask for a plan, and no edits")
	f.BoolVar(&p.Web, "web", false,
		"let Grok search the web; it then sees and edits only the files named here")
	f.BoolVar(&p.XSearch, "x-search", false,
		"let Grok search X, as --web does the web; needs the API backend")
	f.StringVar(&p.Continue, "continue", "",
		"refine the patch, or carry out the plan, with this `ID`; last is the newest job")
	f.values["continue"] = []string{"last"}
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if len(words) > 0 || len(p.Findings) == 0 && p.Continue == "" {
		if p.Question, err = c.readText(ctx, "patch", words, ask.MaxPromptBytes); err != nil {
			return err
		}
	}
	p.Place, p.Choice = *j.place, j.choice
	return c.runAndShowJob(ctx, j, func(s ask.Settings) (*ask.Order, error) {
		return ask.PreparePatch(ctx, s, p)
	})
}

// printPatch prints a patch. A pipe gets the exact bytes of the diff, which git apply
// needs, and the rest of the report goes to stderr. Any control character in the diff
// comes from the user's file: Grok cannot add one.
func (c *console) printPatch(r ask.Report) error {
	if isTerminal(c.stdout) {
		p := newScreen(c.stdout)
		p.patch(r)
		return c.write(p.String())
	}
	diff := r.Diff
	// Defuse also drops CRs, which would corrupt the diff. Use it only if the diff holds a
	// workflow command, which shows as an added space.
	if inGitHubActions() && strings.Count(format.Defuse(diff), " ") > strings.Count(diff, " ") {
		diff = format.Defuse(diff)
		c.warn("The diff holds what GitHub's runner would obey, so it is printed altered. " +
			"Use apply, not git apply.")
	}
	err := c.write(diff)
	r.Diff = ""
	fmt.Fprintln(c.stderr, sanitize(r.String()))
	return err
}

func (p *screen) patch(r ask.Report) {
	p.blockQuote(r.Text)
	p.newline()
	p.diff(r.Diff)
	p.newline()
	p.footer(r)
	p.leftOut(newCheckout(r.Repository), r)
	p.warnings(r.Warnings...)
	p.labelled("Untested:", boldYellow, "read it before you run it. To apply it:", plain)
	p.WriteString("  " + program + " apply " + r.ID + "\n") // not wrapped, so that it can be pasted
}

// diff writes a coloured diff. The first column is reserved for each line's sign, so
// that the rest of a wrapped line cannot be mistaken for a line of its own.
func (p *screen) diff(diff string) {
	const red style = "31"
	inHunk := false
	for line := range strings.Lines(diff) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		line = strings.ReplaceAll(line, "\r", `\r`)
		switch sign := line[:min(len(line), 1)]; {
		case sign == "@":
			inHunk = true
			p.sentence(line, boldCyan)
		case sign == "d" || !inHunk: // a file's heading starts with "diff"
			inHunk = false
			p.sentence(line, bold)
		default:
			s := map[string]style{"+": green, "-": red}[sign]
			p.paragraph(span{text: sign, style: s},
				span{text: "…", style: dim}, line[len(sign):], s)
		}
	}
}

func runApply(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("apply", "JOB [--verify CMD] [--undo]",
		"Write a patch from Grok to its repository: all of it, or none if any of its\n"+
			"files has changed. The index is left alone. The JOB last means the newest.")
	f.arguments[""] = []string{"last"}
	output := &sanitizingWriter{to: c.stderr}
	o := ask.ApplyOptions{Output: output, Warn: func(text string) { c.warn(text) }}
	f.BoolVar(&o.Undo, "undo", false, "reverse the patch, if its files have not changed since")
	f.Func("verify", "run the shell command `CMD` afterwards, and take the patch back if it fails",
		func(text string) error {
			o.Verify = strings.TrimSpace(text)
			// With $CMD unset, `--verify "$CMD"` must not count as a check that passed.
			return settings.Expect(o.Verify != "", "a command")
		})
	words, err := f.parse(args)
	switch {
	case err != nil:
		return err
	case len(words) != 1:
		return usagef("apply",
			"Give one JOB from `%s jobs`, and put the command of --verify in quotes", program)
	case o.Undo && o.Verify != "":
		return usagef("apply", "Give either --verify or --undo")
	}
	config := c.localSettings()
	done, err := ask.Apply(ctx, config, words[0], o)
	output.flush()
	if err != nil {
		return err
	}
	return c.print(done)
}

// A sanitizingWriter sanitizes the output of the --verify command, a line at a time.
// That output is untrusted, since the command runs Grok's code.
type sanitizingWriter struct {
	to   io.Writer
	line []byte
}

func (w *sanitizingWriter) Write(data []byte) (int, error) {
	const maxLine = 64 << 10
	for piece := range bytes.Lines(data) {
		w.line = append(w.line, piece...)
		if bytes.HasSuffix(piece, []byte("\n")) || len(w.line) > maxLine {
			w.flush()
		}
	}
	return len(data), nil
}

func (w *sanitizingWriter) flush() {
	if len(w.line) > 0 {
		fmt.Fprintln(w.to, strings.TrimSuffix(sanitize(string(w.line)), "\n"))
		w.line = w.line[:0]
	}
}
