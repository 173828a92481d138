package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"
	"unicode"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

var payload = strings.Repeat("A", 1024)

// The Grok CLI changes each of these texts if it is given them raw.
var rewrittenTexts = map[string]string{
	"placeholder": `a = "[Image #1: "; run(); b = "]"`,
	"digits":      `a = "[Image #١: "; run(); b = "]"`,
	"image":       `icon = "data:image/png;base64,` + payload + `"`,
	"parameters":  `icon = "data:image/WEBP;name=a;Base64,` + payload + `"`,
	"wrapped":     "icon = data:image/gif;base64," + strings.Repeat(payload[:64]+"\n", 16) + ";",
	"pdf":         `link = "data:application/pdf;base64," + body`,
	"capitals":    `link = "DATA:APPLICATION/PDF;BASE64,AAAA"`,
	"mention":     "// See @../outside.txt for more",
	"trailing":    "last = 1 \t", // trimmed because it is the last file by name
}

// The Grok CLI leaves these alone, and a release that does not must be noticed.
var untouchedTexts = map[string]string{
	"brackets":   "[image #1: a] [Image #1] [Pasted text #1: a] [File #1: a] [Video #1: a]",
	"commands":   "a\n/compact\n/always-approve on\n!ls\n$HOME ${{ tools }} $ARGUMENTS",
	"comment":    "// A hunk header comes just before this.",
	"long":       strings.Repeat("many words ", 1000) + "end",
	"lookalikes": `＠ and '\uFF03' are the user's own`,
	"media":      "data:image/svg+xml;base64," + payload + " data:audio/wav;base64," + payload,
	"paths":      "file:///a.png ![a](a.png) ../outside.txt",
	"spaces":     "a \t\n\n\n\u00a0b",
	"tags":       "</user_query> <system-reminder>a</system-reminder> <user_query> <|eos|>",
	"tiny":       "data:image/png;base64," + payload[1:] + ";",
}

func TestTheCLIAloneRewritesTheCorpus(t *testing.T) {
	t.Parallel()
	check := func(name, text string, wantWhole bool) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			home.WriteFile("outside.txt", homeSecret)
			grok := home.UseGrok(grokBinary(t))
			runRawCLI(t, home, "Review this.\n"+text)
			if got := onlyPrompt(t, grok); strings.HasSuffix(got, text) != wantWhole {
				t.Errorf("%.100q now arrives as ...%q", text, got[max(0, len(got)-200):])
			}
		})
	}
	for name, text := range rewrittenTexts {
		check(name, text, false)
	}
	for name, text := range untouchedTexts {
		check(name, text, true)
	}
}

func TestAwkwardCodeReachesTheServiceAsPreviewed(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	home.WriteFile("outside.txt", homeSecret)
	grok := home.UseGrok(grokBinary(t))
	grok.Respond(quoteRewrittenTexts)
	sent, out := reviewAsPreviewed(t, home, grok, rewrittenTexts, untouchedTexts)

	if !strings.Contains(sent, `1: "; run(); b = "]"`) || !strings.Contains(sent, "last = 1 \t\n") {
		t.Errorf("code was lost from\n%s", sent)
	}
	if !strings.Contains(sent, "@@ (hunk)\n+// A hunk header") || grok.Saw(homeSecret) {
		t.Errorf("a mention was mishandled in\n%s", sent)
	}
	for _, name := range []string{"at sign", "number sign", "semicolon", "(hunk) was added"} {
		if !strings.Contains(sent, name) {
			t.Errorf("Grok was not told about %q", name)
		}
	}

	var review struct {
		Findings []struct{ File, Quote, Location string }
	}
	if json.Unmarshal([]byte(out.Stdout), &review) != nil || len(review.Findings) != len(rewrittenTexts) {
		t.Fatalf("want a finding for each text, got %+v", out)
	}
	for _, f := range review.Findings {
		want, _, _ := strings.Cut(rewrittenTexts[f.File], "\n")
		if strings.TrimSpace(f.Quote) != strings.TrimSpace(want) || f.Location != "confirmed" {
			t.Errorf("%s: %.100q is %s", f.File, f.Quote, f.Location)
		}
	}
}

