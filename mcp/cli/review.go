package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/cli/internal/format"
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

const batchHelp = "submit to xAI's discounted Batch API, in one round, and print the job's id; needs an API key, and can take a day"

func (f *flags) images(into *[]string) {
	f.repeated("image", into, "show Grok the PNG or JPEG at `PATH`, which cannot be masked; repeat for more")
}

// waits reports whether the command sees its job to the end.
func (j *jobFlags) waits() bool { return !j.background && !j.preview && !j.text }

func runReview(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("review", "[FLAGS] [REMOTE URL]", "Have Grok review a git change. Secrets are withheld, and each finding is checked\nagainst what was sent. Ctrl-C cancels the job.")
	r := ask.Review{Paths: new(ask.Paths)}
	var g gate
	j := f.jobFlags()
	chosen := f.outputFormat()
	f.BoolVar(&r.Batch, "batch", false, batchHelp)
	f.choice("scope", &r.Scope, ask.Scopes(), "`WHAT` to review: working-tree (all that is uncommitted), staged, branch (commits since --base), all (both), or auto (the default: the working tree if a tracked file has changed, else all; with --fail-on, always all)")
	f.StringVar(&r.Base, "base", "", "the `REF` that the branch is compared with, or a range A..B (default: the CI system's base, or the nearest default branch)")
	f.revision("head", &r.Head, "compare --base with `REV`, in place of HEAD")
	f.revision("commit", &r.Commit, "review the one commit `REV`")
	f.repeated("only", &r.Paths.Only, "review only `PATH`, which may be a glob; repeat for more")
	f.repeated("exclude", &r.Paths.Exclude, "leave out `PATH`, which may be a glob; repeat for more")
	f.repeated("include", &r.Paths.Include, "send the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.images(&r.Paths.Images)
	f.StringVar(&r.Focus, "focus", "", "`TEXT` that says what to look at hardest")
	f.BoolVar(&r.Adversarial, "adversarial", false, "attack the design and its assumptions too")
	f.BoolVar(&r.Fresh, "fresh", false, "ignore what earlier reviews found, and what was dismissed")
	f.BoolVar(&r.SinceLast, "since-last", false, "send only what has changed since this branch's last complete review; its open findings still count")
	f.choice("fail-on", &g.failOn, ask.Severities(), "exit 1 on a finding of this `SEVERITY` or worse (critical, high, medium, low), or if a changed file is missed")
	f.BoolVar(&g.allowOutage, "allow-outage", false, "let --fail-on pass, with a warning, if the service is down or rate-limited")
	f.BoolVar(&g.prePush, "pre-push", false, "review what is being pushed; give it the stdin, REMOTE and URL of git's pre-push hook")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	r.Place, r.Choice, r.Base, r.Focus = *j.place, j.choice, strings.TrimSpace(r.Base), strings.TrimSpace(r.Focus)
	r.Gate, j.background = g.failOn != "", j.background || r.Batch
	as, err := resolveFormat("review", *chosen, j.json)
	if err = cmp.Or(err, checkReviewFlags(r, j, g, as, words)); err != nil {
		return err
	}
	j.json = as == format.JSON

	reviews := []ask.Review{r}
	if g.prePush {
		reviews, err = c.reviewsOfPush(ctx, r, words)
	}
	switch {
	case err != nil:
		return c.conclude(g, as, []outcome{{err: err}})
	case !j.waits():
		return c.startReviews(ctx, g, j, reviews)
	}
	var outcomes []outcome
	for _, r := range reviews {
		report, err := c.runJob(ctx, j, preparer(ctx, r))
		outcomes = append(outcomes, outcome{report, err})
		if ctx.Err() != nil && err != nil {
			break
		}
	}
	return c.conclude(g, as, outcomes)
}

func checkReviewFlags(r ask.Review, j *jobFlags, g gate, as string, words []string) error {
	problem := ""
	switch {
	case len(words) > 0 && !g.prePush:
		problem = "review takes only flags: --base for a branch, --path for a directory, --focus for words"
	case len(words) > 2:
		problem = "--pre-push takes only the hook's two arguments, REMOTE and URL"
	case g.prePush && (r.Scope+r.Base+r.Head+r.Commit != "" || r.SinceLast):
		problem = "--pre-push reviews what is pushed, so it cannot go with --scope, --base, --head, --commit or --since-last"
	case r.Batch && (g.failOn != "" || as != format.Text && as != format.JSON):
		problem = "a batch can take a day, so --batch cannot go with --fail-on or a --format for CI; `jobs ID --wait --format FORMAT` shows its findings"
	case g.failOn != "" && !j.waits():
		problem = "--fail-on needs the findings, so it cannot go with --background or a preview"
	case as != format.Text && as != format.JSON && !j.waits():
		problem = "--format " + as + " needs the findings, so it cannot go with --background or a preview"
	case g.allowOutage && g.failOn == "":
		problem = "--allow-outage is for a gate, so it needs --fail-on"
	default:
		return nil
	}
	return usagef("review", "%s", problem)
}

func preparer(ctx context.Context, r ask.Review) func(ask.Settings) (*ask.Order, error) {
	return func(s ask.Settings) (*ask.Order, error) { return ask.PrepareReview(ctx, s, r) }
}

// startReviews previews each review, or starts it in the background.
func (c *console) startReviews(ctx context.Context, g gate, j *jobFlags, reviews []ask.Review) error {
	var failures []error
	for _, r := range reviews {
		if _, err := c.runJob(ctx, j, preparer(ctx, r)); g.acceptsEmpty(err) {
			c.warn(reportOfError(outcome{err: err}).Error.Message)
		} else {
			failures = append(failures, err)
		}
	}
	return joinFailures(failures)
}

// maxPushInput is room for about 100,000 refs.
const maxPushInput = 16 << 20

// reviewsOfPush reads the input of git's pre-push hook. words are the hook's arguments.
func (c *console) reviewsOfPush(ctx context.Context, r ask.Review, words []string) ([]ask.Review, error) {
	// Git gives the hook a pipe. A hook manager that keeps the input gives /dev/null,
	// which would read as a push of nothing.
	if info, err := c.stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, usagef("review", "--pre-push needs the input of git's pre-push hook on stdin; if a hook manager runs it, have that pass stdin on")
	}
	updates, err := c.readStdin(ctx, maxPushInput)
	if err != nil {
		return nil, err
	} else if len(updates) > maxPushInput {
		return nil, errors.New("[INVALID_INPUT] The hook's input is over the limit of 16 MiB; nothing was sent. Push fewer refs at a time.")
	}
	config, err := c.loadSettings()
	if err != nil {
		return nil, err
	}
	remote := ""
	if len(words) > 0 {
		remote = words[0]
	}
	return ask.ReviewsOfPush(ctx, config, r, remote, updates)
}

