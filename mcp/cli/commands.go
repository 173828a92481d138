package cli

import (
	"context"
	"strings"
)

// A command is one row of a table of commands. Dispatch, the help and Tab
// completion all read the same tables.
type command struct {
	name, summary string
	run           func(ctx context.Context, c *console, args []string) error
	// examples are shell command lines without the program's name. The list of
	// commands shows the first, and the command's own help shows all. There must be
	// at least one. TestEveryExampleInTheHelpIsAccepted runs them.
	examples []string
}

// A group holds the commands for one task, which the help lists under its title.
type group struct {
	title    string
	commands []command
}

// flatten returns the commands of all the groups, in order.
func flatten(groups []group) (all []command) {
	for _, g := range groups {
		all = append(all, g.commands...)
	}
	return all
}

func commands() []group {
	return []group{
		{"Get a second opinion", []command{{
			name:    "ask",
			summary: "Ask Grok one question",
			run:     runAsk,
			examples: []string{
				`ask "When is a mutex better than a channel?"`,
				`ask "Explain this failure" - < test.log`,
			},
		}, {
			name:    "review",
			summary: "Have Grok review a git change",
			run:     runReview,
			examples: []string{
				"review --base main",
				"review --preview",
				"review --scope staged --fail-on high",
			},
		}, {
			name:    "consult",
			summary: "Ask Grok about files, or with the web",
			run:     runConsult,
			examples: []string{
				`consult --file cache.go "Can this deadlock?"`,
				`consult --continue last "How would you test that?"`,
			},
		}}},
		{"Act on what Grok found", []command{{
			name:     "findings",
			summary:  "List what reviews have found",
			run:      runFindings,
			examples: []string{"findings"},
		}, {
			name:    "dismiss",
			summary: "Dismiss a finding, or undo that",
			run:     runDismiss,
			examples: []string{
				`dismiss 3f9a1c2 --reason "The caller locks it."`,
				"dismiss 3f9a1c2 --undo",
			},
		}, {
			name:    "patch",
			summary: "Have Grok propose a patch",
			run:     runPatch,
			examples: []string{
				"patch --finding 3f9a1c2",
				`patch --file cache.go "Evict the oldest entry first"`,
			},
		}, {
			name:     "apply",
			summary:  "Apply a patch from Grok, or undo it",
			run:      runApply,
			examples: []string{`apply last --verify "make test"`, "apply last --undo"},
		}}},
		{"Follow jobs and their cost", []command{{
			name:     "jobs",
			summary:  "List reviews and other jobs, or show one",
			run:      runJobs,
			examples: []string{"jobs last --wait", "jobs last --format markdown"},
		}, {
			name:     "cancel",
			summary:  "Stop a review or another job",
			run:      runCancel,
			examples: []string{"cancel last"},
		}, {
			name:     "usage",
			summary:  "Show calls, tokens and cost",
			run:      runUsage,
			examples: []string{"usage --since 7d"},
		}}},
		{"Make images and videos", []command{{
			name:     "media",
			summary:  "Generate or edit an image or a video, with an API key",
			run:      runMedia,
			examples: []string{`media image --out fox.png "A paper fox"`},
		}}},
		{"Work with a Grok terminal or with Grok Bots", []command{{
			name:     "live",
			summary:  "Start a Grok terminal that Codex can supervise",
			run:      runLive,
			examples: []string{`live -- "Make the tests pass"`, "live status"},
		}, {
			name:     "bots",
			summary:  "List, read and message Grok Bots",
			run:      runBots,
			examples: []string{`bots ask Ada "Is the report ready?"`},
		}, {
			name:     "pair",
			summary:  "Pair this machine with a Grok Bot VM",
			run:      runPair,
			examples: []string{"pair --relay-url https://relay.example"},
		}, {
			name:     "unpair",
			summary:  "Delete the pairing",
			run:      runUnpair,
			examples: []string{"unpair"},
		}}},
		{"Install and configure", []command{{
			name:    "setup",
			summary: "Install the server into Codex and Claude Code, or remove it",
			run:     runSetup,
			examples: []string{
				"setup",
				"setup --client codex --approve grok_ask,grok_review",
				"setup --remove",
			},
		}, {
			name:     "doctor",
			summary:  "Check the installation, and say how to fix it",
			run:      runDoctor,
			examples: []string{"doctor"},
		}, {
			name:     "models",
			summary:  "List the models on offer",
			run:      runModels,
			examples: []string{"models"},
		}, {
			name:     "config",
			summary:  "List or change settings",
			run:      runConfig,
			examples: []string{"config set profile deep", "config unset profile"},
		}, {
			name:     "completion",
			summary:  "Print Tab completion for bash, zsh or fish",
			run:      runCompletion,
			examples: []string{"completion bash"},
		}, {
			name:     "serve",
			summary:  "Serve MCP on stdin and stdout (the default)",
			run:      runServe,
			examples: []string{"serve --client-timeout 5m"},
		}, {
			name:     "version",
			summary:  "Print the version",
			run:      runVersion,
			examples: []string{"version"},
		}}},
	}
}

