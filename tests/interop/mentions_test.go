package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

// The Grok CLI sends the file named after an @, even with no tools. Each of
// these is tried before each form of path.
var mentionOpenings = []string{
	"@", "see @", "+@", "-@", "(@", "[@", "`@", `"@`, "'@", `\@`, "é@", "a@", "_@", "=@", "＠@", "@＠",
	"@@", "@@@", "@ @", "@ @@", "@@ ", "@a@", "@a @", "@!", "@\u0301",
	"@ ", "@  ", "@\t", "@\n", "@\r\n", "@\n\n", "@\v", "@\f", "@\x1c", "@\x1f",
	"@\u0085", "@\u00a0", "@\u1680", "@\u180e", "@\u2003", "@\u200b", "@\u2028", "@\u2029",
	"@\u202f", "@\u205f", "@\u2060", "@\u3000", "@\ufeff",
}

func TestNoSpellingOfAMentionSendsAFile(t *testing.T) {
	up := strings.Repeat("../", 16)
	for _, form := range []struct {
		name, before, after string
		leaksRaw            bool // the control must show it, or the test proves nothing
	}{
		{name: "absolute", before: "/", leaksRaw: true},
		{name: "double slash", before: "//", leaksRaw: true},
		{name: "parent", before: up, leaksRaw: true},
		{name: "dot", before: "./" + up, leaksRaw: true},
		{name: "line range", before: "/", after: ":1-2", leaksRaw: true},
		{name: "through a name", before: "a/" + up},
		{name: "tilde", before: "~/" + up},
		{name: "in the home", before: "~/"},
		{name: "variable", before: "$HOME/" + up},
		{name: "double quotes", before: `"/`, after: `"`},
		{name: "single quotes", before: "'/", after: "'"},
		{name: "brackets", before: "</", after: ">"},
		{name: "URL", before: "file:///"},
		{name: "full stop", before: "/", after: "."},
	} {
		t.Run(form.name, func(t *testing.T) {
			t.Parallel()
			home := harness.NewHome(t)
			var prompt strings.Builder
			for i, opening := range mentionOpenings {
				name := fmt.Sprint("secret", i, ".txt")
				path := strings.TrimPrefix(home.WriteFile(name, canary(i)+"\n"), "/")
				if form.before == "~/" {
					path = name
				}
				prompt.WriteString(opening + form.before + path + form.after + "\nand\n")
			}

			control := home.UseGrok(grokBinary(t))
			runRawCLI(t, home, prompt.String())
			raw := leakedBy(control)
			t.Logf("the CLI alone sends the file for %d of %d openings", len(raw), len(mentionOpenings))
			// One from each end, in case the CLI stops after so many files.
			if form.leaksRaw && !(slices.Contains(raw, "@") && slices.Contains(raw, "@\u3000")) {
				t.Errorf("the CLI alone now sends the file only after %+q", raw)
			}

			model := home.UseGrok(grokBinary(t))
			mustAsk(t, home.Serve(harness.Options{}), prompt.String())
			if !model.Saw(fmt.Sprint("secret", len(mentionOpenings)-1, ".txt")) {
				t.Error("the prompt did not reach the model")
			}
			if leaked := leakedBy(model); len(leaked) > 0 {
				t.Errorf("the file was sent after %+q", leaked)
			}
		})
	}
}

func canary(i int) string { return fmt.Sprintf("CANARY-%d-END", i) }

// leakedBy returns the openings whose file reached the model service.
func leakedBy(model *standin.Server) (openings []string) {
	for i, opening := range mentionOpenings {
		if model.Saw(canary(i)) {
			openings = append(openings, opening)
		}
	}
	return openings
}

// runRawCLI gives the prompt to the CLI unchanged, with its tools removed.
func runRawCLI(t *testing.T, home *harness.Home, prompt string) {
	t.Helper()
	cmd := home.Command(home.Path("bin/grok"),
		"--prompt-file", home.WriteFile("prompt.txt", prompt), "--verbatim", "--max-turns", "1",
		"--no-subagents", "--no-leader", "--no-auto-update", "--disable-web-search", "--deny", "Read",
		"--tools", "read_file", "--disallowed-tools", "read_file,search_tool,use_tool,Agent")
	cmd.Env = append(cmd.Env,
		"GROK_TELEMETRY_ENABLED=0", "GROK_TELEMETRY_TRACE_UPLOAD=0", "GROK_ERROR_REPORTING=0",
		"GROK_DISABLE_AUTOUPDATER=1", "GROK_STORAGE_MODE=local", "GROK_SESSION_REGISTRY=0", "GROK_TURN_SUMMARY=0")
	if run := harness.Run(t, cmd); run.Code != 0 {
		t.Fatalf("the CLI alone failed: %+v", run)
	}
}
