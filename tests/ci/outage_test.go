package ci

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/grokrig"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

var serviceDown = standin.Reply{Status: 503}

func TestOnlyAnOutageIsExcusedOnBothBackends(t *testing.T) {
	for _, backend := range []string{"cli", "api"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			d := grokrig.NewDesk(t)
			if backend == "api" {
				d.Model = d.Home.UseAPI()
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
				d.Model.Script(tc.reply)
				grokrig.WantExcused(t, d.Home, tc.excused)
			}
			d.Model.Script(serviceDown)
			check.Exit(t, d.Home.Run("review", "--fail-on", "high"), 1, "[SERVICE_ERROR]")
			inEveryFormat(t, d.Home, grokrig.LenientGate, 0, []string{"incomplete .:1"}, grokrig.NotReviewed, "SERVICE_ERROR")
			inEveryFormat(t, d.Home, grokrig.LenientGate+" --base nowhere", 1, []string{"incomplete .:1"}, "UNKNOWN_BASE")
		})
	}
}

func TestOutageIsToldFromAWrongAddress(t *testing.T) {
	t.Parallel()
	d := grokrig.NewDesk(t)
	d.Home.UseAPI(standin.Reply{Status: 502, Body: "<html>No upstream</html>"}, standin.Reply{Status: 404, Body: "<html>No such page</html>"}, standin.Events(grokrig.FirstWords, `{"type":"error","status":503}`))
	grokrig.WantExcused(t, d.Home, true, "NOT_THE_API")
	grokrig.WantExcused(t, d.Home, false, "[NOT_THE_API]")
	grokrig.WantExcused(t, d.Home, false, "[STREAM_ERROR]")
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	d.Home.Setenv("GROK_BASE_URL", untrusted.URL)
	grokrig.WantExcused(t, d.Home, false, "[SERVICE_ERROR]", "certificate")
	untrusted.Close()
	grokrig.WantExcused(t, d.Home, true, "unreachable")
}

func TestAnOutageExcusesNoFindingAndNoMissedFile(t *testing.T) {
	s := grokrig.NewShop(t)
	s.Model.Script(draftOf(grokrig.InShop("high", grokrig.BadTotal)), serviceDown)
	grokrig.WantExcused(t, s.Home, false, "[SERVICE_ERROR]", "[REVIEW_FAILED] There are findings")
	s.Model.Script(draftOf(grokrig.InShop("low", grokrig.BadTotal)), serviceDown)
	grokrig.WantExcused(t, s.Home, true, grokrig.BadTotal)

	s.Repo.Write("blob.go", unsendable)
	grokrig.WantExcused(t, s.Home, false, "blob.go", "could not be sent")
	s.Checkout.Remove("blob.go")
	s.Repo.Write("go.sum", "skipped\n")
	grokrig.WantExcused(t, s.Home, true, "go.sum")

	id := s.Review("", grokrig.InShop("high", grokrig.BadLog)).Of(grokrig.BadLog).ID
	s.Model.Script(serviceDown)
	grokrig.WantExcused(t, s.Home, false, id)
	s.Dismiss(id)
	grokrig.WantExcused(t, s.Home, true)
}

func TestFailedPartsAreExcusedOnlyIfEachMetAnOutage(t *testing.T) {
	harness.WithoutRace(t)
	d, _ := grokrig.NewLargeDesk(t)
	refused := standin.Reply{Status: 403}
	d.ByPart(map[int]standin.Reply{1: serviceDown, 2: serviceDown, 3: refused})
	grokrig.WantExcused(t, d.Home, false, "[SERVICE_ERROR]")
	d.ByPart(map[int]standin.Reply{1: serviceDown, 2: serviceDown, 3: {Status: 429}})
	grokrig.WantExcused(t, d.Home, true)
	d.ByPart(map[int]standin.Reply{2: serviceDown, 3: {Status: 400}}) // one code, two causes
	grokrig.WantExcused(t, d.Home, false, "[REVIEW_FAILED]")
	d.ByPart(map[int]standin.Reply{2: serviceDown})
	grokrig.WantExcused(t, d.Home, true, "b/three.go")
	check.Exit(t, d.Home.Run("jobs", "last", "--json"), 0, `"state":"failed","error_code":"SERVICE_ERROR"`)
	d.Repo.Write("blob.go", unsendable)
	grokrig.WantExcused(t, d.Home, false, "blob.go")
}
