package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/cli/internal/format"
)

// This file has the commands that list and cancel jobs, and the flow that review,
// consult and patch share (runJob):
//
//  1. Prepare the order. --preview and --preview-text print it and stop here.
//  2. Start the job in a worker process, or attach to an identical job that is running.
//     --background prints the id and stops here.
//  3. Wait for the report. Ctrl-C cancels the job, unless this command only attached to
//     it. Any other signal ends just the wait.

// workerCommand is the hidden command that runs a job's worker.
const workerCommand = ask.WorkerCommand

func runWorker(ctx context.Context, c *console, id string) error {
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	return ask.Work(ctx, config, id)
}

func runJobs(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("jobs", "[ID] [--wait] [--format FORMAT] [--json]",
		"List the reviews and other jobs of the last 7 days, or show one. The ID last\n"+
			"means the newest.")
	f.arguments[""] = []string{"last"}
	wait := f.Bool("wait", false, "wait for the job to end; Ctrl-C stops only the wait")
	asJSON, chosen := f.jsonOutput(), f.outputFormat()
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	formatName, err := resolveFormat("jobs", *chosen, *asJSON)
	forCI := isCIFormat(formatName)
	switch {
	case err != nil:
		return err
	case len(words) > 1 || len(words) == 0 && (*wait || forCI):
		return usagef("jobs", "Give one ID from `%s jobs`", program)
	case len(words) == 0:
		all, text := ask.Jobs(c.dirs.State), ""
		for _, job := range all {
			text += job.Started.Local().Format(time.DateTime) + "  " + ask.Describe(job) + "\n"
		}
		return c.show(formatName == format.JSON,
			map[string]any{"jobs": all}, cmp.Or(text, "There are no jobs."))
	}
	var waitLimit time.Duration
	if *wait {
		waitLimit = noTimeout
	}
	report, err := c.await(ctx, words[0], waitLimit)
	switch {
	case err != nil:
	case *wait && report.State == ask.Running:
		err = fmt.Errorf("[CANCELLED] Stopped waiting; job %s goes on.", report.ID)
	case forCI && (report.Kind == "consult" || report.Kind == "patch" || report.Kind == "video"):
		err = fmt.Errorf("[INVALID_INPUT] Job %s is a %s, and --format %s shows only a review. "+
			"Give a review's id.", report.ID, report.Kind, formatName)
	}
	if forCI {
		return c.showReviews(gate{}, formatName, []reviewResult{{report, err}})
	} else if err == nil {
		err = c.showReport(report, formatName == format.JSON)
	}
	return err
}

func runCancel(_ context.Context, c *console, args []string) error {
	f := c.newFlags("cancel", "ID",
		"Stop a running review or other job. Its partial text is kept. The ID last means\n"+
			"the newest job.")
	f.arguments[""] = []string{"last"}
	words, err := f.parse(args)
	if err != nil {
		return err
	} else if len(words) != 1 {
		return usagef("cancel", "Give one ID from `%s jobs`", program)
	}
	job, err := ask.Cancel(c.dirs.State, words[0])
	if err != nil {
		return err
	}
	return c.print(ask.Describe(job))
}

// await waits up to waitLimit for a job to end, and shows its progress on the status
// line.
func (c *console) await(ctx context.Context, id string,
	waitLimit time.Duration) (ask.Report, error) {
	show, erase := c.statusLine()
	defer erase()
	return ask.Await(ctx, c.dirs.State, id, waitLimit, show)
}

// showReport prints a job's report in the form that suits its kind. For a consult,
// stdout gets only the answer. A failed job is returned as an error.
func (c *console) showReport(r ask.Report, asJSON bool) (err error) {
	switch {
	case asJSON:
		if err = c.printJSON(r); err == nil && r.Error != nil {
			return r.Error
		}
	case r.Error != nil:
		return failedJob{r}
	case r.Diff != "":
		err = c.printPatch(r)
	case r.State == ask.Done && r.Verdict == "":
		err = c.print(r.Text)
		fmt.Fprintln(c.stderr, sanitize(r.Footer()))
	default:
		err = c.printReport(r)
	}
	return addJobHint(err, r.ID)
}

// addJobHint adds to an output error the command that shows the stored result again.
func addJobHint(err error, id string) error {
	if err != nil && id != "" {
		return fmt.Errorf("%w. The result is kept: see `%s jobs %s`.", err, program, id)
	}
	return err
}

// jobFlags holds the flags that review, consult and patch share.
type jobFlags struct {
	place                           *ask.Place
	choice                          ask.Choice
	preview, text, background, json bool
}

func (f *flags) jobFlags() *jobFlags {
	j := &jobFlags{place: f.place()}
	f.choice("profile", &j.choice.Profile, ask.Profiles(),
		"a preset `NAME` for model and effort: "+
			"fast (a quicker model), thrifty (low effort) or deep (more effort and more reading)")
	f.modelChoice(&j.choice.Model, &j.choice.Effort)
	f.BoolVar(&j.preview, "preview", false,
		"list what would be sent and left out, and send nothing")
	f.BoolVar(&j.text, "preview-text", false,
		"print the very text that would be sent, and send nothing")
	f.BoolVar(&j.background, "background", false,
		"print the job's id and return at once; the jobs command shows the result")
	f.BoolVar(&j.json, "json", false, "print the result as JSON")
	return j
}

// waits reports whether the command waits for its job to end.
func (j *jobFlags) waits() bool { return !j.background && !j.preview && !j.text }

const batchHelp = "submit to xAI's discounted Batch API, in one round, and print the job's id; " +
	"needs an API key, and can take a day"

func (f *flags) images(into *[]string) {
	f.repeated("image", into,
		"show Grok the PNG or JPEG at `PATH`, which cannot be masked; repeat for more")
}

// A prepareFunc reads the files for a job and returns its order. It sends nothing.
type prepareFunc func(ask.Settings) (*ask.Order, error)

// runAndShowJob calls runJob, and prints the report if the command waited for one.
func (c *console) runAndShowJob(ctx context.Context, j *jobFlags, prepare prepareFunc) error {
	report, err := c.runJob(ctx, j, prepare)
	if err == nil && j.waits() {
		err = c.showReport(report, j.json)
	}
	return err
}

// runJob prepares a job, starts it and waits for it, and returns the report for the
// caller to print. For a preview or a background job, it prints the preview or the id
// itself, and returns an empty report. If the job cannot be started, the report that
// comes with the error lists the files that were left out.
func (c *console) runJob(ctx context.Context, j *jobFlags,
	prepare prepareFunc) (ask.Report, error) {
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
		return ask.Report{}, ignoreBrokenPipe(c.print(order.Text()))
	case j.preview:
		return ask.Report{}, ignoreBrokenPipe(c.showReport(order.Preview(), j.json))
	}
	erase = c.showPhase("starting the job")
	id, attached, err := order.StartContext(ctx, config)
	erase()
	if err != nil {
		return ask.Report{LeftOut: order.Preview().LeftOut}, err
	}
	if attached {
		c.warn("The same request was already running, or had just ended unread; " +
			"this is that job, and nothing more was sent.")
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
		return report, fmt.Errorf("[CANCELLED] Stopped waiting; the job goes on. "+
			"See `%s jobs %s --wait`.", program, id)
	}
	return report, nil
}

// ignoreBrokenPipe drops the error from a pipe that its reader closed early, as head
// does. It is for previews, which cost nothing to repeat.
func ignoreBrokenPipe(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
