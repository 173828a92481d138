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

// workerCommand is how this program starts a job's worker. It is not for people.
const workerCommand = ask.WorkerCommand

func runWorker(ctx context.Context, c *console, id string) error {
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	return ask.Work(ctx, config, id)
}

func runJobs(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("jobs", "[ID] [--wait] [--format FORMAT] [--json]", "List the reviews and consults of the last 7 days, or show one. The ID last\nmeans the newest.")
	f.arguments[""] = []string{"last"}
	wait, asJSON := f.Bool("wait", false, "wait for the job to end; Ctrl-C stops only the wait"), f.jsonOutput()
	chosen := f.outputFormat()
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	as, err := resolveFormat("jobs", *chosen, *asJSON)
	forCI := as != format.Text && as != format.JSON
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
		return c.show(as == format.JSON, map[string]any{"jobs": all}, cmp.Or(text, "There are no jobs."))
	}
	var patience time.Duration
	if *wait {
		patience = noTimeout
	}
	report, err := c.await(ctx, words[0], patience)
	switch {
	case err != nil:
	case *wait && report.State == ask.Running:
		err = fmt.Errorf("[CANCELLED] Stopped waiting; job %s goes on.", report.ID)
	case forCI && (report.Kind == "consult" || report.Kind == "patch" || report.Kind == "video"):
		err = fmt.Errorf("[INVALID_INPUT] Job %s is a %s, and --format %s shows only a review. Give a review's id.", report.ID, report.Kind, as)
	}
	if forCI {
		return c.conclude(gate{}, as, []outcome{{report, err}})
	} else if err == nil {
		err = c.showReport(report, as == format.JSON)
	}
	return err
}

func runCancel(_ context.Context, c *console, args []string) error {
	f := c.newFlags("cancel", "ID", "Stop a running review or consult. Its partial text is kept. The ID last means\nthe newest job.")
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

func (c *console) await(ctx context.Context, id string, patience time.Duration) (ask.Report, error) {
	show, erase := c.statusLine()
	defer erase()
	return ask.Await(ctx, c.dirs.State, id, patience, show)
}

// showReport gives stdout a consult's answer alone, and fails for a failed job.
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
		fmt.Fprintln(c.stderr, inert(r.Footer()))
	default:
		err = c.printReport(r)
	}
	return pointToJob(err, r.ID)
}

// pointToJob adds to a failure to print a result where that result is kept.
func pointToJob(err error, id string) error {
	if err != nil && id != "" {
		return fmt.Errorf("%w. The result is kept: see `%s jobs %s`.", err, program, id)
	}
	return err
}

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

// waits reports whether the command sees its job to the end.
func (j *jobFlags) waits() bool { return !j.background && !j.preview && !j.text }

const batchHelp = "submit to xAI's discounted Batch API, in one round, and print the job's id; needs an API key, and can take a day"

func (f *flags) images(into *[]string) {
	f.repeated("image", into, "show Grok the PNG or JPEG at `PATH`, which cannot be masked; repeat for more")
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

// unlessReaderLeft drops the error of a pipe that was closed early, as head
// does. A preview costs nothing, so nothing is lost.
func unlessReaderLeft(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}
