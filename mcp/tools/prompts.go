package tools

import "codex-grok-mcp/mcp"

const presentFindings = " Present the verdict, the findings by severity, which of them are " +
	"unverified, the warnings, and any missed files. Change nothing unless I ask."

// asTyped works around Claude Code, which passes a prompt only the first word that the
// user typed after the command, but shows its model the whole line.
const asTyped = " If the command line that I typed has more words than follow here, use that " +
	"whole line as typed."

func prompts() []mcp.Prompt {
	focus := []mcp.PromptArgument{{Name: "focus", Description: "What to look at hardest"}}
	review := func(request string) func(map[string]string) string {
		return func(arguments map[string]string) string {
			if arguments["focus"] == "" {
				return request + presentFindings
			}
			return request + presentFindings + asTyped +
				" Pass this as the focus:\n\n" + arguments["focus"]
		}
	}
	return []mcp.Prompt{
		{
			Name: "review", Title: "Grok review",
			Description: "Have Grok review the current change",
			Arguments:   focus,
			Text:        review("Call grok_review on my current change."),
		},
		{
			Name: "adversarial-review", Title: "Adversarial Grok review",
			Description: "Have Grok attack the current change and its design",
			Arguments:   focus,
			Text:        review("Call grok_review on my current change, with adversarial set."),
		},
		{
			Name: "consult", Title: "Consult Grok",
			Description: "Ask Grok a question about this repository",
			Arguments: []mcp.PromptArgument{
				{Name: "question", Description: "What to ask", Required: true},
			},
			Text: func(arguments map[string]string) string {
				return "Call grok_consult with the question below, attaching the files that it " +
					"is about. Report Grok's answer and where you disagree. " +
					"Change nothing unless I ask." + asTyped + "\n\n" + arguments["question"]
			},
		},
	}
}
