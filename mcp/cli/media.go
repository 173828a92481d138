package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"codex-grok-mcp/ask"
	"codex-grok-mcp/mcp/internal/settings"
)

func runMedia(ctx context.Context, c *console, args []string) error {
	return c.dispatch(ctx, "media", mediaCommands(), args)
}

// media adds the flags that images and videos share.
func (f *flags) media(m *ask.Media, resolutions, ratios string) {
	f.StringVar(&m.Out, "out", "", "save to `FILE`, which must not exist")
	f.StringVar(&m.Out, "output", "", "the same as --out `FILE`")
	f.StringVar(&m.Model, "model", "", "the `ID` of a grok-imagine model")
	f.choice("resolution", &m.Resolution,
		strings.Split(resolutions, ", "), "the `SIZE`: "+resolutions)
	f.choice("aspect-ratio", &m.AspectRatio,
		strings.Split(ratios, ", "), "the shape, as `W:H`: "+ratios)
}

const videoRatios = "1:1, 16:9, 9:16, 4:3, 3:4, 3:2, 2:3"

func runMediaImage(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("media image", "--out FILE [FLAGS] [PROMPT] [-]",
		"Generate an image, or edit one, and print the path of its file. This needs an\n"+
			"API key, and is billed to its credit.")
	var m ask.Media
	f.media(&m, "1k, 1.5k, 2k",
		"auto, "+videoRatios+", 2:1, 1:2, 19.5:9, 9:19.5, 20:9, 9:20, 21:9, 5:2")
	f.repeated("image", &m.Images, "edit the PNG, JPEG or WebP at `PATH`; repeat for up to 5")
	asJSON := f.jsonOutput()
	words, err := f.parse(args)
	if err != nil {
		return err
	} else if len(m.Images) > 5 {
		return usagef(f.Name(), "Give --image at most 5 times")
	}
	if m.Prompt, err = c.readMediaPrompt(ctx, f.Name(), m, words); err != nil {
		return err
	}
	config, err := c.loadSettings()
	if err != nil {
		return err
	}
	erase := c.showPhase("making the image")
	answer, err := m.MakeImage(ctx, config)
	erase()
	if err != nil {
		return err
	}
	return c.showSaved(answer, m.Out, "", *asJSON)
}

func runMediaVideo(ctx context.Context, c *console, args []string) error {
	f := c.newFlags("media video", "--out FILE [FLAGS] [PROMPT] [-]",
		"Generate a video, or edit one, and print the path of its file. This needs an\n"+
			"API key, and is billed to its credit. A video is a job that cannot be\n"+
			"cancelled: Ctrl-C stops only the wait, and the file is still saved.")
	var m ask.Media
	f.media(&m, "480p, 720p, 1080p", videoRatios)
	f.repeated("image", &m.Images, "start from the PNG, JPEG or WebP at `PATH`")
	f.Func("video", "edit the MP4 at `PATH`", func(text string) error {
		m.Video = text
		// With $FILE unset, `--video "$FILE"` must not generate, and pay for, a new video.
		return settings.Expect(text != "", "a file")
	})
	f.Func("duration", "the length in `SECONDS`, from 1 to 15", func(text string) (err error) {
		m.Seconds, err = strconv.Atoi(strings.TrimSuffix(text, "s"))
		return settings.Expect(err == nil && 1 <= m.Seconds && m.Seconds <= 15, "1 to 15 seconds")
	})
	resume := f.String("resume", "",
		"fetch the video of the stopped job with this `ID`, at no further cost")
	f.values["resume"] = []string{"last"}
	background := f.Bool("background", false, "print the job's id, and do not wait")
	asJSON := f.jsonOutput()
	words, err := f.parse(args)
	hasGenerationFlags := len(m.Images) > 0 || m.Seconds != 0 ||
		m.Resolution != "" || m.AspectRatio != ""
	switch {
	case err != nil:
		return err
	case len(m.Images) > 1:
		return usagef(f.Name(), "Give --image once")
	case m.Video != "" && hasGenerationFlags:
		return usagef(f.Name(),
			"An edit with --video takes no --image, --duration, --resolution or --aspect-ratio")
	case *resume != "" && (hasGenerationFlags || len(words) > 0 || m.Video != "" || m.Model != ""):
		return usagef(f.Name(),
			"--resume fetches the video as it was asked for; give no prompt, model, input or size")
	case *resume == "":
		if m.Prompt, err = c.readMediaPrompt(ctx, f.Name(), m, words); err != nil {
			return err
		}
	}
	id, err := c.startVideo(ctx, m, *resume)
	if err != nil {
		return err
	} else if *background {
		return c.show(*asJSON, map[string]string{"job_id": id}, id)
	}
	return c.awaitVideo(ctx, id, m.Out, *asJSON)
}

func (c *console) readMediaPrompt(ctx context.Context,
	command string, m ask.Media, words []string) (string, error) {
	if m.Out == "" || m.Out == "-" {
		return "", usagef(command, "Name the file to save to, with --out FILE")
	}
	return c.readText(ctx, command, words, ask.MaxPromptBytes)
}

func (c *console) startVideo(ctx context.Context,
	m ask.Media, resume string) (id string, err error) {
	config, err := c.loadSettings()
	if err != nil {
		return "", err
	} else if resume != "" {
		return m.ResumeVideo(ctx, config, resume)
	}
	id, attached, err := m.StartVideo(ctx, config)
	if err == nil && attached {
		c.warn("Job " + id + " has asked for the same video, so it is not submitted again.")
	}
	return id, err
}

func (c *console) awaitVideo(ctx context.Context, id, out string, asJSON bool) error {
	r, err := c.await(ctx, id, noTimeout)
	switch {
	case err != nil:
		return err
	case r.State == ask.Running:
		return fmt.Errorf("[CANCELLED] Stopped waiting. "+
			"A video cannot be cancelled and is billed either way, "+
			"so the job goes on and will save it: see `%s jobs %s --wait`.", program, id)
	case r.Error != nil:
		return c.showReport(r, asJSON)
	}
	return c.showSaved(ask.Answer{
		Text: r.Text, Warnings: r.Warnings, Model: r.Model, ElapsedMS: r.ElapsedMS,
		CostUSD: r.CostUSD, UsageBoundary: r.UsageBoundary,
	}, out, id, asJSON)
}

// showSaved prints the path of a saved image or video. It fails if that path is not out,
// so that a script does not go on to use some other file that is there.
func (c *console) showSaved(a ask.Answer, out, jobID string, asJSON bool) error {
	saved := struct {
		File    string   `json:"file"`
		JobID   string   `json:"job_id,omitzero"`
		Model   string   `json:"model"`
		CostUSD *float64 `json:"cost_usd,omitzero"`
	}{a.Text, jobID, a.Model, a.CostUSD}
	err := c.show(asJSON, saved, a.Text)
	if !asJSON {
		fmt.Fprintln(c.stderr, sanitize(a.Summary()))
	}
	c.warn(a.Warnings...)
	// A result that was saved anywhere else has a random name, so the base names differ.
	if out != "" && filepath.Base(a.Text) != filepath.Base(out) {
		return fmt.Errorf("[SAVED_ELSEWHERE] The result is not in %s. Move %s where you want it.",
			quoteFileName(out), quoteFileName(a.Text))
	}
	return err
}
