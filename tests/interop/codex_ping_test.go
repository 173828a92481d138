package interop

import (
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestCodexPingAll(t *testing.T) {
	t.Parallel()
	yes := harness.Answer{Action: "accept", Content: harness.Object{"confirm": true}}
	no := harness.Answer{Action: "accept", Content: harness.Object{"confirm": false}}
	fullAccess := []string{`approval_policy="never"`, `sandbox_mode="danger-full-access"`}
	for name, c := range map[string]struct {
		settings  []string
		answer    harness.Answer
		forms     int
		result    string
		delivered []string
	}{
		"accepted":      {nil, yes, 1, `"accepted_count":2`, []string{"b1 PING", "b2 PING"}},
		"declined":      {nil, harness.Answer{Action: "decline"}, 1, "[CANCELLED]", nil},
		"left at false": {nil, no, 1, "[CANCELLED]", nil},
		"full access":   {fullAccess, yes, 0, "[CANCELLED]", nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			rig := home.NewRig(gateway.Bot{ID: "b2", Name: "Second", Running: true}, gateway.Bot{ID: "b1", Name: "First"},
				gateway.Bot{ID: "g1", Name: "Lounge", Group: true})
			_, err := rig.Pair()
			harness.Must(t, err)
			harness.Must(t, rig.StartCompanion())
			codex := newCodex(t, home)
			codex.setup(0, nil)

			// The script is fixed before the turn, so it needs the fingerprint early.
			preview, err := home.Serve(harness.Options{}).Call(t.Context(), "grok_ping_all_bots", nil)
			harness.Must(t, err)
			fingerprint, _ := preview.Structured["roster_fingerprint"].(string)
			forms := 0
			results := codex.converse(c.settings, func(form harness.Form) harness.Answer {
				forms++
				checkPingForm(t, form)
				if early := rig.Gateway.Requests(gateway.Send); len(early) > 0 {
					t.Errorf("%d sends came before the answer", len(early))
				}
				return c.answer
			}, toolCall{"grok_ping_all_bots", nil}, toolCall{"grok_ping_all_bots", harness.Object{
				"roster_fingerprint": fingerprint, "bot_ids": []string{"b1", "b2"}, "confirmation": "PING_ALL",
			}})

			if !strings.Contains(results[0], fingerprint) || !strings.Contains(results[1], c.result) {
				t.Errorf("the model saw %q, want %s and then %s", results, fingerprint, c.result)
			}
			var delivered []string
			for _, d := range rig.Gateway.Deliveries() {
				delivered = append(delivered, d.BotID+" "+d.Text)
			}
			if forms != c.forms || !slices.Equal(delivered, c.delivered) {
				t.Errorf("%d forms and deliveries %q, want %d and %q", forms, delivered, c.forms, c.delivered)
			}
		})
	}
}

// checkPingForm checks what reaches the person after Codex has passed it on.
func checkPingForm(t *testing.T, form harness.Form) {
	t.Helper()
	for text, want := range map[string]bool{`"First"`: true, `"Second"`: true, "(busy)": true, "Lounge": false} {
		if strings.Contains(form.Message, text) != want {
			t.Errorf("the form shows %s: %t, want %t:\n%s", text, !want, want, form.Message)
		}
	}
	if schema := jsonText(form.RequestedSchema); !strings.Contains(schema, `"default":false`) || !strings.Contains(schema, `"required":["confirm"]`) {
		t.Errorf("one stray Enter could confirm %s", schema)
	}
}
