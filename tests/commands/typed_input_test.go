package commands

import (
	"os"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/fixture"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func TestAskNeverDropsPartOfTheQuestionSilently(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	grok := home.UseGrok(harness.Binary(t, harness.StandInGrok), standin.Reply{Text: "one\rtwo"})
	piped := func(args ...string) harness.Outcome {
		cmd := home.Command(harness.Binary(t, harness.Server), args...)
		cmd.Stdin = strings.NewReader("THE DIFF")
		return harness.Run(t, cmd)
	}
	if out := piped("ask", "explain", "git", "log", "--json"); out.Code != 2 || len(grok.Prompts()) != 0 {
		t.Errorf("an unquoted prompt: %+v", out)
	}
	if out := piped("ask", "Review this"); !strings.Contains(out.Stderr, "Stdin is not sent") || grok.Saw("THE DIFF") {
		t.Errorf("a prompt beside a pipe: %+v", out)
	}
	if out := piped("ask", "--effort", "HIGH", "Review this", "-"); out.Stdout != "one\ntwo\n" || !grok.Saw("Review this\n\nTHE DIFF") {
		t.Errorf("a prompt and stdin: %+v", out)
	}
}

func TestConfigSetKeepsALinkedSettingsFile(t *testing.T) {
	t.Parallel()
	home := harness.NewHome(t)
	target := home.WriteFile("dotfiles/settings.json", "")
	link := home.WriteFile(fixture.StoredSettings, "")
	os.Remove(link)
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	if out := home.Run("config", "set", "model", "grok-4.5"); out.Code != 0 || !strings.Contains(home.ReadFile("dotfiles/settings.json"), "grok-4.5") {
		t.Errorf("the link's target was not written: %+v", out)
	}
}