func botCommands() []group {
	const exampleRequestID = "5f0c1d9e-7b2a-4c3d-8e4f-a1b2c3d4e5f6"
	return []group{
		{"See your Bots", []command{{
			name:     "list",
			summary:  "List the Bots, with their names and ids",
			run:      runBotsList,
			examples: []string{"bots list"},
		}, {
			name:     "read",
			summary:  "Show a Bot's latest messages",
			run:      runBotsRead,
			examples: []string{"bots read Ada --limit 5"},
		}, {
			name:     "status",
			summary:  "Show the state of the bridge",
			run:      runBotsStatus,
			examples: []string{"bots status"},
		}}},
		{"Send a message and get the reply", []command{{
			name:    "ask",
			summary: "Send a Bot one message and print its reply",
			run:     runBotsAsk,
			examples: []string{
				`bots ask Ada "Is the report ready?"`,
				`bots ask Ada "Summarise this" - < notes.txt`,
			},
		}, {
			name:     "send",
			summary:  "Send a Bot one message, and wait for no reply",
			run:      runBotsSend,
			examples: []string{`bots send Ada "Start on the report."`},
		}, {
			name:    "check",
			summary: "Say what became of a message",
			run:     runBotsCheck,
			examples: []string{
				"bots check Ada",
				"bots check Ada " + exampleRequestID + " --wait 60",
			},
		}, {
			name:     "wait",
			summary:  "Show a Bot's messages until it comes to rest",
			run:      runBotsWait,
			examples: []string{"bots wait Ada --timeout 600"},
		}}},
		{"Steer a Bot's run", []command{{
			name:     "answer",
			summary:  "Answer a Bot's open question",
			run:      runBotsAnswer,
			examples: []string{`bots answer Ada "Use the staging database."`},
		}, {
			name:     "interrupt",
			summary:  "Ask a Bot's run to stop",
			run:      runBotsInterrupt,
			examples: []string{"bots interrupt Ada"},
		}}},
		{"Reach a Bot through a routine", []command{{
			name:     "add",
			summary:  "Set up a Bot that is reached through a routine",
			run:      runBotsAdd,
			examples: []string{"bots add scout"},
		}, {
			name:     "ring",
			summary:  "Start another run of a Bot's routine",
			run:      runBotsRing,
			examples: []string{"bots ring scout"},
		}, {
			name:     "withdraw",
			summary:  "Take back a message that a routine Bot has not taken",
			run:      runBotsWithdraw,
			examples: []string{"bots withdraw " + exampleRequestID},
		}, {
			name:     "remove",
			summary:  "Forget a routine Bot's webhook",
			run:      runBotsRemove,
			examples: []string{"bots remove scout"},
		}}},
	}
}

func mediaCommands() []group {
	return []group{
		{"Make images and videos", []command{{
			name:    "image",
			summary: "Generate or edit an image",
			run:     runMediaImage,
			examples: []string{
				`media image --out fox.png "A paper fox"`,
				`media image --image fox.png --out blue.png "Make it blue"`,
			},
		}, {
			name:     "video",
			summary:  "Generate or edit a video",
			run:      runMediaVideo,
			examples: []string{`media video --out fox.mp4 --duration 5 "A fox runs"`},
		}}},
	}
}

func commandNames(all []command) string {
	var names []string
	for _, cmd := range all {
		names = append(names, cmd.name)
	}
	return strings.Join(names, ", ")
}
