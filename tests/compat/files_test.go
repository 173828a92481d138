package compat

import (
	"path"
	"reflect"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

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
	file := fixture.Version1(t, "settings.json")
	home.WriteFile(fixture.StoredSettings, file)
	settings := check.ParsedObject(t, file)["settings"].(harness.Object)

	wantAllListed := func() {
		t.Helper()
		out := home.Run("config", "list")
		if out.Code != 0 || out.Stderr != "" {
			t.Errorf("config list gave %+v", out)
		}
		listed := strings.Join(strings.Fields(out.Stdout), " ")
		for name, value := range settings {
			short := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(name, "GROK_MCP_"), "_", "-"))
			check.Text(t, listed, short+" "+value.(string)+" (from the settings file)")
		}
	}
	wantAllListed()

	// A question has every value checked, which a listing does not.
	model := home.UseAPI()
	home.Unsetenv("GROK_MCP_BACKEND")
	check.Exit(t, home.Run("ask", "Hello?"), 0, standin.Greeting)
	if prompts := model.Prompts(); len(prompts) != 1 || prompts[0].Model != "grok-4.5" || prompts[0].Effort != "high" {
		t.Errorf("the stored model and effort were not asked for: %+v", prompts)
	}

	check.Exit(t, home.Run("config", "set", "max-jobs", "3"), 0)
	settings["GROK_MCP_MAX_JOBS"] = "3"
	wantAllListed()
}

func TestVersion1JobIsShownAndContinued(t *testing.T) {
	t.Parallel()
	const id = "job-qxtweavsw7gq"
	d := grokrig.NewDesk(t, grokrig.Requesting("read", "lib/tax.go", ""), grokrig.Answering("Multiply."))
	files := fixture.Version1Files(t, "jobs/"+id)
	for name, content := range files {
		files[name] = strings.ReplaceAll(content, fixture.FixtureHome, d.Home.Dir)
		d.Home.WriteFile(path.Join(grokrig.JobsDir, id, name), files[name])
	}
	record, result := check.ParsedObject(t, files["job.json"]), check.ParsedObject(t, files["result.json"])
	reply := result["reply"].(string)
	for _, neverShown := range []string{"version", "key", "temp_dir", "deadline", "reply"} {
		delete(record, neverShown)
		delete(result, neverShown)
	}

	for way, shown := range map[string]harness.Object{
		"grok_jobs": d.Call("grok_jobs", harness.Object{"job_id": id}).Structured,
		"jobs":      check.ParsedObject(t, d.Home.Run("jobs", id, "--json").Stdout),
	} {
		if !holdsAll(shown, record) || !holdsAll(shown, result) {
			t.Errorf("%s shows\n%v\nwhich lacks part of\n%v\n%v", way, shown, record, result)
		}
	}
	check.Text(t, d.Do("grok_jobs", nil).Shown, id+" review, done")

	d.Fails("grok_consult", harness.Object{"question": "And?", "continue": id, "web": true}, "INVALID_INPUT", "sent files")
	d.Restart("GROK_MCP_MODEL=grok-4.5")
	d.Do("grok_consult", harness.Object{"question": "What is the fix?", "continue": id}).Want(t, "done", "")
	first := d.WantPrompts(2)[0]
	check.Text(t, first.Text, files["sent.txt"], reply, "What is the fix?")
	if first.Model != record["model"] {
		t.Errorf("the follow-up went to %s, not to the job's model", first.Model)
	}
}
