package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/cli/internal/format"
)

func runReview(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("review", "[FLAGS] [REMOTE URL]",
		"Have Grok review a git change. Secrets are withheld, and each finding is checked\n"+
			"against what was sent. Ctrl-C cancels the job.")
	r := ask.Review{Paths: new(ask.Paths)}
	var g gate
	j := f.jobFlags()
	chosen := f.outputFormat()
	f.BoolVar(&r.Batch, "batch", false, batchHelp)
	f.choice("scope", &r.Scope, ask.Scopes(),
		"`WHAT` to review: working-tree (all that is uncommitted), staged, "+
			"branch (commits since --base), all (both), or auto (the default: "+
			"the working tree if a tracked file has changed, else all; with --fail-on, always all)")
	f.StringVar(&r.Base, "base", "", "the `REF` that the branch is compared with, "+
		"or a range A..B (default: the CI system's base, or the nearest default branch)")
	f.revision("head", &r.Head, "compare --base with `REV`, in place of HEAD")
	f.revision("commit", &r.Commit, "review the one commit `REV`")
	f.repeated("only", &r.Paths.Only, "review only `PATH`, which may be a glob; repeat for more")
	f.repeated("exclude", &r.Paths.Exclude,
		"leave out `PATH`, which may be a glob; repeat for more")
	f.repeated("include", &r.Paths.Include,
		"send the file at `PATH`, masked, even if it is ignored or withheld; repeat for more")
	f.images(&r.Paths.Images)
	f.StringVar(&r.Focus, "focus", "", "`TEXT` that says what to look at hardest")
	f.BoolVar(&r.Adversarial, "adversarial", false, "attack the design and its assumptions too")
	f.BoolVar(&r.Fresh, "fresh", false, "ignore what earlier reviews found, and what was dismissed")
	f.BoolVar(&r.SinceLast, "since-last", false,
		"send only what has changed since this branch's last complete review; "+
			"its open findings still count")
	f.choice("fail-on", &g.failOn, ask.Severities(),
		"exit 1 on a finding of this `SEVERITY` or worse (critical, high, medium, low), "+
			"or if a changed file is missed")
	f.BoolVar(&g.allowOutage, "allow-outage", false,
		"let --fail-on pass, with a warning, if the service is down or rate-limited")
	f.BoolVar(&g.prePush, "pre-push", false,
		"review what is being pushed; give it the stdin, REMOTE and URL of git's pre-push hook")
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	r.Place, r.Choice = *j.place, j.choice
	r.Base, r.Focus = strings.TrimSpace(r.Base), strings.TrimSpace(r.Focus)
	r.Gate, j.background = g.failOn != "", j.background || r.Batch
	formatName, err := resolveFormat("review", *chosen, j.json)
	if err = cmp.Or(err, checkReviewFlags(r, j, g, formatName, words)); err != nil {
		return err
	}
	j.json = formatName == format.JSON

	reviews := []ask.Review{r}
	if g.prePush {
		reviews, err = c.reviewsOfPush(ctx, r, words)
	}
	switch {
	case err != nil:
		return c.showReviews(g, formatName, []reviewResult{{err: err}})
	case !j.waits():
		return c.startReviews(ctx, g, j, reviews)
	}
	var finished []reviewResult
	for _, r := range reviews {
		report, err := c.runJob(ctx, j, reviewPreparer(ctx, r))
		finished = append(finished, reviewResult{report, err})
		if ctx.Err() != nil && err != nil {
			break
		}
	}
	return c.showReviews(g, formatName, finished)
}

func checkReviewFlags(r ask.Review, j *jobFlags, g gate, formatName string, words []string) error {
	problem := ""
	switch {
	case len(words) > 0 && !g.prePush:
		problem = "review takes only flags: " +
			"--base for a branch, --path for a directory, --focus for words"
	case len(words) > 2:
		problem = "--pre-push takes only the hook's two arguments, REMOTE and URL"
	case g.prePush && (r.Scope+r.Base+r.Head+r.Commit != "" || r.SinceLast):
		problem = "--pre-push reviews what is pushed, " +
			"so it cannot go with --scope, --base, --head, --commit or --since-last"
	case r.Batch && (g.failOn != "" || isCIFormat(formatName)):
		problem = "a batch can take a day, " +
			"so --batch cannot go with --fail-on or a --format for CI; " +
			"`jobs ID --wait --format FORMAT` shows its findings"
	case g.failOn != "" && !j.waits():
		problem = "--fail-on needs the findings, so it cannot go with --background or a preview"
	case isCIFormat(formatName) && !j.waits():
		problem = "--format " + formatName +
			" needs the findings, so it cannot go with --background or a preview"
	case g.allowOutage && g.failOn == "":
		problem = "--allow-outage is for a gate, so it needs --fail-on"
	default:
		return nil
	}
	return usagef("review", "%s", problem)
}

func reviewPreparer(ctx context.Context, r ask.Review) prepareFunc {
	return func(s ask.Settings) (*ask.Order, error) { return ask.PrepareReview(ctx, s, r) }
}

// startReviews previews each review, or starts it in the background.
func (c *console) startReviews(ctx context.Context,
	g gate, j *jobFlags, reviews []ask.Review) error {
	var failures []error
	for _, r := range reviews {
		if _, err := c.runJob(ctx, j, reviewPreparer(ctx, r)); g.acceptsEmpty(err) {
			c.warn(reportOfError(reviewResult{err: err}).Error.Message)
		} else {
			failures = append(failures, err)
		}
	}
	return joinFailures(failures)
}

// maxPushInput is room for about 100,000 refs.
const maxPushInput = 16 << 20

// reviewsOfPush returns the reviews for a push, which it reads from the stdin of git's
// pre-push hook. words are the hook's arguments.
func (c *console) reviewsOfPush(ctx context.Context,
	r ask.Review, words []string) ([]ask.Review, error) {
	// Git gives the hook a pipe. A hook manager that keeps the input gives /dev/null,
	// which would read as a push of nothing.
	if info, err := c.stdin.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
		return nil, usagef("review",
			"--pre-push needs the input of git's pre-push hook on stdin; "+
				"if a hook manager runs it, have that pass stdin on")
	}
	updates, err := c.readStdin(ctx, maxPushInput)
	if err != nil {
		return nil, err
	} else if len(updates) > maxPushInput {
		return nil, errors.New("[INVALID_INPUT] The hook's input is over the limit of 16 MiB; " +
			"nothing was sent. Push fewer refs at a time.")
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
