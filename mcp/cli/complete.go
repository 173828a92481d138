package cli

import (
	"context"
	"flag"
	"slices"
	"strings"
)

// completeCommand is what the shells' scripts call at each Tab. It is not for people.
const completeCommand = "complete-word"

// What a word may be. That is the first line of a reply to a script; for words,
// each further line is one, with any description after a tab.
const (
	completeWords = "words"
	completeFiles = "files"
	completeDirs  = "dirs"
)

// A definition is what a command's help would be made from.
type definition struct {
	subcommands []command
	flags       *flags // nil if it has subcommands
}

// define runs a command as far as its --help, and takes the definition in place of
// the text. No typed word reaches the command, so it cannot start its work.
func define(ctx context.Context, cmd command) definition {
	var d definition
	cmd.run(ctx, &console{defining: &d}, []string{"--help"})
	return d
}

// runComplete takes the words after the program's name, up to the cursor.
func runComplete(ctx context.Context, c *console, words []string) error {
	before, current := words[:len(words)-1], words[len(words)-1]
	d := definition{subcommands: flatten(commands())}
	for ; d.flags == nil && len(before) > 0; before = before[1:] {
		i := slices.IndexFunc(d.subcommands, func(cmd command) bool { return cmd.name == before[0] })
		if i >= 0 {
			d = define(ctx, d.subcommands[i])
		} else if before[0] != "help" {
			return c.print(completeWords)
		}
	}
	kind, candidates := completeWords, []string(nil)
	if d.flags != nil {
		kind, candidates = d.flags.complete(before, current)
	}
	for _, cmd := range d.subcommands {
		candidates = append(candidates, startingWith(current, cmd.name+"\t"+cmd.summary)...)
	}
	return c.print(strings.Join(append([]string{kind}, candidates...), "\n"))
}

// complete reads the words before the cursor as parse would, but sets no flag.
func (f *flags) complete(before []string, current string) (kind string, candidates []string) {
	var arguments []string
	var awaitsValue *flag.Flag
	for _, word := range before {
		option := f.Lookup(flagName(word))
		switch {
		case awaitsValue != nil:
			awaitsValue = nil
		case word == "--":
			return completeWords, nil
		case option == nil:
			arguments = append(arguments, word)
		case !isSwitch(option) && !strings.Contains(word, "="):
			awaitsValue = option
		}
	}
	_, value, hasValue := strings.Cut(current, "=")
	offered := f.arguments[strings.Join(arguments, " ")]
	switch option := f.Lookup(flagName(current)); {
	case awaitsValue != nil:
		return f.completeValue(awaitsValue, current)
	case option != nil && hasValue:
		return f.completeValue(option, value)
	case offered != nil && !strings.HasPrefix(current, "-"):
		return completeWords, startingWith(current, offered...)
	}
	return completeWords, startingWith(current, f.describeFlags()...)
}

// completeValue knows a path by the name that the flag's help gives its value.
func (f *flags) completeValue(option *flag.Flag, typed string) (kind string, candidates []string) {
	switch name, _ := flag.UnquoteUsage(option); name {
	case "PATH", "FILE":
		return completeFiles, nil
	case "DIR":
		return completeDirs, nil
	}
	return completeWords, startingWith(typed, f.values[option.Name]...)
}

// describeFlags gives each flag the first clause of its help.
func (f *flags) describeFlags() (described []string) {
	f.VisitAll(func(option *flag.Flag) {
		_, text := flag.UnquoteUsage(option)
		if end := strings.IndexAny(text, ";:("); end > 0 {
			text = strings.TrimSpace(text[:end])
		}
		described = append(described, "--"+option.Name+"\t"+text)
	})
	return append(described, "--help\tdescribe this command")
}

func startingWith(prefix string, candidates ...string) []string {
	return slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return !strings.HasPrefix(c, prefix) })
}
