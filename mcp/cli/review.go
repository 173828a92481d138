package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"codex-grok-mcp/ask"
)

// jobFlags are those that review and consult share.
type jobFlags struct {
	place                           *ask.Place
	choice                          ask.Choice
	preview, text, background, json bool
}

func (f *flags) jobFlags() *jobFlags {
	j := &jobFlags{place: f.place()}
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
	r := ask.Review{Paths: new(ask.Paths)}
	var failOn string
	j := f.jobFlags()
	f.choice("scope", &r.Scope, ask.Scopes(), "`WHAT` to review: working-tree (all that is uncommitted), staged, branch (commits since --base), all (both), or auto (the default: the working tree if a tracked file has changed, else all; with --fail-on, always all)")
	f.StringVar(&r.Base, "base", "", "the `REF` that the branch is compared with, or a range A..B (default: the CI system's base, or the nearest default branch)")
	f.revision("head", &r.Head, "compare --base with `REV`, in place of HEAD")
	f.revision("commit", &r.Commit, "review the one commit `REV`")
	f.repeated("only", &r.Paths.Only, "review only `PATH`, which may be a glob; repeat for more")
	f.repeated("exclude", &r.Paths.Exclude, "leave out `PATH`, which may be a glob; repeat for more")
	f.repeated("include", &r.Paths.Include, "send the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.StringVar(&r.Focus, "focus", "", "`TEXT` that says what to look at hardest")
	f.BoolVar(&r.Adversarial, "adversarial", false, "attack the design and its assumptions too")
	f.BoolVar(&r.Fresh, "fresh", false, "ignore what earlier reviews found, and what was dismissed")
	f.BoolVar(&r.SinceLast, "since-last", false, "send only what has changed since this branch's last complete review; its open findings still count")
	f.choice("fail-on", &failOn, ask.Severities(), "exit 1 on a finding of this `SEVERITY` or worse (critical, high, medium, low), or if a changed file is missed")
	if words, err := f.parse(args); err != nil {
		return err
	} else if len(words) > 0 {
		return usagef("review", "review takes only flags: --base for a branch, --path for a directory, --focus for words")
	}
	if failOn != "" && (j.background || j.preview || j.text) {
		return usagef("review", "--fail-on needs the findings, so it cannot go with --background or a preview")
	}
	r.Place, r.Choice, r.Base, r.Focus = *j.place, j.choice, strings.TrimSpace(r.Base), strings.TrimSpace(r.Focus)
	r.Gate = failOn != ""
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
		return errors.New("[REVIEW_FAILED] Some changed code could not be sent or reviewed, so the review cannot pass. The list of what was left out says why.")
	case err == nil && report.Verdict == "partial":
		return errors.New("[REVIEW_FAILED] Grok's reply may be incomplete, so the review cannot pass. The warnings say why.")
	}
	return err
}

func runConsult(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("consult", "[FLAGS] [QUESTION] [-]", "Ask Grok about files, with the web, or as a follow-up: QUESTION, or stdin\nwithout one, or both with a final -. Without the web it may ask to read more of\nthe repository. Secrets are withheld. Ctrl-C cancels the job.")
	var q ask.Consult
	j := f.jobFlags()
	f.repeated("file", &q.Files, "attach `PATH`: a file, a directory, a glob or FILE:FROM-TO; repeat for more")
	f.repeated("include", &q.Include, "attach the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.BoolVar(&q.Web, "web", false, "let Grok search the web; it then sees only the files named here")
	f.BoolVar(&q.XSearch, "x-search", false, "let Grok search X, as --web does the web; needs the API backend")
	f.StringVar(&q.Continue, "continue", "", "follow up the consult or review with this `ID`; last is the newest")
	f.values["continue"] = []string{"last"}
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if q.Question, err = c.readText(ctx, "consult", words, ask.MaxPromptBytes); err != nil {
		return err
	}
	q.Place, q.Choice = *j.place, j.choice
	_, err = c.runJob(ctx, j, func(s ask.Settings) (*ask.Order, error) { return ask.PrepareConsult(ctx, s, q) })
	return err
}

// unlessReaderLeft drops the error of a pipe that was closed early, as head
// does. A preview costs nothing, so nothing is lost.
func unlessReaderLeft(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (c *console) runJob(ctx context.Context, j *jobFlags, prepare func(ask.Settings) (*ask.Order, error)) (ask.Report, error) {
	v, err := c.settings()
	if err != nil {
		return ask.Report{}, err
	}
	erase := c.showPhase("reading the files")
	order, err := prepare(v.ask)
	erase()
	switch {
	case err != nil:
		return ask.Report{}, err
	case j.text:
		c.warn(order.Preview().Warnings...)
		return ask.Report{}, unlessReaderLeft(c.print(order.Text()))
	case j.preview:
		return ask.Report{}, unlessReaderLeft(c.showReport(order.Preview(), j.json))
	}
	erase = c.showPhase("starting the job")
	id, attached, err := order.StartContext(ctx, v.ask)
	erase()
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
