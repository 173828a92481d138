package ask

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/behaviours"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestImagesReachTheService(t *testing.T) { grokrig.OnBothBackends(t, behaviours.Images) }

func TestImagesGoWithEveryKindOfJob(t *testing.T) {
	t.Parallel()
	plan := grokrig.Saying(harness.Object{"summary": "A plan.", "plan": "A plan.", "answer": "A plan."})
	d, shot := grokrig.NewDesk(t, grokrig.Judging("approve"), grokrig.Answering("Noise."), plan), behaviours.PNG(32, 32)
	d.Repo.Write("shot.png", shot)
	for _, command := range [][]string{{"review"}, {"consult", "Why?"}, {"patch", "Fix it."}} {
		out := d.Home.Run(append(command, "--image", "shot.png", "--preview")...)
		check.Exit(t, out, 0, fmt.Sprintf("shot.png (image, %d bytes)", len(shot)), "cannot be masked")
	}
	d.WantPrompts(0)

	images := []string{"shot.png", "./shot.png"}
	d.Do("grok_review", harness.Object{"images": images})
	d.Do("grok_consult", harness.Object{"question": "Why?", "images": images})
	d.Do("grok_patch", harness.Object{"task": "Fix it.", "plan": true, "images": images})
	for _, request := range d.WantPrompts(3) {
		behaviours.WantImage(t, request, "image/png", shot)
	}
}

func TestImagesGoWithEveryPartAndNoAnswerOutlivesThem(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	d.ByPart(map[int]standin.Reply{2: grokrig.CutOff})
	for i, shot := range []string{behaviours.PNG(32, 32), behaviours.PNG(33, 33)} {
		d.Repo.Write("shot.png", shot)
		d.Do("grok_review", harness.Object{"images": []string{"shot.png"}}).WantParts(t, "partial", "done", "failed", "done")
		for _, request := range d.WantPrompts(3 * (i + 1))[3*i:] {
			behaviours.WantImage(t, request, "image/png", shot)
		}
	}
}

func TestImagesGoInABatch(t *testing.T) {
	d, shot := grokrig.NewBatchDesk(t), behaviours.PNG(32, 32)
	d.Repo.Write("shot.png", shot)
	d.Submit("consult", "Why?", "--image", "shot.png")
	d.WantBatched(1, 0)
	behaviours.WantImage(t, d.Model.Batched()[0], "image/png", shot)
}

func TestImagesPassTheBoundsOfFiles(t *testing.T) {
	t.Parallel()
	d, shot := grokrig.NewDesk(t), behaviours.PNG(32, 32)
	for name, content := range map[string]string{
		".gitignore": "ignored.png\n", ".grokignore": "private.png\n",
		"shot.png": shot, "ignored.png": shot, "private.png": shot, ".env": shot, ".git/shot.png": shot,
		"text.png": "no picture", "cut.png": shot[:len(shot)/2], "huge.png": shot + strings.Repeat("\x00", 20<<20),
		"thin.png": behaviours.PNG(7, 100), "tiny.png": behaviours.PNG(22, 23),
	} {
		d.Repo.Write(name, content)
	}
	harness.Must(t, os.Symlink("shot.png", d.Repo.Path("link.png")))
	for _, tc := range []struct{ name, code, says string }{
		{d.Home.WriteFile("outside.png", shot), "OUTSIDE_WORKSPACE", "outside"},
		{"ignored.png", "NOTHING_SENDABLE", "ignored by git"},
		{".git/shot.png", "NOTHING_SENDABLE", "withheld"},
		{"private.png", "NOTHING_SENDABLE", ".grokignore"},
		{".env", "NOTHING_SENDABLE", "credential"},
		{"link.png", "NOTHING_SENDABLE", "symbolic link"},
		{"absent.png", "INVALID_INPUT", "no file"},
		{"text.png", "INVALID_INPUT", "neither a PNG nor a JPEG"},
		{"cut.png", "INVALID_INPUT", "damaged"},
		{"huge.png", "INVALID_INPUT", "20 MiB"},
		{"thin.png", "INVALID_INPUT", "7 by 100"},
		{"tiny.png", "INVALID_INPUT", "22 by 23"},
	} {
		images := []string{"shot.png", tc.name}
		d.Fails("grok_consult", harness.Object{"question": "Why?", "images": images}, tc.code, tc.says)
		d.Fails("grok_review", harness.Object{"images": images}, tc.code, tc.says)
	}
	var many []string
	for n := range 21 {
		many = append(many, fmt.Sprintf("%d.png", n))
		d.Repo.Write(many[n], shot)
	}
	d.Fails("grok_consult", harness.Object{"question": "Why?", "images": many}, "INVALID_INPUT", "20 images")
	d.WantPrompts(0)
}

func TestImagesBindAFollowUpAsFilesDo(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t, grokrig.Answering("Noise."))
	d.Repo.Write("shot.png", behaviours.PNG(32, 32))
	id := d.Do("grok_consult", harness.Object{"question": "Why?", "images": []string{"shot.png"}}).ID
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": id, "web": true}, "INVALID_INPUT", "sent files")
	d.Repo.Write(".grokignore", "*.png\n")
	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": id}, "NOTHING_SENDABLE", ".grokignore")
	d.WantPrompts(1)
}
