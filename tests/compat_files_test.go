package tests

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const (
	storedSettings = ".config/codex-grok-mcp/settings.json"
	// fixtureHome stands for the home directory in the fixtures.
	fixtureHome = "/home/user"
)

// fixtureHour is the hour to which the fixtures' times are moved, since
// receipts and jobs expire.
var fixtureHour = time.Now().UTC().Add(-time.Hour).Format("2006-01-02T15")

// version1 returns a file that version 1 wrote, as if that was an hour or two ago.
func version1(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(path.Join("testdata/v1", name))
	harness.Must(t, err)
	return regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d`).ReplaceAllString(string(data), fixtureHour)
}

// version1Files is version1 for all below a directory, by their names inside it.
func version1Files(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	harness.Must(t, fs.WalkDir(os.DirFS(path.Join("testdata/v1", dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = version1(t, path.Join(dir, name))
		}
		return err
	}))
	return files
}

func parsedObject(t *testing.T, text string) (object harness.Object) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(text), &object))
	return object
}

// holdsAll reports whether got has all that want has. An object may have more.
func holdsAll(got, want any) bool {
	switch want := want.(type) {
	case harness.Object:
		object, ok := got.(harness.Object)
		for name, member := range want {
			ok = ok && holdsAll(object[name], member)
		}
		return ok
	case []any:
		list, _ := got.([]any)
		ok := len(list) == len(want)
		for i, item := range want {
			ok = ok && holdsAll(list[i], item)
		}
		return ok
	}
	return reflect.DeepEqual(got, want)
}

func TestVersion1SettingsStillHold(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	file := version1(t, "settings.json")
	home.WriteFile(storedSettings, file)
	settings := parsedObject(t, file)["settings"].(harness.Object)

	wantAllListed := func() {
		t.Helper()
		out := home.Run("config", "list")
		if out.Code != 0 || out.Stderr != "" {
			t.Errorf("config list gave %+v", out)
		}
		listed := strings.Join(strings.Fields(out.Stdout), " ")
		for name, value := range settings {
			short := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, "GROK_MCP_"), "_", "-"))
			wantText(t, listed, short+" "+value.(string)+" (from the settings file)")
		}
	}
	wantAllListed()

	// A question has every value checked, which a listing does not.
	model := home.UseAPI()
	home.Unsetenv("GROK_MCP_BACKEND")
	wantExit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	if prompts := model.Prompts(); len(prompts) != 1 || prompts[0].Model != "grok-4.5" || prompts[0].Effort != "high" {
		t.Errorf("the stored model and effort were not asked for: %+v", prompts)
	}

	wantExit(t, home.Run("config", "set", "max-jobs", "3"), 0)
	settings["GROK_MCP_MAX_JOBS"] = "3"
	wantAllListed()
}

func TestVersion1JobIsShownAndContinued(t *testing.T) {
	t.Parallel()
	const id = "job-qxtweavsw7gq"
	d := newDesk(t, requesting("read", "lib/tax.go", ""), answering("Multiply."))
	files := version1Files(t, "jobs/"+id)
	for name, content := range files {
		files[name] = strings.ReplaceAll(content, fixtureHome, d.home.Dir)
		d.home.WriteFile(path.Join(jobsDir, id, name), files[name])
	}
	record, result := parsedObject(t, files["job.json"]), parsedObject(t, files["result.json"])
	reply := result["reply"].(string)
	for _, neverShown := range []string{"version", "key", "temp_dir", "deadline", "reply"} {
		delete(record, neverShown)
		delete(result, neverShown)
	}

	for way, shown := range map[string]harness.Object{
		"grok_jobs": d.call("grok_jobs", harness.Object{"job_id": id}).Structured,
		"jobs":      parsedObject(t, d.home.Run("jobs", id, "--json").Stdout),
	} {
		if !holdsAll(shown, record) || !holdsAll(shown, result) {
			t.Errorf("%s shows\n%v\nwhich lacks part of\n%v\n%v", way, shown, record, result)
		}
	}
	wantText(t, d.do("grok_jobs", nil).shown, id+" review, done")

	d.fails("grok_consult", harness.Object{"question": "And?", "continue": id, "web": true}, "INVALID_INPUT", "sent files")
	d.restart("GROK_MCP_MODEL=grok-4.5")
	d.do("grok_consult", harness.Object{"question": "What is the fix?", "continue": id}).want(t, "done", "")
	first := d.wantPrompts(2)[0]
	wantText(t, first.Text, files["sent.txt"], reply, "What is the fix?")
	if first.Model != record["model"] {
		t.Errorf("the follow-up went to %s, not to the job's model", first.Model)
	}
}
