package tests

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

const lenientGate, notReviewed = "review --fail-on high --allow-outage", "NOT REVIEWED"

var serviceDown = standin.Reply{Status: 503}

// wantExcused runs the gate with --allow-outage, which must pass loudly or else fail.
func wantExcused(t *testing.T, home *harness.Home, excused bool, words ...string) {
	t.Helper()
	out := home.Run("review", "--fail-on", "high", "--allow-outage")
	if excused {
		wantExit(t, out, 0, append(words, "Warning: "+notReviewed)...)
	} else {
		wantExit(t, out, 1, words...)
		wantAbsent(t, "the output", out.Stdout+out.Stderr, notReviewed)
	}
}

func TestOnlyAnOutageIsExcusedOnBothBackends(t *testing.T) {
	for _, backend := range []string{"cli", "api"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := newDesk(t)
			if backend == "api" {
				d.model = d.home.UseAPI()
			}
			for _, tc := range []struct {
				reply   standin.Reply
				excused bool
			}{
				{serviceDown, true},
				{standin.Reply{Status: 500}, true},
				{standin.Reply{Status: 429}, true},
				{standin.Reply{Status: 429, Text: "Something unforeseen"}, backend == "api"},
				{standin.Reply{Status: 429, Text: "Too many requests: your credit is spent"}, false},
				{standin.Reply{Status: 400}, false},
				{standin.Reply{Status: 401}, false},
				{standin.Reply{Status: 402}, false},
				{standin.Reply{Status: 404}, false},
				{standin.Reply{Status: 407}, false},
				{standin.Reply{Status: 501}, false},
				{standin.Reply{Text: `{"findings":[{"severity":"high"`, Ending: standin.Disconnected}, false},
				{standin.Reply{Text: "No review."}, false},
			} {
				d.model.Script(tc.reply)
				wantExcused(t, d.home, tc.excused)
			}
			d.model.Script(serviceDown)
			wantExit(t, d.home.Run("review", "--fail-on", "high"), 1, "[SERVICE_ERROR]")
			inEveryFormat(t, d.home, lenientGate, 0, []string{"incomplete .:1"}, notReviewed, "SERVICE_ERROR")
			inEveryFormat(t, d.home, lenientGate+" --base nowhere", 1, []string{"incomplete .:1"}, "UNKNOWN_BASE")
		})
	}
}

func TestOutageIsToldFromAWrongAddress(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.home.UseAPI(standin.Reply{Status: 502, Body: "<html>No upstream</html>"}, standin.Reply{Status: 404, Body: "<html>No such page</html>"}, standin.Events(firstWords, `{"type":"error","status":503}`))
	wantExcused(t, d.home, true, "NOT_THE_API")
	wantExcused(t, d.home, false, "[NOT_THE_API]")
	wantExcused(t, d.home, false, "[STREAM_ERROR]")
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	d.home.Setenv("GROK_BASE_URL", untrusted.URL)
	wantExcused(t, d.home, false, "[SERVICE_ERROR]", "certificate")
	untrusted.Close()
	wantExcused(t, d.home, true, "unreachable")
}

func TestAnOutageExcusesNoFindingAndNoMissedFile(t *testing.T) {
	s := newShop(t)
	s.model.Script(draftOf(inShop("high", badTotal)), serviceDown)
	wantExcused(t, s.home, false, "[SERVICE_ERROR]", "[REVIEW_FAILED] There are findings")
	s.model.Script(draftOf(inShop("low", badTotal)), serviceDown)
	wantExcused(t, s.home, true, badTotal)

	s.repo.Write("blob.go", unsendable)
	wantExcused(t, s.home, false, "blob.go", "could not be sent")
	s.checkout.remove("blob.go")
	s.repo.Write("go.sum", "skipped\n")
	wantExcused(t, s.home, true, "go.sum")

	id := s.review("", inShop("high", badLog)).of(badLog).ID
	s.model.Script(serviceDown)
	wantExcused(t, s.home, false, id)
	s.dismiss(id)
	wantExcused(t, s.home, true)
}

func TestFailedPartsAreExcusedOnlyIfEachMetAnOutage(t *testing.T) {
	d, _ := newLargeDesk(t)
	refused := standin.Reply{Status: 403}
	d.byPart(map[int]standin.Reply{1: serviceDown, 2: serviceDown, 3: refused})
	wantExcused(t, d.home, false, "[SERVICE_ERROR]")
	d.byPart(map[int]standin.Reply{1: serviceDown, 2: serviceDown, 3: {Status: 429}})
	wantExcused(t, d.home, true)
	d.byPart(map[int]standin.Reply{2: serviceDown, 3: {Status: 400}}) // one code, two causes
	wantExcused(t, d.home, false, "[REVIEW_FAILED]")
	d.byPart(map[int]standin.Reply{2: serviceDown})
	wantExcused(t, d.home, true, "b/three.go")
	wantExit(t, d.home.Run("jobs", "last", "--json"), 0, `"state":"failed","error_code":"SERVICE_ERROR"`)
	d.repo.Write("blob.go", unsendable)
	wantExcused(t, d.home, false, "blob.go")
}