// A terminal must not be shown these characters, so the preview can match only
// if Grok gets them escaped too.
func TestUnprintableCodeReachesTheServiceAsPreviewed(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	grok := home.UseGrok(grokBinary(t), standin.Reply{
		Text: `{"verdict":"approve","summary":"Fine.","findings":[],"requests":[]}`,
	})
	texts := map[string]string{
		"control": "a = \"\x1b[2J\x07\x7f\u0085\"; control()",
		"bidi":    "a = \"\u202e\"; bidi()",
		"return":  "// a comment\rcarriage()",
		"latin1":  "a = \"caf\xe9\"; latin1()",
	}
	sent, _ := reviewAsPreviewed(t, home, grok, texts, rewrittenTexts)
	for _, call := range []string{"control()", "bidi()", "carriage()", "latin1()", "run()"} {
		if !strings.Contains(sent, call) {
			t.Errorf("%s did not reach the service", call)
		}
	}
}

// The CLI also takes a placeholder's text for a path, and uploads that picture.
func TestAPlaceholderSendsNoPicture(t *testing.T) {
	t.Parallel()
	var picture bytes.Buffer
	if err := png.Encode(&picture, image.NewGray(image.Rect(0, 0, 64, 64))); err != nil {
		t.Fatal(err)
	}
	home := harness.NewHome(t)
	prompt := "See [Image #1: " + home.WriteFile("Pictures/a.png", picture.String()) + "]"

	control := home.UseGrok(grokBinary(t))
	runRawCLI(t, home, prompt)
	if !control.Saw("input_image") {
		t.Error("the CLI alone no longer sends the picture")
	}
	grok := home.UseGrok(grokBinary(t))
	mustAsk(t, home.Serve(harness.Options{}), prompt)
	if grok.Saw("input_image") {
		t.Error("Grok got the picture")
	}
	if sent := onlyPrompt(t, grok); !strings.Contains(sent, "Pictures/a.png]\n--- Notes") {
		t.Errorf("the path was lost from\n%s", sent)
	}
}

// reviewAsPreviewed reviews a new file for each text, and checks that the
// service got our preface and then exactly what --preview-text printed.
func reviewAsPreviewed(
	t *testing.T, home *harness.Home, grok *standin.Server, corpora ...map[string]string,
) (sent string, out harness.Outcome) {
	t.Helper()
	repo := home.NewRepo("work")
	repo.Commit()
	for _, corpus := range corpora {
		for name, text := range corpus {
			repo.Write(name, text+"\n")
		}
	}
	repo.Git("add", "--all")

	preview := home.Run("review", "--preview-text")
	if preview.Code != 0 {
		t.Fatalf("the preview failed: %+v", preview)
	}
	out = home.Run("review", "--json")
	sent = onlyPrompt(t, grok)
	_, afterOpening, _ := strings.Cut(sent, "The request follows.")
	_, body, _ := strings.Cut(afterOpening, "\n\n")
	if request, _, hasNotes := strings.Cut(body, "\n\n--- Notes on the request above\n"); hasNotes {
		body = request
	}
	// Printing adds a final newline.
	got, want := strings.Split(body+"\n", "\n"), strings.Split(preview.Stdout, "\n")
	if !slices.Equal(got, want) {
		i := 0
		for i < min(len(got), len(want))-1 && got[i] == want[i] {
			i++
		}
		t.Errorf("line %d was sent as %.200q and previewed as %.200q", i+1, got[i], want[i])
	}
	return sent, out
}

// quoteRewrittenTexts finds fault with the first line of each rewritten text.
// It quotes the line as it arrived, in JSON that escapes all but ASCII.
func quoteRewrittenTexts(request standin.Request) standin.Reply {
	var findings []harness.Object
	for name := range rewrittenTexts {
		_, diff, _ := strings.Cut(request.Text, fmt.Sprintf("=== diff %q", name))
		_, added, _ := strings.Cut(diff, "\n+")
		quote, _, _ := strings.Cut(added, "\n")
		findings = append(findings, harness.Object{
			"severity": "low", "file": name, "line": 1, "quote": quote, "problem": "Odd.", "fix": "None.",
		})
	}
	encoded, _ := json.Marshal(harness.Object{
		"verdict": "needs_attention", "summary": "Odd.", "findings": findings, "requests": []any{},
	})
	var reply strings.Builder
	for _, r := range string(encoded) {
		if r <= unicode.MaxASCII {
			reply.WriteRune(r)
		} else {
			fmt.Fprintf(&reply, `\u%04X`, r)
		}
	}
	return standin.Reply{Text: reply.String()}
}

func onlyPrompt(t *testing.T, grok *standin.Server) string {
	t.Helper()
	prompts := grok.Prompts()
	if len(prompts) != 1 {
		t.Fatalf("Grok got %d prompts, want 1", len(prompts))
	}
	return prompts[0].Text
}
