package ask

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

var videoCommand = []string{"media", "video", "A fox", "--out", "a.mp4"}

func requestsTo(model *standin.Server, path string) (count int) {
	for _, request := range model.Requests() {
		if request.Path == path {
			count++
		}
	}
	return count
}

func wantVideosSubmitted(t *testing.T, model *standin.Server, want int) {
	t.Helper()
	if got := requestsTo(model, "/v1/videos/generations"); got != want {
		t.Errorf("%d videos were submitted, want %d", got, want)
	}
}

// polledVideoJob returns the id of the one job, once it has begun to poll.
func polledVideoJob(t *testing.T, home *harness.Home, model *standin.Server) string {
	harness.Eventually(t, "a poll", func() bool { return requestsTo(model, standin.VideoPoll) > 0 })
	dirs, _ := filepath.Glob(home.Path(grokrig.JobsDir, "job-*"))
	id := filepath.Base(dirs[0])
	check.Text(t, home.ReadFile(filepath.Join(grokrig.JobsDir, id, "video.json")), `"request_id":"video-1"`)
	return id
}

func TestMediaVideoGeneratesAndEdits(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	model.ScriptVideo(standin.VideoAccepted(), standin.Reply{Status: 503}, standin.VideoPending(), standin.VideoDone(model.URL+standin.VideoDownload))
	home.WriteFile("work/first.png", standin.ImageFile)
	out := home.Run(append(videoCommand, "--duration", "5", "--image", "first.png")...)
	check.Exit(t, out, 0, "$0.6400")
	wantMediaFile(t, out.Stdout, standin.VideoFile)
	check.Text(t, string(model.Requests()[0].Body), `{"model":"grok-imagine-video","prompt":"A fox","duration":5,"image":{"url":"data:image/png;`)
	wantVideosSubmitted(t, model, 1)
	check.Exit(t, home.Run("jobs", "last"), 0, "/work/a.mp4", "video, done")
	check.Exit(t, home.Run("consult", "--continue", "last", "Why?"), 1, "is a video")

	check.Exit(t, home.Run("media", "video", "At night", "--video", "a.mp4", "--out", "b.mp4", "--json"), 0, `/work/b.mp4","job_id":"job-`)
	if requestsTo(model, "/v1/videos/edits") != 1 || !model.Saw(`"video":{"url":"data:video/mp4;base64,`) {
		t.Error("the edit was not sent as one")
	}
	for _, request := range model.Requests() {
		if request.Path == standin.VideoDownload && request.Header.Get("Authorization") != "" {
			t.Error("a download carried the key")
		}
	}
}

func TestMediaVideoFailures(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	for i, c := range []struct {
		reply standin.Reply
		says  string
	}{
		{standin.VideoFailed("invalid_argument", grokrig.AccountDetails), "waiting will not help"},
		{standin.VideoFailed("failed_precondition", grokrig.AccountDetails), "waiting will not help"},
		{standin.VideoFailed("permission_denied", grokrig.AccountDetails), "[ACCESS_DENIED]"},
		{standin.VideoFailed("service_unavailable", grokrig.AccountDetails), "Ask again later"},
		{standin.VideoFailed("internal_error", grokrig.AccountDetails), "Ask again later"},
		{standin.VideoFailed("invalid_argument", "Rejected by content moderation"), "[REFUSED]"},
		{standin.Reply{Status: 400, Text: "Rejected by content moderation"}, "[REFUSED]"},
		{standin.VideoModerated(model.URL + standin.VideoDownload), "[REFUSED]"},
		{standin.VideoExpired(), "[MEDIA_EXPIRED]"},
		{standin.Reply{Status: 404}, "[MEDIA_EXPIRED]"},
		{standin.VideoDone(""), "[INVALID_OUTPUT]"},
	} {
		model.ScriptVideo(c.reply)
		out := home.Run(videoCommand...)
		check.Exit(t, out, 1, c.says)
		check.Absent(t, "the error", out.Stdout+out.Stderr, standin.APIKey, standin.TeamID, "--resume")
		wantVideosSubmitted(t, model, i+1)
	}
	model.Override("/v1/videos/generations", standin.Reply{Status: 500})
	check.Exit(t, home.Run(videoCommand...), 1, "may have used allowance or credit")
	check.Exit(t, home.Run("media", "video", "--resume", "last"), 1, "no video at xAI")
	wantVideosSubmitted(t, model, 12)
	if _, total := readUsage(t, home); total.Failed != 12 || total.UnknownCost != 10 {
		t.Errorf("the ledger has %+v", total)
	}
	wantNoMedia(t, home)
}

func TestMediaVideoOutlivesCtrlCAndCancel(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	model.ScriptVideo(standin.VideoAccepted())
	var stderr strings.Builder
	cmd := home.Command(harness.Binary(t, harness.Server), videoCommand...)
	cmd.Stderr = &stderr
	harness.Must(t, cmd.Start())
	id := polledVideoJob(t, home, model)
	harness.Must(t, cmd.Process.Signal(os.Interrupt))
	cmd.Wait()
	check.Text(t, stderr.String(), "cannot be cancelled", "jobs "+id+" --wait")
	check.Exit(t, home.Run("cancel", id), 1, "cannot be cancelled", "billed", "/work/a.mp4")
	check.Exit(t, home.Run(append(videoCommand, "--background")...), 0, id, "not submitted again")

	model.ScriptVideo()
	check.Exit(t, home.Run("jobs", id, "--wait"), 0, "/work/a.mp4")
	wantMediaFile(t, home.Path("work/a.mp4"), standin.VideoFile)
	wantVideosSubmitted(t, model, 1)
}

func TestMediaVideoOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	for signal, again := range map[syscall.Signal][]string{
		syscall.SIGKILL: videoCommand,
		syscall.SIGTERM: {"media", "video", "--resume", "last"},
	} {
		home, model := grokrig.WithAPIKey(t)
		model.ScriptVideo(standin.VideoPending())
		check.Exit(t, home.Run(append(videoCommand, "--background")...), 0)
		id := polledVideoJob(t, home, model)
		pid, err := strconv.Atoi(home.ReadFile(filepath.Join(grokrig.JobsDir, id, "worker.lock")))
		harness.Must(t, err)
		harness.Must(t, syscall.Kill(pid, signal))
		check.Exit(t, home.Run("jobs", id, "--wait"), 1, "[WORKER_DIED]", "media video --resume "+id)

		model.ScriptVideo()
		check.Exit(t, home.Run(again...), 0)
		wantMediaFile(t, home.Path("work/a.mp4"), standin.VideoFile)
		wantVideosSubmitted(t, model, 1)
	}
}

func TestMediaVideoIsFetchedAgainAfterAFailedDownload(t *testing.T) {
	t.Parallel()
	home, model := grokrig.WithAPIKey(t)
	model.ScriptVideo(standin.VideoDone(model.URL+"/files/absent"), standin.VideoDone(model.URL+standin.VideoDownload))
	check.Exit(t, home.Run(videoCommand...), 1, "[DOWNLOAD_FAILED]", "--resume")
	check.Exit(t, home.Run("media", "video", "--resume", "last", "--out", "b.mp4"), 0)
	wantMediaFile(t, home.Path("work/b.mp4"), standin.VideoFile)
	check.Exit(t, home.Run("usage", "--json"), 0, `"kind":"video"`, `"cost_usd":0.64`)
	if _, total := readUsage(t, home); total.Calls != 1 {
		t.Errorf("the ledger has %d calls for one video", total.Calls)
	}
	wantVideosSubmitted(t, model, 1)
}
