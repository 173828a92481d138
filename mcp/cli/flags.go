package cli

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/mcp/internal/settings"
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
	console         *console
	synopsis, about string

	// Completion offers these.
	values    map[string][]string // by a flag's name
	arguments map[string][]string // by the arguments before, joined with spaces
}

// newFlags starts a command's flags. In a flag's description, a word in
// backquotes names its value, and PATH, FILE or DIR makes Tab complete it as one.
// The error of a flag's Func says what is expected. A command must do nothing but
// define its flags before it parses them, since completion runs it that far.
func (c *console) newFlags(command, synopsis, about string) *flags {
	return &flags{
		FlagSet: flag.NewFlagSet(command, flag.ContinueOnError), console: c, synopsis: synopsis, about: about,
		values: map[string][]string{}, arguments: map[string][]string{},
	}
}

// parse takes flags before, between and after the other arguments, up to "--",
// and returns those others. It does not use FlagSet.Parse, which stops at the
// first of them and words its errors for programmers.
func (f *flags) parse(args []string) (words []string, err error) {
	for len(args) > 0 {
		switch arg := args[0]; {
		case arg == "--":
			return append(words, args[1:]...), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			words, args = append(words, arg), args[1:]
		default:
			if args, err = f.take(arg, args[1:]); err != nil {
				return nil, err
			}
		}
	}
	return words, nil
}

// take sets the flag that arg names, and returns what its value leaves of rest.
func (f *flags) take(arg string, rest []string) ([]string, error) {
	typed, value, hasValue := strings.Cut(arg, "=")
	name := flagName(arg)
	option := f.Lookup(name)
	switch {
	case isHelp(name):
		f.printHelp()
		return nil, flag.ErrHelp
	case option == nil:
		return nil, usagef(f.Name(), "There is no flag %.40q; text that starts with a dash goes after --", typed)
	}
	switch {
	case hasValue:
	case isSwitch(option):
		value = "true"
	case len(rest) == 0:
		return nil, usagef(f.Name(), "--%s needs a value", name)
	case f.Lookup(flagName(rest[0])) != nil || isHelp(flagName(rest[0])):
		// With $X empty, `--focus $X --preview` must not become a real review.
		return nil, usagef(f.Name(), "--%s needs a value; one that looks like a flag is written --%[1]s=VALUE", name)
	default:
		value, rest = rest[0], rest[1:]
	}
	if err := f.Set(name, value); err != nil && isSwitch(option) {
		return nil, usagef(f.Name(), "--%s takes no value", name)
	} else if err != nil {
		return nil, usagef(f.Name(), "--%s must be %v", name, err)
	}
	return rest, nil
}

// flagName is "" for an argument that does not start with a dash.
func flagName(arg string) string {
	typed, _, _ := strings.Cut(arg, "=")
	if name, dashed := strings.CutPrefix(typed, "-"); dashed {
		return strings.TrimPrefix(name, "-")
	}
	return ""
}

func isSwitch(option *flag.Flag) bool {
	_, ok := option.Value.(interface{ IsBoolFlag() bool })
	return ok
}

func isHelp(name string) bool { return name == "help" || name == "h" }

// parseNone is parse for a command that takes only flags.
func (f *flags) parseNone(args []string) error {
	words, err := f.parse(args)
	if len(words) > 0 {
		return usagef(f.Name(), "%s takes %s", f.Name(), cmp.Or(f.synopsis, "no arguments"))
	}
	return err
}

func (f *flags) jsonOutput() *bool { return f.Bool("json", false, "print the result as JSON") }

func (f *flags) choice(name string, into *string, choices []string, about string) {
	f.values[name] = choices
	f.Func(name, about, func(text string) error { return settings.ParseChoice(into, strings.TrimSpace(text), choices...) })
}

// repeated adds a flag that may be given several times.
func (f *flags) repeated(name string, into *[]string, about string) {
	f.Func(name, about, func(text string) error {
		*into = append(*into, text)
		return nil
	})
}

// revision adds a flag that must not be blank: with $REV unset, `--commit "$REV"`
// would otherwise review something else.
func (f *flags) revision(name string, into *string, about string) {
	f.Func(name, about, func(text string) error {
		*into = strings.TrimSpace(text)
		return settings.Expect(*into != "", "a branch, tag or commit")
	})
}

// seconds adds a flag that takes 90, 90s or 2m.
func (f *flags) seconds(name string, usual, most time.Duration, about string) *time.Duration {
	f.Func(name, about, func(text string) (err error) {
		if strings.Trim(text, "0123456789") == "" {
			text += "s"
		}
		usual, err = time.ParseDuration(text)
		return settings.Expect(err == nil && 0 <= usual && usual <= most, fmt.Sprintf("0 to %.0f seconds", most.Seconds()))
	})
	return &usual
}
