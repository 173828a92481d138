package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"
)

type usageError string

func (e usageError) Error() string { return string(e) }

// usagef describes a mistake in the arguments of a command.
func usagef(command, format string, a ...any) error {
	return usageError("[USAGE] " + fmt.Sprintf(format, a...) + ". See `" + strings.TrimSpace(program+" "+command) + " --help`.")
}

// flags is one command's flag set and help text.
type flags struct {
	*flag.FlagSet
	out             io.Writer
	synopsis, about string
}

// newFlags starts a command's flags. In a flag's description, a word in
// backquotes names its value.
func (c *console) newFlags(command, synopsis, about string) *flags {
	set := flag.NewFlagSet(command, flag.ContinueOnError)
	set.SetOutput(io.Discard)
	return &flags{set, c.stdout, synopsis, about}
}

// parse takes flags before, between and after the other arguments, up to "--",
// and returns those others.
func (f *flags) parse(args []string) ([]string, error) {
	var words []string
	for len(args) > 0 {
		if err := f.Parse(args); errors.Is(err, flag.ErrHelp) {
			f.printHelp()
			return nil, err
		} else if err != nil {
			return nil, usagef(f.Name(), "%.120s (an argument that starts with a dash goes after --)", err)
		}
		if used := len(args) - f.NArg(); f.NArg() == 0 || used > 0 && args[used-1] == "--" {
			return append(words, f.Args()...), nil
		}
		words, args = append(words, f.Arg(0)), f.Args()[1:]
	}
	return words, nil
}

// parseNone is parse for a command that takes only flags.
func (f *flags) parseNone(args []string) error {
	words, err := f.parse(args)
	if len(words) > 0 {
		return usagef(f.Name(), "%s takes no arguments but flags", f.Name())
	}
	return err
}

func (f *flags) printHelp() {
	fmt.Fprintf(f.out, "Usage: %s\n\n%s\n", strings.TrimSpace(program+" "+f.Name()+" "+f.synopsis), f.about)
	gap := "\n"
	f.VisitAll(func(option *flag.Flag) {
		value, text := flag.UnquoteUsage(option)
		fmt.Fprintf(f.out, "%s  %-22s %s\n", gap, "--"+option.Name+" "+value, text)
		gap = ""
	})
}

func (f *flags) jsonOutput() *bool { return f.Bool("json", false, "print the result as JSON") }

func (f *flags) choice(name string, into *string, choices []string, about string) {
	f.Func(name, about, func(text string) error { return oneOf(into, strings.TrimSpace(text), choices...) })
}

// seconds adds a flag that takes 90, 90s or 2m.
func (f *flags) seconds(name string, usual, most time.Duration, about string) *time.Duration {
	f.Func(name, about, func(text string) (err error) {
		if strings.Trim(text, "0123456789") == "" {
			text += "s"
		}
		usual, err = time.ParseDuration(text)
		return expect(err == nil && 0 <= usual && usual <= most, fmt.Sprintf("give 0 to %.0f seconds", most.Seconds()))
	})
	return &usual
}
