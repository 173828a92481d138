// Package manual keeps the manual's sample sessions true.
//
// A session is a ```console block: commands, each followed by its output. A line
// that starts with a prompt is a command, and the prompt says where it runs:
//
//	$ COMMAND      in the user's terminal
//	vm$ COMMAND    in the terminal of a Bot's VM
//	> TOOL JSON    as an MCP client's call, whose output is the result's text
//
// A test makes a [User], prepares what the page takes for granted, and calls
// [User.Follow]. That runs all the blocks of the page in order, with the real
// binaries, and compares what they print with what the page shows. Run the test
// with -update-manual to write the output into the page instead.
//
// Values that differ from run to run are shown as fixed samples; see samples.go.
// A command must succeed unless the next one is `echo $?`, so an update cannot
// turn a failure into a sample unnoticed.
package manual

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"codex-grok-mcp/tests/internal/harness"
)

var update = flag.Bool("update-manual", false, "write each session's output into its page")

var (
	// A block is indented when it is part of a list.
	sessionBlock = regexp.MustCompile("(?ms)^( *)```console\n(.*?)^ *```$")
	commandLine  = regexp.MustCompile(`^(\$|vm\$|>) (.+)`)
)

// Follow runs the sessions of a page, which is named from the top of the repository.
func (u *User) Follow(page string) {
	u.t.Helper()
	root, err := harness.Root()
	harness.Must(u.t, err)
	path := filepath.Join(root, page)
	text, err := os.ReadFile(path)
	harness.Must(u.t, err)
	if !sessionBlock.Match(text) {
		u.t.Fatalf("%s has no console block", page)
	}

	fresh := sessionBlock.ReplaceAllStringFunc(string(text), func(block string) string {
		parts := sessionBlock.FindStringSubmatch(block)
		indent, session := parts[1], parts[2]
		got := indented("```console\n"+u.replay(session, indent)+"```", indent)
		if got != block && !*update {
			u.t.Errorf("%s shows:\n%s\nbut the product gives:\n%s\n"+
				"If that is right, run this test with -update-manual.", page, block, got)
		}
		return got
	})
	if *update && !u.t.Failed() && fresh != string(text) {
		harness.Must(u.t, os.WriteFile(path, []byte(fresh), 0o644))
	}
}

// replay runs the commands of a session, and returns them with their new output.
func (u *User) replay(session, indent string) string {
	u.t.Helper()
	var commands [][]string
	for line := range strings.Lines(session) {
		if match := commandLine.FindStringSubmatch(strings.TrimPrefix(line, indent)); match != nil {
			commands = append(commands, match)
		}
	}
	var replayed strings.Builder
	for i, match := range commands {
		line, prompt, command := match[0], match[1], match[2]
		output := u.samples.show(u.run(prompt, u.samples.restore(command)))
		showsStatus := i+1 < len(commands) && commands[i+1][2] == "echo $?"
		if u.status != 0 && !showsStatus {
			u.t.Fatalf("%s failed with status %d:\n%s", line, u.status, output)
		}
		replayed.WriteString(line + "\n" + output)
	}
	return replayed.String()
}

// indented indents each line, and drops the spaces at its end, as editors do.
func indented(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(indent+line, " ")
	}
	return strings.Join(lines, "\n")
}