func runConsult(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("consult", "[FLAGS] [QUESTION] [-]", "Ask Grok about files, with the web, or as a follow-up: QUESTION, or stdin\nwithout one, or both with a final -. Without the web it may ask to read more of\nthe repository. Secrets are withheld. Ctrl-C cancels the job.")
	var q ask.Consult
	j := f.jobFlags()
	f.repeated("file", &q.Files, "attach `PATH`: a file, a directory, a glob or FILE:FROM-TO; repeat for more")
	f.repeated("include", &q.Include, "attach the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.images(&q.Images)
	f.BoolVar(&q.Web, "web", false, "let Grok search the web; it then sees only the files named here")
	f.BoolVar(&q.XSearch, "x-search", false, "let Grok search X, as --web does the web; needs the API backend")
	f.StringVar(&q.Continue, "continue", "", "follow up the consult or review with this `ID`; last is the newest")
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
	report, err := c.runJob(ctx, j, func(s ask.Settings) (*ask.Order, error) { return ask.PrepareConsult(ctx, s, q) })
	if err == nil && j.waits() {
		err = c.showReport(report, j.json)
	}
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

// runJob returns the report of a job that has ended, for the caller to show. A
// preview, or the id of a job in the background, it prints itself. If an order
// cannot be started, the report beside the error says what it left out.
func (c *console) runJob(ctx context.Context, j *jobFlags, prepare func(ask.Settings) (*ask.Order, error)) (ask.Report, error) {
	config, err := c.loadSettings()
	if err != nil {
		return ask.Report{}, err
	}
	erase := c.showPhase("reading the files")
	order, err := prepare(config)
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
	id, attached, err := order.StartContext(ctx, config)
	erase()
	if err != nil {
		return ask.Report{LeftOut: order.Preview().LeftOut}, err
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
	report, err := c.await(ctx, id, noTimeout)
	// Only Ctrl-C cancels. A closed terminal or a supervisor's SIGTERM does not.
	if err == nil && report.State == ask.Running && context.Cause(ctx) == errCtrlC && !attached {
		if _, err = ask.Cancel(c.dirs.State, id); err == nil {
			report, err = c.await(ctx, id, 0)
		}
	}
	if err != nil {
		return report, err
	} else if report.State == ask.Running {
		return report, fmt.Errorf("[CANCELLED] Stopped waiting; the job goes on. See `%s jobs %s --wait`.", program, id)
	}
	return report, nil
}
