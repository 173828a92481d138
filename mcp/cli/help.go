package cli

import (
	"flag"
	"fmt"
	"strings"
)

// printCommands prints the help of the program, or of a parent command such as
// bots: its commands by task, each with an example.
func (c *console) printCommands(parent string, groups []group) {
	all := flatten(groups)
	if c.spec != nil {
		c.spec.subcommands = all
		return
	}
	width := 0
	for _, cmd := range all {
		width = max(width, len(cmd.name))
	}
	fmt.Fprintf(c.stdout, "Usage: %s COMMAND\n", strings.TrimSpace(program+" "+parent))
	for _, g := range groups {
		fmt.Fprintf(c.stdout, "\n%s:\n", g.title)
		for _, cmd := range g.commands {
			fmt.Fprintf(c.stdout, "  %-*s  %s\n", width, cmd.name, cmd.summary)
			fmt.Fprintf(c.stdout, "  %-*s  $ %s %s\n", width, "", program, cmd.examples[0])
		}
	}
	if parent == "" {
		fmt.Fprint(c.stdout, "\nNew here? Run setup, then doctor. Only the Bots need pair.")
	}
	fmt.Fprint(c.stdout, "\nEvery command takes --help. ")
	fmt.Fprintln(c.stdout, "Exit status: 0 done, 1 failed, 2 wrong usage.")
}

// printHelp prints one command's usage, description, examples and flags.
func (f *flags) printHelp() {
	c := f.console
	if c.spec != nil {
		c.spec.flags = f
		return
	}
	usage := strings.TrimSpace(program + " " + f.Name() + " " + f.synopsis)
	fmt.Fprintf(c.stdout, "Usage: %s\n\n%s\n\nFor example:\n", usage, f.about)
	for _, example := range c.examples {
		fmt.Fprintf(c.stdout, "  $ %s %s\n", program, example)
	}
	heading := "\nFlags:\n"
	f.VisitAll(func(option *flag.Flag) {
		value, text := flag.UnquoteUsage(option)
		fmt.Fprintln(c.stdout, heading+helpRow("--"+option.Name+" "+value, text))
		heading = ""
	})
}

// helpRow lays out a label and its text, wrapped to 80 columns.
func helpRow(label, text string) string {
	const labelWidth, width = 21, 80
	var done string
	line := fmt.Sprintf("%-*s", labelWidth, "  "+label)
	for word := range strings.FieldsSeq(text) {
		if len(line)+1+len(word) > width {
			done, line = done+line+"\n", strings.Repeat(" ", labelWidth)
		}
		line += " " + word
	}
	return done + line
}
