package cli

import (
	"cmp"
	"context"
	"fmt"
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
