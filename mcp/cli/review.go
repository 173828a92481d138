package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"codex-grok-mcp/ask"
)

// jobFlags are those that review and consult share.
type jobFlags struct {
	place                           ask.Place
	choice                          ask.Choice
	preview, text, background, json bool
}

func (f *flags) jobFlags() *jobFlags {
	j := new(jobFlags)
	f.StringVar(&j.place.Path, "path", "", "use the repository that holds `DIR` (default: the working directory)")
	f.choice("profile", &j.choice.Profile, ask.Profiles(), "a preset `NAME` for model and effort: fast (a quicker model), thrifty (low effort) or deep (more effort and more reading)")
	f.modelChoice(&j.choice.Model, &j.choice.Effort)
	f.BoolVar(&j.preview, "preview", false, "list what would be sent and left out, and send nothing")
	f.BoolVar(&j.text, "preview-text", false, "print the very text that would be sent, and send nothing")
	f.BoolVar(&j.background, "background", false, "print the job's id and return at once; the jobs command shows the result")
	f.BoolVar(&j.json, "json", false, "print the result as JSON")
	return j
}

func runReview(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("review", "[FLAGS]", "Have Grok review a git change. Secrets are withheld, and each finding is checked\nagainst what was sent. Ctrl-C cancels the job.")
	var r ask.Review
	var failOn string
	j := f.jobFlags()
	f.choice("scope", &r.Scope, ask.Scopes(), "`WHAT` to review: working-tree (all that is uncommitted), staged, branch (commits since --base), or auto (the default: the working tree if dirty, else the branch)")
	f.StringVar(&r.Base, "base", "", "the `REF` that the branch is compared with (default: the main branch)")
	f.StringVar(&r.Focus, "focus", "", "`TEXT` that says what to look at hardest")
	f.BoolVar(&r.Adversarial, "adversarial", false, "attack the design and its assumptions too")
	f.choice("fail-on", &failOn, ask.Severities(), "exit 1 on a finding of this `SEVERITY` or worse (critical, high, medium, low), or on code too large to send")
	if words, err := f.parse(args); err != nil {
		return err
	} else if len(words) > 0 {
		return usagef("review", "review takes only flags: --base for a branch, --path for a directory, --focus for words")
	}
	if failOn != "" && (j.background || j.preview || j.text) {
		return usagef("review", "--fail-on needs the findings, so it cannot go with --background or a preview")
	}
	r.Place, r.Choice, r.Base, r.Focus = j.place, j.choice, strings.TrimSpace(r.Base), strings.TrimSpace(r.Focus)
	report, err := c.runJob(ctx, j, func(s ask.Settings) (*ask.Order, error) { return ask.PrepareReview(ctx, s, r) })
	failure, _ := errors.AsType[*ask.Error](err)
	switch {
	case failOn == "":
	case failure != nil && failure.Code == ask.CodeNoChanges: // a gate has nothing to stop
		c.warn(failure.Message)
		return nil
	case err == nil && report.Reaches(failOn):
		return errors.New("[REVIEW_FAILED] There are findings of severity " + failOn + " or worse.")
	case err == nil && report.Missed():
		return errors.New("[REVIEW_FAILED] Some changed code could not be sent, so the review cannot pass. The list of what was left out says why.")
	}
	return err
}

func runConsult(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("consult", "[FLAGS] [QUESTION] [-]", "Ask Grok about files, with the web, or as a follow-up: QUESTION, or stdin\nwithout one, or both with a final -. Without the web it may ask to read more of\nthe repository. Secrets are withheld. Ctrl-C cancels the job.")
	var q ask.Consult
	j := f.jobFlags()
	f.Func("file", "attach the file at `PATH`; repeat for more", func(path string) error {
		q.Files = append(q.Files, path)
		return nil
	})
	f.BoolVar(&q.Web, "web", false, "let Grok search the web; it then sees only the files named here")
	f.BoolVar(&q.XSearch, "x-search", false, "let Grok search X, as --web does the web; needs the API backend")
	f.StringVar(&q.Continue, "continue", "", "follow up the consult or review with this `ID`")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if q.Question, err = c.readText(ctx, "consult", words, ask.MaxPromptBytes); err != nil {
		return err
	}
	q.Place, q.Choice = j.place, j.choice
	_, err = c.runJob(ctx, j, func(s ask.Settings) (*ask.Order, error) { return ask.PrepareConsult(ctx, s, q) })
	return err
}

func (c *console) runJob(ctx context.Context, j *jobFlags, prepare func(ask.Settings) (*ask.Order, error)) (ask.Report, error) {
	v, err := c.settings()
	if err != nil {
		return ask.Report{}, err
	}
	order, err := prepare(v.ask)
	switch {
	case err != nil:
		return ask.Report{}, err
	case j.text:
		return ask.Report{}, c.print(order.Text())
	case j.preview:
		return ask.Report{}, c.showReport(order.Preview(), j.json)
	}
	id, attached, err := order.StartContext(ctx, v.ask)
	if err != nil {
		return ask.Report{}, err
	}
	if attached {
		c.warn("The same request was already running, or had just ended unread; this is that job, and nothing more was sent.")
	}
	if j.background {
		if isTerminal(c.stderr) {
			defer fmt.Fprintf(c.stderr, "(For the result, run `%s jobs %s --wait`.)\n", program, id)
		}
		return ask.Report{}, c.show(j.json, map[string]string{"job_id": id}, id)
	}
	report, err := c.await(ctx, id, patient)
	// Only Ctrl-C cancels. A closed terminal or a supervisor's SIGTERM does not.
	if err == nil && report.State == ask.Running && context.Cause(ctx) == errCtrlC && !attached {
		if _, err = ask.Cancel(c.dirs.state, id); err == nil {
			report, err = c.await(ctx, id, 0)
		}
	}
	if err != nil {
		return report, err
	} else if report.State == ask.Running {
		return report, fmt.Errorf("[CANCELLED] Stopped waiting; the job goes on. See `%s jobs %s --wait`.", program, id)
	}
	return report, c.showReport(report, j.json)
}
